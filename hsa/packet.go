package hsa

import (
	"encoding/binary"

	"github.com/rocgo/rocgo/kfd"
)

const packetSize = 64

// packet is one slot of an AQL ring, as hsa.h lays it out.
type packet [packetSize]byte

// The types of packet.
const (
	packetVendor     = 0
	packetInvalid    = 1
	packetDispatch   = 2
	packetBarrierAnd = 3
)

// Offsets in a packet.
const (
	packetSetup      = 2
	packetCompletion = 56

	dispatchGroupSize   = 4
	dispatchGridSize    = 12
	dispatchPrivateSize = 24
	dispatchLDSSize     = 28
	dispatchKernel      = 32
	dispatchKernargs    = 40

	barrierSignals = 8

	vendorJump = 4
)

// MaxBarrierSignals is the number of signals that one barrier can wait for.
const MaxBarrierSignals = 5

// A Scope is how far a packet's memory fence reaches.
type Scope uint8

// The scopes.
const (
	ScopeNone Scope = iota
	// ScopeAgent orders memory among the kernels of one GPU, and leaves L2 alone.
	ScopeAgent
	// ScopeSystem also reaches the CPU, the copy engines and other GPUs.
	ScopeSystem
)

type header uint16

// barrierBit keeps a packet from starting before all earlier ones are complete.
const barrierBit header = 1 << 8

func newHeader(packetType header, acquire, release Scope) header {
	return packetType | barrierBit | header(acquire)<<9 | header(release)<<11
}

func (p *packet) put16(offset int, v uint16) { binary.LittleEndian.PutUint16(p[offset:], v) }
func (p *packet) put32(offset int, v uint32) { binary.LittleEndian.PutUint32(p[offset:], v) }
func (p *packet) put64(offset int, v uint64) { binary.LittleEndian.PutUint64(p[offset:], v) }

// Barrier adds one packet. It waits for up to [MaxBarrierSignals] signals,
// acquires and releases memory at the given scope, and fires done unless nil.
func (q *ComputeQueue) Barrier(after []*Signal, scope Scope, done *Signal) {
	q.Fence(after, scope, scope, done)
}

// Fence is [ComputeQueue.Barrier] with a scope for each direction.
func (q *ComputeQueue) Fence(after []*Signal, acquire, release Scope, done *Signal) {
	var p packet
	for i, s := range after {
		p.put64(barrierSignals+8*i, s.handle())
	}
	p.put64(packetCompletion, done.handle())
	q.publish(q.reserve(&p), &p, newHeader(packetBarrierAnd, acquire, release))
}

// InvalidateCode adds one packet that empties the instruction caches. Without it
// new code at a reused address runs as the old. It is ROCr's vendor packet that
// jumps to PM4 commands (AqlQueue::ExecutePM4).
func (q *ComputeQueue) InvalidateCode() {
	const (
		formatPM4      = 1
		indirectBuffer = 0xC0023F00
		bufferValid    = 1 << 23
		wordsRemaining = 0xA
	)
	var p packet
	p.put16(packetSetup, formatPM4)
	p.put32(vendorJump, indirectBuffer)
	p.put64(vendorJump+4, uint64(q.control.Addr()+pageInvalidateCode))
	p.put32(vendorJump+12, uint32(len(q.agent.traits.invalidateCode))|bufferValid)
	p.put32(vendorJump+16, wordsRemaining)
	q.publish(q.reserve(&p), &p, newHeader(packetVendor, ScopeNone, ScopeNone))
}

// Dispatch adds one packet that runs d, after [ComputeQueue.ReserveScratch] and
// [ComputeQueue.ReserveHostcalls] for it. The arguments are copied to kernargs,
// which is [Kernarg] memory of the kernel's size and alignment and must stay
// untouched until the kernel is done. The kernel's stores are released at agent scope.
func (q *ComputeQueue) Dispatch(d *Dispatch, kernargs kfd.Mapped, acquire Scope) {
	q.putArgs(d, kernargs)
	q.DispatchAt(d, kernargs.Addr(), acquire)
}

// DispatchAt is like [ComputeQueue.Dispatch] for arguments that are in place.
func (q *ComputeQueue) DispatchAt(d *Dispatch, kernargs kfd.Addr, acquire Scope) {
	q.dispatch(d, kernargs, newHeader(packetDispatch, q.atLeast(acquire), ScopeAgent))
}

// DispatchBeside is like [ComputeQueue.DispatchAt], but d starts as soon as the packet before it
// has started, and counts on the acquire of the last Dispatch. If d makes the queue's scratch grow,
// [ComputeQueue.ReserveScratch] has put a barrier between the two.
func (q *ComputeQueue) DispatchBeside(d *Dispatch, kernargs kfd.Addr) {
	q.dispatch(d, kernargs, newHeader(packetDispatch, q.atLeast(ScopeAgent), ScopeAgent)&^barrierBit)
}

// Packets are dispatches whose arguments are in place, as a ring holds them.
type Packets []byte

// MakePackets returns room for some.
func MakePackets(count int) Packets { return make(Packets, count*packetSize) }

// Slice returns count of them, from one on.
func (all Packets) Slice(first, count int) Packets { return all[first*packetSize:][:count*packetSize] }

// Set makes one, which has no valid header yet.
func (all Packets) Set(i int, d *Dispatch, kernargs kfd.Addr) {
	p := (*packet)(all.Slice(i, 1))
	*p = d.packet
	p[0] = packetInvalid
	p.put64(dispatchKernargs, uint64(kernargs))
}

// DispatchAll is [ComputeQueue.DispatchAt] for each packet at agent scope, after [ComputeQueue.HasRoomFor] them.
// As ROCclr does for a graph, it copies all and then makes each valid.
func (q *ComputeQueue) DispatchAll(all Packets) {
	h := newHeader(packetDispatch, q.atLeast(ScopeAgent), ScopeAgent)
	for len(all) > 0 {
		slots := q.ring[q.written%ComputeRingPackets*packetSize:]
		count := copy(slots, all) / packetSize
		q.written += uint64(count)
		q.control.Store64(queueWriteIndex, q.written)
		if q.queue.Observed() {
			for i := range count {
				q.publish((*packet)(slots[i*packetSize:]), (*packet)(all.Slice(i, 1)), h)
			}
		} else {
			slots[:count*packetSize].StoreEvery(packetSize, uint32(h)|gridDimensions<<16)
		}
		all = all[count*packetSize:]
	}
}

func (q *ComputeQueue) atLeast(acquire Scope) Scope {
	if q.agent.traits.alwaysAcquireSystem {
		return ScopeSystem
	}
	return acquire
}

func (q *ComputeQueue) putArgs(d *Dispatch, kernargs kfd.Mapped) {
	copy(kernargs, d.args)
	if offset := d.kernel.queuePointer; offset >= 0 {
		binary.LittleEndian.PutUint64(kernargs[offset:], uint64(q.control.Addr()))
	}
	if d.kernel.hostcallPointer >= 0 {
		if h := q.hostcalls.Load(); h != nil {
			h.putArgs(d.kernel, kernargs)
		}
	}
}

func (q *ComputeQueue) dispatch(d *Dispatch, kernargs kfd.Addr, h header) {
	slot := q.reserve(&d.packet)
	slot.put64(dispatchKernargs, uint64(kernargs))
	q.publish(slot, &d.packet, h)
}
