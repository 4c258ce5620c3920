package checks

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/test/internal/cprogram"
)

func TestMain(m *testing.M) { cprogram.Main(m) }

// AMD's runtime tells the simulator nothing, so this needs only the driver's blocks and its list for debuggers.
func TestLongBugsAreFoundUnderAMDsRuntime(t *testing.T) {
	gpucc.Require(t)
	amd := cprogram.AMDDir(t)
	host := cprogram.Build(t, "host", func(output string) *exec.Cmd {
		return exec.Command("gcc", "test/checks/testdata/host.c", "-o", output, "-L"+amd, "-lamdhip64", "-Wl,--allow-shlib-undefined")
	})
	env := []string{"LD_LIBRARY_PATH=" + amd, "LD_PRELOAD=" + cprogram.Library(t, "libkfdsim"), "ROCGO_DRIVER=sim://gfx1100?check=all"}
	compile := func(name string) string {
		bundle, _, err := gpucc.BundleFile(t.Context(), "testdata", name+".hip", []string{"gfx1100"}, gpucc.Plain, "-g")
		path := filepath.Join(t.TempDir(), name+".co")
		must(t, err, os.WriteFile(path, bundle, 0o600))
		return path
	}
	withBugs := compile("bugs")
	for _, planted := range plantedBugs(t) {
		if !slices.Contains([]string{"wild_pointer", "shared_write_past", "accumulate_into_blank", "stencil_in_place", "barrier_in_a_branch"}, planted.kernel) {
			continue
		}
		printed := cprogram.Run(t, env, "", host, withBugs, planted.kernel).Stderr
		if !slices.ContainsFunc(planted.lines, func(line string) bool { return strings.Contains(printed, line+": "+planted.rule) }) {
			t.Errorf("%s: want %s at %s, got %s", planted.kernel, planted.rule, planted.lines, printed)
		}
	}
	cprogram.Run(t, env, "", host, compile("sound"), "last_block_sums").Output(t)
}
