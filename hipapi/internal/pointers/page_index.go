package pointers

import (
	"iter"
	"sync/atomic"

	"github.com/rocgo/rocgo/kfd"
)

const (
	pageBits = 12
	nodeBits = 12
	// indexedPages are those of addresses below 2⁴⁸, which is all that a GPU has.
	indexedPages = 1 << (3 * nodeBits)
	// maxIndexedPages bounds the search for an allocation's first page.
	maxIndexedPages = 256
)

// pageIndex is a radix tree of small allocations by their first page. They are most
// of a program's, and here they are added, found and removed with no lock.
type pageIndex[T any] struct {
	root node[node[node[Entry[T]]]]
}

type node[T any] [1 << nodeBits]atomic.Pointer[T]

func (n *node[T]) at(key uint64) *atomic.Pointer[T] { return &n[key%uint64(len(n))] }

// child makes the child if there is none. Nodes are never removed.
func (n *node[T]) child(key uint64) *T {
	place := n.at(key)
	if child := place.Load(); child != nil {
		return child
	}
	place.CompareAndSwap(nil, new(T))
	return place.Load()
}

func pageOf(p kfd.Addr) uint64 { return uint64(p) >> pageBits }

// slot returns the place for an allocation, or nil if it cannot be in the index.
func (x *pageIndex[T]) slot(e *Entry[T]) *atomic.Pointer[Entry[T]] {
	first, last := pageOf(e.start()), pageOf(e.end()-1)
	if e.start()%(1<<pageBits) != 0 || last-first >= maxIndexedPages || first>>nodeBits != last>>nodeBits || last >= indexedPages {
		return nil
	}
	return x.root.child(first >> (2 * nodeBits)).child(first >> nodeBits).at(first)
}

// leafOf returns a page's leaf, or nil and the number of pages of the missing node.
func (x *pageIndex[T]) leafOf(page uint64) (l *node[Entry[T]], pages uint64) {
	middle := x.root.at(page >> (2 * nodeBits)).Load()
	if middle == nil {
		return nil, 1 << (2 * nodeBits)
	}
	return middle.at(page >> nodeBits).Load(), 1 << nodeBits
}

// find returns the allocation that contains p, or nil.
func (x *pageIndex[T]) find(p kfd.Addr) *Entry[T] {
	page := pageOf(p)
	l, _ := x.leafOf(page)
	if l == nil {
		return nil
	}
	for back := range min(page%uint64(len(l))+1, maxIndexedPages) {
		if e := l.at(page - back).Load(); e != nil {
			if e.start() <= p && p < e.end() { // an address past the index has wrapped around
				return e
			}
			break
		}
	}
	return nil
}

// within yields the allocations that start in the pages from first to last, in order.
func (x *pageIndex[T]) within(first, last uint64) iter.Seq[*Entry[T]] {
	return func(yield func(*Entry[T]) bool) {
		for page := first; page <= min(last, indexedPages-1); page++ {
			if l, pages := x.leafOf(page); l == nil {
				page |= pages - 1
			} else if e := l.at(page).Load(); e != nil && !yield(e) {
				return
			}
		}
	}
}
