package hipapi

import (
	"context"
	"math"
	"math/bits"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi/graph"
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

// pitchAlign is what the rows of a linear image need on every GPU.
const pitchAlign = 256

// An Extent is the size of a box. For two dimensions, Depth is 1.
type Extent struct {
	Width         int // in bytes
	Height, Depth int
}

// Pitched is memory laid out in rows and slices, and a place in it.
type Pitched struct {
	// Ptr may also be an [*Array].
	Ptr Pointer
	// Pitch is the bytes from one row to the next.
	Pitch int
	// Rows is the rows from one slice to the next. It counts only with several
	// slices, or with Z.
	Rows int
	// X, Y and Z are where the box starts, in bytes, rows and slices.
	X, Y, Z int
}

// Malloc3D is [Device.Malloc] for a box, with each row aligned to 256 bytes. The
// result's Ptr is a [DevicePtr], which is null for an empty box.
func (d *Device) Malloc3D(e Extent) (p Pitched, err error) {
	p.Ptr = DevicePtr(0)
	err = d.call("Malloc3D", func() error {
		if empty, err := e.check(); empty {
			return err
		}
		pitch := (uint64(e.Width) + pitchAlign - 1) / pitchAlign * pitchAlign
		size, ok := product(pitch, uint64(e.Height), uint64(e.Depth))
		if !ok {
			return refuse(ErrInvalidValue, "the size of %+v needs more than 63 bits", e)
		}
		a, err := d.mallocWithFlags(int(size), 0)
		if err == nil {
			p = Pitched{Ptr: a.ptr(), Pitch: int(pitch), Rows: e.Height}
		}
		return err
	})
	return p, err
}

// product fails if the result is no int.
func product(factors ...uint64) (result uint64, ok bool) {
	result = 1
	for _, factor := range factors {
		var high uint64
		high, result = bits.Mul64(result, factor)
		if high != 0 || result > math.MaxInt {
			return 0, false
		}
	}
	return result, true
}

// check reports whether there is nothing to do, and an error if that is for a
// negative size.
func (e Extent) check() (empty bool, err error) {
	least := min(e.Width, e.Height, e.Depth)
	return least <= 0, checkSize(least)
}

func (e Extent) rect() hsa.Rect {
	return hsa.Rect{Width: uint64(e.Width), Height: uint64(e.Height), Depth: uint64(e.Depth)}
}

// resolvePitched is resolve for the bytes of a box that is not empty.
func (d *Device) resolvePitched(side side, p Pitched, e Extent) (place, hsa.Pitch, error) {
	if array, ok := p.Ptr.(*Array); ok {
		return array.resolve(d, side, p, e)
	}
	if e.Depth == 1 && p.Z == 0 {
		p.Rows = 0
	}
	switch {
	case min(p.Pitch, p.Rows, p.X, p.Y, p.Z) < 0:
		return place{}, hsa.Pitch{}, refuse(ErrInvalidValue, "%s: a pitch or an offset is negative", side)
	case e.Width > p.Pitch-p.X:
		return place{}, hsa.Pitch{}, refuse(ErrInvalidPitchValue, "%s: %d bytes from byte %d do not fit in a pitch of %d", side, e.Width, p.X, p.Pitch)
	case (e.Depth > 1 || p.Z > 0) && e.Height > p.Rows-p.Y:
		return place{}, hsa.Pitch{}, refuse(ErrInvalidValue, "%s: %d rows from row %d do not fit in slices of %d", side, e.Height, p.Y, p.Rows)
	}
	pitch := hsa.Pitch{Row: uint64(p.Pitch)}
	var sliceOK bool
	pitch.Slice, sliceOK = product(pitch.Row, uint64(p.Rows))
	// The box from the pointer to its far corner holds the offset and the size.
	whole := hsa.Rect{Width: uint64(p.X + e.Width), Height: uint64(p.Y) + uint64(e.Height), Depth: uint64(p.Z) + uint64(e.Depth)}
	end, ok := whole.Footprint(pitch)
	if !sliceOK || !ok || end > math.MaxInt {
		return place{}, pitch, refuse(ErrInvalidValue, "%s: the box ends more than 2⁶³ bytes from the pointer", side)
	}
	start := pitch.Offset(uint64(p.X), uint64(p.Y), uint64(p.Z))
	place, err := d.resolveAt(side, p.Ptr, start, end-start)
	return place, pitch, err
}

// copy3DCommand gives a command that does nothing for an empty box.
func (d *Device) copy3DCommand(dst, src Pitched, e Extent, kind MemcpyKind) (c amd.Command, err error) {
	if empty, err := e.check(); empty {
		return c, err
	}
	rect := e.rect()
	var to, from place
	if to, rect.Dst, err = d.resolvePitched(destination, dst, e); err != nil {
		return c, err
	}
	if from, rect.Src, err = d.resolvePitched(source, src, e); err != nil {
		return c, err
	}
	c, err = copyBetween(to, from, kind)
	return c.Over(rect), err
}

// Memcpy3D is [Stream.Memcpy] for a box in two or three dimensions. It takes the
// same few packets however many rows there are.
func (s *Stream) Memcpy3D(ctx context.Context, dst, src Pitched, e Extent, kind MemcpyKind) error {
	return s.call("Memcpy3D", func() error {
		c, err := s.device.copy3DCommand(dst, src, e, kind)
		if err != nil {
			return err
		}
		return s.complete(ctx, c)
	})
}

// Memcpy3DAsync is [Stream.MemcpyAsync] for a box.
func (s *Stream) Memcpy3DAsync(dst, src Pitched, e Extent, kind MemcpyKind) error {
	return s.call("Memcpy3DAsync", func() error {
		c, err := s.device.copy3DCommand(dst, src, e, kind)
		if err != nil {
			return err
		}
		return s.add(graph.Memcpy, &c, func() NodeSpec { return MemcpySpec{dst, src, e, kind} })
	})
}

func (d *Device) fill3DCommand(dst Pitched, pattern roc.Pattern, e Extent) (c amd.Command, err error) {
	if empty, err := e.check(); empty {
		return c, err
	}
	place, pitch, err := d.resolvePitched(destination, dst, e)
	if err != nil {
		// HIP has its code for a bad pitch only in copies.
		return c, refuse(ErrInvalidValue, "%w", cause(err))
	}
	rect := e.rect()
	rect.Dst = pitch
	c, err = d.fillOf(place, pattern)
	return c.Over(rect), err
}

// Memset3DAsync is [Stream.MemsetAsync] for a box in two or three dimensions.
func (s *Stream) Memset3DAsync(dst Pitched, value byte, e Extent) error {
	return s.MemsetElements3DAsync(dst, uint32(value), 1, e)
}

// MemsetElements3DAsync is [Stream.Memset3DAsync] for elements of 1, 2 or 4 bytes, which get the low
// bytes of value. The box's width is still in bytes, and must be whole elements.
func (s *Stream) MemsetElements3DAsync(dst Pitched, value uint32, elementSize int, e Extent) error {
	return s.call("Memset3DAsync", func() error {
		c, err := s.device.fillElementsCommand(dst, value, elementSize, e)
		if err != nil {
			return err
		}
		return s.add(graph.Memset, &c, func() NodeSpec { return MemsetSpec{dst, value, elementSize, e} })
	})
}

func (d *Device) fillElementsCommand(dst Pitched, value uint32, elementSize int, e Extent) (amd.Command, error) {
	if elementSize != 1 && elementSize != 2 && elementSize != 4 || e.Width%elementSize != 0 {
		return amd.Command{}, refuse(ErrInvalidValue, "elements of %d bytes are not of 1, 2 or 4, or do not fill rows of %d", elementSize, e.Width)
	}
	return d.fill3DCommand(dst, repeat(uint64(value)&(1<<(8*elementSize)-1), elementSize), e)
}
