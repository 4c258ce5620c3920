package hsa

import (
	"context"
	"encoding/binary"

	"github.com/rocgo/rocgo/kfd"
)

// stepPackets is the most that the writer may add for one check of room. Reserving
// scratch can add a barrier.
const stepPackets = 5

// HasRoom reports whether the writer can add a dispatch with its reservations, a code
// invalidation and two barriers.
func (q *ComputeQueue) HasRoom() bool { return q.HasRoomFor(1) }

// HasRoomFor is like [ComputeQueue.HasRoom] for several dispatches, of which only one reserves anything.
func (q *ComputeQueue) HasRoomFor(dispatches int) bool {
	needed := q.written + stepPackets + uint64(dispatches-1)
	if needed > q.limit {
		// One slot stays empty, so that a full ring never looks like an empty one.
		q.limit = q.control.Load64(queueReadIndex) + ComputeRingPackets - 1
	}
	return needed <= q.limit
}

// AwaitRoom blocks until [ComputeQueue.HasRoom] would be true. Any goroutine may
// call it, and all packets added must have been rung.
func (q *ComputeQueue) AwaitRoom(ctx context.Context) error {
	return q.domain.poll(ctx, func() bool {
		read := q.control.Load64(queueReadIndex)
		return q.control.Load64(queueWriteIndex)+stepPackets < read+ComputeRingPackets
	})
}

// Written returns the number of packets added so far. It is for the writer.
func (q *ComputeQueue) Written() uint64 { return q.written }

// ReadIndex returns the number of packets that the command processor says it has read. It may
// have read some that it has not started, and started some that it has not told of.
func (q *ComputeQueue) ReadIndex() uint64 { return q.control.Load64(queueReadIndex) }

// reserve claims the next slot, and copies all of p but its first word there. The slot's header
// says invalid until publish.
func (q *ComputeQueue) reserve(p *packet) *packet {
	slot := (*packet)(q.ring[q.written%ComputeRingPackets*packetSize:])
	q.written++
	q.control.Store64(queueWriteIndex, q.written)
	// The compiler moves 16 bytes in a register, and more by a call.
	type chunk = [16]byte
	*(*chunk)(slot[4:]) = chunk(p[4:])
	*(*chunk)(slot[16:]) = chunk(p[16:])
	*(*chunk)(slot[32:]) = chunk(p[32:])
	*(*chunk)(slot[48:]) = chunk(p[48:])
	return slot
}

// publish gives a slot its first word: a header, and the setup field of p. The command processor
// may read a slot before any doorbell, so that word, which makes it valid, goes last and in one store.
func (q *ComputeQueue) publish(slot, p *packet, h header) {
	first := uint32(h) | uint32(binary.LittleEndian.Uint16(p[packetSetup:]))<<16
	if q.queue.Observed() {
		q.queue.Report(append(binary.LittleEndian.AppendUint32(nil, first), slot[4:]...))
	}
	kfd.Mapped(slot[:]).Store32(0, first)
}

// Ring tells the GPU of the packets added since the last call, if there are any.
func (q *ComputeQueue) Ring() {
	if q.rung != q.written {
		q.rung = q.written
		q.doorbell.Ring(q.written - 1) // the index of the last packet, not the count
	}
}
