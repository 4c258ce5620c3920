package kernel

import (
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim/internal/check"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/extent"
	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
	"github.com/rocgo/rocgo/kfd/sim/internal/report"
)

const (
	pageBytes = gpu.PageBytes

	// The interface versions at which behaviour changes.
	minorSVMSaveArea   = 11
	minorWaitRestart   = 11 // an interrupted wait gives back the events that it has consumed
	minorEmptyBuffer   = 12 // a size that rounding makes zero is refused as such
	minorDebugger      = 13 // a process need not acquire every GPU, and sysfs has debug_prop
	minorEventAge      = 14
	minorResetData     = 15 // a wait returns the data of a hardware event
	minorGEMMappings   = 15 // they are restored after an eviction
	minorForeignImport = 15 // IMPORT_DMABUF takes the memory of another GPU
	minorTrapOnTop     = 15 // the driver's trap handler has left the lowest addresses
	minorQueueBuffers  = 17 // CREATE_QUEUE checks and holds its buffers, and sysfs has their sizes
	minorSDMAByEngine  = 17
	minorHiveWarning   = 18 // PRIME_FD_TO_HANDLE of an xGMI peer's VRAM warns and fails
	minorOpenRaces     = 18 // ACQUIRE_VM does not wait for the jobs of the render node's open
)

// Process is the driver's state for this process. It implements [kfd.Driver].
type Process struct {
	config   config.Config
	recorder *report.Recorder
	engine   *gpu.Engine
	checker  *check.Checker // may be nil
	devices  []*device
	topology func() fs.FS
	files    files
	events   events
	ioctls   atomic.Uint64
	nonWaits atomic.Uint64 // of those
	closed   atomic.Bool
	injector injector
	costs    *costFile // may be nil

	// The engine's lock guards the rest.
	queues          table[queue]
	queuesCreated   uint64
	allocations     uint64
	allocatedBytes  uint64
	registeredBytes uint64
	gttUsed         uint64
	backings        map[inode]*backing
	offsets         extent.Map[uint64, *backing] // by mmap offset
	nextOffset      uint64
	mappings        extent.Map[hostmem.Addr, cpuMapping] // made through Mmap
	registered      map[*buffer]struct{}                 // the buffers of host memory
	svm             extent.Map[gpu.Address, svmRange]
	retried         extent.Map[gpu.Address, struct{}] // made shared virtual memory by a fault
	eventPage       *backing
	eventBuffer     *buffer // if the process supplied the page
	runtimeEnabled  bool
	debugState      hostmem.Addr // the runtime's r_debug
	xnack           bool
}

// A device is the kernel's kfd_process_device.
type device struct {
	*gpu.Device
	table          gpu.Table
	board          config.Board
	id             uint32
	touched        atomic.Bool // by an ioctl
	vm             *file       // the render node that ACQUIRE_VM was given
	buffers        table[buffer]
	mapped         extent.Map[gpu.Address, *attachment]
	vramUsed       uint64
	doorbells      *backing
	doorbellsOnCPU hostmem.Addr // the latest mapping of those
	mmio           *backing

	computeQueues table[queue]    // by doorbell
	sdmaQueues    [2]table[queue] // of the ordinary and the xGMI engines
	gws           *queue

	trapCode, trapData gpu.Address
}

// NewProcess returns the state of a process that has opened nothing yet.
func NewProcess(c config.Config, r *report.Recorder) (*Process, error) {
	if size := unix.Getpagesize(); size != pageBytes {
		return nil, fmt.Errorf("sim: the simulator needs pages of %d bytes, and this system's have %d", pageBytes, size)
	}
	p := &Process{config: c, recorder: r, backings: map[inode]*backing{}, registered: map[*buffer]struct{}{}, nextOffset: 1 << 32}
	p.engine = gpu.NewEngine(c, r)
	p.checker = check.New(c, p.engine, r, inspector{p})
	p.engine.SetChecker(p.checker)
	p.topology = sync.OnceValue(p.buildTopology)
	p.events.init(c)
	p.Inject(c.Faults)
	boards, captured, err := c.Boards()
	if err != nil {
		return nil, err
	}
	if captured != nil {
		p.topology = func() fs.FS { return captured }
	}
	for i, board := range boards {
		d := &device{board: board, id: board.ID}
		d.Device, err = p.engine.NewDevice(gpu.DeviceConfig{Index: i, Model: board.Model, Space: &d.table, Driver: interrupts{p, d}})
		if err != nil {
			return nil, fmt.Errorf("sim: %w", err)
		}
		d.table.Device, d.table.Supply = d.Device, p.supply
		p.devices = append(p.devices, d)
	}
	if c.Costs != "" {
		if err := p.openCosts(c.Costs); err != nil {
			return nil, fmt.Errorf("sim: the option costs: %w", err)
		}
	}
	return p, nil
}

// Topology implements [kfd.Driver].
func (p *Process) Topology() fs.FS { return p.topology() }

func (p *Process) device(id uint32) *device {
	for _, d := range p.devices {
		if d.id == id {
			d.touched.Store(true)
			return d
		}
	}
	return nil
}

// bound is kfd_bind_process_to_device. Callers differ in the errno for a GPU
// whose address space has not been acquired.
func (p *Process) bound(id uint32, unbound unix.Errno) (*device, error) {
	switch d := p.device(id); {
	case d == nil:
		return nil, unix.EINVAL
	case d.vm == nil:
		return nil, unbound
	default:
		return d, nil
	}
}

// violate reports a breach that the kernel lets pass. q may be nil.
func (p *Process) violate(rule report.Rule, q *queue, format string, args ...any) {
	v := report.Violation{Rule: string(rule), Detail: fmt.Sprintf(format, args...)}
	if q != nil {
		v.Queue = q.hardware.String()
	}
	p.recorder.Add(v)
}

// checkAcquired objects to a GPU that is concerned and has not been acquired.
func (p *Process) checkAcquired(rule report.Rule, concerned func(*device) bool) {
	for _, d := range p.devices {
		if d.vm == nil && concerned(d) {
			p.violate(rule, nil, "GPU %d is not", d.Index)
		}
	}
}

func anyDevice(*device) bool { return true }

// Stats counts what a process has done and what it holds.
type Stats struct {
	gpu.Counters
	Ioctls, QueuesCreated, Queues, Allocations, AllocatedBytes, Events uint64
	MappedBytes, Descriptors                                           uint64
}

// ExplainStop implements [kfd.Explainer].
func (p *Process) ExplainStop(id kfd.QueueID) string {
	p.engine.Lock()
	defer p.engine.Unlock()
	if q := p.queues.get(uint32(id)); q != nil {
		return q.hardware.Gap
	}
	return ""
}

// ExplainFault implements [kfd.Explainer].
func (p *Process) ExplainFault(id kfd.GPUID) kfd.Addr {
	p.engine.Lock()
	defer p.engine.Unlock()
	if d := p.device(uint32(id)); d != nil {
		return kfd.Addr(d.FaultPC)
	}
	return 0
}

// Stats returns the current counts.
func (p *Process) Stats() Stats {
	p.engine.Lock()
	defer p.engine.Unlock()
	var mapped uint64
	for _, m := range p.mappings.All() {
		mapped += uint64(m.End - m.Start)
	}
	return Stats{
		MappedBytes: mapped, Descriptors: p.files.count(),
		Counters: p.engine.Counters(), Ioctls: p.ioctls.Load(), QueuesCreated: p.queuesCreated, Queues: uint64(p.queues.count),
		Allocations: p.allocations, AllocatedBytes: p.allocatedBytes, Events: p.events.count(),
	}
}

// Exit releases everything, as the end of a process does.
func (p *Process) Exit() {
	p.engine.Lock()
	defer p.engine.Unlock()
	if p.closed.Swap(true) {
		return
	}
	for q := range p.queues.all() {
		p.removeQueue(q)
	}
	p.events.close()
	p.costs.close()
	p.engine.Close()
	p.checkKeptFromChildren(0, hostmem.Limit, false)
	for _, m := range p.mappings.All() {
		_ = munmap(m.Start, uint64(m.End-m.Start)) // Nothing could be done about it.
	}
	for _, b := range p.backings {
		b.close()
	}
	p.files.closeAll()
	p.mappings, p.offsets, p.backings = extent.Map[hostmem.Addr, cpuMapping]{}, extent.Map[uint64, *backing]{}, nil
	p.allocations, p.allocatedBytes = 0, 0
}

var _ kfd.Driver = (*Process)(nil)
