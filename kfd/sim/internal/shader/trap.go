package shader

import (
	"time"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// hardwareRegister is an id that s_getreg and s_setreg take.
type hardwareRegister uint8

const (
	modeRegister        hardwareRegister = 1
	statusRegister      hardwareRegister = 2
	aperturesRegister   hardwareRegister = 15 // SH_MEM_BASES
	scratchLowRegister  hardwareRegister = 20
	scratchHighRegister hardwareRegister = 21
	cyclesRegister      hardwareRegister = 29
)

// Bits of STATUS that every generation has.
const (
	statusPrivileged  = 5
	statusTrapEnabled = 6
	statusExecZero    = 9
	statusVCCZero     = 10
	statusValid       = 16
)

// trapLayout says where a generation keeps what a trap handler works with.
type trapLayout struct {
	state           hardwareRegister // holds SCC and HALT
	sccBit, haltBit uint8

	exceptions                          hardwareRegister
	illegalInstruction, memoryViolation uint32

	idShift uint8 // of the trap id in TTMP1
	idMask  uint32

	modeHasIEEE bool // MODE has the IEEE and DX10_CLAMP bits
}

var (
	// Up to gfx11 the registers are STATUS and TRAPSTS.
	gfx9Traps = trapLayout{
		state: statusRegister, sccBit: 0, haltBit: 13,
		exceptions: 3, illegalInstruction: 1 << 11, memoryViolation: 1 << 8,
		idShift: 16, idMask: 0xff, modeHasIEEE: true,
	}
	// On gfx12 they are STATE_PRIV and EXCP_FLAG_PRIV.
	gfx12Traps = trapLayout{
		state: 4, sccBit: 9, haltBit: 14,
		exceptions: 17, illegalInstruction: 1 << 6, memoryViolation: 1 << 4,
		idShift: 28, idMask: 0xf,
	}
)

const pcMask = 1<<48 - 1

// raise takes an exception.
func (w *wave) raise(exception uint32) {
	w.hardware[w.target.traps.exceptions] |= exception
	w.stop, w.trapID = trapping, 0
}

// trap is s_trap, which does nothing within a handler.
func (w *wave) trap(id uint32) {
	id &= w.target.traps.idMask
	if id != 0 && !w.privileged {
		w.stop, w.trapID = trapping, id
	}
}

// enterTrap does what hardware and then the kernel's first-level handler do, as
// from L_FETCH_2ND_TRAP in amdkfd's cwsr_trap_handler_gfx9.asm and _gfx10.asm.
func (w *wave) enterTrap(pc Address) {
	q, layout := w.dispatch.queue, w.target.traps
	w.stop = yielding
	if q.TrapHandler == 0 || w.privileged {
		if w.trapID == 0 {
			w.stop = halted
		}
		return
	}
	w.setScalar(isa.TTMP0, uint64(pc&pcMask)|uint64(w.trapID)<<(32+layout.idShift), true)
	w.setScalar(isa.TTMP0+2, uint64(q.TrapHandler), true)
	w.setScalar(isa.TTMP0+14, uint64(q.TrapMemory), true)
	w.privileged = true
	w.s[isa.TTMP0+12] = w.readHardware(layout.state)
	w.pc, w.scc = q.TrapHandler, true
}

// leaveTrap is s_rfe.
func (w *wave) leaveTrap(pc Address) {
	w.pc, w.privileged = pc&pcMask, false
	w.setHalt(w.haltLater)
}

// setHalt sets or clears HALT, which waits for the end of a trap handler.
func (w *wave) setHalt(halt bool) {
	w.haltLater = halt
	if halt && !w.privileged {
		w.stop = halted
	}
}

func (w *wave) readHardware(id hardwareRegister) uint32 {
	value, layout, q := w.hardware[id], w.target.traps, w.dispatch.queue
	if id == layout.state {
		value |= bit(w.scc)<<layout.sccBit | bit(w.haltLater)<<layout.haltBit
	}
	switch id {
	case statusRegister:
		value |= 1<<statusValid | 1<<statusTrapEnabled | bit(w.privileged)<<statusPrivileged |
			bit(w.exec() == 0)<<statusExecZero | bit(w.mask(isa.VCC) == 0)<<statusVCCZero
	case aperturesRegister:
		value = uint32(q.SharedAperture>>48)<<16 | uint32(q.PrivateAperture>>48)
	case cyclesRegister:
		value = uint32(w.clock())
	case cyclesRegister + 1:
		value = uint32(w.clock() >> 32)
	}
	return value
}

func (w *wave) writeHardware(id hardwareRegister, value uint32) {
	switch layout := w.target.traps; {
	case id == layout.state && w.privileged:
		w.scc = value>>layout.sccBit&1 != 0
		w.setHalt(value>>layout.haltBit&1 != 0)
	case id != layout.state && id != statusRegister:
		w.hardware[id] = value
	}
}

// hardwareField is the immediate of s_getreg and s_setreg.
type hardwareField uint16

func (f hardwareField) id() hardwareRegister { return hardwareRegister(f & 63) }
func (f hardwareField) shift() uint32        { return uint32(f >> 6 & 31) }
func (f hardwareField) mask() uint32         { return 2<<(f>>11) - 1 }

func (w *wave) readField(f hardwareField) uint32 {
	return w.readHardware(f.id()) >> f.shift() & f.mask()
}

func (w *wave) writeField(f hardwareField, value uint32) {
	w.writeHardware(f.id(), w.readHardware(f.id())&^(f.mask()<<f.shift())|value&f.mask()<<f.shift())
}

// scratchBase returns FLAT_SCRATCH.
func (w *wave) scratchBase() Address {
	if w.target.scratchBaseInSGPRs {
		return Address(w.pair(isa.FlatScratch))
	}
	return Address(w.hardware[scratchLowRegister]) | Address(w.hardware[scratchHighRegister])<<32
}

func (w *wave) setScratchBase(base Address) {
	if w.target.scratchBaseInSGPRs {
		w.setScalar(isa.FlatScratch, uint64(base), true)
	} else {
		w.hardware[scratchLowRegister], w.hardware[scratchHighRegister] = uint32(base), uint32(base>>32)
	}
}

// clock returns the 100 MHz counter, which also stands in for the cycle counter.
func (w *wave) clock() uint64 {
	if clock := w.dispatch.queue.Clock; clock != nil {
		return clock()
	}
	return uint64(time.Since(w.dispatch.core.epoch) / (10 * time.Nanosecond))
}

// Messages of s_sendmsg and s_sendmsg_rtn.
const (
	messageInterrupt   = 1
	messageFreeVGPRs   = 3
	messageGetDoorbell = 10
	requestDoorbell    = 128
	requestRealTime    = 131
)

func (t *Target) bindMessage(message uint16) operation {
	switch {
	case message == messageInterrupt:
		return ordered(func(w *wave) {
			if interrupt := w.dispatch.queue.Interrupt; interrupt != nil {
				interrupt(w.s[isa.M0]&0xffffff, w.privileged)
			}
		})
	case message == messageGetDoorbell && t.doorbellMessage:
		return func(w *wave) { w.s[isa.Exec] = w.dispatch.queue.Doorbell }
	case message == messageFreeVGPRs:
		return nop
	}
	return nil
}

func bindRequest(request uint16, dst isa.Operand, wide bool) operation {
	switch request {
	case requestDoorbell:
		return func(w *wave) { w.setScalar(dst, uint64(w.dispatch.queue.Doorbell), wide) }
	case requestRealTime:
		return func(w *wave) { w.setScalar(dst, w.clock(), wide) }
	}
	return nil
}
