// Release builds the archives of hipinfo and of the C library, and their checksums.
//
//	go run ./internal/release [-o DIR] VERSION
//
// The same source, VERSION and version of Go give the same bytes on every machine. The C library is
// for this machine's processor alone, and also depends on its C compiler.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/rocgo/rocgo/internal/hiplib"
)

const hipinfo = "github.com/rocgo/rocgo/cmd/hipinfo"

var (
	architectures = []string{"amd64", "arm64"}
	versionForm   = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)
)

func main() {
	dir := flag.String("o", "dist", "the `directory` to write to")
	flag.Parse()
	if flag.NArg() != 1 || !versionForm.MatchString(flag.Arg(0)) {
		fmt.Fprintln(os.Stderr, "usage: release [-o DIR] VERSION, with a version such as v0.1.0")
		os.Exit(2)
	}
	if err := release(*dir, flag.Arg(0)); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func release(dir, version string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	archives := map[string][]file{}
	var err error
	for _, arch := range architectures {
		if archives[fmt.Sprintf("hipinfo-%s-linux-%s", version, arch)], err = contents(arch, version); err != nil {
			return err
		}
	}
	if archives[fmt.Sprintf("hiplib-%s-linux-%s", version, runtime.GOARCH)], err = libraryContents(); err != nil {
		return err
	}
	var sums []byte
	for _, name := range slices.Sorted(maps.Keys(archives)) {
		archive, err := pack(name, archives[name])
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name+".tar.gz"), archive, 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s.tar.gz\n", sha256.Sum256(archive), name)
	}
	return os.WriteFile(filepath.Join(dir, "SHA256SUMS"), sums, 0o644)
}

func contents(arch, version string) ([]file, error) {
	binary, err := build(arch, version)
	if err != nil {
		return nil, err
	}
	files, err := licences(hipinfo, settings(arch))
	return append(files, file{name: "hipinfo", mode: 0o755, data: binary}), err
}

func libraryContents() ([]file, error) {
	dir, err := os.MkdirTemp("", "release")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	variables := append(settings(runtime.GOARCH), "CGO_ENABLED=1")
	if err := hiplib.Build(context.Background(), dir, variables...); err != nil {
		return nil, err
	}
	files, err := licences(hiplib.Package, variables)
	for _, name := range hiplib.Files() {
		data, readErr := os.ReadFile(filepath.Join(dir, name))
		files, err = append(files, file{name: name, mode: 0o755, data: data}), errors.Join(err, readErr)
	}
	return append(files, file{name: hiplib.Link, mode: 0o777, linkTo: hiplib.Newest()}), err
}

func build(arch, version string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "release")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "hipinfo")
	if _, err := runGo(settings(arch), "build", "-ldflags=-s -X main.releaseVersion="+version, "-o", binary, hipinfo); err != nil {
		return nil, err
	}
	return os.ReadFile(binary)
}

// settings overrides those by which builds differ between machines.
func settings(arch string) []string {
	return []string{"GOOS=linux", "GOARCH=" + arch, "GOAMD64=v1", "GOARM64=v8.0", "CGO_ENABLED=0",
		"GOFLAGS=-trimpath -buildvcs=false", "GOWORK=off", "GOFIPS140=off", "GOEXPERIMENT="}
}

func runGo(variables []string, args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), variables...)
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, exit.Stderr)
	}
	return output, err
}
