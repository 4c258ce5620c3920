// Package gpucc compiles GPU code with clang, for command gpucc and for tests.
// The same source, options and clang give the same bytes on every machine.
package gpucc

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rocgo/rocgo/include"
)

// A Source is one file of HIP, which may include "rocgo.h" or the headers of an installed HIP, or of assembly.
type Source struct {
	Name string // ends in ".s" for assembly
	Text []byte
}

// A Compression says how a bundle is stored.
type Compression bool

// The ways to store a bundle.
const (
	Plain Compression = false
	Zstd  Compression = true
)

// Object compiles and links src into a raw code object for a target ID, such as
// "gfx90a:xnack-". The flags go to clang after the defaults, which include -O2.
func Object(ctx context.Context, src Source, target string, flags ...string) ([]byte, error) {
	b := &build{flags: flags}
	return b.result(func(output string) error {
		if err := b.place(src); err != nil {
			return err
		}
		return b.compile(ctx, target, output)
	})
}

// Bundle is like [Object] for several targets, and returns an offload bundle.
func Bundle(ctx context.Context, src Source, targets []string, compression Compression, flags ...string) ([]byte, error) {
	b := &build{flags: flags}
	return b.result(func(output string) error {
		if err := b.place(src); err != nil {
			return err
		}
		return b.bundle(ctx, targets, compression, output)
	})
}

// BundleFile is like [Bundle] for a file, which may include its neighbours. Its
// path and those in the flags start from dir. Warnings are what clang printed,
// once for all targets that agree.
func BundleFile(ctx context.Context, dir, path string, targets []string, compression Compression, flags ...string) (bundle []byte, warnings []string, err error) {
	b := &build{dir: dir, source: path, flags: flags}
	bundle, err = b.result(func(output string) error { return b.bundle(ctx, targets, compression, output) })
	return bundle, b.warnings, err
}

// DebugFile is like [BundleFile] for one raw code object, with the types of its kernels' parameters.
func DebugFile(ctx context.Context, dir, path, target string, flags ...string) ([]byte, error) {
	b := &build{dir: dir, source: path, flags: slices.Concat(flags, []string{"-g", "-fstandalone-debug"})}
	return b.result(func(output string) error { return b.compile(ctx, target, output) })
}

// A build is the compiling of one source.
type build struct {
	dir, source string // where clang runs, and what it compiles
	flags       []string

	clang    string
	scratch  string // has the headers, and all that clang writes
	warnings []string
	library  []string // the flags that choose between rocgo.h and an installed HIP; nil until the first compile
}

// result prepares the tools, and returns the file that produce writes.
func (b *build) result(produce func(output string) error) (_ []byte, err error) {
	if b.clang, err = findClang(); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "gpucc")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	if b.scratch, err = filepath.Abs(scratch); err != nil {
		return nil, err
	}
	if err := os.CopyFS(b.headers(), include.Headers()); err != nil {
		return nil, err
	}
	output := filepath.Join(b.scratch, "output")
	if err := produce(output); err != nil {
		return nil, err
	}
	return os.ReadFile(output)
}

func (b *build) headers() string { return filepath.Join(b.scratch, "include") }

// place makes a file of src. It keeps only the last part of the name, so that no
// path of this machine reaches the output.
func (b *build) place(src Source) error {
	b.dir, b.source = b.scratch, "./"+filepath.Base(src.Name)
	return os.WriteFile(filepath.Join(b.dir, b.source), src.Text, 0o600)
}

func (b *build) bundle(ctx context.Context, targets []string, compression Compression, output string) error {
	bundler, err := findBundler(b.clang)
	if err != nil {
		return err
	}
	// The bundler insists on a host entry. This one is empty and the same on every host.
	ids := []string{"host-x86_64-unknown-linux-gnu"}
	args := []string{"-type=o", "-bundle-align=8", "-output=" + output, "-input=" + os.DevNull}
	for i, target := range targets {
		object := filepath.Join(b.scratch, fmt.Sprintf("%d.hsaco", i))
		if err := b.compile(ctx, target, object); err != nil {
			return err
		}
		ids = append(ids, "hipv4-amdgcn-amd-amdhsa--"+target)
		args = append(args, "-input="+object)
	}
	if compression == Zstd {
		args = append(args, "-compress", "-compression-level=19")
	}
	return b.run(ctx, bundler, append(args, "-targets="+strings.Join(ids, ",")))
}

func (b *build) compile(ctx context.Context, target, output string) error {
	language := []string{"--target=amdgcn-amd-amdhsa", "-mcpu=" + target, "-x", "assembler"}
	if filepath.Ext(b.source) != ".s" {
		if err := b.chooseLibrary(ctx, target); err != nil {
			return err
		}
		language = slices.Concat(b.hipFlags(target), b.library)
	}
	if err := b.run(ctx, b.clang, slices.Concat(language, b.flags, []string{b.source, "-o", output})); err != nil {
		return fmt.Errorf("compiling %s for %s: %w", filepath.Clean(b.source), target, err)
	}
	if err := checkCodeObject(output); err != nil {
		return fmt.Errorf("compiling %s for %s: %w", filepath.Clean(b.source), target, err)
	}
	return nil
}

func (b *build) hipFlags(target string) []string {
	return []string{
		"-x", "hip", "-std=c++17", "--offload-device-only", "--no-gpu-bundle-output", "--offload-arch=" + target,
		"-fuse-cuid=none", "-fno-ident", "-O2", "-Wall",
		"-I", b.headers(), "-ffile-prefix-map=" + b.scratch + "=.", "-fdebug-compilation-dir=.",
		"-fno-caret-diagnostics", // or each warning ends in a count that names the target
	}
}

// checkCodeObject notices a flag that has stopped clang early.
func checkCodeObject(path string) error {
	file, err := elf.Open(path)
	if err == nil {
		defer file.Close()
	}
	if err != nil || file.Type != elf.ET_DYN {
		return errors.New("clang has written no code object; leave out flags that stop it early, such as -S, -E, -emit-llvm or -fgpu-rdc")
	}
	return nil
}

func (b *build) run(ctx context.Context, program string, args []string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = b.dir
	output, err := cmd.CombinedOutput()
	text := string(bytes.TrimSpace(output))
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(program), err, text)
	}
	if text != "" && !slices.Contains(b.warnings, text) {
		b.warnings = append(b.warnings, text)
	}
	return nil
}
