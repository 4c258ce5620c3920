package codeobj

import (
	"fmt"
	"iter"

	"github.com/tinylib/msgp/msgp"
)

const (
	maxNesting = 16         // of values that are skipped; LLVM's go three deep
	maxArgs    = MaxArgSize // of one kernel
)

// decodeMetadata calls add for each kernel of a metadata note, with the name of
// its descriptor's symbol.
func (o *Object) decodeMetadata(note []byte, add func(k Kernel, symbol []byte) error) error {
	d := decoder{rest: note}
	for key := range d.keys() {
		switch string(key) {
		case "amdhsa.kernels":
			for range d.elements() {
				k, symbol := d.kernel()
				if d.err != nil {
					break
				}
				if err := add(k, symbol); err != nil {
					return err
				}
			}
		case "amdhsa.printf":
			for range d.elements() {
				o.PrintfFormats = append(o.PrintfFormats, string(d.text()))
			}
		default:
			d.skip(maxNesting)
		}
	}
	if d.err != nil {
		return fmt.Errorf("the metadata at byte %d: %w", len(note)-len(d.rest), d.err)
	}
	return nil
}

// A decoder reads MessagePack in place. After its first error it stays where it
// is, its loops end and its values are zero.
type decoder struct {
	rest []byte
	err  error

	explicit, hidden []Arg // reused from kernel to kernel
}

func (d *decoder) kernel() (k Kernel, symbol []byte) {
	k.ArgAlign, k.MaxGroupSize = 1, maxGroupSize
	for key := range d.keys() {
		switch string(key) {
		case ".name":
			k.Name = string(d.text())
		case ".symbol":
			symbol = d.text()
		case ".args":
			k.Args, k.Hidden = d.args()
		case ".kernarg_segment_size":
			k.ArgSize = d.number()
		case ".kernarg_segment_align":
			k.ArgAlign = d.number()
		case ".group_segment_fixed_size":
			k.LDSSize = d.number()
		case ".private_segment_fixed_size":
			k.PrivateSize = d.number()
		case ".max_flat_workgroup_size":
			k.MaxGroupSize = d.number()
		case ".reqd_workgroup_size":
			k.RequiredGroupSize = d.triple()
		case ".vgpr_count":
			k.VGPRs = d.number()
		case ".agpr_count":
			k.AGPRs = d.number()
		case ".sgpr_count":
			k.SGPRs = d.number()
		case ".uses_dynamic_stack":
			k.DynamicStack = d.flag()
		case ".uniform_work_group_size":
			k.UniformGroups = d.flag()
		default:
			d.skip(maxNesting)
		}
	}
	return k, symbol
}

func (d *decoder) args() (explicit, hidden []Arg) {
	if d.explicit == nil {
		d.explicit, d.hidden = make([]Arg, 0, 16), make([]Arg, 0, 24)
	}
	d.explicit, d.hidden = d.explicit[:0], d.hidden[:0]
	for i := range d.elements() {
		if i == maxArgs {
			d.err = fmt.Errorf("a kernel has more than the limit of %d arguments", maxArgs)
		} else if arg := d.arg(); arg.Kind.hidden() {
			d.hidden = append(d.hidden, arg)
		} else {
			d.explicit = append(d.explicit, arg)
		}
	}
	return append(explicit, d.explicit...), append(hidden, d.hidden...)
}

func (d *decoder) arg() (arg Arg) {
	var kind []byte
	for key := range d.keys() {
		switch string(key) {
		case ".offset":
			arg.Offset = d.number()
		case ".size":
			arg.Size = d.number()
		case ".value_kind":
			kind = d.text()
		case ".name":
			arg.Name = string(d.text())
		case ".type_name":
			arg.TypeName = string(d.text())
		default:
			d.skip(maxNesting)
		}
	}
	if d.err == nil {
		arg.Kind, d.err = argKindOf(kind, arg.Size)
	}
	return arg
}

func (d *decoder) triple() (values [3]uint32) {
	if n := read(d, msgp.ReadArrayHeaderBytes); n != 3 && d.err == nil {
		d.err = fmt.Errorf("a group size has %d dimensions instead of 3", n)
	}
	return [3]uint32{d.number(), d.number(), d.number()}
}

// read takes one value with one of msgp's Read functions.
func read[T any](d *decoder, next func([]byte) (T, []byte, error)) (value T) {
	if d.err != nil {
		return value
	}
	got, rest, err := next(d.rest)
	if err != nil {
		d.err = err
		return value
	}
	d.rest = rest
	return got
}

func (d *decoder) text() []byte   { return read(d, msgp.ReadStringZC) }
func (d *decoder) number() uint32 { return read(d, msgp.ReadUint32Bytes) }

// flag reads a boolean, which LLVM writes as a number under some keys.
func (d *decoder) flag() bool {
	if msgp.NextType(d.rest) == msgp.BoolType {
		return read(d, msgp.ReadBoolBytes)
	}
	return d.number() != 0
}

// keys yields the keys of a map. The caller reads or skips each value.
func (d *decoder) keys() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for range read(d, msgp.ReadMapHeaderBytes) {
			if key := d.text(); d.err != nil || !yield(key) {
				return
			}
		}
	}
}

// elements yields the indexes of an array. The caller reads or skips each element.
func (d *decoder) elements() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for i := range read(d, msgp.ReadArrayHeaderBytes) {
			if d.err != nil || !yield(i) {
				return
			}
		}
	}
}

// skip passes over a value that nests no deeper than depth.
func (d *decoder) skip(depth int) {
	var children uint64
	switch msgp.NextType(d.rest) {
	case msgp.MapType:
		children = 2 * uint64(read(d, msgp.ReadMapHeaderBytes))
	case msgp.ArrayType:
		children = uint64(read(d, msgp.ReadArrayHeaderBytes))
	default:
		read(d, func(b []byte) (struct{}, []byte, error) {
			rest, err := msgp.Skip(b)
			return struct{}{}, rest, err
		})
	}
	if children > 0 && depth == 0 {
		d.err = fmt.Errorf("values nest deeper than the limit of %d", maxNesting)
	}
	for ; children > 0 && d.err == nil; children-- {
		d.skip(depth - 1)
	}
}
