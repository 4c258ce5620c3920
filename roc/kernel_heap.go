package roc

import (
	"context"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc/timeline"
)

// The state of malloc is heap_t of ockl's dm.cl, which starts as zeros. The device library carves
// small blocks from slabs, and asks the host for each slab and for each block above 3 KiB.
const (
	heapStateSize = 128 << 10
	// heapFirstSlabs is the place of the next, the end and the start of slabs that need no asking.
	heapFirstSlabs = 108544
	heapSlabSize   = 2 << 20

	// DefaultKernelHeapSize is AMD's.
	DefaultKernelHeapSize = 8 << 20
)

// kernelHeap is the memory behind malloc and free in a device's kernels.
type kernelHeap struct {
	device *Device
	size   atomic.Uint64 // of firstSlabs, once those are made

	startMu    sync.Mutex
	state      *Buffer // nil until a module needs it
	firstSlabs *Buffer // nil where kernels can call the host

	mu   sync.Mutex
	used map[kfd.Addr]*Buffer
	// idle has what kernels have freed, by size. Their stores may still be in the L2, and would
	// land on what another owner uploads. So only kernels get it, until the device is idle.
	idle map[uint64][]*Buffer
}

// KernelHeapSize returns what malloc has in all on a host that kernels cannot call. Elsewhere it has all of VRAM.
func (d *Device) KernelHeapSize() uint64 { return d.kernelHeap.size.Load() }

// SetKernelHeapSize takes effect when the first program that may call malloc is loaded, and at [Device.ClearKernelHeap].
func (d *Device) SetKernelHeapSize(size uint64) { d.kernelHeap.size.Store(size) }

// start returns the address of the state.
func (h *kernelHeap) start(ctx context.Context) (kfd.Addr, error) {
	h.startMu.Lock()
	defer h.startMu.Unlock()
	if h.state != nil {
		return h.state.addr, nil
	}
	state, err := h.device.newBuffer(ctx, hsa.VRAM, heapStateSize, 0)
	if err != nil {
		return 0, err
	}
	if err := h.initialize(ctx, state, func() { _ = state.Free() }); err != nil {
		return 0, err
	}
	h.state = state
	return state.addr, nil
}

// initialize calls undo, unless that is nil, if it fails.
func (h *kernelHeap) initialize(ctx context.Context, state *Buffer, undo func()) error {
	return h.device.onUtilityQueue(ctx, func(v *VirtualGPU) error {
		image := make([]byte, heapStateSize)
		if err := v.timeline.Unlocked(func() error { return h.renewFirstSlabs(ctx) }); err != nil {
			return err
		}
		if slabs := h.firstSlabs; slabs != nil {
			start := uint64(slabs.addr)
			_, _ = binary.Encode(image[heapFirstSlabs:], binary.LittleEndian, [...]uint64{start, start + slabs.size, start}) // they fit
		}
		return v.Write(ctx, state.Span(), image, nil)
	}, undo)
}

func (h *kernelHeap) renewFirstSlabs(ctx context.Context) error {
	size := ceilDiv(h.size.Load(), heapSlabSize) * heapSlabSize
	if h.device.agent.HasHostcalls() || size == 0 || h.firstSlabs != nil && h.firstSlabs.size == size {
		return nil
	}
	slabs, err := h.device.newBuffer(ctx, hsa.VRAM, size, heapSlabSize)
	if err != nil {
		return err
	}
	if h.firstSlabs != nil {
		err = h.firstSlabs.Free()
	}
	h.firstSlabs = slabs
	return err
}

// sizeClass rounds up by at most an eighth, so that a freed block fits later requests.
func sizeClass(size uint64) uint64 {
	step := max(uint64(1)<<max(bits.Len64(size)-4, 0), granuleSize)
	return ceilDiv(size, step) * step
}

// Allocate reclaims nothing, since the work that it would wait for may be behind the kernel that asks.
func (h *kernelHeap) Allocate(size uint64) kfd.Addr {
	if total, _ := h.device.Node().VRAM(); size == 0 || size > total {
		return 0
	}
	size = sizeClass(size)
	var align uint64
	if size == heapSlabSize {
		align = heapSlabSize // free finds a block's slab by its address
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	var b *Buffer
	if idle := h.idle[size]; len(idle) > 0 {
		b, h.idle[size] = idle[len(idle)-1], idle[:len(idle)-1]
	} else {
		b, _ = h.device.tryBuffer(hsa.VRAM, size, align) // a kernel learns only that there is none
	}
	if b == nil {
		return 0
	}
	h.used[b.addr] = b
	return b.addr
}

func (h *kernelHeap) Free(addr kfd.Addr) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	b := h.used[addr]
	if b != nil {
		delete(h.used, addr)
		h.idle[b.size] = append(h.idle[b.size], b)
	}
	return b != nil
}

// trim gives back the idle blocks, unless the device has unfinished work.
func (h *kernelHeap) trim() (err error) {
	h.mu.Lock()
	idle := h.idle
	h.idle = make(map[uint64][]*Buffer)
	h.mu.Unlock()
	if len(idle) == 0 {
		return nil
	}
	busy := slices.ContainsFunc(h.device.allTimelines(), func(t *timeline.Timeline) bool { return !t.Last().SeenComplete() })
	h.mu.Lock()
	defer h.mu.Unlock()
	for size, buffers := range idle {
		if busy {
			h.idle[size] = append(h.idle[size], buffers...)
			continue
		}
		for _, b := range buffers {
			err = errors.Join(err, b.Free())
		}
	}
	return err
}

// ClearKernelHeap frees all that kernels have allocated. None may be running.
func (d *Device) ClearKernelHeap(ctx context.Context) error {
	h := &d.kernelHeap
	h.startMu.Lock()
	defer h.startMu.Unlock()
	if h.state == nil {
		return nil
	}
	if err := h.initialize(ctx, h.state, nil); err != nil {
		return err
	}
	h.mu.Lock()
	for _, b := range h.used {
		h.idle[b.size] = append(h.idle[b.size], b)
	}
	clear(h.used)
	h.mu.Unlock()
	return h.trim()
}
