package kernel

import (
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// allocFlags holds KFD_IOC_ALLOC_MEM_FLAGS bits.
type allocFlags uint32

func (f allocFlags) any(bits allocFlags) bool { return f&bits != 0 }

const (
	flagVRAM        = uapi.KFD_IOC_ALLOC_MEM_FLAGS_VRAM
	flagGTT         = uapi.KFD_IOC_ALLOC_MEM_FLAGS_GTT
	flagUserPtr     = uapi.KFD_IOC_ALLOC_MEM_FLAGS_USERPTR
	flagDoorbell    = uapi.KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL
	flagMMIO        = uapi.KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP
	flagWritable    = uapi.KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE
	flagExecutable  = uapi.KFD_IOC_ALLOC_MEM_FLAGS_EXECUTABLE
	flagPublic      = uapi.KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC
	flagQueueMemory = uapi.KFD_IOC_ALLOC_MEM_FLAGS_AQL_QUEUE_MEM
	flagCoherent    = uapi.KFD_IOC_ALLOC_MEM_FLAGS_COHERENT
	flagUncached    = uapi.KFD_IOC_ALLOC_MEM_FLAGS_UNCACHED
	flagExtCoherent = uapi.KFD_IOC_ALLOC_MEM_FLAGS_EXT_COHERENT

	// pageTableBytes is AMDGPU_VM_RESERVED_VRAM, which no allocation can have.
	pageTableBytes = 8 << 20
	// gpuAddressLimit is the end of a GPU's page table, which is twice the CPU's half.
	gpuAddressLimit = 1 << 48
	maxDevices      = 1024 // in one MAP or UNMAP; the kernel's limit is that of kmalloc
)

// A buffer is what a handle names: the kernel's kgd_mem.
type buffer struct {
	device      *device
	address     gpu.Address
	size        uint64
	flags       allocFlags
	backing     *backing // nil for registered host memory
	host        hostmem.Addr
	offset      uint64 // for mmap, of registered host memory, which refuses it
	attachments int
}

func (b *buffer) end() gpu.Address { return b.address + gpu.Address(b.size) }

// An attachment is memory in the address space of one GPU.
type attachment struct {
	buffer *buffer    // made by KFD,
	gem    *gemObject // or through the render node
	queues int        // that use it
}

// usage returns the count that an allocation adds to. An APU's VRAM is its GTT.
func (p *Process) usage(d *device, flags allocFlags) *uint64 {
	if flags.any(flagVRAM) || d.board.APU {
		return &d.vramUsed
	}
	return &p.gttUsed
}

// room is how much more of a kind of memory amdgpu_amdkfd_reserve_mem_limit grants.
func (p *Process) room(d *device, flags allocFlags) uint64 {
	limit := p.config.GTT
	if flags.any(flagVRAM) || d.board.APU {
		limit = d.board.VRAM - min(d.board.VRAM, pageTableBytes)
	}
	return limit - min(limit, *p.usage(d, flags))
}

// hostRoom is what GTT and registered memory have left of the limit that they share
// (amdgpu_amdkfd_gpuvm_init_mem_limits). The host has twice its GTT.
func (p *Process) hostRoom() uint64 {
	const reserved = 3 << 29
	limit := 2 * p.config.GTT / 64 * 63
	limit -= min(reserved, limit/2)
	return limit - min(limit, p.gttUsed+p.registeredBytes)
}

func (c call) availableMemory(a *uapi.GetAvailableMemoryArgs) error {
	d := c.device(a.GPUID)
	if d == nil {
		return unix.EINVAL
	}
	a.Available = c.room(d, flagVRAM) &^ (2<<20 - 1)
	return nil
}

// allocMemory is kfd_ioctl_alloc_memory_of_gpu.
func (c call) allocMemory(a *uapi.AllocMemoryOfGPUArgs) error {
	flags, size := allocFlags(a.Flags), a.Size
	switch {
	case size == 0:
		return unix.EINVAL
	case c.isSVM(a.VAAddr, size) || flags.any(flagUserPtr) && (c.isSVM(a.MmapOffset, size) || c.wasRetried(a.MmapOffset, size)):
		return unix.EADDRINUSE
	}
	if d := c.device(a.GPUID); d != nil && d.board.SmallBAR && flags.any(flagVRAM) && flags.any(flagPublic) {
		return unix.EINVAL
	}
	d, err := c.bound(a.GPUID, unix.ENODEV)
	switch {
	case err != nil:
		return err
	case flags.any(flagDoorbell) && size != doorbellBytes, flags.any(flagMMIO) && size != pageBytes:
		return unix.EINVAL
	case config.AlignUp(size, pageBytes) == 0 && c.config.Minor < minorEmptyBuffer:
		return unix.ENOSPC
	case config.AlignUp(size, pageBytes) == 0:
		return unix.EINVAL
	case size > hostmem.Limit:
		return unix.ENOMEM
	case flags.any(flagQueueMemory):
		c.violate(ruleQueueMemory, nil, "an allocation at %#x has it", a.VAAddr)
		size = (size + 1) / 2
	}
	b := &buffer{device: d, address: gpu.Address(a.VAAddr), size: config.AlignUp(size, pageBytes), flags: flags}
	if err := c.back(b, hostmem.Addr(a.MmapOffset)); err != nil {
		return err
	}
	a.Handle, a.MmapOffset = c.addBuffer(b, flags.any(flagVRAM)), b.offset
	if flags.any(flagMMIO) {
		a.MmapOffset = uapi.KFD_MMAP_TYPE_MMIO | uint64(d.id)<<uapi.KFD_MMAP_GPU_ID_SHIFT
	}
	return nil
}

// back gives a new buffer its memory.
func (p *Process) back(b *buffer, user hostmem.Addr) error {
	var err error
	switch d := b.device; {
	case b.flags.any(flagVRAM | flagGTT):
		if b.size > p.room(d, b.flags) || b.flags.any(flagGTT) && b.size > p.hostRoom() {
			return unix.ENOMEM
		}
		b.backing, err = p.newBacking(d, b.size, b.flags)
	case b.flags.any(flagUserPtr):
		return p.registerUser(b, user)
	case b.flags.any(flagDoorbell):
		if b.backing, err = p.lazily(&d.doorbells, d, doorbellBytes); err == nil {
			b.backing.users++
		}
	case b.flags.any(flagMMIO):
		if b.backing, err = p.lazily(&d.mmio, d, pageBytes); err == nil {
			b.backing.users++
		}
	default:
		err = unix.EINVAL
	}
	return err
}

// registerUser is init_user_pages, except that it touches only the first and the
// last page, so that the range stays sparse.
func (p *Process) registerUser(b *buffer, user hostmem.Addr) error {
	if user == 0 {
		return unix.EINVAL
	}
	if b.size > p.hostRoom() {
		return unix.ENOMEM
	}
	if user%pageBytes != 0 {
		p.violate(ruleUserPages, nil, "a range begins at %#x", user)
	}
	b.host = user &^ (pageBytes - 1)
	if !p.ordinaryMemory(b.host, b.size) {
		return unix.EFAULT
	}
	if !writable(b.host) || !writable(b.host+hostmem.Addr(b.size)-pageBytes) {
		return unix.EPERM
	}
	b.offset = p.nextOffset
	p.nextOffset += b.size
	p.offsets.Set(b.offset, p.nextOffset, nil)
	p.registered[b] = struct{}{}
	p.registeredBytes += b.size
	p.checkKeptFromChildren(b.host, b.host+hostmem.Addr(b.size), true)
	return nil
}

func (p *Process) addBuffer(b *buffer, blank bool) (handle uint64) {
	if p.checker != nil {
		p.checker.AddBlock(b.address, b.end(), !b.flags.any(flagVRAM), blank)
	}
	if b.backing != nil {
		b.host, b.offset = b.backing.view, b.backing.offset
		b.backing.allow(b.device.vm, 1)
	}
	if p.config.Minor < minorDebugger {
		p.checkAcquired(ruleAcquiredForRestore, anyDevice)
	}
	p.allocations++
	p.allocatedBytes += b.size
	return uint64(b.device.id)<<32 | uint64(b.device.buffers.add(b))
}

// buffer returns what a handle names. MAP and UNMAP have an errno of their own
// for an unknown buffer of a known GPU.
func (p *Process) buffer(handle uint64, unknown unix.Errno) (*buffer, error) {
	d := p.device(uint32(handle >> 32))
	if d == nil {
		return nil, unix.EINVAL
	}
	if b := d.buffers.get(uint32(handle)); b != nil {
		return b, nil
	}
	return nil, unknown
}

func (c call) freeMemory(a *uapi.FreeMemoryOfGPUArgs) error {
	b, err := c.buffer(a.Handle, unix.EINVAL)
	switch {
	case err != nil:
		return err
	case b == c.eventBuffer:
		return unix.EPERM
	case b.attachments > 0:
		return unix.EBUSY
	}
	b.device.buffers.remove(uint32(a.Handle))
	if c.checker != nil {
		c.checker.RemoveBlock(b.address, b.end())
	}
	c.allocations--
	c.allocatedBytes -= b.size
	if b.backing == nil {
		c.offsets.Delete(b.offset, b.offset+b.size)
		delete(c.registered, b)
		c.registeredBytes -= b.size
		return nil
	}
	b.backing.allow(b.device.vm, -1)
	c.release(b.backing)
	return nil
}

func (c call) mapMemory(a *uapi.MapMemoryToGPUArgs) error {
	return c.onEachDevice(a.Handle, a.DeviceIDsArrayPtr, a.NDevices, &a.NSuccess, (*Process).attach)
}

func (c call) unmapMemory(a *uapi.UnmapMemoryFromGPUArgs) error {
	return c.onEachDevice(a.Handle, a.DeviceIDsArrayPtr, a.NDevices, &a.NSuccess, (*Process).detach)
}

// onEachDevice is the loop of kfd_ioctl_map_memory_to_gpu, which resumes at done.
func (p *Process) onEachDevice(handle, list uint64, n uint32, done *uint32, f func(*Process, *buffer, *device) error) error {
	switch {
	case n == 0 || *done > n:
		return unix.EINVAL
	case n > maxDevices:
		return unix.ENOMEM
	}
	ids := make([]byte, 4*n)
	if err := hostmem.Read(ids, hostmem.Addr(list)); err != nil {
		return err
	}
	b, err := p.buffer(handle, unix.ENOMEM)
	if err != nil {
		return err
	}
	for i := *done; i < n; i++ {
		d, err := p.bound(binary.LittleEndian.Uint32(ids[4*i:]), unix.ENODEV)
		if err != nil {
			return err
		}
		if err := f(p, b, d); err != nil {
			return err
		}
		*done = i + 1
	}
	return nil
}

// attach is amdgpu_amdkfd_gpuvm_map_memory_to_gpu.
func (p *Process) attach(b *buffer, d *device) error {
	if e := d.mapped.Find(b.address); e != nil && e.Value.buffer == b {
		return nil
	}
	owner, flags := b.device, b.flags
	if b.backing != nil && b.backing.counts() {
		owner, flags = b.backing.owner, b.backing.flags
	}
	pages, err := p.pages(d, owner, flags)
	if err != nil {
		return err
	}
	pages.Writable, pages.Executable = b.flags.any(flagWritable), b.flags.any(flagExecutable)
	pages.Borrowed = p.isBorrowed(b)
	if err := d.insert(b.address, b.size, b.host, pages, &attachment{buffer: b}); err != nil {
		return err
	}
	b.attachments++
	d.table.FinishMappings()
	p.checkReserved(b)
	p.checkAligned(b)
	return nil
}

// insert is amdgpu_vm_bo_map.
func (d *device) insert(start gpu.Address, size uint64, host hostmem.Addr, pages gpu.Pages, a *attachment) error {
	end := start + gpu.Address(size)
	if start == 0 || (uint64(start)|size)%pageBytes != 0 || end <= start || end > gpuAddressLimit || d.table.Overlaps(start, end) {
		return unix.EINVAL
	}
	d.mapped.Set(start, end, a)
	d.table.Map(start, end, host, pages)
	return nil
}

func (d *device) remove(start, end gpu.Address) {
	d.table.Unmap(start, end)
	d.mapped.Delete(start, end)
}

func (p *Process) detach(b *buffer, d *device) error {
	e := d.mapped.Find(b.address)
	switch {
	case e == nil || e.Value.buffer != b:
		return unix.EINVAL
	case e.Value.queues > 0 && p.config.Minor >= minorQueueBuffers:
		return unix.EBUSY
	case e.Value.queues > 0:
		p.violate(ruleQueueBuffers, nil, "the one at %#x was unmapped", b.address)
	}
	d.remove(e.Start, e.End)
	b.attachments--
	return nil
}

// pages says where d finds memory of some owner and flags, and whether its L2
// holds it. That follows gmc_v9_0_get_coherence_flags and gmc_v1x_0_get_vm_pte.
func (p *Process) pages(d, owner *device, flags allocFlags) (gpu.Pages, error) {
	var pages gpu.Pages
	if flags.any(flagVRAM) {
		pages.Place = gpu.LocalVRAM
		if owner != d {
			pages.Place = gpu.PeerVRAM
		}
	}
	pages.BehindHDP = pages.Place == gpu.LocalVRAM && flags.any(flagPublic) && !d.board.CoherentHost
	m := d.board.Model
	switch {
	case pages.Place == gpu.PeerVRAM && !slices.Contains(d.board.Peers, owner.id):
		return pages, unix.EINVAL
	case flags.any(flagUncached | flagDoorbell | flagMMIO):
	case m.Generation == config.GFX12:
		pages.Cached = true
	case m.HostAlwaysDirect:
		pages.Cached = pages.Place != gpu.HostMemory && !flags.any(flagExtCoherent)
	default:
		pages.Cached = !flags.any(flagCoherent | flagExtCoherent)
	}
	return pages, nil
}

func (c call) exportDMABuf(a *uapi.ExportDMABufArgs) error {
	b, err := c.buffer(a.Handle, unix.EINVAL)
	if err != nil {
		return err
	}
	if b.backing == nil || !b.backing.counts() {
		return unix.EPERM
	}
	if c.checker != nil {
		c.checker.Share(b.address, b.end())
	}
	a.DMABufFD, err = c.export(b.backing, a.Flags)
	return err
}

func (c call) getDMABufInfo(a *uapi.GetDMABufInfoArgs) error {
	b, err := c.importBacking(int(int32(a.DMABufFD)))
	if err != nil {
		return err
	}
	defer c.release(b)
	a.Size, a.GPUID, a.MetadataSize, a.Flags = b.size, b.owner.id, 0, uint32(b.flags&(flagVRAM|flagGTT|flagPublic))
	if b.flags.any(flagGTT) { // the kernel says so from the CPU's first access on (amdgpu_bo_fault_reserve_notify)
		a.Flags |= uint32(flagPublic)
	}
	return nil
}

func (c call) importDMABuf(a *uapi.ImportDMABufArgs) error {
	d, err := c.bound(a.GPUID, unix.ENODEV)
	if err != nil {
		return err
	}
	b, err := c.importBacking(int(int32(a.DMABufFD)))
	if err != nil {
		return err
	}
	switch {
	case b.owner == d:
	case c.config.Minor < minorForeignImport:
		c.release(b)
		return unix.EINVAL
	default:
		c.violate(ruleImportOnOwner, nil, "that of GPU %d was imported on GPU %d", b.owner.Index, d.Index)
	}
	a.Handle = c.addBuffer(&buffer{
		device: d, address: gpu.Address(a.VAAddr), size: b.size, backing: b,
		flags: b.flags&(flagVRAM|flagGTT) | flagWritable | flagExecutable,
	}, false)
	return nil
}
