package config

import (
	"slices"
	"strings"

	"github.com/rocgo/rocgo/internal/setting"
)

// Checks is a set of the checks of kernels and their memory.
type Checks uint8

// The checks.
const (
	Bounds Checks = 1 << iota
	Uninit
	Races
	Leaks

	allChecks = Leaks<<1 - 1
)

// checkNames is in the order of the bits.
var checkNames = []string{"bounds", "uninit", "races", "leaks"}

const checksForm = "all, none, or a list of bounds, uninit, races and leaks, such as bounds,races or all,-leaks"

func parseChecks(c *Config, text string) bool {
	c.Checks = 0
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ',' || r == ' ' })
	for i, word := range words {
		name, without := strings.CutPrefix(word, "-")
		named := allChecks
		if at := slices.Index(checkNames, name); at >= 0 {
			named = 1 << at
		} else if on, isSwitch := setting.ParseSwitch(name); name == "none" || isSwitch && !on {
			without = true
		} else if name != "all" && !isSwitch {
			return false
		}
		switch {
		case !without:
			c.Checks |= named
		case i == 0:
			c.Checks = allChecks &^ named
		default:
			c.Checks &^= named
		}
	}
	return len(words) > 0
}

func formatChecks(c *Config) string {
	switch c.Checks {
	case 0:
		return "none"
	case allChecks:
		return "all"
	}
	var names []string
	for i, name := range checkNames {
		if c.Checks>>i&1 != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}
