package kernel

import (
	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

const doorbellBytes = 8192

func mmap(addr hostmem.Addr, length uint64, prot, flags uint32, fd int, offset uint64) (hostmem.Addr, error) {
	r, _, errno := unix.Syscall6(unix.SYS_MMAP, uintptr(addr), uintptr(length), uintptr(prot), uintptr(flags), uintptr(fd), uintptr(offset))
	if errno != 0 {
		return 0, errno
	}
	return hostmem.Addr(r), nil
}

func rangeCall(trap uintptr, addr hostmem.Addr, length uint64, argument uintptr) error {
	if _, _, errno := unix.Syscall(trap, uintptr(addr), uintptr(length), argument); errno != 0 {
		return errno
	}
	return nil
}

func munmap(addr hostmem.Addr, length uint64) error {
	return rangeCall(unix.SYS_MUNMAP, addr, length, 0)
}

// Mmap implements [kfd.Driver].
func (p *Process) Mmap(addr kfd.Addr, length uint64, prot kfd.Prot, flags kfd.MapFlags, fd kfd.FD, offset uint64) (kfd.Addr, error) {
	if err := p.injected(mmapCall); err != nil {
		return 0, err
	}
	p.engine.Lock()
	defer p.engine.Unlock()
	switch {
	case p.closed.Load():
		return 0, unix.ENODEV
	case length == 0 || offset%pageBytes != 0:
		return 0, unix.EINVAL
	case length > hostmem.Limit:
		return 0, unix.ENOMEM
	}
	length = config.AlignUp(length, pageBytes)
	kind, source, sourceOffset := cpuMapping{shared: flags&unix.MAP_SHARED != 0}, int(kfd.NoFD), uint64(0)
	var mapped *backing
	if flags&unix.MAP_ANONYMOUS == 0 {
		b, within, err := p.mappable(int(fd), offset, length, prot)
		if err != nil {
			return 0, err
		}
		mapped = b
		if flags&unix.MAP_SHARED == 0 && prot&unix.PROT_WRITE != 0 {
			return 0, unix.EINVAL
		}
		kind, source, sourceOffset = cpuMapping{device: true, buffer: b.counts()}, b.fd, within
	}
	p.checkFixed(hostmem.Addr(addr), length, flags)
	start, err := mmap(hostmem.Addr(addr), length, uint32(prot), uint32(flags), source, sourceOffset)
	if err != nil {
		return 0, err
	}
	p.forget(start, start+hostmem.Addr(length))
	p.mappings.Set(start, start+hostmem.Addr(length), kind)
	for _, d := range p.devices {
		if mapped != nil && mapped == d.doorbells {
			d.doorbellsOnCPU = start
			p.watchDoorbells()
		}
	}
	if kind.device && p.recorder.Logging() {
		p.recorder.Logf("mmap address=%#x length=%#x prot=%#x fd=%d offset=%#x", start, length, prot, fd, offset)
	}
	return kfd.Addr(start), nil
}

// mappable returns the memory at an offset of a descriptor.
func (p *Process) mappable(fd int, offset, length uint64, prot kfd.Prot) (*backing, uint64, error) {
	f, err := p.files.lookUp(fd, unix.ENODEV)
	switch {
	case err == unix.ENODEV: //nolint:errorlint // It is a bare errno.
		return p.mappableDMABuf(fd, offset, length)
	case err != nil:
		return nil, 0, err
	case f.render == nil:
		b, err := p.mappableKFD(offset, length)
		return b, 0, err
	}
	// This is drm_gem_mmap, then amdgpu_gem_object_mmap.
	e := p.offsets.Find(offset)
	switch {
	case e == nil || e.Start != offset || length > e.End-e.Start:
		return nil, 0, unix.EINVAL
	case e.Value == nil:
		return nil, 0, unix.EPERM
	case e.Value.allowed[f] == 0:
		return nil, 0, unix.EACCES
	}
	if e.Value.owner.board.SmallBAR && e.Value.flags.any(flagVRAM) && prot != unix.PROT_NONE {
		p.violate(ruleSmallBAR, nil, "%d bytes were mapped with protection %#x", length, prot)
	}
	return e.Value, 0, nil
}

func (p *Process) mappableDMABuf(fd int, offset, length uint64) (*backing, uint64, error) {
	b, err := p.importBacking(fd)
	if err != nil {
		return nil, 0, unix.ENODEV
	}
	defer p.release(b)
	if offset > b.size || length > b.size-offset {
		return nil, 0, unix.EINVAL
	}
	return &backing{fd: fd, flags: b.flags}, offset, nil
}

// mappableKFD is kfd_mmap.
func (p *Process) mappableKFD(offset, length uint64) (*backing, error) {
	kind := offset & uapi.KFD_MMAP_TYPE_MASK
	if kind == uapi.KFD_MMAP_TYPE_EVENTS {
		if p.eventPage == nil || length > eventPageBytes {
			return nil, unix.EINVAL
		}
		p.events.setMapped(length)
		return p.eventPage, nil
	}
	switch d := p.device(uint32(offset & uapi.KFD_MMAP_GPU_ID_MASK >> uapi.KFD_MMAP_GPU_ID_SHIFT)); {
	case d == nil:
		return nil, unix.ENODEV
	case kind == uapi.KFD_MMAP_TYPE_DOORBELL && length == doorbellBytes:
		return p.lazily(&d.doorbells, d, doorbellBytes)
	case kind == uapi.KFD_MMAP_TYPE_MMIO && length == pageBytes:
		return p.lazily(&d.mmio, d, pageBytes)
	}
	return nil, unix.EINVAL
}

// Munmap implements [kfd.Driver].
func (p *Process) Munmap(addr kfd.Addr, length uint64) error {
	p.engine.Lock()
	defer p.engine.Unlock()
	if p.closed.Load() {
		// Exit has unmapped the range, and it may have a new owner.
		return nil
	}
	start := hostmem.Addr(addr)
	p.checkUnregistered(start, length, "unmapped")
	p.checkVacated(start, length)
	if err := munmap(start, length); err != nil {
		return err
	}
	p.forget(start, start+hostmem.Addr(config.AlignUp(length, pageBytes)))
	return nil
}

// Unmapped reports a range that the process has unmapped or replaced without
// calling this driver, as a program under libkfdsim does.
func (p *Process) Unmapped(addr kfd.Addr, length uint64) {
	p.engine.Lock()
	defer p.engine.Unlock()
	if start := hostmem.Addr(addr); !p.closed.Load() && start%pageBytes == 0 && length < hostmem.Limit {
		p.forget(start, start+hostmem.Addr(config.AlignUp(length, pageBytes)))
	}
}

// forget does what the kernel's MMU notifiers do when a range loses its pages.
func (p *Process) forget(start, end hostmem.Addr) {
	p.checkKeptFromChildren(start, end, false)
	p.mappings.Delete(start, end)
	p.engine.Forget(start, end)
	p.dropSVM(gpu.Address(start), gpu.Address(end))
}

// Madvise implements [kfd.Driver].
func (p *Process) Madvise(addr kfd.Addr, length uint64, advice kfd.Advice) error {
	p.engine.Lock()
	defer p.engine.Unlock()
	if p.closed.Load() {
		return unix.ENOMEM
	}
	if advice == unix.MADV_DONTNEED {
		p.checkUnregistered(hostmem.Addr(addr), length, "discarded")
	}
	err := rangeCall(unix.SYS_MADVISE, hostmem.Addr(addr), length, uintptr(advice))
	if err == nil && (advice == unix.MADV_DONTFORK || advice == unix.MADV_DOFORK) {
		p.noteFork(hostmem.Addr(addr), hostmem.Addr(addr)+hostmem.Addr(config.AlignUp(length, pageBytes)), advice == unix.MADV_DONTFORK)
	}
	return err
}

func (p *Process) checkUnregistered(start hostmem.Addr, length uint64, how string) {
	for b := range p.registered {
		if start < b.host+hostmem.Addr(b.size) && b.host < start+hostmem.Addr(length) {
			p.violate(ruleUserLifetime, nil, "the range at %#x was %s", b.host, how)
		}
	}
}

// ordinaryMemory reports whether a range is mapped, and holds no device memory.
func (p *Process) ordinaryMemory(start hostmem.Addr, length uint64) bool {
	if start >= hostmem.Limit || length > uint64(hostmem.Limit-start) || rangeCall(unix.SYS_MSYNC, start, length, unix.MS_ASYNC) != nil {
		return false
	}
	for _, m := range p.mappings.Overlapping(start, start+hostmem.Addr(length)) {
		if m.Value.device {
			return false
		}
	}
	return true
}

// writable probes a page by having the kernel add zero to its first word, which
// is atomic and unseen by the race detector.
func writable(page hostmem.Addr) bool {
	const futexWakeOp, futexPrivate = 5, 128
	const addZeroAndWakeNone = 1<<28 | 0xfff // FUTEX_OP(ADD, 0, CMP_EQ, -1)
	_, _, errno := unix.Syscall6(unix.SYS_FUTEX, uintptr(page), futexWakeOp|futexPrivate, 0, 0, uintptr(page), addZeroAndWakeNone)
	return errno != unix.EFAULT
}
