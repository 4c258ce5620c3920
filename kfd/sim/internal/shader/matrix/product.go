// Package matrix is the arithmetic of the matrix instructions: MFMA on gfx9, WMMA on
// gfx11 and gfx12, and the sparse form of each.
//
// Each computes D = A·B + C for one or more blocks, from operands that are spread over the
// lanes of a wave. A mnemonic gives the shape and the types, and its [Family] the layout.
// EXEC has no effect.
package matrix

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
)

// A Family is a way to spread matrices over a wave.
type Family uint8

// The families.
const (
	CDNA  Family = iota // MFMA
	RDNA3               // WMMA of gfx11
	RDNA4               // WMMA of gfx12
)

// Hardware is what a processor adds to a mnemonic.
type Hardware struct {
	Family Family
	Float8 alu.Float8Standard
	// FlushesHalves is set if subnormal 16-bit sources count as zero.
	FlushesHalves bool
}

// Controls are an instruction's modifiers. In a mask, bits 0, 1 and 2 are for A, B and C.
type Controls struct {
	// Each run of 1<<BroadcastSize blocks takes A from its block number BroadcastFrom.
	BroadcastSize, BroadcastFrom uint8
	// LanePattern rearranges the lanes of B. Products of 64-bit floats take it as a mask to negate.
	LanePattern uint8
	// IndexSet says which of the sets of indices in a register a sparse product uses.
	IndexSet uint8

	// Neg and NegHi negate the low and high halves of A and B. For C they negate and take the
	// absolute value, and for integers Neg says which are signed.
	Neg, NegHi uint8
	Clamp      bool // integer results saturate
	HighHalf   bool // 16-bit C and D of RDNA3 are in the high halves of their registers
}

// A Product is one matrix instruction.
type Product struct {
	name        string
	size, depth int // D is size by size, and each element a sum of depth products
	blocks      int
	sparse      bool // A stores two of every four elements, and the third operand says which
	a, b, d     element
	hardware    Hardware
}

var mnemonic = regexp.MustCompile(`^v_(mfma|smfmac|wmma|swmmac)_([a-z]+\d+)_(\d+)x\d+x(\d+)(?:_\d+b)?_?([a-z]+\d+)(?:_([a-z]+8)|_1k)?$`)

// Lookup returns the product with a mnemonic such as "v_mfma_f32_32x32x8_f16", or nil.
func Lookup(name string, h Hardware) *Product {
	parts := mnemonic.FindStringSubmatch(name)
	if parts == nil {
		return nil
	}
	kind, result, first, second := parts[1], parts[2], parts[5], parts[6]
	if second == "" {
		second = first
	}
	p := &Product{name: name, blocks: 1, sparse: strings.HasPrefix(kind, "s"), hardware: h}
	p.size, _ = strconv.Atoi(parts[3])
	p.depth, _ = strconv.Atoi(parts[4])
	p.a, p.b, p.d = elementNamed(first, h), elementNamed(second, h), elementNamed(result, Hardware{})
	if p.a.bits == 0 || p.b.bits == 0 || p.d.bits == 0 {
		return nil
	}
	if h.Family != CDNA {
		return p
	}
	// Blocks fill the lanes that one matrix would leave without a whole share of A.
	share := mostPerLane(name, p.a)
	p.blocks = max(1, alu.Lanes*share/(p.size*p.depth))
	if p.sparse && p.size*p.depth*p.b.bits > alu.Lanes*128 { // the deeper ones of gfx950 split B in another way
		return nil
	}
	return p
}

// mostPerLane returns how many elements of A each lane holds, in those MFMAs that have several blocks.
func mostPerLane(name string, e element) int {
	switch {
	case e.bits >= 32:
		return 1
	case strings.HasSuffix(name, "bf16") && !strings.HasSuffix(name, "_bf16"): // the older ones of gfx90a
		return 2
	}
	return 4
}

// Sparse reports whether the third operand holds indices. Then C is D.
func (p *Product) Sparse() bool { return p.sparse }

// Multiplications returns how many the product does.
func (p *Product) Multiplications() int { return p.blocks * p.size * p.size * p.depth }
