package differential

import (
	"flag"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/hsa/codeobj"
	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/cprogram"
	"github.com/rocgo/rocgo/test/internal/rig"
)

var sideBySide = flag.Bool("side-by-side", false, "log each step's ioctls and packets, and every field, for both runtimes")

func TestMain(m *testing.M) { cprogram.Main(m) }

// runAMD runs the steps on AMD's HIP.
func runAMD(t *testing.T, variant, log string, code []byte) {
	program, object := cprogram.CompileForAMD(t, "test/differential/testdata/steps.c"), filepath.Join(t.TempDir(), "kernels.co")
	rig.Must(t, os.WriteFile(object, code, 0o600))
	cprogram.Run(t, cprogram.Preloaded(t, "sim://"+logTo(variant, log)), "", program, object, log).Output(t)
}

func logTo(variant, path string) string {
	separator := "?"
	if strings.Contains(variant, "?") {
		separator = "&"
	}
	return variant + separator + "log=" + url.QueryEscape(path)
}

var machines = append(slices.Clone(testenv.AMDHIPTargets), "gfx1100?bar=small&svm=off")

func TestLongFirmwareSeesTheSame(t *testing.T) {
	gpucc.Require(t)
	if !rig.Simulated() {
		t.Skip("this test reads the simulator's log")
	}
	testenv.AMDHIP(t)
	used, ran := map[*exception]bool{}, 0
	source, err := os.ReadFile("testdata/kernels.hip")
	rig.Must(t, err)
	for _, machine := range machines {
		t.Run(machine, func(t *testing.T) {
			target, _, _ := strings.Cut(machine, "?")
			code, err := gpucc.Object(t.Context(), gpucc.Source{Name: "kernels.hip", Text: source}, target)
			rig.Must(t, err)
			amdLog, ourLog := filepath.Join(t.TempDir(), "log"), filepath.Join(t.TempDir(), "log")
			runAMD(t, machine, amdLog, code)
			runOurs(t, logTo(machine, ourLog), ourLog, code)
			compare(t, target, code, readLog(t, amdLog), readLog(t, ourLog), used)
			ran++
		})
	}
	for i := range exceptions {
		if e := &exceptions[i]; !used[e] && ran == len(machines) {
			t.Errorf("nothing needs the exception %+v", *e)
		}
	}
}

func compare(t *testing.T, target string, code []byte, amdLog, ourLog []record, used map[*exception]bool) {
	steps, amdLines := outline(amdLog)
	ourSteps, ourLines := outline(ourLog)
	if !slices.Equal(steps, ourSteps) {
		t.Fatalf("the two programs take different steps:\n%q\n%q", steps, ourSteps)
	}
	if *sideBySide {
		for _, step := range steps {
			t.Logf("%s\n  AMD:  %s\n  ours: %s", step, amdLines[step], ourLines[step])
		}
	}

	file, err := codeobj.Parse(code)
	rig.Must(t, err)
	objects, err := file.Objects()
	rig.Must(t, err)
	amd, ours := observe(t, amdLog, objects[0]), observe(t, ourLog, objects[0])
	all, equal := maps.Clone(amd), 0
	maps.Copy(all, ours)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		a, b := amd.text(key), ours.text(key)
		if *sideBySide {
			t.Logf("%s: AMD %s, ours %s", key, a, b)
		}
		if a == b {
			equal++
		} else if e := excuse(target, key, a, b); e != nil {
			used[e] = true
		} else {
			t.Errorf("%s: AMD %s, ours %s", key, a, b)
		}
	}
	// A change to the log's form must not leave the test with nothing to compare.
	for _, key := range []string{
		"launch hidden (hidden): hidden_block_count_y at 28", "launch scratch (scratch): wave size", "amd_queue_t: max_cu_id",
		"save area 0: debug_offset", "code invalidation: words", "barrier that waits: header", "SDMA packet: copy",
	} {
		if amd[key] == nil {
			t.Errorf("the log says nothing of %q", key)
		}
	}
	t.Logf("%d of %d fields are equal", equal, len(all))
}

func matches(pattern, text string) bool {
	return regexp.MustCompile("^(?:" + pattern + ")$").MatchString(text)
}

func excuse(target, key, amd, ours string) *exception {
	for i := range exceptions {
		if e := &exceptions[i]; matches(e.targets, target) && matches(e.key, key) && matches(e.amd, amd) && matches(e.ours, ours) {
			return e
		}
	}
	return nil
}

func TestEveryExceptionIsExplained(t *testing.T) {
	text, err := os.ReadFile("../../docs/internals/comparison.md")
	rig.Must(t, err)
	for _, e := range exceptions {
		if !strings.Contains(string(text), "\n### "+e.heading+"\n") {
			t.Errorf("docs/internals/comparison.md has no heading %q", e.heading)
		}
	}
}
