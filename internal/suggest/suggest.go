// Package suggest finds what a mistyped name was meant to be.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxCompared bounds the bytes of a name that count, since the time is their square.
const maxCompared = 128

// Nearest returns the first of the names that are closest to a typed one, unless more than half of it differs.
func Nearest(typed string, names []string) (nearest string, found bool) {
	fold := func(name string) string { return strings.ToLower(name[:min(len(name), maxCompared)]) }
	typed = fold(typed)
	least := len(typed)/2 + 1
	for _, name := range names {
		distance := levenshtein.ComputeDistance(typed, fold(name))
		if len(typed) > 2 && strings.HasPrefix(fold(name), typed) {
			distance = min(distance, 1)
		}
		if distance < least {
			nearest, found, least = name, true, distance
		}
	}
	return nearest, found
}
