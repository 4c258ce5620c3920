package ops_test

import (
	"math"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/hipapi/ops"
)

// twoParts is a length that the kernels cut.
const twoParts = 20_000

// prefixSums starts with that of nothing.
func prefixSums[T ops.Number](data []T) []T {
	sums, exact := make([]T, len(data)+1), 0.0
	for i, x := range data {
		sums[i+1] = sums[i] + x
		if precision[T]() > 0 {
			exact += toFloat(x)
			sums[i+1] = fromFloat[T](exact)
		}
	}
	return sums
}

func checkSum[T ops.Number](r *rig) {
	for _, shape := range r.shapes(twoParts) {
		rows, cols := shape[0], shape[1]
		data, want := addends[T](r, rows*cols), make([]T, rows)
		for i := range want {
			want[i] = prefixSums(data[i*cols:][:cols])[cols]
		}
		dst := result[T](r, rows)
		must(r, ops.Sum(r.stream, dst, upload(r, data)))
		expect(r, "Sum", dst, want)
	}
}

func checkScans[T ops.Number](r *rig) {
	for _, n := range []int{r.size(3000), twoParts - r.IntN(3000)} {
		data := addends[T](r, n)
		src, dst, want := upload(r, data), result[T](r, n), prefixSums(data)
		must(r, ops.InclusiveScan(r.stream, dst, src), ops.ExclusiveScan(r.stream, src, src))
		expect(r, "InclusiveScan", dst, want[1:])
		expect(r, "ExclusiveScan", src, want[:n])
	}
}

// bounds returns the least and the greatest number.
func bounds[T ops.Convertible]() (least, most T) {
	if precision[T]() > 0 {
		return fromFloat[T](math.Inf(-1)), fromFloat[T](math.Inf(1))
	}
	for most*2+1 > most {
		most = most*2 + 1
	}
	return most + 1, most
}

func checkExtremes[T ops.Number](r *rig) {
	least, most := bounds[T]()
	for _, shape := range r.shapes(twoParts) {
		rows, cols := shape[0], shape[1]
		find, findPlace, sign, ofNothing := ops.Min[T], ops.ArgMin[T], -1, most
		if r.IntN(2) == 0 {
			find, findPlace, sign, ofNothing = ops.Max[T], ops.ArgMax[T], 1, least
		}
		data := awkward[T](r, rows*cols)
		wantValues, wantPlaces := slices.Repeat([]T{ofNothing}, rows), slices.Repeat([]int64{-1}, rows)
		for i := range rows {
			for j, x := range data[i*cols:][:cols] {
				if j == 0 || !math.IsNaN(toFloat(wantValues[i])) && (math.IsNaN(toFloat(x)) || compare(x, wantValues[i]) == sign) {
					wantValues[i], wantPlaces[i] = x, int64(j)
				}
			}
		}
		src, values, places := upload(r, data), result[T](r, rows), result[int64](r, rows)
		must(r, find(r.stream, values, src), findPlace(r.stream, places, src))
		expect(r, "the extremes", values, wantValues)
		expect(r, "their places", places, wantPlaces)
	}
}

func TestSumsThatRoundHaveTheSameBitsEverywhere(t *testing.T) {
	var sum, scanned []float32
	for seed, uri := range []string{"sim://gfx942", "sim://gfx1100", "sim://gfx1030?seed=7"} {
		r := newRig(t, uri, 0)
		data, exact := make([]float32, 40_001), 0.0
		for i := range data {
			data[i] = r.Float32()
			exact += float64(data[i])
		}
		src, total := upload(r, append(make([]float32, seed), data...)).Slice(seed, seed+len(data)), result[float32](r, 1)
		must(t, ops.Sum(r.stream, total, src), ops.InclusiveScan(r.stream, src, src))
		if sum == nil {
			sum, scanned = download(r, total), download(r, src)
		}
		expect(r, uri, total, sum)
		expect(r, uri, src, scanned)
		if math.Abs(float64(sum[0])/exact-1) > 1e-6 {
			t.Errorf("the sum is %v, want %v", sum[0], exact)
		}
	}
}
