package alu

import (
	"math"

	"github.com/x448/float16"
)

// format holds the limits of a floating-point type.
type format struct {
	mantissaBits int // without the implied one
	minExponent  int // the least normal number is 2 to this power
	minNormal    float64
}

var (
	formatF16 = format{10, -14, 0x1p-14}
	formatF32 = format{23, -126, 0x1p-126}
	formatF64 = format{52, -1022, 0x1p-1022}
)

// WidenHalf converts the bits of a 16-bit float. A signalling NaN stays one.
func WidenHalf(bits uint16) Half {
	h := float16.Frombits(bits)
	if h.IsNaN() {
		return Half(math.Float64frombits(uint64(bits>>15)<<63 | 0x7ff<<52 | uint64(bits&0x3ff)<<42))
	}
	return Half(h.Float32())
}

// Bits rounds h to the nearest 16-bit float, ties to even.
func (h Half) Bits() uint16 {
	// Rounding to odd first makes the two roundings act as one.
	f := float32(h)
	if bits := math.Float32bits(f); Half(f) != h && bits&1 == 0 && isFinite(f) {
		f = math.Float32frombits(choose(abs(Half(f)) > abs(h), bits-1, bits+1))
	}
	return float16.Fromfloat32(f).Bits()
}

// truncatedBits rounds h to a 16-bit float toward zero.
func (h Half) truncatedBits() uint16 {
	bits := h.Bits()
	if abs(WidenHalf(bits)) > abs(h) {
		bits--
	}
	return bits
}

func (p HalfPair) halves() (low, high Half) { return WidenHalf(uint16(p)), WidenHalf(uint16(p >> 16)) }

func pack(low, high uint16) uint32 { return uint32(low) | uint32(high)<<16 }

func widenBrain(bits uint16) float32 { return math.Float32frombits(uint32(bits) << 16) }

// BrainBits rounds f to the nearest bfloat16, ties to even.
func BrainBits(f float32) uint16 {
	bits := math.Float32bits(f)
	if isNaN(f) {
		return uint16(bits>>16) | 0x40
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// fma32 is a*b+c with one rounding.
func fma32(a, b, c float32) float32 {
	product, addend := float64(a)*float64(b), float64(c) // both exact
	sum := product + addend
	// Rounding twice differs only if the first lands on a tie of the second, and
	// a tie has 28 trailing zeros. Then step off it toward the exact sum.
	if bits := math.Float64bits(sum); bits<<36 == 0 {
		part := sum - product
		if lost := (product - (sum - part)) + (addend - part); lost > 0 || lost < 0 {
			sum = math.Float64frombits(choose(lost > 0 == (sum > 0), bits+1, bits-1))
		}
	}
	return float32(sum)
}

// Flush turns a number of less than the least normal magnitude of a kind into a
// zero of the same sign.
func Flush[T float](a T, k Kind) T {
	limit := formatF32.minNormal
	switch k {
	case F16:
		limit = formatF16.minNormal
	case F64:
		limit = formatF64.minNormal
	}
	if float64(abs(a)) < limit {
		return a * 0
	}
	return a
}

func flush32(a float32) float32 { return Flush(a, F32) }

func abs[T float](a T) T         { return T(math.Abs(float64(a))) }
func isNaN[T float](a T) bool    { return math.IsNaN(float64(a)) }
func isInf[T float](a T) bool    { return math.IsInf(float64(a), 0) }
func isFinite[T float](a T) bool { return !isNaN(a) && !isInf(a) }
func signBit[T float](a T) bool  { return math.Signbit(float64(a)) }
