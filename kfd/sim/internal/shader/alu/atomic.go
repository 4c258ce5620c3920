package alu

import (
	"math"
	"sync"
)

// Atomic is a read-modify-write operation, whichever memory it is done in.
type Atomic struct {
	Words    int // the size of the value: 1 or 2
	Operands int // how many values the instruction supplies: 1 or 2

	// Apply returns what replaces old. A compare-and-swap stores data if old
	// equals second.
	Apply func(old, data, second uint64) uint64
}

type atomicTable = table[Atomic]

var atomics = sync.OnceValue(func() atomicTable {
	t := atomicTable{}
	addAtomicsOf[uint32, int32](t, "32", "")
	addAtomicsOf[uint64, int64](t, "64", "_x2")
	addFloatAtomicsOf(t, "32", "", math.Float32frombits, math.Float32bits)
	addFloatAtomicsOf(t, "64", "_x2", math.Float64frombits, math.Float64bits)

	t.add("csub csub_u32 sub_clamp_u32", update(func(old, data uint32) uint32 { return old - min(old, data) }))
	t.add("cond_sub_u32", update(func(old, data uint32) uint32 { return choose(old >= data, old-data, old) }))
	t.add("wrap_b32", updateWith(func(old, data, second uint32) uint32 { return choose(old >= data, old-data, old+second) }))
	t.add("pk_add_f16", updateHalves(func(a, b uint16) uint16 { return (WidenHalf(a) + WidenHalf(b)).Bits() }))
	t.add("pk_add_bf16", updateHalves(func(a, b uint16) uint16 { return BrainBits(widenBrain(a) + widenBrain(b)) }))
	return t
})

// LookupAtomic returns the operation that ends a mnemonic, or nil: "add_x2" of
// global_atomic_add_x2, or "add_u64" of ds_add_u64.
func LookupAtomic(name string) *Atomic { return atomics().lookup(name) }

func update[T integer](f func(old, data T) T) Atomic {
	op := updateWith(func(old, data, _ T) T { return f(old, data) })
	op.Operands = 1
	return op
}

func updateWith[T integer](f func(old, data, second T) T) Atomic {
	return Atomic{
		Words:    int(bitSize[T]() / 32),
		Operands: 2,
		Apply:    func(old, data, second uint64) uint64 { return uint64(f(T(old), T(data), T(second))) },
	}
}

func updateHalves(f func(old, data uint16) uint16) Atomic {
	return update(func(old, data uint32) uint32 {
		return pack(f(uint16(old), uint16(data)), f(uint16(old>>16), uint16(data>>16)))
	})
}

// addAtomicsOf enters the operations of one width. Before gfx11, a mnemonic
// outside LDS gives the width as suffix and the sign as a prefix.
func addAtomicsOf[U uint32 | uint64, S int32 | int64](t atomicTable, width, suffix string) {
	b, u, i := "_b"+width, "_u"+width, "_i"+width
	t.add("swap"+suffix+" swap"+b+" wrxchg"+b+" storexchg"+b, update(func(_, data U) U { return data }))
	t.add("cmpswap"+suffix+" cmpswap"+b+" cmpst"+b+" cmpstore"+b,
		updateWith(func(old, data, expected U) U { return choose(old == expected, data, old) }))
	t.add("add"+suffix+" add"+u, update(func(old, data U) U { return old + data }))
	t.add("sub"+suffix+" sub"+u, update(func(old, data U) U { return old - data }))
	t.add("rsub"+u, update(func(old, data U) U { return data - old }))
	t.add("inc"+suffix+" inc"+u, update(func(old, limit U) U { return choose(old >= limit, 0, old+1) }))
	t.add("dec"+suffix+" dec"+u, update(func(old, limit U) U { return choose(old == 0 || old > limit, limit, old-1) }))
	t.add("umin"+suffix+" min"+u, update(func(old, data U) U { return min(old, data) }))
	t.add("umax"+suffix+" max"+u, update(func(old, data U) U { return max(old, data) }))
	t.add("smin"+suffix+" min"+i, update(func(old, data S) S { return min(old, data) }))
	t.add("smax"+suffix+" max"+i, update(func(old, data S) S { return max(old, data) }))
	t.add("and"+suffix+" and"+b, update(func(old, data U) U { return old & data }))
	t.add("or"+suffix+" or"+b, update(func(old, data U) U { return old | data }))
	t.add("xor"+suffix+" xor"+b, update(func(old, data U) U { return old ^ data }))
	t.add("mskor"+b, updateWith(func(old, mask, data U) U { return old&^mask | data }))
}

func addFloatAtomicsOf[U uint32 | uint64, F float](t atomicTable, width, suffix string, value func(U) F, bits func(F) U) {
	f := "_f" + width
	t.add("add"+f, update(func(old, data U) U { return bits(value(old) + value(data)) }))
	t.add("fmin"+suffix+" min"+f, update(func(old, data U) U { return bits(minNumber(value(old), value(data))) }))
	t.add("fmax"+suffix+" max"+f, update(func(old, data U) U { return bits(maxNumber(value(old), value(data))) }))
	t.add("fcmpswap"+suffix+" cmpswap"+f+" cmpst"+f+" cmpstore"+f,
		updateWith(func(old, data, expected U) U { return choose(value(old) == value(expected), data, old) }))
}
