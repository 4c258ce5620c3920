package shader

import (
	"math/bits"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// vectorInstruction is one step, or the two of a packed or dual instruction.
// All sources are read before any result is written.
type vectorInstruction struct {
	steps   []step
	dpp     *isa.DPP
	uniform bool // it runs once, whatever EXEC is
	floats  bool // the floating-point mode matters
}

// step is one application of an operation.
type step struct {
	kernel          alu.Kernel
	wide            alu.WideForm
	directed        func(alu.Rounding) alu.Kernel
	sources         []source
	result          destination
	carry           isa.Operand
	keepsSubnormals bool // whatever the mode
}

// result holds what a step computed, until it is written.
type result struct {
	values, carry workspace
}

// floatMode is the low byte of MODE.
type floatMode uint8

// usualFloatMode rounds to nearest even and keeps subnormals.
const usualFloatMode floatMode = 0xf0

// bits returns a pair of bits for 32-bit floats, or the next pair for the others.
func (m floatMode) bits(first int, k alu.Kind) floatMode {
	if k != alu.F32 {
		first += 2
	}
	return m >> first & 3
}

func (m floatMode) flushesSources(k alu.Kind) bool { return k.IsFloat() && m.bits(4, k)&1 == 0 }
func (m floatMode) flushesResults(k alu.Kind) bool { return k.IsFloat() && m.bits(4, k)&2 == 0 }

// indexModeShift is where M0 says which operands s_set_gpr_idx_on displaces.
const indexModeShift = 12

//go:norace
func (v *vectorInstruction) run(w *wave) {
	if !w.indexing {
		v.execute(w)
		return
	}
	var offsets [4]uint32
	for i := range offsets {
		offsets[i] = w.s[isa.M0] & 0xff * (w.s[isa.M0] >> (indexModeShift + i) & 1)
	}
	v.runDisplaced(w, offsets)
}

// runDisplaced adds offsets to the VGPRs of the three sources and the result.
// Past the last VGPR, a source is v0 and a result is dropped.
func (v *vectorInstruction) runDisplaced(w *wave, offsets [4]uint32) {
	displace := func(o *isa.Operand, offset uint32) (inRange bool) {
		if !o.IsVector() || offset == 0 {
			return true
		}
		index := uint32(vectorIndex(*o)) + offset
		if index >= uint32(isa.AGPR0-isa.VGPR0) {
			*o = isa.VGPR0
			return false
		}
		*o = isa.VGPR0 + isa.Operand(index)
		w.reserve(int(index) + 2)
		return true
	}
	var steps [2]step
	var sources [2][4]source
	for i, s := range v.steps {
		s.sources = sources[i][:copy(sources[i][:], s.sources)]
		for j := range min(len(s.sources), resultBit) {
			displace(&s.sources[j].operand, offsets[j])
		}
		if !displace(&s.result.operand, offsets[resultBit]) {
			return
		}
		steps[i] = s
	}
	(&vectorInstruction{steps: steps[:len(v.steps)], dpp: v.dpp, floats: v.floats}).execute(w)
}

//go:norace
func (v *vectorInstruction) execute(w *wave) {
	c, mode, active := w.simd, usualFloatMode, w.exec()
	if v.floats {
		mode = floatMode(w.hardware[modeRegister])
	}
	var permutation *lanePermutation
	switch {
	case v.uniform:
		active = 1
	case v.dpp != nil:
		permutation = new(lanePermutation)
		*permutation, active = permute(v.dpp, active)
	}
	frame := &c.frame
	n := bits.Len64(uint64(active))
	frame.Lanes = n

	// A plain result for every lane computed can go straight to its register.
	direct := len(v.steps) == 1 && active == firstLanes(n) && mode == usualFloatMode && v.steps[0].result.isPlain()
	for i := range v.steps {
		s, r := &v.steps[i], &c.results[i]
		frame.Src[0] = s.sources[0].fetch(w, &c.sources[0], n, permutation)
		for j := 1; j < len(s.sources); j++ {
			frame.Src[j] = s.sources[j].fetch(w, &c.sources[j], n, nil)
		}
		frame.Dst, frame.Carry = r.values.column(), r.carry.column()
		if direct {
			frame.Dst = alu.ColumnOf(w.vector(s.result.operand))
		}
		if mode == usualFloatMode {
			s.kernel.Apply(frame)
		} else if !s.applyInMode(w, mode) {
			return
		}
	}
	for i := range v.steps {
		s, r := &v.steps[i], &c.results[i]
		if !direct {
			s.result.store(w, &r.values, n, active)
		}
		if s.carry != isa.Null {
			w.setMask(s.carry, laneMask(r.carry.column().Mask())&active)
		}
	}
}

// rounding returns the direction that a mode gives the step. As in LLVM's
// SIModeRegister, narrowing a 64-bit float follows the field for 64 bits.
func (s *step) rounding(mode floatMode) alu.Rounding {
	switch {
	case !s.result.kind.IsFloat():
		return alu.ToNearestEven
	case s.sources[0].kind == alu.F64 || s.result.toHalf:
		return alu.Rounding(mode.bits(0, alu.F64))
	}
	return alu.Rounding(mode.bits(0, s.result.kind))
}

// applyInMode applies the step's kernel under an unusual floating-point mode.
func (s *step) applyInMode(w *wave, mode floatMode) bool {
	frame := &w.simd.frame
	kernel := s.kernel
	if rounding := s.rounding(mode); rounding != alu.ToNearestEven {
		if s.directed == nil || s.result.toHalf {
			w.fail(&UnimplementedError{Detail: "with directed rounding"})
			return false
		}
		kernel = s.directed(rounding)
	}
	for i := range s.sources {
		if src := &s.sources[i]; mode.flushesSources(src.kind) && !src.toSingle && !s.keepsSubnormals {
			flushed := w.simd.sources[i].column()
			flushSubnormals(src.kind, flushed, frame.Src[i], frame.Lanes)
			frame.Src[i] = flushed
		}
	}
	kernel.Apply(frame)
	if mode.flushesResults(s.result.kind) {
		flushSubnormals(s.result.kind, frame.Dst, frame.Dst, frame.Lanes)
	}
	return true
}

func flushSubnormals(kind alu.Kind, to, from alu.Column, n int) {
	for lane := range n {
		if kind == alu.F32 {
			alu.View[float32](to)[lane] = alu.Flush(alu.View[float32](from)[lane], kind)
		} else {
			alu.View[float64](to)[lane] = alu.Flush(alu.View[float64](from)[lane], kind)
		}
	}
}

// lanePermutation is a DPP pattern under a particular EXEC.
type lanePermutation struct {
	from  *[alu.Lanes]int8
	valid laneMask // the lanes that have a source; the rest read zero
}

// permute works out a DPP pattern, and which of the active lanes take part.
func permute(dpp *isa.DPP, active laneMask) (lanePermutation, laneMask) {
	p := lanePermutation{from: &dpp.From}
	for lane, from := range p.from {
		if from >= 0 && (dpp.FetchInactive || active.has(int(from))) {
			p.valid |= 1 << lane
		}
	}
	if !dpp.ZeroFill {
		active &= p.valid
	}
	return p, active & laneMask(dpp.Enabled)
}

func (p *lanePermutation) apply(to, from *register) *register {
	for lane := range to {
		to[lane] = 0
		if p.valid.has(lane) {
			to[lane] = from[p.from[lane]]
		}
	}
	return to
}
