package kfd

import (
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

const (
	reservation = uapi.MAP_PRIVATE | uapi.MAP_ANONYMOUS | uapi.MAP_NORESERVE
	readWrite   = uapi.PROT_READ | uapi.PROT_WRITE
)

var pageSize = uint64(os.Getpagesize())

// alignUp rounds n up to a multiple of align, a power of two.
func alignUp(n, align uint64) uint64 { return (n + align - 1) &^ (align - 1) }

// Reserve finds size bytes of free addresses, which GPUs have too, at a multiple of
// align, which is 0 or a power of two, and keeps the CPU from using them. User space
// chooses the address of all GPU memory this way. The range is whole pages, costs no
// memory, and kills the program if the CPU touches it. The caller gives it back with
// [Process.Unreserve].
func (p *Process) Reserve(size, align uint64) (Addr, error) {
	fail := func(err error) (Addr, error) {
		return 0, &Error{fmt.Sprintf("reserve %d bytes of addresses aligned to %d", size, align), err}
	}
	if size == 0 || align&(align-1) != 0 {
		return fail(syscall.EINVAL)
	}
	const beyondAnyMachine = 1 << 60 // and far from overflow
	if size > beyondAnyMachine || align > beyondAnyMachine {
		return fail(syscall.ENOMEM)
	}
	length, boundary := alignUp(size, pageSize), max(align, pageSize)
	span := length + boundary - pageSize
	base, err := p.reserveForGPU(span)
	if err != nil {
		return fail(err)
	}
	// Trimming splits a mapping, so it can fail. Then give back only what is
	// still ours: another thread may own the rest by now.
	addr := Addr(alignUp(uint64(base), boundary))
	if head := uint64(addr - base); head > 0 {
		if err := p.driver.Munmap(base, head); err != nil {
			return fail(errors.Join(err, p.driver.Munmap(base, span)))
		}
		span -= head
	}
	if span > length {
		if err := p.driver.Munmap(addr+Addr(length), span-length); err != nil {
			return fail(errors.Join(err, p.driver.Munmap(addr, span)))
		}
	}
	return addr, nil
}

// gpuAddressLimit ends the addresses of every GPU (AMDGPU_GMC_HOLE_START).
const gpuAddressLimit = 1 << 47

// reserveForGPU finds addresses that a GPU has too. On arm64, with its 48 bits,
// Linux hands out higher ones unless it is given a hint of a range that is free.
func (p *Process) reserveForGPU(size uint64) (Addr, error) {
	const (
		firstHint, hintRange = gpuAddressLimit / 4, gpuAddressLimit / 4 * 3
		attempts             = 34 // the last skips a large part of the range
	)
	for attempt := range attempts {
		var hint Addr
		if p.hinted.Load() != 0 || attempt > 0 {
			// Hints go round their range, and skip ever further past what is taken.
			step := size + pageSize<<attempt
			hint = Addr(firstHint + (p.hinted.Add(step)-size)%hintRange)
		}
		addr, err := p.driver.Mmap(hint, size, uapi.PROT_NONE, reservation, NoFD, 0)
		if err != nil || uint64(addr)+size <= gpuAddressLimit {
			return addr, err
		}
		if err := p.driver.Munmap(addr, size); err != nil {
			return 0, err
		}
	}
	return 0, syscall.ENOMEM
}

// Unreserve gives back a range from [Process.Reserve], with any CPU mapping in
// it. Free the GPU memory at those addresses first.
func (p *Process) Unreserve(addr Addr, size uint64) error {
	if err := p.driver.Munmap(addr, size); err != nil {
		return rangeError("munmap", addr, size, err)
	}
	return nil
}

// MapCPU lets the CPU reach a VRAM or GTT allocation of this GPU, at addr. The
// range must come from [Process.Reserve], for it replaces whatever is there.
func (g *GPU) MapCPU(addr Addr, size, mmapOffset uint64) (Mapped, error) {
	return g.p.mapFixed(addr, size, uapi.MAP_SHARED, g.render, mmapOffset)
}

// MapAnonymous puts ordinary zeroed memory at addr, for [GPU.AllocUserMemory] or
// [Process.SetSVM]. The range must come from [Process.Reserve], for it replaces
// whatever is there.
func (p *Process) MapAnonymous(addr Addr, size uint64) (Mapped, error) {
	return p.mapFixed(addr, size, uapi.MAP_PRIVATE|uapi.MAP_ANONYMOUS, NoFD, 0)
}

// MapShared is like [Process.MapAnonymous], but a forked child shares the pages. None
// is copied on a write, so the fork stops no queue. Unless numaNode is negative, the pages
// come from that node while it has any.
func (p *Process) MapShared(addr Addr, size uint64, numaNode int) (Mapped, error) {
	m, err := p.mapOver(addr, size, uapi.MAP_SHARED|uapi.MAP_ANONYMOUS, NoFD, 0)
	if err != nil {
		return nil, err
	}
	// Both are wishes, which a container or a kernel's configuration may refuse.
	_ = p.driver.Madvise(addr, size, uapi.MADV_HUGEPAGE)
	if numaNode >= 0 {
		_ = preferNUMANode(m, numaNode)
	}
	return m, nil
}

// UnmapCPU turns a mapping back into reserved addresses.
func (p *Process) UnmapCPU(m Mapped) error {
	_, err := p.driver.Mmap(m.Addr(), uint64(len(m)), uapi.PROT_NONE, reservation|uapi.MAP_FIXED, NoFD, 0)
	if err != nil {
		return rangeError("mmap a reservation over", m.Addr(), uint64(len(m)), err)
	}
	return nil
}

// mapFixed is mapOver for memory that children must not have. A child would keep it alive,
// and copy-on-write of a page that a GPU uses stops all queues (amdgpu_amdkfd_evict_userptr).
func (p *Process) mapFixed(addr Addr, size uint64, flags MapFlags, fd FD, offset uint64) (Mapped, error) {
	m, err := p.mapOver(addr, size, flags, fd, offset)
	if err != nil {
		return nil, err
	}
	if err := p.driver.Madvise(addr, size, uapi.MADV_DONTFORK); err != nil {
		return nil, rangeError("madvise", addr, size, errors.Join(err, p.UnmapCPU(m)))
	}
	return m, nil
}

// mapOver puts a mapping in the place of reserved addresses.
func (p *Process) mapOver(addr Addr, size uint64, flags MapFlags, fd FD, offset uint64) (Mapped, error) {
	if addr == 0 || size == 0 || size > math.MaxInt {
		return nil, rangeError("mmap", addr, size, syscall.EINVAL)
	}
	if _, err := p.driver.Mmap(addr, size, readWrite, flags|uapi.MAP_FIXED, fd, offset); err != nil {
		// Linux may have removed the reservation before the device refused. If
		// it has not, this fails, and all is well.
		_, _ = p.driver.Mmap(addr, size, uapi.PROT_NONE, reservation|uapi.MAP_FIXED_NOREPLACE, NoFD, 0)
		return nil, rangeError("mmap", addr, size, err)
	}
	return mappedAt(addr, size), nil
}

func rangeError(call string, addr Addr, size uint64, err error) error {
	return &Error{fmt.Sprintf("%s %d bytes at %#x", call, size, addr), err}
}
