package check

import (
	"math"
	"sort"

	"github.com/rocgo/rocgo/internal/sourcemap"
)

type regionKind uint8

const (
	block      regionKind = iota // of the driver's, with nothing known of its contents
	spare                        // that nothing may touch
	internal                     // the runtime's own
	code                         // a code object, with its variables
	allocation                   // the program's
)

// A region is memory with one purpose, from its birth to its death.
type region struct {
	kind       regionKind
	start, end Address
	born, died moment // the second is zero while it lives

	exact    bool // an access must lie within it
	blank    bool // what the shadow has no write of has never been written
	host     bool // it is a block of host memory
	unmapped bool // it has been freed, and the driver has taken its addresses back
	shadow   shadow

	label string
	lines *sourcemap.Lines // of code
	stack []uintptr        // of the call that made an allocation which the program has to free
	frees *deferredFree    // nil unless it has been freed in a stream's order
	users map[*stream]access
}

// An extent is the part of a region that no later one has replaced.
type extent struct {
	start, end Address
	region     *region
}

func (e *extent) holds(a Address) bool { return a-e.start < e.end-e.start }

func (r *region) livesAt(t moment) bool { return r.born < t && (r.died == 0 || t < r.died) }

// overlapping returns the first extent that shares an address with a range, or nil.
func (c *Checker) overlapping(start, end Address) *extent {
	if e := c.regions.AtOrBelow(start); e != nil && e.end > start {
		return e
	}
	if e := c.regions.AtOrAbove(start); e != nil && e.start < end {
		return e
	}
	return nil
}

// erase leaves a range with no region.
func (c *Checker) erase(start, end Address) {
	c.layout++
	for e := c.overlapping(start, end); e != nil; e = c.overlapping(start, end) {
		c.regions.Delete(e.start)
		if e.start < start {
			c.regions.Set(e.start, &extent{e.start, start, e.region})
		}
		if e.end > end {
			c.regions.Set(end, &extent{end, e.end, e.region})
		}
	}
}

func (c *Checker) place(r *region) {
	if r.start < r.end {
		r.born = c.now()
		c.erase(r.start, r.end)
		c.regions.Set(r.start, &extent{r.start, r.end, r})
	}
}

// AddBlock is told of a buffer that the driver has made. It is blank if it is new VRAM.
func (c *Checker) AddBlock(start, end Address, host, blank bool) {
	c.place(&region{kind: block, start: start, end: end, host: host, blank: blank})
}

// RemoveBlock is told of a buffer that the driver has freed. What was freed in it is remembered, to explain a fault.
func (c *Checker) RemoveBlock(start, end Address) {
	for e := c.overlapping(start, end); e != nil && start < end; e = c.overlapping(start, end) {
		if r := e.region; r.kind == allocation && r.died != 0 {
			r.unmapped = true
			c.layout++
		} else {
			c.erase(max(start, e.start), min(end, e.end))
		}
		start = e.end
	}
}

// Share is told of a range that others can write unseen from now on.
func (c *Checker) Share(start, end Address) {
	for e := c.overlapping(start, end); e != nil && start < end; e = c.overlapping(start, end) {
		e.region.blank, start = false, e.end
	}
}

// find returns what lies at an address for a command that was enqueued at some moment.
func (c *Checker) find(a Address, enqueued moment) extent {
	const limit = math.MaxInt64
	if a >= limit {
		return extent{a, a + 1, &c.elsewhere}
	}
	found := extent{a &^ (pageBytes - 1), a | (pageBytes - 1) + 1, &c.elsewhere}
	if e := c.overlapping(a, a+1); e != nil && !e.region.unmapped {
		found = *e
	} else if c.overlapping(found.start, found.end) != nil {
		found.start, found.end = a, a+1
	}
	if found.region.kind == allocation && found.region.livesAt(enqueued) {
		return found
	}
	later := sort.Search(len(c.dying), func(i int) bool { return c.dying[i].died > enqueued })
	for _, r := range c.dying[later:] {
		if e := (extent{r.start, r.end, r}); e.holds(a) && r.livesAt(enqueued) {
			return e
		}
	}
	if later < len(c.dying) {
		found.start, found.end = a, a+1 // one of those may lie in it
	}
	return found
}

// nearest returns the closest region of a kind, or nil if there is none in the neighbourhood.
func (c *Checker) nearest(a Address, kind regionKind) (found *region) {
	const neighbours, farthest = 8, 1 << 32
	a, distance := min(a, math.MaxInt64), Address(farthest)
	consider := func(r *region) {
		if d := max(r.start, a) - min(r.end-1, a); r.kind == kind && d < distance {
			found, distance = r, d
		}
	}
	for i, e := 0, c.regions.AtOrBelow(a); i < neighbours && e != nil && e.start > 0; i, e = i+1, c.regions.AtOrBelow(e.start-1) {
		consider(e.region)
	}
	for i, e := 0, c.regions.AtOrAbove(a); i < neighbours && e != nil; i, e = i+1, c.regions.AtOrAbove(e.end) {
		consider(e.region)
	}
	return found
}
