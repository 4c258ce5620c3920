package matrix

import (
	"math"
	"sync"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
)

// A Register is one vector register of a wave.
type Register = [alu.Lanes]uint32

// A place is where an element is, counted from an operand's first register.
type place struct {
	register, lane, shift uint8
	negated               bool
}

// An operand is the places of a matrix's elements, by block, then row, then column.
type operand struct {
	element
	places    []place
	registers int
}

func (o *operand) add(lane, item int, negateLow, negateHigh bool) {
	at := item * o.bits
	p := place{register: uint8(at / 32), lane: uint8(lane), shift: uint8(at % 32), negated: negateLow}
	if p.shift >= 16 {
		p.negated = negateHigh
	}
	p.negated = p.negated && !o.integer
	o.places, o.registers = append(o.places, p), max(o.registers, (at+o.bits+31)/32)
}

//go:norace
func (o *operand) read(values []float64, from []Register) {
	for i, p := range o.places {
		bits := uint64(from[p.register][p.lane%alu.Lanes] >> (p.shift % 32))
		if o.bits == 64 {
			bits |= uint64(from[p.register+1][p.lane%alu.Lanes]) << 32
		}
		values[i] = o.value(bits)
		if p.negated {
			values[i] = -values[i]
		}
	}
}

//go:norace
func (o *operand) write(to []Register, values []float64, clamp bool) {
	mask := uint32(uint64(1)<<min(o.bits, 32) - 1)
	for i, p := range o.places {
		bits, word := o.encode(values[i], clamp), &to[p.register][p.lane%alu.Lanes]
		*word = *word&^(mask<<p.shift) | uint32(bits)&mask<<p.shift
		if o.bits == 64 {
			to[p.register+1][p.lane%alu.Lanes] = uint32(bits >> 32)
		}
	}
}

// A Plan is a product, laid out for some controls and a width of wave. It never changes.
type Plan struct {
	size, depth, blocks int
	a, b, d             operand
	indices             []place // of a sparse product: one for each stored element of A
	negateC, absoluteC  bool
	clamp               bool
}

type planKey struct {
	name     string
	hardware Hardware
	controls Controls
	lanes    int
}

// plans shares them, since a kernel has hundreds of instructions that differ only in their registers.
var plans sync.Map

// Plan lays the product out.
func (p *Product) Plan(c Controls, lanes int) *Plan {
	key := planKey{p.name, p.hardware, c, lanes}
	plan, known := plans.Load(key)
	if !known {
		plan, _ = plans.LoadOrStore(key, p.newPlan(c, lanes))
	}
	return plan.(*Plan)
}

func (p *Product) newPlan(c Controls, lanes int) *Plan {
	if p.d.bits == 64 {
		c.Neg, c.LanePattern = c.LanePattern, 0
	}
	has := func(mask uint8, operand int) bool { return mask>>operand&1 != 0 }
	plan := &Plan{
		size: p.size, depth: p.depth, blocks: p.blocks, a: operand{element: p.a}, b: operand{element: p.b}, d: operand{element: p.d},
		negateC: has(c.Neg, 2) && !p.d.integer, absoluteC: has(c.NegHi, 2) && !p.d.integer, clamp: c.Clamp,
	}
	plan.a.signed, plan.b.signed = p.a.signed || has(c.Neg, 0), p.b.signed || has(c.Neg, 1)
	stored := p.depth
	if p.sparse {
		stored, c.LanePattern = p.depth/2, 0
	}
	for block := range p.blocks {
		sharing := min(1<<c.BroadcastSize, p.blocks)
		blockOfA := block/sharing*sharing + int(c.BroadcastFrom)%sharing
		for row := range p.size {
			for k := range stored {
				lane, item := p.source(lanes, blockOfA, row, k, stored, p.a.bits)
				plan.a.add(lane, item, has(c.Neg, 0), has(c.NegHi, 0))
			}
			for column := range p.size {
				lane, item := p.result(lanes, block, row, column, c.HighHalf)
				plan.d.add(lane, item, false, false)
			}
		}
		for k := range p.depth {
			for column := range p.size {
				lane, item := p.source(lanes, block, column, k, p.depth, p.b.bits)
				plan.b.add(rearranged(c.LanePattern, lane), item, has(c.Neg, 1), has(c.NegHi, 1))
			}
		}
	}
	if p.sparse {
		plan.addIndices(int(c.IndexSet))
	}
	return plan
}

// addIndices puts two bits for each stored element of A in that element's lane.
func (p *Plan) addIndices(set int) {
	const indexBits = 2
	perLane := p.a.registers * 32 / p.a.bits
	for _, a := range p.a.places {
		item := (32*int(a.register) + int(a.shift)) / p.a.bits
		p.indices = append(p.indices, place{lane: a.lane, shift: uint8(indexBits * (set*perLane + item) % 32)})
	}
}

// MaxRegisters is the most that an operand takes.
const MaxRegisters = 32

// Operands are the registers of one execution, each from an operand's first on.
type Operands struct {
	A, B, D []Register
	C       []Register // if nil, every element is Constant
	Indices *Register  // of a sparse product

	Constant float64
}

// A Workspace holds matrices while they are multiplied.
type Workspace struct {
	a, b, d [MaxRegisters * alu.Lanes]float64
}

// Apply reads all of its sources before it writes D.
//
//go:norace
func (p *Plan) Apply(x *Operands, w *Workspace) {
	d := w.d[:len(p.d.places)]
	p.a.read(w.a[:], x.A)
	p.b.read(w.b[:], x.B)
	if x.C != nil {
		p.d.read(d, x.C)
	}
	for i := range d {
		if x.C == nil {
			d[i] = x.Constant
		}
		if p.absoluteC {
			d[i] = math.Abs(d[i])
		}
		if p.negateC {
			d[i] = -d[i]
		}
	}

	stored := len(p.a.places) / (p.blocks * p.size)
	for row := range p.blocks * p.size {
		sums, b := d[row*p.size:][:p.size], w.b[row/p.size*p.depth*p.size:]
		for k, a := range w.a[row*stored:][:stored] {
			if p.indices != nil {
				index := p.indices[row*stored+k]
				k = k/2*4 + int(x.Indices[index.lane]>>index.shift&3)
			}
			for column, b := range b[k*p.size:][:len(sums)] {
				sums[column] = math.FMA(a, b, sums[column])
			}
		}
	}
	p.d.write(x.D, d, p.clamp)
}

// Constant converts the bits of an inline constant, which is of 32 bits unless C has 64.
func (p *Product) Constant(bits uint64) float64 {
	if p.d.bits == 16 {
		return float64(math.Float32frombits(uint32(bits)))
	}
	return p.d.value(bits)
}

// Wide reports whether the elements of C have 64 bits.
func (p *Product) Wide() bool { return p.d.bits == 64 }
