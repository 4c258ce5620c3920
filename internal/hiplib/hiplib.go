// Package hiplib builds the C library, as files that stand in for AMD's HIP 6 and 7.
package hiplib

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// Package is the library's source.
	Package = "github.com/rocgo/rocgo/cmd/libamdhip64"
	// Core is the file with the runtime, which those with AMD's names find beside themselves.
	Core = "librocgo-hip.so"
	// Link is the name by which linkers and AMD's libhiprtc look for HIP. It leads to the newest version.
	Link = "libamdhip64.so"
)

// Majors has the versions of HIP.
var Majors = []int{6, 7}

// Name returns AMD's name for the file of a version.
func Name(major int) string { return fmt.Sprintf("%s.%d", Link, major) }

// Newest returns the name to which [Link] leads.
func Newest() string { return Name(slices.Max(Majors)) }

// Files returns the names of all but the link.
func Files() []string {
	names := []string{Core}
	for _, major := range Majors {
		names = append(names, Name(major))
	}
	return names
}

// Build writes the files to a folder, which it makes if need be. Each replaces any older one in one
// step, so running programs are not disturbed. The variables are added to those of the compilers.
func Build(ctx context.Context, dir string, variables ...string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	work, err := os.MkdirTemp(dir, ".hiplib")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if work, err = filepath.Abs(work); err != nil {
		return err
	}
	b := builder{work: work, environment: slices.Concat(os.Environ(), variables, []string{"CGO_ENABLED=1"})}
	if err := b.build(ctx); err != nil {
		return err
	}
	for _, name := range append(Files(), Link) {
		err = errors.Join(err, os.Rename(filepath.Join(work, name), filepath.Join(dir, name)))
	}
	return err
}

type builder struct {
	work        string
	environment []string
}

func (b builder) run(ctx context.Context, dir string, command ...string) (string, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, b.environment
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, exit.Stderr)
	}
	return strings.TrimSpace(string(output)), err
}

func (b builder) build(ctx context.Context) error {
	source, err := b.run(ctx, "", "go", "list", "-f", "{{.Dir}}", Package)
	if err != nil {
		return fmt.Errorf("the working folder must be in rocgo's repository, or in a module that requires it: %w", err)
	}
	cc, err := b.run(ctx, "", "go", "env", "CC")
	if err != nil {
		return err
	}
	compiler := strings.Fields(cmp.Or(cc, "gcc"))
	if _, err := exec.LookPath(compiler[0]); err != nil {
		return fmt.Errorf("a C compiler is needed, such as Debian's gcc: %w", err)
	}
	// The linker runs in the package's folder or another, so the script's path must be whole. Go's
	// build id would depend on that path.
	flags := fmt.Sprintf("-ldflags=-buildid= -extldflags '-Wl,-soname,%s \"-Wl,--version-script=%s\"'", Core, filepath.Join(source, "core.map"))
	if _, err := b.run(ctx, "", "go", "build", "-buildmode=c-shared", flags, "-o", filepath.Join(b.work, Core), Package); err != nil {
		return err
	}
	for _, major := range Majors {
		_, err := b.run(ctx, source, slices.Concat(compiler, []string{
			"-shared", "-fPIC", "-O2", "-DFRONT_ALONE", fmt.Sprint("-DHIP_MAJOR=", major), "-o", filepath.Join(b.work, Name(major)),
			"entries.c", "errors.c", "front.c", "lookup.c", "rtc.c", filepath.Join(b.work, Core), "-ldl",
			"-Wl,-soname," + Name(major) + ",--version-script=libamdhip64.map,-Bsymbolic,-rpath,$ORIGIN,-z,nodelete",
		})...)
		if err != nil {
			return err
		}
	}
	return os.Symlink(Newest(), filepath.Join(b.work, Link))
}
