package ops_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/hipapi/ops"
	"github.com/rocgo/rocgo/internal/testenv"
)

// stableOrder returns the places of the elements, in that order.
func stableOrder[T ops.Number](data []T, order ops.Order) []int64 {
	places := make([]int64, len(data))
	for i := range places {
		places[i] = int64(i)
	}
	slices.SortStableFunc(places, func(a, b int64) int {
		if order == ops.Descending {
			a, b = b, a
		}
		return compare(data[a], data[b])
	})
	return places
}

func picked[T any](data []T, places []int64) (chosen []T) {
	for _, place := range places {
		chosen = append(chosen, data[place])
	}
	return chosen
}

func checkSort[K ops.Number](r *rig) {
	order, data := ops.Order(r.IntN(2)), awkward[K](r, r.size(2500))
	keys := upload(r, data)
	must(r, ops.Sort(r.stream, keys, order))
	expect(r, "Sort", keys, picked(data, stableOrder(data, order)))
	[]func(*rig, int){checkPairs[K, uint32], checkPairs[K, int64], checkPairs[K, [3]byte], checkPairs[K, [6]float64]}[r.IntN(4)](r, r.size(2500))
}

func checkPairs[K ops.Number, V any](r *rig, n int) {
	order, data, carried := ops.Order(r.IntN(2)), awkward[K](r, n), anyBits[V](r, n)
	keys, values := upload(r, data), upload(r, carried)
	must(r, ops.SortPairs(r.stream, keys, values, order))
	want := stableOrder(data, order)
	expect(r, "the keys of SortPairs", keys, picked(data, want))
	expect(r, "its values", values, picked(carried, want))
}

func checkSelection[T ops.Number](r *rig) {
	checkFirstK[T](r, 1+r.IntN(5), 1+r.size(40), -1)
	checkFirstK[T](r, 1, 1+r.size(3000), 1+r.size(30))
}

// checkFirstK makes up a k that is negative.
func checkFirstK[T ops.Number](r *rig, rows, cols, k int) {
	if k < 0 || k > cols {
		k = 1 + r.IntN(cols)
	}
	order, data := ops.Order(r.IntN(2)), awkward[T](r, rows*cols)
	if r.IntN(4) == 0 { // each element then beats all before it
		data = picked(data, stableOrder(data, 1-order))
	}
	var wantValues []T
	var wantPlaces []int64
	for row := range slices.Chunk(data, cols) {
		first := stableOrder(row, order)[:k]
		wantValues, wantPlaces = append(wantValues, picked(row, first)...), append(wantPlaces, first...)
	}
	var values *hipapi.Buffer[T]
	if r.IntN(4) > 0 {
		values = result[T](r, rows*k)
	}
	places, what := result[int64](r, rows*k), fmt.Sprintf("%d of %d×%d", k, rows, cols)
	must(r, []func(*hipapi.Stream, *hipapi.Buffer[T], *hipapi.Buffer[int64], *hipapi.Buffer[T], int) error{
		ops.Ascending: ops.BottomK[T], ops.Descending: ops.TopK[T],
	}[order](r.stream, values, places, upload(r, data), k))
	expect(r, "the places of "+what, places, wantPlaces)
	if values != nil {
		expect(r, what, values, wantValues)
	}
}

func TestSortsOfSeveralPartsAndLargeK(t *testing.T) { checkLargeSorts(t, "gfx942") }

func TestLongSortsOfSeveralPartsAndLargeK(t *testing.T) {
	testenv.Long(t)
	checkLargeSorts(t, "gfx1100")
}

func checkLargeSorts(t *testing.T, target string) {
	checkAll(t, []string{target}, 0, 1, []property{
		{"pairs", func(r *rig) { checkPairs[f16, uint32](r, twoParts) }},
		{"a row in parts", func(r *rig) { checkFirstK[float32](r, 2, 33_001, 3) }},
		{"the largest k that is streamed", func(r *rig) { checkFirstK[int64](r, 1, 4000, 1024) }},
		{"a larger one", func(r *rig) { checkFirstK[bf16](r, 3, 1100, 1025) }},
		{"all of one row", func(r *rig) { checkFirstK[float64](r, 1, 1100, 1100) }},
	})
}
