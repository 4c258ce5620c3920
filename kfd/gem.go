package kfd

import (
	"io/fs"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

// A GEMHandle names memory on a GPU's render node. Unlike an allocation, such
// memory can be mapped in parts, at several addresses, and read-only.
type GEMHandle uint32

// OpenGEM gives the memory behind a dma-buf descriptor a handle, which is the same
// each time for the same memory. The descriptor may be closed afterwards. The driver
// does not count who has a handle, so this does: each call needs its [GPU.CloseGEM].
//
// It needs [FeatureGEM]: older drivers do not restore such mappings after an eviction.
func (g *GPU) OpenGEM(fd FD) (GEMHandle, error) {
	if err := g.p.version.require(FeatureGEM, "mapping through the render node"); err != nil {
		return 0, err
	}
	return g.openGEM(fd)
}

// OpensGEMOverXGMI reports whether [GPU.OpenGEM] may be given the VRAM of a GPU in the
// same hive. Linux's own driver warns and fails from KFD 1.18 on (amdgpu_dma_buf_map).
// The one that AMD ships, which alone has a module version, is left to answer for itself.
func (p *Process) OpensGEMOverXGMI() bool {
	const firstThatWarns = 18
	if p.version.Minor < firstThatWarns {
		return true
	}
	h, ok := asHosted(p.driver)
	if !ok {
		return false
	}
	_, err := fs.Stat(h.host().root, "sys/module/amdgpu/version")
	return err == nil
}

func (g *GPU) openGEM(fd FD) (GEMHandle, error) {
	g.gemMu.Lock()
	defer g.gemMu.Unlock()
	args := uapi.PrimeHandle{FD: int32(fd)}
	err := g.p.ioctlOn(g.render, "PRIME_FD_TO_HANDLE", uapi.DRM_IOCTL_PRIME_FD_TO_HANDLE, uapi.Bytes(&args))
	if err != nil {
		return 0, err
	}
	if g.gemUsers == nil {
		g.gemUsers = make(map[GEMHandle]int)
	}
	g.gemUsers[GEMHandle(args.Handle)]++
	return GEMHandle(args.Handle), nil
}

// CloseGEM gives a handle up. The last call ends it and all its mappings.
func (g *GPU) CloseGEM(h GEMHandle) error {
	g.gemMu.Lock()
	defer g.gemMu.Unlock()
	if g.gemUsers[h] > 1 {
		g.gemUsers[h]--
		return nil
	}
	delete(g.gemUsers, h)
	args := uapi.GEMClose{Handle: uint32(h)}
	return g.p.ioctlOn(g.render, "GEM_CLOSE", uapi.DRM_IOCTL_GEM_CLOSE, uapi.Bytes(&args))
}

// MapGEM maps size bytes from offset on at reserved addresses. All are whole pages.
//
// It waits neither for the page tables nor for the flush of the GPU's TLB
// (amdgpu_gem_va_update_vm). The next [Process.MapMemory] of a new allocation on the
// GPU waits for both, and must come before any work uses the addresses.
func (g *GPU) MapGEM(h GEMHandle, addr Addr, offset, size uint64, writable bool) error {
	args := uapi.AMDGPUGEMVA{
		Handle: uint32(h), Operation: uapi.AMDGPU_VA_OP_MAP, Flags: uapi.AMDGPU_VM_PAGE_READABLE,
		VAAddress: uint64(addr), OffsetInBO: offset, MapSize: size,
	}
	if writable {
		args.Flags |= uapi.AMDGPU_VM_PAGE_WRITEABLE
	}
	return g.p.ioctlOn(g.render, "GEM_VA map", uapi.DRM_IOCTL_AMDGPU_GEM_VA, uapi.Bytes(&args))
}

// UnmapGEM undoes one [GPU.MapGEM].
func (g *GPU) UnmapGEM(h GEMHandle, addr Addr, size uint64) error {
	args := uapi.AMDGPUGEMVA{Handle: uint32(h), Operation: uapi.AMDGPU_VA_OP_UNMAP, VAAddress: uint64(addr), MapSize: size}
	return g.p.ioctlOn(g.render, "GEM_VA unmap", uapi.DRM_IOCTL_AMDGPU_GEM_VA, uapi.Bytes(&args))
}
