package matrix

import (
	"math"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
)

// An element is a type of number in a matrix. All are worked on as float64, which holds
// every product of narrower floats, and every sum of the integers, exactly.
type element struct {
	bits    int
	integer bool
	signed  bool
	widen   func(bits uint64) float64 // of a float
	narrow  func(float64) uint64      // of a float that can be a result
}

// elementNamed returns the zero value for a name that it does not know.
func elementNamed(name string, h Hardware) element {
	const xf32Bits = 0xffffe000 // a sign, an exponent and ten bits of mantissa
	single := func(bits uint64) float64 { return float64(math.Float32frombits(uint32(bits))) }
	flush := func(a float64, kind alu.Kind) float64 {
		if h.FlushesHalves {
			return alu.Flush(a, kind)
		}
		return a
	}
	switch name {
	case "f64":
		return element{bits: 64, widen: math.Float64frombits, narrow: math.Float64bits}
	case "f32":
		return element{bits: 32, widen: single, narrow: func(a float64) uint64 { return uint64(math.Float32bits(float32(a))) }}
	case "xf32":
		return element{bits: 32, widen: func(bits uint64) float64 { return single(bits & xf32Bits) }}
	case "f16":
		return element{
			bits:   16,
			widen:  func(bits uint64) float64 { return flush(float64(alu.WidenHalf(uint16(bits))), alu.F16) },
			narrow: func(a float64) uint64 { return uint64(alu.Half(a).Bits()) },
		}
	case "bf16":
		return element{
			bits:   16,
			widen:  func(bits uint64) float64 { return flush(single(bits<<16), alu.F32) },
			narrow: func(a float64) uint64 { return uint64(alu.BrainBits(float32(a))) },
		}
	case "fp8", "bf8":
		widen := h.Float8.Widener(name)
		return element{bits: 8, widen: func(bits uint64) float64 { return float64(widen(uint8(bits))) }}
	case "i32":
		return element{bits: 32, integer: true, signed: true}
	case "i8":
		return element{bits: 8, integer: true, signed: true}
	case "iu8":
		return element{bits: 8, integer: true}
	case "iu4":
		return element{bits: 4, integer: true}
	}
	return element{}
}

// value converts an element from the low bits of a word.
func (e *element) value(bits uint64) float64 {
	spare := uint(64-e.bits) & 63
	switch {
	case !e.integer:
		return e.widen(bits)
	case e.signed:
		return float64(int64(bits<<spare) >> spare)
	}
	return float64(int64(bits << spare >> spare))
}

// encode converts a result.
func (e *element) encode(a float64, clamp bool) uint64 {
	switch {
	case !e.integer:
		return e.narrow(a)
	case clamp:
		a = min(max(a, math.MinInt32), math.MaxInt32)
	}
	return uint64(int64(a))
}
