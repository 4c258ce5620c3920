package clib

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rocgo/rocgo/internal/debian"
	"github.com/rocgo/rocgo/internal/hiplib"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/cprogram"
)

// ourDir returns the folder that cmd/hiplib writes.
func ourDir(t *testing.T) string {
	t.Helper()
	return cprogram.Build(t, "hiplib", func(output string) *exec.Cmd { return exec.Command("go", "run", "./cmd/hiplib", "-o", output) })
}

func eachVersion(t *testing.T, test func(t *testing.T, major int)) {
	for _, major := range hiplib.Majors {
		t.Run(fmt.Sprint("HIP", major), func(t *testing.T) { test(t, major) })
	}
}

// compile builds a file of testdata for a version.
func compile(t *testing.T, name string, major int) string {
	t.Helper()
	library := filepath.Join(ourDir(t), hiplib.Name(major))
	return cprogram.Build(t, fmt.Sprint(name, major), func(output string) *exec.Cmd {
		return exec.Command("gcc", "-Wall", "-Werror", "-Wno-missing-braces", "-pthread", "-I"+cprogram.Dir(), fmt.Sprint("-DHIP_MAJOR=", major),
			"-o", output, "test/clib/testdata/"+name+".c", library)
	})
}

// An amdRuntime is AMD's library of one version.
type amdRuntime struct {
	dir       string
	variables []string
	// loader starts its programs, if this machine's C library may be too old for it.
	loader []string
}

// amdRuntimeOf fetches HIP 7 from Debian the first time.
func amdRuntimeOf(t *testing.T, major int) amdRuntime {
	t.Helper()
	if major == 6 {
		dir := cprogram.AMDDir(t)
		return amdRuntime{dir: dir, variables: []string{"LD_LIBRARY_PATH=" + dir}}
	}
	root, err := testenv.Debian(t).Root(t.Context(), debian.RocBLAS)
	if err != nil {
		t.Fatal(err)
	}
	dir, links := filepath.Join(root, "usr/lib/x86_64-linux-gnu"), t.TempDir()
	if err := os.Symlink(filepath.Join(dir, hiplib.Name(major)), filepath.Join(links, hiplib.Link)); err != nil { // for hipGetProcAddress
		t.Fatal(err)
	}
	return amdRuntime{dir: dir, loader: []string{filepath.Join(dir, "ld-linux-x86-64.so.2")}, variables: []string{
		"LD_LIBRARY_PATH=" + dir + ":" + links,
		// Otherwise a pool reserves 32 MiB at a time, and waits for the stream to map them.
		"DEBUG_HIP_MEM_POOL_VMHEAP=0",
	}}
}
