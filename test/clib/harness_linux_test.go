package clib

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/test/internal/cprogram"
)

const soname = "libamdhip64.so.6"

func TestMain(m *testing.M) { cprogram.Main(m) }

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
}

func manual(t *testing.T) string { return read(t, "../../docs/reference/hip-compatibility.md") }

// library builds ours with the very command of the manual.
func library(t *testing.T) string {
	t.Helper()
	command := regexp.MustCompile(`(?s)go build -buildmode=c-shared -o ` + soname + ` .*? ./cmd/libamdhip64\n`).FindString(manual(t))
	if command == "" {
		t.Fatal("the manual has no command that builds " + soname)
	}
	return cprogram.Build(t, soname, func(output string) *exec.Cmd {
		return exec.Command("sh", "-c", strings.Replace(command, "-o "+soname, `-o "$0"`, 1), output)
	})
}

func run(t *testing.T, variables []string, command ...string) cprogram.Result {
	t.Helper()
	return cprogram.Run(t, variables, "", command...)
}
