package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/testenv"
)

func TestWritableFolders(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	at := func(name string) string { return filepath.Join(dir, name) }
	for _, err := range []error{os.MkdirAll(at("a/b"), 0o700), os.Mkdir(at("ab"), 0o700), os.Symlink("a", at("link"))} {
		if err != nil {
			t.Fatal(err)
		}
	}
	got, err := writableFolders(at("a/b"), at("ab"), at("link"), "/")
	if want := []string{at("a") + "/", at("ab") + "/"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestMissingProgramStartsNothing(t *testing.T) {
	var stderr strings.Builder
	if status := run(t.Context(), []string{"./nonesuch"}, streams{err: &stderr}); status != exitFailure || !strings.Contains(stderr.String(), "nonesuch") {
		t.Errorf("status %d: %s", status, &stderr)
	}
}

func runInGuest(t *testing.T, input string, args ...string) (status int, stdout, stderr string) {
	testenv.Debian(t)
	var out, errs strings.Builder
	status = run(t.Context(), args, streams{strings.NewReader(input), &out, &errs})
	return status, out.String(), errs.String()
}

func TestLongProgramRunsAsOnTheHost(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a folder, with 'quotes'")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	t.Setenv("ODD", "a 'b'\n$c")
	const script = `cat; printf '[%s]' "$ODD" "$@"; echo saved >file; ls /dev/dri >/dev/stderr; touch /usr/new; sleep 1000 & exit 3`
	input := strings.Repeat("line\r\n", 100_000)
	status, stdout, stderr := runInGuest(t, input, "-timeout", "10m", "sh", "-c", script, "sh", "", "x y")
	if want := input + "[a 'b'\n$c][][x y]"; status != 3 || stdout != want {
		t.Errorf("status %d, and %d bytes that end in %q", status, len(stdout), stdout[max(len(stdout)-40, 0):])
	}
	if !strings.Contains(stderr, "renderD128") || !strings.Contains(stderr, "Read-only file system") {
		t.Errorf("standard error has %q", stderr)
	}
	if saved, err := os.ReadFile("file"); string(saved) != "saved\n" {
		t.Errorf("the file has %q: %v", saved, err)
	}
}

func TestLongCrashOfTheKernelFailsTheRun(t *testing.T) {
	status, _, stderr := runInGuest(t, "", "-gpus", "0", "-timeout", "10m", "sh", "-c", "echo c >/proc/sysrq-trigger")
	if status != exitFailure || !strings.Contains(stderr, "sysrq triggered crash") {
		t.Errorf("status %d: %s", status, stderr)
	}
}

func TestLongTimeout(t *testing.T) {
	if status, _, stderr := runInGuest(t, "", "-timeout", "1s", "sleep", "1000"); status != exitTimeout || !strings.Contains(stderr, "-timeout 1s") {
		t.Errorf("status %d: %s", status, stderr)
	}
}
