package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	const dir = "../.."
	files, err := generate(dir)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is stale (%v); run go generate ./cmd/libamdhip64", name, err)
		}
	}
}

func TestMistakesInTheTableAreNamed(t *testing.T) {
	for table, want := range map[string]string{
		"hipInit":                        "it has 1 words",
		"hipInit hip_4.2 sometimes":      `"sometimes" is unknown`,
		"hipStart hip_4.2 =hipBegin":     `"=hipBegin" is unknown, or names no method`,
		"hipStart hip_4.2 early":         "names no method",
		"hipFree x":                      "it has no method",
		"# hipInit hip_4.2\nhipFree x c": "the method hipInit is in no row",
	} {
		if _, err := parseTable(table, map[string]*method{"hipInit": {name: "hipInit"}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", table, err, want)
		}
	}
}
