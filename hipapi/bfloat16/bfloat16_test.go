package bfloat16

import (
	"math"
	"testing"
)

func TestRounding(t *testing.T) {
	for bits, want := range map[uint32]BFloat16{
		0x3f800000: 0x3f80, 0x3f808000: 0x3f80, 0x3f808001: 0x3f81, 0x3f818000: 0x3f82, // ties go to the even one
		0x7f7fffff: 0x7f80, 0xff800000: 0xff80, 0x7f800001: 0x7fc0, 0x80000000: 0x8000,
	} {
		if got := FromFloat32(math.Float32frombits(bits)); got != want {
			t.Errorf("%#x gives %#x, want %#x", bits, uint16(got), uint16(want))
		}
	}
	if got := FromFloat32(-1.5).String(); got != "-1.5" {
		t.Errorf("-1.5 prints as %s", got)
	}
}
