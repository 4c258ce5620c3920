package ordered

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMapAgreesWithASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	m, count := NewMap[uint64, int](), 0
	want := make([]*int, 500)
	for step := range 10_000 {
		key := random.IntN(len(want))
		if want[key] != nil {
			count--
		}
		// The map fills and empties in turn.
		if step/2500%2 == 0 {
			m.Set(uint64(key), &step)
			want[key], count = &step, count+1
		} else {
			m.Delete(uint64(key))
			want[key] = nil
		}
		key = random.IntN(len(want))
		downward := slices.Clone(want[:key+1])
		slices.Reverse(downward)
		got := [...]*int{m.Get(uint64(key)), m.AtOrBelow(uint64(key)), m.AtOrAbove(uint64(key))}
		if want := [...]*int{want[key], cmp.Or(downward...), cmp.Or(want[key:]...)}; got != want || m.Len() != count {
			t.Fatalf("step %d: at, below and above %d are %v of %d entries, want %v of %d", step, key, got, m.Len(), want, count)
		}
	}
}

func TestRefillingAllocatesNothing(t *testing.T) {
	m, value := NewMap[uint64, int](), new(int)
	allocations := testing.AllocsPerRun(100, func() {
		m.Set(1, value)
		if m.AtOrBelow(2) != value || m.AtOrAbove(0) != value {
			t.Error("the entry is not found")
		}
		m.Delete(1)
	})
	if allocations != 0 {
		t.Errorf("got %v allocations", allocations)
	}
}
