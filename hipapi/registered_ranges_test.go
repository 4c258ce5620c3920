package hipapi

import (
	"math/rand/v2"
	"testing"

	"github.com/rocgo/rocgo/internal/ordered"
	"github.com/rocgo/rocgo/roc"
)

// countedMap counts the steps of a search.
type countedMap struct {
	ordered.Map[DevicePtr, allocation]
	steps *int
}

func (m countedMap) AtOrBelow(p DevicePtr) *allocation {
	*m.steps++
	return m.Map.AtOrBelow(p)
}

func TestRegisteredRangesAreFoundInFewSteps(t *testing.T) {
	var ranges registeredRanges
	var all []*allocation
	arena, random := make([]byte, 1<<20), rand.New(rand.NewPCG(1, 2))
	add := func(host []byte) {
		a := &allocation{span: new(roc.Device).Given(1, uint64(len(host)), host, false).Span()}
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
	end := func(a *allocation) DevicePtr {
		if a == nil {
			return 0
		}
		return a.hostPtr() + DevicePtr(a.span.Size())
	}
	for range 500 {
		p := DevicePtr(addressOf(arena)).Add(random.IntN(len(arena)))
		var want DevicePtr
		for _, a := range all {
			if a.hostPtr() <= p && p < end(a) {
				want = max(want, end(a))
			}
		}
		steps = 0
		if got := end(ranges.containing(p)); got != want || steps > 30 {
			t.Fatalf("the range at %v ends at %v after %d steps, want %v", p, got, steps, want)
		}
	}
}
