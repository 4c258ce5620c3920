package hip

import (
	"crypto/rand"
	"errors"
	"os"

	"github.com/rocgo/rocgo/hipapi"
)

// Blocks travel one by one, as the handles of hipIpcGetMemHandle do. So a pool's own descriptor is
// only a file with its name, by which an importer tells that a block belongs to it.
type poolName [16]byte

func newPoolName() (name poolName) {
	_, _ = rand.Read(name[:]) // never fails
	return name
}

// exportedBlock is hipMemPoolPtrExportData.
type exportedBlock struct {
	handle [48]byte // the part of an ipcHandle that is used
	pool   poolName
}

// importedBlocks has the device of each, by its address.
var importedBlocks = table[device]{ifNull: errInvalidValue, ifUnknown: errInvalidValue}

func (*thread) hipMemPoolExportToShareableHandle(out *int32, h handle, kind, flags uint32) error {
	return pools.with(h, func(p *pool) error {
		if kind != handleDescriptor || flags != 0 || p.name == (poolName{}) {
			return errInvalidValue
		}
		file, err := os.CreateTemp("", "rocgo-pool")
		if err != nil {
			return errors.Join(hipapi.ErrOperatingSystem, err)
		}
		_, err = file.Write(p.name[:])
		if err := errors.Join(err, os.Remove(file.Name())); err != nil {
			return errors.Join(hipapi.ErrOperatingSystem, err, file.Close())
		}
		return give(out, file, nil)
	})
}

func (t *thread) hipMemPoolImportFromShareableHandle(out *handle, descriptor uint32, kind, flags uint32) error {
	if kind != handleDescriptor || flags != 0 {
		return errInvalidValue
	}
	return borrow(address(descriptor), func(file *os.File) error {
		imported := &pool{imported: true}
		_, err := file.ReadAt(imported.name[:], 0)
		if err != nil {
			return errors.Join(errInvalidValue, err)
		}
		if imported.Pool, err = t.device().NewPool(hipapi.PoolLimits{}); err == nil {
			*out = t.device().adoptPool(imported)
		}
		return err
	})
}

func (t *thread) hipMemPoolExportPointer(out *exportedBlock, p address) error {
	return pools.with(poolHandles.get(t.device().attributes(p).Pool), func(owner *pool) error {
		if owner.name == (poolName{}) {
			return errInvalidValue
		}
		h, err := owner.device.IpcGetMemHandle(p.onDevice(), hipapi.ExportAllocation)
		copy(out.handle[:], h[:])
		out.pool = owner.name
		return err
	})
}

func (*thread) hipMemPoolImportPointer(out *address, h handle, block *exportedBlock) error {
	return pools.with(h, func(p *pool) (err error) {
		if p.name == (poolName{}) || p.name != block.pool {
			return errInvalidValue
		}
		var memory ipcHandle
		copy(memory[:], block.handle[:])
		if *out, err = fromDevice(p.device.IpcOpenAnyMemHandle(memory)); err == nil {
			importedBlocks.put(handle(*out), p.device)
		}
		return err
	})
}
