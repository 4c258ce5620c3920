// Package pointers finds the allocation that an address points into.
//
// Small allocations, which are most of a program's, are added, found and removed with no lock.
// The others are in B-trees under the table's one lock, which is a leaf.
package pointers

import (
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/internal/ordered"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc"
)

// A Kind says how an entry may overlap others.
type Kind uint8

// The kinds of entry.
const (
	// Exclusive has its addresses to itself.
	Exclusive Kind = iota
	// Registered is the program's own memory. It is also found by the CPU's addresses, where it
	// may overlap other such entries.
	Registered
	// Enclosing is found only where no other entry is.
	Enclosing
)

// An Entry is a range of addresses, and the T that they belong to.
type Entry[T any] struct {
	Owner *T
	Span  roc.Span

	slot    *atomic.Pointer[Entry[T]] // nil unless it is in the page index
	id      atomic.Uint64             // see Table.ID
	removed atomic.Bool
	Kind    Kind
}

func (e *Entry[T]) start() kfd.Addr { return e.Span.Addr() }

func (e *Entry[T]) end() kfd.Addr { return e.start() + kfd.Addr(e.Span.Size()) }

// hostStart is the CPU's address, which differs from start only for overlapping registered memory.
func (e *Entry[T]) hostStart() kfd.Addr { return e.Span.Bytes().Addr() }

// Removed reports whether [Table.Remove] has been called.
func (e *Entry[T]) Removed() bool { return e.removed.Load() }

// A Table holds entries. Its methods are safe for concurrent use.
type Table[T any] struct {
	lastID atomic.Uint64
	small  pageIndex[T]
	visits atomic.Int32 // loops over all that are under way

	mu                sync.RWMutex
	others, enclosing ordered.Map[kfd.Addr, Entry[T]]
	registered        registeredRanges[T]
}

// Init must come before any other method.
func (t *Table[T]) Init() {
	t.others = ordered.NewMap[kfd.Addr, Entry[T]]()
	t.enclosing = ordered.NewMap[kfd.Addr, Entry[T]]()
}

// ID numbers an entry when someone first asks.
func (t *Table[T]) ID(e *Entry[T]) uint64 {
	if e.id.Load() == 0 {
		e.id.CompareAndSwap(0, t.lastID.Add(1))
	}
	return e.id.Load()
}

// treeOf returns nil for memory that the GPU reaches at the CPU's address.
func (t *Table[T]) treeOf(e *Entry[T]) ordered.Map[kfd.Addr, Entry[T]] {
	switch {
	case e.Kind == Enclosing:
		return t.enclosing
	case e.Kind == Registered && e.start() == e.hostStart():
		return nil
	}
	return t.others
}

// Add reports false, and does nothing, if a registered range starts at the same byte.
func (t *Table[T]) Add(e *Entry[T]) bool {
	if e.Kind == Exclusive {
		e.slot = t.small.slot(e)
	}
	if e.slot != nil {
		e.slot.Store(e)
		return true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if e.Kind == Registered {
		if t.registered.startingAt(e.hostStart()) != nil {
			return false
		}
		t.registered.add(e)
	}
	if tree := t.treeOf(e); tree != nil {
		tree.Set(e.start(), e)
	}
	return true
}

// Remove reports whether it is the first for the entry, so that of two frees only one goes on.
// The entry need not have been added.
func (t *Table[T]) Remove(e *Entry[T]) bool {
	if e.removed.Swap(true) {
		return false
	}
	if e.slot != nil {
		e.slot.Store(nil)
		// A visit that starts after this cannot find it, and the lock waits for others.
		if t.visits.Load() == 0 {
			return true
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if tree := t.treeOf(e); tree != nil && e.slot == nil && tree.Get(e.start()) == e {
		tree.Delete(e.start())
	}
	if e.Kind == Registered {
		t.registered.remove(e)
	}
	return true
}

// Find returns the owner of an address of a GPU or the CPU, or nil, and the GPU's address for it.
// Of overlapping registered entries it takes that which goes on longest.
func (t *Table[T]) Find(p kfd.Addr) (owner *T, addr kfd.Addr) {
	if e := t.small.find(p); e != nil {
		return e.Owner, p
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	if e := t.others.AtOrBelow(p); e != nil && p < e.end() {
		return e.Owner, p
	}
	if e := t.registered.containing(p); e != nil {
		return e.Owner, e.start() + (p - e.hostStart())
	}
	if e := t.enclosing.AtOrBelow(p); e != nil && p < e.end() {
		return e.Owner, p
	}
	return nil, 0
}

// RegisteredAt returns the owner of the registered range that starts at a CPU address, or nil.
func (t *Table[T]) RegisteredAt(p kfd.Addr) *T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if e := t.registered.startingAt(p); e != nil {
		return e.Owner
	}
	return nil
}

// Overlaps reports whether an entry has any of the GPU's addresses in a range.
func (t *Table[T]) Overlaps(p kfd.Addr, size uint64) bool {
	last := p + kfd.Addr(size-1)
	for e := range t.small.within(pageOf(p), pageOf(last)) {
		if e.end() > p {
			return true
		}
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, e := range []*Entry[T]{t.others.AtOrBelow(last), t.enclosing.AtOrBelow(last), t.small.find(p)} {
		if e != nil && e.end() > p {
			return true
		}
	}
	return false
}

// Nearest returns the owner with the least distance to p, or nil. It looks at all.
func (t *Table[T]) Nearest(p kfd.Addr) (owner *T) {
	least := ^kfd.Addr(0)
	for e := range t.All {
		if distance := max(e.start(), p) - min(e.end()-1, p); distance < least {
			owner, least = e.Owner, distance
		}
	}
	return owner
}

// All yields the entries that have an address of their own. No Remove returns until the loop ends.
func (t *Table[T]) All(yield func(*Entry[T]) bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	t.visits.Add(1)
	defer t.visits.Add(-1)
	for e := range t.small.within(0, indexedPages) {
		if !yield(e) {
			return
		}
	}
	for _, tree := range []ordered.Map[kfd.Addr, Entry[T]]{t.others, t.enclosing} {
		for e := tree.AtOrAbove(0); e != nil; e = tree.AtOrAbove(e.start() + 1) {
			if !yield(e) {
				return
			}
		}
	}
}
