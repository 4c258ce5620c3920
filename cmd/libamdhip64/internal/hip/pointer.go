package hip

import (
	"structs"
	"sync/atomic"

	"github.com/rocgo/rocgo/hipapi"
)

// onDevice is for memory that the runtime must know. It also finds pinned memory by
// the CPU's address.
func (a address) onDevice() hipapi.DevicePtr { return hipapi.DevicePtr(a) }

// attributes describes what an address points into. If the device has failed it
// knows nothing, and the call that follows gives the error.
func (d *device) attributes(a address) hipapi.PointerAttributes {
	attributes, _ := d.PointerGetAttributes(hipapi.Host(a.bytes(1)))
	return attributes
}

// pointer returns what hipapi calls size bytes that may be the program's ordinary
// memory. Where there is no memory it gives a pointer that hipapi refuses.
func (d *device) pointer(a address, size int) hipapi.Pointer {
	if d.attributes(a).Type == hipapi.AllocationNone && readable(a.bytes(size)) {
		return hipapi.Host(a.onward())
	}
	return a.onDevice()
}

// addressAt is the inverse of pointer.
func addressAt(p hipapi.Pointer) address {
	if host, ok := p.(hipapi.HostPtr); ok {
		return addressOf(host.Bytes())
	}
	onDevice, _ := p.(hipapi.DevicePtr)
	return address(onDevice)
}

// A memoryType is hipMemoryType.
type memoryType uint32

const (
	memoryUnregistered memoryType = 0
	memoryHost         memoryType = 1
	memoryDevice       memoryType = 2
	memoryManaged      memoryType = 3
	memoryArray        memoryType = 10
	memoryUnified      memoryType = 11
)

// pointerAttributes is hipPointerAttribute_t.
type pointerAttributes struct {
	_                structs.HostLayout
	kind             memoryType
	device           ordinal
	onDevice, onHost address
	managed          int32
	flags            uint32
}

func (t *thread) hipPointerGetAttributes(out *pointerAttributes, p address) error {
	a, err := t.device().PointerGetAttributes(p.onDevice())
	if err != nil {
		return err
	}
	*out = pointerAttributes{device: ordinal(a.Device), onDevice: address(a.Ptr), onHost: addressOf(a.Host), managed: bit(a.Managed), flags: flagsOf(a)}
	switch {
	case a.Type == hipapi.AllocationNone:
		out.kind = memoryUnregistered
	case a.Managed:
		out.kind = memoryManaged
	case a.Host != nil:
		out.kind = memoryHost
	default:
		out.kind = memoryDevice
	}
	return nil
}

// The values of hipPointer_attribute.
const (
	pointerContext       = 1
	pointerMemoryType    = 2
	pointerOnDevice      = 3
	pointerOnHost        = 4
	pointerSyncMemops    = 6
	pointerBufferID      = 7
	pointerIsManaged     = 8
	pointerDevice        = 9
	pointerRangeStart    = 11
	pointerRangeSize     = 12
	pointerMapped        = 13
	pointerPool          = 17
	pointerAccessFlags   = 16
	lastPointerAttribute = 17
)

// Each value has the width that HIP stores, which for a size is only 32 bits.
func (t *thread) hipPointerGetAttribute(data address, attribute uint32, p address) error {
	if data == 0 || p == 0 || attribute == 0 || attribute > lastPointerAttribute {
		return errInvalidValue
	}
	var a pointerAttributes
	if err := t.hipPointerGetAttributes(&a, p); err != nil {
		return err
	}
	known := a.kind != memoryUnregistered
	base, size, _ := t.device().MemGetAddressRange(p.onDevice()) // zeros unless known
	switch attribute {
	case pointerMemoryType:
		if _, err := arrays.get(handle(p)); err == nil {
			a.kind, known = memoryArray, true
		} else if a.kind == memoryManaged {
			a.kind = memoryHost
		}
		*at[memoryType](data) = a.kind
	case pointerContext:
		if !t.is7() {
			return errNotSupported
		}
		if d, err := a.device.device(); known && err == nil {
			*at[handle](data) = d.context
		}
	case pointerOnDevice:
		*at[address](data) = a.onDevice
	case pointerOnHost:
		*at[address](data), known = a.onHost, a.onHost != 0
	case pointerBufferID:
		*at[uint32](data) = uint32(t.device().attributes(p).ID)
	case pointerIsManaged:
		*at[bool](data) = a.managed != 0
	case pointerDevice:
		*at[ordinal](data) = a.device
	case pointerRangeStart:
		*at[address](data) = p - (a.onDevice - address(base))
	case pointerRangeSize:
		*at[uint32](data) = uint32(size)
	case pointerMapped:
		*at[bool](data) = known
	case pointerAccessFlags:
		*at[uint32](data), known = a.flags, true
	case pointerPool:
		*at[handle](data) = poolHandles.get(t.device().attributes(p).Pool)
	default:
		return errNotSupported
	}
	return require(known)
}

// The one attribute that can be set asks that copies on the default stream be complete when they return.
func (t *thread) hipPointerSetAttribute(value address, attribute uint32, p address) error {
	err := require(value != 0 && attribute == pointerSyncMemops && t.device().attributes(p).Type != hipapi.AllocationNone)
	if err == nil {
		syncMemops.Store(true)
	}
	return err
}

// syncMemops makes hipMemcpy wait for every copy, once the program has asked that for any memory.
var syncMemops atomic.Bool

func (t *thread) hipDrvPointerGetAttributes(count uint32, attributes list[uint32], data list[address], p address) error {
	kinds, err1 := attributes.of(int(count))
	outputs, err2 := data.of(int(count))
	if count == 0 || p == 0 || err1 != nil || err2 != nil {
		return errInvalidValue
	}
	for i, kind := range kinds {
		// As in HIP, an attribute that cannot be had is no error here.
		_ = t.hipPointerGetAttribute(outputs[i], kind, p)
	}
	return nil
}

func (t *thread) hipMemGetAddressRange(base optional[address], size optional[int], p address) error {
	start, bytes, err := t.device().MemGetAddressRange(p.onDevice())
	if err == nil {
		base.set(address(start))
		size.set(bytes)
	}
	return err
}

func (t *thread) hipMemPtrGetInfo(p address, size *int) error {
	*size = 0
	if p == 0 {
		return nil
	}
	return require(t.hipMemGetAddressRange(optional[address]{}, optional[int]{size}, p) == nil)
}

func (t *thread) hipHostGetFlags(flags *uint32, p address) error {
	a := t.device().attributes(p)
	if a.Host != nil {
		*flags = flagsOf(a)
	}
	return require(a.Host != nil)
}

func (t *thread) hipHostGetDevicePointer(out *address, p address, flags uint32) error {
	if flags != 0 {
		return errInvalidValue
	}
	onDevice, err := t.device().HostGetDevicePointer(hipapi.Host(p.bytes(1)))
	if err == nil {
		*out = address(onDevice)
	}
	return err
}
