package alu

import (
	"math"
	"sync"
)

// Float8Standard is a pair of 8-bit formats: fp8 with three bits of mantissa,
// and bf8 with two.
type Float8Standard uint8

const (
	// FNUZ has no infinity, and its one NaN takes the place of negative zero.
	FNUZ Float8Standard = iota
	// OCP is the Open Compute Project's E4M3 and E5M2.
	OCP
)

// Lookup returns an operation on the standard's formats, or nil. A byte comes
// from, or goes to, the low end of its operand.
func (s Float8Standard) Lookup(name string) *Vector { return float8Operations()[s].lookup(name) }

// Widener returns the conversion from the standard's format "fp8" or "bf8".
func (s Float8Standard) Widener(format string) func(bits uint8) float32 {
	return s.formats()[format].widen
}

func (s Float8Standard) formats() map[string]float8 {
	if s == OCP {
		return map[string]float8{"fp8": ocpFP8, "bf8": ocpBF8}
	}
	return map[string]float8{"fp8": fnuzFP8, "bf8": fnuzBF8}
}

var float8Operations = sync.OnceValue(func() [2]vectorTable {
	return [...]vectorTable{FNUZ: float8Table(FNUZ.formats()), OCP: float8Table(OCP.formats())}
})

type float8 struct {
	mantissaBits, bias     int
	largest, overflow, nan uint8 // encodings, of positive numbers
}

var (
	fnuzFP8 = float8{3, 8, 0x7f, 0x80, 0x80}
	fnuzBF8 = float8{2, 16, 0x7f, 0x80, 0x80}
	ocpFP8  = float8{3, 7, 0x7e, 0x7f, 0x7f}
	ocpBF8  = float8{2, 15, 0x7b, 0x7c, 0x7e}
)

const float8Sign = 0x80

func (f float8) widen(bits uint8) float32 {
	magnitude := int(bits &^ float8Sign)
	exponent, mantissa := magnitude>>f.mantissaBits, magnitude&(1<<f.mantissaBits-1)
	var value float64
	switch {
	case magnitude == int(f.overflow) && f.overflow != f.nan:
		value = math.Inf(1)
	case magnitude > int(f.largest) || bits == f.nan:
		return float32(math.NaN())
	case exponent == 0:
		value = math.Ldexp(float64(mantissa), 1-f.bias-f.mantissaBits)
	default:
		value = math.Ldexp(float64(mantissa|1<<f.mantissaBits), exponent-f.bias-f.mantissaBits)
	}
	return float32(choose(bits&float8Sign != 0, -value, value))
}

// narrow encodes a. round makes a whole number of its size in units of the last place.
func (f float8) narrow(a float32, round func(float64) float64) uint8 {
	sign := choose[uint8](signBit(a), float8Sign, 0)
	if !isFinite(a) {
		return sign | choose(isNaN(a), f.nan, f.overflow)
	}
	exponent := max(math.Ilogb(float64(a)), 1-f.bias)
	magnitude := (exponent+f.bias-1)<<f.mantissaBits + int(round(math.Ldexp(float64(abs(a)), f.mantissaBits-exponent)))
	switch {
	case magnitude > int(f.largest):
		return sign | f.overflow
	case magnitude == 0 && f.nan == float8Sign:
		return 0
	}
	return sign | uint8(magnitude)
}

func float8Table(formats map[string]float8) vectorTable {
	t := vectorTable{}
	for name, f := range formats {
		t.add("v_cvt_f32_"+name, unary(func(a uint32) float32 { return f.widen(uint8(a)) }))
		t.add("v_cvt_pk_f32_"+name, unary(func(a uint16) uint64 {
			return uint64(math.Float32bits(f.widen(uint8(a)))) | uint64(math.Float32bits(f.widen(uint8(a>>8))))<<32
		}))
		t.add("v_cvt_pk_"+name+"_f32", binary(func(a, b float32) uint16 {
			return uint16(f.narrow(a, math.RoundToEven)) | uint16(f.narrow(b, math.RoundToEven))<<8
		}))
		t.add("v_cvt_sr_"+name+"_f32", binary(func(a float32, random uint32) uint32 {
			return uint32(f.narrow(a, func(x float64) float64 { return math.Floor(x + float64(random)/(1<<32)) }))
		}))
		for otherName, other := range formats {
			t.add("v_dot4_f32_"+name+"_"+otherName, ternary(func(a, b uint32, c float32) float32 {
				sum := float64(c)
				for shift := 0; shift < 32; shift += 8 {
					sum += float64(f.widen(uint8(a>>shift))) * float64(other.widen(uint8(b>>shift)))
				}
				return float32(sum)
			}))
		}
	}
	return t
}
