package hipapi

import (
	"context"
	"slices"
	"sync"

	"github.com/rocgo/rocgo/hsa"
)

// A Coherence says when the CPU and a GPU see each other's stores. The values are HIP's.
type Coherence uint32

// The kinds of coherence.
const (
	FineGrained   Coherence = iota // while kernels run
	CoarseGrained                  // at launches and synchronisations
	MixedGrain                     // the pages differ
)

// grain remembers which pages of an allocation are coarse-grained.
type grain struct {
	usual bool // as it was made

	mu     sync.Mutex
	coarse []bool // by page; nil until the first advice
}

// pagesOf returns the indices, within its allocation, of the pages that a range touches.
func (a *allocation) pagesOf(addr DevicePtr, size int) (first, end int) {
	page := DevicePtr(MemGranularity())
	return int(addr/page - a.ptr()/page), int((addr.Add(size)-1)/page-a.ptr()/page) + 1
}

// rangeOf gives no allocation for ordinary memory.
func (d *Device) rangeOf(p Pointer, size int) (*allocation, place, error) {
	if size <= 0 {
		return nil, place{}, refuse(ErrInvalidValue, "the size %d is not positive", size)
	}
	found, err := d.resolve(side{name: "range"}, p, size)
	if err != nil {
		return nil, found, err
	}
	a, _, _, err := d.runtime.lookUp(p)
	return a, found, err
}

func (d *Device) setGrain(p Pointer, size int, coarse bool) error {
	a, found, err := d.rangeOf(p, size)
	if err != nil || a == nil || a.grain == nil {
		return err
	}
	err = found.span.SetGrain(!coarse, func() error {
		if err := d.runtime.refuseUnsafe(); err != nil {
			return err
		}
		return a.quiesce(context.Background())
	})
	if err != nil {
		return err
	}
	g := a.grain
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.coarse == nil {
		_, pages := a.pagesOf(a.ptr(), int(a.Span.Size()))
		g.coarse = slices.Repeat([]bool{g.usual}, pages)
	}
	first, end := a.pagesOf(DevicePtr(found.span.Addr()), size)
	for i := first; i < end; i++ {
		g.coarse[i] = coarse
	}
	return nil
}

// MemRangeGetCoherence returns the coherence of a range of any memory that the runtime knows.
func (d *Device) MemRangeGetCoherence(p Pointer, size int) (c Coherence, err error) {
	err = d.call("MemRangeGetCoherence", func() error {
		a, found, err := d.rangeOf(p, size)
		switch {
		case err != nil:
			return err
		case a == nil:
			return refuse(ErrInvalidValue, "ordinary memory has no coherence")
		case a.grain != nil:
			c = a.grain.of(a.pagesOf(DevicePtr(found.span.Addr()), size))
		case a.Span.Memory().Region() == hsa.VRAM || a.Span.Memory().Region() == hsa.HostNonCoherent:
			c = CoarseGrained
		}
		return nil
	})
	return c, err
}

func (g *grain) of(first, end int) Coherence {
	g.mu.Lock()
	defer g.mu.Unlock()
	pages := []bool{g.usual}
	if g.coarse != nil {
		pages = g.coarse[first:end]
	}
	switch {
	case !slices.Contains(pages, true):
		return FineGrained
	case !slices.Contains(pages, false):
		return CoarseGrained
	}
	return MixedGrain
}
