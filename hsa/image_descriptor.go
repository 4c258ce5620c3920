package hsa

import (
	"encoding/binary"
	"fmt"

	"github.com/rocgo/rocgo/kfd"
)

const imageDescriptorSize = 48

// A bitField is a run of bits in a descriptor, counted from its first word. It
// may cross into the next word. With no bits it stands for a field that a
// generation lacks.
type bitField struct{ first, bits uint8 }

func fieldAt(word, shift, bits uint8) bitField { return bitField{32*word + shift, bits} }

// descriptor is the hardware's resource of up to eight words, and then what
// AMD's device library reads: the channel type, the channel order and the width.
type descriptor [imageDescriptorSize / 4]uint32

// set stores as much of value as the field holds.
func (d *descriptor) set(f bitField, value uint64) {
	placed := value & (1<<f.bits - 1) << (f.first % 32)
	d[f.first/32] |= uint32(placed)
	d[f.first/32+1] |= uint32(placed >> 32)
}

// The fields that no generation has moved.
var (
	imageBaseField         = fieldAt(0, 0, 40) // in units of imageAlignment
	imageTypeField         = fieldAt(3, 28, 4)
	channelSelectField     = fieldAt(3, 0, 12)
	bufferBaseField        = fieldAt(0, 0, 48)
	bufferStrideField      = fieldAt(1, 16, 14)
	bufferRecordsField     = fieldAt(2, 0, 32)
	bufferIndexStrideField = fieldAt(3, 21, 2)
)

// formatFields are where an image or a buffer resource has its format.
type formatFields struct {
	code, number bitField
	level        bitField // RESOURCE_LEVEL, which must be 1
}

// An imageUnit is one generation's image hardware. The fields are those of
// ROCr's resource_ai.h, resource_nv.h, resource_gfx11.h and resource_gfx12.h, and
// hold a size minus 1.
type imageUnit struct {
	codes                       func(*channelRow) formatCodes
	image, buffer               formatFields
	width, height, depth, pitch bitField
	borderSwizzle               bitField
	pitchAlignment              uint64 // in bytes
	flatHeight                  uint64 // what ROCr puts in height for a 1D image
}

var (
	gfx9Images = imageUnit{
		codes:  func(r *channelRow) formatCodes { return r.gfx9 },
		image:  formatFields{code: fieldAt(1, 20, 6), number: fieldAt(1, 26, 4)},
		buffer: formatFields{code: fieldAt(3, 15, 4), number: fieldAt(3, 12, 3)},
		width:  fieldAt(2, 0, 14), height: fieldAt(2, 14, 14), depth: fieldAt(4, 0, 13), pitch: fieldAt(4, 13, 16),
		borderSwizzle: fieldAt(4, 29, 3), pitchAlignment: 256, flatHeight: 0x3FFF,
	}
	gfx101Images = imageUnit{
		codes:  func(r *channelRow) formatCodes { return r.gfx10 },
		image:  formatFields{code: fieldAt(1, 20, 9), level: fieldAt(2, 31, 1)},
		buffer: formatFields{code: fieldAt(3, 12, 7), level: fieldAt(3, 24, 1)},
		width:  fieldAt(1, 30, 14), height: fieldAt(2, 14, 14), depth: fieldAt(4, 0, 13),
		borderSwizzle: fieldAt(3, 25, 3), pitchAlignment: 256,
	}
	gfx103Images = imageUnit{
		codes:  func(r *channelRow) formatCodes { return r.gfx10 },
		image:  formatFields{code: fieldAt(1, 20, 9), level: fieldAt(2, 31, 1)},
		buffer: formatFields{code: fieldAt(3, 12, 7), level: fieldAt(3, 24, 1)},
		width:  fieldAt(1, 30, 14), height: fieldAt(2, 14, 14), depth: fieldAt(4, 0, 13), pitch: fieldAt(4, 0, 14),
		borderSwizzle: fieldAt(3, 25, 3), pitchAlignment: 256,
	}
	gfx11Images = imageUnit{
		codes:  func(r *channelRow) formatCodes { return r.gfx11 },
		image:  formatFields{code: fieldAt(1, 20, 8)},
		buffer: formatFields{code: fieldAt(3, 12, 6)},
		width:  fieldAt(1, 30, 14), height: fieldAt(2, 14, 14), depth: fieldAt(4, 0, 13), pitch: fieldAt(4, 0, 14),
		borderSwizzle: fieldAt(3, 25, 3), pitchAlignment: 256,
	}
	gfx12Images = imageUnit{
		codes:  func(r *channelRow) formatCodes { return r.gfx11 },
		image:  formatFields{code: fieldAt(1, 17, 8)},
		buffer: formatFields{code: fieldAt(3, 12, 6)},
		width:  fieldAt(1, 30, 16), height: fieldAt(2, 14, 16), depth: fieldAt(4, 0, 14), pitch: fieldAt(4, 0, 16),
		borderSwizzle: fieldAt(3, 25, 3), pitchAlignment: 128,
	}
)

// channelOrders has, for 1, 2 and 4 channels, what a load puts in each register,
// and how the border colour is turned to match, as in ROCr's GetBcSwizzle.
var channelOrders = [3]struct {
	hsa           uint32 // hsa_ext_image_channel_order_t
	selects       uint64 // four octal digits, alpha first: 0, 1, or 4 plus a channel
	borderSwizzle uint64
}{{1, 0o1004, 1}, {3, 0o1054, 0}, {8, 0o7654, 0}}

// ImageDescriptor returns the bytes through which kernels reach an image whose
// first texel is at base. The caller stores them in memory that the GPU reads, at
// a multiple of 16, and passes that address. It fails with [ErrImageLayout] if the
// GPU cannot take the base or the pitches.
func (a *Agent) ImageDescriptor(s ImageShape, l Pitch, base kfd.Addr) ([]byte, error) {
	unit, err := a.imageUnit()
	if err != nil {
		return nil, err
	}
	d, err := unit.describe(s, l, base)
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.LittleEndian, d[:])
}

// describe gives the bits of ROCr's PopulateImageSrd.
func (u *imageUnit) describe(s ImageShape, l Pitch, base kfd.Addr) (descriptor, error) {
	return u.describeAs(s.Format.Type.row(), s, l, base)
}

func (u *imageUnit) describeAs(row *channelRow, s ImageShape, l Pitch, base kfd.Addr) (d descriptor, err error) {
	if l, _, err = s.Lay(l); err != nil {
		return d, err
	}
	alignment, fields := kfd.Addr(imageAlignment), u.image
	if s.Geometry == Geometry1DBuffer {
		alignment, fields = kfd.Addr(s.Format.TexelSize()), u.buffer
		d.placeBuffer(s, base)
	} else {
		u.placeImage(&d, s, l, base)
	}
	if base%alignment != 0 {
		return d, fmt.Errorf("%w: the address %#x is not a multiple of %d", ErrImageLayout, uint64(base), uint64(alignment))
	}
	order := channelOrders[s.Format.column()]
	d.set(fields.code, uint64(u.codes(row)[s.Format.column()]))
	d.set(fields.number, uint64(row.number))
	d.set(fields.level, 1)
	d.set(channelSelectField, order.selects)
	d[8], d[9], d[10] = row.hsa, order.hsa, s.Width
	return d, u.checkLayout(s, l)
}

func (u *imageUnit) placeImage(d *descriptor, s ImageShape, l Pitch, base kfd.Addr) {
	height, pitch := u.flatHeight, l.Row
	if s.Geometry.hasRows() {
		height = uint64(s.Height - 1)
	}
	if !u.holdsPitch(s, pitch) { // which an image of one row can do without
		pitch = u.layout(s).Row
	}
	d.set(imageBaseField, uint64(base/imageAlignment))
	d.set(imageTypeField, uint64(geometries[s.Geometry].resource))
	d.set(u.width, uint64(s.Width-1))
	d.set(u.height, height)
	d.set(u.depth, uint64(s.Extent()[2]-1))
	d.set(u.borderSwizzle, channelOrders[s.Format.column()].borderSwizzle)
	if u.hasPitch(s.Geometry) {
		d.set(u.pitch, pitch/s.Format.TexelSize()-1)
	}
}

// placeBuffer counts records in bytes, as ROCr does, though the hardware compares
// them with a texel's index. So it is for kernels to check an index against the
// width.
func (d *descriptor) placeBuffer(s ImageShape, base kfd.Addr) {
	d.set(bufferBaseField, uint64(base))
	d.set(bufferStrideField, s.Format.TexelSize())
	d.set(bufferRecordsField, s.rowSize())
	d.set(bufferIndexStrideField, s.Format.TexelSize())
}
