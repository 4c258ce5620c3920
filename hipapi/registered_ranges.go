package hipapi

import (
	"cmp"
	"math/bits"

	"github.com/rocgo/rocgo/internal/ordered"
)

// registeredRanges has registered memory by the CPU's addresses, where ranges may overlap. It
// keeps them apart by size, so that a large one does not lengthen the search among small ones.
type registeredRanges struct {
	// bySize[n] has the ranges whose size has n bits, by their start. It is nil until it has any.
	bySize [64]ordered.Map[DevicePtr, allocation]
	used   uint64 // bit n: bySize[n] is not empty
}

func sizeClass(a *allocation) int { return bits.Len64(a.span.Size()) }

func (r *registeredRanges) add(a *allocation) {
	class := sizeClass(a)
	if r.bySize[class] == nil {
		r.bySize[class] = ordered.NewMap[DevicePtr, allocation](cmp.Less)
	}
	r.bySize[class].Set(a.hostPtr(), a)
	r.used |= 1 << class
}

func (r *registeredRanges) remove(a *allocation) {
	class := sizeClass(a)
	r.bySize[class].Delete(a.hostPtr())
	if r.bySize[class].Len() == 0 {
		r.used &^= 1 << class
	}
}

// startingAt returns the range that starts at p, or nil.
func (r *registeredRanges) startingAt(p DevicePtr) *allocation {
	for classes := r.used; classes != 0; classes &= classes - 1 {
		if a := r.bySize[bits.TrailingZeros64(classes)].Get(p); a != nil {
			return a
		}
	}
	return nil
}

// containing returns the range that goes on longest from p, or nil.
func (r *registeredRanges) containing(p DevicePtr) (found *allocation) {
	foundEnd := p
	for classes := r.used; classes != 0; classes &= classes - 1 {
		class := bits.TrailingZeros64(classes)
		ranges := r.bySize[class]
		for a := ranges.AtOrBelow(p); a != nil && a.hostPtr()+1<<class > foundEnd; a = ranges.AtOrBelow(a.hostPtr() - 1) {
			if end := a.hostPtr() + DevicePtr(a.span.Size()); end > foundEnd {
				found, foundEnd = a, end
			}
		}
	}
	return found
}
