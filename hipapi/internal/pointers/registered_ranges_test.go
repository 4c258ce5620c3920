package pointers

import (
	"math/rand/v2"
	"testing"

	"github.com/rocgo/rocgo/internal/ordered"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc"
)

// countedMap counts the steps of a search.
type countedMap struct {
	ordered.Map[kfd.Addr, entry]
	steps *int
}

func (m countedMap) AtOrBelow(p kfd.Addr) *entry {
	*m.steps++
	return m.Map.AtOrBelow(p)
}

func TestRegisteredRangesAreFoundInFewSteps(t *testing.T) {
	var ranges registeredRanges[int]
	var all []*entry
	arena, random := make([]byte, 1<<20), rand.New(rand.NewPCG(1, 2))
	add := func(host []byte) {
		a := &entry{Span: new(roc.Device).Given(1, uint64(len(host)), host, false).Span()}
		ranges.add(a)
		all = append(all, a)
	}
	add(arena[1 : 1<<19])
	for start := 1 << 18; start < len(arena)-1024; start += 256 {
		add(arena[start:][:1+random.IntN(600)])
	}
	steps := 0
	for class, m := range ranges.bySize {
		if m != nil {
			ranges.bySize[class] = countedMap{m, &steps}
		}
	}
	end := func(a *entry) kfd.Addr {
		if a == nil {
			return 0
		}
		return a.hostStart() + kfd.Addr(a.Span.Size())
	}
	for range 500 {
		p := kfd.Mapped(arena[random.IntN(len(arena)):]).Addr()
		var want kfd.Addr
		for _, a := range all {
			if a.hostStart() <= p && p < end(a) {
				want = max(want, end(a))
			}
		}
		steps = 0
		if got := end(ranges.containing(p)); got != want || steps > 30 {
			t.Fatalf("the range at %v ends at %v after %d steps, want %v", p, got, steps, want)
		}
	}
}
