package clib

import (
	"debug/elf"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/hiplib"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/cprogram"
)

// ireeSymbols is what IREE's HIP driver looks up, the optional ones included, as of
// commit 18137ba6 of runtime/src/iree/hal/drivers/hip/dynamic_symbol_tables.h.
const ireeSymbols = `
	hipCtxGetCurrent hipCtxPopCurrent hipCtxPushCurrent hipCtxSetCurrent hipDeviceCanAccessPeer hipDeviceEnablePeerAccess
	hipDeviceGet hipDeviceGetAttribute hipDeviceGetName hipDeviceGetUuid hipDevicePrimaryCtxRelease hipDevicePrimaryCtxRetain
	hipDrvGraphAddMemcpyNode hipEventCreate hipEventCreateWithFlags hipEventDestroy hipEventElapsedTime hipEventQuery
	hipEventRecord hipEventSynchronize hipExtModuleLaunchKernel hipFree hipFreeAsync hipFuncGetAttribute hipFuncSetAttribute
	hipGetDeviceCount hipGetDeviceProperties hipGetErrorName hipGetErrorString hipGetLastError hipGraphAddEmptyNode
	hipGraphAddEventRecordNode hipGraphAddKernelNode hipGraphAddMemsetNode hipGraphCreate hipGraphDestroy hipGraphExecDestroy
	hipGraphInstantiate hipGraphLaunch hipHostFree hipHostGetDevicePointer hipHostMalloc hipHostRegister hipHostUnregister
	hipInit hipLaunchHostFunc hipLaunchKernel hipMalloc hipMallocAsync hipMallocFromPoolAsync hipMallocManaged
	hipMemAddressFree hipMemAddressReserve hipMemCreate hipMemGetAccess hipMemGetAllocationGranularity hipMemMap
	hipMemPoolCreate hipMemPoolDestroy hipMemPoolGetAttribute hipMemPoolSetAttribute hipMemPoolTrimTo hipMemPrefetchAsync
	hipMemRelease hipMemSetAccess hipMemUnmap hipMemcpy hipMemcpyAsync hipMemcpyHtoDAsync hipMemset hipMemsetAsync
	hipMemsetD16Async hipMemsetD32Async hipMemsetD8Async hipModuleGetFunction hipModuleGetGlobal hipModuleLaunchKernel
	hipModuleLoadData hipModuleLoadDataEx hipModuleUnload hipSetDevice hipStreamCreateWithFlags hipStreamDestroy
	hipStreamSynchronize hipStreamWaitEvent`

// exports returns the version of each function that a library defines.
func exports(t *testing.T, path string) map[string]string {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	versions := map[string]string{}
	for _, s := range symbols {
		if s.Section != elf.SHN_UNDEF && elf.ST_TYPE(s.Info) == elf.STT_FUNC {
			versions[s.Name] = s.Version
		}
	}
	return versions
}

func TestLongIREEsSymbolsAreExported(t *testing.T) {
	for _, path := range []string{library(t), cprogram.Library(t, "libamdhip64")} {
		exported := exports(t, path)
		for name := range strings.FieldsSeq(ireeSymbols) {
			if _, ok := exported[name]; !ok {
				t.Errorf("%s lacks %s", filepath.Base(path), name)
			}
		}
	}
}

func TestLongSymbolsAreAMDs(t *testing.T) {
	eachVersion(t, func(t *testing.T, major int) {
		ours := exports(t, filepath.Join(ourDir(t), hiplib.Name(major)))
		amd := exports(t, filepath.Join(amdRuntimeOf(t, major).dir, hiplib.Name(major)))
		for name, version := range amd {
			if ours[name] != version {
				t.Errorf("%s has the version %q, and AMD's %q", name, ours[name], version)
			}
		}
		if len(amd) < 400 {
			t.Errorf("AMD's has only %d functions", len(amd))
		}
	})
	both := exports(t, library(t))
	for name, version := range exports(t, filepath.Join(ourDir(t), soname)) {
		if both[name] != version && !strings.HasPrefix(name, "hiprtc") {
			t.Errorf("go build gives %s the version %q, and cmd/hiplib %q", name, both[name], version)
		}
	}
}

func TestFewFunctionsAreRefused(t *testing.T) {
	if n := strings.Count(read(t, "../../cmd/libamdhip64/functions.txt"), " refused\n"); n > 60 {
		t.Errorf("%d functions are refused", n)
	}
}

func TestLongPythonThreads(t *testing.T) {
	testenv.Tool(t, "python3", "python3")
	root := testenv.Root(t)
	r := run(t, []string{"PYTHONWARNINGS=ignore"}, "python3", filepath.Join(root, "test/clib/testdata/threads.py"),
		cprogram.Library(t, "libamdhip64"), filepath.Join(root, "test/internal/rig/kernels.co"))
	if r != (cprogram.Result{Stdout: "200 right\n"}) {
		t.Errorf("exit status %d\n%s%s", r.Status, r.Stdout, r.Stderr)
	}
}

func TestLongMemoryBetweenProcesses(t *testing.T) {
	testenv.Tool(t, "python3", "python3")
	r := run(t, []string{"ROCGO_DRIVER=sim://gfx90a"}, "python3", filepath.Join(testenv.Root(t), "test/clib/testdata/share.py"), library(t))
	if r != (cprogram.Result{Stdout: "1\n2\n3\n"}) {
		t.Errorf("exit status %d\n%s%s", r.Status, r.Stdout, r.Stderr)
	}
}

func TestLongViolationsArePrinted(t *testing.T) {
	testenv.Tool(t, "python3", "python3")
	for option, lines := range map[string]int{"print": 1, "quiet": 0} {
		r := run(t, []string{"ROCGO_DRIVER=sim://gfx90a?lag=1s&violations=" + option},
			"python3", filepath.Join(testenv.Root(t), "test/clib/testdata/violation.py"), library(t))
		if r.Status != 0 || strings.Count(r.Stderr, "\n") != lines || strings.Count(r.Stderr, "sim: violation: SDMA queue") != lines {
			t.Errorf("violations=%s: exit status %d\n%s", option, r.Status, r.Stderr)
		}
	}
}

func TestLongManagedVariable(t *testing.T) {
	gpucc.Require(t)
	ours := library(t)
	object := cprogram.Build(t, "managed.o", func(output string) *exec.Cmd {
		return exec.Command(gpucc.Clang, "-x", "hip", "--offload-arch=gfx1100", "-nogpuinc", "-nogpulib", "-O2", "-fPIE",
			"-c", "-o", output, "test/clib/testdata/managed.hip")
	})
	program := cprogram.Build(t, "managed", func(output string) *exec.Cmd { return exec.Command("gcc", "-o", output, object, ours) })
	if r := run(t, []string{"ROCGO_DRIVER=sim://gfx1100", "LD_LIBRARY_PATH=" + cprogram.Dir()}, program); r != (cprogram.Result{Stdout: "42\n"}) {
		t.Errorf("exit status %d\n%s%s", r.Status, r.Stdout, r.Stderr)
	}
}
