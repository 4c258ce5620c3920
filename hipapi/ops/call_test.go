package ops_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/hipapi/ops"
	"github.com/rocgo/rocgo/simtest"
)

func TestRefusalsNameTheirCauseAndEnqueueNothing(t *testing.T) {
	r := newRig(t, "sim://gfx942", 0)
	s, x, y, places, halves := r.stream, result[float32](r, 12), result[float32](r, 12), result[int64](r, 4), result[f16](r, 12)
	freed := value(hipapi.NewBuffer[float32](r.device, 12))
	must(t, freed.Free())
	square := func(b *hipapi.Buffer[float32]) ops.Matrix[float32] { return ops.MatrixOf(b, 2, 2) }
	product := func(change func(c, a *ops.Matrix[float32])) error {
		c, a := square(x), square(y)
		change(&c, &a)
		return ops.MatMul(s, c, a, square(y))
	}
	for want, err := range map[string]error{
		"ops.Sum: the stream is nil":                     ops.Sum(nil, x, y),
		"ops.Sum: dst: the handle is nil":                ops.Sum(s, nil, y),
		"ops.Max: src: the buffer":                       ops.Max(s, x, freed),
		"src: a buffer of 12 elements has no slice":      ops.Min(s, x, y.Slice(3, 13)),
		"the 12 elements of src do not make 5 rows":      ops.Sum(s, x.Slice(0, 5), y),
		"the 12 elements of src do not make 0 rows":      ops.ArgMax(s, places.Slice(0, 0), y),
		"ops.Sum: dst overlaps src":                      ops.Sum(s, x.Slice(11, 12), x),
		"ops.InclusiveScan: dst overlaps src":            ops.InclusiveScan(s, x.Slice(0, 11), x.Slice(1, 12)),
		"dst has 12 elements and src 3":                  ops.Convert(s, halves, x.Slice(0, 3)),
		"keys has 12 elements and values 4":              ops.SortPairs(s, x, places, ops.Ascending),
		"keys overlaps values":                           ops.SortPairs(s, x, x, ops.Ascending),
		"neither Ascending nor Descending":               ops.Sort(s, x, 2),
		"k is 4, but a row of src has 3 elements":        ops.TopK(s, nil, places, x.Slice(0, 3), 4),
		"are not k = 3 for each row":                     ops.TopK(s, nil, places, x, 3),
		"are not k = -1 for each row":                    ops.BottomK(s, nil, places, x, -1),
		"values has 12 elements and indices 4":           ops.TopK(s, y, places, x, 2),
		"the 11 elements of src do not make rows of 3":   ops.Gather(s, x, y.Slice(0, 11), places),
		"c holds float16.Float16, but must hold float32": ops.MatMul(s, ops.MatrixOf(halves, 2, 2), square(x), square(y)),
		"ops.MatMul: a: the handle is nil":               product(func(_, a *ops.Matrix[float32]) { a.Data = nil }),
		"a is 2×3 and b is 2×2":                          product(func(_, a *ops.Matrix[float32]) { a.Cols = 3 }),
		"a has a negative size":                          product(func(_, a *ops.Matrix[float32]) { a.Rows = -2 }),
		"a has a stride of 1":                            product(func(_, a *ops.Matrix[float32]) { a.Stride = 1 }),
		"a needs at least 13 elements":                   product(func(_, a *ops.Matrix[float32]) { a.Stride = 11 }),
		"c needs at least":                               product(func(c, _ *ops.Matrix[float32]) { c.Batches, c.BatchStride = 1<<32+1, 1<<32 }),
		"c has a size or stride of 2^56":                 product(func(c, _ *ops.Matrix[float32]) { c.Stride = math.MaxInt }),
		"a has 2 batches":                                product(func(_, a *ops.Matrix[float32]) { a.Batches = 2 }),
		"the batches of c overlap":                       product(func(c, _ *ops.Matrix[float32]) { c.Batches, c.BatchStride = 2, 3 }),
		"c overlaps a":                                   product(func(_, a *ops.Matrix[float32]) { a.Data = x.Slice(3, 7) }),
	} {
		if _, ok := errors.AsType[*hipapi.Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if launches := simtest.Counts(t, r.device); len(launches) > 0 {
		t.Errorf("%s has run", launches[0].Kernel)
	}
}

func TestNothingAtAll(t *testing.T) {
	r := newRig(t, "sim://gfx1100", 0)
	s, none, noPlaces, two, places := r.stream, result[float32](r, 0), result[int64](r, 0), result[float32](r, 2), result[int64](r, 2)
	must(t, ops.Sum(s, none, none), ops.ArgMin(s, noPlaces, none), ops.ExclusiveScan(s, none, none), ops.SortPairs(s, none, noPlaces, ops.Descending),
		ops.TopK(s, none, noPlaces, none, 3), ops.TopK(s, none, noPlaces, two, 0), ops.Convert(s, noPlaces, none), ops.Gather(s, none, two, noPlaces),
		ops.MatMul(s, ops.MatrixOf(none, 0, 2), ops.MatrixOf(none, 0, 1), ops.MatrixOf(two, 1, 2)))
	must(t, ops.Max(s, two, none), ops.ArgMax(s, places, none))
	expect(r, "Max", two, slices.Repeat([]float32{float32(math.Inf(-1))}, 2))
	expect(r, "ArgMax", places, []int64{-1, -1})
	must(t, ops.MatMul(s, ops.MatrixOf(two, 1, 2), ops.MatrixOf(none, 1, 0), ops.MatrixOf(none, 0, 2)))
	expect(r, "a product with no terms", two, []float32{0, 0})
}

func TestOperationsInAGraph(t *testing.T) {
	const n = 33_000
	r := newRig(t, "sim://gfx942", 0)
	s, halves, floats, total, best := r.stream, result[f16](r, n), result[float32](r, n), result[float32](r, 1), result[int64](r, 2)
	graph := value(s.Capture(func() error {
		return errors.Join(ops.Convert(s, floats, halves), ops.Sum(s, total, floats), ops.TopK(s, nil, best, floats, 2),
			ops.InclusiveScan(s, floats, floats), ops.Sort(s, halves.Slice(0, 100), ops.Ascending))
	}))
	exec := value(graph.Instantiate())
	for range 2 {
		data := addends[f16](r, n)
		must(t, halves.UploadAsync(s, data), exec.Launch(s))
		var wide []float32
		for _, x := range data {
			wide = append(wide, x.Float32())
		}
		expect(r, "the scan", floats, prefixSums(wide)[1:])
		expect(r, "the sum", total, prefixSums(wide)[n:])
		expect(r, "the best", best, stableOrder(wide, ops.Descending)[:2])
		expect(r, "the sorted", halves.Slice(0, 100), picked(data, stableOrder(data[:100], ops.Ascending)))
	}
	must(t, exec.Destroy(), graph.Destroy())
}

func TestSortWithNoRoomLosesNothing(t *testing.T) {
	r := newRig(t, "sim://gfx1100?vram=64MiB", 0)
	keys := result[uint32](r, 10<<20)
	must(t, keys.Slice(0, 2).UploadAsync(r.stream, []uint32{2, 1}))
	if err := ops.Sort(r.stream, keys, ops.Ascending); !errors.Is(err, hipapi.ErrOutOfMemory) || !strings.Contains(err.Error(), "ops.Sort: workspace") {
		t.Errorf("got %v", err)
	}
	expect(r, "the keys", keys.Slice(0, 2), []uint32{2, 1})
}

func TestLargeInputsAreReadOnceOrTwice(t *testing.T) {
	r := newRig(t, "sim://gfx1100?check=none", 0)
	data, one := result[f16](r, 1<<18), result[f16](r, 1)
	must(t, data.FillAsync(r.stream, 0))
	check := func(name string, most float64, err error) {
		must(t, err)
		moved := 0.0
		for _, c := range simtest.Counts(t, r.device) {
			moved += float64(c.BytesRead+c.BytesWritten) / float64(data.Size())
		}
		if moved < 1 || moved > most {
			t.Errorf("%s moves its input %.2f times, want at most %v", name, moved, most)
		}
	}
	check("Sum", 1.1, ops.Sum(r.stream, one, data))
	check("Max", 1.1, ops.Max(r.stream, one, data))
	check("InclusiveScan", 2*1.6, ops.InclusiveScan(r.stream, data, data))
}
