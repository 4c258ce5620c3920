package alu

import "math"

// truncate converts toward zero, saturating. A NaN gives zero.
func truncate[D narrow, A float](a A) D {
	if isNaN(a) {
		return 0
	}
	lowest, highest := limits[D]()
	return D(min(max(float64(a), float64(lowest)), float64(highest)))
}

// normalize maps [0, 1] or [-1, 1] onto a 16-bit integer's range.
func normalize[D int16 | uint16, A float](a A) D {
	_, highest := limits[D]()
	return truncate[D](math.RoundToEven(max(float64(a), -1) * float64(highest)))
}

func convert[D float, A narrow | float](a A) D { return D(a) }

// pairOf makes an operation that converts two sources into one register's halves.
func pairOf[D int16 | uint16, A Element](f func(A) D) Vector {
	return binary(func(a, b A) uint32 { return pack(uint16(f(a)), uint16(f(b))) })
}

// shiftedBytes makes an operation that shifts two sources right, and saturates each to a byte.
func shiftedBytes(lowest, highest int32) Vector {
	return ternary(func(a, b int32, shift uint32) uint16 {
		narrow := func(x int32) uint16 { return uint16(uint8(min(max(x>>(shift&31), lowest), highest))) }
		return narrow(a) | narrow(b)<<8
	})
}

func addConversions(t vectorTable) {
	t.add("v_cvt_f16_f32", unary(convert[Half, float32]))
	t.add("v_cvt_f16_i16", unary(convert[Half, int16]))
	t.add("v_cvt_f16_u16", unary(convert[Half, uint16]))
	t.add("v_cvt_f32_f16", unary(convert[float32, Half]))
	t.add("v_cvt_f32_f64", unary(convert[float32, float64]))
	t.add("v_cvt_f32_i32", unary(convert[float32, int32]))
	t.add("v_cvt_f32_u32", unary(convert[float32, uint32]))
	t.add("v_cvt_f64_f32", unary(convert[float64, float32]))
	t.add("v_cvt_f64_i32", unary(convert[float64, int32]))
	t.add("v_cvt_f64_u32", unary(convert[float64, uint32]))
	for i, name := range []string{"v_cvt_f32_ubyte0", "v_cvt_f32_ubyte1", "v_cvt_f32_ubyte2", "v_cvt_f32_ubyte3"} {
		t.add(name, unary(func(a uint32) float32 { return float32(uint8(a >> (8 * i))) }))
	}
	t.add("v_cvt_off_f32_i4", unary(func(a int32) float32 { return float32(a<<28>>28) / 16 }))

	t.add("v_cvt_i16_f16", unary(truncate[int16, Half]))
	t.add("v_cvt_u16_f16", unary(truncate[uint16, Half]))
	t.add("v_cvt_i32_f32", unary(truncate[int32, float32]))
	t.add("v_cvt_u32_f32", unary(truncate[uint32, float32]))
	t.add("v_cvt_i32_f64", unary(truncate[int32, float64]))
	t.add("v_cvt_u32_f64", unary(truncate[uint32, float64]))
	t.add("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32", unary(func(a float32) int32 { return truncate[int32](math.Floor(float64(a))) }))
	t.add("v_cvt_rpi_i32_f32 v_cvt_nearest_i32_f32", unary(func(a float32) int32 { return truncate[int32](math.Floor(float64(a) + 0.5)) }))
	t.add("v_cvt_norm_i16_f16", unary(normalize[int16, Half]))
	t.add("v_cvt_norm_u16_f16", unary(normalize[uint16, Half]))
	t.add("v_cvt_i32_i16", unary(func(a int16) int32 { return int32(a) }))
	t.add("v_cvt_u32_u16", unary(func(a uint16) uint32 { return uint32(a) }))

	t.add("v_cvt_f32_bf16", unary(widenBrain))
	t.add("v_cvt_pk_bf16_f32", pairOf(BrainBits))
	t.add("v_cvt_pk_f16_f32", pairOf(func(a float32) uint16 { return Half(a).Bits() }))
	t.add("v_ashr_pk_i8_i32", shiftedBytes(math.MinInt8, math.MaxInt8))
	t.add("v_ashr_pk_u8_i32", shiftedBytes(0, math.MaxUint8))
	t.add("v_pack_b32_f16", pairOf(Half.Bits))
	t.add("v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32", pairOf(func(a float32) uint16 { return Half(a).truncatedBits() }))
	t.add("v_cvt_pknorm_i16_f16 v_cvt_pk_norm_i16_f16", pairOf(normalize[int16, Half]))
	t.add("v_cvt_pknorm_u16_f16 v_cvt_pk_norm_u16_f16", pairOf(normalize[uint16, Half]))
	t.add("v_cvt_pknorm_i16_f32 v_cvt_pk_norm_i16_f32", pairOf(normalize[int16, float32]))
	t.add("v_cvt_pknorm_u16_f32 v_cvt_pk_norm_u16_f32", pairOf(normalize[uint16, float32]))
	t.add("v_cvt_pk_i16_f32", pairOf(truncate[int16, float32]))
	t.add("v_cvt_pk_u16_f32", pairOf(truncate[uint16, float32]))
	t.add("v_cvt_pk_i16_i32", pairOf(func(a int32) int16 { return saturate[int16](int64(a)) }))
	t.add("v_cvt_pk_u16_u32", pairOf(func(a uint32) uint16 { return saturate[uint16](int64(a)) }))
	t.add("v_sat_pk_u8_i16", unary(func(a int32) uint16 {
		return uint16(min(max(a<<16>>16, 0), 255) | min(max(a>>16, 0), 255)<<8)
	}))

	insertByte := ternary(func(a float32, position, into uint32) uint32 {
		shift := 8 * (position & 3)
		return into&^(0xff<<shift) | min(truncate[uint32](math.RoundToEven(float64(a))), 255)<<shift
	})
	t.add("v_cvt_pk_u8_f32", insertByte)
	t.add("v_cvt_pkaccum_u8_f32", insertByte.accumulating())
}
