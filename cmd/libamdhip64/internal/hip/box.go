package hip

import (
	"math"
	"structs"

	"github.com/rocgo/rocgo/hipapi"
)

// A side is one end of a copy of a box, which all of HIP's ways to describe one come to.
type side struct {
	array       handle // or else
	address     address
	isArray     bool
	pitch, rows int
	x, y, z     int // x is in bytes
}

func inMemory(p address, pitch int) side { return side{address: p, pitch: pitch} }

func inArray(h handle, x, y int) side { return side{array: h, isArray: true, x: x, y: y} }

func (s side) pitched(d *device) (hipapi.Pitched, error) {
	p := hipapi.Pitched{Pitch: s.pitch, Rows: s.rows, X: s.x, Y: s.y, Z: s.z}
	if !s.isArray {
		p.Ptr = d.pointer(s.address, 1)
		return p, nil
	}
	a, err := arrays.get(s.array)
	if err == nil {
		p.Ptr = a.Array
	}
	return p, err
}

type boxCopy struct {
	dst, src side
	extent   hipapi.Extent
	kind     copyKind
}

func flatCopy(dst, src side, width, height int, kind copyKind) boxCopy {
	return boxCopy{dst, src, hipapi.Extent{Width: width, Height: height, Depth: 1}, kind}
}

func (c boxCopy) sides(d *device) (dst, src hipapi.Pitched, err error) {
	if c.kind > eitherWay && c.kind != withoutKernels {
		return dst, src, hipapi.ErrInvalidMemcpyDirection
	}
	if dst, err = c.dst.pitched(d); err == nil {
		src, err = c.src.pitched(d)
	}
	return dst, src, err
}

func (t *thread) copyBox(c boxCopy) error {
	return t.on(defaultStream, func(s *stream) error {
		dst, src, err := c.sides(s.device)
		if err != nil {
			return err
		}
		return s.Memcpy3D(s.device.waits(), dst, src, c.extent, c.kind.hint())
	})
}

func (t *thread) copyBoxAsync(c boxCopy, h handle) error {
	return t.on(h, func(s *stream) error {
		dst, src, err := c.sides(s.device)
		if err != nil {
			return err
		}
		return s.Memcpy3DAsync(dst, src, c.extent, c.kind.hint())
	})
}

func (t *thread) hipMemcpy2D(dst address, dstPitch int, src address, srcPitch, width, height int, kind copyKind) error {
	return t.copyBox(flatCopy(inMemory(dst, dstPitch), inMemory(src, srcPitch), width, height, kind))
}

func (t *thread) hipMemcpy2DAsync(dst address, dstPitch int, src address, srcPitch, width, height int, kind copyKind, h handle) error {
	return t.copyBoxAsync(flatCopy(inMemory(dst, dstPitch), inMemory(src, srcPitch), width, height, kind), h)
}

// copyParams is hipMemcpy3DParms. With an array, widths count its texels.
type copyParams struct {
	_        structs.HostLayout
	src, dst copyParamsSide
	extent   extent
	kind     copyKind
}

type copyParamsSide struct {
	_       structs.HostLayout
	array   handle
	x, y, z int
	memory  pitchedPointer
}

// side also returns the size of an array's texel, and else 1.
func (p *copyParamsSide) side() (s side, texel int, err error) {
	s = side{array: p.array, isArray: p.array != 0, address: p.memory.address, pitch: p.memory.pitch, rows: p.memory.height, x: p.x, y: p.y, z: p.z}
	if s.isArray == (s.address != 0) {
		return s, 0, errInvalidValue
	}
	if !s.isArray {
		return s, 1, require(s.pitch < math.MaxInt32)
	}
	a, err := arrays.get(p.array)
	if err != nil || p.x > math.MaxInt32 {
		return s, 0, errInvalidValue
	}
	s.x *= a.texelSize()
	return s, a.texelSize(), nil
}

func (p *copyParams) copy() (c boxCopy, err error) {
	var dstTexel, srcTexel int
	if c.dst, dstTexel, err = p.dst.side(); err != nil {
		return c, err
	}
	if c.src, srcTexel, err = p.src.side(); err != nil {
		return c, err
	}
	if c.dst.isArray && c.src.isArray && dstTexel != srcTexel || p.extent.width > math.MaxInt32 {
		return c, errInvalidValue
	}
	c.extent, c.kind = p.extent.box(), p.kind
	c.extent.Width *= max(dstTexel, srcTexel)
	return c, c.checkRows()
}

// checkRows gives the error that HIP has for a row that starts too far in.
func (c boxCopy) checkRows() error {
	for _, s := range []side{c.dst, c.src} {
		if !s.isArray && c.extent.Width <= s.pitch && s.x > s.pitch-c.extent.Width {
			return errInvalidValue
		}
	}
	return nil
}

// copyParamsOf is the inverse of copyParams.copy.
func copyParamsOf(spec hipapi.MemcpySpec) copyParams {
	e := spec.Extent
	p := copyParams{extent: extent{width: e.Width, height: e.Height, depth: e.Depth}, kind: copyKind(spec.Kind)}
	translate := func(s hipapi.Pitched) copyParamsSide {
		side := copyParamsSide{x: s.X, y: s.Y, z: s.Z}
		found, isArray := s.Ptr.(*hipapi.Array)
		if !isArray {
			side.memory = pitchedPointer{address: addressAt(s.Ptr), pitch: s.Pitch, width: e.Width, height: s.Rows}
			return side
		}
		side.array = arrayHandles.get(found)
		if a, err := arrays.get(side.array); err == nil {
			side.x, p.extent.width = s.X/a.texelSize(), e.Width/a.texelSize()
		}
		return side
	}
	p.dst, p.src = translate(spec.Dst), translate(spec.Src)
	return p
}

func (t *thread) hipMemcpy3D(p *copyParams) error {
	c, err := p.copy()
	if err != nil {
		return err
	}
	return t.copyBox(c)
}

func (t *thread) hipMemcpy3DAsync(p *copyParams, h handle) error {
	c, err := p.copy()
	if err != nil {
		return err
	}
	return t.copyBoxAsync(c, h)
}

// driverPlace is the part of hip_Memcpy2D and HIP_MEMCPY3D that says where a side is.
type driverPlace struct {
	_                structs.HostLayout
	kind             memoryType
	onHost, onDevice address
	array            handle
	pitch            int
}

// side takes a pitch of 0 for packed rows, as HIP does.
func (p *driverPlace) side(x, y, z, rows int, e hipapi.Extent) side {
	s := side{pitch: p.pitch, rows: rows, x: x, y: y, z: z}
	switch p.kind {
	case memoryHost:
		s.address = p.onHost
	case memoryDevice, memoryUnified:
		s.address = p.onDevice
	case memoryArray:
		s.array, s.isArray = p.array, p.array != 0
	}
	if s.pitch == 0 {
		s.pitch = x + e.Width
	}
	if s.rows == 0 {
		s.rows = y + e.Height
	}
	return s
}

// driverCopy2D is hip_Memcpy2D.
type driverCopy2D struct {
	_        structs.HostLayout
	src, dst struct {
		x, y int
		driverPlace
	}
	width, height int
}

func (p *driverCopy2D) copy() boxCopy {
	e := hipapi.Extent{Width: p.width, Height: p.height, Depth: 1}
	return boxCopy{p.dst.side(p.dst.x, p.dst.y, 0, 0, e), p.src.side(p.src.x, p.src.y, 0, 0, e), e, eitherWay}
}

// driverCopy3D is HIP_MEMCPY3D.
type driverCopy3D struct {
	_        structs.HostLayout
	src, dst struct {
		x, y, z int
		_       int // the level of a mipmap
		driverPlace
		rows int
	}
	extent extent
}

func (p *driverCopy3D) copy() boxCopy {
	dst, src, e := &p.dst, &p.src, p.extent.box()
	return boxCopy{dst.side(dst.x, dst.y, dst.z, dst.rows, e), src.side(src.x, src.y, src.z, src.rows, e), e, eitherWay}
}

// driverCopyOf is the inverse of driverCopy3D.copy.
func driverCopyOf(spec hipapi.MemcpySpec) (p driverCopy3D) {
	place := func(s hipapi.Pitched) driverPlace {
		if found, isArray := s.Ptr.(*hipapi.Array); isArray {
			return driverPlace{kind: memoryArray, array: arrayHandles.get(found)}
		}
		start := addressAt(s.Ptr)
		if a := devices[0].attributes(start); a.Type == hipapi.AllocationNone || a.Host != nil {
			return driverPlace{kind: memoryHost, onHost: start, pitch: s.Pitch}
		}
		return driverPlace{kind: memoryDevice, onDevice: start, pitch: s.Pitch}
	}
	dst, src, e := spec.Dst, spec.Src, spec.Extent
	p.dst.x, p.dst.y, p.dst.z, p.dst.rows, p.dst.driverPlace = dst.X, dst.Y, dst.Z, dst.Rows, place(dst)
	p.src.x, p.src.y, p.src.z, p.src.rows, p.src.driverPlace = src.X, src.Y, src.Z, src.Rows, place(src)
	p.extent = extent{width: e.Width, height: e.Height, depth: e.Depth}
	return p
}

// driverResult gives the code that the functions with those structs have for a bad pitch.
func driverResult(err error) error { return recode(err, hipapi.ErrInvalidPitchValue, errInvalidValue) }

func (t *thread) hipMemcpyParam2D(p *driverCopy2D) error { return driverResult(t.copyBox(p.copy())) }

func (t *thread) hipMemcpyParam2DAsync(p *driverCopy2D, h handle) error {
	return driverResult(t.copyBoxAsync(p.copy(), h))
}

func (t *thread) hipDrvMemcpy3D(p *driverCopy3D) error { return driverResult(t.copyBox(p.copy())) }

func (t *thread) hipDrvMemcpy3DAsync(p *driverCopy3D, h handle) error {
	return driverResult(t.copyBoxAsync(p.copy(), h))
}
