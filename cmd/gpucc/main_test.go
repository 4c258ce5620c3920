package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rocgo/rocgo/internal/gpucc"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// enterProject changes to a directory that is in no Go module.
func enterProject(t *testing.T) {
	t.Chdir(t.TempDir())
	err := os.CopyFS(".", fstest.MapFS{
		"src/k.hip": {Data: []byte(`#include "rocgo_image.h"
			#include "beside.h"
			#include "far.h"
			extern "C" __global__ void NAME(int *x) { int idle; *x = BESIDE + FAR; }`)},
		"src/beside.h": {Data: []byte("#define BESIDE 1")},
		"lib/far.h":    {Data: []byte("#define FAR 2")},
		"old.co":       {Data: []byte("old")},
	})
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, line string, status int, text string) (output string) {
	t.Helper()
	var stderr strings.Builder
	if got := run(t.Context(), strings.Fields(line), &stderr); got != status || !strings.Contains(stderr.String(), text) {
		t.Errorf("gpucc %s: status %d, and\n%swant %d and %q", line, got, &stderr, status, text)
	}
	return stderr.String()
}

func TestRefusals(t *testing.T) {
	enterProject(t)
	t.Setenv("PATH", t.TempDir())
	expect(t, "-h", 0, "-targets list")
	expect(t, "", 2, "no source file")
	expect(t, "-O2 src/k.hip", 2, "not defined: -O2")
	expect(t, "src/k.hip -o k.co", 2, "-o must come before")
	expect(t, "src/k.hip --targets=gfx942", 2, "--targets must come before")
	expect(t, "-targets gfx942,mi300 src/k.hip", 2, `"mi300" is not`)
	expect(t, "absent.hip", 1, "absent.hip")
	expect(t, "old.co", 1, "would replace the source")
	expect(t, "src/k.hip", 1, "apt-get install clang-22")
}

func TestLongCompilesInAnyDirectory(t *testing.T) {
	gpucc.Require(t)
	enterProject(t)
	const line = "-targets gfx90a,gfx1100 src/k.hip -I lib -DNAME=chosen -g"
	if output := expect(t, line, 0, "src/k.hip:4"); strings.Count(output, "unused variable") != 1 {
		t.Errorf("the warning does not come once:\n%s", output)
	}
	bundle := must(os.ReadFile("src/k.co"))
	for _, want := range []string{"amdhsa--gfx90a", "amdhsa--gfx1100", "chosen.kd"} {
		if !bytes.Contains(bundle, []byte(want)) {
			t.Errorf("the bundle lacks %s", want)
		}
	}

	// The same bytes, although debug information names the headers, and these are elsewhere now.
	bin := t.TempDir()
	if err := os.Symlink(must(exec.LookPath(gpucc.Clang)), filepath.Join(bin, "clang")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin)
	expect(t, "-o again.co "+line, 0, "")
	if !bytes.Equal(must(os.ReadFile("again.co")), bundle) {
		t.Error("clang under its plain name gives other bytes")
	}
}

func TestLongFailureKeepsTheOutput(t *testing.T) {
	gpucc.Require(t)
	enterProject(t)
	expect(t, "-o old.co src/k.hip", 1, "'far.h' file not found")
	expect(t, "-o old.co -targets gfx1 src/k.hip -I lib", 1, "for gfx1:")
	if got := must(os.ReadFile("old.co")); string(got) != "old" {
		t.Errorf("the output is now %q", got)
	}
}

func TestLongFlagsThatLeaveNoCodeObject(t *testing.T) {
	gpucc.Require(t)
	enterProject(t)
	for _, flag := range []string{"-S", "-E", "-emit-llvm"} {
		expect(t, "-o old.co -targets gfx90a src/k.hip -I lib -w "+flag, 1, "for gfx90a:")
	}
	if got := must(os.ReadFile("old.co")); string(got) != "old" {
		t.Errorf("the output is now %q", got)
	}
}

func TestLongMissingHIPNamesItsPackages(t *testing.T) {
	gpucc.Require(t)
	enterProject(t)
	write(t, "src/usual.hip", "#include <vector>\r\n# include \"hip/hip_runtime.h\"\r\n#ifndef HIP_VERSION\r\n#error\r\n#endif\r\n")
	t.Setenv("ROCM_PATH", " rocm\r\n")
	t.Setenv("HIP_DEVICE_LIB_PATH", "")
	t.Setenv("CONDA_PREFIX", "")
	expect(t, "src/usual.hip", 1, "install Debian's libamdhip64-dev")
	write(t, "rocm/include/hip/hip_runtime.h", "")
	expect(t, "src/usual.hip", 1, "rocm-device-libs")
}

func TestLongBindingsFitTheirPackage(t *testing.T) {
	gpucc.Require(t)
	enterProject(t)
	const line = "-go -targets gfx90a src/k.hip -I lib -w -DNAME=chosen"
	write(t, "src/own.go", "package mine\r\nfunc Chosen() {}\r\n")
	expect(t, line, 0, "")
	expect(t, line, 0, "")
	if text := string(must(os.ReadFile("src/k_hip.go"))); !strings.Contains(text, "package mine\n") || !strings.Contains(text, "func LaunchChosen(") {
		t.Errorf("the file is\n%s", text)
	}
	write(t, "src/k_hip.go", "package mine\n")
	expect(t, line, 1, "is not gpucc's")
}
