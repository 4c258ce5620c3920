package sim_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
)

const hugePage = 2 << 20

// reserveAligned returns addresses that are aligned for any buffer.
func (r *rig) reserveAligned(size uint64) uint64 {
	return config.AlignUp(r.anonymous(size+hugePage, uapi.PROT_NONE), hugePage)
}

// register makes a page of the process's memory visible to the GPU, at another address.
func (r *rig) register(user uint64) block {
	b, err := r.create(r.anonymous(page, uapi.PROT_NONE), page, userptr, user)
	check(r.t, err)
	check(r.t, r.attach(b))
	return b
}

// foreignPage is memory that the driver has not seen being mapped, like Go's heap.
func (r *rig) foreignPage() (uint64, []byte) {
	b, err := syscall.Mmap(-1, 0, page, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	check(r.t, err)
	r.t.Cleanup(func() {
		check(r.t, r.machine.Close())
		check(r.t, syscall.Munmap(b))
	})
	return uint64(kfd.Mapped(b).Addr()), b
}

func TestAddressRules(t *testing.T) {
	testBreaches(t, []breach{
		{"never reserved", "", words("stay reserved", "no mapping"), func(r *rig) {
			b, err := r.create(0x10000, page, host, 0)
			check(r.t, err)
			check(r.t, r.attach(b))
		}},
		{"given back before UNMAP", "", words("stay reserved", "given back"), func(r *rig) {
			check(r.t, r.driver.Munmap(kfd.Addr(r.alloc(page, hiddenVRAM).address), page))
		}},
	})
}

func TestStrictMappings(t *testing.T) {
	// used maps a buffer on the CPU, gives it advice, and frees it.
	used := func(size uint64, advice ...kfd.Advice) func(*rig) {
		return func(r *rig) {
			b, err := r.create(r.reserveAligned(2*page), 2*page, host, 0)
			check(r.t, err)
			check(r.t, r.mapOnCPU(b))
			check(r.t, r.attach(b))
			for _, a := range advice {
				_ = r.driver.Madvise(kfd.Addr(b.address), size, a) // Not every kernel has huge pages.
			}
			check(r.t, r.detach(b))
			check(r.t, r.free(b))
			check(r.t, r.driver.Munmap(kfd.Addr(b.address), b.size))
		}
	}
	const dontFork, doFork, hugePages = 10, 11, 14
	inherited, unowned := words("child processes", "no MADV_DONTFORK"), words("own mappings only")
	t.Run("no breach", func(t *testing.T) { used(2*page, dontFork)(newBareRig(t, "?mappings=strict")) })
	for _, b := range []breach{
		{name: "no advice", words: inherited, commit: used(0)},
		{name: "advice taken for flags", words: inherited, commit: used(2*page, dontFork|hugePages)},
		{name: "advice for half", words: inherited, commit: used(page, dontFork)},
		{name: "advice withdrawn", words: inherited, commit: used(2*page, dontFork, doFork)},
		{name: "mapped until exit", words: inherited, commit: func(r *rig) {
			r.alloc(page, host)
			check(r.t, r.machine.Close())
		}},
		{name: "registered", words: inherited, commit: func(r *rig) { r.register(r.anonymous(page, readWrite)) }},
		{name: "shared virtual memory", words: inherited, commit: func(r *rig) {
			_, err := r.svm(uapi.KFD_IOCTL_SVM_OP_SET_ATTR, r.anonymous(page, readWrite), page, uapi.KFD_IOCTL_SVM_ATTR_ACCESS, r.id)
			check(r.t, err)
		}},
		{name: "dma-buf", words: words("child processes", "O_CLOEXEC"), commit: func(r *rig) {
			check(r.t, ioctl(r, uapi.AMDKFD_IOC_EXPORT_DMABUF, &uapi.ExportDMABufArgs{Handle: r.alloc(page, hiddenVRAM).handle}))
		}},
		{name: "misaligned", words: words("must be aligned"), commit: func(r *rig) {
			b, err := r.create(r.reserveAligned(2*hugePage)+hugePage/2, hugePage, hiddenVRAM, 0)
			check(r.t, err)
			check(r.t, r.attach(b))
		}},
		{name: "another's memory kept from children", words: unowned, commit: func(r *rig) {
			address, _ := r.foreignPage()
			check(r.t, r.driver.Madvise(kfd.Addr(address), page, dontFork))
		}},
		{name: "another's memory replaced", words: unowned, commit: func(r *rig) {
			address := r.anonymous(page, readWrite)
			r.driver.(interface{ Unmapped(kfd.Addr, uint64) }).Unmapped(kfd.Addr(address), page)
			_, err := r.driver.Mmap(kfd.Addr(address), page, readWrite, uapi.MAP_PRIVATE|uapi.MAP_ANONYMOUS|uapi.MAP_FIXED, kfd.NoFD, 0)
			check(r.t, err)
		}},
		{name: "signal in another's memory", words: words("own memory", "signal"), commit: func(r *rig) {
			address, bytes := r.foreignPage()
			bytes[0] = 1
			r.newAQL().submit(barrier(0, signal(r.register(address).address)))
		}},
		{name: "arguments in another's memory", words: words("own memory", "arguments at"), commit: func(r *rig) {
			address, bytes := r.foreignPage()
			l := r.saxpy(ordered, vram)
			copy(bytes, l.kernargs.bytes())
			le.PutUint64(l.packet[40:], r.register(address).address)
			r.newAQL().submit(l.packet)
		}},
	} {
		// A bare rig has no event page, whose mapping would be the first breach.
		t.Run(b.name, func(t *testing.T) {
			r := newBareRig(t, "?mappings=strict")
			b.commit(r)
			r.wantViolation(b.words...)
		})
	}
}

func TestDriverRefusesMmaps(t *testing.T) {
	onEachDriver(t, "", func(t testing.TB, r *rig) {
		b, q := r.alloc(page, host), r.newSDMA()
		registers, err := r.create(0, page, uapi.KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP, 0)
		check(t, err)
		mmap := func(size uint64, flags kfd.MapFlags, fd kfd.FD, offset uint64) error {
			_, err := r.driver.Mmap(0, size, readWrite, flags, fd, offset)
			return err
		}
		wantErrno(t, "a private mapping", mmap(page, uapi.MAP_PRIVATE, r.render, b.offset), syscall.EINVAL)
		wantErrno(t, "more than the buffer", mmap(2*page, uapi.MAP_SHARED, r.render, b.offset), syscall.EINVAL)
		wantErrno(t, "a buffer on the KFD node", mmap(page, uapi.MAP_SHARED, r.fd, b.offset), syscall.ENODEV)
		wantErrno(t, "doorbells on the render node", mmap(2*page, uapi.MAP_SHARED, r.render, q.args.DoorbellOffset&^0x1fff), syscall.EINVAL)
		wantErrno(t, "doorbells at the queue's own offset", mmap(2*page, uapi.MAP_SHARED, r.fd, r.newSDMA().args.DoorbellOffset), syscall.EINVAL)
		wantErrno(t, "two pages of registers", mmap(2*page, uapi.MAP_SHARED, r.fd, registers.offset), syscall.EINVAL)
		wantErrno(t, "one page of registers", mmap(page, uapi.MAP_SHARED, r.fd, registers.offset), 0)
		check(t, r.driver.Close(r.render))
		r.render, err = r.driver.Open("/dev/dri/renderD128")
		check(t, err)
		wantErrno(t, "after the render node was closed and opened", r.mapOnCPU(b), syscall.EACCES)
	})
}

func TestDriverRegistersRangesThatShareAPage(t *testing.T) {
	onEachDriver(t, "", func(t testing.TB, r *rig) {
		user := r.anonymous(3*page, readWrite)
		for i, want := range []syscall.Errno{0, syscall.EINVAL} {
			address := user + uint64(i)*page
			b, err := r.create(address, 2*page, userptr, address)
			check(t, err)
			wantErrno(t, "MAP at the CPU's address", r.attach(b), want)
		}
		r.register(user + page)
	})
}

// This host has 64 MiB, of which the driver grants a little less than half.
func TestGTTAndRegisteredMemoryShareALimit(t *testing.T) {
	const size = 20 << 20
	r := newBareRig(t, "?gtt=32MiB")
	user := r.anonymous(2*size, readWrite)
	first, err := r.create(user, size, userptr, user)
	check(t, err)
	_, err = r.create(user+size, size, userptr, user+size)
	wantErrno(t, "more registered memory", err, syscall.ENOMEM)
	_, err = r.create(0, size, host, 0)
	wantErrno(t, "GTT", err, syscall.ENOMEM)
	check(t, r.free(first))
	r.alloc(size, host)
}

func TestAcquiringAtOnceRacesWithTheOpen(t *testing.T) {
	for uri, races := range map[string]bool{"?kfd=1.18": true, "?kfd=1.18&bar=small": false, "?kfd=1.17": false} {
		// On a busy host the rig can be slow enough by accident.
		seen := false
		for range 10 {
			r := connect(t, uri)
			r.mayViolate = true
			check(t, r.acquireWith(r.render))
			seen = seen || strings.Contains(fmt.Sprint(r.machine.Violations()), "before ACQUIRE_VM")
		}
		if seen != races {
			t.Errorf("%s: a violation is %v, want %v", uri, seen, races)
		}
	}
}

// mapThroughRenderNode gives a new page of VRAM a second address.
func (g *gpu) mapThroughRenderNode() uint64 {
	r := g.r
	export := uapi.ExportDMABufArgs{Handle: g.alloc(page, hiddenVRAM).handle, Flags: uapi.O_CLOEXEC}
	check(r.t, ioctl(r, uapi.AMDKFD_IOC_EXPORT_DMABUF, &export))
	prime := uapi.PrimeHandle{FD: int32(export.DMABufFD)}
	check(r.t, r.driver.Ioctl(g.render, uapi.DRM_IOCTL_PRIME_FD_TO_HANDLE, uapi.Bytes(&prime)))
	args := uapi.AMDGPUGEMVA{
		Handle: prime.Handle, Operation: uapi.AMDGPU_VA_OP_MAP, VAAddress: r.anonymous(page, uapi.PROT_NONE), MapSize: page,
		Flags: uapi.AMDGPU_VM_PAGE_READABLE | uapi.AMDGPU_VM_PAGE_WRITEABLE,
	}
	check(r.t, r.driver.Ioctl(g.render, uapi.DRM_IOCTL_AMDGPU_GEM_VA, uapi.Bytes(&args)))
	return args.VAAddress
}

func TestRenderNodeMappingRules(t *testing.T) {
	testBreaches(t, []breach{
		{"an old driver", "?kfd=1.14", words("needs KFD 1.15"), func(r *rig) { r.mapThroughRenderNode() }},
		{"use at once", "?mappings=strict", words("GEM_VA needs a MAP_MEMORY_TO_GPU"), func(r *rig) {
			q := r.newSDMA()
			q.submit(sdmaFill(r.mapThroughRenderNode(), 1, 4))
		}},
	})
}

func TestDriverKeepsXNACKAndRegisteredPagesApart(t *testing.T) {
	onEachDriver(t, "", func(t testing.TB, r *rig) {
		r.needsXNACK()
		r.listen()
		r.turnOnXNACK()
		register := func(user uint64) (block, error) {
			return r.create(r.anonymous(page, uapi.PROT_NONE), page, userptr, user)
		}
		q, start := r.newSDMA(), config.AlignUp(r.anonymous(4*hugePage, readWrite), hugePage)
		q.run(sdmaFill(start+page, 1, 4))
		for offset, want := range map[uint64]syscall.Errno{0: syscall.EADDRINUSE, page: syscall.EADDRINUSE, hugePage - page: syscall.EADDRINUSE, hugePage: 0} {
			_, err := register(start + offset)
			wantErrno(t, fmt.Sprint("registering at ", offset, " after a fault at ", page), err, want)
		}

		// Beside a registered page, a fault takes only its own.
		registered := start + 2*hugePage
		r.register(registered)
		q.run(sdmaFill(registered+page, 1, 4))
		_, err := register(registered + 2*page)
		wantErrno(t, "registering beside such a fault", err, 0)
		q.submit(sdmaFill(registered, 1, 4))
		if got := r.wantEvent(r.faultEvent).Memory().VA; got != registered {
			t.Errorf("the fault is at %#x, want %#x", got, registered)
		}
	})
}
