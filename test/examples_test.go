package test

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// Each program in docs/examples checks its own results, and says so.
func TestLongExamples(t *testing.T) {
	testenv.Long(t)
	sources, bin := value(filepath.Glob("../docs/examples/*/main.go")), t.TempDir()
	if len(sources) == 0 {
		t.Fatal("found no examples")
	}
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s", "-o", bin, "../docs/examples/...").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, source := range sources {
		// Reading the directory also makes a change to it void the cached result.
		value(os.ReadDir(filepath.Dir(source)))
		name := filepath.Base(filepath.Dir(source))
		t.Run(name, func(t *testing.T) {
			program := filepath.Join(bin, name)
			eachTarget(t, func(t *testing.T, target string) { runExample(t, program, target, url.Values{"check": {"all"}}) })
			if rig.Simulated() {
				// The lag makes short deadlines pass, and shows memory that is reused too early.
				t.Run("two slow GPUs", func(t *testing.T) {
					runExample(t, program, "gfx1100", url.Values{"gpus": {"2"}, "lag": {"5ms"}, "check": {"all"}})
				})
			}
		})
	}
}

func runExample(t *testing.T, program, target string, options url.Values) {
	uri, log := rig.Driver(), filepath.Join(t.TempDir(), "log")
	if rig.Simulated() {
		options.Set("log", log)
		uri = rig.SimURI(t, target+"?"+options.Encode())
	}
	cmd := exec.CommandContext(t.Context(), program)
	cmd.Env = append(os.Environ(), "ROCGO_DRIVER="+uri)
	if out, err := cmd.CombinedOutput(); err != nil || !strings.HasSuffix(string(out), " are right\n") {
		t.Fatalf("the program ended with %v:\n%s", err, out)
	}
	if rig.Simulated() {
		for _, line := range regexp.MustCompile(`(?m)^violation .*`).FindAll(value(os.ReadFile(log)), -1) {
			t.Errorf("%s", line)
		}
	}
}
