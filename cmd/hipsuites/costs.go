package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rocgo/rocgo/internal/debian"
)

// A workload is a program's run whose costs are compared.
type workload struct {
	name    string
	root    debian.Root
	targets []string
	measure func(context.Context, *runner) (costs, error)
}

// costs has figures by the names of the simulator's option costs.
type costs map[string]float64

const (
	noGraphs     = "GGML_CUDA_DISABLE_GRAPHS=1"
	timePerToken = "Microseconds"
)

func workloads() []workload {
	llama := []string{"gfx90a", "gfx1100"} // Debian does not build it for gfx942
	perToken := func(variables ...string) func(context.Context, *runner) (costs, error) {
		return func(ctx context.Context, r *runner) (costs, error) { return countToken(ctx, r, variables) }
	}
	return []workload{
		{"llama.cpp, a token", debian.Llama, llama, perToken(noGraphs)},
		{"llama.cpp with graphs, a token", debian.Llama, llama, perToken()},
		{"rocBLAS, the sample", debian.RocBLAS, []string{"gfx942", "gfx1100"}, func(ctx context.Context, r *runner) (costs, error) {
			return r.counted(func() error { return runRocBLAS(ctx, r) })
		}},
		{"llama.cpp with no kernels, a token", debian.Llama, llama, timeToken},
	}
}

var costColumns = []struct{ key, title string }{
	{"AQLPackets", "AQL packets"}, {"SDMAPackets", "SDMA packets"}, {"Doorbells", "Doorbells"}, {"Barriers", "Barriers"}, {"SystemFences", "System fences"},
	{"Interrupts", "Interrupts"}, {"BusReads", "Bus reads"}, {"Ioctls", "ioctls"}, {timePerToken, "µs"},
}

// compareCosts prints a row for each workload, target and runtime.
func compareCosts(ctx context.Context, o options, work string, out io.Writer) error {
	fmt.Fprint(out, "| Workload | Target | Runtime |")
	for _, column := range costColumns {
		fmt.Fprintf(out, " %s |", column.title)
	}
	fmt.Fprintf(out, "\n|---|---|---|%s\n", strings.Repeat("--:|", len(costColumns)))
	for _, w := range workloads() {
		for _, target := range w.targets {
			if !o.suites.MatchString(w.name) || !o.targets.MatchString(target) {
				continue
			}
			for _, runtime := range []string{"AMD", "rocgo"} {
				figures, err := w.run(ctx, o, work, target, runtime == "AMD")
				if err != nil {
					return fmt.Errorf("%s on %s with %s: %w", w.name, target, runtime, err)
				}
				fmt.Fprintf(out, "| %s | %s | %s |%s\n", w.name, target, runtime, figures.cells())
			}
		}
	}
	return nil
}

func (c costs) cells() (text string) {
	for _, column := range costColumns {
		if figure, ok := c[column.key]; ok {
			text += " " + strconv.Itoa(int(math.Round(figure)))
		}
		text += " |"
	}
	return text
}

func (w workload) run(ctx context.Context, o options, work, target string, onAMDRuntime bool) (figures costs, err error) {
	s := suite{name: fmt.Sprint(w.name, " ", onAMDRuntime), root: w.root, onAMDRuntime: onAMDRuntime}
	s.run = func(ctx context.Context, r *runner) error {
		figures, err = w.measure(ctx, r)
		r.tally.passed++
		return err
	}
	r, err := newRunner(ctx, o, s, work)
	if err != nil {
		return nil, err
	}
	if failures := r.runOn(ctx, target).failures; len(failures) > 0 {
		return nil, errors.New(failures[0])
	}
	return figures, nil
}

// counted returns the totals of the one process that run starts.
func (r *runner) counted(run func() error) (totals costs, err error) {
	r.suite.machine = "&costs=/tmp/costs.json"
	if err := run(); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(r.work, "costs.json"))
	if err == nil {
		err = json.Unmarshal(text, &totals)
	}
	return totals, err
}

// countToken subtracts a short run from a longer one, which leaves out the start and the prompt.
func countToken(ctx context.Context, r *runner, variables []string) (costs, error) {
	const short, more = 8, 16
	generate := func(tokens int) (costs, error) {
		return r.counted(func() error {
			_, _, err := r.generate(ctx, "ROCm0", "on", tokens, variables...)
			return err
		})
	}
	if err := r.writeModel(); err != nil {
		return nil, err
	}
	before, err1 := generate(short)
	after, err2 := generate(short + more)
	for name := range after {
		after[name] = (after[name] - before[name]) / more
	}
	return after, errors.Join(err1, err2)
}

// timeToken takes the best of some runs, since a runtime's spinning threads can starve the simulated GPU.
func timeToken(ctx context.Context, r *runner) (costs, error) {
	const runs, tokens = 7, 220
	if err := r.writeModel(); err != nil {
		return nil, err
	}
	r.suite.machine = "&kernels=skip"
	best := 0.0
	for range runs {
		_, speed, err := r.generate(ctx, "ROCm0", "on", tokens, noGraphs)
		if err != nil {
			return nil, err
		}
		best = max(best, speed)
	}
	return costs{timePerToken: 1e6 / best}, nil
}
