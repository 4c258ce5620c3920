package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rocgo/rocgo/internal/debian"
	"github.com/rocgo/rocgo/kfd/sim/gpustub"
)

// A guest is one run of a program in a virtual machine.
type guest struct {
	*options
	machine  *gpustub.Machine
	tools    debian.Tools
	kernel   string // its folder
	dir      string // for the files of this run
	workDir  string
	writable []string
}

func (g *guest) path(name string) string { return filepath.Join(g.dir, name) }

// runGuest returns the program's exit status.
func runGuest(ctx context.Context, o *options, std streams) (status int, err error) {
	g := &guest{options: o}
	if err := g.findPaths(); err != nil {
		return 0, err
	}
	g.machine, err = gpustub.New(gpustub.Config{
		Target: o.target, GPUs: o.gpus, SmallBAR: o.bar == "small", Atomics: o.atomics == "on", XGMI: o.peer == "xgmi", Output: std.err,
	})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, g.machine.Close()) }()
	if err := g.fetch(ctx, std); err != nil {
		return 0, err
	}
	if g.dir, err = os.MkdirTemp("", "gpuvm"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(g.dir)
	if err := g.writeInitrd(ctx); err != nil {
		return 0, err
	}

	if o.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, o.timeout, fmt.Errorf("-timeout %v: %w", o.timeout, context.DeadlineExceeded))
		defer cancel()
	}
	if err := g.runQEMU(ctx, std); err != nil {
		return 0, err
	}
	return g.outcome()
}

func (g *guest) findPaths() error {
	program, err := exec.LookPath(g.command[0])
	if err != nil {
		return err
	}
	if g.command[0], err = filepath.Abs(program); err != nil {
		return err
	}
	if g.workDir, err = os.Getwd(); err != nil {
		return err
	}
	g.writable, err = writableFolders(g.workDir, os.TempDir())
	return err
}

func (g *guest) fetch(ctx context.Context, std streams) error {
	cache, err := debian.UserCache(std.err)
	if err != nil {
		return err
	}
	if g.tools, err = cache.Tools(ctx); err != nil {
		return err
	}
	g.kernel, err = cache.Kernel(ctx, g.options.kernel)
	return err
}

func (g *guest) consolePath() string {
	if g.log != "" {
		return g.log
	}
	return g.path("console")
}

// outcome returns the program's exit status, unless something else has gone wrong.
func (g *guest) outcome() (int, error) {
	console, err := os.ReadFile(g.consolePath())
	if err != nil {
		return 0, err
	}
	if err := kernelTrouble(string(console)); err != nil {
		return 0, err
	}
	text, err := os.ReadFile(g.path("status"))
	if err != nil {
		return 0, err
	}
	status, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return 0, fmt.Errorf("the guest stopped before its program ended:\n%s", lastLines(string(console)))
	}
	if g.machine.Violated() {
		return 0, fmt.Errorf("the program broke a rule of the hardware, and ended with the status %d", status)
	}
	return status, nil
}
