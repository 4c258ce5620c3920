package ops

import (
	"github.com/x448/float16"

	"github.com/rocgo/rocgo/hipapi/bfloat16"
)

// Float is what a [Matrix] can hold.
type Float interface {
	float32 | float16.Float16 | bfloat16.BFloat16
}

// Integer is what an index can be.
type Integer interface {
	int32 | uint32 | int64 | uint64
}

// Number is what can be added and compared.
type Number interface{ Float | float64 | Integer }

// Convertible is what [Convert] takes and gives.
type Convertible interface{ Number | int8 | uint8 }

// An element describes a type to the kernels.
type element struct {
	name     string // as the kernels' source has it
	size     int
	signed   bool
	infinity uint64 // its bits, or 0 for an integer
}

func elementOf[T Convertible]() element {
	switch any(T(0)).(type) {
	case int8:
		return element{"i8", 1, true, 0}
	case uint8:
		return element{"u8", 1, false, 0}
	case int32:
		return element{"i32", 4, true, 0}
	case uint32:
		return element{"u32", 4, false, 0}
	case int64:
		return element{"i64", 8, true, 0}
	case uint64:
		return element{"u64", 8, false, 0}
	case float16.Float16:
		return element{"f16", 2, true, 0x7c00}
	case bfloat16.BFloat16:
		return element{"bf16", 2, true, 0x7f80}
	case float32:
		return element{"f32", 4, true, 0x7f800000}
	default:
		return element{"f64", 8, true, 0x7ff0000000000000}
	}
}

// bitsName is that of the unsigned integer of the same size. Kernels that only compare and move take that.
func (e element) bitsName() string { return [...]string{2: "u16", 4: "u32", 8: "u64"}[e.size] }

// sumName leaves out an integer's sign, which makes no difference to the bits of a sum.
func (e element) sumName() string {
	if e.infinity == 0 {
		return e.bitsName()
	}
	return e.name
}

// sumSize is that of the type in which elements are added up.
func (e element) sumSize() int { return max(e.size, 4) }

// An Order is the direction of a sort. In either, a NaN counts as greater than every number.
type Order uint8

// The orders.
const (
	Ascending Order = iota
	Descending
)

// An ordering tells a kernel how to turn an element's bits into an unsigned key. The smallest key comes first.
type ordering struct{ sign, infinity, invert, nanKey uint64 }

func (e element) ordering(order Order) ordering {
	o := ordering{infinity: e.infinity, nanKey: ^uint64(0)}
	if e.signed {
		o.sign = 1 << (8*e.size - 1)
	}
	if order == Descending {
		o.invert, o.nanKey = ^uint64(0), 0
	}
	return o
}

// last returns the bits of the number that no other follows.
func (o ordering) last() uint64 {
	if o.infinity != 0 {
		return o.infinity | o.sign&o.invert
	}
	return ^(o.sign ^ o.invert)
}
