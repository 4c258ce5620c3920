package test

import (
	"strings"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/kernelcase"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func TestPrecompiledKernels(t *testing.T) {
	eachTarget(t, func(t *testing.T, target string) {
		r, ran := rig.OpenVariant(t, target), 0
		for _, c := range kernelcase.All(t) {
			if image := kernelcase.Precompiled(c); image != nil && c.Outcome == kernelcase.OK {
				must(t, r.RunCase(c, image, false), r.RunCase(c, image, true))
				ran++
			}
		}
		rig.Equal(t, "whether the precompiled set is there", ran >= 10, true)
	})
}

func processor(r *rig.Rig) string {
	name, _, _ := strings.Cut(value(r.Properties()).Arch, ":")
	return name
}

var outcomeCodes = map[kernelcase.Outcome]hipapi.Code{
	kernelcase.MemoryFault: hipapi.ErrIllegalAddress,
	kernelcase.Trap:        hipapi.ErrLaunchFailure,
}

func runCompiled(t *testing.T, target string, c *kernelcase.Case, level kernelcase.Level, flags ...string) {
	t.Helper()
	if c.Outcome != kernelcase.OK && !testenv.InChild(t) {
		return
	}
	r := rig.OpenVariant(t, target)
	err := r.RunCase(c, kernelcase.Compile(t, c, processor(r), level, flags...), false)
	if c.Outcome == kernelcase.OK {
		must(t, err)
	} else {
		fails(t, err, outcomeCodes[c.Outcome])
	}
}

func TestLongKernelCases(t *testing.T) {
	gpucc.Require(t)
	eachTarget(t, func(t *testing.T, target string) {
		for _, level := range []kernelcase.Level{kernelcase.O0, kernelcase.O2, kernelcase.O3} {
			for _, c := range kernelcase.All(t) {
				t.Run(c.Name+string(level), func(t *testing.T) {
					t.Parallel()
					runCompiled(t, target, c, level)
				})
			}
		}
	})
}

func TestLongCodeObjectVariants(t *testing.T) {
	gpucc.Require(t)
	variants := map[string][]string{
		"v4":     {"-mcode-object-version=4", "-DROCGO_CODE_OBJECT_V4"},
		"v5":     {"-mcode-object-version=5"},
		"v6":     {"-mcode-object-version=6"},
		"wave64": {"-mwavefrontsize64"},
	}
	eachTarget(t, func(t *testing.T, target string) {
		for variant, flags := range variants {
			for _, name := range []string{"grid3d", "wave_ops", "scratch_sort", "scan_dynamic_lds"} {
				t.Run(name+"-"+variant, func(t *testing.T) {
					t.Parallel()
					runCompiled(t, target, kernelcase.Get(t, name), kernelcase.O2, flags...)
				})
			}
		}
	})
}
