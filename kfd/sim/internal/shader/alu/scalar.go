package alu

import (
	"math/bits"
	"strconv"
	"sync"
)

// Scalar is an integer operation of the scalar unit. Its floating-point
// instructions are vector operations on one lane.
type Scalar struct {
	Src [2]Kind
	Dst Kind // None for a comparison

	// Apply takes the sources and SCC, and gives the result and the new SCC.
	Apply func(a, b uint64, scc bool) (uint64, bool)

	Accumulates bool // the second source is the destination
}

type scalarTable = table[Scalar]

var scalars = sync.OnceValue(func() scalarTable {
	t := scalarTable{}
	addScalarArithmetic(t)
	addScalarBitsOf[uint32, int32](t, "32")
	addScalarBitsOf[uint64, int64](t, "64")
	addScalarBits(t)
	for predicate, accepted := range predicates() {
		t.add("s_cmp_"+predicate+"_i32", test(func(a, b int32) bool { return relate(a, b)&accepted != 0 }))
		t.add("s_cmp_"+predicate+"_u32", test(func(a, b uint32) bool { return relate(a, b)&accepted != 0 }))
		t.add("s_cmp_"+predicate+"_u64", test(func(a, b uint64) bool { return relate(a, b)&accepted != 0 }))
	}
	return t
})

// LookupScalar returns the operation with a mnemonic such as "s_add_u32", or nil.
func LookupScalar(name string) *Scalar { return scalars().lookup(name) }

func scalarOf[A, B, D integer](apply func(a, b uint64, scc bool) (uint64, bool)) Scalar {
	return Scalar{Src: [2]Kind{kindOf[A](), kindOf[B]()}, Dst: kindOf[D](), Apply: apply}
}

// withSCC makes an operation that reads and writes SCC as it likes.
func withSCC[A, B, D integer](f func(A, B, bool) (D, bool)) Scalar {
	return scalarOf[A, B, D](func(a, b uint64, scc bool) (uint64, bool) {
		d, scc := f(A(a), B(b), scc)
		return uint64(d), scc
	})
}

// keepsSCC makes an operation that leaves SCC alone.
func keepsSCC[A, B, D integer](f func(A, B) D) Scalar {
	return scalarOf[A, B, D](func(a, b uint64, scc bool) (uint64, bool) { return uint64(f(A(a), B(b))), scc })
}

// testsResult makes an operation that sets SCC if its result is not zero.
func testsResult[A, B, D integer](f func(A, B) D) Scalar {
	return scalarOf[A, B, D](func(a, b uint64, _ bool) (uint64, bool) {
		d := f(A(a), B(b))
		return uint64(d), d != 0
	})
}

// test makes an operation that only sets SCC.
func test[A, B integer](f func(A, B) bool) Scalar {
	op := scalarOf[A, B, uint32](func(a, b uint64, _ bool) (uint64, bool) { return 0, f(A(a), B(b)) })
	op.Dst = None
	return op
}

// ofOne gives a function of one source a second, which it ignores.
func ofOne[A, D integer](f func(A) D) func(A, uint32) D {
	return func(a A, _ uint32) D { return f(a) }
}

func (s Scalar) accumulating() Scalar {
	s.Accumulates = true
	return s
}

func addScalarArithmetic(t scalarTable) {
	overflowing := func(exact int64) (int32, bool) { return int32(exact), int64(int32(exact)) != exact }
	t.add("s_add_u32 s_add_co_u32", withSCC(func(a, b uint32, _ bool) (uint32, bool) { return addWithCarry(a, b, false) }))
	t.add("s_sub_u32 s_sub_co_u32", withSCC(func(a, b uint32, _ bool) (uint32, bool) { return subtractWithBorrow(a, b, false) }))
	t.add("s_addc_u32 s_add_co_ci_u32", withSCC(addWithCarry))
	t.add("s_subb_u32 s_sub_co_ci_u32", withSCC(subtractWithBorrow))
	t.add("s_add_i32 s_add_co_i32", withSCC(func(a, b int32, _ bool) (int32, bool) { return overflowing(int64(a) + int64(b)) }))
	t.add("s_sub_i32 s_sub_co_i32", withSCC(func(a, b int32, _ bool) (int32, bool) { return overflowing(int64(a) - int64(b)) }))
	t.add("s_add_u64", keepsSCC(func(a, b uint64) uint64 { return a + b }))
	t.add("s_sub_u64", keepsSCC(func(a, b uint64) uint64 { return a - b }))
	for shift := 1; shift <= 4; shift++ {
		t.add("s_lshl"+strconv.Itoa(shift)+"_add_u32", withSCC(func(a, b uint32, _ bool) (uint32, bool) {
			sum := uint64(a)<<shift + uint64(b)
			return uint32(sum), sum>>32 != 0
		}))
	}

	t.add("s_mul_i32", keepsSCC(func(a, b int32) int32 { return a * b }))
	t.add("s_mul_u64", keepsSCC(func(a, b uint64) uint64 { return a * b }))
	t.add("s_mul_hi_u32", keepsSCC(multiplyHigh))
	t.add("s_mul_hi_i32", keepsSCC(multiplyHighSigned))

	t.add("s_min_i32", withSCC(func(a, b int32, _ bool) (int32, bool) { return min(a, b), a < b }))
	t.add("s_min_u32", withSCC(func(a, b uint32, _ bool) (uint32, bool) { return min(a, b), a < b }))
	t.add("s_max_i32", withSCC(func(a, b int32, _ bool) (int32, bool) { return max(a, b), a > b }))
	t.add("s_max_u32", withSCC(func(a, b uint32, _ bool) (uint32, bool) { return max(a, b), a > b }))
	t.add("s_abs_i32", testsResult(ofOne(func(a int32) int32 { return max(a, -a) })))
	t.add("s_absdiff_i32", testsResult(func(a, b int32) int32 { return max(a-b, b-a) }))
}

// addScalarBitsOf enters the operations that come in both widths.
func addScalarBitsOf[U uint32 | uint64, S int32 | int64](t scalarTable, width string) {
	b, last := "_b"+width, uint32(bitSize[U]()-1)
	chooseBySCC := withSCC(func(a, b U, scc bool) (U, bool) { return choose(scc, a, b), scc })
	t.add("s_mov"+b, keepsSCC(func(a U, _ uint32) U { return a }))
	t.add("s_cselect"+b, chooseBySCC)
	t.add("s_cmov"+b, chooseBySCC.accumulating())

	t.add("s_not"+b, testsResult(ofOne(func(a U) U { return ^a })))
	t.add("s_and"+b, testsResult(func(a, b U) U { return a & b }))
	t.add("s_or"+b, testsResult(func(a, b U) U { return a | b }))
	t.add("s_xor"+b, testsResult(func(a, b U) U { return a ^ b }))
	t.add("s_nand"+b, testsResult(func(a, b U) U { return ^(a & b) }))
	t.add("s_nor"+b, testsResult(func(a, b U) U { return ^(a | b) }))
	t.add("s_xnor"+b, testsResult(func(a, b U) U { return ^(a ^ b) }))
	t.add("s_andn1"+b+" s_and_not0"+b, testsResult(func(a, b U) U { return b &^ a }))
	t.add("s_andn2"+b+" s_and_not1"+b, testsResult(func(a, b U) U { return a &^ b }))
	t.add("s_orn1"+b+" s_or_not0"+b, testsResult(func(a, b U) U { return ^a | b }))
	t.add("s_orn2"+b+" s_or_not1"+b, testsResult(func(a, b U) U { return a | ^b }))

	t.add("s_lshl"+b, testsResult(func(a U, n uint32) U { return a << (n & last) }))
	t.add("s_lshr"+b, testsResult(func(a U, n uint32) U { return a >> (n & last) }))
	t.add("s_ashr_i"+width, testsResult(func(a S, n uint32) S { return a >> (n & last) }))
	t.add("s_bfe_u"+width, testsResult(func(a U, field uint32) U { return extract(a, field&last, field>>16&0x7f) }))
	t.add("s_bfe_i"+width, testsResult(func(a S, field uint32) S { return extract(a, field&last, field>>16&0x7f) }))
	t.add("s_bfm"+b, keepsSCC(fieldMask[U]))
	t.add("s_brev"+b, keepsSCC(ofOne(func(a U) U { return U(bits.Reverse64(uint64(a)) >> (63 - last)) })))

	t.add("s_bitset0"+b, keepsSCC(func(n uint32, d U) U { return d &^ (1 << (n & last)) }).accumulating())
	t.add("s_bitset1"+b, keepsSCC(func(n uint32, d U) U { return d | 1<<(n&last) }).accumulating())
	t.add("s_bitcmp0"+b, test(func(a U, n uint32) bool { return a>>(n&last)&1 == 0 }))
	t.add("s_bitcmp1"+b, test(func(a U, n uint32) bool { return a>>(n&last)&1 == 1 }))

	t.add("s_bcnt0_i32"+b, testsResult(ofOne(func(a U) int32 { return int32(bits.OnesCount64(uint64(^a))) })))
	t.add("s_bcnt1_i32"+b, testsResult(ofOne(func(a U) int32 { return int32(bits.OnesCount64(uint64(a))) })))
	t.add("s_ff0_i32"+b, keepsSCC(ofOne(func(a U) int32 { return trailingZeros(^a) })))
	t.add("s_ff1_i32"+b+" s_ctz_i32"+b, keepsSCC(ofOne(trailingZeros[U])))
	t.add("s_flbit_i32"+b+" s_clz_i32_u"+width, keepsSCC(ofOne(leadingZeros[U])))

	t.add("s_quadmask"+b, testsResult(ofOne(func(a U) U { return U(regroup(uint64(a), 4, 1)) })))
	t.add("s_wqm"+b, testsResult(ofOne(func(a U) U { return U(regroup(uint64(a), 4, 4)) })))
}

// regroup turns each group of from bits into a group of to bits, which are all
// set if any was.
func regroup(a uint64, from, to int) (d uint64) {
	for i := 0; a != 0; i, a = i+1, a>>from {
		if a&(1<<from-1) != 0 {
			d |= (1<<to - 1) << (i * to)
		}
	}
	return d
}

func addScalarBits(t scalarTable) {
	t.add("s_flbit_i32 s_cls_i32", keepsSCC(ofOne(leadingSigns32)))
	t.add("s_flbit_i32_i64 s_cls_i32_i64", keepsSCC(ofOne(func(a int64) int32 { return leadingZeros(uint64(a ^ a>>63)) })))
	t.add("s_sext_i32_i8", keepsSCC(ofOne(func(a int32) int32 { return int32(int8(a)) })))
	t.add("s_sext_i32_i16", keepsSCC(ofOne(func(a int32) int32 { return int32(int16(a)) })))
	t.add("s_bitreplicate_b64_b32", keepsSCC(ofOne(func(a uint32) uint64 { return regroup(uint64(a), 1, 2) })))
	t.add("s_pack_ll_b32_b16", keepsSCC(func(a, b uint32) uint32 { return pack(uint16(a), uint16(b)) }))
	t.add("s_pack_lh_b32_b16", keepsSCC(func(a, b uint32) uint32 { return pack(uint16(a), uint16(b>>16)) }))
	t.add("s_pack_hl_b32_b16", keepsSCC(func(a, b uint32) uint32 { return pack(uint16(a>>16), uint16(b)) }))
	t.add("s_pack_hh_b32_b16", keepsSCC(func(a, b uint32) uint32 { return pack(uint16(a>>16), uint16(b>>16)) }))
}
