// Package testenv decides which tests can run on this machine.
//
// A test that needs more than Go skips without it and says how to get it. In CI
// the same skip is a failure, so that a missing tool cannot hide a test.
package testenv

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// LongVariable names the environment variable that turns the long tests on.
const LongVariable = "ROCGO_TEST_LONG"

// Long skips a test that is too slow for a plain "go test", unless asked for.
// By convention the name of such a test starts with TestLong, which is how
// .ci/run selects them.
func Long(t testing.TB) {
	t.Helper()
	if os.Getenv(LongVariable) == "" {
		t.Skipf("a long test: set %s=1 to run it", LongVariable)
	}
}

// Exhaustive reports whether tests take all their variants, of which they otherwise
// take a sample that keeps CI short.
func Exhaustive() bool { return os.Getenv(LongVariable) == "all" }

// Missing ends a test that lacks something, and tells how to get it.
func Missing(t testing.TB, what, howToGet string) {
	t.Helper()
	if os.Getenv("CI") != "" && os.Getenv(LongVariable) != "" {
		t.Fatalf("%s is missing, and CI must have it: %s", what, howToGet)
	}
	t.Skipf("%s is missing: %s", what, howToGet)
}

// Tool returns the path of a program that a Debian package provides. Only long
// tests use tools.
func Tool(t testing.TB, program, debianPackage string) string {
	t.Helper()
	Long(t)
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, program, "apt-get install "+debianPackage)
	}
	return path
}

// AMDHIP returns the directory that has AMD's lib/libamdhip64.so, for a long test.
func AMDHIP(t testing.TB) string {
	t.Helper()
	Long(t)
	const variable = "ROCGO_TEST_AMD_HIP"
	dir := os.Getenv(variable)
	if _, err := os.Stat(filepath.Join(dir, "lib", "libamdhip64.so")); err != nil || dir == "" {
		Missing(t, "AMD's HIP 6.3.3",
			"micromamba create -p DIR -c conda-forge hip-runtime-amd=6.3.3 rocr-runtime=6.3.3, and set "+variable+"=DIR")
	}
	return dir
}

// AMDHIPTargets are the simulator's targets on which that release of AMD's HIP starts.
var AMDHIPTargets = []string{"gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"}

// SeedRapid makes package rapid's tests the same on every run, unless -rapid.seed
// chooses other cases.
func SeedRapid(t testing.TB) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
}

// Root returns the directory that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			Missing(t, "the source tree", "run the test in its package's folder of a checkout")
		}
		dir = parent
	}
}
