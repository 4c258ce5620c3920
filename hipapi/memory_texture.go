package hipapi

import (
	"context"
	"errors"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

// An AddressMode says what a texture gives outside its bounds. The values are HIP's.
type AddressMode uint32

// The address modes. The first and third need [Sampling.NormalizedCoordinates], and else clamp.
const (
	AddressWrap AddressMode = iota
	AddressClamp
	AddressMirror
	AddressBorder // zeros
)

var addressModes = [...]hsa.AddressMode{
	AddressWrap: hsa.AddressWrap, AddressClamp: hsa.AddressClamp, AddressMirror: hsa.AddressMirror, AddressBorder: hsa.AddressBorder,
}

// Sampling says how a [Texture] is read. The zero value gives the nearest texel as it is.
type Sampling struct {
	Address [3]AddressMode
	// NormalizedCoordinates run from 0 to 1. Others count texels, whose centres are at 0.5, 1.5 and so on.
	NormalizedCoordinates bool
	// Linear blends the nearest texels, with weights of 8 bits. It needs floats, or NormalizedValues.
	Linear bool
	// NormalizedValues makes 8- and 16-bit integers floats, as [Array.Normalized] does.
	NormalizedValues bool
	// SRGB turns the colours of four normalised, unsigned bytes from sRGB to linear.
	SRGB bool
	// Format, unless zero, reads the texels as others of the same size.
	Format ChannelFormat
}

// resolve takes the format in which the texels are stored.
func (s Sampling) resolve(stored ChannelFormat) (format hsa.ImageFormat, sampler hsa.Sampler, err error) {
	if s.Format != (ChannelFormat{}) {
		stored = s.Format
	}
	if format, err = stored.imageFormat(); err != nil {
		return format, sampler, err
	}
	if normalized := channelTypes[stored.first()].normalized; s.NormalizedValues && normalized != 0 {
		format.Type = normalized
	}
	sampler = hsa.Sampler{Normalized: s.NormalizedCoordinates, Linear: s.Linear, SRGB: s.SRGB}
	for axis, mode := range s.Address {
		if mode > AddressBorder {
			return format, sampler, refuse(ErrInvalidValue, "unknown address mode %d", mode)
		}
		if !s.NormalizedCoordinates && mode != AddressBorder {
			mode = AddressClamp
		}
		sampler.Address[axis] = addressModes[mode]
	}
	return format, sampler, nil
}

// A Texture lets kernels sample texels, with HIP's tex2D and its like or with the types of
// rocgo_image.h. It is passed to [Stream.Launch] as it is. The texels must outlive it.
type Texture struct {
	descriptor *allocation // in no table
}

func (*Texture) pointer() {}

func (d *Device) newTexture(texels roc.Span, stored ChannelFormat, shape hsa.ImageShape, layout hsa.Pitch, s Sampling) (*Texture, error) {
	format, sampler, err := s.resolve(stored)
	if err == nil {
		shape, err = shape.As(format)
	}
	if err != nil {
		return nil, err
	}
	descriptor, err := d.gpu.NewTexture(texels, shape, layout, sampler)
	if err != nil {
		return nil, err
	}
	return &Texture{d.newAllocation(AllocationNone, descriptor, descriptor.Span())}, nil
}

// NewTexture returns a texture of the array.
func (a *Array) NewTexture(s Sampling) (t *Texture, err error) {
	err = a.call("Array.NewTexture", ErrInvalidValue, func() (err error) {
		t, err = a.memory.device.newTexture(a.image.Span(), a.info.Format, a.image.Shape(), a.image.Layout(), s)
		return err
	})
	return t, err
}

// NewTexture2D returns a texture of rows in ordinary device memory. Their start and their pitch
// must be multiples of 256 bytes.
func (d *Device) NewTexture2D(p DevicePtr, pitch int, format ChannelFormat, width, height int, s Sampling) (*Texture, error) {
	if height == 0 {
		return nil, d.call("NewTexture", func() error { return refuse(ErrInvalidValue, "a texture of rows needs at least one") })
	}
	return d.textureOver(p, ArrayInfo{Format: format, Width: width, Height: height}, pitch, hsa.Geometry2D, s)
}

// NewBufferTexture returns a texture of count texels in ordinary device memory, which kernels
// fetch by their index, with tex1Dfetch.
func (d *Device) NewBufferTexture(p DevicePtr, format ChannelFormat, count int, s Sampling) (*Texture, error) {
	return d.textureOver(p, ArrayInfo{Format: format, Width: count}, 0, hsa.Geometry1DBuffer, s)
}

func (d *Device) textureOver(p DevicePtr, info ArrayInfo, pitch int, geometry hsa.Geometry, s Sampling) (t *Texture, err error) {
	err = d.call("NewTexture", func() error {
		shape, err := info.shape()
		if err != nil {
			return err
		}
		shape.Geometry = geometry
		layout, size, err := shape.Lay(hsa.Pitch{Row: uint64(pitch)})
		if err != nil {
			return err
		}
		texels, err := d.resolveSpan(side{"texels", MemAccessRead}, p, int(size))
		if err == nil {
			t, err = d.newTexture(texels, info.Format, shape, layout, s)
		}
		return err
	})
	return t, err
}

func (t *Texture) check() error {
	if t == nil || t.descriptor == nil || t.descriptor.Removed() {
		return refuse(ErrInvalidValue, "the texture is nil or has been destroyed")
	}
	return nil
}

func (t *Texture) call(op string, body func() error) error {
	if err := t.check(); err != nil {
		return (*Runtime)(nil).wrap(op, err)
	}
	return t.descriptor.device.callDespiteFault(op, body)
}

// Descriptor returns what a kernel is given for the texture, to put in a struct or in [Packed] arguments.
func (t *Texture) Descriptor() (p DevicePtr, err error) {
	err = t.call("Texture.Descriptor", func() error {
		p = t.descriptor.ptr()
		return nil
	})
	return p, err
}

func (t *Texture) argument(d *Device) (DevicePtr, error) {
	if err := t.check(); err != nil {
		return 0, err
	}
	if t.descriptor.device != d {
		return 0, errors.New("the texture is of another device")
	}
	return t.descriptor.ptr(), nil
}

// Destroy waits as [Device.Free] does, and gives the texture up. Its texels stay.
func (t *Texture) Destroy() error {
	return t.call("Texture.Destroy", func() error { return t.descriptor.retire(context.Background()) })
}
