package alu

import (
	"strings"

	"golang.org/x/sys/cpu"
)

// Every processor that has these two also converts halves.
var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasFMA

func broadcastAVX2(to *Register, value uint32, lanes int)
func countAVX2(to *Register, first uint32, lanes int)
func expandAVX2(to *Register, mask uint64, lanes int)
func surveyAVX2(values, tags, active *Register, tag, step uint32, lanes int) (low, high uint32, onRamp uint64, agree bool)
func gatherAVX2(to *Register, memory []byte, offsets, active *Register, first uint32, lanes int)

func hostLanes() LaneFunctions {
	if !hasAVX2 {
		return plainLanes
	}
	return LaneFunctions{Broadcast: broadcastAVX2, Count: countAVX2, Expand: expandAVX2, Survey: surveyAVX2, Gather: gatherAVX2}
}

func hostConversions() *Conversions {
	if !hasAVX2 {
		return nil
	}
	return &Conversions{
		Move64: wideMove64, Extract: wideExtract, ExtractSigned: wideExtractSigned, AndXor: wideAndXor,
		WidenHalf: wideWidenHalf, NarrowHalf: wideNarrowHalf, Place: widePlace, Insert: wideInsert,
	}
}

// wideKernels has the kernel of each operation that has one. A source that the operation lacks is zero.
func wideKernels() map[string]Wide {
	return map[string]Wide{
		"v_mov_b32 v_mov_b16 v_cvt_f32_f16 v_cvt_f16_f32":          wideMove,
		"v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32": wideMove,
		"v_mov_b64": wideMove64,

		"v_add_u32 v_add_i32 v_add_u16 v_add_i16":    wideAdd,
		"v_sub_u32 v_sub_i32 v_sub_u16 v_sub_i16":    wideSubtract,
		"v_subrev_u32 v_subrev_u16":                  wideSubtractReversed,
		"v_add3_u32":                                 wideAdd3,
		"v_add_co_u32 v_addc_co_u32 v_add_co_ci_u32": wideAddWithCarry,
		"v_sub_co_u32 v_subb_co_u32 v_sub_co_ci_u32": wideSubtractWithBorrow,
		"v_lshl_add_u32":                             wideShiftAdd,
		"v_add_lshl_u32":                             wideAddShift,
		"v_lshl_add_u64":                             wideShiftAdd64,
		"v_min_u32":                                  wideMin,
		"v_max_u32":                                  wideMax,
		"v_min_i32":                                  wideMinSigned,
		"v_max_i32":                                  wideMaxSigned,

		"v_mul_lo_u32 v_mul_lo_u16":            wideMultiply,
		"v_mad_u16 v_mad_i16 v_mad_legacy_u16": wideMultiplyAdd,
		"v_mul_hi_u32":                         wideMultiplyHigh,
		"v_mul_hi_i32":                         wideMultiplyHighSigned,
		"v_mul_u32_u24 v_mad_u32_u24":          wideMultiplyAdd24,
		"v_mul_i32_i24 v_mad_i32_i24":          wideMultiplyAdd24Signed,
		"v_mad_u64_u32 v_mad_co_u64_u32":       wideMultiplyAdd64,
		"v_mad_i64_i32 v_mad_co_i64_i32":       wideMultiplyAdd64Signed,
		"v_dot4_i32_i8 v_dot4c_i32_i8":         wideDot4Signed,

		"v_not_b32":                      wideNot,
		"v_and_b32 v_and_b16":            wideAnd,
		"v_or_b32 v_or_b16 v_or3_b32":    wideOr3,
		"v_xor_b32 v_xor_b16 v_xor3_b32": wideXor3,
		"v_and_or_b32":                   wideAndOr,
		"v_lshl_or_b32":                  wideShiftOr,
		"v_lshlrev_b32":                  wideShiftLeft,
		"v_lshrrev_b32":                  wideShiftRight,
		"v_ashrrev_i32":                  wideShiftRightSigned,
		"v_lshlrev_b16":                  wideShiftLeft16,
		"v_lshrrev_b16":                  wideShiftRight16,
		"v_ashrrev_i16":                  wideShiftRightSigned16,
		"v_lshlrev_b64":                  wideShiftLeft64,
		"v_bfe_u32":                      wideExtract,
		"v_bfe_i32":                      wideExtractSigned,
		"v_bfi_b32":                      wideSelectBits,
		"v_alignbit_b32":                 wideAlignBits,
		"v_cndmask_b32 v_cndmask_b16":    wideSelectLanes,

		"v_add_f32 v_add_f16":                              wideAddFloat,
		"v_sub_f32 v_sub_f16":                              wideSubtractFloat,
		"v_subrev_f32":                                     wideSubtractFloatReversed,
		"v_mul_f32 v_mul_f16":                              wideMultiplyFloat,
		"v_fma_f32 v_fmac_f32 v_fmaak_f32 v_fmamk_f32":     wideFMA,
		"v_fma_f16 v_fmac_f16 v_fmaak_f16 v_fmamk_f16":     wideFMAToOdd,
		"v_dot2_f32_f16 v_dot2c_f32_f16 v_dot2acc_f32_f16": wideDot2Half,
		"v_min_f32 v_min_f16":                              wideMinFloat,
		"v_max_f32 v_max_f16":                              wideMaxFloat,
		"v_max3_f32":                                       wideMax3Float,
		"v_rndne_f32":                                      wideRoundToEven,
		"v_floor_f32":                                      wideFloor,
		"v_ceil_f32":                                       wideCeil,
		"v_trunc_f32":                                      wideTrunc,
		"v_rcp_f32 v_rcp_iflag_f32":                        wideReciprocal,
		"v_sqrt_f32":                                       wideSquareRoot,
		"v_cvt_f32_i32":                                    wideFloatOfSigned,
		"v_cvt_f32_u32":                                    wideFloatOfUnsigned,
		"v_cvt_i32_f32":                                    wideSignedOfFloat,

		"v_add_f64":            wideAddDouble,
		"v_mul_f64":            wideMultiplyDouble,
		"v_fma_f64 v_fmac_f64": wideFMADouble,
	}
}

func addWideForms(t vectorTable) {
	if !hasAVX2 {
		return
	}
	for names, kernel := range wideKernels() {
		for name := range strings.FieldsSeq(names) {
			t[name].Wide.Kernel = kernel
		}
	}
	t["v_add_i16"].WideSaturating.Kernel = wideAddSigned16Saturating
	t["v_sub_i16"].WideSaturating.Kernel = wideSubtractSigned16Saturating
	t["v_sub_u32"].WideSaturating.Kernel = wideSubtractSaturating
	for suffix, kernel := range map[string]Wide{
		"_u16": wideCompare16, "_u32": wideCompare, "_u64": wideCompare64,
		"_i16": wideCompareSigned16, "_i32": wideCompareSigned, "_i64": wideCompareSigned64,
		"_f16": wideCompareFloat, "_f32": wideCompareFloat,
	} {
		for predicate, accepted := range predicates() {
			t["v_cmp_"+predicate+suffix].Wide = WideForm{kernel, uint32(accepted)}
		}
	}
}
