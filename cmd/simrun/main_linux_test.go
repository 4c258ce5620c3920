package main

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/testenv"
)

func TestLongSimrun(t *testing.T) {
	testenv.Long(t)
	simrun := testenv.Build(t, "build", "./cmd/simrun")
	for _, c := range []struct {
		driver, script string
		status         int
		want           string
	}{
		{" SIM://gfx1100?gpus=2", "grep -h gfx_target /sys/class/kfd/kfd/topology/nodes/[12]/properties", 0, "gfx_target_version 110000\ngfx_target_version 110000\n"},
		{"sim", "ls /sys/devices/virtual/kfd/kfd/topology/nodes", 0, "0\n1\n"},
		{"sim://gfx90a", "cat /sys/class/net/lo/type; echo $ROCGO_DRIVER; exit 7", 7, "772\nsim://gfx90a\n"},
		{"sim", "kill -KILL $$", 137, ""},
		{"sim://gfx7", "true", 126, `unknown target "gfx7"`},
	} {
		cmd := exec.CommandContext(t.Context(), simrun, "-driver", c.driver, "sh", "-c", c.script)
		out, err := cmd.CombinedOutput()
		if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
			t.Fatal(err)
		}
		if strings.Contains(string(out), "needs root or user namespaces") {
			testenv.Missing(t, "a mount namespace", "run as root, or allow user namespaces")
		}
		if cmd.ProcessState.ExitCode() != c.status || !strings.Contains(string(out), c.want) {
			t.Errorf("%s on %s: status %d and %q, want %d and %q", c.script, c.driver, cmd.ProcessState.ExitCode(), out, c.status, c.want)
		}
	}
}
