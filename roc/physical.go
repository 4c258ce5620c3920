package roc

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/rocgo/rocgo/hsa"
)

// PageSize returns the unit of the sizes, offsets and addresses of virtual memory.
func PageSize() uint64 { return hsa.PageSize() }

// Physical is VRAM with no address, for [Reservation.Map]. Its methods are safe for concurrent use.
type Physical struct {
	// Handle is for the floor above, which may want its own back from [Reservation.Retain].
	Handle any

	device *Device
	memory *hsa.Physical
	size   uint64

	mu       sync.Mutex
	mappings int
	owners   int
}

var errReleased = fmt.Errorf("%w: the physical memory has been released", ErrMapping)

// NewPhysical allocates whole pages, not cleared. Before KFD 1.15 it is unsupported.
func (d *Device) NewPhysical(size uint64) (*Physical, error) {
	p := &Physical{device: d, size: size, owners: 1}
	err := d.withReclaim(context.Background(), func() (err error) {
		p.memory, err = d.agent.AllocatePhysical(size)
		return err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// ImportPhysical returns the memory behind a dma-buf, which the caller may then close.
func (d *Device) ImportPhysical(file *os.File) (*Physical, error) {
	memory, err := importFile(file, d.agent.ImportPhysical)
	if err != nil {
		return nil, err
	}
	p := &Physical{device: d, memory: memory, size: memory.Size(), owners: 1}
	if i := slices.IndexFunc(d.platform.devices, func(owner *Device) bool { return owner.Node().GPUID == memory.Owner() }); i >= 0 {
		p.device = d.platform.devices[i]
	} else {
		d.noteSharing()
	}
	return p, nil
}

// Export returns a dma-buf, which the caller must close.
func (p *Physical) Export() (*os.File, error) {
	fd, err := p.memory.Export()
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "dma-buf"), nil
}

// Device returns the one whose memory it is, or that has imported it from a hidden one.
func (p *Physical) Device() *Device { return p.device }

// Size returns the memory's size in bytes.
func (p *Physical) Size() uint64 { return p.size }

// Release gives the memory up. It lasts until its last mapping ends.
func (p *Physical) Release() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.owners == 0 {
		return errReleased
	}
	p.owners--
	return p.freeIfUnused()
}

func (p *Physical) addMapping() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.owners == 0 {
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
	if p.owners > 0 || p.mappings > 0 {
		return nil
	}
	return p.memory.Free()
}
