package hip

import (
	"structs"

	"github.com/rocgo/rocgo/hipapi"
)

// allocate is the frame of the plain allocations. A failure leaves a null pointer.
func (t *thread) allocate(out *address, size int, create func(*device) (address, error)) (err error) {
	if err := t.refuseInCapture(); err != nil {
		return err
	}
	if *out = 0; size < 0 {
		return hipapi.ErrOutOfMemory
	}
	d := t.device()
	if *out, err = create(d); *out != 0 {
		// Programs take a large BAR as leave to use device pointers on the CPU. The
		// memory serves all other uses even if that fails.
		_ = d.ExposeToHost(out.onDevice())
	}
	return err
}

func fromDevice(p hipapi.DevicePtr, err error) (address, error) { return address(p), err }

func fromHost(b []byte, err error) (address, error) { return addressOf(b), err }

func (t *thread) hipMalloc(out *address, size int) error {
	return t.hipExtMallocWithFlags(out, size, 0)
}

func (t *thread) hipExtMallocWithFlags(out *address, size int, flags uint32) error {
	if hipapi.MallocFlags(flags) > hipapi.MallocUncached {
		return errInvalidValue
	}
	return t.allocate(out, size, func(d *device) (address, error) {
		return fromDevice(d.MallocWithFlags(size, hipapi.MallocFlags(flags)))
	})
}

func (t *thread) hipHostMalloc(out *address, size int, flags uint32) error {
	return t.allocate(out, size, func(d *device) (address, error) { return fromHost(d.HostMalloc(size, hipapi.HostFlags(flags))) })
}

func (t *thread) hipMallocHost(out *address, size int) error { return t.hipHostMalloc(out, size, 0) }

const attachGlobal, attachHost, attachSingle = 1, 2, 4

func (t *thread) hipMallocManaged(out *address, size int, flags uint32) error {
	if size == 0 || flags != attachGlobal && flags != attachHost {
		return errInvalidValue
	}
	return t.allocate(out, size, func(d *device) (address, error) { return fromHost(d.MallocManaged(size)) })
}

// extent is hipExtent.
type extent struct {
	_                    structs.HostLayout
	width, height, depth int
}

func (e extent) box() hipapi.Extent {
	return hipapi.Extent{Width: e.width, Height: e.height, Depth: e.depth}
}

// pitchedPointer is hipPitchedPtr.
type pitchedPointer struct {
	_                    structs.HostLayout
	address              address
	pitch, width, height int
}

func (t *thread) hipMalloc3D(out *pitchedPointer, e extent) error {
	return t.allocate(&out.address, 0, func(d *device) (address, error) {
		p, err := d.Malloc3D(e.box())
		if err == nil {
			out.pitch, out.width, out.height = p.Pitch, e.width, e.height
		}
		return fromDevice(p.Ptr.(hipapi.DevicePtr), err)
	})
}

func (t *thread) hipMallocPitch(out *address, pitch *int, width, height int) error {
	return t.allocate(out, 0, func(d *device) (address, error) {
		p, err := d.Malloc3D(hipapi.Extent{Width: width, Height: height, Depth: 1})
		if p.Pitch != 0 {
			*pitch = p.Pitch
		}
		return fromDevice(p.Ptr.(hipapi.DevicePtr), err)
	})
}

func (t *thread) hipMemAllocPitch(out *address, pitch *int, width, height int, elementSize uint32) error {
	if width == 0 || height == 0 || elementSize != 4 && elementSize != 8 && elementSize != 16 {
		return errInvalidValue
	}
	return t.hipMallocPitch(out, pitch, width, height)
}

func (t *thread) hipFree(p address) error {
	if p == 0 {
		return nil
	}
	if err := t.refuseInCapture(); err != nil {
		return err
	}
	return t.device().Free(p.onDevice())
}

func (t *thread) hipMemGetInfo(free, total optional[int]) error {
	freeBytes, totalBytes, err := t.device().MemGetInfo()
	if err == nil {
		free.set(freeBytes)
		total.set(totalBytes)
	}
	return err
}

// In HIP the flag for read-only memory has the value of the one for coarse grain, which
// counts. The driver takes no I/O memory, and all that is not coarse-grained is uncached.
func (t *thread) hipHostRegister(p address, size int, flags uint32) error {
	const portable, mapped, ioMemory, uncached = 1, 2, 4, 0x80000000
	b := p.bytes(size)
	if !readable(b) || flags&^(portable|mapped|ioMemory|registerCoarseGrained|uncached) != 0 {
		return errInvalidValue
	}
	own := hipapi.HostRegisterFlags(flags & (portable | mapped))
	if flags&(registerCoarseGrained|uncached) == registerCoarseGrained {
		own |= hipapi.HostRegisterCoarseGrained
	}
	return t.device().HostRegister(hipapi.Host(b), own)
}

const registerCoarseGrained = 8

// flagsOf returns the flags of an allocation in HIP's values.
func flagsOf(a hipapi.PointerAttributes) uint32 {
	if own := uint32(hipapi.HostRegisterCoarseGrained); a.Type == hipapi.AllocationHostRegistered && a.Flags&own != 0 {
		return a.Flags&^own | registerCoarseGrained
	}
	return a.Flags
}

func (t *thread) hipHostUnregister(p address) error {
	return t.device().HostUnregister(hipapi.Host(p.bytes(1)))
}

func (t *thread) hipMemPrefetchAsync(p address, size int, location int32, h handle) error {
	return t.on(h, func(s *stream) error {
		return s.MemPrefetchAsync(s.device.pointer(p, size), size, hipapi.Location(location))
	})
}

func (t *thread) hipMemAdvise(p address, size int, advice uint32, location int32) error {
	d := t.device()
	return d.MemAdvise(d.pointer(p, size), size, hipapi.Advice(advice), hipapi.Location(location))
}

// Every stream can use managed memory at any time, so there is only something to check.
func (t *thread) hipStreamAttachMemAsync(h handle, p address, size int, flags uint32) error {
	return t.on(h, func(s *stream) error {
		known := flags == attachGlobal || flags == attachHost || flags == attachSingle && h != defaultStream
		base, whole, err := s.device.MemGetAddressRange(p.onDevice())
		return require(known && err == nil && s.device.attributes(p).Managed && (size == 0 || size == whole && base == p.onDevice()))
	})
}

func (t *thread) hipMemRangeGetAttribute(data address, dataSize int, attribute uint32, p address, size int) error {
	const readMostly, preferredLocation, accessedBy, lastPrefetchLocation, coherency = 1, 2, 3, 4, 100
	if data == 0 || dataSize == 0 || dataSize%4 != 0 || attribute != accessedBy && dataSize != 4 {
		return errInvalidValue
	}
	values, err := list[int32]{at[int32](data)}.of(dataSize / 4)
	if err != nil {
		return err
	}
	if attribute == coherency {
		grain, err := t.device().MemRangeGetCoherence(p.onDevice(), size)
		values[0] = int32(grain)
		return err
	}
	hints, err := t.device().MemRangeGetAttributes(p.onDevice(), size)
	if err != nil {
		return err
	}
	switch attribute {
	case readMostly:
		values[0] = bit(hints.ReadMostly)
	case preferredLocation:
		values[0] = int32(hints.PreferredLocation)
	case lastPrefetchLocation:
		values[0] = int32(hints.LastPrefetchLocation)
	case accessedBy:
		for i := range values {
			if values[i] = int32(hipapi.LocationNone); i < len(hints.AccessedBy) {
				values[i] = int32(hints.AccessedBy[i])
			}
		}
	default:
		return errInvalidValue
	}
	return nil
}

func (t *thread) hipMemRangeGetAttributes(data list[address], dataSizes list[int], attributes list[uint32], count int, p address, size int) error {
	outputs, err1 := data.of(count)
	sizes, err2 := dataSizes.of(count)
	kinds, err3 := attributes.of(count)
	if count == 0 || err1 != nil || err2 != nil || err3 != nil {
		return errInvalidValue
	}
	for i, kind := range kinds {
		if err := t.hipMemRangeGetAttribute(outputs[i], sizes[i], kind, p, size); err != nil {
			return err
		}
	}
	return nil
}
