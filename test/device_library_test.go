package test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// withDeviceLibrary compiles a file of testdata with ROCm's own code, which is then the other side of
// each protocol.
func withDeviceLibrary(t *testing.T, r *rig.Rig, name string, flags ...string) *hipapi.Module {
	t.Helper()
	gpucc.Require(t)
	source := gpucc.Source{Name: name, Text: value(os.ReadFile("testdata/" + name))}
	flags = append(flags, "--offloadlib", "--rocm-device-lib-path="+rig.DeviceLibraries(t))
	image, err := gpucc.Object(t.Context(), source, value(r.Properties()).Processor, flags...)
	must(t, err)
	return value(r.LoadModule(image))
}

func TestLongPrintfAndAssert(t *testing.T) {
	check := func(t *testing.T, variant string, flags ...string) {
		var stdout, stderr transcript
		r := rig.OpenVariant(t, variant, hipapi.WithKernelOutput(&stdout, &stderr))
		r.NeedsAtomics()
		module, s := withDeviceLibrary(t, r, "printf.hip", flags...), r.Stream()
		checkPrintf(t, r, module, &stdout, true)
		must(t, s.Launch(value(module.Kernel("check")), one, int32(0)))
		fails(t, errors.Join(s.Synchronize(r.Context()), r.Runtime.Close()), hipapi.ErrLaunchFailure, "trap")
		rig.Equal(t, "the message of the assert", stderr.take(), "it does not hold\n")
		r.Reopen()
	}
	eachTarget(t, func(t *testing.T, variant string) { check(t, variant) })
	t.Run("unoptimised", func(t *testing.T) { check(t, "", "-O0") })
	t.Run("old kernel", func(t *testing.T) { check(t, "?kfd=1.11") })
}

func TestLongBufferedPrintfNeedsNoAtomics(t *testing.T) {
	for _, target := range []string{"gfx906", "gfx1100"} {
		var stdout transcript
		r := rig.OpenVariant(t, target+"?atomics=off", hipapi.WithKernelOutput(&stdout, nil))
		checkPrintf(t, r, withDeviceLibrary(t, r, "printf.hip", "-mprintf-kind=buffered"), &stdout, false)
	}
}

func checkPrintf(t *testing.T, r *rig.Rig, module *hipapi.Module, stdout *transcript, counts bool) {
	kernel := func(name string) *hipapi.Kernel { return value(module.Kernel(name)) }
	text := bytes.Repeat([]byte("0123456789"), 12)
	onGPU, result, s := r.Filled(append(text, 0)), r.Alloc(4), r.Stream()
	graph := value(s.Capture(func() error { return s.Launch(kernel("conversions"), one, onGPU, result) }))
	must(t, value(graph.Instantiate()).Launch(s), s.Synchronize(r.Context()))
	line := fmt.Sprintf("-7| 2.50|ab    |0x10000000000|z|   9|012|%s|%%\n", text)
	rig.Equal(t, "the output", stdout.take(), line)
	if counts {
		rig.Equal(t, "the result", int(r.ReadInt(result)), len(line))
	}

	const items = 512
	var want []string
	for _, s := range []*hipapi.Stream{s, r.Stream()} {
		must(t, s.Launch(kernel("everyone"), hipapi.Cover(items, 128), onGPU))
		for i := range items {
			if i%3 != 0 {
				want = append(want, fmt.Sprintf("%d %s\n", i, text[i%100:]))
			}
		}
	}
	r.Sync()
	slices.Sort(want)
	if got := slices.Sorted(strings.Lines(stdout.take())); !slices.Equal(got, want) {
		t.Errorf("got %d lines, want %d: %.300q", len(got), len(want), strings.Join(got, ""))
	}
}

// allocateInKernel returns how many of 64 threads have got a block of their own.
func allocateInKernel(t *testing.T, r *rig.Rig, module *hipapi.Module, size int) int32 {
	t.Helper()
	s, threads, words := r.NullStream(), hipapi.Cover(64, 64), uint64(size/4)
	blocks, intact := r.Alloc(8*64), r.Filled(make([]byte, 4))
	must(t, s.Launch(value(module.Kernel("allocate")), threads, blocks, words), s.Launch(value(module.Kernel("release")), threads, blocks, words, intact))
	return r.ReadInt(intact)
}

func TestLongMallocInKernels(t *testing.T) {
	eachTarget(t, func(t *testing.T, variant string) {
		r := rig.OpenVariant(t, variant)
		r.NeedsAtomics()
		module := withDeviceLibrary(t, r, "malloc.hip")
		for _, size := range []int{16, 3000, 100_000} {
			rig.Equal(t, fmt.Sprint("the threads with ", size, " bytes"), allocateInKernel(t, r, module, size), 64)
		}
		rig.Equal(t, "the threads with more than there is", allocateInKernel(t, r, module, 1<<45), 0)

		before, _, err := r.MemGetInfo()
		for range 20 {
			allocateInKernel(t, r, module, 100_000)
		}
		after, _, _ := r.MemGetInfo()
		if must(t, err); before-after > 2*mib && rig.Simulated() {
			t.Errorf("blocks that were freed have cost %d bytes", before-after)
		}
	})
}

func TestLongSmallMallocsNeedNoAtomics(t *testing.T) {
	r := rig.OpenVariant(t, "?atomics=off")
	rig.Equal(t, "the threads with a block", allocateInKernel(t, r, withDeviceLibrary(t, r, "malloc.hip"), 64), 64)
}
