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
	"strconv"
	"strings"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/debian"
	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/hiplib"
	"github.com/rocgo/rocgo/kfd/sim"
)

var soname = hiplib.Name(7)

// A bench is a device and the programs that have been built for it.
type bench struct {
	options
	root string // of the repository
	dir  string // of what is built

	device    hipapi.Properties
	simulated bool
	amd, c    side
	goAPI     side
}

// A side is a worker, and the runtime that it uses.
type side struct {
	name        string
	program     string
	environment []string
	// loader starts the program, if this machine's C library may be too old for the runtime.
	loader []string
	// shipped is the file that a user has to have, or the directory of which the worker loads some.
	shipped string
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) describeDevice() error {
	_, err := sim.Lookup(b.driver)
	b.simulated = err == nil
	rt, err := hipapi.Open(hipapi.WithDriver(b.driver))
	if errors.Is(err, hipapi.ErrNoDevice) {
		return fmt.Errorf("%w; to use the simulator, add -driver 'sim://gfx942?lag=0'", err)
	} else if err != nil {
		return err
	}
	b.device, err = rt.DefaultDevice().Properties()
	return errors.Join(err, rt.Close())
}

func (b *bench) buildGo(ctx context.Context) error {
	b.goAPI = side{name: "the Go API", program: b.path("goworker"), environment: []string{"ROCGO_DRIVER=" + b.driver}, shipped: b.path("saxpy")}
	return errors.Join(
		b.command(ctx, "CGO_ENABLED=0", "go", "build", "-o", b.goAPI.program, "./cmd/hipbench/internal/goworker"),
		b.buildSaxpy(ctx))
}

// buildSaxpy builds the example as it would be shipped: stripped, as AMD's libraries
// are, and without the simulator.
func (b *bench) buildSaxpy(ctx context.Context) error {
	example := filepath.Join(b.root, "docs/examples/saxpy")
	source, err1 := os.ReadFile(filepath.Join(example, "main.go"))
	bundle, err2 := os.ReadFile(filepath.Join(example, "saxpy.co"))
	source = regexp.MustCompile(`_ ".*/kfd/sim"`).ReplaceAll(source, nil)
	if err := errors.Join(err1, err2, os.WriteFile(b.path("main.go"), source, 0o600), os.WriteFile(b.path("saxpy.co"), bundle, 0o600)); err != nil {
		return err
	}
	return b.command(ctx, "CGO_ENABLED=0", "go", "build", "-ldflags=-s", "-o", b.goAPI.shipped, b.path("main.go"))
}

// findAMD takes Debian's HIP 7 unless the user has named another.
func (b *bench) findAMD(ctx context.Context) (dir string, loader []string, err error) {
	if b.options.amd != "" {
		dir, err = filepath.Abs(filepath.Join(b.options.amd, "lib"))
		if _, missing := os.Stat(filepath.Join(dir, soname)); missing != nil {
			err = fmt.Errorf("AMD's HIP: %w; leave -amd out to fetch Debian's", missing)
		}
		return dir, nil, err
	}
	cache, err := debian.UserCache(os.Stderr)
	if err != nil {
		return "", nil, err
	}
	root, err := cache.Root(ctx, debian.RocBLAS)
	dir = filepath.Join(root, "usr/lib/x86_64-linux-gnu")
	return dir, []string{filepath.Join(dir, "ld-linux-x86-64.so.2")}, err
}

// buildC makes one worker, to which LD_LIBRARY_PATH gives either library.
func (b *bench) buildC(ctx context.Context) error {
	amdDir, loader, err := b.findAMD(ctx)
	if err != nil {
		return err
	}
	driver, worker, ours := "ROCGO_DRIVER="+b.driver, b.path("cworker"), b.path("lib")
	b.c = side{"the C library", worker, []string{driver, "LD_LIBRARY_PATH=" + ours}, nil, ours}
	b.amd = side{"AMD's HIP", worker, []string{driver, "LD_LIBRARY_PATH=" + amdDir, "TMPDIR=" + b.dir}, loader, amdDir}
	if err := hiplib.Build(ctx, ours); err != nil {
		return err
	}
	commands := [][]string{{"gcc", "-O2", "-Wall", "-o", worker, "cmd/hipbench/internal/cworker/worker.c", filepath.Join(ours, soname)}}
	if b.simulated {
		preload := b.path("libkfdsim.so")
		b.amd.environment = append(b.amd.environment, "LD_PRELOAD="+preload)
		commands = append(commands, []string{"go", "build", "-buildmode=c-shared", "-o", preload, "./cmd/libkfdsim"})
	}
	for _, command := range commands {
		if err := b.command(ctx, "CGO_ENABLED=1", command...); err != nil {
			return err
		}
	}
	return nil
}

func findRoot(ctx context.Context) (string, error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/rocgo/rocgo").Output()
	if err != nil {
		return "", fmt.Errorf("finding the repository, inside which this command must run: %w", err)
	}
	return string(bytes.TrimSpace(root)), nil
}

// command runs one in the repository's root, with one more variable.
func (b *bench) command(ctx context.Context, variable string, command ...string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Env = b.root, append(os.Environ(), variable)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, output)
	}
	return nil
}

// codeObject returns the path of a module for an operation. Its kernels take four
// arguments and do nothing.
func (b *bench) codeObject(ctx context.Context, operation string) (string, error) {
	kernels := 1
	if count, ok := strings.CutPrefix(operation, "kernels="); ok {
		kernels, _ = strconv.Atoi(count)
	}
	path := b.path(fmt.Sprintf("idle%d.co", kernels))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	source := []byte("#include \"rocgo.h\"\n")
	for i := range kernels {
		source = fmt.Appendf(source, "extern \"C\" __global__ void idle%d(int, float, float *, float *) {}\n", i)
	}
	object, err := gpucc.Object(ctx, gpucc.Source{Name: "idle.hip", Text: source}, b.device.Arch)
	if err != nil {
		return "", err
	}
	return path, os.WriteFile(path, object, 0o600)
}
