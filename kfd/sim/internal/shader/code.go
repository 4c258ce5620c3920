package shader

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/matrix"
)

// operation is an instruction, bound to its operands. When one that ends a block runs, the
// wave's PC is already that of the next instruction.
type operation func(*wave)

// A block is an entry of the instruction cache: instructions of which only the last can jump.
type block struct {
	operations []operation // without the instructions that do nothing here
	pc, end    Address
	cost       int // in instructions
	registers  int // no vector register that it names is at or past this index

	// The blocks that last came after it, which spare a look-up. A wave follows
	// them only within one turn, so none outlives an invalidation.
	next, taken *block

	origins []origin // of each operation
}

type origin struct {
	name    string
	pc, end Address
}

// fetch returns the block at the wave's PC, or stops the wave.
func (w *wave) fetch() *block {
	const longest = 64
	if b := w.simd.code[w.pc]; b != nil {
		return b
	}
	b := &block{pc: w.pc, end: w.pc}
	for jumps := false; !jumps && b.cost < longest; {
		in, end, err := w.decode(b.end)
		switch {
		case err == nil || errors.Is(err, isa.ErrIllegal):
			jumps = err != nil || endsBlock(&in)
			b.add(w, &in, end)
		case b.end != b.pc: // The wave may never get that far.
			jumps = true
		default:
			if w.addressable(w.pc) {
				w.fail(err)
			}
			return nil
		}
	}
	w.simd.code[b.pc] = b
	return b
}

// decode reads words one at a time, because code may end at the end of a mapping.
func (w *wave) decode(pc Address) (in isa.Instruction, end Address, err error) {
	words := make([]uint32, 0, isa.MaxWords)
	for end, err = pc, isa.ErrTruncated; errors.Is(err, isa.ErrTruncated); end += 4 {
		var word [4]byte
		if err := w.simd.copy(w.dispatch, end&^3, word[:], Execute); err != nil {
			return in, end, err
		}
		words = append(words, binary.LittleEndian.Uint32(word[:]))
		in, err = w.target.processor.Decode(words)
	}
	return in, end, err
}

// add appends an instruction, which has no name if it is illegal.
func (b *block) add(w *wave, in *isa.Instruction, end Address) {
	op, cost := operation(illegal), 1
	if in.Name != "" {
		op, cost = w.simd.bind(in)
	}
	if op == nil {
		op = unimplemented
	}
	watched := w.simd.watching != nil
	if watched {
		op = w.watch(in, b.end, op)
	}
	if watched || !isIdle(in.Name) {
		b.operations, b.origins = append(b.operations, op), append(b.origins, origin{in.Name, b.end, end})
	}
	b.end, b.cost, b.registers = end, b.cost+cost, max(b.registers, registersNeeded(in))
}

// endsBlock reports whether an instruction may use the PC, or is one at which waves often stop.
func endsBlock(in *isa.Instruction) bool {
	return in.Format == isa.SOPP && !isIdle(in.Name) || strings.HasSuffix(in.Name, "pc_b64") || in.Name == "s_call_b64" || in.Name == "s_rfe_b64"
}

// bind returns the operation of an instruction, or nil if it is not implemented.
func (s *simd) bind(in *isa.Instruction) (op operation, cost int) {
	if isMatrix(in.Name) {
		return s.bindMatrix(in)
	}
	return s.bindOrdinary(in), 1
}

func (s *simd) bindOrdinary(in *isa.Instruction) operation {
	t := s.target
	switch in.Format {
	case isa.SOP1, isa.SOP2, isa.SOPC, isa.SOPK, isa.SOPP:
		if op := t.bindControl(in); op != nil {
			return op
		}
		return t.bindScalar(in)
	case isa.VOP1, isa.VOP2, isa.VOPC, isa.VOP3, isa.VOP3P, isa.VOPD:
		if op := t.bindCrossLane(in); op != nil {
			return op
		}
		return s.bindVector(in)
	case isa.SMEM:
		return bindScalarMemory(t, in)
	case isa.DS:
		return t.bindDataShare(in)
	case isa.FLAT, isa.GLOBAL, isa.SCRATCH:
		return t.bindVectorMemory(in)
	case isa.MUBUF:
		if op := bindTexel(in); op != nil {
			return ordered(op)
		}
		return t.bindVectorMemory(in)
	case isa.MIMG, isa.VSAMPLE:
		if op := bindSample(in); op != nil {
			return ordered(op)
		}
		return ordered(bindTexel(in))
	}
	return nil
}

func registersNeeded(in *isa.Instruction) int {
	widestOperand := 8 // four registers, seen from the last of them
	if isMatrix(in.Name) {
		widestOperand = matrix.MaxRegisters
	}
	m := &in.Memory
	highest := max(isa.VGPR0, in.Dst, in.Src[0], in.Src[1], in.Src[2], m.Address, m.Data[0], m.Data[1])
	highest = max(highest, slices.Max(in.Image.Coordinates[:]))
	needed := vectorIndex(highest) + widestOperand
	if in.Dual != nil {
		needed = max(needed, registersNeeded(in.Dual))
	}
	return needed
}

func nop(*wave) {}

func illegal(w *wave) { w.raise(w.target.traps.illegalInstruction) }

func unimplemented(w *wave) { w.fail(&UnimplementedError{}) }
