package shader

import (
	"math"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// workspace holds an operand on its way between registers and an operation.
type workspace struct {
	typed [alu.Lanes]uint64 // viewed as the operation's type
	raw   [2]register
}

func (x *workspace) column() alu.Column { return alu.ColumnOf(&x.typed) }

// source is an operand of a vector operation, with all that modifies it.
type source struct {
	kind    alu.Kind
	operand isa.Operand
	scalar  scalarSource // if the operand is not a vector register

	field       isa.Field
	signExtend  bool
	shuffled    bool // the halves are rearranged
	halves      [2]isa.Field
	clear, flip uint64 // abs and neg
	toSingle    bool   // a half, for an operation on 32-bit floats
}

func newSource(in *isa.Instruction, o isa.Operand, kind alu.Kind) source {
	return source{kind: kind, operand: o, scalar: newScalarSource(in, o, kind), field: wholeRegister}
}

func (s *source) modify(abs, neg bool) {
	var sign uint64 = 1 << 31
	switch {
	case s.kind.Is16():
		sign = 1 << 15
	case s.kind.Is64():
		sign = 1 << 63
	case s.kind == alu.F16x2:
		sign = 1<<31 | 1<<15
	}
	s.clear, s.flip = sign*uint64(bit(abs)), sign*uint64(bit(neg))
}

// useNextRegister moves a 32-bit source to the high half of its 64-bit operand.
func (s *source) useNextRegister() {
	switch {
	case s.operand.IsVector():
		s.operand++
	case s.scalar.operand < isa.Exec+1:
		s.scalar.operand++
	default:
		s.scalar.constant >>= 32
	}
}

// fetch returns the first n lanes of the source, in a register or in x.
//
//go:norace
func (s *source) fetch(w *wave, x *workspace, n int, dpp *lanePermutation) alu.Column {
	column := x.column()
	switch {
	case s.kind.Is64():
		s.fetch64(w, x, n, dpp)
		return column
	case s.kind == alu.Flag:
		column.SetMask(s.scalar.read(w))
		return column
	case s.kind == alu.Index:
		indices := alu.View[alu.LaneIndex](column)
		for lane := range indices[:n] {
			indices[lane] = alu.LaneIndex(lane)
		}
		return column
	}

	raw := s.fetch32(w, &x.raw[0], n, dpp)
	switch {
	case s.toSingle:
		values := alu.View[float32](column)
		for lane, bits := range raw[:n] {
			values[lane] = float32(alu.WidenHalf(uint16(bits)))
		}
	case s.kind == alu.F16:
		values := alu.View[alu.Half](column)
		for lane, bits := range raw[:n] {
			values[lane] = alu.WidenHalf(uint16(bits))
		}
	case s.kind == alu.B16:
		values := alu.View[uint16](column)
		for lane, bits := range raw[:n] {
			values[lane] = uint16(bits)
		}
	default:
		return alu.ColumnOf(raw)
	}
	return column
}

//go:norace
func (s *source) fetch32(w *wave, spare *register, n int, dpp *lanePermutation) *register {
	if !s.operand.IsVector() {
		value := s.adjust(uint32(s.scalar.read(w)))
		broadcast(spare, value, n)
		return spare
	}
	raw := w.vector(s.operand)
	if dpp != nil {
		raw = dpp.apply(spare, raw)
	}
	if s.field == wholeRegister && s.clear|s.flip == 0 && !s.shuffled {
		return raw
	}
	for lane, bits := range raw[:n] {
		spare[lane] = s.adjust(bits)
	}
	return spare
}

//go:norace
func (s *source) adjust(bits uint32) uint32 {
	spare := (32 - s.field.Width) & 31
	switch top := bits << ((spare - s.field.Shift) & 31); {
	case s.shuffled:
		bits = bits>>s.halves[0].Shift&0xffff | bits>>s.halves[1].Shift<<16
	case s.signExtend:
		bits = uint32(int32(top) >> spare)
	default:
		bits = top >> spare
	}
	return bits&^uint32(s.clear) ^ uint32(s.flip)
}

//go:norace
func (s *source) fetch64(w *wave, x *workspace, n int, dpp *lanePermutation) {
	values, keep, flip := &x.typed, ^s.clear, s.flip
	if !s.operand.IsVector() {
		broadcast(values, s.scalar.read(w)&keep^flip, n)
		return
	}
	low, high := w.vector(s.operand), w.vector(s.operand+1)
	if dpp != nil {
		low, high = dpp.apply(&x.raw[0], low), dpp.apply(&x.raw[1], high)
	}
	for lane := range values[:n] {
		values[lane] = (uint64(low[lane])|uint64(high[lane])<<32)&keep ^ flip
	}
}

// broadcast sets at least the first n lanes.
//
//go:norace
func broadcast[T uint32 | uint64](to *[alu.Lanes]T, value T, n int) {
	for first := 0; first < n; first += 8 {
		lanes := (*[8]T)(to[first:])
		lanes[0], lanes[1], lanes[2], lanes[3] = value, value, value, value
		lanes[4], lanes[5], lanes[6], lanes[7] = value, value, value, value
	}
}

// destination is where the result of a vector operation goes, and how.
type destination struct {
	kind    alu.Kind
	operand isa.Operand
	exec    bool // a mask also goes to EXEC

	scale  uint8 // as isa.Modifiers.OutputScale
	clamp  bool
	toHalf bool // a 32-bit float is stored as a half
	field  isa.Field
	unused isa.Unused
}

// isPlain reports whether the operation's results are the register's new lanes.
//
//go:norace
func (d *destination) isPlain() bool {
	return (d.kind == alu.B32 || d.kind == alu.F32) && d.operand.IsVector() && d.field == wholeRegister && d.scale == 0 && !d.clamp
}

// store writes the active lanes among the first n of x.
//
//go:norace
func (d *destination) store(w *wave, x *workspace, n int, active laneMask) {
	if d.scale != 0 || d.clamp {
		if d.kind == alu.F32 {
			scaleAndClamp(d, alu.View[float32](x.column())[:n])
		} else {
			scaleAndClamp(d, alu.View[float64](x.column())[:n])
		}
	}
	switch {
	case d.kind == alu.Flag:
		d.storeMask(w, laneMask(x.column().Mask())&active)
	case d.kind.Is64():
		low, high, all := w.vector(d.operand), w.vector(d.operand+1), active == firstLanes(n)
		for lane, value := range x.typed[:n] {
			if all || active.has(lane) {
				low[lane], high[lane] = uint32(value), uint32(value>>32)
			}
		}
	case d.operand.IsVector():
		d.merge(w.vector(d.operand), d.encode(x, n)[:n], active)
	default:
		w.setScalar(d.operand, uint64(d.encode(x, n)[0]), false)
	}
}

func scaleAndClamp[T float32 | float64](d *destination, values []T) {
	factor := [...]T{1, 2, 4, 0.5}[d.scale]
	for lane, value := range values {
		value *= factor
		switch {
		case !d.clamp:
		case math.IsNaN(float64(value)):
			value = 0
		default:
			value = min(max(value, 0), 1)
		}
		values[lane] = value
	}
}

func (d *destination) storeMask(w *wave, mask laneMask) {
	if d.operand == isa.SCC {
		w.scc = mask != 0
		return
	}
	w.setMask(d.operand, mask)
	if d.exec {
		w.setMask(isa.Exec, mask)
	}
}

// encode returns the bits of results of at most 32 bits.
//
//go:norace
func (d *destination) encode(x *workspace, n int) *register {
	raw := &x.raw[0]
	switch {
	case d.toHalf:
		for lane, value := range alu.View[float32](x.column())[:n] {
			raw[lane] = uint32(alu.Half(value).Bits())
		}
	case d.kind == alu.F16:
		for lane, value := range alu.View[alu.Half](x.column())[:n] {
			raw[lane] = uint32(value.Bits())
		}
	case d.kind == alu.B16:
		for lane, value := range alu.View[uint16](x.column())[:n] {
			raw[lane] = uint32(value)
		}
	default:
		return alu.View[uint32](x.column())
	}
	return raw
}

// merge puts values in the destination's field of the active lanes.
//
//go:norace
func (d *destination) merge(to *register, values []uint32, active laneMask) {
	if d.field == wholeRegister {
		for ; active != 0; active = active.withoutFirst() {
			to[active.first()] = values[active.first()]
		}
		return
	}
	shift, spare := d.field.Shift&31, (32-d.field.Width)&31
	var kept uint32
	if d.unused == isa.Preserve {
		kept = ^(math.MaxUint32 >> spare << shift)
	}
	for lane, value := range values {
		if !active.has(lane) {
			continue
		}
		if d.unused == isa.SignExtend {
			to[lane] = uint32(int32(value<<spare)>>spare) << shift
		} else {
			to[lane] = to[lane]&kept | value<<spare>>spare<<shift
		}
	}
}
