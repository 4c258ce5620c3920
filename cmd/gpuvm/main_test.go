package main

import (
	"io"
	"strings"
	"testing"
)

func TestOptionsAsTyped(t *testing.T) {
	o, err := parseOptions([]string{"-kernel", " NEW\r", "--bar=Small", "-gpus", "2", "program", "-kernel", "x"}, io.Discard)
	if err != nil || o.kernel != "new" || o.bar != "small" || o.gpus != 2 || strings.Join(o.command, " ") != "program -kernel x" {
		t.Errorf("got %+v, %v", o, err)
	}
}

func TestMistakesAreExplained(t *testing.T) {
	for args, want := range map[string]string{
		"":                                 "no program",
		"-kernel 5.4 true":                 "want 6.1|6.12|new",
		"-evict -1s true":                  "negative",
		"-gpus 9 true":                     "0 to 8",
		"-kernel new -target gfx1030 true": "choose 6.1 or 6.12",
	} {
		var stderr strings.Builder
		if status := run(t.Context(), strings.Fields(args), streams{err: &stderr}); status != exitUsage || !strings.Contains(stderr.String(), want) {
			t.Errorf("%q: status %d, and %q is not in:\n%s", args, status, want, &stderr)
		}
	}
}

const calmLog = "[    0.1] Speculative Store Bypass: WARNING: vulnerable\r\n[   40.2] amdgpu: [gfxhub0] no-retry page fault\r\n"

func TestKernelTrouble(t *testing.T) {
	for log, want := range map[string]string{
		"": "",
		"[   41.0] BUG: kernel NULL pointer dereference\r\n[   41.1] RIP: f\r\n":        "crashed:\n[   41.0] BUG: kernel NULL pointer dereference\n[   41.1] RIP: f",
		"[  141.0] WARNING: CPU: 1 PID: 7 at kfd_queue.c:1\r\n":                         "warned",
		"no such module\r\n[    9.0] Kernel panic - not syncing: " + initEnded + "\r\n": "did not start:\n[    0.1]",
	} {
		if err := kernelTrouble(calmLog + log); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", log, err, want)
		}
	}
}

func FuzzKernelTrouble(f *testing.F) {
	f.Add(calmLog + "[ 1.0] Oops: 0000\n")
	f.Fuzz(func(t *testing.T, log string) {
		if err := kernelTrouble(log); err != nil && strings.Count(err.Error(), "\n") > shownLines {
			t.Errorf("the report is too long: %v", err)
		}
	})
}
