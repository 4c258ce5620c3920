package main

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/gpucc"
)

func TestCommandLines(t *testing.T) {
	for line, want := range map[string]job{
		"dir/k.hip": {"dir/k.hip", "dir/k.co", gpucc.Portable, false, false, []string{}},
		"-zstd -o b -targets gfx90a:xnack-,gfx942 k.hip -O1 -I o": {"k.hip", "b", []string{"gfx90a:xnack-", "gfx942"}, true, false, []string{"-O1", "-I", "o"}},
		"-go -targets Simulated,GFX942 k.s":                       {"k.s", "k.co", gpucc.Simulated, false, true, []string{}},
	} {
		if got, err := parseJob(strings.Fields(line)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", line, got, err)
		}
	}
}

func FuzzCommandLine(f *testing.F) {
	f.Add("-zstd -o k.co -targets portable,gfx90a k.hip -DN=1")
	f.Fuzz(func(t *testing.T, line string) {
		j, err := parseJob(strings.Split(line, " "))
		if err != nil {
			return
		}
		distinct := slices.Compact(slices.Sorted(slices.Values(j.targets)))
		if j.source == "" || j.output == "" || len(distinct) == 0 || len(distinct) != len(j.targets) {
			t.Errorf("%q was accepted as %+v", line, j)
		}
	})
}
