package shader

import (
	"math"
	"strings"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// scalarSource is an operand that all lanes share.
type scalarSource struct {
	operand  isa.Operand // Literal for any constant
	constant uint64
}

// newScalarSource binds an operand that is read as a kind. Bits of the value
// beyond the kind's are not defined.
func newScalarSource(in *isa.Instruction, o isa.Operand, kind alu.Kind) scalarSource {
	switch {
	case o == isa.Null:
		return constant(0)
	case o == isa.Literal && kind == alu.F64:
		return constant(uint64(in.Literal) << 32)
	case o == isa.Literal && kind == alu.I64:
		return constant(uint64(int32(in.Literal)))
	case o == isa.Literal:
		return constant(uint64(in.Literal))
	case o >= isa.Zero && o < isa.MinusOne:
		return constant(uint64(o - isa.Zero))
	case o >= isa.MinusOne && o <= isa.MinusSixteen:
		return constant(^uint64(o - isa.MinusOne))
	case o >= isa.FirstFloat && o <= isa.LastFloat:
		return constant(inlineFloat(o, kind))
	}
	return scalarSource{operand: o}
}

func constant(value uint64) scalarSource { return scalarSource{isa.Literal, value} }

// inlineFloat returns the bits of a built-in constant. As LLVM's
// getInlineEncodingV216 records, 16-bit integer operands get the 32-bit pattern.
func inlineFloat(o isa.Operand, kind alu.Kind) uint64 {
	const inverseTwoPi = 0x1.45f306dc9c882p-3 // truncated, as hardware has it
	value := [...]float64{0.5, -0.5, 1, -1, 2, -2, 4, -4, inverseTwoPi}[o-isa.FirstFloat]
	switch {
	case kind.Is64():
		return math.Float64bits(value)
	case kind == alu.F16 || kind == alu.F16x2:
		return uint64(alu.Half(value).Bits())
	}
	return uint64(math.Float32bits(float32(value)))
}

//go:norace
func (s scalarSource) read(w *wave) uint64 {
	switch {
	case s.operand < isa.Zero:
		return w.pair(s.operand)
	case s.operand == isa.Literal:
		return s.constant
	}
	return w.special(s.operand)
}

// A plainSource is a register or a constant, which are read alike.
type plainSource struct {
	index    uint8 // a constant's is that of registers that stay zero
	constant uint64
}

func (s scalarSource) plain() (p plainSource, ok bool) {
	if s.operand == isa.Literal {
		return plainSource{zeros, s.constant}, true
	}
	return plainSource{index: uint8(s.operand)}, s.operand < isa.Zero
}

//go:norace
func (s plainSource) read(w *wave) uint64 { return w.pair(isa.Operand(s.index)) | s.constant }

// special reads the operands that are neither registers nor constants.
func (w *wave) special(o isa.Operand) uint64 {
	switch q := w.dispatch.queue; o {
	case isa.SharedBase:
		return uint64(q.SharedAperture)
	case isa.SharedLimit:
		return uint64(q.SharedAperture) | math.MaxUint32
	case isa.PrivateBase:
		return uint64(q.PrivateAperture)
	case isa.PrivateLimit:
		return uint64(q.PrivateAperture) | math.MaxUint32
	case isa.VCCZ:
		return uint64(bit(w.mask(isa.VCC) == 0))
	case isa.ExecZ:
		return uint64(bit(w.exec() == 0))
	case isa.SCC:
		return uint64(bit(w.scc))
	}
	return 0
}

type scalarInstruction struct {
	apply func(a, b uint64, scc bool) (uint64, bool)
	a, b  scalarSource
	dst   isa.Operand
	wide  bool
}

//go:norace
func (s *scalarInstruction) run(w *wave) {
	var result uint64
	result, w.scc = s.apply(s.a.read(w), s.b.read(w), w.scc)
	w.setScalar(s.dst, result, s.wide)
}

// saveExec applies the operation to EXEC and keeps the old value.
//
//go:norace
func (s *scalarInstruction) saveExec(w *wave) {
	old := w.pair(isa.Exec)
	var result uint64
	result, w.scc = s.apply(s.a.read(w), old, w.scc)
	w.setScalar(s.dst, old, s.wide)
	w.setScalar(isa.Exec, result, s.wide)
}

// writeExec applies the operation to EXEC and keeps the new value.
func (s *scalarInstruction) writeExec(w *wave) {
	s.saveExec(w)
	w.setScalar(s.dst, w.pair(isa.Exec), s.wide)
}

func (t *Target) bindScalar(in *isa.Instruction) operation {
	name := in.Name
	if in.Format == isa.SOPK { // s_addk_i32 is s_add_i32 with an immediate
		name = strings.Replace(name, "k_", "_", 1)
		name = strings.Replace(name, "mov_i32", "mov_b32", 1)
	}
	name, savesExec := cutInfix(name, "_saveexec")
	name, writesExec := cutInfix(name, "_wrexec")
	op := alu.LookupScalar(name)
	if op == nil {
		return t.bindScalarFloat(in)
	}

	s := &scalarInstruction{
		apply: op.Apply,
		a:     newScalarSource(in, in.Src[0], op.Src[0]),
		b:     newScalarSource(in, in.Src[1], op.Src[1]),
		dst:   in.Dst,
		wide:  op.Dst.Is64(),
	}
	destination := newScalarSource(in, in.Dst, op.Dst)
	if op.Accumulates {
		s.b = destination
	}
	if in.Format == isa.SOPK {
		immediate := constant(uint64(int16(in.Imm)))
		if strings.HasSuffix(name, "_u32") {
			immediate = constant(uint64(in.Imm))
		}
		s.a, s.b = destination, immediate
		if strings.Contains(name, "mov") {
			s.a, s.b = immediate, destination
		}
	}
	switch {
	case op.Dst == alu.None:
		s.dst = isa.Null
	case savesExec:
		return s.saveExec
	case writesExec:
		return s.writeExec
	}
	return s.operation(in.Name == "s_mov_b32")
}

// operation returns run, or where the sources allow it something that tests less.
//
//go:norace
func (s *scalarInstruction) operation(isMove bool) operation {
	a, aIsPlain := s.a.plain()
	b, bIsPlain := s.b.plain()
	apply, low, high := s.apply, scalarIndex(s.dst), uint8(discard)
	if s.wide {
		high = low + 1
	}
	switch {
	case !aIsPlain || !bIsPlain:
		return s.run
	case isMove:
		return func(w *wave) { w.s[low] = uint32(a.read(w)) }
	}
	return func(w *wave) {
		var result uint64
		result, w.scc = apply(a.read(w), b.read(w), w.scc)
		w.s[low], w.s[high] = uint32(result), uint32(result>>32)
	}
}

// bindScalarFloat binds s_add_f32 and its kind as vector operations on one lane.
func (t *Target) bindScalarFloat(in *isa.Instruction) operation {
	scalar := *in
	name, high := cutInfix(in.Name, "_hi")
	scalar.Name, scalar.OpSel = "v"+name[1:], uint8(bit(high))
	if in.Format == isa.SOPC {
		scalar.Dst = isa.SCC
	}
	if !strings.Contains(name, "_f16") && !strings.Contains(name, "_f32") {
		return nil
	}
	return t.bindUniform(&scalar)
}

// cutInfix removes a part of a mnemonic, and reports whether it was there.
func cutInfix(name, infix string) (string, bool) {
	before, after, found := strings.Cut(name, infix)
	return before + after, found
}
