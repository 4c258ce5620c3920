package hip

import (
	"errors"
	"structs"

	"github.com/rocgo/rocgo/hipapi"
)

// externalMemory is a dma-buf of another API, mapped on a device.
type externalMemory struct {
	device *device
	start  address
	size   int
}

var externalMemories = table[externalMemory]{ifNull: errInvalidValue, ifUnknown: errInvalidValue}

// externalDescriptor is the start of hipExternalMemoryHandleDesc.
type externalDescriptor struct {
	_          structs.HostLayout
	kind       uint32
	_          uint32
	descriptor int32
	_          [3]int32 // the rest of a union with Windows' handles
	size       int
	flags      uint32
}

// The descriptor stays the program's.
func (t *thread) hipImportExternalMemory(out *handle, from *externalDescriptor) error {
	const opaqueDescriptor, dedicated = 1, 1
	if from.flags&^dedicated != 0 {
		return errInvalidValue
	}
	if from.kind != opaqueDescriptor {
		return errNotSupported
	}
	file, err := program.Duplicate(from.descriptor)
	if err != nil {
		return errors.Join(errInvalidValue, err)
	}
	defer file.Close()
	d := t.device()
	p, err := d.ImportDMABuf(hipapi.DMABuf{File: file, Size: from.size})
	if err == nil {
		*out = externalMemories.add(&externalMemory{d, address(p), from.size})
	}
	return err
}

// externalRange is the start of hipExternalMemoryBufferDesc.
type externalRange struct {
	_            structs.HostLayout
	offset, size int
	flags        uint32
}

// The pointer lasts until the memory is destroyed, and is not for hipFree.
func (*thread) hipExternalMemoryGetMappedBuffer(out *address, h handle, r *externalRange) error {
	return externalMemories.with(h, func(m *externalMemory) error {
		if r.flags != 0 || r.offset < 0 || r.size <= 0 || r.size > m.size-r.offset {
			return errInvalidValue
		}
		*out = m.start + address(r.offset)
		return nil
	})
}

func (*thread) hipDestroyExternalMemory(h handle) error {
	m, err := externalMemories.take(h)
	if err != nil {
		return err
	}
	return m.device.CloseImport(m.start.onDevice())
}
