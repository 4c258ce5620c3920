package hsa

import (
	"errors"

	"github.com/rocgo/rocgo/kfd"
)

// WritesThroughBAR reports whether the CPU's stores to VRAM can be relied on, by way of
// [Block.Window] and [Block.FlushWindow].
func (a *Agent) WritesThroughBAR() bool {
	_, visible := a.node.VRAM()
	return visible && !a.traits.barFlushUnsafe
}

// ConstantRegion is for what the CPU writes once and kernels read often, such as code. After each
// write the next kernel must acquire at system scope.
func (a *Agent) ConstantRegion() Region {
	if a.WritesThroughBAR() {
		return VRAM
	}
	return HostCached
}

// An ArgSpace is memory for the arguments of single launches. L2 holds it, so that only a
// kernel's first wave waits for them. Two launches must therefore not share a line, and
// none may reuse one without an acquire at system scope.
type ArgSpace struct {
	*Block
	bytes     kfd.Mapped
	behindBAR bool
}

// ArgLine is the alignment that keeps arguments in lines of their own.
const ArgLine = 128

// NewArgSpace takes VRAM only on GPUs that cannot cache host memory, as ROCclr does,
// because there each launch must wait for a read across the bus.
func (a *Agent) NewArgSpace(size uint64) (*ArgSpace, error) {
	if a.traits.argsInVRAM && a.WritesThroughBAR() {
		if s, err := a.argsInVRAM(size); !errors.Is(err, ErrOutOfMemory) {
			return s, err
		}
	}
	block, err := a.Allocate(HostCached, size)
	if err != nil {
		return nil, err
	}
	return &ArgSpace{Block: block, bytes: block.Bytes()}, nil
}

func (a *Agent) argsInVRAM(size uint64) (*ArgSpace, error) {
	block, err := a.Allocate(VRAM, size)
	if err != nil {
		return nil, err
	}
	window, err := block.Window()
	if err != nil {
		return nil, errors.Join(err, block.Free())
	}
	return &ArgSpace{block, window, !a.xgmiCPU}, nil
}

// Put stores the arguments of a dispatch on a queue at an offset, and returns their address.
func (s *ArgSpace) Put(offset int, d *Dispatch, q *ComputeQueue) kfd.Addr {
	place := s.bytes[offset:]
	q.putArgs(d, place)
	if s.behindBAR && len(d.args) > 0 {
		// The word after them is spare, so it can stand in for their last one.
		awaitStores(place, (len(d.args)+3)&^3, 0)
	}
	return place.Addr()
}

// awaitStores returns when the CPU's stores to a window have reached the GPU. They are write-combined, so
// they linger until a fence, and are only sure to be there when a later store can be read back (ROCr's PcieWcFlush).
func awaitStores(window kfd.Mapped, offset int, word uint32) {
	kfd.StoreFence()
	window.Store32(offset, word)
	kfd.FullFence()
	window.Load32(offset)
}
