package sim_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

func TestDriverRefusesAllocations(t *testing.T) {
	onEachDriver(t, "bar=small", func(t testing.TB, r *rig) {
		unmapped := r.anonymous(page, readWrite)
		device := r.alloc(page, host).address
		readOnly := r.anonymous(page, uapi.PROT_READ)
		check(t, r.driver.Munmap(kfd.Addr(unmapped), page))
		for _, c := range []struct {
			name  string
			size  uint64
			flags uint32
			user  uint64
			want  syscall.Errno
		}{
			{"unmapped memory", page, userptr, unmapped, syscall.EFAULT},
			{"device memory", page, userptr, device, syscall.EFAULT},
			{"read-only memory", page, userptr &^ uapi.KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE, readOnly, syscall.EPERM},
			{"no address", page, userptr, 0, syscall.EINVAL},
			{"no bytes", 0, host, 0, syscall.EINVAL},
			{"no kind", page, usable, 0, syscall.EINVAL},
			{"public VRAM", page, vram, 0, either(r.config.SmallBAR, syscall.EINVAL, 0)},
			{"all of VRAM", r.config.VRAM, hiddenVRAM, 0, syscall.ENOMEM},
			{"more than all of GTT", 1 << 40, host, 0, syscall.ENOMEM},
			{"every page", 1<<64 - page, hiddenVRAM, 0, syscall.ENOMEM},
			{"every byte", 1<<64 - 1, hiddenVRAM, 0, either(r.config.Minor > 11, syscall.EINVAL, syscall.ENOSPC)},
			{"one page of doorbells", page, uapi.KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL, 0, syscall.EINVAL},
			{"two pages of registers", 2 * page, uapi.KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP, 0, syscall.EINVAL},
		} {
			_, err := r.create(1<<30, c.size, c.flags, c.user)
			wantErrno(t, c.name, err, c.want)
		}
	})
}

func (g *gpu) available() uint64 {
	args := uapi.GetAvailableMemoryArgs{GPUID: g.id}
	check(g.r.t, ioctl(g.r, uapi.AMDKFD_IOC_AVAILABLE_MEMORY, &args))
	return args.Available
}

func TestMemoryIsCounted(t *testing.T) {
	for uri, want := range map[string]uint64{"gfx1100?vram=64MiB": 40 << 20, "gfx1100?vram=64MiB&apu=on": 32 << 20} {
		r := newBareRig(t, uri)
		b := r.alloc(16<<20, vram)
		r.alloc(8<<20, host)
		if s := r.machine.Stats(); r.available() != want || s.Allocations != 2 || s.AllocatedBytes != 24<<20 {
			t.Errorf("%s: %d bytes available, %+v", uri, r.available(), s)
		}
		check(t, r.detach(b))
		check(t, r.free(b))
		if s := r.machine.Stats(); r.available() != want+16<<20 || s.Allocations != 1 || s.AllocatedBytes != 8<<20 {
			t.Errorf("%s: after FREE, %d bytes available, %+v", uri, r.available(), s)
		}
	}
}

func residentBytes(t *testing.T) int {
	text, err := os.ReadFile("/proc/self/statm")
	check(t, err)
	var size, resident int
	_, err = fmt.Sscan(string(text), &size, &resident)
	check(t, err)
	return resident * page
}

func TestMemoryIsSparse(t *testing.T) {
	before := residentBytes(t)
	r := newRig(t, "gfx942")
	b := r.alloc(180<<30, vram)
	r.newAQL()
	r.newSDMA().run(sdmaFill(b.address+b.size-4, 7, 4))
	if got, grown := load32(b.address+b.size-4), residentBytes(t)-before; got != 7 || grown > 32<<20 {
		t.Errorf("the last word is %d, and the process has grown by %d bytes", got, grown)
	}
}

func TestDriverMapsAndUnmaps(t *testing.T) {
	onEachDriver(t, "peer=none", func(t testing.TB, r *rig) {
		b := r.alloc(2*page, hiddenVRAM)
		for name, address := range map[string]uint64{"zero": 0, "unaligned": 1<<30 + 8, "overlapping": b.address + page, "too high": 1 << 48} {
			bad, err := r.create(address, page, host, 0)
			check(t, err)
			wantErrno(t, "MAP at an address that is "+name, r.attach(bad), syscall.EINVAL)
		}
		high, err := r.create(1<<47, page, host, 0)
		check(t, err)
		r.mayViolate = true // The CPU cannot reserve that address.
		wantErrno(t, "MAP beyond the CPU's addresses", r.attach(high), 0)
		wantErrno(t, "MAP of an unknown handle", r.attach(block{handle: b.handle + 99}), syscall.ENOMEM)
		wantErrno(t, "a second MAP", r.attach(b), 0)
		wantErrno(t, "FREE while mapped", r.free(b), syscall.EBUSY)
		wantErrno(t, "UNMAP", r.detach(b), 0)
		wantErrno(t, "a second UNMAP", r.detach(b), syscall.EINVAL)

		both := uapi.MapMemoryToGPUArgs{Handle: b.handle, DeviceIDsArrayPtr: pinned(t, &[2]uint32{r.id, r.gpus[1].id}), NDevices: 2}
		linked := r.config.Peer != config.PeerNone
		wantErrno(t, "MAP on both GPUs", ioctl(r, uapi.AMDKFD_IOC_MAP_MEMORY_TO_GPU, &both), either(linked, 0, syscall.EINVAL))
		if linked {
			check(t, r.gpus[1].detach(b))
		} else if both.NSuccess != 1 {
			t.Errorf("n_success is %d, want 1", both.NSuccess)
		}
		both.NDevices, both.NSuccess = 1, 1
		wantErrno(t, "UNMAP that resumes at its end", ioctl(r, uapi.AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU, &both), 0)
		wantErrno(t, "UNMAP of what that skipped", r.detach(b), 0)
		wantErrno(t, "FREE", r.free(b), 0)
		wantErrno(t, "a second FREE", r.free(b), syscall.EINVAL)
	})
}

func TestDriverGivesRegisteredMemoryItsOwnAddress(t *testing.T) {
	onEachDriver(t, "", func(t testing.TB, r *rig) {
		user := r.anonymous(page, readWrite)
		b, err := r.create(r.anonymous(page, uapi.PROT_NONE), page, userptr, user)
		check(t, err)
		check(t, r.attach(b))
		wantErrno(t, "mmap", r.mapOnCPU(b), syscall.EPERM)
		r.newSDMA().run(sdmaFill(b.address+8, 7, 4))
		if got := load32(user + 8); got != 7 {
			t.Errorf("got %d, want 7", got)
		}
	})
}

func TestDriverSharesBuffers(t *testing.T) {
	onEachDriver(t, "", func(t testing.TB, r *rig) {
		r.needs(r.config.Minor >= 12, "EXPORT_DMABUF")
		shareBuffer(t, r, r)
	})
}

// A second machine has never seen the buffer, like a second process.
func TestDMABufOfAnotherProcess(t *testing.T) {
	shareBuffer(t, newRig(t, "gfx90a"), newRig(t, "gfx90a"))
}

func shareBuffer(t testing.TB, exporter, r *rig) {
	flags := uint32(vram)
	if r.config.SmallBAR {
		flags = cachedHost
	}
	b := exporter.upload(noise(2*page), flags)
	export := uapi.ExportDMABufArgs{Handle: b.handle, Flags: uapi.O_CLOEXEC}
	check(t, ioctl(exporter, uapi.AMDKFD_IOC_EXPORT_DMABUF, &export))
	check(t, exporter.detach(b))
	check(t, exporter.free(b))

	info := uapi.GetDMABufInfoArgs{DMABufFD: export.DMABufFD}
	check(t, ioctl(r, uapi.AMDKFD_IOC_GET_DMABUF_INFO, &info))
	if info.Size != 2*page || info.GPUID != r.id || info.Flags != flags&^usable|uapi.KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC {
		t.Errorf("got %+v", info)
	}
	imported := uapi.ImportDMABufArgs{VAAddr: r.anonymous(info.Size, uapi.PROT_NONE), GPUID: r.id, DMABufFD: export.DMABufFD}
	check(t, ioctl(r, uapi.AMDKFD_IOC_IMPORT_DMABUF, &imported))
	check(t, exporter.driver.Close(kfd.FD(export.DMABufFD)))
	check(t, r.attach(block{handle: imported.Handle}))
	r.newSDMA().run(sdmaCopy(imported.VAAddr, imported.VAAddr+page, page))
	if !bytes.Equal(b.bytes()[:page], noise(2 * page)[page:]) {
		t.Error("the exporter's mapping does not show the importer's copy")
	}

	info.DMABufFD = uint32(r.fd)
	wantErrno(t, "another kind of descriptor", ioctl(r, uapi.AMDKFD_IOC_GET_DMABUF_INFO, &info), syscall.EINVAL)
	address := r.anonymous(page, readWrite)
	user, err := r.create(address, page, userptr, address)
	check(t, err)
	wantErrno(t, "export of registered memory", ioctl(r, uapi.AMDKFD_IOC_EXPORT_DMABUF, &uapi.ExportDMABufArgs{Handle: user.handle}), syscall.EPERM)
}

// svm takes and returns pairs of type and value.
func (r *rig) svm(op uint32, start, size uint64, attributes ...uint32) ([]uint32, error) {
	arg := slices.Concat(uapi.Bytes(&uapi.SVMArgs{StartAddr: start, Size: size, Op: op, NAttr: uint32(len(attributes) / 2)}), wordBytes(attributes))
	err := r.driver.Ioctl(r.fd, uapi.AMDKFD_IOC_SVM+kfd.Request(4*len(attributes))<<uapi.IOC_SIZESHIFT, arg)
	for i := range attributes {
		attributes[i] = le.Uint32(arg[24+4*i:])
	}
	return attributes, err
}

func TestDriverSVM(t *testing.T) {
	const set, get = uapi.KFD_IOCTL_SVM_OP_SET_ATTR, uapi.KFD_IOCTL_SVM_OP_GET_ATTR
	const preferred, access, noAccess, setFlags = 0, 2, 4, 5
	onEachDriver(t, "", func(t testing.TB, r *rig) {
		r.needs(r.config.SVM, "SVM")
		r.listen()
		start := r.anonymous(3*page, readWrite)
		_, err := r.svm(set, start, 2*page, access, r.id)
		check(t, err)
		_, err = r.svm(set, start+page, page, preferred, r.id, setFlags, uapi.KFD_IOCTL_SVM_FLAG_GPU_EXEC)
		check(t, err)
		for _, c := range []struct {
			first, pages uint64
			want         []uint32
		}{
			{1, 1, []uint32{preferred, r.id, access, r.id, setFlags, 0x13}},
			{0, 2, []uint32{preferred, 0xffffffff, access, r.id, setFlags, 0x3}},
			{2, 1, []uint32{preferred, 0xffffffff, noAccess, r.id, setFlags, 0x3}},
		} {
			if got, err := r.svm(get, start+c.first*page, c.pages*page, preferred, 0, access, r.id, setFlags, 0); err != nil || !slices.Equal(got, c.want) {
				t.Errorf("%d pages from page %d: got %#x, %v; want %#x", c.pages, c.first, got, err, c.want)
			}
		}
		q := r.newSDMA()
		q.run(sdmaFill(start, 0x07070707, 2*page))
		if !bytes.Equal(hostmem.Addr(start).Bytes(2*page), bytes.Repeat([]byte{7}, 2*page)) {
			t.Error("the fill did not reach both pieces")
		}

		_, err = r.svm(set, start+8, page)
		wantErrno(t, "an unaligned range", err, syscall.EINVAL)
		_, err = r.svm(set, r.alloc(page, host).address, page)
		wantErrno(t, "device memory", err, syscall.EFAULT)
		wantErrno(t, "attributes beyond the request's size", ioctl(r, uapi.AMDKFD_IOC_SVM, &uapi.SVMArgs{StartAddr: start, Size: page, NAttr: 1}), syscall.EINVAL)
		_, err = r.create(start, page, host, 0)
		wantErrno(t, "ALLOC over the range", err, syscall.EADDRINUSE)

		check(t, r.driver.Munmap(kfd.Addr(start), page))
		_, err = r.create(start, page, host, 0)
		wantErrno(t, "ALLOC after munmap", err, 0)
		q.submit(sdmaFill(start, 0, 4))
		if got := r.wantEvent(r.faultEvent).Memory().VA; got != start {
			t.Errorf("the fault is at %#x, want %#x", got, start)
		}
	})
}
