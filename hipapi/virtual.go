package hipapi

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/rocgo/rocgo/internal/ordered"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

// MemGranularity returns the unit of the sizes, offsets and addresses of virtual memory.
func MemGranularity() int { return int(hsa.PageSize()) }

func wholePages(n int) bool { return n >= 0 && n%MemGranularity() == 0 }

// PhysicalMemory is device memory with no address, for [Device.MemMap].
type PhysicalMemory struct {
	device *Device
	memory *hsa.Physical
	size   int

	mu       sync.Mutex
	mappings int
	released bool
}

// MemCreate allocates physical memory, not cleared. It needs KFD 1.15, which is
// Linux 6.8: see [Properties].
func (d *Device) MemCreate(size int) (p *PhysicalMemory, err error) {
	err = d.call("MemCreate", func() error {
		if size == 0 || !wholePages(size) {
			return refuse(ErrInvalidValue, "the size %d is not a positive multiple of %d", size, MemGranularity())
		}
		memory, err := d.gpu.NewPhysical(uint64(size))
		if err == nil {
			p = &PhysicalMemory{device: d, memory: memory, size: size}
		}
		return err
	})
	return p, err
}

// Release gives the memory up. It lasts until its last mapping ends.
func (p *PhysicalMemory) Release() error {
	if p == nil {
		return (*Device)(nil).call("PhysicalMemory.Release", nil)
	}
	return p.device.callDespiteFault("PhysicalMemory.Release", func() error { return p.change(0) })
}

// change counts a new mapping (1), an ended one (-1), or the release (0).
func (p *PhysicalMemory) change(mappings int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.released && mappings >= 0 {
		return refuse(ErrInvalidValue, "the physical memory has been released")
	}
	p.mappings += mappings
	if p.released = p.released || mappings == 0; p.released && p.mappings == 0 {
		return p.memory.Free()
	}
	return nil
}

// addressRange is reserved addresses and what is mapped in them.
type addressRange struct {
	block *hsa.Block

	mu       sync.Mutex
	mappings ordered.Map[DevicePtr, virtualMapping]
	freed    bool
}

type virtualMapping struct {
	addr         DevicePtr
	offset, size int
	physical     *PhysicalMemory
	access       map[*Device]MemAccess
}

func (m *virtualMapping) end() DevicePtr { return m.addr.Add(m.size) }

// MemAddressReserve returns addresses with no memory behind them. align is 0 or a
// power of two. As in HIP, a size that is no whole number of pages is [ErrOutOfMemory].
func (d *Device) MemAddressReserve(size, align int) (p DevicePtr, err error) {
	err = d.call("MemAddressReserve", func() error {
		switch {
		case size == 0 || !wholePages(size):
			return refuse(ErrOutOfMemory, "the size %d is not a positive multiple of %d", size, MemGranularity())
		case align < 0 || align&(align-1) != 0:
			return refuse(ErrInvalidValue, "the alignment %d is not a power of two", align)
		}
		block, err := d.agent.Reserve(uint64(size), uint64(align))
		if err != nil {
			return err
		}
		span := d.gpu.Given(block.Addr(), block.Size(), nil, false).Span()
		virtual := &addressRange{block: block, mappings: ordered.NewMap[DevicePtr, virtualMapping](cmp.Less)}
		d.runtime.allocations.add(&allocation{device: d, span: span, kind: AllocationExternal, virtual: virtual})
		p = DevicePtr(block.Addr())
		return nil
	})
	return p, err
}

// withRange runs body under the lock of the reservation that holds a range.
func (d *Device) withRange(p DevicePtr, size int, body func(*allocation) error) error {
	a, _, err := d.runtime.known(p)
	switch {
	case err != nil:
		return err
	case a.virtual == nil:
		return refuse(ErrInvalidValue, "%v is not from MemAddressReserve", p)
	case size == 0 || !wholePages(size) || !wholePages(int(p-a.ptr())) || DevicePtr(size) > a.end()-p:
		return refuse(ErrInvalidValue, "%d bytes at %v are not whole pages of the %d reserved at %v", size, p, a.span.Size(), a.ptr())
	}
	a.virtual.mu.Lock()
	defer a.virtual.mu.Unlock()
	if a.virtual.freed {
		return refuse(ErrInvalidValue, "%v has been freed", p)
	}
	return body(a)
}

// MemAddressFree gives back all of a reservation, in which nothing is mapped.
func (d *Device) MemAddressFree(p DevicePtr) error {
	return d.callDespiteFault("MemAddressFree", func() error {
		return d.withRange(p, MemGranularity(), func(a *allocation) error {
			if p != a.ptr() || a.virtual.mappings.Len() > 0 {
				return refuse(ErrInvalidValue, "%v is not the start of a reservation, or memory is still mapped there", p)
			}
			a.virtual.freed = true
			return errors.Join(a.claim(), a.virtual.block.Free())
		})
	})
}

// MemMap puts size bytes of physical memory, from offset on, at reserved addresses.
// No device can use them before [Device.MemSetAccess].
func (d *Device) MemMap(p DevicePtr, size int, physical *PhysicalMemory, offset int) error {
	return d.call("MemMap", func() error {
		return d.withRange(p, size, func(a *allocation) error {
			switch last := a.virtual.mappings.AtOrBelow(p.Add(size - 1)); {
			case physical == nil || physical.device == nil || physical.device.runtime != d.runtime:
				return refuse(ErrInvalidValue, "the physical memory is nil or of another runtime")
			case !wholePages(offset) || size > physical.size-offset:
				return refuse(ErrInvalidValue, "%d bytes at offset %d are not whole pages of the %d that there are", size, offset, physical.size)
			case last != nil && last.end() > p:
				return refuse(ErrInvalidValue, "memory is mapped at %v already", last.addr)
			}
			err := physical.change(1)
			if err == nil {
				a.virtual.mappings.Set(p, &virtualMapping{p, offset, size, physical, make(map[*Device]MemAccess)})
			}
			return err
		})
	})
}

// covering returns the mappings that a range touches, which must leave no gap.
func (r *addressRange) covering(p DevicePtr, size int) (found []*virtualMapping, err error) {
	for next := p; next < p.Add(size); next = found[len(found)-1].end() {
		m := r.mappings.AtOrBelow(next)
		if m == nil || m.end() <= next {
			return nil, refuse(ErrInvalidValue, "nothing is mapped at %v", next)
		}
		found = append(found, m)
	}
	return found, nil
}

// eachMapping calls visit for the mappings that make up a range exactly.
func (d *Device) eachMapping(p DevicePtr, size int, visit func(*addressRange, *virtualMapping) error) error {
	return d.withRange(p, size, func(a *allocation) error {
		mappings, err := a.virtual.covering(p, size)
		if err != nil {
			return err
		}
		if mappings[0].addr != p || mappings[len(mappings)-1].end() != p.Add(size) {
			return refuse(ErrInvalidValue, "%d bytes at %v begin or end inside a mapping", size, p)
		}
		for _, m := range mappings {
			if err := visit(a.virtual, m); err != nil {
				return err
			}
		}
		return nil
	})
}

// changeMappings is eachMapping after a wait for all work, which is skipped if the
// change affects no device's access.
func (d *Device) changeMappings(p DevicePtr, size int, affected func(*Device, MemAccess) bool, change func(*addressRange, *virtualMapping) error) error {
	used := false
	err := d.eachMapping(p, size, func(_ *addressRange, m *virtualMapping) error {
		for user, access := range m.access {
			used = used || affected(user, access)
		}
		return nil
	})
	if err == nil && used {
		// Any device's copy may pass through one that has access.
		err = d.runtime.quiesce(context.Background(), everyDevice, false)
	}
	if err != nil {
		return err
	}
	return d.eachMapping(p, size, change)
}

// MemSetAccess says what this device may do with whole mappings: nothing, read, or
// read and write. Granting access does not wait, so memory can grow under running
// kernels. Changing it waits as [Device.Free] does.
func (d *Device) MemSetAccess(p DevicePtr, size int, access MemAccess) error {
	return d.call("MemSetAccess", func() error {
		if access == MemAccessWrite || access > MemAccessReadWrite {
			return refuse(ErrInvalidValue, "a GPU cannot be given the access %d", access)
		}
		changes := func(user *Device, old MemAccess) bool { return user == d && old != access }
		return d.changeMappings(p, size, changes, func(_ *addressRange, m *virtualMapping) error { return m.setAccess(d, access) })
	})
}

func (m *virtualMapping) setAccess(d *Device, access MemAccess) error {
	memory, owner := m.physical.memory, m.physical.device
	switch old := m.access[d]; {
	case old == access:
		return nil
	case old != MemAccessNone:
		if err := memory.Unmap(d.agent, m.addr.addr(), uint64(m.size)); err != nil {
			return err
		}
		delete(m.access, d)
	case d != owner && !d.agent.CanReach(owner.agent):
		return refuse(ErrPeerAccessUnsupported, "device %d has no link to the memory of device %d", d.index, owner.index)
	}
	if access == MemAccessNone {
		return nil
	}
	if err := memory.Map(d.agent, m.addr.addr(), uint64(m.offset), uint64(m.size), access == MemAccessReadWrite); err != nil {
		return err
	}
	if m.access[d] = access; d != owner {
		d.gpu.NoteSharing()
	}
	return nil
}

// MemGetAccess returns what this device may do with the mapping that contains p.
func (d *Device) MemGetAccess(p DevicePtr) (access MemAccess, err error) {
	err = d.call("MemGetAccess", func() error {
		page := MemGranularity()
		return d.withRange(p-p%DevicePtr(page), page, func(a *allocation) error {
			mappings, err := a.virtual.covering(p, 1)
			if err == nil {
				access = mappings[0].access[d]
			}
			return err
		})
	})
	return access, err
}

// MemUnmap waits as [Device.Free] does, and ends whole mappings.
func (d *Device) MemUnmap(p DevicePtr, size int) error {
	return d.callDespiteFault("MemUnmap", func() error {
		return d.changeMappings(p, size, func(*Device, MemAccess) bool { return true }, func(r *addressRange, m *virtualMapping) error {
			for user := range m.access {
				if err := m.setAccess(user, MemAccessNone); err != nil {
					return err
				}
			}
			r.mappings.Delete(m.addr)
			return m.physical.change(-1)
		})
	})
}

// accessible returns a range as the memory of a device that has access to all of
// it: d if possible.
func (r *addressRange) accessible(d *Device, p DevicePtr, size int) (roc.Span, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	mappings, err := r.covering(p, size)
	if err != nil {
		return roc.Span{}, err
	}
	for _, user := range []*Device{d, mappings[0].physical.device} {
		common := MemAccessReadWrite
		for _, m := range mappings {
			common &= m.access[user]
		}
		if common != MemAccessNone {
			return user.gpu.Given(p.addr(), uint64(size), nil, common == MemAccessRead).Span(), nil
		}
	}
	return roc.Span{}, refuse(ErrInvalidValue, "device %d has no access to the %d bytes at %v; see MemSetAccess", d.index, size, p)
}
