package shader

import (
	"encoding/binary"
	"errors"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/matrix"
)

// operation is an instruction, bound to its operands. When it runs, the wave's
// PC is already that of the next instruction.
type operation func(*wave)

// instruction is an entry of the instruction cache. It also stands for any before it that do nothing here.
type instruction struct {
	run       operation
	pc, end   Address
	cost      int // in instructions
	registers int // no vector register that it names is at or past this index

	// The instructions that last came after it, which spare a look-up. A wave
	// follows them only within one turn, so none outlives an invalidation.
	next, taken *instruction

	start Address // of the instruction itself
	name  string
}

// fetch returns the instruction at the wave's PC, or stops the wave.
func (w *wave) fetch() *instruction {
	const mostSkipped = 8
	if in := w.simd.code[w.pc]; in != nil {
		return in
	}
	in := &instruction{pc: w.pc, end: w.pc}
	for {
		in.start, in.cost = in.end, in.cost+1
		decoded, err := w.decode(in)
		switch {
		case w.stop != running:
			return nil
		case err != nil:
			in.run = illegal
		case isIdle(decoded.Name) && in.cost <= mostSkipped:
			continue
		default:
			op, cost := w.simd.bind(&decoded)
			in.run, in.cost, in.name, in.registers = op, in.cost+cost-1, decoded.Name, registersNeeded(&decoded)
		}
		if in.run == nil {
			in.run = unimplemented
		}
		w.simd.code[in.pc] = in
		return in
	}
}

// decode moves the end of an entry over one more instruction. Words are read one at a time,
// because code may end at the end of a mapping.
func (w *wave) decode(in *instruction) (decoded isa.Instruction, err error) {
	words := make([]uint32, 0, isa.MaxWords)
	for err = isa.ErrTruncated; errors.Is(err, isa.ErrTruncated); decoded, err = w.target.processor.Decode(words) {
		var word [4]byte
		if !w.copy(in.end&^3, word[:], Execute) {
			break
		}
		words, in.end = append(words, binary.LittleEndian.Uint32(word[:])), in.end+4
	}
	return decoded, err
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
	case isa.MIMG:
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
	highest = max(highest, in.Image.Coordinates[1], in.Image.Coordinates[2])
	needed := vectorIndex(highest) + widestOperand
	if in.Dual != nil {
		needed = max(needed, registersNeeded(in.Dual))
	}
	return needed
}

func nop(*wave) {}

func illegal(w *wave) { w.raise(w.target.traps.illegalInstruction) }

func unimplemented(w *wave) { w.fail(&UnimplementedError{}) }
