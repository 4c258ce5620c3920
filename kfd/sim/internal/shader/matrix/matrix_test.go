package matrix

import (
	"math"
	"testing"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
)

// A bitAt is a place in an operand: a register, a lane and the first bit.
type bitAt struct{ register, lane, bit int }

// The places and results follow the layout tables of AMD's manuals. Each case multiplies one
// element of A by one of B, and so must change one element of D.
func TestOneElementTimesAnother(t *testing.T) {
	const half2, half3, half6, brain2, brain3, brain6 = 0x4000, 0x4200, 0x4600, 0x4000, 0x4040, 0x40c0
	single := math.Float32bits
	cdna, rdna3, rdna4 := Hardware{}, Hardware{Family: RDNA3}, Hardware{Family: RDNA4, Float8: alu.OCP}
	for _, c := range []struct {
		name     string
		hardware Hardware
		lanes    int
		controls Controls
		a, b, d  bitAt
		x, y, z  uint32
		indices  uint32 // in A's lane
	}{
		// A[13][1] and B[1][7]
		{"v_mfma_f32_32x32x2_f32", cdna, 64, Controls{}, bitAt{0, 45, 0}, bitAt{0, 39, 0}, bitAt{5, 39, 0}, single(2), single(3), single(6), 0},
		// A[9][6] and B[6][3]
		{"v_mfma_f32_16x16x16f16", cdna, 64, Controls{}, bitAt{1, 25, 0}, bitAt{1, 19, 0}, bitAt{1, 35, 0}, half2, half3, single(6), 0},
		{"v_mfma_f32_16x16x16f16", Hardware{FlushesHalves: true}, 64, Controls{}, bitAt{1, 25, 0}, bitAt{1, 19, 0}, bitAt{1, 35, 0}, 1, half3, 0, 0},
		// A[2][0] of block 5, which block 4 borrows, and B[0][1] of block 4
		{"v_mfma_f32_4x4x1_16b_f32", cdna, 64, Controls{BroadcastSize: 1, BroadcastFrom: 1}, bitAt{0, 22, 0}, bitAt{0, 17, 0}, bitAt{2, 17, 0}, single(2), single(3), single(6), 0},
		// Block 0 gets the B of block 1.
		{"v_mfma_f32_16x16x1f32", cdna, 64, Controls{LanePattern: 3}, bitAt{0, 5, 0}, bitAt{0, 18, 0}, bitAt{1, 18, 0}, single(2), single(3), single(6), 0},
		// A[6][2] and B[2][3], of which the high words are given, with A negated
		{"v_mfma_f64_16x16x4_f64", cdna, 64, Controls{LanePattern: 1}, bitAt{1, 38, 0}, bitAt{1, 35, 0}, bitAt{3, 35, 0}, 0x40000000, 0x40080000, 0xc0180000, 0},
		{"v_mfma_f32_16x16x8_xf32", cdna, 64, Controls{}, bitAt{}, bitAt{}, bitAt{}, single(2) + 0x1fff, single(3), single(6), 0},
		{"v_mfma_f32_16x16x32_fp8_bf8", cdna, 64, Controls{}, bitAt{1, 0, 8}, bitAt{1, 0, 8}, bitAt{}, 0x48, 0x46, single(6), 0},
		{"v_mfma_i32_16x16x32_i8", cdna, 64, Controls{}, bitAt{1, 0, 8}, bitAt{1, 0, 8}, bitAt{}, 0xfe, 3, 1<<32 - 6, 0},
		// The second stored element of A is column 3, by the second set of indices.
		{"v_smfmac_f32_16x16x32_f16", cdna, 64, Controls{IndexSet: 1}, bitAt{0, 0, 16}, bitAt{1, 0, 16}, bitAt{}, half2, half3, single(6), 3 << 10},
		// A[5][9] and B[9][2]
		{"v_wmma_f32_16x16x16_f16", rdna3, 32, Controls{NegHi: 1}, bitAt{4, 5, 16}, bitAt{4, 2, 16}, bitAt{2, 18, 0}, half2, half3, single(-6), 0},
		{"v_wmma_bf16_16x16x16_bf16", rdna3, 64, Controls{HighHalf: true}, bitAt{4, 5, 16}, bitAt{4, 2, 16}, bitAt{1, 18, 16}, brain2, brain3, brain6, 0},
		{"v_wmma_i32_16x16x16_iu4", rdna3, 32, Controls{Neg: 2}, bitAt{1, 5, 4}, bitAt{1, 2, 4}, bitAt{2, 18, 0}, 15, 15, 1<<32 - 15, 0},
		// A[13][5] and B[5][2]
		{"v_wmma_f16_16x16x16_f16", rdna4, 32, Controls{}, bitAt{0, 29, 16}, bitAt{0, 18, 16}, bitAt{2, 18, 16}, half2, half3, half6, 0},
		{"v_wmma_f32_16x16x16_fp8_fp8", rdna4, 64, Controls{}, bitAt{0, 45, 8}, bitAt{0, 34, 8}, bitAt{1, 50, 0}, 0x40, 0x44, single(6), 0},
		// A[1][10] and B[10][2], which are in different groups of lanes
		{"v_swmmac_i32_16x16x32_iu4", rdna4, 64, Controls{}, bitAt{0, 1, 16}, bitAt{0, 34, 8}, bitAt{1, 2, 0}, 2, 3, 6, 2 << 8},
	} {
		var a, b, got, want [MaxRegisters]Register
		var indices Register
		a[c.a.register][c.a.lane], b[c.b.register][c.b.lane] = c.x<<c.a.bit, c.y<<c.b.bit
		want[c.d.register][c.d.lane], indices[c.a.lane] = c.z<<c.d.bit, c.indices
		Lookup(c.name, c.hardware).Plan(c.controls, c.lanes).Apply(&Operands{A: a[:], B: b[:], D: got[:], Indices: &indices}, new(Workspace))
		if got != want {
			t.Errorf("%s with %+v: D is not %#x at %+v and zero elsewhere; there it is %#x", c.name, c.controls, c.z, c.d, got[c.d.register][c.d.lane])
		}
	}
}

func TestIntegerSumsWrapOrSaturate(t *testing.T) {
	for clamp, want := range map[bool]uint32{false: 1<<31 + 5, true: math.MaxInt32} {
		a, b, d := []Register{{2}, {}}, []Register{{3}, {}}, make([]Register, MaxRegisters)
		d[0][0] = math.MaxInt32
		plan := Lookup("v_wmma_i32_16x16x16_iu8", Hardware{Family: RDNA4}).Plan(Controls{Clamp: clamp}, 32)
		plan.Apply(&Operands{A: a, B: b, C: d, D: d}, new(Workspace))
		if d[0][0] != want {
			t.Errorf("with clamp %t: got %#x, want %#x", clamp, d[0][0], want)
		}
	}
}
