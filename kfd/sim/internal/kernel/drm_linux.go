package kernel

import (
	"slices"
	"structs"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// The requests of drm.h and amdgpu_drm.h that libdrm makes beyond those of uapi.
// Only their directions and numbers matter here.
const (
	drmInOut = uapi.IOC_IN | uapi.IOC_OUT

	drmVersion         = drmInOut // number 0
	drmGetClient       = drmInOut | 0x05
	drmPrimeHandleToFD = drmInOut | 0x2d
	drmGEMMmap         = drmInOut | 0x41

	infoAccelWorking = 0x00
	infoTimestamp    = 0x05
	infoVRAMUsage    = 0x10
	infoGTTUsage     = 0x11
	infoReadRegister = 0x15

	vmPageExecutable = 1 << 3
)

// versionArgs is struct drm_version.
type versionArgs struct {
	_                   structs.HostLayout
	Major, Minor, Patch int32
	_                   uint32
	Texts               [3]struct{ Length, Address uint64 } // name, date and description
}

// clientArgs is struct drm_client.
type clientArgs struct {
	_                      structs.HostLayout
	Index, Authenticated   int32
	PID, UID, Magic, Calls uint64
}

// gemMmapArgs is union drm_amdgpu_gem_mmap: a handle goes in and an offset comes out.
type gemMmapArgs struct {
	_              structs.HostLayout
	HandleOrOffset uint64
}

// infoArgs is struct drm_amdgpu_info, with the parameters of a register read.
type infoArgs struct {
	_                                structs.HostLayout
	ReturnPointer                    uint64
	ReturnSize, Query                uint32
	Register, Count, Instance, Flags uint32
}

// A gemObject is a dma-buf that was imported into a render node.
type gemObject struct {
	handle  uint32 // one more than its id
	backing *backing
}

var drmHandlers = byNumber(
	handle("DRM_VERSION", drmVersion, call.drmVersion),
	handle("DRM_GET_CLIENT", drmGetClient, call.drmGetClient),
	handle("DRM_AMDGPU_INFO", uapi.DRM_IOCTL_AMDGPU_INFO, call.drmInfo),
	handle("DRM_PRIME_FD_TO_HANDLE", uapi.DRM_IOCTL_PRIME_FD_TO_HANDLE, call.primeImport),
	handle("DRM_PRIME_HANDLE_TO_FD", drmPrimeHandleToFD, call.primeExport),
	handle("DRM_GEM_CLOSE", uapi.DRM_IOCTL_GEM_CLOSE, call.gemClose),
	handle("DRM_AMDGPU_GEM_MMAP", drmGEMMmap, call.gemMmap),
	handle("DRM_AMDGPU_GEM_METADATA", uapi.DRM_IOCTL_AMDGPU_GEM_METADATA, call.gemMetadata),
	handle("DRM_AMDGPU_GEM_VA", uapi.DRM_IOCTL_AMDGPU_GEM_VA, call.gemVA),
)

func (c call) drmVersion(a *versionArgs) error {
	a.Major, a.Minor, a.Patch = 3, 59, 0
	for i, text := range []string{"amdgpu", "20150101", "AMD GPU"} {
		field := &a.Texts[i]
		if field.Address != 0 {
			if err := hostmem.Write(hostmem.Addr(field.Address), []byte(text[:min(field.Length, uint64(len(text)))])); err != nil {
				return err
			}
		}
		field.Length = uint64(len(text))
	}
	return nil
}

func (c call) drmGetClient(a *clientArgs) error {
	if a.Index != 0 {
		return unix.EINVAL
	}
	*a = clientArgs{PID: uint64(unix.Getpid()), UID: 0xfffe}
	return nil
}

// drmInfo is amdgpu_info_ioctl.
func (c call) drmInfo(a *infoArgs) error {
	if a.ReturnSize == 0 || a.ReturnPointer == 0 {
		return unix.EINVAL
	}
	d := c.file.render
	var answer []byte
	switch a.Query {
	case infoAccelWorking:
		answer = uapi.Bytes(new(uint32(1)))
	case infoTimestamp:
		answer = uapi.Bytes(new(c.engine.Clock()))
	case infoVRAMUsage:
		answer = uapi.Bytes(&d.vramUsed)
	case infoGTTUsage:
		answer = uapi.Bytes(&c.gttUsed)
	case infoReadRegister:
		const addrConfigRegister = 0x263e
		if a.Register != addrConfigRegister || a.Count != 1 {
			return unix.EFAULT
		}
		answer = uapi.Bytes(&d.board.Model.AddrConfig)
	case uapi.AMDGPU_INFO_DEV_INFO:
		const fullBytes = 440 // of Linux 6.12's struct, whose later fields are left zero
		answer = append(uapi.Bytes(d.deviceInfo()), make([]byte, fullBytes)...)[:fullBytes]
	case uapi.AMDGPU_INFO_MEMORY:
		answer = uapi.Bytes(c.memoryInfo(d))
	default:
		return unix.EINVAL
	}
	return hostmem.Write(hostmem.Addr(a.ReturnPointer), answer[:min(int64(len(answer)), int64(a.ReturnSize))])
}

func (d *device) deviceInfo() *uapi.AMDGPUInfoDevice {
	m := d.board.Model
	info := &uapi.AMDGPUInfoDevice{
		DeviceID: m.DeviceID, ExternalRev: m.Revision, Family: m.Family, GPUCounterFreq: gpu.ClockKHz,
		NumShaderEngines: m.ShaderEngines / m.XCCs, NumShaderArraysPerEngine: m.ArraysPerEngine, CUActiveNumber: m.CUs,
		MaxEngineClock: 1000 * uint64(m.ClockMHz), MaxMemoryClock: 1000 * uint64(m.MemoryClockMHz),
		VirtualAddressOffset: firstGPUAddress, VirtualAddressMax: hostmem.Limit, VirtualAddressAlignment: pageBytes,
		PTEFragmentSize: 2 << 20, GARTPageSize: pageBytes, VRAMBitWidth: m.MemoryBusBits,
	}
	if d.board.APU {
		info.IDsFlags = uapi.AMDGPU_IDS_FLAGS_FUSION
	}
	return info
}

func (p *Process) memoryInfo(d *device) *uapi.AMDGPUMemoryInfo {
	const smallBAR, carveOut = 256 << 20, 512 << 20
	heap := func(total, used uint64) uapi.AMDGPUHeapInfo {
		return uapi.AMDGPUHeapInfo{TotalHeapSize: total, UsableHeapSize: total, HeapUsage: used, MaxAllocation: total / 4 * 3}
	}
	vram, gtt := heap(d.board.VRAM, d.vramUsed), heap(p.config.GTT, p.gttUsed)
	if d.board.APU {
		vram, gtt = heap(carveOut, 0), vram
	}
	info := &uapi.AMDGPUMemoryInfo{VRAM: vram, CPUAccessibleVRAM: vram, GTT: gtt}
	if d.board.SmallBAR {
		info.CPUAccessibleVRAM = heap(min(smallBAR, d.board.VRAM/2), 0)
	}
	return info
}

func (c call) primeImport(a *uapi.PrimeHandle) error {
	b, err := c.importBacking(int(a.FD))
	if err != nil {
		return err
	}
	if d := c.file.render; c.config.Minor >= minorHiveWarning && c.config.Peer == config.PeerXGMI && c.config.Topology == "" &&
		d.vm == c.file && b.owner != d && b.flags.any(flagVRAM) {
		c.violate(ruleHiveImport, nil, "GPU %d opened that of GPU %d", d.Index, b.owner.Index)
		c.release(b)
		return unix.EINVAL
	}
	for o := range c.file.gem.all() {
		if o.backing == b {
			c.release(b)
			a.Handle = o.handle
			return nil
		}
	}
	o := &gemObject{backing: b}
	o.handle = c.file.gem.add(o) + 1
	b.allow(c.file, 1)
	a.Handle = o.handle
	return nil
}

func (c call) primeExport(a *uapi.PrimeHandle) error {
	o := c.file.gem.get(a.Handle - 1)
	if o == nil {
		return unix.ENOENT
	}
	fd, err := c.export(o.backing, a.Flags)
	a.FD = int32(fd)
	return err
}

func (c call) gemClose(a *uapi.GEMClose) error {
	o := c.file.gem.get(a.Handle - 1)
	if o == nil {
		return unix.EINVAL
	}
	d := c.file.render
	for _, e := range slices.Clone(d.mapped.All()) {
		if e.Value.gem == o {
			d.remove(e.Start, e.End)
		}
	}
	c.file.gem.remove(a.Handle - 1)
	o.backing.allow(c.file, -1)
	c.release(o.backing)
	return nil
}

func (c call) gemMmap(a *gemMmapArgs) error {
	o := c.file.gem.get(uint32(a.HandleOrOffset) - 1)
	if o == nil {
		return unix.ENOENT
	}
	a.HandleOrOffset = o.backing.offset
	return nil
}

// gemMetadata is amdgpu_gem_metadata_ioctl, for the tiling alone and within a process.
func (c call) gemMetadata(a *uapi.AMDGPUGEMMetadata) error {
	o := c.file.gem.get(a.Handle - 1)
	switch {
	case o == nil:
		return unix.ENOENT
	case a.Op == uapi.AMDGPU_GEM_METADATA_OP_GET_METADATA:
		a.Data.Flags, a.Data.TilingInfo, a.Data.DataSizeBytes = 0, o.backing.tiling, 0
	case a.Op == uapi.AMDGPU_GEM_METADATA_OP_SET_METADATA:
		o.backing.tiling = a.Data.TilingInfo
	default:
		return unix.EPERM
	}
	return nil
}

// gemVA is amdgpu_gem_va_ioctl, for the address space that KFD has acquired.
func (c call) gemVA(a *uapi.AMDGPUGEMVA) error {
	d, o, start := c.file.render, c.file.gem.get(a.Handle-1), gpu.Address(a.VAAddress)
	switch {
	case d.vm != c.file || a.Operation != uapi.AMDGPU_VA_OP_MAP && a.Operation != uapi.AMDGPU_VA_OP_UNMAP:
		return unix.EINVAL
	case o == nil:
		return unix.ENOENT
	case a.Operation == uapi.AMDGPU_VA_OP_UNMAP:
		e := d.mapped.Find(start)
		if e == nil || e.Start != start || e.Value.gem != o {
			return unix.ENOENT
		}
		d.remove(e.Start, e.End)
		return nil
	}
	b := o.backing
	if a.OffsetInBO%pageBytes != 0 || a.OffsetInBO > b.size || a.MapSize > b.size-a.OffsetInBO {
		return unix.EINVAL
	}
	pages, err := c.pages(d, b.owner, b.flags)
	if err != nil {
		return err
	}
	pages.Writable, pages.Executable = a.Flags&uapi.AMDGPU_VM_PAGE_WRITEABLE != 0, a.Flags&vmPageExecutable != 0
	pages.Queued = c.config.StrictMappings
	if c.config.Minor < minorGEMMappings {
		c.violate(ruleGEMVersion, nil, "%#x was mapped on 1.%d", start, c.config.Minor)
	}
	return d.insert(start, a.MapSize, b.view+hostmem.Addr(a.OffsetInBO), pages, &attachment{gem: o})
}
