package hsa

import (
	"errors"
	"fmt"

	"github.com/rocgo/rocgo/kfd"
)

// A Region is a kind of memory.
type Region uint8

// The regions of an agent.
const (
	// VRAM is the GPU's own memory. Others see its kernels' stores after a
	// system-scope fence.
	VRAM Region = iota
	// VRAMFineGrained is VRAM in which running kernels can synchronise with peers,
	// through system-scope atomics and fences.
	VRAMFineGrained
	// VRAMUncached is VRAM that bypasses the GPU's L2.
	VRAMUncached
	// HostCoherent is ordinary pages, near the GPU, that every GPU reaches past its
	// caches, so that the CPU and running kernels see each other's stores.
	HostCoherent
	// HostNonCoherent is such pages that every GPU may cache. Stores cross
	// over only at system-scope fences.
	HostNonCoherent
	// Kernarg is system memory for one GPU's kernel arguments, which bypasses its caches.
	Kernarg
	// HostControl is like HostCoherent, but the driver's own pages. The kernel never moves
	// those, which would stop the queues, and gives out at most half of the system's memory.
	HostControl
	// HostCached is the driver's own pages for one GPU, which may cache them.
	HostCached
)

var regionFlags = [...]kfd.MemFlags{
	VRAM:            {Kind: kfd.MemVRAM},
	VRAMFineGrained: {Kind: kfd.MemVRAM, Coherent: true},
	VRAMUncached:    {Kind: kfd.MemVRAM, Coherent: true, Uncached: true},
	HostCoherent:    {Coherent: true, Uncached: true},
	HostNonCoherent: {},
	HostControl:     uncachedFlags,
	HostCached:      {Kind: kfd.MemGTT},
	Kernarg:         controlFlags, // the command processor fetches preloaded arguments
}

// IsHost reports whether the region is in system memory.
func (r Region) IsHost() bool { return r >= HostCoherent }

// Allocate returns at least size bytes, aligned to the largest power of two in size,
// up to 2 MiB. They can hold code. Host memory is zeroed, and VRAM may not be.
// After more than 1 MiB of VRAM, kernels may read on to the next multiple of 2 MiB.
func (a *Agent) Allocate(region Region, size uint64) (*Block, error) {
	if int(region) >= len(regionFlags) {
		return nil, fmt.Errorf("unknown memory region %d", region)
	}
	if region == HostCoherent || region == HostNonCoherent {
		return a.forHostMemory().allocatePages(size, a.flagsOf(region), a.numaNode)
	}
	if !region.IsHost() {
		return a.allocateVRAM(size, a.flagsOf(region))
	}
	return a.allocate(size, a.flagsOf(region), region == HostControl)
}

// AllocateByPolicy is like [Agent.Allocate] for [HostCoherent] or [HostNonCoherent], but
// the pages come from where the calling thread's NUMA policy says.
func (a *Agent) AllocateByPolicy(region Region, size uint64) (*Block, error) {
	if region != HostCoherent && region != HostNonCoherent {
		return nil, fmt.Errorf("memory region %d is not ordinary pages", region)
	}
	return a.allocatePages(size, a.flagsOf(region), -1)
}

func (a *Agent) allocatePages(size uint64, flags kfd.MemFlags, numaNode int) (*Block, error) {
	return a.newBlock(true, func(driver *kfd.Process) (*Block, error) {
		own, err := newAddresses(driver, size, 0)
		if err != nil {
			return nil, err
		}
		r := a.newUserRange(own.addr, own.size)
		r.own = own
		cpu, err := driver.MapShared(own.addr, own.size, numaNode)
		if err == nil {
			_, err = r.register(flags, own.addr, own.addr+kfd.Addr(own.size))
		}
		if err != nil {
			return nil, errors.Join(shortage(err, size), r.free())
		}
		return &Block{backing: r, addr: own.addr, size: own.size, cpu: cpu}, nil
	})
}

func (a *Agent) flagsOf(region Region) kfd.MemFlags {
	_, visible := a.node.VRAM()
	flags := regionFlags[region]
	flags.Writable, flags.Executable, flags.Public = true, true, visible && !region.IsHost()
	return flags
}

func (a *Agent) allocate(size uint64, flags kfd.MemFlags, everywhere bool) (*Block, error) {
	return a.newBlock(everywhere, func(driver *kfd.Process) (*Block, error) {
		m, err := newMapping(driver, a.gpu.GPU, max(size, 1), flags)
		if err != nil {
			return nil, err
		}
		return m.block(), nil
	})
}

// CouldHold reports whether a request would fit if nothing else were allocated, as far as that is known.
func (a *Agent) CouldHold(s *ShortageError) bool {
	total, _ := a.node.VRAM()
	return s.Size <= maxMappingSize && (!s.VRAM || s.Size <= total)
}
