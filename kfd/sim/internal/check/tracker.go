package check

import (
	"cmp"
	"maps"
	"runtime"
	"slices"

	"github.com/rocgo/rocgo/internal/sourcemap"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
)

// A tracker is what one runtime tells the checker.
type tracker struct {
	*Checker
	live map[Address]*region
}

// NewTracker needs no lock.
func (c *Checker) NewTracker() kfd.Tracker { return &tracker{c, map[Address]*region{}} }

func (c *Checker) lock() (unlock func()) {
	c.engine.Lock()
	return c.engine.Unlock
}

func bounds(r kfd.Range) (start, end Address) {
	return Address(r.Addr), Address(r.Addr) + Address(r.Size)
}

func (t *tracker) Gap() uint64 {
	if t.has(config.Bounds) {
		return pageBytes
	}
	return 0
}

func (t *tracker) Use(r kfd.Range, use kfd.Use) {
	defer t.lock()()
	start, end := bounds(r)
	switch use {
	case kfd.Internal:
		t.place(&region{kind: internal, start: start, end: end})
	case kfd.Released:
		t.RemoveBlock(start, end)
	case kfd.Spare:
		// What has been freed there says more.
		if e := t.overlapping(start, start+1); e == nil || e.region.kind != allocation || e.region.unmapped {
			t.place(&region{kind: spare, start: start, end: end})
		}
	}
}

func (t *tracker) Allocate(a kfd.TrackedAllocation) {
	r := &region{kind: allocation, exact: a.Room.Size > 0, blank: a.Blank}
	r.start, r.end = bounds(a.Range)
	if a.Owned && t.has(config.Leaks) {
		var callers [32]uintptr
		r.stack = slices.Clone(callers[:runtime.Callers(2, callers[:])])
	}
	defer t.lock()()
	if start, end := bounds(a.Room); a.Room != a.Range {
		t.place(&region{kind: spare, start: start, end: end})
	}
	t.place(r)
	t.live[r.start] = r
}

func (t *tracker) Label(addr kfd.Addr, label string) {
	defer t.lock()()
	if r := t.live[Address(addr)]; r != nil {
		r.label = label
	}
}

func (t *tracker) Free(addr kfd.Addr, after kfd.Command) {
	defer t.lock()()
	r := t.live[Address(addr)]
	if r == nil {
		return
	}
	delete(t.live, r.start)
	t.layout++
	r.died, r.stack = t.now(), nil
	if !r.exact {
		t.erase(r.start, r.end)
	} else if s, ok := after.Stream.(*stream); ok {
		s.deferFree(r, after.Number)
		return
	}
	r.shadow, r.users = shadow{}, nil
}

func (t *tracker) LoadCode(image kfd.Range, file []byte) {
	defer t.lock()()
	start, end := bounds(image)
	t.place(&region{kind: code, start: start, end: end, lines: sourcemap.New(file)})
}

func (t *tracker) NewStream(name func() string, whole kfd.StreamTracker) kfd.StreamTracker {
	s := &stream{checker: t.Checker, name: name}
	if whole, ok := whole.(*stream); ok {
		s.whole = cmp.Or(whole.whole, whole)
	}
	return s
}

func (t *tracker) Close() {
	defer t.lock()()
	for _, r := range slices.Clone(t.dying) {
		r.frees.stream.resolveFree(r)
	}
	for _, r := range slices.SortedFunc(maps.Values(t.live), func(a, b *region) int { return cmp.Compare(a.born, b.born) }) {
		if r.stack != nil {
			t.reportLeak(r)
		}
		t.erase(r.start, r.end)
	}
	clear(t.live)
}
