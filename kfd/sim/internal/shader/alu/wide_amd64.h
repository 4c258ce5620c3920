// What the kernels of wide_amd64.s are made of. Operands are in Go's order, with the result last.

#define A  Y0 // the sources
#define B  Y1
#define C  Y2
#define D  Y3 // the result
#define DH Y4 // and its high half
#define F  Y5 // the flags, in the sign bits
#define T  Y6 // temporaries
#define U  Y7
#define V  Y8
#define XA X0 // the low four lanes of these
#define XB X1
#define XC X2
#define XD X3
#define XF X5
#define XV X8

// Predicates of VCMPPS
#define EQUAL           0x00
#define UNORDERED       0x03
#define ORDERED         0x07
#define ORDERED_UNEQUAL 0x0c
#define LESS            0x11
#define AT_LEAST        0x1d

// LOAD begins the loop, which runs from the last lanes to the first. AX is a lane, and R9 gathers flags.
#define LOAD \
	MOVQ    d+0(FP), DI      \
	MOVQ    a+8(FP), SI      \
	MOVQ    b+16(FP), DX     \
	MOVQ    c+24(FP), CX     \
	MOVQ    active+32(FP), R8 \
	MOVQ    lanes+40(FP), AX \
	XORL    R9, R9           \
	SUBQ    $8, AX           \
loop:                        \
	VMOVDQU (SI)(AX*4), A    \
	VMOVDQU (DX)(AX*4), B    \
	VMOVDQU (CX)(AX*4), C

// HIGH is the high half of a 64-bit operand, in the next register.
#define HIGH(operand) 256(operand)(AX*4)

#define PUT(value, place) \
	VMOVDQU   (R8)(AX*4), T  \
	VMOVDQU   place, U       \
	VBLENDVPS T, value, U, U \
	VMOVDQU   U, place

#define REPEAT \
	SUBQ $8, AX         \
	JGE  loop           \
	MOVQ R9, ret+48(FP) \
	VZEROUPPER          \
	RET

// One of these ends the loop.
#define FLAGS                 VMOVMSKPS F, BX; SHLQ $8, R9; ORQ BX, R9; REPEAT
#define STORE                 PUT(D, (DI)(AX*4)); REPEAT
#define STORE_WITH_FLAGS      PUT(D, (DI)(AX*4)); FLAGS
#define STORE_PAIR            PUT(DH, HIGH(DI)); STORE
#define STORE_PAIR_WITH_FLAGS PUT(DH, HIGH(DI)); STORE_WITH_FLAGS

#define SPLAT(value, to)  MOVL $value, BX; VMOVD BX, X9; VPBROADCASTD X9, to
#define COUNT(x, mask)    SPLAT(mask, Y9); VPAND Y9, x, x
#define LOW24(shiftRight) VPSLLD $8, A, A; VPSLLD $8, B, B; shiftRight $8, A, A; shiftRight $8, B, B
#define UNSIGN(x, y)      SPLAT(0x80000000, Y9); VPXOR Y9, x, x; VPXOR Y9, y, y

// CARRY sets F to the carry out of x plus y, given their sum, with or without a carry in.
#define CARRY(x, y, sum) VPOR x, y, F; VPANDN F, sum, F; VPAND x, y, Y9; VPOR Y9, F, F

// PRODUCTS sets D and DH to A times B.
#define PRODUCTS(multiply) \
	multiply B, A, T        \
	VPSRLQ   $32, A, A      \
	VPSRLQ   $32, B, B      \
	multiply B, A, U        \
	VPSLLQ   $32, U, D      \
	VPBLENDD $0xaa, D, T, D \
	VPSRLQ   $32, T, T      \
	VPBLENDD $0xaa, U, T, DH

// ADD_C_PAIR adds the 64 bits of C to D and DH, with the carry in F.
#define ADD_C_PAIR \
	VMOVDQA D, T        \
	VPADDD  C, T, D     \
	CARRY(T, C, D)      \
	VPSRLD  $31, F, F   \
	VMOVDQA DH, T       \
	VMOVDQU HIGH(CX), C \
	VPADDD  C, T, DH    \
	VPADDD  F, DH, DH   \
	CARRY(T, C, DH)

// SHIFT_LEFT sets D and DH to a pair, shifted.
#define SHIFT_LEFT(count, low, high) \
	VPSLLVD count, low, D   \
	VPSLLVD count, high, DH \
	SPLAT(32, T)            \
	VPSUBD  count, T, U     \
	VPSRLVD U, low, U       \
	VPOR    U, DH, DH       \
	VPSUBD  T, count, U     \
	VPSLLVD U, low, U       \
	VPOR    U, DH, DH

// RELATE_PAIRS compares A and B, with the signed high halves V and DH, for ACCEPT.
#define RELATE_PAIRS \
	UNSIGN(A, B)         \
	VPCMPEQD  V, DH, U   \
	VBLENDVPS U, A, V, A \
	VBLENDVPS U, B, DH, B \
	VPCMPGTD  A, B, T    \
	VPCMPEQD  A, B, U    \
	VPCMPGTD  B, A, D

// ACCEPT sets F to the bit of C for less if T is set, for equal if U is, for greater if D is,
// and otherwise for unordered.
#define ACCEPT \
	VPSLLD    $28, C, F    \
	VPSLLD    $29, C, V    \
	VBLENDVPS D, V, F, F   \
	VPSLLD    $30, C, V    \
	VBLENDVPS U, V, F, F   \
	VPSLLD    $31, C, V    \
	VBLENDVPS T, V, F, F

// NUMBERS replaces a NaN by the other operand. Two NaNs become a quiet one.
#define NUMBERS(x, y) \
	VCMPPS    $UNORDERED, x, x, T \
	VCMPPS    $UNORDERED, y, y, U \
	VBLENDVPS T, y, x, x          \
	VPAND     T, U, T             \
	VPOR      T, x, x             \
	VBLENDVPS U, x, y, y

// FLUSH makes a subnormal number a zero of the same sign.
#define FLUSH(x) \
	SPLAT(0x7f800000, T) \
	VPAND    x, T, T     \
	VPXOR    U, U, U     \
	VPCMPEQD U, T, T     \
	VPSRLD   $1, T, T    \
	VPANDN   x, T, x

// WIDEN converts the low halves of x, whose low lanes are xx.
#define WIDEN(x, xx, to) \
	VPXOR     T, T, T        \
	VPBLENDW  $0xaa, T, x, x \
	VPACKUSDW x, x, x        \
	VPERMQ    $0x08, x, x    \
	VCVTPH2PS xx, to

// SUM_AS_DOUBLES adds three times four floats.
#define SUM_AS_DOUBLES(x, y, z, to) \
	VCVTPS2PD  x, T    \
	VCVTPS2PD  y, U    \
	VADDPD     U, T, T \
	VCVTPS2PD  z, U    \
	VADDPD     U, T, T \
	VCVTPD2PSY T, to

// DOUBLES joins x with its high halves, into x and more. UNDOUBLE parts such a result into D and DH.
#define DOUBLES(x, operand, more) VPUNPCKHDQ HIGH(operand), x, more; VPUNPCKLDQ HIGH(operand), x, x
#define UNDOUBLE(x, more)         VSHUFPS $0x88, more, x, D; VSHUFPS $0xdd, more, x, DH
