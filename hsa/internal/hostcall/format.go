package hostcall

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"strings"
)

// verbs end a conversion. Clang searches for the same ones to learn which
// arguments are strings (locateCStrings in AMDGPUEmitPrintf.cpp).
const verbs = "diouxXfFeEgGaAcspn"

// arguments are what is left of a message. A number takes one word, and a string
// as many as hold it and its zero byte.
type arguments []byte

func (a *arguments) word() (uint64, bool) {
	if len(*a) < wordSize {
		return 0, false
	}
	value := binary.LittleEndian.Uint64(*a)
	*a = (*a)[wordSize:]
	return value, true
}

func (a *arguments) text() (string, bool) {
	if len(*a) == 0 {
		return "", false
	}
	text, _, _ := bytes.Cut(*a, []byte{0})
	*a = (*a)[min(len(*a), (len(text)/wordSize+1)*wordSize):]
	return string(text), true
}

// format returns what glibc's printf prints for a format and its arguments. As in
// ROCclr's devhcprintf.cpp, %n stores nothing, and the text ends at a conversion
// that lacks its verb or its argument.
func format(args arguments) ([]byte, error) {
	rest, _ := args.text()
	var out []byte
	for more := true; more && len(out) <= maxMessage; {
		var literal string
		literal, rest, more = strings.Cut(rest, "%")
		out = append(out, literal...)
		if strings.HasPrefix(rest, "%") {
			out, rest = append(out, '%'), rest[1:]
			continue
		}
		end := strings.IndexAny(rest, verbs) + 1
		if end == 0 {
			break
		}
		c, ok := readConversion(rest[:end], &args)
		if !ok {
			break
		}
		if c.width > maxMessage || c.precision > maxMessage {
			return nil, errTooLong
		}
		out, rest = c.appendTo(out), rest[end:]
	}
	if len(out) > maxMessage {
		return nil, errTooLong
	}
	return out, nil
}

// A conversion is one specification of a format, with its argument.
type conversion struct {
	spec      string // after the percent sign
	flags     string
	width     int64
	precision int64 // negative if there is none
	bits      int   // of an integer; 0 if the specification is malformed
	verb      byte

	word uint64
	text string
}

var integerBits = map[string]int{"hh": 8, "h": 16, "": 32, "l": 64, "ll": 64, "q": 64, "L": 64, "j": 64, "z": 64, "t": 64}

// readConversion reports whether there were enough arguments.
func readConversion(spec string, args *arguments) (c conversion, ok bool) {
	c = conversion{spec: spec, precision: -1, verb: spec[len(spec)-1]}
	rest := strings.TrimLeft(spec, "-+ #0'")
	c.flags = spec[:len(spec)-len(rest)]
	c.width, rest = readNumber(rest, args)
	if c.width < 0 {
		c.flags, c.width = c.flags+"-", -c.width
	}
	if after, found := strings.CutPrefix(rest, "."); found {
		c.precision, rest = readNumber(after, args)
	}
	c.bits = integerBits[rest[:len(rest)-1]]
	for range strings.Count(rest, "*") {
		args.word() // clang counts even a misplaced one
	}
	if c.verb == 's' {
		c.text, ok = args.text()
	} else {
		c.word, ok = args.word()
	}
	return c, ok
}

// readNumber reads a width or a precision. A star without an argument gives 0, and
// leaves none for the conversion either.
func readNumber(spec string, args *arguments) (n int64, rest string) {
	if rest, found := strings.CutPrefix(spec, "*"); found {
		word, _ := args.word()
		return int64(int32(word)), rest
	}
	for ; '0' <= spec[0] && spec[0] <= '9'; spec = spec[1:] {
		n = min(n*10+int64(spec[0]-'0'), math.MaxInt32)
	}
	return n, spec
}

func (c *conversion) has(flag byte) bool { return strings.IndexByte(c.flags, flag) >= 0 }

func (c *conversion) appendTo(out []byte) []byte {
	if c.bits == 0 {
		return append(append(out, '%'), c.spec...)
	}
	switch c.verb {
	case 'n':
		return out
	case 'c':
		return c.pad(out, "", string([]byte{byte(c.word)}), false)
	case 's':
		if c.precision >= 0 {
			c.text = c.text[:min(len(c.text), int(c.precision))]
		}
		return c.pad(out, "", c.text, false)
	case 'p':
		if c.word == 0 {
			return c.pad(out, "", "(nil)", false)
		}
		return c.appendInteger(out, c.sign(false)+"0x", c.word, 16)
	}
	// The bits beyond the type's are not the value's.
	unused := 64 - c.bits
	unsigned := c.word << unused >> unused
	switch c.verb {
	case 'd', 'i':
		signed := int64(c.word) << unused >> unused
		if signed < 0 {
			unsigned = -uint64(signed)
		}
		return c.appendInteger(out, c.sign(signed < 0), unsigned, 10)
	case 'u':
		return c.appendInteger(out, "", unsigned, 10)
	case 'o':
		return c.appendInteger(out, "", unsigned, 8)
	case 'x', 'X':
		if c.has('#') && unsigned != 0 {
			return c.appendInteger(out, "0x", unsigned, 16)
		}
		return c.appendInteger(out, "", unsigned, 16)
	}
	return c.appendFloat(out, math.Float64frombits(c.word))
}

func (c *conversion) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case c.has('+'):
		return "+"
	case c.has(' '):
		return " "
	}
	return ""
}

func (c *conversion) appendInteger(out []byte, prefix string, magnitude uint64, base int) []byte {
	digits := strconv.FormatUint(magnitude, base)
	if magnitude == 0 && c.precision == 0 {
		digits = ""
	}
	digits = repeat("0", int(c.precision)-len(digits)) + digits
	if base == 8 && c.has('#') && !strings.HasPrefix(digits, "0") {
		digits = "0" + digits
	}
	return c.pad(out, prefix, digits, c.precision < 0)
}

// pad fills the width, with zeros after the prefix if the body allows that.
func (c *conversion) pad(out []byte, prefix, body string, takesZeros bool) []byte {
	if c.verb < 'a' {
		prefix, body = strings.ToUpper(prefix), strings.ToUpper(body)
	}
	room := int(c.width) - len(prefix) - len(body)
	switch {
	case c.has('-'):
		return append(out, prefix+body+repeat(" ", room)...)
	case c.has('0') && takesZeros:
		return append(out, prefix+repeat("0", room)+body...)
	}
	return append(out, repeat(" ", room)+prefix+body...)
}

func repeat(text string, count int) string { return strings.Repeat(text, max(count, 0)) }
