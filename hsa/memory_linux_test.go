package hsa

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd"
)

// copyOnGPU has an SDMA engine copy four bytes to host memory, and returns them.
func copyOnGPU(t *testing.T, a *Agent, from kfd.Addr) []byte {
	t.Helper()
	const size = 4
	to, err := a.Allocate(HostCoherent, size)
	must(t, err)
	q, err := a.NewCopyQueue(Outbound)
	must(t, err)
	done, err := a.NewSignal()
	must(t, err)
	q.Copy(to.Addr(), from, size, nil, done)
	must(t, done.Wait(patient(t)))
	return to.Bytes()[:size]
}

// ordinaryPage returns a page of sevens.
func ordinaryPage(t *testing.T, protection int) []byte {
	page, err := unix.Mmap(-1, 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	must(t, err)
	t.Cleanup(func() { must(t, unix.Munmap(page)) })
	copy(page, bytes.Repeat([]byte{7}, len(page)))
	must(t, unix.Mprotect(page, protection))
	return page
}

func TestPinsAndXNACKShareAPage(t *testing.T) {
	t.Setenv("HSA_XNACK", "1")
	for _, touchedFirst := range []bool{false, true} {
		page := ordinaryPage(t, unix.PROT_READ|unix.PROT_WRITE)
		_, a := openMachine(t, "sim://gfx942")
		neighbour := kfd.Mapped(page[64:]).Addr()
		if touchedFirst {
			copyOnGPU(t, a, neighbour)
		}
		pinned, err := a.Pin(page[:64], false)
		must(t, err)
		for _, from := range []kfd.Addr{pinned.Addr(), neighbour} {
			if got := copyOnGPU(t, a, from); !bytes.Equal(got, page[:4]) {
				t.Errorf("read %v at %#x", got, from)
			}
		}
	}
}

func TestReadOnlyPagesCanBePinnedAgain(t *testing.T) {
	page := ordinaryPage(t, unix.PROT_READ)
	_, a := openMachine(t, "sim://gfx1100")
	for range 2 {
		if _, err := a.Pin(page, false); !errors.Is(err, ErrNotPinnable) {
			t.Errorf("a pin for writing gave %v", err)
		}
		pinned, err := a.Pin(page, true)
		must(t, err)
		if got := copyOnGPU(t, a, pinned.Addr()); !bytes.Equal(got, page[:4]) {
			t.Errorf("read %v", got)
		}
		must(t, pinned.Free())
	}
}

func TestFlushWindowFlushesTheHDP(t *testing.T) {
	machine, a := openMachine(t, "sim://gfx1100")
	block, err := a.Allocate(VRAM, 1)
	must(t, err)
	// The simulated register keeps what is stored in it.
	const gpuShift = 46 // KFD_MMAP_GPU_ID; the type of the register's page is 0
	driver := machine.Driver()
	fd, err := driver.Open("/dev/kfd")
	must(t, err)
	addr, err := driver.Mmap(0, pageSize, unix.PROT_READ, unix.MAP_SHARED, fd, uint64(a.node.GPUID)<<gpuShift)
	must(t, err)
	register := *(**uint32)(unsafe.Pointer(&addr))

	before := machine.Stats().Allocations
	must(t, block.FlushWindow(0, 8))
	if after := machine.Stats().Allocations; *register != 1 || after != before {
		t.Errorf("the register holds %d, and %d allocations became %d", *register, before, after)
	}
}

func TestPhysicalMemoryIsReadyOnceMapped(t *testing.T) {
	machine, a := openMachine(t, "sim://gfx1100?mappings=strict")
	q, err := a.NewCopyQueue(Inbound)
	must(t, err)
	done, err := a.NewSignal()
	must(t, err)
	addresses, err := a.Reserve(pageSize, 0)
	must(t, err)
	memory, err := a.AllocatePhysical(pageSize)
	must(t, err)
	must(t, memory.Map(a, addresses.Addr(), 0, pageSize, true))
	q.Fill(addresses.Addr(), pageSize, 0, nil, done)
	must(t, done.Wait(patient(t)))
	for _, v := range machine.Violations() {
		t.Error(v)
	}

	_, old := openMachine(t, "sim://gfx1100?kfd=1.14")
	if _, err := old.AllocatePhysical(pageSize); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("KFD 1.14 gave %v", err)
	}
}

func TestOutboundQueuesAvoidTheFirstEngineOfGFX90A(t *testing.T) {
	t.Run("by choice", func(t *testing.T) { avoidsFirstEngine(t, "sim://gfx90a") })
	t.Run("dealt in turn", func(t *testing.T) { avoidsFirstEngine(t, "sim://gfx90a?kfd=1.11") })
}

func avoidsFirstEngine(t *testing.T, url string) {
	machine, a := openMachine(t, url)
	block, err := a.Allocate(VRAM, 4)
	must(t, err)
	for range 3 { // the driver's own choice would be engine 0 for two of them
		copyOnGPU(t, a, block.Addr())
	}
	for _, v := range machine.Violations() {
		t.Error(v)
	}
	inbound, err := a.NewCopyQueue(Inbound)
	must(t, err)
	if inbound.Takes(Outbound) {
		t.Error("a queue that may be on engine 0 takes outbound transfers")
	}
}
