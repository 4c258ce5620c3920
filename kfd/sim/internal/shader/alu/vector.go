// Package alu is the arithmetic of AMD's GPUs: what each scalar, vector and
// atomic operation computes. An operation is written once, as a Go function of
// one lane, whose signature gives the types of its operands. Registers,
// encodings and generations are the caller's business.
//
// The loops over lanes are hidden from the race detector. They touch only the
// registers of a wave, which belong to one goroutine, and watching them would
// cost far more than the arithmetic.
package alu

import (
	"strings"
	"sync"
)

// Lanes is the width of the widest wave.
const Lanes = 64

// Half is a 16-bit float while it is worked on. A float64 holds every sum and
// product of halves closely enough to round once, when the result is stored.
type Half float64

// HalfPair is a register that holds two 16-bit floats.
type HalfPair uint32

// LaneIndex is an implied source: the number of the lane.
type LaneIndex uint8

// Element is a type that an operation takes or gives.
type Element interface {
	integer | float | bool | HalfPair | LaneIndex
}

type (
	integer interface {
		int16 | uint16 | int32 | uint32 | int64 | uint64
	}
	float interface{ Half | float32 | float64 }
)

// Kind is the type of an operand.
type Kind uint8

// The kinds, with the Go types that stand for them in a Column.
const (
	None  Kind = iota
	B16        // int16 or uint16
	F16        // Half
	B32        // int32 or uint32
	F16x2      // HalfPair
	F32        // float32
	U64        // uint64
	I64        // int64, which differs in how a literal is widened
	F64        // float64
	Flag       // bool: a bit of a lane mask
	Index      // LaneIndex
)

// Is16 reports whether the kind takes half a register.
func (k Kind) Is16() bool { return k == B16 || k == F16 }

// Is64 reports whether the kind takes two registers.
func (k Kind) Is64() bool { return k == U64 || k == I64 || k == F64 }

// IsFloat reports whether the kind is one floating-point number.
func (k Kind) IsFloat() bool { return k == F16 || k == F32 || k == F64 }

func kindOf[T Element]() Kind {
	switch any(*new(T)).(type) {
	case int16, uint16:
		return B16
	case Half:
		return F16
	case HalfPair:
		return F16x2
	case float32:
		return F32
	case uint64:
		return U64
	case int64:
		return I64
	case float64:
		return F64
	case bool:
		return Flag
	case LaneIndex:
		return Index
	}
	return B32
}

// Frame holds the columns of one execution. A result may be one of the sources.
type Frame struct {
	Src        [4]Column
	Dst, Carry Column
	Lanes      int // how many to compute, from lane 0
}

// Kernel applies an operation to the lanes of a frame.
type Kernel interface{ Apply(*Frame) }

// Vector is a vector operation.
type Vector struct {
	Src    [4]Kind // a fourth source is VCC
	Dst    Kind
	Kernel Kernel

	// Saturating, if not nil, replaces Kernel in an integer instruction whose
	// clamp bit is set.
	Saturating Kernel

	// Directed, if not nil, returns what replaces Kernel when a floating-point
	// result is not rounded to nearest.
	Directed func(Rounding) Kernel

	// Wide and WideSaturating are faster forms of Kernel and Saturating.
	Wide, WideSaturating WideForm

	Carries     bool // there is a second result, of kind Flag
	Accumulates bool // the last source is the destination
}

// spellings removes what generations add to a mnemonic without changing it.
var spellings = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer("v_dual_", "v_", "_nc_", "_", "_num_", "_")
})

// table finds operations by mnemonic.
type table[T any] map[string]*T

// add enters an operation under each of the names, which spaces separate.
func (t table[T]) add(names string, op T) {
	for name := range strings.FieldsSeq(names) {
		t[name] = &op
	}
}

func (t table[T]) lookup(name string) *T { return t[spellings().Replace(name)] }

type vectorTable = table[Vector]

var vectors = sync.OnceValue(func() vectorTable {
	t := vectorTable{}
	addIntegers(t)
	addBitFields(t)
	addFloats(t)
	addConversions(t)
	addComparisons(t)
	addDotProducts(t)
	addDirectedRounding(t)
	addWideForms(t)
	return t
})

// LookupVector returns the operation with a mnemonic such as "v_add_f32", or nil.
func LookupVector(name string) *Vector { return vectors().lookup(name) }

func (v Vector) saturatingAs(other Vector) Vector {
	v.Saturating = other.Kernel
	return v
}

func (v Vector) accumulating() Vector {
	v.Accumulates = true
	return v
}

type (
	unaryKernel[A, D Element]              func(A) D
	binaryKernel[A, B, D Element]          func(A, B) D
	ternaryKernel[A, B, C, D Element]      func(A, B, C) D
	flaggedKernel[T Element]               func(T, T, T, bool) T
	binaryCarryKernel[T Element]           func(T, T) (T, bool)
	ternaryCarryKernel[A, B, C, D Element] func(A, B, C) (D, bool)
)

func unary[A, D Element](f func(A) D) Vector {
	return Vector{Src: [4]Kind{kindOf[A]()}, Dst: kindOf[D](), Kernel: unaryKernel[A, D](f)}
}

func binary[A, B, D Element](f func(A, B) D) Vector {
	return Vector{Src: [4]Kind{kindOf[A](), kindOf[B]()}, Dst: kindOf[D](), Kernel: binaryKernel[A, B, D](f)}
}

func ternary[A, B, C, D Element](f func(A, B, C) D) Vector {
	return Vector{Src: [4]Kind{kindOf[A](), kindOf[B](), kindOf[C]()}, Dst: kindOf[D](), Kernel: ternaryKernel[A, B, C, D](f)}
}

func flagged[T Element](f func(T, T, T, bool) T) Vector {
	k := kindOf[T]()
	return Vector{Src: [4]Kind{k, k, k, Flag}, Dst: k, Kernel: flaggedKernel[T](f)}
}

func binaryCarry[T Element](f func(T, T) (T, bool)) Vector {
	k := kindOf[T]()
	return Vector{Src: [4]Kind{k, k}, Dst: k, Carries: true, Kernel: binaryCarryKernel[T](f)}
}

func ternaryCarry[A, B, C, D Element](f func(A, B, C) (D, bool)) Vector {
	return Vector{
		Src: [4]Kind{kindOf[A](), kindOf[B](), kindOf[C]()}, Dst: kindOf[D](),
		Carries: true, Kernel: ternaryCarryKernel[A, B, C, D](f),
	}
}

//go:norace
func (f unaryKernel[A, D]) Apply(x *Frame) {
	a, d := View[A](x.Src[0]), View[D](x.Dst)
	for i := range d[:x.Lanes] {
		d[i] = f(a[i])
	}
}

//go:norace
func (f binaryKernel[A, B, D]) Apply(x *Frame) {
	a, b, d := View[A](x.Src[0]), View[B](x.Src[1]), View[D](x.Dst)
	for i := range d[:x.Lanes] {
		d[i] = f(a[i], b[i])
	}
}

//go:norace
func (f ternaryKernel[A, B, C, D]) Apply(x *Frame) {
	a, b, c, d := View[A](x.Src[0]), View[B](x.Src[1]), View[C](x.Src[2]), View[D](x.Dst)
	for i := range d[:x.Lanes] {
		d[i] = f(a[i], b[i], c[i])
	}
}

//go:norace
func (f flaggedKernel[T]) Apply(x *Frame) {
	a, b, c, flag, d := View[T](x.Src[0]), View[T](x.Src[1]), View[T](x.Src[2]), View[bool](x.Src[3]), View[T](x.Dst)
	for i := range d[:x.Lanes] {
		d[i] = f(a[i], b[i], c[i], flag[i])
	}
}

//go:norace
func (f binaryCarryKernel[T]) Apply(x *Frame) {
	a, b, d, carry := View[T](x.Src[0]), View[T](x.Src[1]), View[T](x.Dst), View[bool](x.Carry)
	for i := range d[:x.Lanes] {
		d[i], carry[i] = f(a[i], b[i])
	}
}

//go:norace
func (f ternaryCarryKernel[A, B, C, D]) Apply(x *Frame) {
	a, b, c, d, carry := View[A](x.Src[0]), View[B](x.Src[1]), View[C](x.Src[2]), View[D](x.Dst), View[bool](x.Carry)
	for i := range d[:x.Lanes] {
		d[i], carry[i] = f(a[i], b[i], c[i])
	}
}
