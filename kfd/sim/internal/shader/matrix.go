package shader

import (
	"strings"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/matrix"
)

func isMatrix(name string) bool {
	return strings.Contains(name, "mfma") || strings.Contains(name, "wmma")
}

// bindMatrix binds an MFMA or WMMA instruction.
func (s *simd) bindMatrix(in *isa.Instruction) (op operation, cost int) {
	const multiplicationsPerInstruction = 64 // of the others, by the time that they take
	t := s.target
	product := matrix.Lookup(in.Name, matrix.Hardware{Family: t.matrices, Float8: t.float8, FlushesHalves: t.matricesFlushHalves})
	if product == nil {
		return nil, 1
	}
	a, b, c, d := in.Src[0], in.Src[1], in.Src[2], in.Dst
	if !a.IsVector() || !b.IsVector() || product.Sparse() && !c.IsVector() {
		return illegal, 1
	}
	kind := alu.B32
	if product.Wide() {
		kind = alu.F64
	}
	controls, constant := t.matrixControls(in, product), newScalarSource(in, c, kind)
	if s.matrices == nil {
		s.matrices = new(matrix.Workspace)
	}

	var plan *matrix.Plan
	var width int
	return func(w *wave) {
		if width != w.width {
			plan, width = product.Plan(controls, w.width), w.width
		}
		x := matrix.Operands{A: w.v[vectorIndex(a):], B: w.v[vectorIndex(b):], D: w.v[vectorIndex(d):]}
		switch {
		case product.Sparse():
			x.C, x.Indices = x.D, w.vector(c)
		case c.IsVector():
			x.C = w.v[vectorIndex(c):]
		default:
			x.Constant = product.Constant(constant.read(w))
		}
		plan.Apply(&x, s.matrices)
	}, product.Multiplications() / multiplicationsPerInstruction
}

func (t *Target) matrixControls(in *isa.Instruction, product *matrix.Product) matrix.Controls {
	switch m := in.Matrix; {
	case t.matrices != matrix.CDNA:
		return matrix.Controls{Neg: in.Neg, NegHi: in.NegHi, Clamp: in.Clamp, HighHalf: selects(in.OpSel, 2), IndexSet: in.OpSel & 3}
	case !product.Sparse():
		return matrix.Controls{BroadcastSize: m.BroadcastSize, BroadcastFrom: m.BroadcastFrom, LanePattern: m.LanePattern}
	case m.BroadcastSize == 0:
		return matrix.Controls{IndexSet: m.BroadcastFrom}
	}
	return matrix.Controls{}
}
