package alu

import "math/bits"

// extract returns a field of a, extended as T's sign says.
func extract[T integer](a T, offset, width uint32) T {
	if uint(width) >= bitSize[T]() {
		return a >> offset
	}
	spare := bitSize[T]() - uint(width)
	return a >> offset << spare >> spare
}

func fieldMask[T uint32 | uint64](width, offset uint32) T {
	last := uint32(bitSize[T]() - 1)
	return (1<<(width&last) - 1) << (offset & last)
}

// The searches for a bit give -1 when there is none.

func leadingZeros[T uint32 | uint64](a T) int32 {
	return choose(a == 0, -1, int32(bitSize[T]())-int32(bits.Len64(uint64(a))))
}

func trailingZeros[T uint32 | uint64](a T) int32 {
	return choose(a == 0, -1, int32(bits.TrailingZeros64(uint64(a))))
}

func leadingSigns32(a int32) int32 { return leadingZeros(uint32(a ^ a>>31)) }

// permuteBytes picks each byte of the result from the eight of a and b.
func permuteBytes(a, b, selectors uint32) (d uint32) {
	pool := uint64(a)<<32 | uint64(b)
	for shift := 0; shift < 32; shift += 8 {
		var picked uint8
		switch selector := uint8(selectors >> shift); {
		case selector < 8:
			picked = uint8(pool >> (8 * selector))
		case selector < 12: // the sign of one of the four halves
			picked = -uint8(pool >> (16*(selector-8) + 15) & 1)
		case selector > 12:
			picked = 0xff
		}
		d |= uint32(picked) << shift
	}
	return d
}

func addBitFields(t vectorTable) {
	addLogicOf[uint16](t, "_b16")
	addLogicOf[uint32](t, "_b32")
	t.add("v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32", *t["v_mov_b32"])
	t.add("v_mov_b64", unary(func(a uint64) uint64 { return a }))

	t.add("v_ashrrev_i16", binary(func(a uint16, b int16) int16 { return b >> (a & 15) }))
	t.add("v_ashrrev_i32", binary(func(a uint32, b int32) int32 { return b >> (a & 31) }))
	t.add("v_ashrrev_i64", binary(func(a uint32, b int64) int64 { return b >> (a & 63) }))
	t.add("v_lshlrev_b64", binary(func(a uint32, b uint64) uint64 { return b << (a & 63) }))
	t.add("v_lshrrev_b64", binary(func(a uint32, b uint64) uint64 { return b >> (a & 63) }))

	t.add("v_xnor_b32", binary(func(a, b uint32) uint32 { return ^(a ^ b) }))
	t.add("v_or3_b32", ternary(func(a, b, c uint32) uint32 { return a | b | c }))
	t.add("v_xor3_b32", ternary(func(a, b, c uint32) uint32 { return a ^ b ^ c }))
	t.add("v_and_or_b32", ternary(func(a, b, c uint32) uint32 { return a&b | c }))
	t.add("v_lshl_or_b32", ternary(func(a, b, c uint32) uint32 { return a<<(b&31) | c }))

	t.add("v_bfe_u32", ternary(func(a, b, c uint32) uint32 { return extract(a, b&31, c&31) }))
	t.add("v_bfe_i32", ternary(func(a int32, b, c uint32) int32 { return extract(a, b&31, c&31) }))
	t.add("v_bfi_b32", ternary(func(a, b, c uint32) uint32 { return a&b | c&^a }))
	t.add("v_bfm_b32", binary(fieldMask[uint32]))
	t.add("v_bfrev_b32", unary(bits.Reverse32))
	t.add("v_alignbit_b32", ternary(func(a, b, c uint32) uint32 { return uint32((uint64(a)<<32 | uint64(b)) >> (c & 31)) }))
	t.add("v_alignbyte_b32", ternary(func(a, b, c uint32) uint32 { return uint32((uint64(a)<<32 | uint64(b)) >> (8 * (c & 3))) }))
	t.add("v_perm_b32", ternary(permuteBytes))

	t.add("v_ffbh_u32 v_clz_i32_u32", unary(leadingZeros[uint32]))
	t.add("v_ffbl_b32 v_ctz_i32_b32", unary(trailingZeros[uint32]))
	t.add("v_ffbh_i32 v_cls_i32", unary(leadingSigns32))
	t.add("v_bcnt_u32_b32", binary(func(a, b uint32) uint32 { return uint32(bits.OnesCount32(a)) + b }))
	t.add("v_mbcnt_lo_u32_b32", ternary(func(a, b uint32, lane LaneIndex) uint32 {
		return uint32(bits.OnesCount32(a&uint32(uint64(1)<<lane-1))) + b
	}))
	t.add("v_mbcnt_hi_u32_b32", ternary(func(a, b uint32, lane LaneIndex) uint32 {
		return uint32(bits.OnesCount32(a&uint32((uint64(1)<<lane-1)>>32))) + b
	}))
}

func addLogicOf[T uint16 | uint32](t vectorTable, suffix string) {
	t.add("v_mov"+suffix, unary(func(a T) T { return a }))
	t.add("v_not"+suffix, unary(func(a T) T { return ^a }))
	t.add("v_and"+suffix, binary(func(a, b T) T { return a & b }))
	t.add("v_or"+suffix, binary(func(a, b T) T { return a | b }))
	t.add("v_xor"+suffix, binary(func(a, b T) T { return a ^ b }))
	t.add("v_lshlrev"+suffix, binary(func(a, b T) T { return b << (uint(a) & (bitSize[T]() - 1)) }))
	t.add("v_lshrrev"+suffix, binary(func(a, b T) T { return b >> (uint(a) & (bitSize[T]() - 1)) }))
	t.add("v_cndmask"+suffix, ternary(func(a, b T, second bool) T {
		if second {
			return b
		}
		return a
	}))
}

// TruthTable returns the operation that gives, for each position, bit 4a+2b+c of a table.
func TruthTable(table uint8, is16 bool) Vector {
	if is16 {
		return ternary(lookUpBits[uint16](table))
	}
	return ternary(lookUpBits[uint32](table))
}

func lookUpBits[T uint16 | uint32](table uint8) func(a, b, c T) T {
	return func(a, b, c T) (d T) {
		for row := range 8 {
			if table>>row&1 != 0 {
				d |= choose(row&4 != 0, a, ^a) & choose(row&2 != 0, b, ^b) & choose(row&1 != 0, c, ^c)
			}
		}
		return d
	}
}
