package graph

import (
	"math"

	"github.com/rocgo/rocgo/internal/ordered"
)

// maxSearch bounds the free extents that each step of an allocation looks at.
const maxSearch = 256

// An owner says which streams of a capture can have some free memory: those that come after its
// free. The zero value is for memory that has never been used.
type owner struct {
	lineage *lineage
	era     int
	freedBy *Node
}

// An extent is a free piece.
type extent struct {
	piece
	owner
	serial uint64
}

func (e *extent) key() ordered.Key { return ordered.Key{e.size, e.serial} }

type position struct {
	chunk  *chunk
	offset uint64
}

// freeExtents has extents by their size, and by where they start and end.
type freeExtents struct {
	bySize       ordered.Map[ordered.Key, extent]
	starts, ends map[position]*extent
	added        uint64
}

func newFreeExtents() freeExtents {
	bySize := ordered.NewMapBy[ordered.Key, extent](func(k ordered.Key) ordered.Key { return k })
	return freeExtents{bySize: bySize, starts: map[position]*extent{}, ends: map[position]*extent{}}
}

func (f *freeExtents) before(e *extent) *extent { return f.ends[position{e.chunk, e.offset}] }

func (f *freeExtents) after(e *extent) *extent { return f.starts[position{e.chunk, e.offset + e.size}] }

// add merges a piece with the neighbours that the same streams can have, or all.
func (f *freeExtents) add(p piece, o owner) {
	e := &extent{piece: p, owner: o}
	for _, next := range []*extent{f.before(e), f.after(e)} {
		if next != nil && (next.lineage == nil || next.lineage == o.lineage && next.era == o.era) {
			f.remove(next)
			e.offset, e.size = min(e.offset, next.offset), e.size+next.size
		}
	}
	f.insert(e)
}

func (f *freeExtents) insert(e *extent) {
	f.added++
	e.serial = f.added
	f.bySize.Set(e.key(), e)
	f.starts[position{e.chunk, e.offset}], f.ends[position{e.chunk, e.offset + e.size}] = e, e
}

func (f *freeExtents) remove(e *extent) {
	f.bySize.Delete(e.key())
	delete(f.starts, position{e.chunk, e.offset})
	delete(f.ends, position{e.chunk, e.offset + e.size})
}

// take returns the start of an extent.
func (f *freeExtents) take(e *extent, size uint64) piece {
	p := piece{e.chunk, e.offset, size}
	f.remove(e)
	if size < e.size {
		e.offset, e.size = e.offset+size, e.size-size
		f.insert(e)
	}
	return p
}

// descending yields the first few extents, from the largest down.
func (f *freeExtents) descending(yield func(*extent) bool) {
	key := ordered.Key{math.MaxUint64}
	for range maxSearch {
		e := f.bySize.AtOrBelow(key)
		if e == nil || !yield(e) {
			return
		}
		key = ordered.Key{e.size, e.serial - 1}
	}
}

// fit returns the smallest usable extent that has some size, or else neighbours that have it together.
func (f *freeExtents) fit(size uint64, usable func(*extent) bool) []*extent {
	e := f.bySize.AtOrAbove(ordered.Key{size})
	for tries := 0; e != nil && tries < maxSearch; tries++ {
		if usable(e) {
			return []*extent{e}
		}
		e = f.bySize.AtOrAbove(ordered.Key{e.size, e.serial + 1})
	}
	for e := range f.descending {
		if before := f.before(e); before != nil && usable(before) {
			continue // the run starts there
		}
		var run []*extent
		for total := uint64(0); e != nil && usable(e) && len(run) < maxSearch; e = f.after(e) {
			run, total = append(run, e), total+e.size
			if total >= size {
				return run
			}
		}
	}
	return nil
}

// largest returns usable extents that can be mapped elsewhere, until they have some size.
func (f *freeExtents) largest(size uint64, usable func(*extent) bool) (found []*extent, total uint64) {
	for e := range f.descending {
		if total < size && e.chunk.physical != nil && usable(e) {
			found, total = append(found, e), total+e.size
		}
	}
	return found, total
}
