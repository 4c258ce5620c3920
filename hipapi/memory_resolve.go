package hipapi

import "github.com/rocgo/rocgo/roc"

// A place is where a checked pointer leads: a span that GPUs know, or else
// ordinary memory.
type place struct {
	span     roc.Span
	ordinary []byte
}

// A side is a pointer's part in a call.
type side struct {
	name   string    // in errors
	access MemAccess // what a wrapped buffer must allow, if the call uses its bytes
}

var (
	destination = side{"destination", MemAccessWrite}
	source      = side{"source", MemAccessRead}
)

func (s side) String() string { return s.name }

// lookUp returns the allocation behind a pointer, and the GPU's address for it.
// For a slice it also returns the bytes, and for ordinary memory only those.
func (rt *Runtime) lookUp(p Pointer) (a *allocation, addr DevicePtr, host []byte, err error) {
	switch p := p.(type) {
	case DevicePtr:
		a, addr = rt.find(p)
		if a == nil {
			err = errUnknown(p)
		}
		return a, addr, nil, err
	case HostPtr:
		if len(p.bytes) == 0 && p.err == nil {
			return nil, 0, nil, refuse(ErrInvalidValue, "the slice is empty")
		}
		a, addr = rt.find(p.address())
		return a, addr, p.bytes, p.err
	}
	e := bufferOf(p)
	if e != nil && e.err != nil {
		return nil, 0, nil, e.err
	}
	if e == nil || e.size == 0 || e.device.runtime != rt {
		return nil, 0, nil, refuse(ErrInvalidValue, "the pointer is no DevicePtr or HostPtr, nor a Buffer of this runtime that has elements")
	}
	if addr, err = e.ptr(); err != nil {
		return nil, 0, nil, err
	}
	return e.allocation, addr, nil, nil
}

func errUnknown(p DevicePtr) error {
	return refuse(ErrInvalidValue, "%v is in no live allocation of this runtime", p)
}

// known is lookUp for a pointer that must not be ordinary memory.
func (rt *Runtime) known(p Pointer) (*allocation, DevicePtr, error) {
	a, addr, _, err := rt.lookUp(p)
	if a == nil && err == nil {
		err = refuse(ErrInvalidValue, "the slice is not live pinned memory of this runtime")
	}
	return a, addr, err
}

// resolve checks that size bytes, at least 1, lie behind a pointer that one of
// the device's streams is to use.
func (d *Device) resolve(side side, p Pointer, size int) (place, error) {
	return d.resolveAt(side, p, 0, uint64(size))
}

// resolveAt is resolve for the bytes from offset on. Both are below 2⁶³.
func (d *Device) resolveAt(side side, p Pointer, offset, size uint64) (place, error) {
	a, addr, host, err := d.runtime.lookUp(p)
	if e := bufferOf(p); e != nil && err == nil {
		err = e.admit(side, offset+size)
	}
	switch {
	case err != nil:
		return place{}, refuse(ErrInvalidValue, "%s: %w", side, cause(err))
	case host != nil && offset+size > uint64(len(host)):
		return place{}, refuse(ErrInvalidValue, "%s: %d bytes do not fit in a slice of %d", side, offset+size, len(host))
	case a == nil:
		return place{ordinary: host[offset:][:size]}, nil
	}
	span, err := a.Span.Slice(uint64(addr-a.ptr())+offset, size)
	if err != nil {
		return place{}, refuse(ErrInvalidValue, "%s: %d bytes from %v run past the end of the %d allocated at %v",
			side, offset+size, addr, a.Span.Size(), a)
	}
	a.noteUse(d)
	if span, err = a.backing.Resolve(d.gpu, span); err != nil {
		return place{}, refuse(ErrInvalidValue, "%s: %w", side, err)
	}
	return place{span: span}, nil
}

// resolveSpan is resolve for memory that the GPU itself must reach.
func (d *Device) resolveSpan(side side, p Pointer, size int) (roc.Span, error) {
	place, err := d.resolve(side, p, size)
	if err != nil {
		return roc.Span{}, err
	}
	return place.onGPU(side)
}

func (p place) onGPU(side side) (roc.Span, error) {
	if p.ordinary != nil {
		return roc.Span{}, refuse(ErrInvalidValue, "%s: the GPU cannot reach ordinary Go memory; use Malloc, HostMalloc or HostRegister", side)
	}
	return p.span, nil
}
