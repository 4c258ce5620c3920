package shader

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// Class is the unit that an instruction keeps busy.
type Class uint8

// The classes.
const (
	ScalarALU Class = iota
	VectorALU
	Matrix
	ScalarMemory
	VectorMemory
	SharedMemory
	Branch
	Other // waits, barriers, cache operations and messages
	classes
)

func classOf(in *isa.Instruction) Class {
	_, action, _ := strings.Cut(in.Name, "_")
	_, isCache := cacheInstruction(action, in.Memory.Scope)
	switch {
	case isMatrix(in.Name):
		return Matrix
	case strings.Contains(in.Name, "branch") || in.Name == "s_setpc_b64" || in.Name == "s_swappc_b64" || in.Name == "s_call_b64":
		return Branch
	case in.Format == isa.SOPP || isIdle(in.Name) || isCache || strings.HasPrefix(in.Name, "s_barrier"):
		return Other
	case in.Format == isa.SMEM:
		return ScalarMemory
	case in.Format == isa.DS:
		return SharedMemory
	case strings.HasPrefix(in.Name, "s_"):
		return ScalarALU
	case strings.HasPrefix(in.Name, "v_"):
		return VectorALU
	}
	return VectorMemory
}

// Traffic is accesses to global memory in one direction.
type Traffic struct {
	Bytes uint64
	// Lines counts each line once for every instruction that touches it.
	Lines uint64
}

// Counts is what the waves of a dispatch have done.
type Counts struct {
	Waves        uint64
	Instructions [classes]uint64
	// Divergent is the vector instructions that some of a wave's work-items sat out, and IdleItems those work-items.
	Divergent, IdleItems uint64

	Read, Written             Traffic
	SharedBytes, PrivateBytes uint64
	BankConflicts             uint64
}

// Counts returns those so far, which are zero unless the core is watched.
func (d *Dispatch) Counts() *Counts { return &d.counts }

func (c *Counts) addInstruction(class Class, active, items laneMask) {
	c.Instructions[class]++
	if idle := items &^ active; idle != 0 && (class == VectorALU || class == VectorMemory || class == SharedMemory) {
		c.Divergent++
		c.IdleItems += uint64(bits.OnesCount64(uint64(idle)))
	}
}

func (w *wave) countAccess(a *WaveAccess) {
	c, bytes := &w.dispatch.counts, uint64(a.Size*bits.OnesCount64(a.Lanes))
	switch a.Space {
	case Private:
		c.PrivateBytes += bytes
	case Shared:
		c.SharedBytes += bytes
		c.BankConflicts += bankConflicts(a)
	default:
		lines := w.simd.watching.countLines(a)
		if a.Kind&(Read|Atomic) != 0 {
			c.Read = Traffic{c.Read.Bytes + bytes, c.Read.Lines + lines}
		}
		if a.Kind&Write != 0 {
			c.Written = Traffic{c.Written.Bytes + bytes, c.Written.Lines + lines}
		}
	}
}

func (s *watching) countLines(a *WaveAccess) uint64 {
	const lineBytes = 64
	lines, previous := s.lines[:0], ^Address(0)
	for _, run := range a.Runs {
		for line, last := run.Start/lineBytes, (run.End-1)/lineBytes; line <= last; line++ {
			if line != previous {
				lines, previous = append(lines, line), line
			}
		}
	}
	slices.Sort(lines)
	s.lines = slices.Compact(lines)
	return uint64(len(s.lines))
}

// bankConflicts returns the extra passes that an access takes. A pass serves the consecutive lanes whose
// data would fill the banks, and gets one word from each bank.
func bankConflicts(a *WaveAccess) (extra uint64) {
	const banks = 32
	if len(a.Runs) == 1 {
		return 0
	}
	shift := bits.Len(uint((a.Size+3)/4 - 1)) // of a lane's words; three take as long as four
	for first, together := 0, banks>>shift; a.Lanes>>first != 0; first += together {
		// A lane's words lie in neighbouring banks, so its first stands for all.
		var seen [banks]Address
		var filter uint64 // of their hashes
		var depth [banks]uint8
		count, deepest := 0, uint8(1)
		for lanes := laneMask(a.Lanes) & (firstLanes(together) << first); lanes != 0; lanes = lanes.withoutFirst() {
			unit := a.Addresses[lanes.first()] >> (2 + shift)
			bank, mark := unit&Address(together-1), uint64(1)<<(hash(unit, 0)>>58)
			if filter&mark == 0 || !slices.Contains(seen[:count], unit) {
				seen[count], filter = unit, filter|mark
				count++
				depth[bank]++
				deepest = max(deepest, depth[bank])
			}
		}
		extra += uint64(deepest - 1)
	}
	return extra
}
