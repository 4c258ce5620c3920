package hipprogram

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/cprogram"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// The total is 5 and the sum of 3i - 10 for i below 256.
const programOutput = `host: scaled
device: total 95365, mean 372.520, factor 0x3
host: total 95365, last value 755
`

func TestMain(m *testing.M) { cprogram.Main(m) }

// compileProgram builds the HIP program for every simulated target.
func compileProgram(t *testing.T) (object string) {
	t.Helper()
	gpucc.Require(t)
	args := []string{
		"-x", "hip", "-std=c++17", "-O2", "-Wall", "-Werror", "-nogpuinc", "--rocm-device-lib-path=" + rig.DeviceLibraries(t),
		"-c", "test/hipprogram/testdata/program.hip",
	}
	for _, target := range gpucc.Simulated {
		args = append(args, "--offload-arch="+target)
	}
	return cprogram.Build(t, "program.o", func(output string) *exec.Cmd {
		return exec.Command(gpucc.Clang, append(args, "-o", output)...)
	})
}

// buildDropIn builds the C library with AMD's soname and symbol versions.
func buildDropIn(t *testing.T) (dir string) {
	t.Helper()
	script := filepath.Join(testenv.Root(t), "cmd/libamdhip64/libamdhip64.map")
	return filepath.Dir(cprogram.Build(t, "libamdhip64.so.6", func(output string) *exec.Cmd {
		return exec.Command("go", "build", "-buildmode=c-shared", "-o", output,
			"-ldflags=-extldflags=-Wl,-soname,libamdhip64.so.6,--version-script="+script, "./cmd/libamdhip64")
	}))
}

func TestLongProgramsRunOnBothLibraries(t *testing.T) {
	amd := cprogram.AMDDir(t)
	// No program has a path to AMD's library, so LD_LIBRARY_PATH alone chooses.
	link := func(name, input string) string {
		return cprogram.Build(t, name, func(output string) *exec.Cmd {
			return exec.Command("gcc", input, "-o", output, "-L"+amd, "-lamdhip64", "-Wl,--allow-shlib-undefined")
		})
	}
	program := link("program", compileProgram(t))
	outputs := map[string]string{program: programOutput}
	for name, want := range map[string]string{"no_signal_stack": "error 0\n", "corners": "done\n", "good_guest": "error 0\nTerminated\n"} {
		outputs[link(name, "test/hipprogram/testdata/"+name+".c")] = want
	}
	simulator, ours := cprogram.Library(t, "libkfdsim"), buildDropIn(t)

	run := func(program, want, name string, env ...string) {
		t.Run(filepath.Base(program)+"/"+name, func(t *testing.T) {
			rig.Equal(t, "the output", cprogram.Run(t, env, "", program).Output(t), want)
		})
	}
	// Nothing but the path differs here: ours takes its default driver, which finds
	// the simulator in the kernel's place.
	for name, path := range map[string]string{"AMD preloaded": amd, "ours preloaded": ours} {
		run(program, programOutput, name, "LD_LIBRARY_PATH="+path, "LD_PRELOAD="+simulator)
	}
	for program, want := range outputs {
		run(program, want, "AMD", "LD_LIBRARY_PATH="+amd, "ROCGO_DRIVER=sim://gfx90a?gpus=2", "LD_PRELOAD="+simulator)
		for _, target := range gpucc.Simulated {
			run(program, want, target, "LD_LIBRARY_PATH="+ours, "ROCGO_DRIVER=sim://"+target+"?gpus=2")
		}
	}
}
