// The LaneFunctions, for AVX2.

#include "textflag.h"

DATA numbers<>+0(SB)/8, $0x0706050403020100
GLOBL numbers<>(SB), RODATA|NOPTR, $8

TEXT ·broadcastAVX2(SB), NOSPLIT, $0-24
	MOVQ         to+0(FP), DI
	VBROADCASTSS value+8(FP), Y0
	MOVQ         lanes+16(FP), CX

loop:
	VMOVDQU Y0, -32(DI)(CX*4)
	VMOVDQU Y0, -64(DI)(CX*4)
	VMOVDQU Y0, -96(DI)(CX*4)
	VMOVDQU Y0, -128(DI)(CX*4)
	SUBQ    $32, CX
	JGT     loop
	VZEROUPPER
	RET

TEXT ·countAVX2(SB), NOSPLIT, $0-24
	MOVQ         to+0(FP), DI
	VBROADCASTSS first+8(FP), Y0
	MOVQ         lanes+16(FP), CX
	VPMOVZXBD    numbers<>(SB), Y1
	VPADDD       Y1, Y0, Y0
	VPCMPEQD     Y1, Y1, Y1
	VPSLLD       $3, Y1, Y1 // -8

loop:
	VMOVDQU Y0, (DI)
	VPSUBD  Y1, Y0, Y0
	ADDQ    $32, DI
	SUBQ    $8, CX
	JGT     loop
	VZEROUPPER
	RET

TEXT ·expandAVX2(SB), NOSPLIT, $0-24
	MOVQ      to+0(FP), DI
	MOVQ      mask+8(FP), AX
	MOVQ      lanes+16(FP), CX
	VPMOVZXBD numbers<>(SB), Y1

loop:
	VMOVD        AX, X0
	VPBROADCASTD X0, Y0
	VPSRLVD      Y1, Y0, Y0
	VPSLLD       $31, Y0, Y0
	VPSRAD       $31, Y0, Y0
	VMOVDQU      Y0, (DI)
	SHRQ         $8, AX
	ADDQ         $32, DI
	SUBQ         $8, CX
	JGT          loop
	VZEROUPPER
	RET

// FOLD leaves in the first lane of x the least or the greatest of those of y, of which x is a part.
#define FOLD(choose, y, x) \
	VEXTRACTI128 $1, y, X2    \
	choose       X2, x, x     \
	VPSHUFD      $0x4e, x, X2 \
	choose       X2, x, x     \
	VPSHUFD      $0xb1, x, X2 \
	choose       X2, x, x

TEXT ·surveyAVX2(SB), NOSPLIT, $0-57
	MOVQ         values+0(FP), SI
	MOVQ         tags+8(FP), DX
	MOVQ         active+16(FP), R8
	VBROADCASTSS tag+24(FP), Y6
	VBROADCASTSS (SI), Y0
	VBROADCASTSS step+28(FP), Y1
	VPMOVZXBD    numbers<>(SB), Y2
	VPMULLD      Y1, Y2, Y2
	VPADDD       Y2, Y0, Y0 // the ramp
	VPSLLD       $3, Y1, Y1 // and its step
	VPXOR        Y4, Y4, Y4 // the greatest complement
	VPXOR        Y5, Y5, Y5 // the greatest value
	VPXOR        Y7, Y7, Y7 // where tags differ
	XORL         CX, CX
	XORL         AX, AX

loop:
	VMOVDQU   (SI)(CX*4), Y2
	VPANDN    (R8)(CX*4), Y2, Y3
	VPMAXUD   Y3, Y4, Y4
	VPAND     (R8)(CX*4), Y2, Y3
	VPMAXUD   Y3, Y5, Y5
	VPXOR     (DX)(CX*4), Y6, Y3
	VPAND     (R8)(CX*4), Y3, Y3
	VPOR      Y3, Y7, Y7
	VPCMPEQD  Y0, Y2, Y2
	VMOVMSKPS Y2, BX
	SHLQ      CX, BX
	ORQ       BX, AX
	VPADDD    Y1, Y0, Y0
	ADDQ      $8, CX
	CMPQ      CX, lanes+32(FP)
	JLT       loop

	FOLD(VPMAXUD, Y4, X4)
	FOLD(VPMAXUD, Y5, X5)
	VMOVD X4, BX
	NOTL  BX
	MOVL  BX, low+40(FP)
	VMOVD X5, BX
	MOVL  BX, high+44(FP)
	MOVQ  AX, onRamp+48(FP)
	VPTEST Y7, Y7
	SETEQ agree+56(FP)
	VZEROUPPER
	RET

TEXT ·gatherAVX2(SB), NOSPLIT, $0-64
	MOVQ         to+0(FP), DI
	MOVQ         memory_base+8(FP), SI
	MOVQ         offsets+32(FP), DX
	MOVQ         active+40(FP), R8
	VBROADCASTSS first+48(FP), Y3
	MOVQ         lanes+56(FP), CX

loop:
	VMOVDQU    -32(DX)(CX*4), Y1
	VPSUBD     Y3, Y1, Y1
	VMOVDQU    -32(R8)(CX*4), Y2
	VMOVDQU    -32(DI)(CX*4), Y0
	VPGATHERDD Y2, (SI)(Y1*1), Y0
	VMOVDQU    Y0, -32(DI)(CX*4)
	SUBQ       $8, CX
	JGT        loop
	VZEROUPPER
	RET
