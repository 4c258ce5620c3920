// Gpucc compiles a file of HIP kernels with plain clang, into a bundle that
// hipapi's Device.LoadModule takes. It brings rocgo.h with it, which needs no ROCm. For a
// source that includes HIP's own headers it finds an installed HIP, or the one in ROCM_PATH.
//
//	//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -go square.hip
//
// Usage:
//
//	gpucc [-go] [-o FILE] [-targets LIST] [-zstd] SOURCE [clang flags]
//
// The flags are:
//
//	-go
//		Also write a Go file beside the bundle, such as square_hip.go, which embeds
//		it and has a typed function for each kernel.
//	-o FILE
//		The bundle to write. By default it is SOURCE with the extension .co.
//	-targets LIST
//		Target IDs with commas between them, such as gfx1100,gfx90a:xnack-.
//		The default, "portable", stands for the fewest that cover every
//		supported GPU, and "simulated" for the simulator's processors.
//	-zstd
//		Compress the bundle.
//
// Whatever follows SOURCE goes to clang, after -std=c++17 -O2 -Wall. A SOURCE that
// ends in .s is assembly.
//
// It runs clang-22 from the PATH, or else clang, with their lld and
// clang-offload-bundler. The exit status is 1 on failure, and 2 for a wrong
// command line.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/rocgo/rocgo/cmd/gpucc/internal/bindings"
	"github.com/rocgo/rocgo/internal/gpucc"
)

func main() {
	// An interrupt stops clang, so that the temporary files are removed.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	status := run(ctx, os.Args[1:], os.Stderr)
	stop()
	os.Exit(status)
}

func run(ctx context.Context, args []string, stderr io.Writer) (status int) {
	j, err := parseJob(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		writeUsage(stderr)
		return 0
	case err != nil:
		fmt.Fprintln(stderr, "gpucc:", err)
		writeUsage(stderr)
		return 2
	}
	if err := j.write(ctx, stderr); err != nil {
		fmt.Fprintln(stderr, "gpucc:", err)
		return 1
	}
	return 0
}

func (j job) write(ctx context.Context, stderr io.Writer) error {
	source, err := os.Stat(j.source)
	if err != nil {
		return err
	}
	if output, err := os.Stat(j.output); err == nil && os.SameFile(source, output) {
		return fmt.Errorf("the output would replace the source, %s: choose another with -o", j.source)
	}
	bundle, warnings, err := j.compile(ctx, ".")
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		fmt.Fprintln(stderr, warning)
	}
	if j.bind {
		text, err := j.bindings(ctx, ".")
		if err == nil {
			err = os.WriteFile(bindings.PathFor(j.source, j.output), text, 0o644)
		}
		if err != nil {
			return err
		}
	}
	return os.WriteFile(j.output, bundle, 0o644)
}

func (j job) bindings(ctx context.Context, dir string) ([]byte, error) {
	if filepath.Ext(j.source) == ".s" {
		return nil, errors.New("-go needs the types of HIP, which assembly lacks")
	}
	object, err := gpucc.DebugFile(ctx, dir, j.source, j.targets[0], j.clangFlags...)
	if err != nil {
		return nil, err
	}
	output := j.output
	if !filepath.IsAbs(output) {
		output = filepath.Join(dir, output)
	}
	return bindings.Generate(j.source, output, object)
}

func (j job) compile(ctx context.Context, dir string) (bundle []byte, warnings []string, err error) {
	return gpucc.BundleFile(ctx, dir, j.source, j.targets, gpucc.Compression(j.compress), j.clangFlags...)
}
