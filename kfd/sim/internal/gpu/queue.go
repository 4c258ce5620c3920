package gpu

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
	"github.com/rocgo/rocgo/kfd/sim/internal/report"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// Kind is the format of a queue's packets.
type Kind string

// The kinds.
const (
	AQL  Kind = "AQL"
	SDMA Kind = "SDMA"
	// DriverSDMA is a ring of the kernel's own.
	DriverSDMA Kind = "driver's SDMA"
)

// QueueConfig is what the driver tells the hardware about a queue.
type QueueConfig struct {
	ID                        uint32
	Kind                      Kind
	Ring                      Address
	RingBytes                 uint64 // a power of two
	ReadPointer, WritePointer Address
	Doorbell                  *atomic.Uint64
	DoorbellID                uint32
	Active                    bool
	Engine                    int // of an SDMA queue
	// InboundOnly is an SDMA queue on an engine that may write only its own GPU's VRAM.
	InboundOnly bool
}

// A processor executes the packets of one queue. Positions count packets in an
// AQL queue and bytes in an SDMA queue, and never wrap.
type processor interface {
	// load reads what firmware reads when the queue is put on the hardware.
	load() error
	// doorbellFor returns the value that rings all work before a write pointer.
	doorbellFor(written uint64) uint64
	// step does a bounded amount of work, and reports whether there was any.
	step() (bool, error)
	// pending returns the positions of the work that is submitted and not complete.
	pending() (first, end uint64)
	// current returns the position of the packet being worked on.
	current() uint64
	// describe names that packet, or returns "" if there is none.
	describe() string
	// names reports whether that packet was submitted with an address in a range.
	names(start, end Address) bool
	// unmapping announces that a range is about to leave the page table.
	unmapping(start, end Address)
	reachedZero(value Address)
	// abandon drops the work in flight.
	abandon()
}

// Queue is a hardware queue.
type Queue struct {
	QueueConfig
	// Stalled keeps the queue from advancing. Its work stays pending.
	Stalled bool
	// HasGWS is set while the driver has given the queue its GPU's global wave sync.
	HasGWS bool
	// Gap says what the simulator lacks, if that has stopped the queue.
	Gap string

	name      string // empty until it is needed
	device    *Device
	engine    *Engine
	processor processor

	doorbell  uint64 // the last value answered
	counted   uint64 // the last value seen
	doorbells uint64 // how many have been
	busy      bool   // the last step did something
	dead      bool
	// scheduled says that the queue's owner may have begun to use it before it was loaded.
	scheduled bool
	freed     []freedRange
}

// A freedRange left the page table while the work before a position was pending.
type freedRange struct {
	start, end Address
	before     uint64
}

const maxFreed = 32

// NewQueue returns a queue that is not on the hardware yet.
func (d *Device) NewQueue(c QueueConfig) *Queue {
	q := &Queue{QueueConfig: c, device: d, engine: d.engine}
	switch c.Kind {
	case AQL:
		q.processor = newAQL(q)
	case SDMA:
		q.processor = &sdma{Queue: q}
	case DriverSDMA:
		q.processor = &driverSDMA{sdma: sdma{Queue: q}}
	}
	q.doorbell = q.processor.doorbellFor(0)
	q.counted = q.doorbell
	c.Doorbell.Store(q.doorbell)
	return q
}

// Start puts a queue on the hardware before its owner can have used it.
func (q *Queue) Start() {
	q.engine.add(q)
	q.load()
}

// Schedule puts a new or preempted queue on the hardware, as the firmware's scheduler
// does. The queue has heard no doorbell meanwhile, and so reads its write pointer.
func (q *Queue) Schedule() {
	q.scheduled = true
	q.Start()
	if !q.runnable() {
		return
	}
	written, err := q.loadPointer(q.WritePointer)
	if err != nil {
		q.fail(err)
		return
	}
	q.Doorbell.Store(q.processor.doorbellFor(written))
}

// Preempt takes the queue off the hardware. Its work goes on after [Queue.Schedule].
func (q *Queue) Preempt() { q.engine.remove(q) }

// Update takes the queue off the hardware and, if it is active, puts it back.
func (q *Queue) Update(ring Address, ringBytes uint64, active bool) {
	q.Ring, q.RingBytes, q.Active = ring, ringBytes, active
	q.load()
}

func (q *Queue) load() {
	if !q.runnable() {
		return
	}
	var err error
	if address, ok := hostmem.Try(func() { err = q.processor.load() }); !ok {
		err = q.device.vanished(address)
	}
	if err != nil {
		q.fail(err)
	}
}

// Remove preempts the queue for good. Its pending packets never complete.
func (q *Queue) Remove() {
	q.processor.abandon()
	q.engine.remove(q)
	if c := q.engine.checker; c != nil {
		c.RemoveQueue(kfd.QueueID(q.ID))
	}
}

func (q *Queue) String() string {
	return fmt.Sprintf("%s queue %d on GPU %d", q.Kind, q.ID, q.device.Index)
}

func (q *Queue) runnable() bool { return q.Active && !q.dead && !q.device.stopped }

func (q *Queue) step() {
	q.busy = false
	if !q.runnable() || q.Stalled {
		return
	}
	var err error
	q.busy, err = q.processor.step()
	if errors.Is(err, shader.ErrReplay) {
		q.busy = false
	} else if err != nil {
		q.fail(err)
	}
}

// Hurry runs the queue as far as it can go at once. The driver counts on its jobs' taking
// microseconds, which the engine's goroutine cannot promise on a busy machine.
func (q *Queue) Hurry() {
	address, ok := hostmem.Try(func() {
		q.step()
		for q.busy {
			q.step()
		}
	})
	if !ok {
		q.fail(q.device.vanished(address))
	}
}

// errStopped ends a queue whose processor has already said why.
var errStopped = errors.New("the queue has stopped")

func (q *Queue) fail(err error) {
	q.dead = true
	q.engine.wokeSleeper = true
	if fault, ok := errors.AsType[*Fault](err); ok {
		q.engine.recorder.Logf("fault queue=%d gpu=%d address=%#x cause=%s", q.ID, q.device.Index, fault.Address, fault.Cause)
		q.device.driver.PageFault(fault)
	}
	q.processor.abandon()
}

func (q *Queue) readDoorbell() uint64 {
	if value := q.Doorbell.Load(); value != q.counted {
		q.counted = value
		q.engine.counters.Doorbells++
		q.doorbells++
	}
	return q.counted
}

// Doorbells returns the queue's part of [Counters.Doorbells].
func (q *Queue) Doorbells() uint64 { return q.doorbells }

// rang returns the doorbell's value if it has changed.
func (q *Queue) rang() (uint64, bool) {
	value := q.readDoorbell()
	if value == q.doorbell {
		return 0, false
	}
	q.device.heardHost()
	q.doorbell = value
	q.engine.lastDoorbell, q.engine.lastRung = q.engine.now, q
	return value, true
}

func (q *Queue) signal(eventID uint32) {
	q.engine.counters.Interrupts++
	if q.device.driver.Signal(q, eventID) {
		q.engine.wokeSleeper = true
	}
}

// announceZero tells the process's queues that this one is about to bring the value at
// an address to zero, so that they notice if it is rearmed before they look. Once the
// store is made, the host may rightly reuse the signal and queue new waits for it.
func (q *Queue) announceZero(value Address) {
	for _, other := range q.engine.queues {
		if other.runnable() && other.device.process == q.device.process {
			other.processor.reachedZero(value)
		}
	}
}

// violate reports a breach by the packet being worked on.
func (q *Queue) violate(rule report.Rule, format string, args ...any) {
	q.engine.recorder.Add(report.Violation{
		Rule: string(rule), Detail: fmt.Sprintf(format, args...), Queue: q.String(), Packet: q.processor.describe(),
	})
}

func (q *Queue) unmapping(start, end Address) {
	hostmem.Try(func() {
		first, last := q.processor.pending()
		q.freed = slices.DeleteFunc(q.freed, func(r freedRange) bool { return r.before <= first })
		if first < last && len(q.freed) < maxFreed {
			q.freed = append(q.freed, freedRange{start, end, last})
		}
		q.processor.unmapping(start, end)
	})
}

// find walks the page table for the packet being worked on. Memory that was
// freed under that packet is a violation even if its address has a new owner,
// unless the packet came by the address later, as it does by that of scratch.
func (q *Queue) find(a Address, access shader.Access) (*Mapping, error) {
	for _, r := range q.freed {
		if r.start <= a && a < r.end && q.processor.current() < r.before &&
			(q.device.space.Find(a) == nil || q.processor.names(r.start, r.end)) {
			q.violate(ruleFreed, "%#x was unmapped after the packet was submitted", a)
		}
	}
	m, err := q.device.find(a, access)
	if err == nil && m.Value.Queued {
		q.violate(ruleQueuedMapping, "there has been none since %#x was mapped", m.Start)
	}
	return m, err
}

// control returns the host address of an aligned word that an engine and the CPU
// use to talk to each other. Firmware cannot wait for such a page.
func (q *Queue) control(what string, a Address, access shader.Access) (hostmem.Addr, error) {
	m, err := q.find(a, access)
	if fault, ok := errors.AsType[*Fault](err); ok {
		fault.replay = false
	}
	if err != nil {
		return 0, err
	}
	if m.Value.Cached {
		q.violate(ruleUncached, "the %s at %#x is cached on %s", what, a, q.device.model.Target)
	}
	if m.Value.Borrowed && q.engine.config.StrictMappings {
		q.violate(ruleBorrowed, "the %s at %#x is in registered memory", what, a)
	}
	return m.Value.Host(a), nil
}

// ringAt returns the host address of a byte position in the ring. Engines fetch
// packets as they do code, so ROCr allocates its rings executable.
func (q *Queue) ringAt(position uint64) (hostmem.Addr, error) {
	return q.control("ring", q.Ring+Address(position&(q.RingBytes-1)), shader.Read|shader.Execute)
}

// pointer returns the queue's read or write pointer.
func (q *Queue) pointer(a Address, access shader.Access) (hostmem.Addr, error) {
	return q.control("queue pointer", a&^7, access)
}

func (q *Queue) loadPointer(a Address) (uint64, error) {
	host, err := q.pointer(a, shader.Read)
	if err != nil {
		return 0, err
	}
	return host.Word64().Load(), nil
}

func (q *Queue) storeReadPointer(value uint64) error {
	host, err := q.pointer(q.ReadPointer, shader.Write)
	if err == nil {
		host.Word64().Store(value)
	}
	return err
}
