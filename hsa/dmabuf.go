package hsa

import (
	"errors"
	"fmt"

	"github.com/rocgo/rocgo/kfd"
)

// ErrNotDMABuf is a descriptor that is not memory of an AMD GPU.
var ErrNotDMABuf = errors.New("the descriptor is no dma-buf of an AMD GPU")

// Export returns a dma-buf descriptor for all of the block, which the caller must
// close. Whoever has it keeps the memory alive.
func (b *Block) Export() (kfd.FD, error) {
	b.system.mu.Lock()
	defer b.system.mu.Unlock()
	m, ok := b.backing.(*mapping)
	if !ok {
		return kfd.NoFD, fmt.Errorf("%w: only memory that the driver allocated can be exported", errors.ErrUnsupported)
	}
	fd, err := m.driver.ExportDMABuf(m.object.Handle)
	if err == nil {
		b.exported.Store(true)
	}
	return fd, err
}

// Exported reports whether another process may have the block, so that it must
// not be put to any other use.
func (b *Block) Exported() bool { return b.exported.Load() }

// Import maps all of the memory behind a dma-buf descriptor, which the caller may
// then close. The CPU has no view of it. Another GPU's VRAM needs a path to it, or gives
// [ErrNoPeerAccess], and memory with a tiled layout is unsupported.
func (a *Agent) Import(fd kfd.FD) (*Block, error) {
	return a.newBlock(false, func(driver *kfd.Process) (*Block, error) {
		m := &mapping{driver: driver}
		size, err := m.describeImport(fd)
		if err == nil {
			err = a.createWithSlack(m, size, func() error { return m.importObject(fd) }, func() error { return noPath(m.mapOnGPU(a.node.GPUID)) })
		}
		if err != nil {
			return nil, err
		}
		return m.block(), nil
	})
}

// describeImport gives the mapping the owner and the kind of a dma-buf.
func (m *mapping) describeImport(fd kfd.FD) (size uint64, err error) {
	info, err := m.driver.DMABufInfo(fd)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrNotDMABuf, err)
	}
	// Only its owner gets the memory itself from the driver (amdgpu_gem_prime_import).
	if m.gpu, err = m.driver.AcquireOwner(info); err != nil {
		return 0, fmt.Errorf("the dma-buf's own GPU: %w", err)
	}
	swizzle, err := m.gpu.Swizzle(fd)
	if err == nil && swizzle != 0 {
		err = fmt.Errorf("%w: the dma-buf is tiled, in swizzle mode %d; its maker must ask for a linear layout", errors.ErrUnsupported, swizzle)
	}
	m.flags = kfd.MemFlags{Kind: info.Kind}
	return info.Size, err
}

func (m *mapping) importObject(fd kfd.FD) (err error) {
	m.object.Handle, err = m.gpu.ImportDMABuf(m.addr, fd)
	return err
}

// IsOwnVRAM reports whether the block is VRAM of the agent that made or imported it.
func (b *Block) IsOwnVRAM() bool {
	m, ok := b.backing.(*mapping)
	return ok && m.isVRAMOf(b.agent)
}

func (m *mapping) isVRAMOf(a *Agent) bool {
	return m.flags.Kind == kfd.MemVRAM && m.gpu.ID() == a.node.GPUID
}
