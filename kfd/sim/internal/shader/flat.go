package shader

import (
	"math/bits"
	"strings"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// memoryInstruction is a flat, global, scratch or buffer instruction.
type memoryInstruction struct {
	isa.Memory
	transfer *transfer
	base     scalarSource
	soffset  scalarSource
}

func (t *Target) bindVectorMemory(in *isa.Instruction) operation {
	_, action, _ := strings.Cut(in.Name, "_")
	if op, isCache := cacheInstruction(action, in.Memory.Scope); isCache {
		return cacheOperation(op)
	}
	action, toLDS := cutInfix(action, "_lds")
	toLDS = toLDS || in.Memory.OtherSpace
	m := &memoryInstruction{
		Memory:   in.Memory,
		transfer: newTransfer(t, in, action),
		base:     newScalarSource(in, in.Memory.Base, alu.U64),
		soffset:  newScalarSource(in, in.Memory.SOffset, alu.B32),
	}
	if m.transfer == nil || toLDS && (m.transfer.access&Read == 0 || m.transfer.size > 4) {
		return nil
	}
	if toLDS {
		m.transfer.dst = isa.VGPR0
	}
	var run operation
	switch in.Format {
	case isa.FLAT:
		run = either(m.nearFlat, m.repeatable(m.flat))
	case isa.GLOBAL:
		run = either(m.nearGlobal, m.repeatable(m.global))
	case isa.SCRATCH:
		run = m.repeatable(m.scratch)
	default:
		run = either(m.nearBuffer, m.repeatable(m.buffer))
	}
	if toLDS {
		return m.redirectToLDS(run)
	}
	if !m.transfer.polls(in) {
		return run
	}
	return func(w *wave) {
		run(w)
		w.poll()
	}
}

// repeatable makes a load that overwrites its own address fit to be repeated after some of its lanes are done.
func (m *memoryInstruction) repeatable(load operation) operation {
	t := m.transfer
	if t.access&Read == 0 || !m.Address.IsVector() || m.Address+1 < t.dst || m.Address >= t.dst+isa.Operand((t.size+3)/4) {
		return load
	}
	return func(w *wave) {
		address := (*[2]register)(w.v[vectorIndex(m.Address):])
		saved := *address
		load(w)
		if w.mustRepeat() {
			*address = saved
		}
	}
}

// either does an instruction in the quick way that needs its lanes to be near each other, or else lane by lane.
//
//go:norace
func either(near func(*wave, laneMask) bool, general operation) operation {
	return func(w *wave) {
		if active := w.exec(); active != 0 && (w.simd.watching != nil || !near(w, active)) {
			general(w)
		}
	}
}

// redirectToLDS makes a load put each lane's dword in LDS, from the address in M0
// plus the instruction's offset. The data passes through v0, which is restored.
func (m *memoryInstruction) redirectToLDS(load operation) operation {
	store := &transfer{access: Write, size: 4, data: isa.VGPR0}
	return func(w *wave) {
		saved := w.v[0]
		load(w)
		if w.mustRepeat() {
			w.v[0] = saved
			return
		}
		active, addresses := w.activeRange()
		for lane := range addresses {
			addresses[lane] = Address(w.s[isa.M0]&0xffff + uint32(m.Offset) + uint32(4*lane))
		}
		store.perform(w, space{lds: true}, active)
		w.v[0] = saved
	}
}

// cacheInstruction returns what the end of a mnemonic asks of L2.
func cacheInstruction(action string, scope isa.Scope) (op CacheOp, isCache bool) {
	switch action {
	case "wbinvl1", "wbinvl1_vol", "gl0_inv", "gl1_inv":
		return 0, true
	case "wb", "wbl2":
		op = WriteBack
	case "inv", "invl2":
		op = Invalidate
	case "wbinv":
		op = WriteBack | Invalidate
	default:
		return 0, false
	}
	if scope != isa.SystemScope {
		op = 0
	}
	return op, true
}

// activeRange returns the active lanes, and the addresses up to the last of them.
//
//go:norace
func (w *wave) activeRange() (laneMask, []Address) {
	active := w.exec()
	return active, w.simd.addresses[:bits.Len64(uint64(active))]
}

//go:norace
func (m *memoryInstruction) global(w *wave) {
	active, addresses := w.activeRange()
	base, low, high := Address(m.base.read(w))+Address(m.Offset), w.vector(m.Address), w.vector(m.Address+1)
	switch {
	case m.transfer.byLane:
		for lane := range addresses {
			addresses[lane] = base + Address(4*lane)
		}
	case m.Base != isa.Null:
		for lane := range addresses {
			addresses[lane] = base + Address(low[lane&63])
		}
	default:
		for lane := range addresses {
			addresses[lane] = base + Address(low[lane&63]) + Address(high[lane&63])<<32
		}
	}
	m.transfer.perform(w, space{}, active)
}

//go:norace
func (m *memoryInstruction) nearGlobal(w *wave, active laneMask) bool {
	var lanes nearLanes
	switch {
	case m.transfer.byLane:
		return false
	case m.Base != isa.Null:
		lanes.survey(w, w.vector(m.Address), nil, active, m.transfer.size)
		return m.transfer.tryGlobal(w, Address(w.pair(m.Base))+Address(m.Offset), &lanes)
	}
	return lanes.survey(w, w.vector(m.Address), w.vector(m.Address+1), active, m.transfer.size) &&
		m.transfer.tryGlobal(w, Address(w.vector(m.Address + 1)[active.first()])<<32+Address(m.Offset), &lanes)
}

//go:norace
func (m *memoryInstruction) nearFlat(w *wave, active laneMask) bool {
	q, window := w.dispatch.queue, Address(w.vector(m.Address + 1)[active.first()])<<32
	return window != q.SharedAperture && window != q.PrivateAperture && m.nearGlobal(w, active)
}

// scratchSpace interleaves the lanes' dwords.
func (w *wave) scratchSpace() space { return space{stride: Address(4 * w.width)} }

// address returns where a byte of a lane's private memory lies.
func (s space) address(base Address, lane int, offset uint32) Address {
	return base + Address(offset/4)*s.stride + Address(4*lane) + Address(offset%4)
}

//go:norace
func (m *memoryInstruction) scratch(w *wave) {
	active, addresses := w.activeRange()
	scratch, base, shared := w.scratchSpace(), w.scratchBase(), uint32(m.base.read(w))+uint32(m.Offset)
	for lane := range addresses {
		offset := shared
		if m.Address != isa.Null {
			offset += w.vector(m.Address)[lane]
		}
		addresses[lane] = scratch.address(base, lane, offset)
	}
	m.transfer.perform(w, scratch, active)
}

// flat sorts the lanes by aperture, which hardware does before adding the offset.
//
//go:norace
func (m *memoryInstruction) flat(w *wave) {
	active, addresses := w.activeRange()
	q, scratch, scratchBase := w.dispatch.queue, w.scratchSpace(), w.scratchBase()
	low, high := w.vector(m.Address), w.vector(m.Address+1)
	var shared, private laneMask
	for lane := range addresses {
		switch window, offset := Address(high[lane&63])<<32, low[lane&63]+uint32(m.Offset); {
		case window != 0 && window == q.SharedAperture:
			addresses[lane], shared = Address(offset), shared|1<<lane
		case window != 0 && window == q.PrivateAperture:
			addresses[lane], private = scratch.address(scratchBase, lane, offset), private|1<<lane
		default:
			addresses[lane] = window + Address(low[lane&63]) + Address(m.Offset)
		}
	}
	m.transfer.perform(w, space{}, active&^shared&^private)
	m.transfer.perform(w, space{lds: true}, active&shared)
	m.transfer.perform(w, scratch, active&private)
}
