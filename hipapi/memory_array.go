package hipapi

import (
	"context"
	"errors"
	"math"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

// ArrayFlags says what an array is for. The values are HIP's.
type ArrayFlags uint32

const (
	// ArrayLayered makes an array's depth count layers, of one row if its height is 0.
	ArrayLayered ArrayFlags = 1
	arrayCubemap ArrayFlags = 4
)

// ArrayInfo describes an array.
type ArrayInfo struct {
	Format ChannelFormat
	// Width, Height and Depth count texels, and are 0 for a missing axis:
	// with no Depth the array is 2D, and with no Height either it is 1D.
	Width, Height, Depth int
	Flags                ArrayFlags
}

func (info ArrayInfo) shape() (s hsa.ImageShape, err error) {
	if s.Format, err = info.Format.imageFormat(); err != nil {
		return s, err
	}
	// A negative number has high bits too.
	if uint64(info.Width|info.Height|info.Depth) > math.MaxUint32 {
		return s, refuse(ErrInvalidValue, "no array has %d by %d by %d texels", info.Width, info.Height, info.Depth)
	}
	s.Width, s.Height, s.Depth = uint32(info.Width), uint32(info.Height), uint32(info.Depth)
	switch layered := info.Flags&ArrayLayered != 0; {
	case info.Flags&arrayCubemap != 0:
		return s, refuse(ErrNotSupported, "cube maps are not built")
	case layered && s.Height == 0:
		s.Geometry = hsa.Geometry1DLayered
	case layered:
		s.Geometry = hsa.Geometry2DLayered
	case s.Depth != 0:
		s.Geometry = hsa.Geometry3D
	case s.Height != 0:
		s.Geometry = hsa.Geometry2D
	}
	return s, nil
}

// An Array is an image in device memory, whose texels kernels load and store by
// their coordinates, with the types of rocgo_image.h. It is passed to
// [Stream.Launch] as it is, where HIP needs a surface object.
//
// For [Stream.Memcpy3D] and its like an array is the Ptr of a [Pitched]. Pitch and
// Rows are then ignored, X and the width must be whole texels, and Z counts slices
// or layers.
type Array struct {
	image  *roc.Image  // a view of the backing
	memory *allocation // in no table: an array has no address that a program sees
	info   ArrayInfo
}

func (*Array) pointer() {}

// MallocArray allocates an array, not cleared, no larger than [Properties.MaxArray].
// Like HIP, it ignores flags that it does not know. A GPU without image hardware
// gives [ErrNotSupported].
func (d *Device) MallocArray(info ArrayInfo) (a *Array, err error) {
	err = d.call("MallocArray", func() error {
		shape, err := info.shape()
		if err == nil {
			err = d.runtime.refuseUnsafe()
		}
		if err != nil {
			return err
		}
		image, err := d.gpu.NewImage(shape)
		if err != nil {
			return err
		}
		a = &Array{image, d.newAllocation(AllocationNone, image, image.Span()), info}
		a.memory.trackNew()
		return nil
	})
	return a, err
}

// check refuses a nil array with a code that HIP chooses by the call.
func (a *Array) check(ifNil Code) error {
	switch {
	case a == nil || a.memory == nil:
		return refuse(ifNil, "the array is nil")
	case a.memory.Removed():
		return errArrayFreed
	}
	return nil
}

var errArrayFreed = refuse(ErrContextIsDestroyed, "the array has been freed")

func (a *Array) call(op string, ifNil Code, body func() error) error {
	if err := a.check(ifNil); err != nil {
		return (*Runtime)(nil).wrap(op, err)
	}
	return a.memory.device.call(op, body)
}

// Info describes the array.
func (a *Array) Info() (info ArrayInfo, err error) {
	err = a.call("Array.Info", ErrInvalidHandle, func() error {
		info = a.info
		return nil
	})
	return info, err
}

// Normalized returns a view of an array of 8- or 16-bit integers that kernels see as
// floats: from 0 to 1 if they are unsigned, and from -1 to 1 if not. Freeing either
// frees both.
func (a *Array) Normalized() (view *Array, err error) {
	err = a.call("Array.Normalized", ErrInvalidHandle, func() error {
		format := a.image.Shape().Format
		format.Type = channelTypes[a.info.Format.first()].normalized
		if format.Type == 0 {
			return refuse(ErrInvalidValue, "only 8- and 16-bit integers can be normalised, and not %+v", a.info.Format)
		}
		image, err := a.image.View(format)
		if err == nil {
			view = &Array{image, a.memory, a.info}
		}
		return err
	})
	return view, err
}

// Free waits as [Device.Free] does, and then frees the array.
func (a *Array) Free() error { return a.free(context.Background()) }

func (a *Array) free(ctx context.Context) error {
	const op = "Array.Free"
	if err := a.check(ErrInvalidValue); err != nil {
		return (*Runtime)(nil).wrap(op, err)
	}
	return a.memory.device.callDespiteFault(op, func() error {
		if err := a.memory.device.runtime.refuseUnsafe(); err != nil {
			return err
		}
		if err := a.memory.quiesce(ctx); err != nil {
			return err
		}
		if !a.memory.leave() {
			return errArrayFreed
		}
		return a.memory.backing.Free()
	})
}

// Descriptor returns what a kernel is given for the array, to put in a struct or in
// [Packed] arguments. It is good until the array is freed.
func (a *Array) Descriptor() (p DevicePtr, err error) {
	err = a.call("Array.Descriptor", ErrInvalidHandle, func() (err error) {
		p, err = a.argument(a.memory.device)
		return err
	})
	return p, err
}

// argument returns what a kernel of the device takes for the array.
func (a *Array) argument(d *Device) (DevicePtr, error) {
	if err := a.check(ErrInvalidHandle); err != nil {
		return 0, err
	}
	if a.memory.device != d {
		return 0, errors.New("the array is on another device")
	}
	a.memory.noteUse(d)
	handle, err := a.image.Handle()
	return DevicePtr(handle), err
}

// resolve is [Device.resolvePitched] for a box in the array.
func (a *Array) resolve(d *Device, side side, p Pitched, e Extent) (place, hsa.Pitch, error) {
	if err := a.check(ErrInvalidHandle); err != nil {
		return place{}, hsa.Pitch{}, err
	}
	texel := int(a.image.Shape().Format.TexelSize())
	switch {
	case a.memory.device.runtime != d.runtime:
		return place{}, hsa.Pitch{}, refuse(ErrInvalidValue, "%s: the array belongs to another runtime", side)
	case p.X%texel != 0 || e.Width%texel != 0 || uint64(p.X|p.Y|p.Z|e.Width|e.Height|e.Depth) > math.MaxUint32:
		return place{}, hsa.Pitch{}, refuse(ErrInvalidValue, "%s: %+v from byte %d, row %d and slice %d is no box of whole texels of %d bytes",
			side, e, p.X, p.Y, p.Z, texel)
	}
	span, rect, err := a.image.Window(hsa.ImageRegion{
		Origin: [3]uint32{uint32(p.X / texel), uint32(p.Y), uint32(p.Z)},
		Extent: [3]uint32{uint32(e.Width / texel), uint32(e.Height), uint32(e.Depth)},
	})
	if err != nil {
		return place{}, hsa.Pitch{}, refuse(ErrInvalidValue, "%s%s: %w", side, labelSuffix(a.memory.label()), err)
	}
	a.memory.noteUse(d)
	return place{span: span}, rect.Src, nil
}
