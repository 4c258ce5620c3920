package shader

import (
	"errors"
	"math"
	"math/bits"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// register is one vector register.
type register = alu.Register

// laneMask has a bit for each lane.
type laneMask uint64

func firstLanes(n int) laneMask { return 1<<n - 1 }

func (m laneMask) has(lane int) bool { return m>>(lane&63)&1 != 0 }

// first returns the lowest lane in the mask, or lane 0 if it is empty.
func (m laneMask) first() int { return bits.TrailingZeros64(uint64(m)) & 63 }

func (m laneMask) withoutFirst() laneMask { return m & (m - 1) }

// stop is why a wave has left off running.
type stop uint8

const (
	running   stop = iota // or its turn ran out
	yielding              // it wants a new turn
	waiting               // it seems to be polling memory
	atBarrier             // its group will make it ready
	trapping              // it is to enter the trap handler
	replaying             // it is to run its instruction again, once something else has happened
	repeating             // it is to run its instruction again in its next turn
	halted
	ended
	failed // the dispatch has an error
)

// wave is the state of one wavefront. As on hardware, registers start with
// whatever an earlier wave left in them.
type wave struct {
	s     [256]uint32 // indexed by operand; what is written to Null lands past EXEC
	v     []register  // VGPRs, then AGPRs; grown as instructions name them
	scc   bool
	pc    Address
	width int      // 32 or 64
	index int      // in its group
	items laneMask // the lanes that it has started with

	hardware   [64]uint32 // what s_getreg reads, but for the computed registers
	indexing   bool       // s_set_gpr_idx_on is in force
	privileged bool       // in the trap handler
	haltLater  bool       // on leaving the trap handler
	trapID     uint32

	stop        stop
	polls       int    // in this turn
	barrier     uint64 // the barrier that it last signalled, counting from 1
	gwsTicket   uint64 // one more than the releases of the GWS resource at which it began to wait, or zero
	scratchSlot int    // negative if it has none

	target    *Target
	simd      *simd // that runs its turn
	dispatch  *Dispatch
	group     *group
	nextReady *wave
}

// run gives the wave a turn of about limit instructions, and returns how many
// it used. The reason for stopping is left in w.stop.
//
//go:norace
func (w *wave) run(s *simd, limit int) (used int) {
	w.simd, w.stop, w.polls = s, running, 0
	link := &s.firsts[w.pc/4%Address(len(s.firsts))]
	for used < limit {
		if *link == nil || (*link).pc != w.pc {
			*link = w.fetch()
			if *link == nil {
				w.interrupted(w.pc, "")
				return used + 1
			}
		}
		b := *link
		w.reserve(b.registers)
		w.pc, used = b.end, used+b.cost
		for i, op := range b.operations {
			op(w)
			if w.stop != running {
				w.stopIn(b, &b.origins[i])
				return used
			}
		}
		link = &b.next
		if w.pc != b.end {
			link = &b.taken
		}
	}
	return used
}

// stopIn leaves a wave after the instruction of a block that has stopped it.
func (w *wave) stopIn(b *block, last *origin) {
	if last.end != b.end {
		w.pc = last.end
	}
	w.interrupted(last.pc, last.name)
}

// interrupted deals with what needs to know which instruction stopped the wave.
func (w *wave) interrupted(pc Address, name string) {
	switch w.stop {
	case trapping:
		w.enterTrap(pc)
	case replaying:
		w.pc, w.stop = pc, waiting
	case repeating:
		w.pc, w.stop = pc, yielding
	case failed:
		if fault, ok := errors.AsType[*FaultError](w.dispatch.err); ok {
			fault.PC = pc
		} else if missing, ok := errors.AsType[*UnimplementedError](w.dispatch.err); ok {
			missing.Mnemonic, missing.PC, missing.Entry = name, pc, w.dispatch.kernel.entry
		}
	}
}

func (w *wave) fail(err error) {
	switch {
	case errors.Is(err, errUncommitted):
		w.stop = repeating
	case !w.inOrder():
	case errors.Is(err, ErrReplay):
		w.stop = replaying
	default:
		w.dispatch.err, w.stop = err, failed
	}
}

// mustRepeat reports whether the instruction in progress will run again from its start.
func (w *wave) mustRepeat() bool { return w.stop == replaying || w.stop == repeating }

// poll notes an instruction that a wave waiting for another would repeat.
func (w *wave) poll() {
	const patience = 64
	w.polls++
	if w.polls >= patience && w.stop == running {
		w.stop = waiting
	}
}

// reserve makes sure that there are at least n vector registers.
func (w *wave) reserve(n int) {
	if n > len(w.v) {
		w.v = append(w.v, make([]register, n-len(w.v))...)
	}
}

func vectorIndex(o isa.Operand) int { return int(o - isa.VGPR0) }

func (w *wave) vector(o isa.Operand) *register { return &w.v[vectorIndex(o)] }

// Indices in wave.s that no operand has.
const (
	discard = 128 // takes what is written to Null
	zeros   = 254 // a pair that nothing writes
)

// scalarIndex returns where in wave.s a scalar destination starts.
func scalarIndex(o isa.Operand) uint8 {
	if o == isa.Null {
		return discard
	}
	return uint8(o)
}

//go:norace
func (w *wave) pair(o isa.Operand) uint64 {
	return uint64(w.s[uint8(o)]) | uint64(w.s[uint8(o+1)])<<32
}

//go:norace
func (w *wave) setScalar(o isa.Operand, value uint64, wide bool) {
	i := scalarIndex(o)
	w.s[i] = uint32(value)
	if wide {
		w.s[i+1] = uint32(value >> 32)
	}
}

// mask reads a lane mask, which in wave32 is a single register.
//
//go:norace
func (w *wave) mask(o isa.Operand) laneMask {
	return laneMask(w.pair(o)) & (math.MaxUint64 >> (-w.width & 63))
}

func (w *wave) setMask(o isa.Operand, m laneMask) { w.setScalar(o, uint64(m), w.width == 64) }

func (w *wave) exec() laneMask { return w.mask(isa.Exec) }

func bit(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}
