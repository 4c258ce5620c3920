package hip

import (
	"structs"

	"github.com/rocgo/rocgo/hipapi"
)

// allocationProperties is hipMemAllocationProp.
type allocationProperties struct {
	_                 structs.HostLayout
	kind, handleTypes uint32
	location          location
	_                 uintptr // Windows' metadata
	compression       uint8
	_                 [3]uint8 // RDMA, which all VRAM allows, and usage
}

func (p *allocationProperties) device() (*device, error) {
	if p.kind != allocationPinned {
		return nil, errInvalidValue
	}
	return p.location.device()
}

type physicalMemory struct {
	*hipapi.PhysicalMemory
	device     *device
	properties allocationProperties
}

var physicalMemories = table[physicalMemory]{ifNull: errInvalidValue, ifUnknown: errInvalidValue}

func (*thread) hipMemGetAllocationGranularity(size *int, properties *allocationProperties, option uint32) error {
	const recommended = 1
	if _, err := properties.device(); err != nil || option > recommended {
		return errInvalidValue
	}
	*size = hipapi.MemGranularity()
	return nil
}

// The address that the program would like is only a hint.
func (t *thread) hipMemAddressReserve(out *address, size, align int, _ address, flags uint64) (err error) {
	if flags != 0 {
		return errInvalidValue
	}
	*out, err = fromDevice(t.device().MemAddressReserve(size, align))
	return err
}

func (t *thread) hipMemAddressFree(p address, size int) error {
	if size == 0 {
		return errInvalidValue
	}
	return t.device().MemAddressFree(p.onDevice())
}

func (*thread) hipMemCreate(out *handle, size int, properties *allocationProperties, flags uint64) error {
	d, err := properties.device()
	if err != nil {
		return err
	}
	if flags != 0 {
		return errInvalidValue
	}
	if properties.handleTypes != 0 || properties.compression != 0 {
		return errNotSupported
	}
	memory, err := d.MemCreate(size)
	if err == nil {
		*out = physicalMemories.add(&physicalMemory{memory, d, *properties})
	}
	return err
}

func (*thread) hipMemRelease(h handle) error {
	memory, err := physicalMemories.take(h)
	if err != nil {
		return err
	}
	return memory.Release()
}

func (*thread) hipMemGetAllocationPropertiesFromHandle(properties *allocationProperties, h handle) error {
	memory, err := physicalMemories.get(h)
	if err == nil {
		*properties = memory.properties
	}
	return err
}

func (*thread) hipMemMap(p address, size, offset int, h handle, flags uint64) error {
	return physicalMemories.with(h, func(memory *physicalMemory) error {
		if flags != 0 {
			return errInvalidValue
		}
		return memory.device.MemMap(p.onDevice(), size, memory.PhysicalMemory, offset)
	})
}

func (t *thread) hipMemUnmap(p address, size int) error {
	return t.device().MemUnmap(p.onDevice(), size)
}

func (*thread) hipMemSetAccess(p address, size int, descriptors list[accessDescriptor], count int) error {
	if count == 0 {
		return errInvalidValue
	}
	return eachAccess(descriptors, count, func(d *device, access hipapi.MemAccess) error {
		return d.MemSetAccess(p.onDevice(), size, access)
	})
}

func (*thread) hipMemGetAccess(flags *uint64, l *location, p address) error {
	d, err := l.device()
	if err != nil {
		return errInvalidValue
	}
	access, err := d.MemGetAccess(p.onDevice())
	if err == nil {
		*flags = uint64(access)
	}
	return err
}
