package hsa

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/rocgo/rocgo/kfd"
)

// ComputeRingPackets is the size of a compute queue's ring.
const ComputeRingPackets = 4096

const eopSize = 4096

// The layout of a compute queue's control page. It starts with amd_queue_t,
// which firmware and kernels read.
const (
	queueFeatures        = 4
	queueRingBase        = 8
	queueDoorbellHandle  = 16
	queueRingPackets     = 24
	queueID              = 32
	queueWriteIndex      = 56
	queueLDSAperture     = 64
	queueScratchAperture = 68
	queueMaxCU           = 72
	queueMaxWave         = 76
	queueReadIndex       = 128
	queueReadIndexField  = 136 // holds queueReadIndex: firmware finds the struct by it
	queueTmpring         = 140
	queueScratchBuffer   = 144
	queueScratchAddr     = 160
	queueScratchSize     = 168
	queueScratchLane     = 176
	queueProperties      = 180
	queueInactiveHandle  = 192

	pageDoorbellSignal = 256
	pageInactiveSignal = 320
	pageErrorWord      = 384
	pageInvalidateCode = 512

	featureKernelDispatch = 1
	propertyPointers64    = 2
	propertyProfiling     = 8
)

// Priority ranks a compute queue among all that share the GPU.
type Priority int8

// The priorities. Normal is the zero value.
const (
	PriorityLow Priority = iota - 1
	PriorityNormal
	PriorityHigh
)

func (p Priority) driverValue() kfd.QueuePriority {
	switch {
	case p < PriorityNormal:
		return 0
	case p > PriorityNormal:
		return 11 // ROCr keeps 15 for its own queues
	}
	return 7
}

// A ComputeQueue is a ring of AQL packets that the command processor runs in
// order: each packet starts when all before it have completed, except after [ComputeQueue.DispatchBeside].
//
// One goroutine at a time may write. It checks for room, adds packets and rings.
// The GPU may start a packet as soon as it is added, and is only sure to after
// [ComputeQueue.Ring]. Room proves that slots are free, not that their work is
// done: only a signal shows that.
type ComputeQueue struct {
	agent    *Agent
	domain   *Domain
	queue    *kfd.Queue
	doorbell kfd.Doorbell
	ring     kfd.Mapped
	control  kfd.Mapped
	blocks   []*Block
	scratch  scratch
	priority Priority
	legacy   bool

	hostcalls atomic.Pointer[hostcalls] // nil until a kernel may make one

	written uint64 // packets added so far
	rung    uint64 // written at the last doorbell
	limit   uint64 // written may grow to this without another look at the read index
}

// NewComputeQueue creates a queue. It takes a save area of up to 200 MB of
// system memory, so callers share a few. The caller ends it with [ComputeQueue.Close].
func (a *Agent) NewComputeQueue(priority Priority) (*ComputeQueue, error) {
	q := &ComputeQueue{agent: a, domain: a.Domain(), priority: priority}
	if err := q.create(); err != nil {
		return nil, errors.Join(err, freeAll(q.blocks...))
	}
	q.doorbell = q.queue.Doorbell()
	q.control.Store64(pageDoorbellSignal+signalValue, uint64(q.doorbell.Addr()))
	q.control.Store64(queueID, uint64(q.queue.ID()))
	a.monitor.addQueue(q)
	return q, nil
}

// allocate adds a block to the queue. The kernel wants each of a queue's buffers
// to be a whole object of exactly its size (kfd_queue_acquire_buffers).
func (q *ComputeQueue) allocate(size uint64, flags kfd.MemFlags) (*Block, error) {
	b, err := q.agent.allocate(size, flags, false)
	if err == nil {
		q.blocks = append(q.blocks, b)
	}
	return b, err
}

func (q *ComputeQueue) create() error {
	if err := q.domain.Err(); err != nil {
		return err
	}
	ring, err := q.allocate(ComputeRingPackets*packetSize, controlFlags)
	if err != nil {
		return err
	}
	control, err := q.allocate(pageSize, controlFlags)
	if err != nil {
		return err
	}
	q.ring, q.control = ring.Bytes(), control.Bytes()
	for slot := 0; slot < len(q.ring); slot += packetSize {
		q.ring[slot] = packetInvalid // zero is a vendor packet
	}
	q.describe()

	config := kfd.QueueConfig{
		Type:         kfd.QueueAQL,
		Priority:     q.priority.driverValue(),
		Ring:         ring.Addr(),
		RingSize:     ComputeRingPackets * packetSize,
		ReadPointer:  control.Addr() + queueReadIndex,
		WritePointer: control.Addr() + queueWriteIndex,
	}
	if !q.agent.traits.noEOP {
		eop, err := q.allocate(eopSize, eopFlags)
		if err != nil {
			return err
		}
		config.EOP, config.EOPSize = eop.Addr(), eopSize
	}
	err = q.createWith(config, q.agent.node.SaveArea())
	if legacy, ok := q.agent.node.LegacySaveArea(); ok && errors.Is(err, syscall.EINVAL) {
		err, q.legacy = q.createWith(config, legacy), true
	}
	return err
}

// describe fills the control page, which must be complete before the queue exists.
func (q *ComputeQueue) describe() {
	a, c := q.agent, q.control
	base, apertures := uint64(c.Addr()), a.gpu.Apertures()
	c.Store32(queueFeatures, featureKernelDispatch)
	c.Store64(queueRingBase, uint64(q.ring.Addr()))
	c.Store64(queueDoorbellHandle, base+pageDoorbellSignal)
	c.Store32(queueRingPackets, ComputeRingPackets)
	c.Store32(queueLDSAperture, uint32(apertures.LDS>>32))
	c.Store32(queueScratchAperture, uint32(apertures.Scratch>>32))
	c.Store32(queueMaxCU, a.node.ComputeUnits()-1)
	c.Store32(queueMaxWave, a.node.MaxWavesPerSIMD*a.node.SIMDPerCU-1)
	c.Store32(queueReadIndexField, queueReadIndex)
	c.Store32(queueProperties, propertyPointers64|propertyProfiling)
	c.Store64(queueInactiveHandle, base+pageInactiveSignal)
	q.describeScratch(scratchArea{})

	c.Store64(pageDoorbellSignal+signalKind, signalKindDoorbell)
	c.Store64(pageDoorbellSignal+signalQueue, base)
	initSignal(c[pageInactiveSignal:], a.monitor.attention)
	for i, word := range a.traits.invalidateCode {
		c.Store32(pageInvalidateCode+4*i, word)
	}
}

func (q *ComputeQueue) createWith(config kfd.QueueConfig, area kfd.SaveArea) error {
	a := q.agent
	block, err := a.allocate(area.Size(), saveAreaFlags, false)
	if err != nil {
		return err
	}
	config.SaveArea, config.SaveAreaMemory = area, block.Bytes()
	config.ErrorWord, config.ErrorEvent = q.control.Addr()+pageErrorWord, a.monitor.attention.ID
	if q.queue, err = q.domain.createQueue(config); err != nil {
		return errors.Join(err, block.Free())
	}
	q.blocks = append(q.blocks, block)
	return nil
}

// SaveAreaTooSmall reports that the kernel took only [kfd.Node.LegacySaveArea].
func (q *ComputeQueue) SaveAreaTooSmall() bool { return q.legacy }

// CUMask returns mask in the form that [ComputeQueue.SetCUMask] takes, or why the
// GPU cannot use it. Bit i of the mask stands for compute unit i, and bits
// beyond the GPU's are dropped.
func (a *Agent) CUMask(mask []uint32) ([]uint32, error) {
	units := int(a.node.ComputeUnits())
	clipped := make([]uint32, (units+31)/32)
	copy(clipped, mask)
	if rest := units % 32; rest != 0 {
		clipped[len(clipped)-1] &= 1<<rest - 1
	}
	var selected uint32
	for _, word := range clipped {
		const even = 0x55555555
		if a.traits.pairedCUs && word&even != word>>1&even {
			return nil, fmt.Errorf("%w: %s takes compute units in pairs, and %#x splits one", ErrDeviceLimit, a.node.Target(), word)
		}
		selected |= word
	}
	if selected == 0 {
		return nil, fmt.Errorf("%w: the mask selects none of the %d compute units", ErrDeviceLimit, units)
	}
	return clipped, nil
}

// SetCUMask confines the queue's kernels to a mask from [Agent.CUMask].
func (q *ComputeQueue) SetCUMask(mask []uint32) error { return q.queue.SetCUMask(mask) }

// Close destroys the queue. Unfinished packets are dropped and their signals
// never fire.
func (q *ComputeQueue) Close() error {
	q.agent.monitor.removeQueue(q)
	return q.agent.system.discard(q.destroy)
}

func (q *ComputeQueue) destroy() error {
	if err := q.domain.destroyQueue(q.queue); err != nil {
		return err
	}
	if h := q.hostcalls.Load(); h != nil {
		h.serving.Wait()
	}
	return errors.Join(freeAll(q.blocks...), q.scratch.free())
}

// What firmware writes to the inactive signal without being in trouble.
const (
	inactiveNeedsScratch = 0x401 // for wave64 and for wave32
	inactiveDrained      = 0x10
)

// fault returns the error that stopped the queue, if one has. Like ROCr, it reads
// errors in the inactive signal only where the driver does not write the error word.
func (q *ComputeQueue) fault() *Fault {
	errorWord := q.control.Load64(pageErrorWord)
	if errorWord != 0 {
		return q.explained(queueFault(errorWord, 0))
	}
	return q.inactiveFault(q.control.Load64(pageInactiveSignal + signalValue))
}

func (q *ComputeQueue) inactiveFault(inactive uint64) *Fault {
	if !q.agent.gpu.silentTraps || inactive&^(inactiveNeedsScratch|inactiveDrained) == 0 {
		return nil
	}
	return q.explained(queueFault(0, inactive))
}

// explained prefers the driver's own reason, which is that it cannot do what the work asks.
// It gives a trap the message of the assert that has led to it.
func (q *ComputeQueue) explained(f *Fault) *Fault {
	if reason := q.queue.StopReason(); reason != "" {
		return &Fault{Kind: UnsupportedCall, Reason: reason}
	}
	if h := q.hostcalls.Load(); h != nil && f.Kind == Trap && h.buffer.FailedAssert() != "" {
		f.Reason = fmt.Sprintf("the kernel failed an assert: %.500q", strings.TrimSpace(h.buffer.FailedAssert()))
	}
	return f
}

// serve answers a queue that waits for the host. Only the monitor calls it.
func (q *ComputeQueue) serve() *Fault {
	if fault := q.fault(); fault != nil {
		return fault
	}
	if h := q.hostcalls.Load(); h != nil {
		h.notice()
	}
	inactive := q.control.Load64(pageInactiveSignal + signalValue)
	if fault := q.inactiveFault(inactive); fault != nil || inactive == 0 {
		return fault
	}
	if inactive&inactiveNeedsScratch != 0 {
		return q.installScratch()
	}
	// If the firmware has written again meanwhile, it has also interrupted again.
	q.control.CompareAndSwap64(pageInactiveSignal+signalValue, inactive, 0)
	return nil
}

// Position returns the driver's number for the queue, and [ComputeQueue.Written].
func (q *ComputeQueue) Position() (kfd.QueueID, uint64) { return q.queue.ID(), q.Written() }
