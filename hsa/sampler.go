package hsa

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/rocgo/rocgo/kfd"
)

// An AddressMode says what a sampler reads outside an image. The values are SQ_TEX_CLAMP's.
type AddressMode uint8

// The address modes.
const (
	AddressWrap   AddressMode = 0
	AddressMirror AddressMode = 1
	AddressClamp  AddressMode = 2
	AddressBorder AddressMode = 6 // zeros
)

// A Sampler says how coordinates lead to a colour.
type Sampler struct {
	Address [3]AddressMode
	// Normalized coordinates run from 0 to 1, and others count texels.
	Normalized bool
	// Linear blends the nearest texels.
	Linear bool
	// SRGB turns the colours of 4 x unorm8 from sRGB to linear.
	SRGB bool
}

// srgb8 is a channel type that only samplers can read.
var srgb8 = channelRow{"srgb8", 1, 2, 9, formatCodes{1, 3, 10}, formatCodes{128, 129, 130}, formatCodes{64, 65, 66}}

// words gives the bits of ROCr's PopulateSamplerSrd, which are the same for every generation.
func (s Sampler) words() (w [8]uint32) {
	const unnormalized, anyLevel, bilinear = 1 << 15, 4095 << 12, 1<<20 | 1<<22
	for axis, mode := range s.Address {
		w[0] |= uint32(mode) << (3 * axis)
	}
	if !s.Normalized {
		w[0] |= unnormalized
	}
	w[1] = anyLevel
	if s.Linear {
		w[2] = bilinear
	}
	return w
}

// TextureDescriptor is like [Agent.ImageDescriptor], with a sampler after the image, as HIP's
// texture objects have it.
func (a *Agent) TextureDescriptor(s ImageShape, l Pitch, base kfd.Addr, sampler Sampler) ([]byte, error) {
	unit, err := a.imageUnit()
	if err != nil {
		return nil, err
	}
	if err := s.check(); err != nil {
		return nil, err
	}
	row := s.Format.Type.row()
	switch {
	case sampler.Linear && s.Geometry.hasSlices() && a.traits.noSliceFilter:
		return nil, fmt.Errorf("%w: %s cannot filter a %v image", errors.ErrUnsupported, a.node.Target(), s.Geometry)
	case sampler.SRGB && (s.Format != ImageFormat{4, UNorm8} || s.Geometry == Geometry1DBuffer):
		return nil, fmt.Errorf("%w: sRGB is for an image of 4 x unorm8, and not for a %v one of %v", ErrInvalidImage, s.Geometry, s.Format)
	case sampler.SRGB:
		row = &srgb8
	}
	d, err := unit.describeAs(row, s, l, base)
	if err != nil {
		return nil, err
	}
	words := sampler.words()
	return binary.Append(nil, binary.LittleEndian, append(d[:], words[:]...))
}
