package testenv

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const childVariable = "ROCGO_TEST_CHILD"

// InChild reports whether this is the process that the test should run in. In any other
// it runs the test in a child, with these variables too, and passes on the result.
//
// The driver keeps its state for as long as a process lives, a page fault costs a
// process its GPU, and some measurements need a process to themselves.
func InChild(t *testing.T, variables ...string) bool {
	t.Helper()
	return InPreparedChild(t, func(child *exec.Cmd) { child.Env = append(child.Env, variables...) })
}

// InPreparedChild is [InChild] for a child that needs more than variables.
func InPreparedChild(t *testing.T, prepare func(child *exec.Cmd)) bool {
	t.Helper()
	if os.Getenv(childVariable) == t.Name() {
		return true
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	ownFlags := slices.DeleteFunc(slices.Clone(os.Args[1:]), func(arg string) bool {
		return strings.HasPrefix(arg, "-test.") || !strings.HasPrefix(arg, "-")
	})
	child := exec.CommandContext(t.Context(), self, append(ownFlags, "-test.v", "-test.timeout=5m", "-test.run="+pattern)...)
	// The race detector would otherwise pause for a second before each exit.
	child.Env = append(os.Environ(), childVariable+"="+t.Name(), "GORACE=atexit_sleep_ms=0")
	prepare(child)
	out, err := child.CombinedOutput()
	switch {
	case err == nil && strings.Contains(string(out), "--- SKIP: "+t.Name()+" "):
		t.Skipf("%s", out)
	case err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()+" "):
		t.Fatalf("the child process failed (%v):\n%s", err, out)
	}
	return false
}
