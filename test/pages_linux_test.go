package test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func cpuAddress(b []byte) hipapi.DevicePtr { return hipapi.DevicePtr(kfd.Mapped(b).Addr()) }

func ordinaryPages(t *testing.T, size int) []byte {
	t.Helper()
	b, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	must(t, err)
	t.Cleanup(func() { _ = unix.Munmap(b) }) // a test may have done so
	return b
}

// forkAndExitWith gives the child nothing to do but one load, since it has no Go runtime.
//
//go:norace
//go:nosplit
func forkAndExitWith(status *byte) (uintptr, unix.Errno) {
	pid, _, errno := unix.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if pid == 0 && errno == 0 {
		_, _, _ = unix.RawSyscall(unix.SYS_EXIT_GROUP, uintptr(*status), 0, 0)
	}
	return pid, errno
}

func TestPinnedMemoryIsOrdinaryPages(t *testing.T) {
	rig.NeedsNoChecks(t)
	r := rig.Open(t)
	for _, flags := range []hipapi.HostFlags{0, hipapi.HostNonCoherent} {
		pinned := value(r.HostMalloc(8*mib, flags))
		pinned[mib] = 42

		// As O_DIRECT and RDMA do, vmsplice takes hold of the pages.
		reader, writer, err := os.Pipe()
		must(t, err)
		must(t, errOf(unix.Vmsplice(int(writer.Fd()), []unix.Iovec{{Base: &pinned[mib], Len: 1}}, 0)), reader.Close(), writer.Close())

		// A child's fault would run Go's handler, so the mapping's flags are asked first.
		if flags := mappingFlags(t, pinned); strings.Contains(flags, " dc") {
			t.Fatalf("a child does not get the mapping: %s", flags)
		}
		if raceDetector() {
			continue // the child would enter it
		}
		pid, errno := forkAndExitWith(&pinned[mib])
		rig.Equal(t, "the error of fork", errno, 0)
		state, err := value(os.FindProcess(int(pid))).Wait()
		must(t, err)
		rig.Equal(t, "the byte that a child read", state.ExitCode(), 42)
	}
}

func mappingFlags(t *testing.T, b []byte) string {
	t.Helper()
	_, rest, _ := strings.Cut(string(value(os.ReadFile("/proc/self/smaps"))), fmt.Sprintf("\n%x-", uint64(cpuAddress(b))))
	_, rest, found := strings.Cut(rest, "VmFlags:")
	if !found {
		t.Fatal("no mapping starts at the memory")
	}
	flags, _, _ := strings.Cut(rest, "\n")
	return flags
}

func TestPinnedMemoryIsNotBoundByGTT(t *testing.T) {
	r := rig.OpenSim(t, "?gtt=2GiB")
	pinned := value(r.HostMalloc(2*1024*mib+64*mib, 0))
	must(t, r.Memset(hipapi.Host(pinned[len(pinned)-4:]), 7, 4))
	rig.Equal(t, "the last byte", pinned[len(pinned)-1], 7)
}

func TestPinnedMemoryPrefersTheGPUsNUMANode(t *testing.T) {
	const ofAddress, modeMask, preferred = 2, 0xff, 1
	r := rig.OpenSim(t, "")
	for flags, want := range map[hipapi.HostFlags][2]uint64{0: {preferred, 1 << 0}, hipapi.HostNumaUser: {}} {
		var mode int32
		var nodes [16]uint64
		_, _, errno := unix.Syscall6(unix.SYS_GET_MEMPOLICY, uintptr(unsafe.Pointer(&mode)), uintptr(unsafe.Pointer(&nodes)), 1024,
			uintptr(cpuAddress(value(r.HostMalloc(4*mib, flags)))), ofAddress, 0)
		if errno == unix.EPERM || errno == unix.ENOSYS {
			t.Log("this host has no memory policies, and the allocation has done without")
			return
		}
		rig.Equal(t, "the policy and its nodes", [2]uint64{uint64(mode & modeMask), nodes[0]}, want)
	}
}

// storesAt checks that a kernel reaches a slice by the CPU's address. As a number, that
// passes the runtime untranslated.
func storesAt(t *testing.T, r *rig.Rig, b []byte, v byte) {
	t.Helper()
	args := append(binary.LittleEndian.AppendUint64(nil, uint64(cpuAddress(b))), v, v, v, v)
	must(t, r.NullStream().Launch(r.Kernel("store"), one, hipapi.Packed(args)))
	r.Sync()
	rig.Equal(t, "the byte", b[0], v)
}

func TestRegisteredMemoryWorksAtTheCPUsAddress(t *testing.T) {
	eachMemoryMachine(t, func(t *testing.T, variant string) {
		page := hipapi.MemGranularity()
		memory := ordinaryPages(t, 8*page)
		r := rig.OpenVariant(t, variant)
		first, neighbour, overlapping := memory[8:3*page+8], memory[3*page+8:5*page], memory[2*page:7*page]
		must(t, r.HostRegister(hipapi.Host(first), 0), r.HostRegister(hipapi.Host(neighbour), 0))
		for _, b := range [][]byte{first, neighbour} {
			rig.Equal(t, "the device pointer", value(r.HostGetDevicePointer(hipapi.Host(b))), cpuAddress(b))
			storesAt(t, r, b, 1)
			storesAt(t, r, b[len(b)-4:], 2)
		}
		must(t, r.HostRegister(hipapi.Host(overlapping), 0), r.HostUnregister(hipapi.Host(first)))
		storesAt(t, r, neighbour, 3)
		must(t, r.HostUnregister(hipapi.Host(neighbour)))
		for offset := 0; offset < len(overlapping); offset += page {
			storesAt(t, r, overlapping[offset:], 4)
		}
		must(t, r.HostUnregister(hipapi.Host(overlapping)))
	})
}

// Programs free registered memory without a word, and the system then offers its addresses again.
func TestAllocationsAvoidTheAddressesOfLostRegistrations(t *testing.T) {
	// The simulator rightly objects, so this machine is not a rig's.
	machine := value(sim.Fresh("sim://?violations=quiet"))
	rt := value(hipapi.Open(hipapi.WithDriver(machine.URI())))
	defer func() { must(t, rt.Close(), machine.Close()) }()
	d, memory := rt.DefaultDevice(), ordinaryPages(t, 64*mib)
	must(t, d.HostRegister(hipapi.Host(memory), 0), unix.Munmap(memory))
	for range 16 {
		must(t, d.Memset(value(d.Malloc(16*mib)), 0, 4))
	}
}

func TestMappedPiecesHoldNoDescriptor(t *testing.T) {
	const pieces = 200
	r, page := rig.Open(t), hipapi.MemGranularity()
	r.Needs(kfd.FeatureGEM)
	descriptors := func() int { return len(value(filepath.Glob("/proc/self/fd/*"))) }
	p := value(r.MemAddressReserve(pieces*page, 0))
	before := descriptors()
	for i := range pieces {
		must(t, r.MemMap(p.Add(i*page), page, value(r.MemCreate(page)), 0))
	}
	must(t, r.MemSetAccess(p, pieces*page, hipapi.MemAccessReadWrite))
	if r.Machine != nil {
		before += pieces // the simulator's memory is a file
	}
	if more := descriptors() - before; more > pieces/10 {
		t.Errorf("%d pieces hold %d descriptors", pieces, more)
	}
	must(t, r.Memset(p, 1, pieces*page))
	rig.Equal(t, "the last word", r.ReadInt(p.Add(pieces*page-4)), 0x01010101)
}
