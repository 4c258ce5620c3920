package hip

import (
	"structs"
	"sync"

	"github.com/rocgo/rocgo/hipapi"
)

// resource is hipResourceDesc. A linear one has its bytes for a width.
type resource struct {
	_                    structs.HostLayout
	kind                 uint32
	target               address // or an array's handle
	format               channelFormat
	width, height, pitch int
}

const resourceArray, resourceMipmap, resourceLinear, resourceRows = 0, 1, 2, 3

// sampling is hipTextureDesc.
type sampling struct {
	_                        structs.HostLayout
	address                  [3]hipapi.AddressMode
	linear, normalizedValues uint32
	srgb                     int32
	border                   [4]float32 // which HIP ignores
	normalizedCoordinates    int32
	levels                   levelSampling
}

// levelSampling is the part of a texture's description that is about mipmaps.
type levelSampling struct {
	_                     structs.HostLayout
	anisotropy, linear    uint32
	bias, lowest, highest float32
}

// resourceView is hipResourceViewDesc, and the start of HIP_RESOURCE_VIEW_DESC. HIP heeds only the format.
type resourceView struct {
	_      structs.HostLayout
	format uint32
	_      [3]int
	_      [4]uint32
}

// channels takes the values of hipResourceViewFormat, which has 1, 2 and 4 channels of each element.
func (v *resourceView) channels() (hipapi.ChannelFormat, error) {
	elements := [...]uint32{0x01, 0x08, 0x02, 0x09, 0x03, 0x0a, 0x10, 0x20}
	switch index := v.format - 1; {
	case v.format == 0:
		return hipapi.ChannelFormat{}, nil
	case int(index) < 3*len(elements):
		return driverFormat{element: elements[index/3], channels: 1 << (index % 3)}.format().format(), nil
	}
	return hipapi.ChannelFormat{}, errNotSupported
}

type texture struct {
	*hipapi.Texture
	device   *device
	resource resource
	sampling sampling
	view     resourceView
}

// textures has the address of each one's descriptor for a handle, since kernels are given that.
var textures = table[texture]{ifNull: errInvalidValue, ifUnknown: errInvalidValue}

func (x *texture) options(stored hipapi.ChannelFormat) (o hipapi.Sampling, err error) {
	s := &x.sampling
	if s.levels.anisotropy != 0 || s.levels.bias != 0 {
		return o, errNotSupported
	}
	o = hipapi.Sampling{Address: s.address, NormalizedCoordinates: s.normalizedCoordinates != 0, Linear: s.linear != 0, NormalizedValues: s.normalizedValues != 0}
	o.SRGB = s.srgb == 1 && stored.W != 0 // as in HIP, it means nothing for fewer channels
	o.Format, err = x.view.channels()
	return o, err
}

func (x *texture) create() (*hipapi.Texture, error) {
	const alignment = 256
	r, format := &x.resource, x.resource.format.format()
	a, notArray := arrays.get(handle(r.target))
	if r.kind == resourceArray && notArray == nil {
		x.device, format = a.device, a.info.Format
	}
	options, err := x.options(format)
	switch {
	case err != nil:
		return nil, err
	case r.kind == resourceArray && notArray == nil:
		return a.NewTexture(options)
	case r.kind == resourceMipmap:
		return nil, errNotSupported
	case r.target == 0 || r.target%alignment != 0 || texelSize(format) <= 0:
	case r.kind == resourceLinear:
		return x.device.NewBufferTexture(r.target.onDevice(), format, r.width/texelSize(format), options)
	case r.kind == resourceRows && r.pitch%alignment == 0:
		return x.device.NewTexture2D(r.target.onDevice(), r.pitch, format, r.width, r.height, options)
	}
	return nil, errInvalidValue
}

func (t *thread) hipCreateTextureObject(out optional[handle], r optional[resource], s optional[sampling], view optional[resourceView]) (err error) {
	if out.p == nil || r.p == nil || s.p == nil {
		return t.byVersion(errInvalidValue, errInvalidChannelDescriptor)
	}
	x := &texture{device: t.device(), resource: *r.p, sampling: *s.p}
	if view.p != nil {
		if r.p.kind > resourceMipmap {
			return t.byVersion(errInvalidValue, errUnknown)
		}
		x.view = *view.p
	}
	if x.Texture, err = x.create(); err != nil {
		return err
	}
	descriptor, err := x.Descriptor()
	out.set(handle(descriptor))
	textures.put(handle(descriptor), x)
	return err
}

func (*thread) hipDestroyTextureObject(h handle) error {
	if h == 0 {
		return nil
	}
	x, err := textures.take(h)
	if err != nil {
		return err
	}
	return x.Destroy()
}

func readTexture[T any](h handle, out *T, read func(*texture) T) error {
	x, err := textures.get(h)
	if err == nil {
		*out = read(x)
	}
	return err
}

func (*thread) hipGetTextureObjectResourceDesc(out *resource, h handle) error {
	return readTexture(h, out, func(x *texture) resource { return x.resource })
}

func (*thread) hipGetTextureObjectTextureDesc(out *sampling, h handle) error {
	return readTexture(h, out, func(x *texture) sampling { return x.sampling })
}

func (*thread) hipGetTextureObjectResourceViewDesc(out *resourceView, h handle) error {
	return readTexture(h, out, func(x *texture) resourceView { return x.view })
}

// driverResource is the start of HIP_RESOURCE_DESC.
type driverResource struct {
	_      structs.HostLayout
	kind   uint32
	target address
	driverFormat
	width, height, pitch int
}

// driverSampling is the start of HIP_TEXTURE_DESC.
type driverSampling struct {
	_             structs.HostLayout
	address       [3]hipapi.AddressMode
	linear, flags uint32
	levels        levelSampling
	border        [4]float32
}

const readAsInteger, normalizedCoordinates, readAsSRGB = 0x01, 0x02, 0x10

func (t *thread) hipTexObjectCreate(out *handle, r *driverResource, s *driverSampling, view optional[resourceView]) error {
	return t.hipCreateTextureObject(optional[handle]{out},
		optional[resource]{&resource{kind: r.kind, target: r.target, format: *r.format(), width: r.width, height: r.height, pitch: r.pitch}},
		optional[sampling]{&sampling{
			address: s.address, linear: s.linear, border: s.border, levels: s.levels, normalizedValues: uint32(bit(s.flags&readAsInteger == 0)),
			srgb: bit(s.flags&readAsSRGB != 0), normalizedCoordinates: bit(s.flags&normalizedCoordinates != 0),
		}}, view)
}

func (*thread) hipTexObjectGetResourceDesc(out *driverResource, h handle) error {
	return readTexture(h, out, func(x *texture) driverResource {
		r := x.resource
		if r.kind == resourceArray {
			return driverResource{target: r.target}
		}
		return driverResource{kind: r.kind, target: r.target, driverFormat: driverFormatOf(r.format.format()), width: r.width, height: r.height, pitch: r.pitch}
	})
}

func (*thread) hipTexObjectGetTextureDesc(out *driverSampling, h handle) error {
	return readTexture(h, out, func(x *texture) driverSampling {
		s := x.sampling
		flags := bit(s.normalizedValues == 0)*readAsInteger | bit(s.normalizedCoordinates != 0)*normalizedCoordinates | bit(s.srgb != 0)*readAsSRGB
		return driverSampling{address: s.address, linear: s.linear, flags: uint32(flags), levels: s.levels, border: s.border}
	})
}

func (*thread) hipDeviceGetTexture1DLinearMaxWidth(width *int, format *channelFormat, index ordinal) error {
	size := texelSize(format.format())
	if size <= 0 {
		return errInvalidValue
	}
	return index.tell(func(p *deviceProperties) { *width = int(p.maxLinear1D) / size })
}

// surfaces counts the surface objects of each array. One is the address of its array's descriptor.
var surfaces = struct {
	sync.Mutex
	counts map[address]int
}{counts: map[address]int{}}

func (*thread) hipCreateSurfaceObject(out *address, r *resource) error {
	a, err := arrays.get(handle(r.target))
	if err != nil || r.kind != resourceArray {
		return errInvalidValue
	}
	if *out, err = fromDevice(a.Descriptor()); err == nil {
		surfaces.Lock()
		defer surfaces.Unlock()
		surfaces.counts[*out]++
	}
	return err
}

func (*thread) hipDestroySurfaceObject(surface address) error {
	surfaces.Lock()
	defer surfaces.Unlock()
	count := surfaces.counts[surface]
	if count > 1 {
		surfaces.counts[surface]--
	} else {
		delete(surfaces.counts, surface)
	}
	return require(count > 0 || surface == 0)
}
