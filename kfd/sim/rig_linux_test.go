package sim_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// The rig is a runtime of raw ioctls and packets, which can break any rule.

var le = binary.LittleEndian

const (
	page = 4096

	usable     = uapi.KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE | uapi.KFD_IOC_ALLOC_MEM_FLAGS_EXECUTABLE
	coherent   = uapi.KFD_IOC_ALLOC_MEM_FLAGS_COHERENT
	cachedHost = uapi.KFD_IOC_ALLOC_MEM_FLAGS_GTT | usable
	host       = cachedHost | coherent | uapi.KFD_IOC_ALLOC_MEM_FLAGS_UNCACHED
	hiddenVRAM = uapi.KFD_IOC_ALLOC_MEM_FLAGS_VRAM | usable
	vram       = hiddenVRAM | uapi.KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC
	userptr    = uapi.KFD_IOC_ALLOC_MEM_FLAGS_USERPTR | usable | coherent | uapi.KFD_IOC_ALLOC_MEM_FLAGS_UNCACHED

	readWrite = uapi.PROT_READ | uapi.PROT_WRITE
	patience  = 30 * time.Second
)

type rig struct {
	t       testing.TB
	machine *sim.Machine // nil on the real driver
	driver  kfd.Driver
	config  config.Config
	fd      kfd.FD
	gpus    []*gpu
	*gpu    // the first

	eventPage              block
	faultEvent, resetEvent uint32
	mayViolate             bool
}

type gpu struct {
	r         *rig
	id        uint32
	render    kfd.FD
	doorbells uint64
}

// A block is an allocation, at the same address for the CPU and the GPU.
type block struct{ address, size, handle, offset uint64 }

func (b block) bytes() []byte { return hostmem.Addr(b.address).Bytes(b.size) }

func load32(address uint64) uint32     { return hostmem.Addr(address).Word32().Load() }
func load64(address uint64) uint64     { return hostmem.Addr(address).Word64().Load() }
func store32(address uint64, v uint32) { hostmem.Addr(address).Word32().Store(v) }
func store64(address, v uint64)        { hostmem.Addr(address).Word64().Store(v) }

// connect opens a fresh machine. The test fails on a violation that it did not ask for.
func connect(t testing.TB, uri string) *rig {
	t.Helper()
	m, err := sim.Fresh("sim://" + strings.TrimSuffix(uri, "&"))
	check(t, err)
	m.SetOutput(nil)
	r := &rig{t: t, machine: m, driver: m.Driver()}
	t.Cleanup(func() {
		check(t, m.Close())
		if v := m.Violations(); len(v) > 0 && !r.mayViolate {
			t.Errorf("violations: %v", v)
		}
	})
	r.config, err = config.ParseURI(m.URI())
	check(t, err)
	r.open()
	return r
}

func (r *rig) openNode(path string) kfd.FD {
	fd, err := r.driver.Open(path)
	check(r.t, err)
	return fd
}

// open opens the device nodes.
func (r *rig) open() {
	r.fd = r.openNode("/dev/kfd")
	for i := range r.config.GPUs {
		text, err := fs.ReadFile(r.driver.Topology(), fmt.Sprintf("nodes/%d/gpu_id", i+1))
		check(r.t, err)
		id, err := strconv.Atoi(strings.TrimSpace(string(text)))
		check(r.t, err)
		r.gpus = append(r.gpus, &gpu{r: r, id: uint32(id), render: r.openNode(fmt.Sprint("/dev/dri/renderD", 128+i))})
	}
	r.gpu = r.gpus[0]
}

func (r *rig) version() uint32 {
	var args uapi.GetVersionArgs
	check(r.t, ioctl(r, uapi.AMDKFD_IOC_GET_VERSION, &args))
	return args.MinorVersion
}

func (g *gpu) acquireWith(fd kfd.FD) error {
	return ioctl(g.r, uapi.AMDKFD_IOC_ACQUIRE_VM, &uapi.AcquireVMArgs{DRMFD: uint32(fd), GPUID: g.id})
}

// awaitRenderNodes waits for the jobs of a render node's open, where the driver does not.
func (r *rig) awaitRenderNodes() {
	if r.config.Minor >= 18 {
		time.Sleep(10 * time.Millisecond)
	}
}

func (r *rig) acquireAll() {
	r.awaitRenderNodes()
	for _, g := range r.gpus {
		check(r.t, g.acquireWith(g.render))
	}
}

// listen sets up the event page, exception events and runtime state.
func (r *rig) listen() {
	r.eventPage = r.alloc(8*page, host)
	first := uapi.CreateEventArgs{EventType: uapi.KFD_IOC_EVENT_MEMORY, EventPageOffset: r.eventPage.handle}
	check(r.t, ioctl(r, uapi.AMDKFD_IOC_CREATE_EVENT, &first))
	r.faultEvent, r.resetEvent = first.EventID, r.newEvent(uapi.KFD_IOC_EVENT_HW_EXCEPTION)
	if r.config.Minor >= 13 {
		check(r.t, ioctl(r, uapi.AMDKFD_IOC_RUNTIME_ENABLE, &uapi.RuntimeEnableArgs{ModeMask: 1}))
	}
}

// newBareRig opens a fresh machine and acquires its GPUs.
func newBareRig(t testing.TB, uri string) *rig {
	t.Helper()
	r := connect(t, uri)
	r.acquireAll()
	return r
}

// newRig also listens.
func newRig(t testing.TB, uri string) *rig {
	t.Helper()
	r := newBareRig(t, uri)
	r.listen()
	return r
}

func (r *rig) violations() []sim.Violation {
	if r.machine == nil {
		return nil // gpuvm prints those of its engines.
	}
	return r.machine.Violations()
}

func check(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func wantErrno(t testing.TB, what string, err error, want syscall.Errno) {
	t.Helper()
	if want == 0 && err != nil || want != 0 && !errors.Is(err, want) {
		t.Errorf("%s: got %v, want errno %d (%v)", what, err, want, want)
	}
}

func ioctl[T any](r *rig, request kfd.Request, args *T) error {
	return r.driver.Ioctl(r.fd, request, uapi.Bytes(args))
}

// pinned returns the address of a value that stays in place until the test ends.
func pinned[T any](t testing.TB, v *T) uint64 {
	var pinner runtime.Pinner
	pinner.Pin(v)
	t.Cleanup(pinner.Unpin)
	return uint64(uintptr(unsafe.Pointer(v)))
}

func (r *rig) anonymous(size uint64, prot kfd.Prot) uint64 {
	address, err := r.driver.Mmap(0, size, prot, uapi.MAP_PRIVATE|uapi.MAP_ANONYMOUS|uapi.MAP_NORESERVE, kfd.NoFD, 0)
	check(r.t, err)
	return uint64(address)
}

func (g *gpu) create(address, size uint64, flags uint32, user uint64) (block, error) {
	args := uapi.AllocMemoryOfGPUArgs{VAAddr: address, Size: size, GPUID: g.id, Flags: flags, MmapOffset: user}
	err := ioctl(g.r, uapi.AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, &args)
	return block{address, size, args.Handle, args.MmapOffset}, err
}

func (g *gpu) mapOnCPU(b block) error {
	_, err := g.r.driver.Mmap(kfd.Addr(b.address), b.size, readWrite, uapi.MAP_SHARED|uapi.MAP_FIXED, g.render, b.offset)
	return err
}

func (g *gpu) onGPU(request kfd.Request, b block) error {
	return ioctl(g.r, request, &uapi.MapMemoryToGPUArgs{Handle: b.handle, DeviceIDsArrayPtr: pinned(g.r.t, new(g.id)), NDevices: 1})
}

func (g *gpu) attach(b block) error { return g.onGPU(uapi.AMDKFD_IOC_MAP_MEMORY_TO_GPU, b) }
func (g *gpu) detach(b block) error { return g.onGPU(uapi.AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU, b) }

func (r *rig) free(b block) error {
	return ioctl(r, uapi.AMDKFD_IOC_FREE_MEMORY_OF_GPU, &uapi.FreeMemoryOfGPUArgs{Handle: b.handle})
}

// alloc leaves an unmapped page after the block.
func (g *gpu) alloc(size uint64, flags uint32) block {
	g.r.t.Helper()
	size = config.AlignUp(size, page)
	b, err := g.create(g.r.anonymous(size+page, uapi.PROT_NONE), size, flags, 0)
	check(g.r.t, err)
	if flags != hiddenVRAM {
		check(g.r.t, g.mapOnCPU(b))
	}
	check(g.r.t, g.attach(b))
	return b
}

func (g *gpu) upload(data []byte, flags uint32) block {
	b := g.alloc(uint64(len(data)), flags)
	copy(b.bytes(), data)
	return b
}

func (r *rig) newEvent(kind uint32) uint32 {
	args := uapi.CreateEventArgs{EventType: kind, AutoReset: 1}
	check(r.t, ioctl(r, uapi.AMDKFD_IOC_CREATE_EVENT, &args))
	return args.EventID
}

// waitEvent returns nil if the event is not set in time.
func (r *rig) waitEvent(id uint32, timeout time.Duration) *uapi.EventData {
	data := &uapi.EventData{EventID: id}
	args := uapi.WaitEventsArgs{EventsPtr: pinned(r.t, data), NumEvents: 1, Timeout: uint32(timeout.Milliseconds())}
	check(r.t, ioctl(r, uapi.AMDKFD_IOC_WAIT_EVENTS, &args))
	if args.WaitResult != uapi.KFD_IOC_WAIT_RESULT_COMPLETE {
		return nil
	}
	return data
}

func (r *rig) wantEvent(id uint32) *uapi.EventData {
	r.t.Helper()
	data := r.waitEvent(id, patience)
	if data == nil {
		r.t.Fatalf("event %#x was not set; violations: %v", id, r.violations())
	}
	return data
}

func (r *rig) eventually(what string, done func() bool) {
	for start := time.Now(); !done(); runtime.Gosched() {
		if waited := time.Since(start); waited > patience {
			r.t.Helper()
			r.t.Fatalf("%s: not within %v; violations: %v", what, patience, r.violations())
		} else if waited > time.Millisecond {
			time.Sleep(100 * time.Microsecond)
		}
	}
}

// wantViolation waits for a violation whose text has all the words.
func (r *rig) wantViolation(words ...string) {
	r.t.Helper()
	r.mayViolate = true
	r.eventually(fmt.Sprintf("a violation with %q", words), func() bool {
	next:
		for _, v := range r.machine.Violations() {
			for _, word := range words {
				if !strings.Contains(v.Error(), word) {
					continue next
				}
			}
			return true
		}
		return false
	})
}

// A signal is the address of an amd_signal_t.
type signal uint64

func (s signal) word() uint64  { return uint64(s) + 8 }
func (s signal) value() uint64 { return load64(s.word()) }
func (s signal) set(v uint64)  { store64(s.word(), v) }

func (g *gpu) newSignal(value uint64) signal { return g.newSignalIn(host, value) }

func (g *gpu) newSignalIn(flags uint32, value uint64) signal {
	s := signal(g.alloc(page, flags).address)
	store64(uint64(s), 1)
	s.set(value)
	return s
}

// interrupting gives a signal a mailbox, and returns its event.
func (r *rig) interrupting(s signal) uint32 {
	id := r.newEvent(uapi.KFD_IOC_EVENT_SIGNAL)
	store64(uint64(s)+16, r.eventPage.address+8*uint64(id))
	store32(uint64(s)+24, id)
	return id
}

func (r *rig) wait(s signal) {
	r.eventually("a signal", func() bool { return s.value() == 0 })
}

// A queue is the part that AQL and SDMA queues share.
type queue struct {
	g              *gpu
	args           uapi.CreateQueueArgs
	ring, pointers block
	doorbell       uint64
	written        uint64
}

func (g *gpu) planQueue(kind uint32) queue {
	q := queue{g: g, ring: g.alloc(page, host), pointers: g.alloc(page, host)}
	q.args = uapi.CreateQueueArgs{
		GPUID: g.id, QueueType: kind, QueuePercentage: 100, QueuePriority: 7, RingBaseAddress: q.ring.address, RingSize: page,
		WritePointerAddress: q.pointers.address + 56, ReadPointerAddress: q.pointers.address + 128,
	}
	return q
}

func (q *queue) create() error {
	g := q.g
	if err := ioctl(g.r, uapi.AMDKFD_IOC_CREATE_QUEUE, &q.args); err != nil {
		return err
	}
	if g.doorbells == 0 {
		address, err := g.r.driver.Mmap(0, 2*page, readWrite, uapi.MAP_SHARED, g.r.fd, q.args.DoorbellOffset&^0x1fff)
		check(g.r.t, err)
		g.doorbells = uint64(address)
	}
	q.doorbell = g.doorbells + q.args.DoorbellOffset&0x1fff
	return nil
}

func (q *queue) update(percentage uint32) {
	check(q.g.r.t, ioctl(q.g.r, uapi.AMDKFD_IOC_UPDATE_QUEUE, &uapi.UpdateQueueArgs{
		QueueID: q.args.QueueID, RingBaseAddress: q.ring.address, RingSize: q.args.RingSize, QueuePercentage: percentage,
	}))
}

func (q *queue) destroy() error {
	return ioctl(q.g.r, uapi.AMDKFD_IOC_DESTROY_QUEUE, &uapi.DestroyQueueArgs{QueueID: q.args.QueueID})
}

func (q *queue) readIndex() uint64 { return load64(q.args.ReadPointerAddress) }
