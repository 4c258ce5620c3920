package ops

import "testing"

// PreferTallBlocks lasts until a test ends, which must not be a parallel one.
func PreferTallBlocks(t *testing.T) {
	usual := minTallResults
	minTallResults = 0
	t.Cleanup(func() { minTallResults = usual })
}
