package hostcall

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

const (
	defaultPrecision = 6
	// maxSignificantDigits is the most that the exact decimal form of a double has.
	maxSignificantDigits = 767

	fractionBits   = 52
	fractionDigits = fractionBits / 4
	exponentBias   = 1023
)

func (c *conversion) appendFloat(out []byte, value float64) []byte {
	prefix := c.sign(math.Signbit(value))
	value = math.Abs(value)
	switch {
	case math.IsNaN(value):
		return c.pad(out, prefix, "nan", false)
	case math.IsInf(value, 0):
		return c.pad(out, prefix, "inf", false)
	}
	precision := int(c.precision)
	if precision < 0 {
		precision = defaultPrecision
	}
	var digits, exponent string
	switch c.verb {
	case 'f', 'F':
		digits = strconv.FormatFloat(value, 'f', precision, 64)
	case 'e', 'E':
		digits, exponent = scientific(value, precision)
	case 'g', 'G':
		digits, exponent = general(value, max(precision, 1), c.has('#'))
	default:
		prefix += "0x"
		digits, exponent = hexadecimal(value, int(c.precision))
	}
	if c.has('#') && !strings.Contains(digits, ".") {
		digits += "."
	}
	return c.pad(out, prefix, digits+exponent, true)
}

func scientific(value float64, precision int) (digits, exponent string) {
	text := strconv.FormatFloat(value, 'e', precision, 64)
	e := strings.LastIndexByte(text, 'e')
	return text[:e], text[e:]
}

func general(value float64, significant int, keepZeros bool) (digits, exponent string) {
	if !keepZeros {
		significant = min(significant, maxSignificantDigits)
	}
	digits, exponent = scientific(value, significant-1)
	if power, _ := strconv.Atoi(exponent[1:]); -4 <= power && power < significant {
		digits, exponent = strconv.FormatFloat(value, 'f', significant-1-power, 64), ""
	}
	if !keepZeros {
		digits = trimFraction(digits)
	}
	return digits, exponent
}

// hexadecimal differs from strconv's as glibc does: it normalises neither a
// subnormal number nor one that rounds up to 2.
func hexadecimal(value float64, precision int) (digits, exponent string) {
	word := math.Float64bits(value)
	mantissa, power := word&(1<<fractionBits-1), int(word>>fractionBits)-exponentBias
	switch {
	case value == 0:
		power = 0
	case power == -exponentBias:
		power++
	default:
		mantissa |= 1 << fractionBits
	}
	kept := fractionDigits
	if 0 <= precision && precision < kept {
		kept = precision
		dropped := 4 * (fractionDigits - kept)
		mantissa = (mantissa + 1<<(dropped-1) - 1 + mantissa>>dropped&1) >> dropped // to even
	}
	digits = fmt.Sprintf("%0*x", 1+kept, mantissa)
	if kept > 0 {
		digits = digits[:1] + "." + digits[1:] + repeat("0", precision-kept)
	}
	if precision < 0 {
		digits = trimFraction(digits)
	}
	return digits, fmt.Sprintf("p%+d", power)
}

func trimFraction(digits string) string {
	if !strings.Contains(digits, ".") {
		return digits
	}
	return strings.TrimSuffix(strings.TrimRight(digits, "0"), ".")
}
