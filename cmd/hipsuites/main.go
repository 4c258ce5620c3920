// Hipsuites runs programs that others have written for ROCm on the C library and the simulator:
//
//	go run ./cmd/hipsuites [-suites REGEXP] [-targets REGEXP] [-scale N] [-logs DIR] [-costs]
//
// It fetches them from Debian, runs a sample of each on every target that it was built for, and
// prints how many cases passed, failed and were skipped. docs/internals/real-programs.md is the manual.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rocgo/rocgo/internal/mountview"
)

type options struct {
	suites, targets *regexp.Regexp
	scale           int
	logs            string
	costs           bool
	timeout         time.Duration
}

const maxScale = 1000

func parseOptions() (options, error) {
	var o options
	suiteNames := flag.String("suites", "", "run the suites whose names match this `regexp`")
	targets := flag.String("targets", "", "run on the targets that match this `regexp`")
	flag.IntVar(&o.scale, "scale", 1, "take `N` times as many cases of rocBLAS, rocWMMA and ggml")
	flag.StringVar(&o.logs, "logs", "", "write each program's output to a file in this `folder`")
	flag.BoolVar(&o.costs, "costs", false, "count what llama.cpp and rocBLAS ask of the GPU, on the C library and on AMD's HIP 7")
	flag.DurationVar(&o.timeout, "timeout", 20*time.Minute, "fail a suite that takes longer than this on one target")
	flag.Parse()
	var err1, err2 error
	o.suites, err1 = regexp.Compile("(?i)" + strings.TrimSpace(*suiteNames))
	o.targets, err2 = regexp.Compile("(?i)" + strings.TrimSpace(*targets))
	switch {
	case flag.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case o.scale < 1 || o.scale > maxScale:
		return o, fmt.Errorf("-scale is %d: want 1 to %d", o.scale, maxScale)
	case err1 != nil || err2 != nil:
		return o, errors.Join(err1, err2)
	case o.costs && !slices.ContainsFunc(workloads(), func(w workload) bool { return o.chooses(suite{name: w.name, targets: w.targets}) }),
		!o.costs && !slices.ContainsFunc(suites(), o.chooses):
		return o, errors.New("no suite matches -suites and has a target that matches -targets")
	}
	return o, nil
}

func (o options) chooses(s suite) bool {
	return o.suites.MatchString(s.name) && slices.ContainsFunc(s.targets, o.targets.MatchString)
}

func main() {
	mountview.EnterIfAsked()
	o, err := parseOptions()
	if err != nil {
		fmt.Fprintln(os.Stderr, "hipsuites:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err = run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "hipsuites:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	work, err := os.MkdirTemp("", "hipsuites")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if err := buildLibraries(ctx, work); err != nil {
		return err
	}
	if o.costs {
		return compareCosts(ctx, o, work, os.Stdout)
	}
	var results table
	for _, s := range slices.DeleteFunc(suites(), func(s suite) bool { return !o.chooses(s) }) {
		r, err := newRunner(ctx, o, s, work)
		if err != nil {
			return err
		}
		for _, target := range s.targets {
			if o.targets.MatchString(target) && ctx.Err() == nil {
				results.add(s.name, target, r.runOn(ctx, target))
			}
		}
	}
	results.write(os.Stdout)
	return errors.Join(ctx.Err(), results.err())
}
