package alu

// IntegerDot returns the operation that multiplies the fields of two registers
// pairwise and adds the products to a third. It is exported for the mnemonics
// that leave the signs to the instruction's modifiers.
func IntegerDot(width uint32, firstSigned, secondSigned bool) Vector {
	field := func(a, offset uint32, signed bool) int64 {
		if signed {
			return int64(extract(int32(a), offset, width))
		}
		return int64(extract(a, offset, width))
	}
	products := func(a, b uint32) (sum int64) {
		for offset := uint32(0); offset < 32; offset += width {
			sum += field(a, offset, firstSigned) * field(b, offset, secondSigned)
		}
		return sum
	}
	if firstSigned || secondSigned {
		return exactly[int32](func(a, b uint32, c int32) int64 { return products(a, b) + int64(c) })
	}
	return exactly[uint32](func(a, b, c uint32) int64 { return products(a, b) + int64(c) })
}

func halfProducts(a, b HalfPair) Half {
	aLow, aHigh := a.halves()
	bLow, bHigh := b.halves()
	return aLow*bLow + aHigh*bHigh
}

func brainProducts(a, b uint32) float64 {
	field := func(a uint32, shift int) float64 { return float64(widenBrain(uint16(a >> shift))) }
	return field(a, 0)*field(b, 0) + field(a, 16)*field(b, 16)
}

func addDotProducts(t vectorTable) {
	t.add("v_dot2_i32_i16", IntegerDot(16, true, true))
	t.add("v_dot4_i32_i8", IntegerDot(8, true, true))
	t.add("v_dot8_i32_i4", IntegerDot(4, true, true))
	t.add("v_dot2_u32_u16", IntegerDot(16, false, false))
	t.add("v_dot4_u32_u8", IntegerDot(8, false, false))
	t.add("v_dot8_u32_u4", IntegerDot(4, false, false))
	t.add("v_dot2c_i32_i16", t["v_dot2_i32_i16"].accumulating())
	t.add("v_dot4c_i32_i8", t["v_dot4_i32_i8"].accumulating())
	t.add("v_dot8c_i32_i4", t["v_dot8_i32_i4"].accumulating())

	t.add("v_dot2_f32_f16", ternary(func(a, b HalfPair, c float32) float32 { return float32(halfProducts(a, b) + Half(c)) }))
	t.add("v_dot2_f16_f16", ternary(func(a, b HalfPair, c Half) Half { return halfProducts(a, b) + c }))
	t.add("v_dot2_f32_bf16", ternary(func(a, b uint32, c float32) float32 { return float32(brainProducts(a, b) + float64(c)) }))
	t.add("v_dot2_bf16_bf16", ternary(func(a, b uint32, c uint16) uint16 {
		return BrainBits(float32(brainProducts(a, b) + float64(widenBrain(c))))
	}))
	t.add("v_dot2c_f32_f16 v_dot2acc_f32_f16", t["v_dot2_f32_f16"].accumulating())
	t.add("v_dot2c_f32_bf16 v_dot2acc_f32_bf16", t["v_dot2_f32_bf16"].accumulating())
}
