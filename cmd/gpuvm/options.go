package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rocgo/rocgo/internal/debian"
	"github.com/rocgo/rocgo/internal/setting"
)

const maxGPUs = 8

type options struct {
	kernel, target     string
	gpus               int
	bar, atomics, peer string
	evict, timeout     time.Duration
	log                string
	command            []string
}

// parseOptions explains a mistake on output.
func parseOptions(args []string, output io.Writer) (*options, error) {
	o := new(options)
	flags := flag.NewFlagSet("gpuvm", flag.ContinueOnError)
	flags.SetOutput(output)
	flags.Usage = func() {
		fmt.Fprint(output, "Usage: gpuvm [flags] PROGRAM [ARGUMENT...]\n\nRuns a program under Linux's amdgpu driver, with simulated GPUs.\n\n")
		flags.PrintDefaults()
	}
	choice := func(value *string, name, initial, usage string, choices ...string) {
		*value = initial
		list := strings.Join(choices, "|")
		flags.Func(name, fmt.Sprintf("%s: `%s` (default %s)", usage, list, initial), func(text string) error {
			*value = strings.ToLower(setting.Clean(text))
			if !slices.Contains(choices, *value) {
				return errors.New("want " + list)
			}
			return nil
		})
	}
	choice(&o.kernel, "kernel", "6.12", "Debian's kernel", debian.KernelSeries()...)
	choice(&o.target, "target", "gfx90a", "the GPUs' processor", "gfx90a", "gfx1030")
	choice(&o.bar, "bar", "large", "how much of VRAM the CPU reaches", "large", "small")
	choice(&o.atomics, "atomics", "on", "whether the host has PCIe atomics", "on", "off")
	choice(&o.peer, "peer", "xgmi", "the link between GPUs that can have one", "xgmi", "none")
	flags.IntVar(&o.gpus, "gpus", 1, "the `number` of GPUs, from 0 to 8")
	flags.DurationVar(&o.evict, "evict", 0, "evict all VRAM again and again, with this `pause` between")
	flags.DurationVar(&o.timeout, "timeout", 0, "stop the guest after this `time`")
	flags.StringVar(&o.log, "log", "", "write the kernel's log to this `file`")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	o.command = flags.Args()

	var err error
	switch {
	case len(o.command) == 0:
		err = errors.New("no program is given")
	case o.gpus < 0 || o.gpus > maxGPUs:
		err = fmt.Errorf("-gpus is %d: want 0 to %d", o.gpus, maxGPUs)
	case o.evict < 0 || o.timeout < 0:
		err = errors.New("-evict and -timeout must not be negative")
	case o.kernel == "new" && o.target == "gfx1030":
		err = errors.New("the new kernel drives a gfx1030 only with its power management, which is not simulated; choose 6.1 or 6.12")
	default:
		return o, nil
	}
	fmt.Fprintln(output, err)
	flags.Usage()
	return nil, err
}
