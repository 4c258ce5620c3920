package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/rocgo/rocgo/internal/debian"
)

// Build runs "go build" or "go test -c" without cgo in the module's root, and returns
// the program. Flags come before the package.
func Build(t testing.TB, verb string, args ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), filepath.Base(args[len(args)-1]))
	command := []string{verb, "-o", program}
	if verb == "test" {
		command = append(command, "-c", "-vet=off")
	}
	cmd := exec.CommandContext(t.Context(), "go", append(command, args...)...)
	cmd.Dir, cmd.Env = Root(t), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

// Debian is for a long test that fetches from Debian's archive.
func Debian(t testing.TB) debian.Cache {
	t.Helper()
	Tool(t, "apt-get", "apt")
	cache, err := debian.UserCache(os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	return cache
}

// GPUVM builds cmd/gpuvm for a long test.
func GPUVM(t testing.TB) string {
	t.Helper()
	Debian(t)
	if runtime.GOARCH != "amd64" {
		t.Skip("gpuvm needs an amd64 machine")
	}
	return Build(t, "build", "./cmd/gpuvm")
}
