package hipapi

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/internal/ordered"
)

// allocationTable finds the allocation behind an address.
type allocationTable struct {
	lastID atomic.Uint64
	small  pageIndex
	visits atomic.Int32 // loops over all that are under way

	mu         sync.RWMutex
	others     ordered.Map[DevicePtr, allocation]
	registered registeredRanges
}

func (t *allocationTable) init() { t.others = ordered.NewMap[DevicePtr, allocation](cmp.Less) }

// hasOwnAddress is false for memory that the GPU reaches at the CPU's address.
func (a *allocation) hasOwnAddress() bool {
	return a.kind != AllocationHostRegistered || a.ptr() != a.hostPtr()
}

// idOf numbers an allocation when someone first asks.
func (t *allocationTable) idOf(a *allocation) uint64 {
	if a.id.Load() == 0 {
		a.id.CompareAndSwap(0, t.lastID.Add(1))
	}
	return a.id.Load()
}

// add reports false, and does nothing, if a registered range starts at the same byte.
func (t *allocationTable) add(a *allocation) bool {
	if a.kind != AllocationHostRegistered {
		a.slot = t.small.slot(a)
	}
	if a.slot != nil {
		a.slot.Store(a)
		return true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if a.kind == AllocationHostRegistered {
		if t.registered.startingAt(a.hostPtr()) != nil {
			return false
		}
		t.registered.add(a)
	}
	if a.hasOwnAddress() {
		t.others.Set(a.ptr(), a)
	}
	return true
}

// remove reports whether a was still there, so that of two frees only one goes on.
func (t *allocationTable) remove(a *allocation) bool {
	if a.freed.Swap(true) {
		return false
	}
	if a.slot != nil {
		a.slot.Store(nil)
		// A visit that starts after this cannot find it, and the lock waits for others.
		if t.visits.Load() == 0 {
			return true
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if a.slot == nil && a.hasOwnAddress() {
		t.others.Delete(a.ptr())
	}
	if a.kind == AllocationHostRegistered {
		t.registered.remove(a)
	}
	return true
}

// find returns the allocation that contains an address of a GPU or the CPU, and
// the GPU's address for it. Of overlapping ones it takes that which goes on longest.
func (t *allocationTable) find(p DevicePtr) (found *allocation, addr DevicePtr) {
	if a := t.small.find(p); a != nil {
		return a, p
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	if a := t.others.AtOrBelow(p); a != nil && p < a.end() {
		return a, p
	}
	if a := t.registered.containing(p); a != nil {
		return a, a.ptr() + (p - a.hostPtr())
	}
	return nil, 0
}

// registeredAt returns the registered range that starts at a CPU address, or nil.
func (t *allocationTable) registeredAt(p DevicePtr) *allocation {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.registered.startingAt(p)
}

// overlaps reports whether an allocation has any of the GPU's addresses in a range.
func (t *allocationTable) overlaps(p DevicePtr, size int) bool {
	last := p.Add(size - 1)
	for a := range t.small.within(pageOf(p), pageOf(last)) {
		if a.end() > p {
			return true
		}
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	a := t.others.AtOrBelow(last)
	return a != nil && a.end() > p || t.small.find(p) != nil
}

// nearest returns the allocation with the least distance to p, or nil. It looks at all.
func (t *allocationTable) nearest(p DevicePtr) (nearest *allocation) {
	distance := func(a *allocation) DevicePtr { return max(a.ptr(), p) - min(a.end()-1, p) }
	for a := range t.all {
		if nearest == nil || distance(a) < distance(nearest) {
			nearest = a
		}
	}
	return nearest
}

// all yields the allocations that have an address of their own. None is freed
// until the loop ends.
func (t *allocationTable) all(yield func(*allocation) bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	t.visits.Add(1)
	defer t.visits.Add(-1)
	for a := range t.small.within(0, indexedPages) {
		if !yield(a) {
			return
		}
	}
	for a := t.others.AtOrAbove(0); a != nil && yield(a); {
		a = t.others.AtOrAbove(a.ptr() + 1)
	}
}
