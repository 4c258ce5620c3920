package clib

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/cprogram"
)

// writeScenarios makes what testdata/scenarios.c includes, and returns their names.
func writeScenarios(t *testing.T) (names []string) {
	t.Helper()
	source := read(t, "testdata/scenarios.c")
	var calls []byte
	for _, match := range regexp.MustCompile(`(?m)^static void (\w+)\(void\)`).FindAllStringSubmatch(source, -1) {
		if name := match[1]; !strings.Contains(source, name+"();") {
			names = append(names, name)
			calls = fmt.Appendf(calls, "if (strcmp(argv[1], %q) == 0) return %[1]s(), 0;\n", name)
		}
	}
	write(t, filepath.Join(cprogram.Dir(), "scenarios.inc"), calls)
	return names
}

func TestLongScenarios(t *testing.T) {
	llc, linker := testenv.Tool(t, "llc-14", "llvm-14"), testenv.Tool(t, "ld.lld-22", "lld-22")
	object := cprogram.Build(t, "version3.o", func(output string) *exec.Cmd {
		return exec.Command(llc, "-mcpu=gfx90a", "--amdhsa-code-object-version=3", "-filetype=obj", "-o", output, "test/clib/testdata/version3.ll")
	})
	cprogram.Build(t, "version3.co", func(output string) *exec.Cmd { return exec.Command(linker, "-shared", "-o", output, object) })
	writeKernels(t)
	names := writeScenarios(t)
	eachVersion(t, func(t *testing.T, major int) {
		program, variables := compile(t, "scenarios", major), []string{"LD_LIBRARY_PATH=" + ourDir(t), "ROCGO_DRIVER=sim://gfx90a?gpus=2&lag=0"}
		for _, name := range names {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run(t, variables, program, name, cprogram.Dir()).Output(t)
			})
		}
	})
}
