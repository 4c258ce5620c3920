package shader

import (
	"strings"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

var (
	wholeRegister = isa.Field{Width: 32}
	lowHalf       = isa.Field{Width: 16}
	highHalf      = isa.Field{Shift: 16, Width: 16}
)

func half(high bool) isa.Field {
	if high {
		return highHalf
	}
	return lowHalf
}

// selects reports whether a modifier mask has the bit of operand i.
func selects(mask uint8, i int) bool { return mask>>i&1 != 0 }

// resultBit is the bit of OpSel that belongs to the destination.
const resultBit = 3

func (s *simd) bindVector(in *isa.Instruction) operation {
	t := s.target
	switch {
	case in.Name == "v_nop" || in.Name == "v_pipeflush" || in.Name == "v_clrexcp":
		return nop
	case in.Name == "v_illegal":
		return illegal
	case strings.HasPrefix(in.Name, "v_s_"):
		uniform := *in
		uniform.Name = "v" + in.Name[len("v_s"):]
		return t.bindUniform(&uniform)
	case strings.HasPrefix(in.Name, "v_movrel"):
		return t.bindRelativeMove(in)
	}
	v := &vectorInstruction{steps: t.steps(in), dpp: in.DPP}
	plain := v.operation()
	if plain == nil {
		return nil
	}
	if wide := v.widen(&s.wide); wide != nil {
		return wide.operation()
	}
	return plain
}

// steps returns nil for an instruction that is not implemented.
func (t *Target) steps(in *isa.Instruction) []step {
	switch {
	case strings.HasPrefix(in.Name, "v_pk_"):
		return packedSteps(in)
	case strings.HasPrefix(in.Name, "v_fma_mix"):
		return mixedSteps(in)
	case strings.HasPrefix(in.Name, "v_bitop3"):
		return t.truthTableSteps(in)
	case in.Format == isa.VOP3P:
		return t.dotSteps(in)
	case in.Dual == nil:
		return t.plainSteps(in)
	}
	first, second := t.plainSteps(in), t.plainSteps(in.Dual)
	if first == nil || second == nil {
		return nil
	}
	return []step{first[0], second[0]}
}

func (v *vectorInstruction) operation() operation {
	if v.steps == nil {
		return nil
	}
	for _, s := range v.steps {
		v.floats = v.floats || s.result.kind.IsFloat() || s.sources[0].kind.IsFloat()
	}
	return v.run
}

// bindUniform binds a vector operation whose operands are all scalar.
func (t *Target) bindUniform(in *isa.Instruction) operation {
	return (&vectorInstruction{steps: t.plainSteps(in), uniform: true}).operation()
}

func (t *Target) bindRelativeMove(in *isa.Instruction) operation {
	move := *in
	move.Name = "v_mov_b32"
	v := &vectorInstruction{steps: t.plainSteps(&move), dpp: in.DPP}
	switch in.Name {
	case "v_movrels_b32":
		return func(w *wave) { v.runDisplaced(w, [4]uint32{0: w.s[isa.M0]}) }
	case "v_movreld_b32":
		return func(w *wave) { v.runDisplaced(w, [4]uint32{resultBit: w.s[isa.M0]}) }
	case "v_movrelsd_b32":
		return func(w *wave) { v.runDisplaced(w, [4]uint32{0: w.s[isa.M0], resultBit: w.s[isa.M0]}) }
	}
	return func(w *wave) {
		v.runDisplaced(w, [4]uint32{0: w.s[isa.M0] & 0x3ff, resultBit: w.s[isa.M0] >> 16 & 0x3ff})
	}
}

// newStep binds an operation to whole registers, with no source modifiers.
func newStep(in *isa.Instruction, op *alu.Vector) step {
	s := step{kernel: op.Kernel, wide: op.Wide, directed: op.Directed, carry: isa.Null}
	if in.Clamp && op.Saturating != nil {
		s.kernel, s.wide = op.Saturating, op.WideSaturating
	}
	if op.Carries {
		s.carry = in.Carry
	}
	operands := [...]isa.Operand{in.Src[0], in.Src[1], in.Src[2], isa.VCC}
	if op.Accumulates {
		operands[2] = in.Dst
	}
	for i, kind := range op.Src {
		if kind != alu.None {
			s.sources = append(s.sources, newSource(in, operands[i], kind))
		}
	}
	s.result = destination{kind: op.Dst, operand: in.Dst, field: wholeRegister}
	if op.Dst.IsFloat() {
		s.result.clamp, s.result.scale = in.Clamp, in.OutputScale
	}
	return s
}

func (t *Target) plainSteps(in *isa.Instruction) []step {
	name, writesExec := strings.CutPrefix(in.Name, "v_cmpx")
	if writesExec {
		name = "v_cmp" + name
	}
	op := alu.LookupVector(name)
	if strings.Contains(name, "_fp8") || strings.Contains(name, "_bf8") {
		op = t.float8.Lookup(name)
	}
	if op == nil {
		return nil
	}
	s := t.modifiedStep(in, op)
	s.keepsSubnormals, s.result.exec = strings.HasPrefix(name, "v_cmp_class"), writesExec
	if writesExec && !t.cmpxWritesMask {
		s.result.operand = isa.Null
	}
	return []step{s}
}

// truthTableSteps binds v_bitop3, which has its table where others have modifiers.
func (t *Target) truthTableSteps(in *isa.Instruction) []step {
	plain := *in
	plain.Modifiers = isa.Modifiers{OpSel: in.OpSel}
	op := alu.TruthTable(in.OutputScale<<6|in.Abs<<3|in.Neg, strings.HasSuffix(in.Name, "16"))
	return []step{t.modifiedStep(&plain, &op)}
}

// modifiedStep binds an operation with the instruction's modifiers.
func (t *Target) modifiedStep(in *isa.Instruction, op *alu.Vector) step {
	s := newStep(in, op)
	for i := range s.sources {
		src := &s.sources[i]
		switch {
		case in.SDWA != nil && i < len(in.SDWA.Src):
			src.field, src.signExtend = in.SDWA.Src[i], selects(in.SDWA.SignExtend, i)
		case src.kind.Is16() && op.Accumulates && i == 2:
			src.operand, src.field = t.halfOperand(in, src.operand, resultBit)
		case src.kind.Is16():
			src.operand, src.field = t.halfOperand(in, src.operand, i)
		}
		src.modify(selects(in.Abs, i), selects(in.Neg, i))
	}

	dst := &s.result
	switch {
	case in.SDWA != nil:
		dst.field, dst.unused = in.SDWA.Dst, in.SDWA.Unused
	case dst.kind.Is16():
		dst.operand, dst.field = t.halfOperand(in, dst.operand, resultBit)
		if !t.zeroesHighHalf || !isOlder16Bit(in) {
			dst.unused = isa.Preserve
		}
	}
	selectBytes(in, &s)
	return s
}

// selectBytes deals with the conversions in which two bits of OpSel pick a byte.
func selectBytes(in *isa.Instruction, s *step) {
	switch in.Name {
	case "v_cvt_f32_fp8", "v_cvt_f32_bf8":
		if in.SDWA == nil {
			s.sources[0].field = isa.Field{Shift: 16*(in.OpSel&1) + 8*(in.OpSel>>1&1), Width: 8}
		}
	case "v_cvt_sr_fp8_f32", "v_cvt_sr_bf8_f32":
		s.result.field, s.result.unused = isa.Field{Shift: 8 * (in.OpSel >> 2), Width: 8}, isa.Preserve
	}
}

// halfOperand finds which half of which register a 16-bit operand is.
func (t *Target) halfOperand(in *isa.Instruction, o isa.Operand, position int) (isa.Operand, isa.Field) {
	const highRegisters = isa.VGPR0 + 128
	short := in.Format == isa.VOP1 || in.Format == isa.VOP2 || in.Format == isa.VOPC
	if t.halfRegisters && short && o >= highRegisters {
		return o - highRegisters + isa.VGPR0, highHalf
	}
	return o, half(selects(in.OpSel, position))
}

// isOlder16Bit reports whether a gfx9 instruction kept gfx8's way of zeroing
// the high half of its result, as LLVM's zeroesHigh16BitsOfDest lists them.
func isOlder16Bit(in *isa.Instruction) bool {
	const firstOnlyInVOP3 = 0x1c0
	if in.Format == isa.VOP3 && in.Opcode >= firstOnlyInVOP3 {
		return strings.Contains(in.Name, "_legacy_")
	}
	return !strings.HasPrefix(in.Name, "v_mac") && !strings.HasPrefix(in.Name, "v_mad")
}

// packedSteps binds an instruction that does an operation twice: on the halves
// of a register, or for 32-bit elements on the registers of a pair.
func packedSteps(in *isa.Instruction) []step {
	op := alu.LookupVector("v" + in.Name[len("v_pk"):])
	if op == nil {
		return nil
	}
	picks, negations := [2]uint8{in.OpSel, in.OpSelHi}, [2]uint8{in.Neg, in.NegHi}
	if in.Format != isa.VOP3P {
		picks[1], negations[1] = 0b111, in.Neg
	}
	steps := make([]step, 2)
	for element := range steps {
		s := newStep(in, op)
		if in.Name == "v_pk_mov_b32" { // each element has a source of its own
			s.sources[0], picks[element] = newSource(in, in.Src[element], alu.B32), in.OpSel>>element
		}
		for i := range s.sources {
			src := &s.sources[i]
			if high := selects(picks[element], i); src.kind.Is16() {
				src.field = half(high)
			} else if high {
				src.useNextRegister()
			}
			src.modify(false, selects(negations[element], i))
		}
		if op.Dst.Is16() {
			s.result.field, s.result.unused = half(element == 1), isa.Preserve
		} else {
			s.result.operand += isa.Operand(element)
		}
		steps[element] = s
	}
	return steps
}

// mixedSteps binds a 32-bit multiply-add any of whose operands may be a half.
func mixedSteps(in *isa.Instruction) []step {
	s := newStep(in, alu.LookupVector("v_fma_f32"))
	for i := range s.sources {
		src := &s.sources[i]
		if selects(in.OpSelHi, i) {
			*src = newSource(in, in.Src[i], alu.F16)
			src.field, src.toSingle = half(selects(in.OpSel, i)), true
		}
		src.modify(selects(in.NegHi, i), selects(in.Neg, i))
	}
	if in.Name != "v_fma_mix_f32" {
		s.result.toHalf, s.result.field, s.result.unused = true, half(in.Name == "v_fma_mixhi_f16"), isa.Preserve
	}
	return []step{s}
}

// dotSteps binds the rest of VOP3P, which is mostly dot products.
func (t *Target) dotSteps(in *isa.Instruction) []step {
	if width, found := map[string]uint32{"v_dot4_i32_iu8": 8, "v_dot8_i32_iu4": 4}[in.Name]; found {
		op := alu.IntegerDot(width, selects(in.Neg, 0), selects(in.Neg, 1))
		if width == 8 && in.Neg&3 == 3 {
			op = *alu.LookupVector("v_dot4_i32_i8") // the same, with a wide form
		}
		return []step{newStep(in, &op)}
	}
	steps := t.plainSteps(in)
	if !strings.HasPrefix(in.Name, "v_dot2") || steps == nil {
		return steps
	}
	for i := range 2 {
		src := &steps[0].sources[i]
		src.flip = uint64(bit(selects(in.Neg, i))<<15 | bit(selects(in.NegHi, i))<<31)
		src.shuffled = selects(in.OpSel, i) || !selects(in.OpSelHi, i)
		src.halves = [2]isa.Field{half(selects(in.OpSel, i)), half(selects(in.OpSelHi, i))}
	}
	return steps
}
