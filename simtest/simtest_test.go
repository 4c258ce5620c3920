package simtest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/simtest"
)

// A recorder is a test whose errors are kept.
type recorder struct {
	testing.TB
	errors   []string
	cleanups []func()
}

func (r *recorder) Error(args ...any) { r.errors = append(r.errors, fmt.Sprint(args...)) }
func (r *recorder) Cleanup(f func())  { r.cleanups = append(r.cleanups, f) }

func errorsOfALeak(t *testing.T, uri string) string {
	r := &recorder{TB: t}
	if _, err := simtest.Device(r, uri).Malloc(24); err != nil {
		t.Fatal(err)
	}
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	return strings.Join(r.errors, "\n")
}

func TestAViolationFailsTheTest(t *testing.T) {
	t.Setenv("ROCGO_TEST_DRIVER", "")
	for uri, want := range map[string]bool{"sim": true, "SIM://gfx1100? gpus=2\r\n": true, "sim://?Check=all,-leaks": false} {
		if got := errorsOfALeak(t, uri); strings.Contains(got, "leak: an allocation of 24 bytes") != want || !want && got != "" {
			t.Errorf("%q gives %q", uri, got)
		}
	}
}

func TestTheVariableReplacesTheURI(t *testing.T) {
	t.Setenv("ROCGO_TEST_DRIVER", "sim://gfx1201")
	if uri := simtest.Machine(t, simtest.Device(t, "sim://gfx942")).URI(); !strings.HasPrefix(uri, "sim://gfx1201?check=all&count=on") {
		t.Errorf("the machine is %s", uri)
	}
}
