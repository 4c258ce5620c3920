// Package bfloat16 has the 16-bit float with the range of a float32. For IEEE's, which has more
// precision, rocgo uses github.com/x448/float16.
package bfloat16

import (
	"math"
	"strconv"
)

// A BFloat16 is the upper half of a float32. It is HIP's __hip_bfloat16.
type BFloat16 uint16

// FromFloat32 rounds to the nearest, and a tie to the even one. A NaN stays one.
func FromFloat32(f float32) BFloat16 {
	const quiet = 0x40
	bits := math.Float32bits(f)
	if math.IsNaN(float64(f)) {
		return BFloat16(bits>>16) | quiet
	}
	return BFloat16((bits + 0x7fff + bits>>16&1) >> 16)
}

// Float32 is exact.
func (b BFloat16) Float32() float32 { return math.Float32frombits(uint32(b) << 16) }

func (b BFloat16) String() string { return strconv.FormatFloat(float64(b.Float32()), 'g', -1, 32) }
