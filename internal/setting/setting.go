// Package setting reads values as people type them. Compose files and systemd
// units leave quotes around a value, and files from Windows a carriage return.
package setting

import (
	"fmt"
	"math/big"
	"os"
	"strconv"
	"strings"
	"unicode"
)

// MaxBytes is the length of the longest value that is read.
const MaxBytes = 4096

// Clean removes what surrounds a value: spaces, line ends, a byte order mark,
// matching quotes and a trailing comma.
func Clean(text string) string {
	for {
		before := len(text)
		text = strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
		text = strings.TrimSuffix(text, ",")
		for _, quotes := range [...][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}} {
			inner, opened := strings.CutPrefix(text, quotes[0])
			inner, closed := strings.CutSuffix(inner, quotes[1])
			if opened && closed && !strings.Contains(inner, quotes[1]) {
				text = inner
			}
		}
		if len(text) == before {
			return text
		}
	}
}

// An Error is a value whose meaning is not plain.
type Error struct {
	Variable Variable
	Expected string
}

func (e *Error) Error() string { return fmt.Sprintf("%v: expected %s", e.Variable, e.Expected) }

// A Variable is an environment variable as it was found.
type Variable struct {
	Name, Raw string
	IsSet     bool // even if it is empty
}

// Lookup reads the first of some variables that is set.
func Lookup(names ...string) Variable {
	for _, name := range names {
		if raw, ok := os.LookupEnv(name); ok {
			return Variable{name, raw, true}
		}
	}
	return Variable{}
}

// String returns NAME="value", with a long value cut short.
func (v Variable) String() string {
	const shown = 200
	if len(v.Raw) > shown {
		return fmt.Sprintf("%s=%q…", v.Name, v.Raw[:shown])
	}
	return fmt.Sprintf("%s=%q", v.Name, v.Raw)
}

// Text returns the value after [Clean].
func (v Variable) Text() string { return Clean(v.Raw) }

// Refuse returns the error for a value that is not of the expected form.
func (v Variable) Refuse(expected string) error { return &Error{v, expected} }

// Switch reads a value such as 1 or off. An empty one is not given.
func (v Variable) Switch() (on, given bool, err error) {
	if v.Text() == "" {
		return false, false, nil
	}
	on, ok := ParseSwitch(v.Raw)
	if !ok {
		return false, false, v.Refuse("0 or 1")
	}
	return on, true, nil
}

// Count reads a whole number of at least 1, and returns otherwise for an empty value.
func (v Variable) Count(otherwise int) (int, error) {
	if v.Text() == "" {
		return otherwise, nil
	}
	n, err := strconv.Atoi(v.Text())
	if err != nil || n < 1 {
		return 0, v.Refuse(fmt.Sprint("a whole number of at least 1, such as ", otherwise))
	}
	return n, nil
}

// List returns the entries between commas, each after [Clean].
func (v Variable) List() ([]string, error) {
	if len(v.Raw) > MaxBytes {
		return nil, v.Refuse(fmt.Sprintf("at most %d bytes", MaxBytes))
	}
	if v.Text() == "" {
		return nil, nil
	}
	entries := strings.Split(v.Text(), ",")
	for i, entry := range entries {
		entries[i] = Clean(entry)
	}
	return entries, nil
}

// ParseSwitch reads 1, true, on or yes, or one of their opposites.
func ParseSwitch(text string) (on, ok bool) {
	switch strings.ToLower(Clean(text)) {
	case "1", "true", "on", "yes":
		return true, true
	case "0", "false", "off", "no":
		return false, true
	}
	return false, false
}

// ParseSize reads a whole number of bytes, such as 4096, 64KiB, 1.5 GB or 2Gi. As
// with memory everywhere, each unit is 1024 of the one before, however it is spelt.
func ParseSize(text string) (bytes uint64, ok bool) {
	const longest = 64
	text = strings.ToLower(Clean(text))
	if len(text) > longest {
		return 0, false
	}
	unit := strings.TrimLeft(text, "0123456789.")
	number, ok := new(big.Rat).SetString(text[:len(text)-len(unit)])
	if !ok {
		return 0, false
	}
	unit = strings.TrimSuffix(strings.TrimSpace(unit), "b")
	if unit != "" {
		power := strings.IndexByte("kmgt", unit[0]) + 1
		if power == 0 || unit[1:] != "" && unit[1:] != "i" {
			return 0, false
		}
		number.Mul(number, big.NewRat(1<<(10*power), 1))
	}
	if !number.IsInt() || !number.Num().IsUint64() {
		return 0, false
	}
	return number.Num().Uint64(), true
}
