package tinyllama

import (
	"fmt"
	"regexp"
	"strconv"
)

const maxRuns = 10

var generationSpeed = regexp.MustCompile(`  eval time .* (\d+\.\d+) tokens per second`)

// Generate calls run, which runs llama-completion and returns its standard error, and gives the
// tokens a second that it reports.
//
// llama.cpp prints from a thread that it does not wait for at exit, so on a busy machine a run
// that succeeds can lose its last tokens. The speed comes after those, and a run without it is repeated.
func Generate(run func() (log string, err error)) (speed float64, err error) {
	for range maxRuns {
		log, err := run()
		if err != nil {
			return 0, err
		}
		if match := generationSpeed.FindStringSubmatch(log); match != nil {
			return strconv.ParseFloat(match[1], 64)
		}
	}
	return 0, fmt.Errorf("llama-completion has ended %d times without printing its speed", maxRuns)
}
