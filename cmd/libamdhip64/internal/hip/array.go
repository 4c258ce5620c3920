package hip

import (
	"structs"

	"github.com/rocgo/rocgo/hipapi"
)

type array struct {
	*hipapi.Array
	device *device
	info   hipapi.ArrayInfo
}

var (
	arrays       = table[array]{ifNull: errInvalidHandle, ifUnknown: errInvalidHandle}
	arrayHandles reverseTable[hipapi.Array]
)

func (a *array) texelSize() int { return texelSize(a.info.Format) }

// channelFormat is hipChannelFormatDesc.
type channelFormat struct {
	_          structs.HostLayout
	x, y, z, w int32
	kind       hipapi.ChannelKind
}

func (f channelFormat) format() hipapi.ChannelFormat {
	return hipapi.ChannelFormat{X: int(f.x), Y: int(f.y), Z: int(f.z), W: int(f.w), Kind: f.kind}
}

func texelSize(f hipapi.ChannelFormat) int { return (f.X + f.Y + f.Z + f.W) / 8 }

func (t *thread) hipMalloc3DArray(out *handle, f *channelFormat, e extent, flags uint32) error {
	if err := t.refuseInCapture(); err != nil {
		return err
	}
	const cubemap, known = 4, 0xf
	if flags&cubemap != 0 || flags&^known != 0 && t.is7() {
		return errInvalidValue // as in HIP
	}
	info := hipapi.ArrayInfo{
		Format: f.format(),
		Width:  e.width, Height: e.height, Depth: e.depth, Flags: hipapi.ArrayFlags(flags),
	}
	d := t.device()
	a, err := d.MallocArray(info)
	if err == nil {
		*out = arrays.add(&array{a, d, info})
		arrayHandles.set(a, *out)
	}
	return err
}

func (t *thread) hipMallocArray(out *handle, f *channelFormat, width, height int, flags uint32) error {
	return t.hipMalloc3DArray(out, f, extent{width: width, height: height}, flags)
}

func (t *thread) hipFreeArray(h handle) error {
	if h == 0 {
		return errInvalidValue
	}
	if err := t.refuseInCapture(); err != nil {
		return err
	}
	a, err := arrays.take(h)
	if err != nil {
		return hipapi.ErrContextIsDestroyed
	}
	arrayHandles.drop(a.Array)
	return a.Free()
}

func (*thread) hipArrayGetInfo(format optional[channelFormat], e optional[extent], flags optional[uint32], h handle) error {
	return arrays.with(h, func(a *array) error {
		f := a.info.Format
		format.set(channelFormat{x: int32(f.X), y: int32(f.Y), z: int32(f.Z), w: int32(f.W), kind: f.Kind})
		e.set(extent{width: a.info.Width, height: a.info.Height, depth: a.info.Depth})
		flags.set(uint32(a.info.Flags))
		return require(format.p != nil || e.p != nil || flags.p != nil)
	})
}

func (t *thread) hipGetChannelDesc(format *channelFormat, h handle) error {
	return t.hipArrayGetInfo(optional[channelFormat]{format}, optional[extent]{}, optional[uint32]{}, h)
}

// driverFormat is the end of HIP_ARRAY_DESCRIPTOR.
type driverFormat struct {
	_                 structs.HostLayout
	element, channels uint32
}

// driverElements has the first channel for each value of hipArray_Format.
var driverElements = map[uint32]channelFormat{
	0x01: {x: 8, kind: hipapi.ChannelUnsigned}, 0x02: {x: 16, kind: hipapi.ChannelUnsigned}, 0x03: {x: 32, kind: hipapi.ChannelUnsigned},
	0x08: {x: 8, kind: hipapi.ChannelSigned}, 0x09: {x: 16, kind: hipapi.ChannelSigned}, 0x0a: {x: 32, kind: hipapi.ChannelSigned},
	0x10: {x: 16, kind: hipapi.ChannelFloat}, 0x20: {x: 32, kind: hipapi.ChannelFloat},
}

// format returns an empty format, which no array can have, for a wrong one.
func (d driverFormat) format() *channelFormat {
	f := driverElements[d.element]
	switch d.channels {
	case 1:
	case 2:
		f.y = f.x
	case 4:
		f.y, f.z, f.w = f.x, f.x, f.x
	default:
		f.x = 0
	}
	return &f
}

func driverFormatOf(f hipapi.ChannelFormat) driverFormat {
	d := driverFormat{channels: uint32(8 * texelSize(f) / f.X)}
	for element, first := range driverElements {
		if int(first.x) == f.X && first.kind == f.Kind {
			d.element = element
		}
	}
	return d
}

// arrayDescriptor is HIP_ARRAY_DESCRIPTOR.
type arrayDescriptor struct {
	_             structs.HostLayout
	width, height int
	driverFormat
}

// arrayDescriptor3D is HIP_ARRAY3D_DESCRIPTOR.
type arrayDescriptor3D struct {
	_      structs.HostLayout
	extent extent
	driverFormat
	flags uint32
}

func (t *thread) hipArrayCreate(out *handle, d *arrayDescriptor) error {
	return t.hipMallocArray(out, d.format(), d.width, d.height, 0)
}

func (t *thread) hipArray3DCreate(out *handle, d *arrayDescriptor3D) error {
	return t.hipMalloc3DArray(out, d.format(), d.extent, d.flags)
}

func (*thread) hipArrayGetDescriptor(d *arrayDescriptor, h handle) error {
	a, err := arrays.get(h)
	if err == nil {
		*d = arrayDescriptor{width: a.info.Width, height: a.info.Height, driverFormat: driverFormatOf(a.info.Format)}
	}
	return err
}

func (t *thread) hipArray3DGetDescriptor(d *arrayDescriptor3D, h handle) error {
	return arrays.with(h, func(a *array) error {
		d.driverFormat = driverFormatOf(a.info.Format)
		return t.hipArrayGetInfo(optional[channelFormat]{}, optional[extent]{&d.extent}, optional[uint32]{&d.flags}, h)
	})
}

func (t *thread) hipMemcpy2DToArray(dst handle, x, y int, src address, pitch, width, height int, kind copyKind) error {
	return t.copyBox(flatCopy(inArray(dst, x, y), inMemory(src, pitch), width, height, kind))
}

func (t *thread) hipMemcpy2DToArrayAsync(dst handle, x, y int, src address, pitch, width, height int, kind copyKind, h handle) error {
	return t.copyBoxAsync(flatCopy(inArray(dst, x, y), inMemory(src, pitch), width, height, kind), h)
}

func (t *thread) hipMemcpy2DFromArray(dst address, pitch int, src handle, x, y, width, height int, kind copyKind) error {
	return t.copyBox(flatCopy(inMemory(dst, pitch), inArray(src, x, y), width, height, kind))
}

func (t *thread) hipMemcpy2DFromArrayAsync(dst address, pitch int, src handle, x, y, width, height int, kind copyKind, h handle) error {
	return t.copyBoxAsync(flatCopy(inMemory(dst, pitch), inArray(src, x, y), width, height, kind), h)
}

func (t *thread) hipMemcpy2DArrayToArray(dst handle, dstX, dstY int, src handle, srcX, srcY, width, height int, kind copyKind) error {
	return t.copyBox(flatCopy(inArray(dst, dstX, dstY), inArray(src, srcX, srcY), width, height, kind))
}

// rowsOf splits a count of bytes into rows of an array. It must be whole rows, or less than one.
func rowsOf(h handle, size int) (width, height int, err error) {
	a, err := arrays.get(h)
	if err != nil {
		return 0, 0, errInvalidValue
	}
	if row := a.info.Width * a.texelSize(); size > row {
		return row, size / row, require(size%row == 0)
	}
	return size, 1, nil
}

func (t *thread) hipMemcpyToArray(dst handle, x, y int, src address, size int, kind copyKind) error {
	width, height, err := rowsOf(dst, size)
	if err != nil {
		return err
	}
	return t.hipMemcpy2DToArray(dst, x, y, src, width, width, height, kind)
}

func (t *thread) hipMemcpyFromArray(dst address, src handle, x, y, size int, kind copyKind) error {
	width, height, err := rowsOf(src, size)
	if err != nil {
		return err
	}
	return t.hipMemcpy2DFromArray(dst, width, src, x, y, width, height, kind)
}

func (t *thread) hipMemcpyHtoA(dst handle, x int, src address, size int) error {
	return t.hipMemcpyToArray(dst, x, 0, src, size, eitherWay)
}

func (t *thread) hipMemcpyAtoH(dst address, src handle, x, size int) error {
	if _, rows, _ := rowsOf(src, size); rows > 1 {
		return errInvalidValue
	}
	return t.hipMemcpyFromArray(dst, src, x, 0, size, eitherWay)
}

func (t *thread) hipMemcpyHtoAAsync(dst handle, x int, src address, size int, h handle) error {
	return t.hipMemcpy2DToArrayAsync(dst, x, 0, src, size, size, 1, eitherWay, h)
}

func (t *thread) hipMemcpyAtoHAsync(dst address, src handle, x, size int, h handle) error {
	return t.hipMemcpy2DFromArrayAsync(dst, size, src, x, 0, size, 1, eitherWay, h)
}

func (t *thread) hipMemcpyAtoA(dst handle, dstX int, src handle, srcX, size int) error {
	return t.hipMemcpy2DArrayToArray(dst, dstX, 0, src, srcX, 0, size, 1, eitherWay)
}
