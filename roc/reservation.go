package roc

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/internal/ordered"
	"github.com/rocgo/rocgo/kfd"
)

// ErrMapping is a request that does not fit what is mapped in a [Reservation].
var ErrMapping = errors.New("virtual memory")

// Rights is what a device may do with a mapping.
type Rights uint8

// The rights. Their values are those of a mask with one bit to read and one to write.
const (
	NoRights  Rights = 0
	ReadOnly  Rights = 1
	ReadWrite Rights = 3
)

// A Reservation is a range of addresses at which [Physical] memory can be mapped, in parts and with
// rights for each device. Its methods are safe for concurrent use.
type Reservation struct {
	memory    Memory
	addresses *hsa.Block

	mu     sync.Mutex
	placed ordered.Map[kfd.Addr, placement]
	peers  []*Device // those that Share has given all of it
}

// A placement is a part of some physical memory at its address.
type placement struct {
	addr         kfd.Addr
	offset, size uint64
	physical     *Physical
	rights       map[*Device]Rights
}

func (p *placement) end() kfd.Addr { return p.addr + kfd.Addr(p.size) }

// Reserve returns addresses with nothing behind them: whole pages, aligned to 0 or a power of two.
func (d *Device) Reserve(size, align uint64) (*Reservation, error) {
	block, err := d.agent.Reserve(size, align)
	if err != nil {
		return nil, err
	}
	r := &Reservation{addresses: block, placed: ordered.NewMap[kfd.Addr, placement]()}
	r.memory = Memory{device: d, addr: block.Addr(), size: block.Size(), reservation: r, foreign: true}
	return r, nil
}

// Span returns all of the addresses. A command may name only those that its device has rights to.
func (r *Reservation) Span() Span { return r.memory.Span() }

// locked runs body if a range is whole pages of the reservation.
func (r *Reservation) locked(addr kfd.Addr, size uint64, body func() error) error {
	m := &r.memory
	if _, err := m.Span().Slice(uint64(addr-m.addr), size); err != nil || size == 0 || (uint64(addr)|size)%PageSize() != 0 {
		return fmt.Errorf("%w: %d bytes at %#x are not whole pages of the %d reserved at %#x", ErrMapping, size, uint64(addr), m.size, uint64(m.addr))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.freed.Load() {
		return fmt.Errorf("%w: %#x", ErrFreed, uint64(addr))
	}
	return body()
}

// Map puts size bytes of physical memory, from offset on, at an address. No device has rights to them yet.
func (r *Reservation) Map(addr kfd.Addr, size uint64, physical *Physical, offset uint64) error {
	return r.locked(addr, size, func() error {
		if offset%PageSize() != 0 || offset > physical.size || size > physical.size-offset {
			return fmt.Errorf("%w: %d bytes at offset %d are not whole pages of the %d that there are", ErrMapping, size, int64(offset), physical.size)
		}
		if last := r.placed.AtOrBelow(addr + kfd.Addr(size-1)); last != nil && last.end() > addr {
			return fmt.Errorf("%w: memory is mapped at %#x already", ErrMapping, uint64(last.addr))
		}
		if err := physical.addMapping(); err != nil {
			return err
		}
		r.placed.Set(addr, &placement{addr, offset, size, physical, make(map[*Device]Rights)})
		return nil
	})
}

// Retain returns the memory that is mapped at an address, and the place of that address in it. The
// memory needs one more [Physical.Release].
func (r *Reservation) Retain(addr kfd.Addr) (physical *Physical, offset uint64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found, err := r.covering(addr, 1)
	if err != nil {
		return nil, 0, err
	}
	p := found[0]
	p.physical.mu.Lock()
	defer p.physical.mu.Unlock()
	p.physical.owners++
	return p.physical, p.offset + uint64(addr-p.addr), nil
}

// covering returns the placements that a range touches, which must leave no gap.
func (r *Reservation) covering(addr kfd.Addr, size uint64) (found []*placement, err error) {
	for next := addr; next < addr+kfd.Addr(size); next = found[len(found)-1].end() {
		p := r.placed.AtOrBelow(next)
		if p == nil || p.end() <= next {
			return nil, fmt.Errorf("%w: nothing is mapped at %#x", ErrMapping, uint64(next))
		}
		found = append(found, p)
	}
	return found, nil
}

// each calls visit for the placements that make up a range exactly.
func (r *Reservation) each(addr kfd.Addr, size uint64, visit func(*placement) error) error {
	return r.locked(addr, size, func() error {
		placements, err := r.covering(addr, size)
		if err != nil {
			return err
		}
		if placements[0].addr != addr || placements[len(placements)-1].end() != addr+kfd.Addr(size) {
			return fmt.Errorf("%w: %d bytes at %#x begin or end inside a mapping", ErrMapping, size, uint64(addr))
		}
		for _, p := range placements {
			if err := visit(p); err != nil {
				return err
			}
		}
		return nil
	})
}

// change is each, after a call of idle if any placement of the range is affected.
func (r *Reservation) change(addr kfd.Addr, size uint64, affected func(*placement) bool, idle func() error, apply func(*placement) error) error {
	mustWait := false
	err := r.each(addr, size, func(p *placement) error {
		mustWait = mustWait || affected(p)
		return nil
	})
	if err == nil && mustWait {
		err = idle()
	}
	if err != nil {
		return err
	}
	return r.each(addr, size, apply)
}

// SetRights says what a device may do with whole mappings. Before it changes rights that the
// device has, it calls idle, after which no work may use them.
func (r *Reservation) SetRights(d *Device, addr kfd.Addr, size uint64, rights Rights, idle func() error) error {
	changes := func(p *placement) bool { return p.rights[d] != NoRights && p.rights[d] != rights }
	return r.change(addr, size, changes, idle, func(p *placement) error { return p.setRights(d, rights) })
}

func (p *placement) setRights(d *Device, rights Rights) error {
	memory, owner := p.physical.memory, p.physical.device
	switch old := p.rights[d]; {
	case old == rights:
		return nil
	case old != NoRights:
		if err := memory.Unmap(d.agent, p.addr, p.size); err != nil {
			return err
		}
		delete(p.rights, d)
	case d != owner && !d.CanReach(owner):
		return fmt.Errorf("%w: device %d has no link to the memory of device %d", hsa.ErrNoPeerAccess, d.index, owner.index)
	}
	if rights == NoRights {
		return nil
	}
	if err := memory.Map(d.agent, p.addr, p.offset, p.size, rights == ReadWrite); err != nil {
		return err
	}
	p.rights[d] = rights
	if d != owner {
		d.noteSharing()
	}
	return nil
}

// Rights returns what a device may do with the mapping that contains an address.
func (r *Reservation) Rights(d *Device, addr kfd.Addr) (rights Rights, err error) {
	err = r.locked(addr-addr%kfd.Addr(PageSize()), PageSize(), func() error {
		placements, err := r.covering(addr, 1)
		if err == nil {
			rights = placements[0].rights[d]
		}
		return err
	})
	return rights, err
}

// Share lets a device read and write all that is mapped now.
func (r *Reservation) Share(d *Device) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for p := r.placed.AtOrAbove(0); p != nil; p = r.placed.AtOrAbove(p.end()) {
		if err := p.setRights(d, ReadWrite); err != nil {
			return err
		}
	}
	r.peers = append(r.peers, d)
	return nil
}

func (r *Reservation) isSharedWith(d *Device) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.peers, d)
}

// Resolve returns the part as the memory of a device that has rights to all of it: d if possible.
func (r *Reservation) Resolve(d *Device, part Span) (Span, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	placements, err := r.covering(part.addr, part.size)
	if err != nil {
		return Span{}, err
	}
	for _, user := range []*Device{d, placements[0].physical.device} {
		common, foreign := ReadWrite, false
		for _, p := range placements {
			common &= p.rights[user]
			foreign = foreign || !p.physical.memory.IsVRAMOf(user.agent)
		}
		if common != NoRights {
			memory := user.Given(part.addr, part.size, nil, common == ReadOnly)
			memory.foreign = foreign
			return memory.Span(), nil
		}
	}
	return Span{}, fmt.Errorf("%w: device %d has no access to the %d bytes at %#x; see MemSetAccess", ErrMapping, d.index, part.size, uint64(part.addr))
}

// Unmap ends whole mappings. If any device has rights to them it first calls idle, as [Reservation.SetRights] does.
func (r *Reservation) Unmap(addr kfd.Addr, size uint64, idle func() error) error {
	return r.change(addr, size, func(p *placement) bool { return len(p.rights) > 0 }, idle, r.remove)
}

func (r *Reservation) remove(p *placement) error {
	for user := range p.rights {
		if err := p.setRights(user, NoRights); err != nil {
			return err
		}
	}
	r.placed.Delete(p.addr)
	return p.physical.removeMapping()
}

// IsEmpty reports whether nothing is mapped.
func (r *Reservation) IsEmpty() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.placed.Len() == 0
}

// Free ends all mappings and gives the addresses back. No queued work may use them any more.
func (r *Reservation) Free() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.memory.freed.Swap(true) {
		return fmt.Errorf("%w: %#x", ErrFreed, uint64(r.memory.addr))
	}
	if r.memory.device.platform.system.HasLeakedQueues() {
		return nil // it stays in place until the platform closes
	}
	for p := r.placed.AtOrAbove(0); p != nil; p = r.placed.AtOrAbove(0) {
		if err := r.remove(p); err != nil {
			return err
		}
	}
	return r.addresses.Free()
}
