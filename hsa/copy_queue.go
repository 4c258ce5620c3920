package hsa

import (
	"context"
	"errors"
	"fmt"

	"github.com/rocgo/rocgo/kfd"
)

const (
	maxTransferSize = 1 << 30
	copyRingSize    = 256 << 10
	// maxSubmission bounds the packets of one call: maxTransferSize takes 257
	// copies of 28 bytes, a rect 128 of 52, and all the rest under 512 bytes.
	maxSubmission = 8 << 10
	// copyRoom covers a submission and the padding that may precede it.
	copyRoom = 2 * maxSubmission

	copyPriority = 15
)

// The layout of a copy queue's control page.
const (
	copyWritePointer = 0
	copyReadPointer  = 64
	// copyByteTable holds byte i at offset i: the source for the ends of a
	// fill, because the engine fills only whole words.
	copyByteTable = 256
)

// A CopyQueue is a ring of packets for an SDMA engine, which moves memory
// without compute units. Its transfers complete in order, and one that waits
// holds up all behind it.
//
// One goroutine at a time may write, after [CopyQueue.HasRoom]. It keeps the
// memory and the signals of a transfer until that is done.
type CopyQueue struct {
	agent         *Agent
	domain        *Domain
	queue         *kfd.Queue
	ring, control *Block
	written       uint64 // bytes so far; the pointers never wrap
	packets       sdmaPackets
	inboundOnly   bool
}

// A Direction says which memory a transfer writes and reads.
type Direction uint8

// The directions.
const (
	// Inbound writes the agent's own VRAM, and reads that or host memory.
	Inbound Direction = iota
	// Outbound is any other transfer: it writes host memory, or touches a peer's VRAM.
	Outbound
	// OverXGMI is an outbound transfer with a peer for which [Agent.HasEnginesFor] holds.
	OverXGMI
)

// NewCopyQueue creates a queue, which the caller ends with [CopyQueue.Close]. The
// machine has few of them for all its processes, so callers must be able to do
// without. Create the inbound one first: older drivers deal out engines in turn,
// from engine 0.
func (a *Agent) NewCopyQueue(direction Direction) (*CopyQueue, error) {
	if a.traits.noSDMA || a.node.SDMAEngines == 0 {
		return nil, fmt.Errorf("%w: %s has no usable SDMA engine", errors.ErrUnsupported, a.node.Target())
	}
	q := &CopyQueue{agent: a, domain: a.Domain(), inboundOnly: direction == Inbound && a.confinesFirstEngine()}
	if err := q.create(direction); err != nil {
		return nil, errors.Join(err, freeAll(q.ring, q.control))
	}
	if q.inboundOnly || direction == OverXGMI || !a.mayDealConfinedEngine() || !q.queue.OnFirstEngine() {
		return q, nil
	}
	// The turn is the machine's, and other processes take part. While this queue
	// holds its place, the driver deals the next.
	next, err := a.NewCopyQueue(direction)
	if closeErr := q.Close(); closeErr != nil && err == nil {
		return nil, errors.Join(closeErr, next.Close())
	}
	return next, err
}

// CopiesCanWait reports whether a third queue, made for [Outbound] after one of each
// direction, may be given transfers that wait for signals. Where it is false, the host must
// wait. A wait holds up all later transfers of its queue.
func (a *Agent) CopiesCanWait() bool {
	// A driver that deals out engines in turn would give that queue the engine of the second.
	return !a.traits.sdmaPollsEndEarly && !a.mayDealConfinedEngine()
}

// HasEnginesFor reports whether xGMI leads to a peer, and has SDMA engines of its own.
func (a *Agent) HasEnginesFor(peer *Agent) bool {
	return peer != a && a.node.SDMAXGMIEngines > 0 && a.node.HiveID != 0 && a.node.HiveID == peer.node.HiveID
}

// mayDealConfinedEngine is true where engine 0 is to be avoided, and the driver takes no engine's name.
func (a *Agent) mayDealConfinedEngine() bool {
	return a.confinesFirstEngine() && !a.DriverVersion().Has(kfd.FeatureSDMAEngine)
}

func (a *Agent) confinesFirstEngine() bool { return a.traits.sdma0Inbound && a.node.SDMAEngines > 1 }

// Takes reports whether the queue may be given transfers of a direction. That holds
// for its own, and on most GPUs for both.
func (q *CopyQueue) Takes(direction Direction) bool { return direction == Inbound || !q.inboundOnly }

func (q *CopyQueue) create(direction Direction) (err error) {
	a := q.agent
	if q.ring, err = a.allocate(copyRingSize, controlFlags, false); err != nil {
		return err
	}
	if q.control, err = a.allocate(pageSize, controlFlags, false); err != nil {
		return err
	}
	for i := range 256 {
		q.control.Bytes()[copyByteTable+i] = byte(i)
	}
	config := kfd.QueueConfig{
		Type:         kfd.QueueSDMA,
		Priority:     copyPriority,
		Ring:         q.ring.Addr(),
		RingSize:     copyRingSize,
		ReadPointer:  q.control.Addr() + copyReadPointer,
		WritePointer: q.control.Addr() + copyWritePointer,
	}
	switch {
	case direction == OverXGMI:
		config.Type = kfd.QueueSDMAXGMI
	case !a.DriverVersion().Has(kfd.FeatureSDMAEngine):
	case !q.inboundOnly && a.confinesFirstEngine():
		config.Type, config.SDMAEngine = kfd.QueueSDMAOnEngine, 1
	case a.traits.sdmaReversed && a.node.SDMAEngines > 1 && a.node.SDMAXGMIEngines > 0:
		config.Type = kfd.QueueSDMAOnEngine
		if direction == Inbound {
			config.SDMAEngine = 1
		}
	}
	q.queue, err = q.domain.createQueue(config)
	return err
}

// Close destroys the queue. Unfinished transfers are dropped and their signals
// never fire.
func (q *CopyQueue) Close() error { return q.agent.system.discard(q.destroy) }

func (q *CopyQueue) destroy() error {
	if err := q.domain.destroyQueue(q.queue); err != nil {
		return err
	}
	return freeAll(q.ring, q.control)
}

// Position returns the driver's number for the queue, and its write pointer.
func (q *CopyQueue) Position() (kfd.QueueID, uint64) { return q.queue.ID(), q.written }

// MaxSize returns the most bytes that one [CopyQueue.Copy] or [CopyQueue.Fill] takes.
func (q *CopyQueue) MaxSize() uint64 { return maxTransferSize }

// HasRoom reports whether the ring can take one more transfer.
func (q *CopyQueue) HasRoom() bool {
	control := q.control.Bytes()
	read := control.Load64(copyReadPointer)
	return control.Load64(copyWritePointer)-read+copyRoom < copyRingSize
}

// AwaitRoom blocks until there was room. Any goroutine may call it.
func (q *CopyQueue) AwaitRoom(ctx context.Context) error { return q.domain.poll(ctx, q.HasRoom) }

// Copy waits for up to [MaxBarrierSignals] signals, copies size bytes between
// ranges that do not overlap, and fires done. See [Agent.CopiesCanWait].
func (q *CopyQueue) Copy(dst, src kfd.Addr, size uint64, after []*Signal, done *Signal) {
	q.begin(after)
	q.packets.copy(dst, src, size)
	q.finish(done)
}

// Fill is like [CopyQueue.Copy], but makes the byte at each address a equal to
// byte a%4 of pattern.
func (q *CopyQueue) Fill(dst kfd.Addr, size uint64, pattern uint32, after []*Signal, done *Signal) {
	q.begin(after)
	for end := dst + kfd.Addr(size); dst < end; {
		if words := uint64(end-dst) &^ 3; dst%4 == 0 && words > 0 {
			q.packets.fill(dst, words, pattern)
			dst += kfd.Addr(words)
			continue
		}
		value := byte(pattern >> (dst % 4 * 8))
		q.packets.copy(dst, q.control.Addr()+copyByteTable+kfd.Addr(value), 1)
		dst++
	}
	q.finish(done)
}

func (q *CopyQueue) begin(after []*Signal) {
	a := q.agent
	q.packets = q.packets[:0]
	for _, s := range after {
		// A signal is 1 or 0, so its low half tells all.
		q.packets.awaitZero(s.memory.Addr() + signalValue)
	}
	if !a.xgmiCPU && !a.traits.sdmaNoHDPFlush {
		q.packets.flushHDP()
	}
	if a.traits.sdmaThroughL2 {
		q.packets.cacheRequest(sdmaCacheInvalidate)
	}
}

func (q *CopyQueue) finish(done *Signal) {
	t, event := &q.agent.traits, q.agent.monitor.completion
	if t.sdmaThroughL2 {
		q.packets.cacheRequest(sdmaCacheWriteBack)
	}
	// A fence waits for the copies before it and, unlike an atomic, needs
	// nothing of the PCIe link.
	q.packets.fence(t.sdmaFence, done.memory.Addr()+signalValue, 0)
	if !done.quiet {
		q.packets.fence(t.sdmaFence, event.Mailbox, uint32(event.ID))
		q.packets.interrupt(event.ID)
	}
	q.packets.padTo(t.sdmaMinSubmission)
	q.submit()
}

// submit puts the packets into the ring in one piece: the engine does not follow
// a packet round the end.
func (q *CopyQueue) submit() {
	tail := q.ring.Bytes()[q.written%copyRingSize:]
	if len(tail) < len(q.packets) {
		clear(tail) // a zero word is a no-op
		q.written += uint64(len(tail))
		tail = q.ring.Bytes()
	}
	q.written += uint64(copy(tail, q.packets))
	q.control.Bytes().Store64(copyWritePointer, q.written)
	q.queue.Report(q.packets)
	q.queue.Doorbell().Ring(q.written)
}
