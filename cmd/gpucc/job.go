package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rocgo/rocgo/internal/gpucc"
)

// A job is what a command line asks for.
type job struct {
	source, output string
	targets        []string
	compress, bind bool
	clangFlags     []string
}

func (j *job) flags() *flag.FlagSet {
	flags := flag.NewFlagSet("gpucc", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&j.output, "o", "", "the `file` to write (default SOURCE with the extension .co)")
	flags.BoolVar(&j.compress, "zstd", false, "compress the bundle")
	flags.BoolVar(&j.bind, "go", false, "also write SOURCE_hip.go, with the bundle and a typed function for each kernel")
	flags.Func("targets", "a comma-separated `list` of target IDs, in which portable (the default) stands for\n"+
		"every supported GPU and simulated for the simulator's", j.setTargets)
	return flags
}

func writeUsage(w io.Writer) {
	fmt.Fprintln(w, "Usage: gpucc [-go] [-o FILE] [-targets LIST] [-zstd] SOURCE [clang flags]")
	flags := new(job).flags()
	flags.SetOutput(w)
	flags.PrintDefaults()
}

func parseJob(args []string) (job, error) {
	j := job{targets: gpucc.Portable}
	flags := j.flags()
	if err := flags.Parse(args); err != nil {
		return job{}, err
	}
	if flags.Arg(0) == "" {
		return job{}, errors.New("no source file is named")
	}
	j.source, j.clangFlags = flags.Arg(0), flags.Args()[1:]
	for _, arg := range j.clangFlags {
		// Clang would take a late -o in silence, and the bundle would go elsewhere.
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "-") && flags.Lookup(strings.TrimLeft(name, "-")) != nil {
			return job{}, fmt.Errorf("%s must come before the source file", name)
		}
	}
	if j.output == "" {
		j.output = strings.TrimSuffix(j.source, filepath.Ext(j.source)) + ".co"
	}
	return j, nil
}

// setTargets replaces the names of sets by their members, and drops repeats.
func (j *job) setTargets(list string) error {
	sets := map[string][]string{"portable": gpucc.Portable, "simulated": gpucc.Simulated}
	j.targets = nil
	for name := range strings.SplitSeq(list, ",") {
		name = strings.ToLower(strings.TrimSpace(name))
		members, isSet := sets[name]
		if !isSet {
			if !strings.HasPrefix(name, "gfx") {
				return fmt.Errorf("%q is not portable, simulated or a target ID such as gfx1100", name)
			}
			members = []string{name}
		}
		for _, target := range members {
			if !slices.Contains(j.targets, target) {
				j.targets = append(j.targets, target)
			}
		}
	}
	return nil
}
