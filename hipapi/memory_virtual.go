package hipapi

import (
	"context"
	"errors"
	"os"

	"github.com/rocgo/rocgo/roc"
)

// MemGranularity returns the unit of the sizes, offsets and addresses of virtual memory.
func MemGranularity() int { return int(roc.PageSize()) }

func wholePages(n int) bool { return n > 0 && n%MemGranularity() == 0 }

// PhysicalMemory is device memory with no address, for [Device.MemMap].
type PhysicalMemory struct {
	device *Device
	memory *roc.Physical
}

// MemCreate allocates physical memory, not cleared. It needs KFD 1.15, which is
// Linux 6.8: see [Properties].
func (d *Device) MemCreate(size int) (p *PhysicalMemory, err error) {
	err = d.call("MemCreate", func() error {
		if !wholePages(size) {
			return refuse(ErrInvalidValue, "the size %d is not a positive multiple of %d", size, MemGranularity())
		}
		memory, err := d.gpu.NewPhysical(uint64(size))
		if err == nil {
			p = d.runtime.adoptPhysical(memory)
		}
		return err
	})
	return p, err
}

func (rt *Runtime) adoptPhysical(memory *roc.Physical) *PhysicalMemory {
	p := &PhysicalMemory{rt.deviceOf(memory.Device()), memory}
	memory.Handle = p
	return p
}

// Device returns the device whose memory it is.
func (p *PhysicalMemory) Device() *Device {
	if p == nil {
		return nil
	}
	return p.device
}

// Size returns the memory's bytes.
func (p *PhysicalMemory) Size() int {
	if p.Device() == nil {
		return 0
	}
	return int(p.memory.Size())
}

// Release gives the memory up. It lasts until its last mapping ends.
func (p *PhysicalMemory) Release() error {
	return p.Device().callDespiteFault("PhysicalMemory.Release", func() error { return p.memory.Release() })
}

// Export returns a dma-buf for [Device.ImportPhysical] in another process. The caller closes the
// file, which keeps the memory alive.
func (p *PhysicalMemory) Export() (file *os.File, err error) {
	err = p.Device().call("PhysicalMemory.Export", func() (err error) {
		file, err = p.memory.Export()
		return err
	})
	return file, err
}

// ImportPhysical returns the memory behind a dma-buf of an AMD GPU. The caller may close the file at once.
func (d *Device) ImportPhysical(file *os.File) (p *PhysicalMemory, err error) {
	err = d.call("ImportPhysical", func() error {
		memory, err := d.gpu.ImportPhysical(file)
		if err == nil {
			p = d.runtime.adoptPhysical(memory)
		}
		return err
	})
	return p, err
}

// MemRetain returns the physical memory that is mapped at p, and the offset of p in it. The memory
// then needs one more [PhysicalMemory.Release].
func (d *Device) MemRetain(p DevicePtr) (physical *PhysicalMemory, offset int, err error) {
	err = d.callDespiteFault("MemRetain", func() error {
		return d.withReservation(p, func(_ *allocation, r *roc.Reservation) error {
			memory, at, err := r.Retain(p.addr())
			if err == nil {
				physical, offset = memory.Handle.(*PhysicalMemory), int(at)
			}
			return err
		})
	})
	return physical, offset, err
}

// MemAddressReserve returns addresses with no memory behind them. align is 0 or a
// power of two. As in HIP, a size that is no whole number of pages is [ErrOutOfMemory].
func (d *Device) MemAddressReserve(size, align int) (p DevicePtr, err error) {
	err = d.call("MemAddressReserve", func() error {
		switch {
		case !wholePages(size):
			return refuse(ErrOutOfMemory, "the size %d is not a positive multiple of %d", size, MemGranularity())
		case align < 0 || align&(align-1) != 0:
			return refuse(ErrInvalidValue, "the alignment %d is not a power of two", align)
		}
		r, err := d.gpu.Reserve(uint64(size), uint64(align))
		if err == nil {
			p = d.newAllocation(AllocationExternal, r, r.Span()).enter().ptr()
		}
		return err
	})
	return p, err
}

// withReservation runs body on the reservation that contains p.
func (d *Device) withReservation(p DevicePtr, body func(*allocation, *roc.Reservation) error) error {
	a, _, err := d.runtime.known(p)
	switch {
	case err != nil:
		return err
	case a.reservation() == nil:
		return refuse(ErrInvalidValue, "%v is not from MemAddressReserve", p)
	}
	return body(a, a.reservation())
}

// MemAddressFree gives back all of a reservation, in which nothing is mapped.
func (d *Device) MemAddressFree(p DevicePtr) error {
	return d.callDespiteFault("MemAddressFree", func() error {
		return d.withReservation(p, func(a *allocation, r *roc.Reservation) error {
			if p != a.ptr() || !r.IsEmpty() {
				return refuse(ErrInvalidValue, "%v is not the start of a reservation, or memory is still mapped there", p)
			}
			return errors.Join(a.claim(), r.Free())
		})
	})
}

// MemMap puts size bytes of physical memory, from offset on, at reserved addresses.
// No device can use them before [Device.MemSetAccess].
func (d *Device) MemMap(p DevicePtr, size int, physical *PhysicalMemory, offset int) error {
	return d.call("MemMap", func() error {
		return d.withReservation(p, func(_ *allocation, r *roc.Reservation) error {
			if physical == nil || physical.device == nil || physical.device.runtime != d.runtime {
				return refuse(ErrInvalidValue, "the physical memory is nil or of another runtime")
			}
			return r.Map(p.addr(), uint64(size), physical.memory, uint64(offset))
		})
	})
}

// awaitAllWork comes before a device loses access: any device's copy may pass through one that has it.
func (rt *Runtime) awaitAllWork() error { return rt.quiesce(context.Background(), everyDevice, false) }

// MemSetAccess says what this device may do with whole mappings: nothing, read, or
// read and write. Granting access does not wait, so memory can grow under running
// kernels. Changing it waits as [Device.Free] does.
func (d *Device) MemSetAccess(p DevicePtr, size int, access MemAccess) error {
	return d.call("MemSetAccess", func() error {
		if access == MemAccessWrite || access > MemAccessReadWrite {
			return refuse(ErrInvalidValue, "a GPU cannot be given the access %d", access)
		}
		return d.withReservation(p, func(_ *allocation, r *roc.Reservation) error {
			return r.SetRights(d.gpu, p.addr(), uint64(size), roc.Rights(access), d.runtime.awaitAllWork)
		})
	})
}

// MemGetAccess returns what this device may do with the mapping that contains p.
func (d *Device) MemGetAccess(p DevicePtr) (access MemAccess, err error) {
	err = d.call("MemGetAccess", func() error {
		return d.withReservation(p, func(_ *allocation, r *roc.Reservation) error {
			rights, err := r.Rights(d.gpu, p.addr())
			access = MemAccess(rights)
			return err
		})
	})
	return access, err
}

// MemUnmap waits as [Device.Free] does, and ends whole mappings.
func (d *Device) MemUnmap(p DevicePtr, size int) error {
	return d.callDespiteFault("MemUnmap", func() error {
		return d.withReservation(p, func(_ *allocation, r *roc.Reservation) error {
			return r.Unmap(p.addr(), uint64(size), d.runtime.awaitAllWork)
		})
	})
}
