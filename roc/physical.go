package roc

import (
	"context"
	"fmt"
	"sync"

	"github.com/rocgo/rocgo/hsa"
)

// PageSize returns the unit of the sizes, offsets and addresses of virtual memory.
func PageSize() uint64 { return hsa.PageSize() }

// Physical is VRAM with no address, for [Reservation.Map]. Its methods are safe for concurrent use.
type Physical struct {
	device *Device
	memory *hsa.Physical
	size   uint64

	mu       sync.Mutex
	mappings int
	released bool
}

var errReleased = fmt.Errorf("%w: the physical memory has been released", ErrMapping)

// NewPhysical allocates whole pages, not cleared. Before KFD 1.15 it is unsupported.
func (d *Device) NewPhysical(size uint64) (*Physical, error) {
	p := &Physical{device: d, size: size}
	err := d.withReclaim(context.Background(), func() (err error) {
		p.memory, err = d.agent.AllocatePhysical(size)
		return err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Size returns the memory's size in bytes.
func (p *Physical) Size() uint64 { return p.size }

// Release gives the memory up. It lasts until its last mapping ends.
func (p *Physical) Release() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.released {
		return errReleased
	}
	p.released = true
	return p.freeIfUnused()
}

func (p *Physical) addMapping() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.released {
		return errReleased
	}
	p.mappings++
	return nil
}

func (p *Physical) removeMapping() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mappings--
	return p.freeIfUnused()
}

func (p *Physical) freeIfUnused() error {
	if !p.released || p.mappings > 0 {
		return nil
	}
	return p.memory.Free()
}
