package hipapi

import (
	"github.com/rocgo/rocgo/hipapi/graph"
	"github.com/rocgo/rocgo/hipapi/internal/pointers"
)

// graphDirectory is a runtime's table of pointers as graphs see it.
type graphDirectory Runtime

func (*graphDirectory) List(b *graph.Block, enclosing bool) (unlist func()) {
	a := ownerOf(b.Device()).newAllocation(AllocationAsync, b, b.Span())
	if enclosing {
		a.Kind = pointers.Enclosing
	}
	a.enter()
	return func() { a.leave() }
}

// graphBlock returns nil unless the allocation is a graph's.
func (a *allocation) graphBlock() *graph.Block {
	b, _ := a.backing.(*graph.Block)
	return b
}

func specOfBlock(b *graph.Block) MemorySpec {
	return MemorySpec{DevicePtr(b.Span().Addr()), int(b.Span().Size())}
}

func freeWork(a *allocation) (*graph.Work, error) {
	b := a.graphBlock()
	if b == nil {
		return nil, refuse(ErrInvalidValue, "a graph can free only what a graph has allocated, and %v is not", a.ptr())
	}
	if err := b.Retain(); err != nil {
		return nil, err
	}
	return &graph.Work{Kind: graph.MemFree, Device: b.Device(), Block: b, Spec: specOfBlock(b)}, nil
}

// GraphMemoryUsage counts the memory of the device's allocation nodes. Reserved bytes are set aside
// while a graph or an executable has the nodes. Used ones have been allocated by a launch and not
// freed. What a capture allocates and frees again counts only as reserved.
func (d *Device) GraphMemoryUsage() (u PoolUsage, err error) {
	err = d.callDespiteFault("GraphMemoryUsage", func() error {
		u = PoolUsage(d.inGraphs.Usage())
		return nil
	})
	return u, err
}

// ResetGraphMemoryHighMarks lowers the high-water marks of [Device.GraphMemoryUsage] to the present counts.
func (d *Device) ResetGraphMemoryHighMarks() error {
	return d.callDespiteFault("ResetGraphMemoryHighMarks", func() error {
		d.inGraphs.ResetHighMarks()
		return nil
	})
}
