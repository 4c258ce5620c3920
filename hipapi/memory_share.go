package hipapi

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"os"

	"github.com/rocgo/rocgo/hipapi/internal/fdshare"
	"github.com/rocgo/rocgo/roc"
)

// An ExportScope says how much an export may expose. The driver shares only whole
// blocks, and small allocations are carved from one.
type ExportScope uint8

// The scopes of an export.
const (
	// ExportAllocation exposes no other allocation. It needs one of 2 MiB or more,
	// or one made with [MallocShareable] or by [Device.NewShareablePool].
	ExportAllocation ExportScope = iota
	// ExportWholeBlock takes any, and may expose 2 MiB of its neighbours, present
	// and future, to whoever gets the export.
	ExportWholeBlock
)

// A DMABuf is a range of GPU memory behind a dma-buf descriptor, by which other
// processes and APIs such as Vulkan share it.
type DMABuf struct {
	File         *os.File
	Offset, Size int
}

func (rt *Runtime) exportable(p DevicePtr, scope ExportScope) (*allocation, error) {
	a, _, err := rt.known(p)
	switch {
	case err != nil:
		return nil, err
	case scope > ExportWholeBlock:
		return nil, refuse(ErrInvalidValue, "unknown scope %d", scope)
	case a.kind != AllocationDevice && a.kind != AllocationAsync || a.isHost() || a.ownBuffer() == nil:
		return nil, refuse(ErrInvalidValue, "only device memory from Malloc or a pool can be exported, and %v is not", p)
	case scope == ExportAllocation && a.ownBuffer().SharesBlock():
		return nil, refuse(ErrInvalidValue, "the %d bytes at %v share a block with other allocations; allocate them with MallocShareable, or use ExportWholeBlock",
			a.Span.Size(), a)
	}
	return a, nil
}

// ExportDMABuf returns the allocation that contains p as a dma-buf. The caller
// closes the file. It keeps the memory alive, even past [Device.Free]. Linux has
// had the call since 6.4, and before that the error is [ErrNotSupported].
func (d *Device) ExportDMABuf(p DevicePtr, scope ExportScope) (buf DMABuf, err error) {
	err = d.call("ExportDMABuf", func() error {
		a, err := d.runtime.exportable(p, scope)
		if err != nil {
			return err
		}
		file, offset, err := a.ownBuffer().Export(true)
		if err == nil {
			buf = DMABuf{file, int(offset), int(a.Span.Size())}
		}
		return err
	})
	return buf, err
}

// ImportDMABuf maps memory of an AMD GPU on the device, until [Device.CloseImport].
// The caller may close the file at once. Another GPU's VRAM needs a link to that GPU, or
// gives [ErrPeerAccessUnsupported], and a tiled image gives [ErrNotSupported].
func (d *Device) ImportDMABuf(buf DMABuf) (p DevicePtr, err error) {
	err = d.call("ImportDMABuf", func() (err error) {
		p, err = d.importDMABuf(buf)
		return err
	})
	return p, err
}

func (d *Device) importDMABuf(buf DMABuf) (DevicePtr, error) {
	if buf.File == nil || buf.Offset < 0 || buf.Size <= 0 {
		return 0, refuse(ErrInvalidValue, "a dma-buf needs a file, an offset that is not negative, and a positive size")
	}
	a, err := d.allocate(buf.Size, &allocation{kind: AllocationExternal}, func() (*roc.Buffer, error) {
		return d.gpu.Import(buf.File, uint64(buf.Offset), uint64(buf.Size))
	})
	if err != nil {
		return 0, err
	}
	return a.ptr(), nil
}

// CloseImport waits as [Device.Free] does, and unmaps what [Device.ImportDMABuf] or
// [Device.IpcOpenMemHandle] has mapped. The memory stays its owner's.
func (d *Device) CloseImport(p DevicePtr) error {
	return d.callDespiteFault("CloseImport", func() error {
		a, _, err := d.runtime.known(p)
		if err != nil {
			return err
		}
		if a.kind != AllocationExternal || a.buffer() == nil {
			return refuse(ErrInvalidValue, "%v is not imported memory", p)
		}
		return a.retire(context.Background())
	})
}

// An IpcMemHandle names device memory to other processes of the same user, in the
// same network namespace. It is plain bytes, to be sent by any means, and is good
// until the memory is freed or its runtime closed.
type IpcMemHandle [64]byte

// ipcHandle is the start of an IpcMemHandle, in little-endian order.
type ipcHandle struct {
	Format [8]byte
	Name   fdshare.Name
	// The allocation within the dma-buf, and the pointer within the allocation.
	Offset, Size, Pointer uint64
}

var ipcFormat = [8]byte{'r', 'o', 'c', 'g', 'o', 0, 0, 1}

func parseHandle(bytes IpcMemHandle) (h ipcHandle, err error) {
	if _, err := binary.Decode(bytes[:], binary.LittleEndian, &h); err != nil {
		return h, err
	}
	if h.Format != ipcFormat || h.Offset > math.MaxInt || h.Size > math.MaxInt || h.Pointer >= h.Size {
		return h, refuse(ErrInvalidValue, "the handle is damaged, or is not from IpcGetMemHandle of this library")
	}
	return h, nil
}

// IpcGetMemHandle returns a handle by which another process can map the allocation
// that contains p. It needs what [Device.ExportDMABuf] needs.
func (d *Device) IpcGetMemHandle(p DevicePtr, scope ExportScope) (handle IpcMemHandle, err error) {
	err = d.call("IpcGetMemHandle", func() error {
		a, err := d.runtime.exportable(p, scope)
		if err != nil {
			return err
		}
		o, err := d.runtime.exports.offer(a)
		if err == nil {
			_, err = binary.Encode(handle[:], binary.LittleEndian, ipcHandle{ipcFormat, o.Name, o.offset, a.Span.Size(), uint64(p - a.ptr())})
		}
		return err
	})
	return handle, err
}

// IpcOpenMemHandle maps the memory of another process, until [Device.CloseImport],
// and returns what corresponds to the pointer that the handle was made of. The
// processes order their work themselves, by synchronising and then telling each other.
func (d *Device) IpcOpenMemHandle(handle IpcMemHandle) (DevicePtr, error) {
	return d.ipcOpen(handle, fdshare.Fetch)
}

// IpcOpenAnyMemHandle is like [Device.IpcOpenMemHandle], but also takes a handle of this process,
// whose memory it maps a second time.
func (d *Device) IpcOpenAnyMemHandle(handle IpcMemHandle) (DevicePtr, error) {
	return d.ipcOpen(handle, fdshare.FetchAny)
}

func (d *Device) ipcOpen(handle IpcMemHandle, fetch func(fdshare.Name) (*os.File, error)) (p DevicePtr, err error) {
	err = d.call("IpcOpenMemHandle", func() error {
		h, err := parseHandle(handle)
		if err != nil {
			return err
		}
		file, err := fetch(h.Name)
		if err != nil {
			return fetchError(err)
		}
		defer file.Close()
		base, err := d.importDMABuf(DMABuf{file, int(h.Offset), int(h.Size)})
		if err == nil {
			p = base.Add(int(h.Pointer))
		}
		return err
	})
	return p, err
}

func fetchError(err error) error {
	switch {
	case errors.Is(err, fdshare.ErrOwnOffer):
		return refuse(ErrInvalidContext, "%w", err)
	case errors.Is(err, fdshare.ErrGone), errors.Is(err, fdshare.ErrOtherUser):
		return refuse(ErrInvalidHandle, "%w", err)
	}
	return err
}
