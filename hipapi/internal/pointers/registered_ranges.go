package pointers

import (
	"math/bits"

	"github.com/rocgo/rocgo/internal/ordered"
	"github.com/rocgo/rocgo/kfd"
)

// registeredRanges has registered memory by the CPU's addresses, where ranges may overlap. It
// keeps them apart by size, so that a large one does not lengthen the search among small ones.
type registeredRanges[T any] struct {
	// bySize[n] has the ranges whose size has n bits, by their start. It is nil until it has any.
	bySize [64]ordered.Map[kfd.Addr, Entry[T]]
	used   uint64 // bit n: bySize[n] is not empty
}

func sizeClass[T any](e *Entry[T]) int { return bits.Len64(e.Span.Size()) }

func (r *registeredRanges[T]) add(e *Entry[T]) {
	class := sizeClass(e)
	if r.bySize[class] == nil {
		r.bySize[class] = ordered.NewMap[kfd.Addr, Entry[T]]()
	}
	r.bySize[class].Set(e.hostStart(), e)
	r.used |= 1 << class
}

func (r *registeredRanges[T]) remove(e *Entry[T]) {
	class := sizeClass(e)
	r.bySize[class].Delete(e.hostStart())
	if r.bySize[class].Len() == 0 {
		r.used &^= 1 << class
	}
}

// startingAt returns the range that starts at p, or nil.
func (r *registeredRanges[T]) startingAt(p kfd.Addr) *Entry[T] {
	for classes := r.used; classes != 0; classes &= classes - 1 {
		if e := r.bySize[bits.TrailingZeros64(classes)].Get(p); e != nil {
			return e
		}
	}
	return nil
}

// containing returns the range that goes on longest from p, or nil.
func (r *registeredRanges[T]) containing(p kfd.Addr) (found *Entry[T]) {
	foundEnd := p
	for classes := r.used; classes != 0; classes &= classes - 1 {
		class := bits.TrailingZeros64(classes)
		ranges := r.bySize[class]
		for e := ranges.AtOrBelow(p); e != nil && e.hostStart()+1<<class > foundEnd; e = ranges.AtOrBelow(e.hostStart() - 1) {
			if end := e.hostStart() + kfd.Addr(e.Span.Size()); end > foundEnd {
				found, foundEnd = e, end
			}
		}
	}
	return found
}
