package hip

import (
	"os"
	"structs"
	"sync"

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
	properties allocationProperties
	owners     int // under physicalMu
}

var (
	physicalMemories = table[physicalMemory]{ifNull: errInvalidValue, ifUnknown: errInvalidValue}
	physicalHandles  reverseTable[hipapi.PhysicalMemory]
	physicalMu       sync.Mutex
)

// ownPhysical returns the handle for a new reference. Properties count only if there is none yet.
func ownPhysical(memory *hipapi.PhysicalMemory, properties allocationProperties) handle {
	physicalMu.Lock()
	defer physicalMu.Unlock()
	h := physicalHandles.get(memory)
	if known, err := physicalMemories.get(h); err == nil {
		known.owners++
		return h
	}
	properties.kind, properties.location = allocationPinned, location{kind: locationDevice, index: ordinal(memory.Device().Index())}
	h = physicalMemories.add(&physicalMemory{memory, properties, 1})
	physicalHandles.set(memory, h)
	return h
}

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
	if t.is7() && (size <= 0 || size%4096 != 0) {
		return errInvalidValue
	}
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
	if err != nil || flags != 0 {
		return errInvalidValue
	}
	if properties.handleTypes > handleDescriptor || properties.compression != 0 {
		return errNotSupported
	}
	memory, err := d.MemCreate(size)
	if err == nil {
		*out = ownPhysical(memory, *properties)
	}
	return err
}

func (*thread) hipMemRelease(h handle) error {
	physicalMu.Lock()
	defer physicalMu.Unlock()
	return physicalMemories.with(h, func(memory *physicalMemory) error {
		memory.owners--
		if memory.owners == 0 {
			physicalMemories.drop(h)
			physicalHandles.drop(memory.PhysicalMemory)
		}
		return memory.Release()
	})
}

func (t *thread) hipMemRetainAllocationHandle(out *handle, p address) error {
	memory, _, err := t.device().MemRetain(p.onDevice())
	if err == nil {
		*out = ownPhysical(memory, allocationProperties{handleTypes: handleDescriptor})
	}
	return err
}

func (*thread) hipMemExportToShareableHandle(out *int32, h handle, kind uint32, flags uint64) error {
	return physicalMemories.with(h, func(memory *physicalMemory) error {
		if kind != handleDescriptor || kind != memory.properties.handleTypes || flags != 0 {
			return errInvalidValue
		}
		file, err := memory.Export()
		return give(out, file, err)
	})
}

func (t *thread) hipMemImportFromShareableHandle(out *handle, descriptor address, kind uint32) error {
	if kind != handleDescriptor {
		return errInvalidValue
	}
	return borrow(descriptor, func(file *os.File) error {
		memory, err := t.device().ImportPhysical(file)
		if err == nil {
			*out = ownPhysical(memory, allocationProperties{handleTypes: kind})
		}
		return err
	})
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
		return memory.Device().MemMap(p.onDevice(), size, memory.PhysicalMemory, offset)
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
