package shader

import (
	"math"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
)

// numberKind is how a channel's bits stand for a number: gfx9's NUM_FORMAT.
type numberKind uint8

const (
	unorm numberKind = iota
	snorm
	uscaled
	sscaled
	unsigned
	signed
	_
	floating
	_
	srgb
)

// texelFormat is a format whose channels are all alike. The zero value stands for
// any other, and for codes that name none.
type texelFormat struct {
	channels, channelSize int
	kind                  numberKind
}

func (f texelFormat) size() int { return f.channels * f.channelSize }

// A formatFamily is the formats that differ only in their kind of number. From
// gfx10 on they have consecutive codes, in the order of kinds.
type formatFamily struct {
	channels, channelSize int
	dataFormat            uint32    // on gfx9
	firstCode             [2]uint32 // on gfx10, and from gfx11 on
}

var formatFamilies = [...]formatFamily{
	{1, 1, 1, [2]uint32{1, 1}},
	{1, 2, 2, [2]uint32{7, 7}},
	{2, 1, 3, [2]uint32{14, 14}},
	{1, 4, 4, [2]uint32{20, 20}},
	{2, 2, 5, [2]uint32{23, 23}},
	{4, 1, 10, [2]uint32{56, 42}},
	{2, 4, 11, [2]uint32{62, 48}},
	{4, 2, 12, [2]uint32{65, 51}},
	{4, 4, 14, [2]uint32{75, 61}},
}

// kindsBySize lists the kinds of number that a channel of 1, 2 or 4 bytes can hold.
var kindsBySize = [...][]numberKind{
	1: {unorm, snorm, uscaled, sscaled, unsigned, signed},
	2: {unorm, snorm, uscaled, sscaled, unsigned, signed, floating},
	4: {unsigned, signed, floating},
}

// findFormat returns the format that is recognised by its family, its kind and
// that kind's place in the family.
func findFormat(is func(family *formatFamily, kind numberKind, place uint32) bool) texelFormat {
	for i := range formatFamilies {
		family := &formatFamilies[i]
		for place, kind := range kindsBySize[family.channelSize] {
			if is(family, kind, uint32(place)) {
				return texelFormat{family.channels, family.channelSize, kind}
			}
		}
	}
	return texelFormat{}
}

// srgbFormat stands apart from its family.
var srgbFormat = texelFormat{4, 1, srgb}

func splitFormat(data, number uint32) texelFormat {
	if data == 10 && numberKind(number) == srgb {
		return srgbFormat
	}
	return findFormat(func(f *formatFamily, kind numberKind, _ uint32) bool {
		return f.dataFormat == data && uint32(kind) == number
	})
}

func gfx10Format(code uint32) texelFormat {
	if code == 130 {
		return srgbFormat
	}
	return findFormat(func(f *formatFamily, _ numberKind, place uint32) bool { return f.firstCode[0]+place == code })
}

func gfx11Format(code uint32) texelFormat {
	if code == 66 {
		return srgbFormat
	}
	return findFormat(func(f *formatFamily, _ numberKind, place uint32) bool { return f.firstCode[1]+place == code })
}

func (f texelFormat) isInteger() bool { return f.kind == unsigned || f.kind == signed }

// limits returns the range of a channel's bits, as an integer.
func (f texelFormat) limits() (lowest, highest int64) {
	highest = 1<<(8*f.channelSize) - 1
	if f.kind == snorm || f.kind == sscaled || f.kind == signed {
		return -highest/2 - 1, highest / 2
	}
	return 0, highest
}

// widen converts a channel's bits to a register's.
func (f texelFormat) widen(bits uint32) uint32 {
	value := int64(bits)
	lowest, highest := f.limits()
	if value > highest {
		value += 2 * lowest
	}
	switch {
	case f.kind == floating && f.channelSize == 2:
		return math.Float32bits(float32(alu.WidenHalf(uint16(bits))))
	case f.kind == unorm || f.kind == snorm || f.kind == srgb:
		return math.Float32bits(max(float32(value)/float32(highest), -1))
	case f.kind == uscaled || f.kind == sscaled:
		return math.Float32bits(float32(value))
	}
	return uint32(value)
}

// narrow converts a register's bits to a channel's. All but floats saturate.
func (f texelFormat) narrow(bits uint32) uint32 {
	lowest, highest := f.limits()
	value := float64(math.Float32frombits(bits))
	switch {
	case f.channelSize == 4:
		return bits
	case f.kind == floating:
		return uint32(alu.Half(value).Bits())
	case f.kind == unsigned:
		value = float64(bits)
	case f.kind == signed:
		value = float64(int32(bits))
	case math.IsNaN(value):
		return 0
	case f.kind == unorm || f.kind == snorm:
		value = math.RoundToEven(max(value, -1) * float64(highest))
	}
	return uint32(int64(min(max(value, float64(lowest)), float64(highest))))
}

// channelSelect is a resource's four DST_SEL fields.
type channelSelect uint32

const (
	selectOne          = 1
	selectFirstChannel = 4
)

func (s channelSelect) selects(component int) int { return int(s >> (3 * component) & 7) }

// unpack returns the components that a load of a texel gives.
func (f texelFormat) unpack(texel []byte, s channelSelect) (components [4]uint32) {
	for i := range components {
		switch channel := s.selects(i) - selectFirstChannel; {
		case s.selects(i) == selectOne && f.isInteger():
			components[i] = 1
		case s.selects(i) == selectOne:
			components[i] = math.Float32bits(1)
		case 0 <= channel && channel < f.channels:
			var bits uint32
			for j, b := range texel[channel*f.channelSize:][:f.channelSize] {
				bits |= uint32(b) << (8 * j)
			}
			components[i] = f.widen(bits)
			if f.kind == srgb && channel < 3 {
				components[i] = linearFromSRGB(components[i])
			}
		}
	}
	return components
}

func linearFromSRGB(bits uint32) uint32 {
	value := float64(math.Float32frombits(bits))
	if value <= 0.04045 {
		return math.Float32bits(float32(value / 12.92))
	}
	return math.Float32bits(float32(math.Pow((value+0.055)/1.055, 2.4)))
}

// pack is the reverse of unpack. A channel that several components select takes
// the first of them.
func (f texelFormat) pack(texel []byte, s channelSelect, components [4]uint32) {
	for i := len(components) - 1; i >= 0; i-- {
		if channel := s.selects(i) - selectFirstChannel; 0 <= channel && channel < f.channels {
			bits := f.narrow(components[i])
			for j := range f.channelSize {
				texel[channel*f.channelSize+j] = byte(bits >> (8 * j))
			}
		}
	}
}
