package shader

import (
	"math"
	"slices"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// A wideInstruction is a [vectorInstruction] as a list of calls on whole registers. Modifiers
// become calls of their own, before and after that of the operation.
type wideInstruction struct {
	plain   *vectorInstruction // for the modes that are not usual
	floats  bool
	scalars []scalarLoad
	calls   []wideCall
}

type wideCall struct {
	kernel     alu.Wide
	d, a, b, c slot
	active     *register
	flags      *destination // or nil
}

// A slot is one of a wave's vector registers, or one of the SIMD's own.
type slot struct {
	own   *register
	index int
}

//go:norace
func (s slot) in(w *wave) *register {
	if s.own != nil {
		return s.own
	}
	return &w.v[s.index]
}

// A scalarLoad gives every lane a scalar register, or its bit of a mask.
type scalarLoad struct {
	to     *register
	from   uint8 // in wave.s
	isMask bool
}

// wideWorkspace holds a SIMD's own registers.
type wideWorkspace struct {
	temporaries [12][2]register // pairs, so that any can hold 64 bits
	constants   map[uint64]*[2]register

	active     register // is activeMask, expanded
	activeMask laneMask
}

// expand returns a mask as a register, which is valid until the next call.
//
//go:norace
func (x *wideWorkspace) expand(mask laneMask) *register {
	if mask != x.activeMask {
		alu.Host.Expand(&x.active, uint64(mask), alu.Lanes)
		x.activeMask = mask
	}
	return &x.active
}

func (x *wideWorkspace) constant(value uint64) slot {
	pair := x.constants[value]
	if pair == nil {
		pair = new([2]register)
		alu.Host.Broadcast(&pair[0], uint32(value), alu.Lanes)
		alu.Host.Broadcast(&pair[1], uint32(value>>32), alu.Lanes)
		x.constants[value] = pair
	}
	return slot{own: &pair[0]}
}

// isUsual reports whether the wave's modes are those that wide kernels assume.
//
//go:norace
func (w *wave) isUsual(floats bool) bool {
	return !w.indexing && (!floats || floatMode(w.hardware[modeRegister]) == usualFloatMode)
}

// operation returns run, or for a lone call the same with less to look up.
//
//go:norace
func (v *wideInstruction) operation() operation {
	c, floats := v.calls[0], v.floats
	if len(v.scalars) > 0 || len(v.calls) > 1 || c.flags != nil {
		return v.run
	}
	return func(w *wave) {
		if !w.isUsual(floats) {
			v.plain.run(w)
			return
		}
		c.kernel(c.d.in(w), c.a.in(w), c.b.in(w), c.c.in(w), w.simd.wide.expand(w.exec()), w.width)
	}
}

//go:norace
func (v *wideInstruction) run(w *wave) {
	if !w.isUsual(v.floats) {
		v.plain.run(w)
		return
	}
	active := w.exec()
	w.simd.wide.expand(active)
	for _, s := range v.scalars {
		if s.isMask {
			alu.Host.Expand(s.to, w.pair(isa.Operand(s.from)), w.width)
		} else {
			alu.Host.Broadcast(s.to, w.s[s.from], w.width)
		}
	}
	for i := range v.calls {
		c := &v.calls[i]
		flags := c.kernel(c.d.in(w), c.a.in(w), c.b.in(w), c.c.in(w), c.active, w.width)
		if c.flags != nil {
			c.flags.storeMask(w, laneMask(flags)&active)
		}
	}
}

// hasWideForm reports whether a wideBuilder can do all of a step.
func (s *step) hasWideForm() bool {
	d := &s.result
	return s.wide.Kernel != nil && d.scale == 0 && !d.clamp && d.unused != isa.SignExtend &&
		(d.kind == alu.Flag || d.operand.IsVector()) && (!d.kind.Is64() || d.field == wholeRegister) &&
		!slices.ContainsFunc(s.sources, func(s source) bool {
			_, isPlain := s.scalar.plain()
			return s.shuffled || s.operand.IsVector() && s.kind == alu.Flag || !s.operand.IsVector() && !isPlain
		})
}

// widen returns the instruction's wide form, or nil.
func (v *vectorInstruction) widen(x *wideWorkspace) *wideInstruction {
	if v.dpp != nil || slices.ContainsFunc(v.steps, func(s step) bool { return !s.hasWideForm() }) {
		return nil
	}
	b := wideBuilder{wideInstruction: &wideInstruction{plain: v, floats: v.floats}, Conversions: alu.WideConversions, workspace: x}
	var results [2]slot
	for i := range v.steps {
		results[i] = b.compute(&v.steps[i], v.steps[i+1:])
	}
	for i := range v.steps {
		if results[i].own != nil {
			b.store(&v.steps[i].result, results[i])
		}
	}
	return b.wideInstruction
}

type wideBuilder struct {
	*wideInstruction
	*alu.Conversions
	workspace *wideWorkspace
	used      int // temporaries
}

func (b *wideBuilder) temporary() *[2]register {
	b.used++
	return &b.workspace.temporaries[b.used-1]
}

// convert adds a call with two constants. Its result replaces x if that is a temporary.
func (b *wideBuilder) convert(kernel alu.Wide, x slot, isTemporary *bool, first, second uint32) slot {
	d, constant := x, b.workspace.constant
	if !*isTemporary {
		d, *isTemporary = slot{own: &b.temporary()[0]}, true
	}
	b.calls = append(b.calls, wideCall{kernel, d, x, constant(uint64(first)), constant(uint64(second)), b.everyLane(), nil})
	return d
}

func (b *wideBuilder) everyLane() *register { return b.workspace.constant(math.MaxUint64).own }

// compute adds a step, and returns the temporary that holds its result, if that is still to be stored.
func (b *wideBuilder) compute(s *step, later []step) (result slot) {
	unused := b.workspace.constant(uint64(s.wide.Constant))
	operands := [3]slot{unused, unused, unused}
	for i := range s.sources {
		operands[i] = b.fetch(&s.sources[i])
	}
	d := &s.result
	call := wideCall{kernel: s.wide.Kernel, d: unused, a: operands[0], b: operands[1], c: operands[2], active: &b.workspace.active}
	switch {
	case d.kind == alu.Flag:
		call.flags = d
	case d.field == wholeRegister && !d.kind.Is16() && !reads(later, d.operand):
		call.d = slot{index: vectorIndex(d.operand)}
	default:
		result = slot{own: &b.temporary()[0]}
		call.d, call.active = result, b.everyLane()
	}
	if s.carry != isa.Null {
		call.flags = &destination{operand: s.carry}
	}
	b.calls = append(b.calls, call)
	return result
}

// reads reports whether any of the steps, all on at most 32 bits, reads a register.
func reads(steps []step, o isa.Operand) bool {
	return slices.ContainsFunc(steps, func(s step) bool {
		return slices.ContainsFunc(s.sources, func(s source) bool { return s.operand == o })
	})
}

// fetch returns a source in the form that a wide kernel takes.
func (b *wideBuilder) fetch(s *source) slot {
	isConstant := s.scalar.operand == isa.Literal
	switch {
	case s.operand.IsVector() && s.kind.Is64():
		return b.modifyPair(s, slot{index: vectorIndex(s.operand)})
	case s.operand.IsVector():
		return b.modify(s, slot{index: vectorIndex(s.operand)}, false)
	case isConstant && s.kind == alu.Flag:
		mask := new(register)
		alu.Host.Expand(mask, s.scalar.constant, alu.Lanes)
		return slot{own: mask}
	case isConstant && s.kind.Is64():
		return b.workspace.constant(s.scalar.constant&^s.clear ^ s.flip)
	case isConstant && s.kind == alu.F16:
		return b.workspace.constant(uint64(math.Float32bits(float32(alu.WidenHalf(uint16(s.adjust(uint32(s.scalar.constant))))))))
	case isConstant:
		return b.workspace.constant(uint64(s.adjust(uint32(s.scalar.constant))))
	}
	pair, from := b.temporary(), uint8(s.scalar.operand)
	b.scalars = append(b.scalars, scalarLoad{&pair[0], from, s.kind == alu.Flag})
	switch {
	case s.kind == alu.Flag:
		return slot{own: &pair[0]}
	case s.kind.Is64():
		b.scalars = append(b.scalars, scalarLoad{&pair[1], from + 1, false})
		return b.modifyPair(s, slot{own: &pair[0]})
	}
	return b.modify(s, slot{own: &pair[0]}, true)
}

func (b *wideBuilder) modify(s *source, x slot, isTemporary bool) slot {
	shift := uint32(s.field.Shift)
	switch {
	case s.field == wholeRegister, s.field == lowHalf && s.kind.Is16(), s.field == highHalf && s.kind == alu.F16:
	case s.signExtend:
		x, shift = b.convert(b.ExtractSigned, x, &isTemporary, shift, uint32(s.field.Width)), 0
	default:
		x, shift = b.convert(b.Extract, x, &isTemporary, shift, uint32(s.field.Width)), 0
	}
	cleared, flipped := uint32(s.clear), uint32(s.flip)
	if s.kind == alu.F16 {
		x, cleared, flipped = b.convert(b.WidenHalf, x, &isTemporary, shift, 0), cleared<<16, flipped<<16
	}
	if cleared|flipped != 0 {
		x = b.convert(b.AndXor, x, &isTemporary, ^cleared, flipped)
	}
	return x
}

func (b *wideBuilder) modifyPair(s *source, x slot) slot {
	if s.clear|s.flip == 0 {
		return x
	}
	pair, isTemporary := b.temporary(), true
	b.calls = append(b.calls, wideCall{b.Move64, slot{own: &pair[0]}, x, x, x, b.everyLane(), nil})
	b.convert(b.AndXor, slot{own: &pair[1]}, &isTemporary, ^uint32(s.clear>>32), uint32(s.flip>>32))
	return slot{own: &pair[0]}
}

// store adds the calls that put a temporary of at most 32 bits in its destination.
func (b *wideBuilder) store(d *destination, result slot) {
	isTemporary, width, kernel := true, d.field.Width, b.Place
	if d.kind == alu.F16 || d.toHalf {
		b.convert(b.NarrowHalf, result, &isTemporary, 0, 0)
	} else if d.kind == alu.B16 && width > 16 {
		b.convert(b.Extract, result, &isTemporary, 0, 16)
	}
	if d.unused == isa.Preserve {
		kernel = b.Insert
	}
	shift, mask := b.workspace.constant(uint64(d.field.Shift)), b.workspace.constant((1<<width-1)<<d.field.Shift)
	b.calls = append(b.calls, wideCall{kernel, slot{index: vectorIndex(d.operand)}, result, shift, mask, &b.workspace.active, nil})
}
