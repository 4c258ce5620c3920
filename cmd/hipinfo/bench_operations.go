package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/x448/float16"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/hipapi/bfloat16"
	"github.com/rocgo/rocgo/hipapi/ops"
)

type operationTime struct {
	Name string        `json:"name"`
	Size string        `json:"size"`
	Time time.Duration `json:"time_ns"`
	Rate float64       `json:"rate"`
	Unit string        `json:"unit"` // of the rate
}

// An operation does some amount of work, such as bytes or floating-point operations.
type operation struct {
	name, size, unit string
	amount           int
	run              func() error
}

// operationSide is that of the matrices. The other operations take as many elements as one has.
func operationSide(simulated bool) int {
	if simulated {
		return 128
	}
	return 4096
}

func measureOperations(ctx context.Context, device *hipapi.Device, side int, budget time.Duration) (times []operationTime, err error) {
	operations, err := prepareOperations(device, side)
	if err != nil {
		return nil, err
	}
	for _, op := range operations {
		took, err := medianTime(budget, func() error { return errors.Join(op.run(), device.NullStream().Synchronize(ctx)) })
		if err != nil {
			return nil, err
		}
		times = append(times, operationTime{op.name, op.size, took, float64(op.amount) / float64(took.Nanoseconds()), op.unit})
	}
	return times, nil
}

func prepareOperations(device *hipapi.Device, side int) ([]operation, error) {
	const k = 10
	s, n := device.NullStream(), side*side
	// Zeros would draw less power, and so run at a higher clock than real data.
	random := make([]float32, n)
	for i := range random {
		random[i] = rand.Float32()
	}
	src, err1 := hipapi.Upload(device, random)
	dst, err2 := hipapi.NewBuffer[float32](device, n)
	halves, err3 := hipapi.NewBuffer[float16.Float16](device, n)
	brains, err4 := hipapi.NewBuffer[bfloat16.BFloat16](device, n)
	places, err5 := hipapi.NewBuffer[int64](device, side*k)
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		return nil, err
	}
	elements, square := fmt.Sprint(n), fmt.Sprintf("%dx%[1]d", side)
	return []operation{
		product("float32", s, dst, src, side, side),
		product("float16", s, dst, halves, side, side),
		product("bfloat16", s, dst, brains, side, side),
		product("float16", s, dst, halves, 1, side),
		{"Sum", elements, "GB/s", src.Size(), func() error { return ops.Sum(s, dst.Slice(0, 1), src) }},
		{"ArgMax", square, "GB/s", src.Size(), func() error { return ops.ArgMax(s, places.Slice(0, side), src) }},
		{"InclusiveScan", elements, "GB/s", 2 * src.Size(), func() error { return ops.InclusiveScan(s, dst, src) }},
		{fmt.Sprint("TopK, k=", k), square, "GB/s", src.Size(), func() error { return ops.TopK(s, nil, places, src, k) }},
		{"copy and Sort", elements, "Gkeys/s", n, func() error { return errors.Join(dst.CopyAsync(s, src), ops.Sort(s, dst, ops.Ascending)) }},
	}, errors.Join(ops.Convert(s, halves, src), ops.Convert(s, brains, src))
}

func product[T ops.Float](of string, s *hipapi.Stream, dst *hipapi.Buffer[float32], src *hipapi.Buffer[T], rows, side int) operation {
	return operation{"MatMul of " + of, fmt.Sprintf("%dx%dx%[2]d", rows, side), "GFLOP/s", 2 * rows * side * side, func() error {
		return ops.MatMul(s, ops.MatrixOf(dst, rows, side), ops.MatrixOf(src, rows, side), ops.MatrixOf(src, side, side).T())
	}}
}
