package main

import (
	"context"
	"strings"

	"github.com/rocgo/rocgo/internal/debian"
)

// A suite is a sample of some programs' own tests.
type suite struct {
	name    string
	root    debian.Root
	targets []string // of the simulator's, those that Debian builds it for
	run     func(context.Context, *runner) error

	machine      string // more options of the simulator
	onAMDRuntime bool   // it judges the simulator alone, through libkfdsim
}

const rocmTests = "/usr/libexec/rocm/"

func suites() []suite {
	var (
		llama = strings.Fields("gfx906 gfx90a gfx1030 gfx1100")
		rocm  = strings.Fields("gfx906 gfx90a gfx942 gfx1030 gfx1100 gfx1151 gfx1201")
		wmma  = strings.Fields("gfx90a gfx942 gfx1100 gfx1151 gfx1201")
	)
	return []suite{
		{name: "llama.cpp", root: debian.Llama, targets: llama, run: runLlama},
		{name: "ggml", root: debian.Llama, targets: llama, run: runGGML},
		{name: "rocBLAS", root: debian.RocBLAS, targets: rocm, run: runRocBLAS},
		{name: "rocBLAS on AMD's HIP 7", root: debian.RocBLAS, targets: rocm, run: runRocBLAS, onAMDRuntime: true},
		{name: "rocWMMA", root: debian.Libraries, targets: wmma, run: runRocWMMA},
		{name: "rocFFT", root: debian.Libraries, targets: rocm, run: googleTest(
			rocmTests+"librocfft0-tests/rocfft-test", "--seed", "1", "--skip_runtime_fails", "0",
			"--gtest_filter=pow2_1D/accuracy_test.vs_fftw/*_forward_len_64_*_op_batch_1_*")},
		{name: "hipRAND", root: debian.Libraries, targets: rocm, run: googleTest(
			rocmTests+"libhiprand1-tests/test_hiprand_kernel", "--gtest_filter=*:-sobol_tests*")},
		{name: "hipSPARSE", root: debian.Libraries, targets: rocm, run: googleTest("GTEST_LISTENER=PASS_LINE_IN_LOG",
			rocmTests+"libhipsparse4-tests/hipsparse-test", "--gtest_filter=quick/csrmv.*:quick/coo2csr.*:quick/gemvi.*")},
		{name: "MIOpen", root: debian.Libraries, targets: rocm, run: googleTest(rocmTests+"libmiopen1-tests/miopen_gtest",
			"--gtest_filter=Smoke/GPU_UnitTestConvSolverDirectNaive*FP32*:Smoke/GPU_UnitTestConvSolverGemm*FP32*:Smoke/GPU_UnitTestConvSolverOclBwdWrW53*FP32*")},
		// The variables keep it off the network.
		{name: "RCCL", root: debian.Libraries, targets: []string{"gfx90a"}, machine: "&gpus=2", run: googleTest(
			"NCCL_SOCKET_IFNAME=lo", "NCCL_IB_DISABLE=1", "NCCL_RAS_ENABLE=0", "HSA_NO_SCRATCH_RECLAIM=1",
			rocmTests+"librccl1-tests/rccl-UnitTests", "--gtest_filter=AllReduce.OutOfPlace")},
	}
}
