package hsa

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rocgo/rocgo/kfd"
)

// PageSize returns the unit of virtual memory.
func PageSize() uint64 { return pageSize }

// addresses is a reserved range with nothing of the driver's behind it.
type addresses struct {
	driver *kfd.Process
	addr   kfd.Addr
	size   uint64
	freed  bool
}

func newAddresses(driver *kfd.Process, size, align uint64) (r *addresses, err error) {
	r = &addresses{driver: driver}
	r.addr, r.size, err = reserve(driver, max(size, 1), align)
	return r, err
}

func (r *addresses) block() *Block { return &Block{backing: r, addr: r.addr, size: r.size} }

func (r *addresses) mapOnGPU(kfd.GPUID) error { return errors.ErrUnsupported }

func (r *addresses) isOnGPU(kfd.GPUID) bool { return false }

func (r *addresses) free() error {
	if r.freed {
		return nil
	}
	err := r.driver.Unreserve(r.addr, r.size)
	r.freed = err == nil
	return err
}

// Reserve returns a block that is only addresses, for [Physical.Map]. align is 0
// or a power of two.
func (a *Agent) Reserve(size, align uint64) (*Block, error) {
	return a.newBlock(false, func(driver *kfd.Process) (*Block, error) {
		r, err := newAddresses(driver, size, align)
		return r.block(), err
	})
}

// Physical is VRAM without an address, which can be mapped in parts and in several
// places. As in ROCr it goes through the render nodes, since the compute driver
// maps an object only whole, once and with the rights it was made with. Its
// methods are safe for concurrent use.
type Physical struct {
	block   *Block
	memory  *mapping
	handles map[*kfd.GPU]kfd.GEMHandle
}

// AllocatePhysical returns size bytes, a whole number of pages, which the caller ends
// with [Physical.Free]. It is unsupported without [kfd.FeatureGEM].
func (a *Agent) AllocatePhysical(size uint64) (*Physical, error) {
	return a.newPhysical(func(m *mapping) error {
		m.gpu, m.flags = a.gpu.GPU, a.flagsOf(VRAM)
		_, err := m.create(size, m.allocate)
		return err
	})
}

// ImportPhysical is like [Agent.AllocatePhysical] for the memory behind a dma-buf descriptor, which
// the caller may then close.
func (a *Agent) ImportPhysical(fd kfd.FD) (*Physical, error) {
	return a.newPhysical(func(m *mapping) error {
		size, err := m.describeImport(fd)
		if err == nil {
			_, err = m.create(size, func() error { return m.importObject(fd) })
		}
		return err
	})
}

// Export returns a dma-buf descriptor, which the caller must close.
func (p *Physical) Export() (kfd.FD, error) {
	p.block.system.mu.Lock()
	defer p.block.system.mu.Unlock()
	if p.memory.object.Handle == 0 {
		return kfd.NoFD, errPhysicalFreed
	}
	return p.memory.driver.ExportDMABuf(p.memory.object.Handle)
}

var errPhysicalFreed = fmt.Errorf("the physical memory is freed: %w", ErrClosed)

// Size returns the memory's bytes.
func (p *Physical) Size() uint64 { return p.block.size }

// Owner returns the GPU whose memory it is.
func (p *Physical) Owner() kfd.GPUID { return p.memory.gpu.ID() }

// IsVRAMOf reports whether the memory is an agent's own. An import may be a peer's or the host's.
func (p *Physical) IsVRAMOf(a *Agent) bool { return p.memory.isVRAMOf(a) }

func (a *Agent) newPhysical(create func(*mapping) error) (*Physical, error) {
	if version := a.DriverVersion(); !version.Has(kfd.FeatureGEM) {
		return nil, fmt.Errorf("%w: virtual memory management needs KFD 1.15, and the driver has %v", errors.ErrUnsupported, version)
	}
	p := &Physical{handles: make(map[*kfd.GPU]kfd.GEMHandle)}
	var err error
	p.block, err = a.newBlock(false, func(driver *kfd.Process) (*Block, error) {
		p.memory = &mapping{driver: driver}
		err := create(p.memory)
		return &Block{backing: p, size: p.memory.size}, err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Map lets an agent reach size bytes from offset on at reserved addresses. All
// three are whole pages, and work can use them once it returns.
func (p *Physical) Map(a *Agent, addr kfd.Addr, offset, size uint64, writable bool) error {
	if err := p.withHandle(a, func(h kfd.GEMHandle) error { return a.gpu.MapGEM(h, addr, offset, size, writable) }); err != nil {
		return err
	}
	// Mapping any memory waits for the page tables and the TLB, which MapGEM does not.
	page, err := a.allocate(pageSize, uncachedFlags, false)
	if err != nil {
		return errors.Join(err, p.Unmap(a, addr, size))
	}
	return page.Free()
}

// Unmap undoes one [Physical.Map]. No queued work may use it any more.
func (p *Physical) Unmap(a *Agent, addr kfd.Addr, size uint64) error {
	if a.MemoryErr() != nil {
		return nil //nolint:nilerr // The GPU's page tables are gone.
	}
	return p.withHandle(a, func(h kfd.GEMHandle) error { return a.gpu.UnmapGEM(h, addr, size) })
}

func (p *Physical) withHandle(a *Agent, use func(kfd.GEMHandle) error) (err error) {
	if err := a.start(); err != nil {
		return err
	}
	a.system.mu.Lock()
	defer a.system.mu.Unlock()
	if p.memory.object.Handle == 0 {
		return errPhysicalFreed
	}
	h, ok := p.handles[a.gpu.GPU]
	if !ok {
		if h, err = p.open(a); err != nil {
			return err
		}
	}
	return use(h)
}

// open needs a descriptor only for the moment, so their limit does not bound the pieces.
func (p *Physical) open(a *Agent) (kfd.GEMHandle, error) {
	driver := p.memory.driver
	if a.node.GPUID != p.Owner() && a.sharesHiveWith(p.Owner()) && !driver.OpensGEMOverXGMI() {
		return 0, fmt.Errorf("%w: Linux's driver of KFD %v cannot map virtual memory over xGMI", ErrNoPeerAccess, driver.Version())
	}
	fd, err := driver.ExportDMABuf(p.memory.object.Handle)
	if err != nil {
		return 0, err
	}
	h, err := a.gpu.OpenGEM(fd)
	if err == nil {
		p.handles[a.gpu.GPU] = h
	}
	return h, errors.Join(err, driver.CloseFD(fd))
}

// sharesHiveWith takes a GPU that is hidden for one of the agent's hive.
func (a *Agent) sharesHiveWith(gpu kfd.GPUID) bool {
	return a.node.HiveID != 0 && !slices.ContainsFunc(a.system.agents, func(other *Agent) bool {
		return other.node.GPUID == gpu && other.node.HiveID != a.node.HiveID
	})
}

// Free ends all mappings and returns the memory.
func (p *Physical) Free() error { return p.block.Free() }

func (p *Physical) mapOnGPU(kfd.GPUID) error { return errors.ErrUnsupported }

func (p *Physical) isOnGPU(kfd.GPUID) bool { return false }

func (p *Physical) free() error {
	for gpu, h := range p.handles {
		if err := gpu.CloseGEM(h); err != nil {
			return err
		}
		delete(p.handles, gpu)
	}
	return p.memory.free()
}
