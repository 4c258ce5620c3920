package tinyllama

import (
	"errors"
	"testing"
)

func TestGenerateRepeatsOnlyRunsThatLoseOutput(t *testing.T) {
	const (
		cut   = "prompt eval time = 50.00 ms / 5 tokens ( 10.00 ms per token, 100.00 tokens per second)\n"
		whole = cut + "       eval time = 880.00 ms / 11 runs ( 80.00 ms per token, 12.50 tokens per second)\n"
	)
	for _, c := range []struct {
		name     string
		lost     int // runs, before a whole one
		err      error
		wantRuns int
		want     float64 // 0 for an error
	}{
		{"whole", 0, nil, 1, 12.5},
		{"cut twice", 2, nil, 3, 12.5},
		{"always cut", maxRuns, nil, maxRuns, 0},
		{"failed", 1, errors.New("exit status 1"), 1, 0},
	} {
		runs := 0
		speed, err := Generate(func() (string, error) {
			if runs++; runs <= c.lost {
				return cut, c.err
			}
			return whole, nil
		})
		if runs != c.wantRuns || speed != c.want || (err != nil) != (c.want == 0) {
			t.Errorf("%s: %d runs give %v, %v; want %d runs and %v", c.name, runs, speed, err, c.wantRuns, c.want)
		}
	}
}
