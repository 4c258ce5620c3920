package ops_test

import (
	"math"

	"github.com/rocgo/rocgo/hipapi/ops"
)

func ofMoves() []property {
	return []property{
		convertsFrom[int8](), convertsFrom[uint8](), convertsFrom[int32](), convertsFrom[uint32](), convertsFrom[int64](),
		convertsFrom[uint64](), convertsFrom[f16](), convertsFrom[bf16](), convertsFrom[float32](), convertsFrom[float64](),
		{"gather of bytes", checkGather[byte, int32]}, {"gather of halves", checkGather[f16, int64]},
		{"gather of floats", checkGather[float32, uint32]}, {"gather of arrays", checkGather[[3]int64, uint64]},
	}
}

func convertsFrom[From ops.Convertible]() property {
	return property{"conversions of " + nameOf[From](), func(r *rig) {
		data := awkward[From](r, r.size(200))
		for range 40 { // any bits are seldom within the range of a narrower type
			data = append(data, converted[From](r.NormFloat64()*math.Exp2(float64(r.IntN(70)))), converted[From](math.Exp2(float64(r.IntN(65)))))
		}
		for _, check := range []func(*rig, []From){
			checkConvert[int8, From], checkConvert[uint8, From], checkConvert[int32, From], checkConvert[uint32, From], checkConvert[int64, From],
			checkConvert[uint64, From], checkConvert[f16, From], checkConvert[bf16, From], checkConvert[float32, From], checkConvert[float64, From],
		} {
			check(r, data[r.IntN(4):])
		}
	}}
}

func converted[To, From ops.Convertible](x From) To {
	least, most := bounds[To]()
	fromInteger, f := precision[From]() == 0, toFloat(x)
	switch p := precision[To](); {
	case p > 0 && p <= 24 && fromInteger:
		return fromFloat[To](float64(float32(x)))
	case p > 0:
		return fromFloat[To](f)
	case fromInteger:
		return To(x)
	case math.IsNaN(f):
		return 0
	case f <= float64(least):
		return least
	case f >= float64(most):
		return most
	}
	return To(f)
}

func checkConvert[To, From ops.Convertible](r *rig, data []From) {
	dst := result[To](r, len(data))
	must(r, ops.Convert(r.stream, dst, upload(r, data)))
	for i, got := range download(r, dst) {
		want := converted[To](data[i])
		bothNaN := math.IsNaN(toFloat(got)) && math.IsNaN(toFloat(want))
		if !bothNaN && (got != want || math.Signbit(toFloat(got)) != math.Signbit(toFloat(want))) {
			r.Fatalf("%v as %T is %v, want %v", data[i], got, got, want)
		}
	}
}

func checkGather[T any, I ops.Integer](r *rig) {
	for _, shape := range [][2]int{{r.size(600), 1}, {r.size(30), 1 + r.size(40)}, {2, 4100 + r.IntN(50)}} {
		count, cols, srcRows := shape[0], shape[1], r.size(5)
		data, indices, want := anyBits[T](r, srcRows*cols), make([]I, count), make([]T, count*cols)
		for i := range indices {
			row := r.IntN(srcRows+2) - 1
			indices[i] = I(row)
			if row >= 0 && row < srcRows {
				copy(want[i*cols:], data[row*cols:][:cols])
			}
		}
		dst := result[T](r, len(want))
		must(r, ops.Gather(r.stream, dst, upload(r, data), upload(r, indices)))
		expect(r, "Gather", dst, want)
	}
}
