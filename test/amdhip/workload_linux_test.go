package amdhip

import (
	"strings"
	"testing"
)

func runWorkload(t *testing.T, uri string, parts ...string) string {
	t.Helper()
	output := succeed(t, uri, "", append([]string{hipProgram(t, "workload")}, parts...)...)
	if done := strings.Count(output, "done "); done != len(parts) {
		t.Errorf("%d of the parts %q are done:\n%s", done, parts, output)
	}
	return output
}

func TestLongCopiesFillsStreamsAndEvents(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target string) {
		runWorkload(t, "sim://"+target, "copies", "fills", "streams", "backlog", "virtual-memory")
	})
}

func TestLongOtherMachines(t *testing.T) {
	for _, machine := range []string{
		"gfx906?kfd=1.11", "gfx90a?kfd=1.11", "gfx1100?quirks=on", "gfx1030?exceptions=off", "gfx1030?kfd=1.6", "gfx1100?svm=off&bar=small", "gfx1201?svm=off&seed=2",
		"gfx1100?atomics=off", "gfx1100?apu=on", "gfx942?lag=1ms&seed=3", "gfx90a?events=8",
	} {
		t.Run(machine, func(t *testing.T) {
			t.Parallel()
			runWorkload(t, "sim://"+machine, "copies", "fills", "streams")
		})
	}
}

func TestLongTwoGPUs(t *testing.T) {
	for machine, linked := range map[string]string{
		"gfx90a?": "1", "gfx942?": "1", "gfx1030?": "1", "gfx1100?bar=small&": "0", "gfx1201?": "1",
	} {
		t.Run(machine, func(t *testing.T) {
			t.Parallel()
			if output := runWorkload(t, "sim://"+machine+"gpus=2", "peers", "second-device", "fills", "streams"); !strings.Contains(output, "linked "+linked) {
				t.Errorf("want linked %s, got:\n%s", linked, output)
			}
		})
	}
}
