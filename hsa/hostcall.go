package hsa

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/hsa/internal/hostcall"
	"github.com/rocgo/rocgo/kfd"
)

// The layout of a queue's hostcall memory.
const (
	hostcallDoorbell = 0
	hostcallBuffer   = 4096
)

// noHostcalls is the buffer's address on a host that cannot have one. It lies outside every
// aperture, so a call is a memory violation. Unlike a page fault at null, a process survives that.
const noHostcalls = 1 << 62

// hostcalls serves the kernels of one queue. Waves raise the monitor's attention
// event, and it starts a goroutine that lives until none is waiting: a slow writer
// must not keep the monitor from faults and completions.
type hostcalls struct {
	queue  *ComputeQueue
	base   kfd.Addr
	buffer *hostcall.Buffer

	busy    atomic.Bool
	serving sync.WaitGroup
}

// SetKernelOutput sets where printf and failed asserts print. Nil, the default,
// stands for that stream of the process. Writes never overlap, and [System.Close]
// waits for them.
func (s *System) SetKernelOutput(stdout, stderr io.Writer) { s.output.Set(stdout, stderr) }

// An Allocator serves the malloc and free of kernels.
type Allocator = hostcall.Allocator

// SetAllocator must come before the agent is used. Without one, those calls are [UnsupportedCall].
func (a *Agent) SetAllocator(allocator Allocator) { a.allocator = allocator }

// PrintRecords prints what a kernel that [Kernel.PrintsToBuffer] has left there.
func (k *Kernel) PrintRecords(records []byte) {
	k.Agent().system.output.PrintRecords(k.executable.formats, records)
}

// HasHostcalls reports whether kernels can call printf and assert. The device
// library does so with atomics on host memory, which some PCIe hosts lack.
func (a *Agent) HasHostcalls() bool {
	// Of the direct links, only that to the CPU can lack them (kfd_set_iolink_no_atomics).
	return !slices.ContainsFunc(a.node.Links, func(l kfd.Link) bool {
		return !l.Indirect && (l.NoAtomics32 || l.NoAtomics64)
	})
}

// ReserveHostcalls makes sure that the host answers if d calls it. The first
// dispatch on a queue that may do so costs 4 KiB of system memory for each wave
// that the GPU can hold.
func (q *ComputeQueue) ReserveHostcalls(d *Dispatch) error {
	if d.kernel.hostcallPointer < 0 {
		return nil
	}
	return q.serveHostcalls(d)
}

func (q *ComputeQueue) serveHostcalls(d *Dispatch) error {
	if q.hostcalls.Load() != nil {
		return nil
	}
	a := q.agent
	waves := int(a.node.ComputeUnits()) * int(a.node.SIMDPerCU*a.node.MaxWavesPerSIMD)
	block, err := q.allocate(uint64(hostcallBuffer+hostcall.Size(waves)), uncachedFlags)
	if err != nil {
		return fmt.Errorf("hostcall buffer for kernel %q: %w", d.kernel.info.Name, err)
	}
	memory := block.Bytes()
	initSignal(memory[hostcallDoorbell:], a.monitor.attention)
	buffer := hostcall.New(memory[hostcallBuffer:], waves, block.Addr()+hostcallDoorbell, &a.system.output, a.allocator)
	q.hostcalls.Store(&hostcalls{queue: q, base: block.Addr(), buffer: buffer})
	return nil
}

func (h *hostcalls) putArgs(k *Kernel, args []byte) {
	binary.LittleEndian.PutUint64(args[k.hostcallPointer:], uint64(h.base+hostcallBuffer))
}

// notice has waiting waves served. Only the monitor calls it.
func (h *hostcalls) notice() {
	domain := h.queue.domain
	if domain.Enter() != nil {
		return
	}
	if !h.claim() {
		domain.Leave()
		return
	}
	h.serving.Go(func() {
		defer domain.Leave()
		for more := true; more; more = domain.Err() == nil && h.claim() {
			if err := h.buffer.Serve(); err != nil {
				domain.end(h.fault(err))
			}
			h.busy.Store(false)
		}
	})
}

// claim reports whether there is work that nobody else does. The monitor passes
// over a busy buffer, so whoever ends that state must ask again.
func (h *hostcalls) claim() bool { return h.buffer.Pending() && h.busy.CompareAndSwap(false, true) }

func (h *hostcalls) fault(err error) *Fault {
	kind := MemoryViolation
	if errors.Is(err, errors.ErrUnsupported) {
		kind = UnsupportedCall
	}
	return &Fault{GPU: h.queue.agent.node.GPUID, Kind: kind, Reason: err.Error(), queue: h.queue}
}
