package shader

import (
	"encoding/binary"
	"math/bits"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
)

// nearLanes are the lanes of a transfer whose addresses differ only by 32-bit offsets, as most do.
// If one span holds them all, they need neither addresses nor checks of their own.
type nearLanes struct {
	offsets   *register
	mask      laneMask
	low, high uint32 // of the offsets
	dense     bool   // they are the first lanes, and each continues where the one before it ends
}

// survey describes the active lanes, of which there is one at least, for a transfer of some size.
// It reports whether they agree on the high halves of their addresses, if there are such.
//
//go:norace
func (n *nearLanes) survey(w *wave, offsets, highs *register, active laneMask, size int) bool {
	if highs == nil {
		highs = &noLanes
	}
	var onRamp uint64
	var agree bool
	n.low, n.high, onRamp, agree = alu.Host.Survey(offsets, highs, w.simd.wide.expand(active), highs[active.first()], uint32(size), w.width)
	n.offsets, n.mask = offsets, active
	n.dense = active&(active+1) == 0 && active&^laneMask(onRamp) == 0 && offsets[0] == n.low
	return agree
}

var noLanes register

// extent returns how many bytes lie from the first to the last that a transfer touches.
func (n *nearLanes) extent(size int) uint64 { return uint64(n.high-n.low) + uint64(size) }

// tryGlobal does a transfer at base plus the offsets, or stops the wave. If it gives false it has done nothing.
//
//go:norace
func (t *transfer) tryGlobal(w *wave, base Address, n *nearLanes) bool {
	const mostGathered = 1 << 30
	addr, extent := base+Address(n.low), n.extent(t.size)
	// A unit notes its stores as ranges, which must have no gaps.
	if t.atomic != nil || extent > mostGathered || t.access&Write != 0 && !n.dense && w.simd.unit != nil {
		return false
	}
	span := w.translate(addr, t.access)
	if span == nil {
		return true
	}
	if uint64(addr-span.Base)+extent > uint64(len(span.Bytes)) {
		return false
	}
	if memory := w.simd.reach(span, addr, int(extent), t.access); memory != nil {
		t.moveNear(w, memory, n)
	} else {
		w.fail(errUncommitted)
	}
	return true
}

// fitsLDS reports whether moveNear can do a transfer at base plus the offsets.
//
//go:norace
func (t *transfer) fitsLDS(w *wave, base uint32, n *nearLanes) bool {
	return t.atomic == nil && uint64(base+n.low)+n.extent(t.size) <= uint64(len(w.group.lds))
}

// moveNear loads or stores in memory that begins at the lowest offset.
//
//go:norace
func (t *transfer) moveNear(w *wave, memory []byte, n *nearLanes) {
	registers, storing := t.registers(w, 0), t.access&Write != 0
	switch {
	case n.dense && storing:
		t.store(memory, registers, 0, bits.Len64(uint64(n.mask)), t.size)
	case t.size > 4 && t.access == Read: // at system scope, the host must not see 64 bits in two parts
		offsets := &w.simd.sources[1].raw[0]
		*offsets = *n.offsets // which may be among the registers
		for dword := range t.size / 4 {
			alu.Host.Gather(&registers[dword], memory[4*dword:], offsets, w.simd.wide.expand(n.mask), n.low, w.width)
		}
	case n.dense:
		t.load(memory, registers, 0, bits.Len64(uint64(n.mask)), t.size)
	case t.size == 4 && !storing:
		alu.Host.Gather(&registers[0], memory, n.offsets, w.simd.wide.expand(n.mask), n.low, w.width)
	default:
		for lanes := n.mask; lanes != 0; lanes = lanes.withoutFirst() {
			lane := lanes.first()
			t.moveLane(memory[n.offsets[lane]-n.low:], registers, lane, t.size)
		}
	}
}

// moveLane is load or store for a single lane.
//
//go:norace
func (t *transfer) moveLane(memory []byte, registers *[4]register, lane, size int) {
	le, storing := binary.LittleEndian, t.access&Write != 0
	lane &= alu.Lanes - 1
	switch {
	case storing && size == 4:
		le.PutUint32(memory, registers[0][lane])
	case storing:
		t.store(memory, registers, lane, lane+1, size)
	case size == 4:
		registers[0][lane] = le.Uint32(memory)
	case size < 4:
		registers[0][lane] = t.merged(registers[0][lane], memory)
	case size == 12:
		registers[2][lane] = le.Uint32(memory[8:])
		fallthrough
	default:
		for pair := range size / 8 {
			value := le.Uint64(memory[8*pair:])
			registers[2*pair&3][lane], registers[(2*pair+1)&3][lane] = uint32(value), uint32(value>>32)
		}
	}
}
