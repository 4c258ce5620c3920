package kfd

import (
	"errors"
	"fmt"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

// DMABufInfo describes memory that amdgpu exported.
type DMABufInfo struct {
	Size   uint64
	GPU    GPUID // the owner
	Kind   MemKind
	Public bool // the CPU can map it
}

// ExportDMABuf returns a descriptor, closed on exec, through which another
// process can reach all of a VRAM or GTT allocation. The caller ends it with
// [Process.CloseFD]. It needs [FeatureExportDMABuf].
func (p *Process) ExportDMABuf(h MemHandle) (FD, error) {
	if err := p.version.require(FeatureExportDMABuf, "exporting a dma-buf"); err != nil {
		return NoFD, err
	}
	args := uapi.ExportDMABufArgs{Handle: uint64(h), Flags: uapi.O_CLOEXEC}
	if err := p.ioctl("EXPORT_DMABUF", uapi.AMDKFD_IOC_EXPORT_DMABUF, uapi.Bytes(&args)); err != nil {
		return NoFD, err
	}
	return FD(args.DMABufFD), nil
}

// DMABufInfo describes the memory behind a descriptor.
func (p *Process) DMABufInfo(fd FD) (DMABufInfo, error) {
	args := uapi.GetDMABufInfoArgs{DMABufFD: uint32(fd)}
	if err := p.ioctl("GET_DMABUF_INFO", uapi.AMDKFD_IOC_GET_DMABUF_INFO, uapi.Bytes(&args)); err != nil {
		return DMABufInfo{}, err
	}
	info := DMABufInfo{args.Size, GPUID(args.GPUID), MemGTT, args.Flags&uapi.KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC != 0}
	if args.Flags&memKindBits[MemVRAM] != 0 {
		info.Kind = MemVRAM
	}
	return info, nil
}

// AcquireOwner is [Process.AcquireGPU] for the GPU that a dma-buf belongs to.
func (p *Process) AcquireOwner(info DMABufInfo) (*GPU, error) {
	n, err := p.nodeOf(info.GPU)
	if err != nil {
		return nil, err
	}
	return p.AcquireGPU(n)
}

// Swizzle returns the layout that a graphics driver has given to a dma-buf of this GPU.
// It is 0 for linear memory.
func (g *GPU) Swizzle(fd FD) (uint64, error) {
	const firstOfGFX12 = 120000
	n, err := g.p.nodeOf(g.id)
	if err != nil {
		return 0, err
	}
	mask := uint64(uapi.AMDGPU_TILING_SWIZZLE_MODE_MASK)
	if n.GFXVersion >= firstOfGFX12 {
		mask = uapi.AMDGPU_TILING_GFX12_SWIZZLE_MODE_MASK
	}
	// Two who ask about the same memory get the same handle, and the first would close it.
	g.mu.Lock()
	defer g.mu.Unlock()
	h, err := g.openGEM(fd)
	if err != nil {
		return 0, err
	}
	args := uapi.AMDGPUGEMMetadata{Handle: uint32(h), Op: uapi.AMDGPU_GEM_METADATA_OP_GET_METADATA}
	err = g.p.ioctlOn(g.render, "GEM_METADATA", uapi.DRM_IOCTL_AMDGPU_GEM_METADATA, uapi.Bytes(&args))
	return args.Data.TilingInfo & mask, errors.Join(err, g.CloseGEM(h))
}

// ImportDMABuf makes an allocation of the memory behind a descriptor, which must be this
// GPU's, for the reserved addresses from addr on. The descriptor may be closed afterwards,
// and the caller ends the allocation with [Process.FreeMemory].
func (g *GPU) ImportDMABuf(addr Addr, fd FD) (MemHandle, error) {
	args := uapi.ImportDMABufArgs{VAAddr: uint64(addr), GPUID: uint32(g.id), DMABufFD: uint32(fd)}
	if err := g.p.ioctl("IMPORT_DMABUF", uapi.AMDKFD_IOC_IMPORT_DMABUF, uapi.Bytes(&args)); err != nil {
		return 0, err
	}
	return MemHandle(args.Handle), nil
}

// CloseFD closes a descriptor that the driver gave out.
func (p *Process) CloseFD(fd FD) error {
	if err := p.driver.Close(fd); err != nil {
		return &Error{fmt.Sprintf("close descriptor %d", fd), err}
	}
	return nil
}
