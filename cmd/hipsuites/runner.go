package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rocgo/rocgo/internal/debian"
	"github.com/rocgo/rocgo/internal/hiplib"
	"github.com/rocgo/rocgo/internal/mountview"
)

// A runner starts the programs of one suite. They see the work folder as /tmp.
type runner struct {
	options
	suite      suite
	root, work string
	amdRoot    string // has AMD's HIP 7, if the suite runs on that

	// These are of the target in progress.
	target string
	tally  tally
	log    bytes.Buffer
}

func newRunner(ctx context.Context, o options, s suite, work string) (*runner, error) {
	cache, err := debian.UserCache(os.Stderr)
	if err != nil {
		return nil, err
	}
	root, err := cache.Root(ctx, s.root)
	r := &runner{options: o, suite: s, root: root, work: work}
	if err == nil && s.onAMDRuntime {
		r.amdRoot, err = cache.Root(ctx, debian.RocBLAS)
	}
	if err == nil && o.logs != "" {
		err = os.MkdirAll(o.logs, 0o777)
	}
	return r, err
}

const libraries = "/usr/lib/x86_64-linux-gnu"

// buildLibraries puts libkfdsim.so in the work folder, the C library in lib/, and links to AMD's HIP 7 in amd/.
func buildLibraries(ctx context.Context, work string) error {
	if err := errors.Join(hiplib.Build(ctx, filepath.Join(work, "lib")), os.Mkdir(filepath.Join(work, "amd"), 0o777)); err != nil {
		return err
	}
	// llama.cpp is built for HIP 6, and uses nothing that 7 has changed.
	const hsa, comgr = "libhsa-runtime64.so.1", "libamd_comgr.so.3"
	for name, file := range map[string]string{hiplib.Name(6): hiplib.Name(7), hsa: hsa, comgr: comgr} {
		if err := os.Symlink("/mnt"+libraries+"/"+file, filepath.Join(work, "amd", name)); err != nil {
			return err
		}
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-buildmode=c-shared", "-o", filepath.Join(work, "libkfdsim.so"), "github.com/rocgo/rocgo/cmd/libkfdsim")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=1")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building libkfdsim: %w\n%s", err, output)
	}
	return nil
}

func (r *runner) runOn(ctx context.Context, target string) tally {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	start := time.Now()
	r.target, r.tally = target, tally{}
	r.log.Reset()
	if err := r.suite.run(ctx, r); err != nil {
		r.tally.fail(err.Error())
	}
	if r.tally.passed == 0 && len(r.tally.failures) == 0 {
		r.tally.fail("no case ran")
	}
	if r.logs != "" {
		name := regexp.MustCompile(`\W+`).ReplaceAllString(r.suite.name+" "+target, "-") + ".log"
		if err := os.WriteFile(filepath.Join(r.logs, name), r.log.Bytes(), 0o666); err != nil {
			r.tally.fail(err.Error())
		}
	}
	fmt.Fprintf(os.Stderr, "%s on %s: %v, in %.0f s\n", r.suite.name, target, r.tally, time.Since(start).Seconds())
	for _, failure := range r.tally.failures {
		fmt.Fprintf(os.Stderr, "  %q\n", failure)
	}
	return r.tally
}

var violation = regexp.MustCompile(`violation: .*`)

// output runs a program, which variables such as A=B may precede, and returns its standard output.
// A violation of the simulator's rules counts as a failed case.
func (r *runner) output(ctx context.Context, command ...string) (string, error) {
	const blas = libraries + "/blas"
	runtime := []string{"LD_LIBRARY_PATH=/tmp/lib:" + blas}
	if r.suite.onAMDRuntime {
		runtime = []string{"LD_LIBRARY_PATH=/tmp/amd:" + blas + ":" + libraries + ":/mnt" + libraries, "LD_PRELOAD=/tmp/libkfdsim.so"}
	}
	view := mountview.View{Driver: "sim://" + r.target + "?lag=0" + r.suite.machine, Root: r.root, Work: r.work, Other: r.amdRoot}
	cmd := view.Command(ctx, slices.Concat([]string{"env"}, runtime, command)...)
	var stdout, stderr bytes.Buffer
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = []string{"PATH=/usr/bin", "HOME=/tmp"}, &stdout, &stderr, time.Second
	err := cmd.Run()
	fmt.Fprintf(&r.log, "$ %.1000s\n%s%s", strings.Join(command, " "), &stdout, &stderr)
	for _, line := range violation.FindAllString(stderr.String(), -1) {
		r.tally.fail(line)
	}
	if err != nil {
		lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
		err = fmt.Errorf("%w: %s", errors.Join(ctx.Err(), err), lines[len(lines)-1])
	}
	return stdout.String(), err
}

// count runs a program, and adds what a parser finds in its output. A program that ends badly
// has at least one failed case.
func (r *runner) count(ctx context.Context, parse func(string) tally, command ...string) {
	output, err := r.output(ctx, command...)
	found := parse(output)
	if err != nil && len(found.failures) == 0 {
		found.fail(err.Error())
	}
	r.tally.add(found)
}

// evenly returns at most n of some cases, from the middles of equal parts.
func evenly[T any](cases []T, n int) (chosen []T) {
	n = min(n, len(cases))
	for part := range n {
		chosen = append(chosen, cases[(2*part+1)*len(cases)/(2*n)])
	}
	return chosen
}
