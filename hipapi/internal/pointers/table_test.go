package pointers

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc"
)

type entry = Entry[int]

// The model is a list. Addresses gather where the index's nodes and range end.
func TestTableAgreesWithAList(t *testing.T) {
	const page = 1 << pageBits
	corner := rapid.SampledFrom([]int{1 << 24, 1 << 36, 3 << 36, 1 << 48})
	small := rapid.SampledFrom([]int{0, 0, 0, 1, 8, page - 1})
	address := rapid.Custom(func(t *rapid.T) kfd.Addr {
		return kfd.Addr(corner.Draw(t, "corner") + page*rapid.IntRange(-600, 600).Draw(t, "page") + small.Draw(t, "byte"))
	})
	testenv.SeedRapid(t)
	rapid.Check(t, func(t *rapid.T) {
		var table Table[int]
		table.Init()
		var live []*entry
		for range rapid.IntRange(0, 40).Draw(t, "steps") {
			p, size := address.Draw(t, "start"), max(page*rapid.IntRange(0, 300).Draw(t, "pages")+small.Draw(t, "bytes"), 1)
			met := slices.IndexFunc(live, func(a *entry) bool { return a.start() < p+kfd.Addr(size) && p < a.end() })
			if got := table.Overlaps(p, uint64(size)); got != (met >= 0) {
				t.Fatalf("overlaps(%v, %d) is %t", p, size, got)
			}
			if met < 0 {
				a := &entry{Owner: new(int), Span: (*roc.Device)(nil).Given(p, uint64(size), nil, false).Span()}
				live = append(live, a)
				table.Add(a)
			} else if rapid.Bool().Draw(t, "remove") {
				if !table.Remove(live[met]) || table.Remove(live[met]) {
					t.Fatal("not exactly the first of two removals succeeded")
				}
				live = slices.Delete(live, met, met+1)
			}
		}
		if got := len(slices.Collect(table.All)); got != len(live) {
			t.Fatalf("the table has %d allocations, want %d", got, len(live))
		}
		for _, near := range live {
			for _, p := range []kfd.Addr{near.start() - 1, near.start(), near.end() - 1, near.end(), near.start() + 1<<48} {
				var want *int
				if i := slices.IndexFunc(live, func(a *entry) bool { return a.start() <= p && p < a.end() }); i >= 0 {
					want = live[i].Owner
				}
				if got, _ := table.Find(p); got != want {
					t.Fatalf("find(%v) is %v, want %v", p, got, want)
				}
			}
		}
	})
}
