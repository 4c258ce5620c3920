package ops_test

import (
	"slices"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/hipapi/ops"
	"github.com/rocgo/rocgo/internal/testenv"
)

func TestLongMoreBlocksThanOneLaunchHas(t *testing.T) {
	testenv.Long(t)
	const many = 1<<16 + 3
	r := newRig(t, "sim://gfx1201?check=none", 0)
	checkProduct[float32, float32](r, problem{m: 1, n: 1, k: 1, batches: many})
	checkProduct[f16, f16](r, problem{m: 1, n: 32 * many, k: 1, batches: 1})
	checkFirstK[int32](r, many, 2, 1)
}

func TestLongMoreThan31BitsOfElements(t *testing.T) {
	testenv.Long(t)
	if !testenv.Exhaustive() {
		t.Skip("this takes 9 GiB and a quarter of an hour, and runs with ROCGO_TEST_LONG=all")
	}
	const n = 1<<31 + 1<<16
	r := newRig(t, "sim://gfx942?check=none&count=off", 0)
	s, data, one, places := r.stream, result[f16](r, n), result[f16](r, 1), result[int64](r, 2)
	tail, numbers := data.Slice(n-2, n), func(a, b float64) []f16 { return []f16{fromFloat[f16](a), fromFloat[f16](b)} }
	bytes := value(hipapi.NewBuffer[int8](r.device, n))
	must(t, bytes.FillAsync(s, 0), bytes.Slice(n-2, n).UploadAsync(s, []int8{5, 3}), ops.Convert(s, data, bytes), s.Synchronize(bg), bytes.Free())
	expect(r, "Convert", tail, numbers(5, 3))

	must(t, ops.Sum(s, one, data), ops.ArgMax(s, places.Slice(0, 1), data))
	expect(r, "Sum", one, numbers(8, 0)[:1])
	expect(r, "ArgMax", places.Slice(0, 1), []int64{n - 2})
	two := result[f16](r, 2)
	must(t, ops.TopK(s, nil, places, data, 2), ops.Gather(s, two, data, places))
	expect(r, "TopK", places, []int64{n - 2, n - 1})
	expect(r, "Gather", two, numbers(5, 3))

	const rows, cols = 16, n / 16
	left := ops.Matrix[f16]{Data: data.Slice(cols-2, n), Rows: rows, Cols: 2, Stride: cols}
	product := result[float32](r, rows*rows)
	must(t, ops.MatMul(s, ops.MatrixOf(product, rows, rows), left, left.T()))
	expect(r, "MatMul", product, append(make([]float32, rows*rows-1), 34))

	must(t, ops.InclusiveScan(s, data, data))
	expect(r, "InclusiveScan", tail, numbers(5, 8))
	must(t, data.Slice(0, 1).FillAsync(s, fromFloat[f16](6)), ops.Sort(s, data, ops.Ascending))
	expect(r, "Sort", data.Slice(n-4, n), slices.Concat(numbers(0, 5), numbers(6, 8)))
}
