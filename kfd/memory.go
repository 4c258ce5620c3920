package kfd

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

// MemKind says where memory lies.
type MemKind uint8

// The kinds of memory. The zero value is none of them.
const (
	MemVRAM MemKind = iota + 1 // the GPU's own
	MemGTT                     // host pages that the kernel owns
)

// MemFlags describes an allocation. With only a Kind, a GPU can read it and may
// cache it.
type MemFlags struct {
	Kind MemKind

	Writable    bool // a GPU may store to it
	Executable  bool // a GPU may fetch code or packets from it
	Public      bool // VRAM that the CPU can map; needs a large BAR
	Coherent    bool // fine-grained; on some GPUs still cached in L2
	Uncached    bool // bypasses the GPU's L2
	ExtCoherent bool // atomics have system scope across devices
	Contiguous  bool // one physical range; needs FeatureContiguous
}

var memKindBits = map[MemKind]uint32{
	MemVRAM: uapi.KFD_IOC_ALLOC_MEM_FLAGS_VRAM,
	MemGTT:  uapi.KFD_IOC_ALLOC_MEM_FLAGS_GTT,
}

// bits leaves out the kind. No caller could use another kind than it asked for.
func (f MemFlags) bits() uint32 {
	return uapi.KFD_IOC_ALLOC_MEM_FLAGS_NO_SUBSTITUTE |
		flag(f.Writable)*uapi.KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE |
		flag(f.Executable)*uapi.KFD_IOC_ALLOC_MEM_FLAGS_EXECUTABLE |
		flag(f.Public)*uapi.KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC |
		flag(f.Coherent)*uapi.KFD_IOC_ALLOC_MEM_FLAGS_COHERENT |
		flag(f.Uncached)*uapi.KFD_IOC_ALLOC_MEM_FLAGS_UNCACHED |
		flag(f.ExtCoherent)*uapi.KFD_IOC_ALLOC_MEM_FLAGS_EXT_COHERENT |
		flag(f.Contiguous)*uapi.KFD_IOC_ALLOC_MEM_FLAGS_CONTIGUOUS
}

// MemHandle names an allocation.
type MemHandle uint64

// An Allocation is memory that no GPU reaches before [Process.MapMemory], not
// even its owner, and that the CPU reaches only after [GPU.MapCPU].
type Allocation struct {
	Handle     MemHandle
	MmapOffset uint64 // for GPU.MapCPU
}

// AllocMemory allocates VRAM or GTT for the addresses from addr on, which come
// from [Process.Reserve]. The size is whole pages. The caller ends the allocation
// with [Process.FreeMemory].
func (g *GPU) AllocMemory(addr Addr, size uint64, flags MemFlags) (Allocation, error) {
	kind, ok := memKindBits[flags.Kind]
	if !ok {
		return Allocation{}, fmt.Errorf("kfd: the kind of memory must be MemVRAM or MemGTT, and is %d", flags.Kind)
	}
	if flags.Contiguous {
		if err := g.p.version.require(FeatureContiguous, "contiguous memory"); err != nil {
			return Allocation{}, err
		}
	}
	return g.alloc(addr, size, kind|flags.bits(), 0)
}

// AllocUserMemory makes an allocation, for the GPU addresses from addr on, of
// the writable pages that the CPU has at host. All three are multiples of the
// page size, and flags has no Kind.
//
// The pages are not locked: unmapping or discarding one before
// [Process.FreeMemory] stops all the queues of the process.
func (g *GPU) AllocUserMemory(addr Addr, size uint64, host Addr, flags MemFlags) (MemHandle, error) {
	if flags.Kind != 0 {
		return 0, errors.New("kfd: the flags of user memory must hold no kind of memory")
	}
	a, err := g.alloc(addr, size, uapi.KFD_IOC_ALLOC_MEM_FLAGS_USERPTR|flags.bits(), uint64(host))
	return a.Handle, err
}

func (g *GPU) alloc(addr Addr, size uint64, flags uint32, offset uint64) (Allocation, error) {
	args := uapi.AllocMemoryOfGPUArgs{VAAddr: uint64(addr), Size: size, MmapOffset: offset, GPUID: uint32(g.id), Flags: flags}
	if err := g.p.ioctl("ALLOC_MEMORY_OF_GPU", uapi.AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, uapi.Bytes(&args)); err != nil {
		return Allocation{}, detailed(err, "of %d bytes at %#x with flags %#x", size, addr, flags)
	}
	return Allocation{MemHandle(args.Handle), args.MmapOffset}, nil
}

// FreeMemory frees an allocation that is mapped on no GPU.
func (p *Process) FreeMemory(h MemHandle) error {
	args := uapi.FreeMemoryOfGPUArgs{Handle: uint64(h)}
	return p.ioctl("FREE_MEMORY_OF_GPU", uapi.AMDKFD_IOC_FREE_MEMORY_OF_GPU, uapi.Bytes(&args))
}

// MapMemory enters an allocation in the page tables of acquired GPUs. Mappings
// are not counted. If one GPU refuses, those before it in the list are unmapped.
func (p *Process) MapMemory(h MemHandle, gpus ...GPUID) error {
	if len(gpus) == 0 {
		return nil
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	args := uapi.MapMemoryToGPUArgs{Handle: uint64(h), DeviceIDsArrayPtr: pin(&pinner, gpus), NDevices: uint32(len(gpus))}
	if err := p.ioctl("MAP_MEMORY_TO_GPU", uapi.AMDKFD_IOC_MAP_MEMORY_TO_GPU, uapi.Bytes(&args)); err != nil {
		err = detailed(err, "on %v", gpus)
		if undo := p.UnmapMemory(h, gpus[:args.NSuccess]...); undo != nil {
			return errors.Join(err, undo)
		}
		return err
	}
	return nil
}

// UnmapMemory removes an allocation from the page tables of GPUs that have it.
// Nothing checks that running work is done with it.
func (p *Process) UnmapMemory(h MemHandle, gpus ...GPUID) error {
	if len(gpus) == 0 {
		return nil
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	args := uapi.UnmapMemoryFromGPUArgs{Handle: uint64(h), DeviceIDsArrayPtr: pin(&pinner, gpus), NDevices: uint32(len(gpus))}
	if err := p.ioctl("UNMAP_MEMORY_FROM_GPU", uapi.AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU, uapi.Bytes(&args)); err != nil {
		return detailed(err, "on %v", gpus)
	}
	return nil
}

// A block is memory that this package allocates for itself.
type block struct {
	handle MemHandle
	cpu    Mapped
}

// newBlock allocates memory that the CPU reaches by mapping fd. The size is a power
// of two, and aligning to it lets the GPU map the block as one fragment.
func (g *GPU) newBlock(size uint64, flags uint32, fd FD) (block, error) {
	addr, err := g.p.Reserve(size, size)
	if err != nil {
		return block{}, err
	}
	a, err := g.alloc(addr, size, flags, 0)
	if err != nil {
		return block{}, errors.Join(err, g.p.Unreserve(addr, size))
	}
	cpu, err := g.p.mapFixed(addr, size, uapi.MAP_SHARED, fd, a.MmapOffset)
	if err != nil {
		return block{}, errors.Join(err, g.p.FreeMemory(a.Handle), g.p.Unreserve(addr, size))
	}
	return block{a.Handle, cpu}, nil
}

func (p *Process) freeBlock(b block) error {
	if err := p.FreeMemory(b.handle); err != nil {
		return err
	}
	return p.Unreserve(b.cpu.Addr(), uint64(len(b.cpu)))
}

// FlushHDP asks the GPU to pass the CPU's earlier stores to VRAM on from its host data
// path. The request has arrived once the CPU has read from that VRAM: reading the register
// back fails on some platforms (amdgpu_hdp_generic_flush).
//
// The first call maps the register, for the life of the process. On a machine
// that does not offer it, nothing happens.
func (g *GPU) FlushHDP() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.hdpFlush == nil {
		flags := uapi.KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP | MemFlags{Writable: true, Coherent: true}.bits()
		b, err := g.newBlock(pageSize, flags, g.p.fd)
		if errors.Is(err, syscall.ENOMEM) { // the driver's word for no register
			return nil
		}
		if err != nil {
			return err
		}
		g.hdpFlush, g.hdpProbe = b.cpu, &b.handle
	}
	// The allocation only shows that there is a register, which kfd_mmio_mmap does not check.
	if g.hdpProbe != nil {
		if err := g.p.FreeMemory(*g.hdpProbe); err != nil {
			return err
		}
		g.hdpProbe = nil
	}
	StoreFence()
	g.hdpFlush.Store32(uapi.KFD_MMIO_REMAP_HDP_MEM_FLUSH_CNTL, 1)
	FullFence()
	return nil
}
