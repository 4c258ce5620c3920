package hip

import (
	"errors"
	"math"
	"os"

	"github.com/rocgo/rocgo/hipapi"
)

// ipcHandle is hipIpcMemHandle_t.
type ipcHandle = hipapi.IpcMemHandle

// As in HIP, the handle of a small allocation exposes the rest of its block.
func (t *thread) hipIpcGetMemHandle(out *ipcHandle, p address) (err error) {
	a := t.device().attributes(p)
	if a.Type == hipapi.AllocationNone || a.Host != nil {
		return errInvalidValue
	}
	*out, err = devices[a.Device].IpcGetMemHandle(p.onDevice(), hipapi.ExportWholeBlock)
	return err
}

func (t *thread) hipIpcOpenMemHandle(out *address, h ipcHandle, flags uint32) (err error) {
	const lazyEnablePeerAccess = 1
	if flags != lazyEnablePeerAccess {
		return errInvalidValue
	}
	*out, err = fromDevice(t.device().IpcOpenMemHandle(h))
	return err
}

func (t *thread) hipIpcCloseMemHandle(p address) error { return t.device().CloseImport(p.onDevice()) }

func (*thread) hipIpcGetEventHandle(out *ipcHandle, h handle) error {
	e, err := events.get(h)
	if err != nil {
		return errInvalidValue
	}
	found, err := e.IpcHandle()
	*out = ipcHandle(found)
	return err
}

func (t *thread) hipIpcOpenEventHandle(out *handle, h ipcHandle) error {
	e, err := t.device().IpcOpenEventHandle(hipapi.IpcEventHandle(h))
	if err == nil {
		*out = events.add(e)
	}
	return err
}

// The values of hipMemAllocationHandleType that Linux has.
const handleNone, handleDescriptor = 0, 1

// give hands the program a descriptor of the file that a call has returned.
func give(out *int32, file *os.File, err error) error {
	if err == nil {
		*out, err = program.Give(file)
	}
	return err
}

// borrow calls use with a descriptor of the program's. Up to HIP 7.0 that is given by its
// address, and later as a number. No program has an address as low as a descriptor can be.
func borrow(descriptor address, use func(*os.File) error) error {
	const maxDescriptor = 1 << 20
	if descriptor > maxDescriptor && readable(descriptor.bytes(4)) {
		descriptor = address(*at[uint32](descriptor))
	}
	if descriptor == 0 || descriptor > math.MaxInt32 {
		return errInvalidValue
	}
	file, err := program.Duplicate(int32(descriptor))
	if err != nil {
		return errors.Join(errInvalidValue, err)
	}
	defer file.Close()
	return use(file)
}

// A descriptor says nothing of an offset, so the range must start where its dma-buf does.
func (t *thread) hipMemGetHandleForAddressRange(out *int32, p address, size int, kind uint32, flags uint64) error {
	const dmaBuf = 1
	d := t.device()
	base, whole, err := d.MemGetAddressRange(p.onDevice())
	if err != nil || size <= 0 || size > whole-int(p.onDevice()-base) || kind != dmaBuf || flags != 0 {
		return errInvalidValue
	}
	if memory, offset, err := d.MemRetain(p.onDevice()); err == nil {
		defer memory.Release() //nolint:errcheck // It has just been retained.
		if offset != 0 || size > memory.Size() {
			return errInvalidValue
		}
		file, err := memory.Export()
		return give(out, file, err)
	}
	buf, err := d.ExportDMABuf(p.onDevice(), hipapi.ExportWholeBlock)
	if err == nil && (buf.Offset != 0 || base != p.onDevice()) {
		err = errors.Join(errInvalidValue, buf.File.Close())
	}
	return give(out, buf.File, err)
}
