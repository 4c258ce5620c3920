package alu

import (
	"math"
	"math/big"
	"sync"
)

// A correctly rounded quotient takes a sequence of instructions. v_div_scale
// moves the operands to where Newton's iteration meets no subnormal or
// overflow, and says whether that changed the quotient; v_div_fmas does the last
// step and undoes the change; v_div_fixup supplies the special cases.
type division[T float32 | float64] struct {
	format
	scale    int // the power of two that operands move by
	largeGap int // exponents this far apart bring the quotient near overflow
	fma      func(a, b, c T) T
	round    func(*big.Float) (T, big.Accuracy)
}

var (
	singleDivision = division[float32]{formatF32, 64, 96, fma32, (*big.Float).Float32}
	doubleDivision = division[float64]{formatF64, 128, 768, math.FMA, (*big.Float).Float64}
)

func addDivision(t vectorTable) {
	t.add("v_div_scale_f32", ternaryCarry(singleDivision.prescale))
	t.add("v_div_scale_f64", ternaryCarry(doubleDivision.prescale))
	t.add("v_div_fmas_f32", flagged(singleDivision.lastStep))
	t.add("v_div_fmas_f64", flagged(doubleDivision.lastStep))
}

// biasedExponent returns the exponent field of a nonzero number.
func (f format) biasedExponent(a float64) int {
	return max(math.Ilogb(a)-f.minExponent+1, 0)
}

// prescale scales operand, which is the denominator d or the numerator n.
func (v *division[T]) prescale(operand, d, n T) (scaled T, quotientChanged bool) {
	if ordinary := func(a T) bool { return abs(a) > 0x1p-40 && abs(a) < 0x1p40 }; ordinary(d) && ordinary(n) {
		return operand, false
	}
	if d == 0 || n == 0 {
		return T(math.NaN()), false
	}
	if !isFinite(d) || !isFinite(n) {
		return operand, false
	}
	up, down := T(math.Ldexp(float64(operand), v.scale)), T(math.Ldexp(float64(operand), -v.scale))
	tinyReciprocal := 1/math.Abs(float64(d)) < v.minNormal
	tinyQuotient := math.Abs(float64(n)/float64(d)) < v.minNormal
	switch {
	case v.biasedExponent(float64(n))-v.biasedExponent(float64(d)) >= v.largeGap:
		return choose(operand == d, up, operand), true
	case float64(abs(d)) < v.minNormal:
		return up, false
	case tinyReciprocal && tinyQuotient:
		return choose(operand == d, down, operand), true
	case tinyReciprocal:
		return down, false
	case tinyQuotient:
		return choose(operand == n, up, operand), true
	case v.biasedExponent(float64(n)) <= v.mantissaBits+1:
		return up, false
	}
	return operand, false
}

// lastStep is a*b+estimate, scaled back before its one rounding.
func (v *division[T]) lastStep(a, b, estimate T, quotientChanged bool) T {
	if !quotientChanged || !isFinite(a) || !isFinite(b) || !isFinite(estimate) {
		return v.fma(a, b, estimate)
	}
	exact := exactFMA(float64(a), float64(b), float64(estimate))
	result, _ := v.round(exact.SetMantExp(exact, choose(abs(estimate) >= 1, v.scale, -v.scale)))
	return result
}

// fixQuotient returns n/d, given the quotient q that the iteration reached.
func fixQuotient[T float](f format, q, d, n T) T {
	switch {
	case d == 0 || n == 0 || !isFinite(d) || !isFinite(n):
		return n / d
	case math.Ilogb(float64(n))-math.Ilogb(float64(d)) < f.minExponent-f.mantissaBits-1:
		q = 0
	case !isFinite(q):
		q = T(math.Inf(1))
	}
	return choose(signBit(d) != signBit(n), -abs(q), abs(q))
}

// twoOverPiBits is how much of 2/π the hardware holds.
const twoOverPiBits = 1201

// twoOverPi is 2/π as a fixed-point number, by Machin's formula.
var twoOverPi = sync.OnceValue(func() *big.Int {
	const precision = twoOverPiBits + 64
	arccot := func(x int64) *big.Int {
		sum, power := new(big.Int), new(big.Int).Lsh(big.NewInt(1), precision)
		power.Quo(power, big.NewInt(x))
		for n := int64(1); power.Sign() != 0; n += 2 {
			sum.Add(sum, new(big.Int).Quo(power, big.NewInt(n)))
			power.Quo(power, big.NewInt(-x*x))
		}
		return sum
	}
	halfPi := new(big.Int).Sub(new(big.Int).Lsh(arccot(5), 3), new(big.Int).Lsh(arccot(239), 1))
	return halfPi.Quo(new(big.Int).Lsh(big.NewInt(1), precision+twoOverPiBits), halfPi)
})

// twoOverPiSegment returns 53 bits of 2/π for reducing the angle a: the leading
// bits that would only add whole turns are skipped, and then segment times 53.
func twoOverPiSegment(a float64, segment uint32) float64 {
	exponent := int(math.Float64bits(a) >> 52 & 0x7ff)
	skipped := 53*int(segment&31) + max(exponent-1077, 0)
	window := new(big.Int).Lsh(twoOverPi(), uint(skipped))
	window.Rsh(window, twoOverPiBits-53).And(window, big.NewInt(1<<53-1))
	return math.Ldexp(float64(window.Int64()), choose(exponent >= 1968, 128, 0)-53-skipped)
}
