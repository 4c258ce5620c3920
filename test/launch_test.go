package test

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/kernelcase"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func TestSaxpy(t *testing.T) {
	r := rig.Open(t)
	const n = 10_001
	xs, ys := make([]float32, n), make([]float32, n)
	for i := range xs {
		xs[i], ys[i] = float32(i), 1
	}
	saxpy := value(value(r.LoadModule(kernelcase.Precompiled(kernelcase.Get(t, "saxpy")))).Kernel("saxpy"))
	x, y := value(hipapi.Upload(r.Device, xs)), value(hipapi.Upload(r.Device, ys))
	must(t, r.Stream().Launch(saxpy, hipapi.Cover(n, 256), int32(n), float32(2), x, y), y.Download(ys))
	for i, got := range ys {
		rig.Equal(t, "an element", got, float32(2*i+1))
	}
}

func TestArgumentsAreChecked(t *testing.T) {
	r := rig.Open(t)
	s, store, p := r.NullStream(), r.Kernel("store"), r.Alloc(4)
	refused := func(err error, parts ...string) {
		t.Helper()
		fails(t, err, hipapi.ErrInvalidValue, append(parts, `"store"`)...)
	}
	refused(s.Launch(store, one), "takes 2 arguments", "got 0")
	refused(s.Launch(store, one, p, int32(1), int32(2)), "got 3")
	refused(s.Launch(store, one, p, 1), "argument 1", "4 bytes", "int, which has 8")
	refused(s.Launch(store, one, uint64(p), int32(1)), "argument 0", "expected a pointer", "uint64")
	refused(s.Launch(store, one, new(int32), int32(1)), "argument 0", "expected a pointer")
	refused(s.Launch(store, one, p, p), "argument 1", "got a pointer")
	refused(s.Launch(store, one, p, nil), "argument 1")
	refused(s.Launch(store, one, p, "four"), "argument 1", "Go pointers")
	refused(s.Launch(store, one, (*hipapi.Buffer[int32])(nil), int32(1)), "argument 0", "nil")
	refused(s.Launch(store, one, hipapi.Host(make([]int32, 1)), int32(1)), "argument 0", "pinned")
	refused(s.Launch(store, one, p, hipapi.Bytes{1}), "expected 4 bytes")
	refused(s.Launch(store, one, make(hipapi.Packed, 11)), "12 bytes")

	type halves struct{ Low, High int16 }
	packed := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(p)), 4)
	for want, args := range map[int32][]any{
		1: {p, int32(1)}, 2: {p, hipapi.Bytes{2, 0, 0, 0}}, 3 | 1<<16: {p, halves{3, 1}},
		4: {hipapi.Packed(packed)}, 5: {p, [4]byte{5}},
	} {
		must(t, s.Launch(store, one, args...))
		rig.Equal(t, "the stored value", r.ReadInt(p), want)
	}
}

func TestLaunchLimits(t *testing.T) {
	r := rig.Open(t)
	s, empty := r.NullStream(), r.Kernel("empty")
	lds := value(r.Properties()).SharedMemPerBlock
	launch := func(grid, block hipapi.Dim3, shared int) error {
		return s.Launch(empty, hipapi.LaunchConfig{Grid: grid, Block: block, SharedMem: shared})
	}
	d := func(x, y, z int) hipapi.Dim3 { return hipapi.Dim3{X: x, Y: y, Z: z} }
	unit := d(1, 1, 1)
	fails(t, s.Launch(nil, one), hipapi.ErrInvalidHandle)
	fails(t, launch(d(0, 1, 1), unit, 0), hipapi.ErrInvalidConfiguration, `"empty"`, "along x")
	fails(t, launch(unit, d(0, 1, 0), 0), hipapi.ErrInvalidConfiguration, "along x")
	fails(t, launch(unit, d(1025, 1, 1), 0), hipapi.ErrInvalidValue, "1024")
	fails(t, launch(unit, d(32, 32, 2), 0), hipapi.ErrInvalidValue, "1024")
	fails(t, launch(unit, d(1<<22, 1<<21, 1<<21), 0), hipapi.ErrInvalidValue)
	fails(t, launch(d(1<<23, 1, 1), d(512, 1, 1), 0), hipapi.ErrInvalidValue, "along x")
	fails(t, launch(d(-1, 1, 1), unit, 0), hipapi.ErrInvalidValue, "negative")
	fails(t, launch(unit, unit, lds+1), hipapi.ErrInvalidValue, "LDS")
	fails(t, launch(unit, unit, math.MaxUint32), hipapi.ErrInvalidValue, "LDS")
	fails(t, s.Launch(r.Kernel("at_most_64"), hipapi.Cover(128, 128)), hipapi.ErrLaunchFailure, "at most 64")
	must(t, launch(unit, unit, lds), launch(d(1, 70000, 1), unit, 0), launch(unit, d(4, 16, 16), 0))
	r.Sync()
}

func TestKernelAttributesAndOccupancy(t *testing.T) {
	r := rig.OpenSim(t, "gfx90a")
	a := value(r.Kernel("static_lds").Attributes())
	rig.Equal(t, "shared memory", [2]int{a.SharedMem, a.MaxDynamicSharedMem}, [2]int{1024, 64512})
	rig.Equal(t, "the bound", value(r.Kernel("at_most_64").Attributes()).MaxThreadsPerBlock, 64)
	rig.Equal(t, "a dynamic stack", value(r.Kernel("recurse").Attributes()).DynamicStack, true)

	empty := r.Kernel("empty")
	grid, block, err := empty.MaxPotentialBlockSize(0, 0)
	must(t, err)
	rig.Equal(t, "the best launch", [2]int{grid, block}, [2]int{208, 1024})
	for _, c := range []struct{ block, shared, want int }{{256, 0, 8}, {65, 0, 16}, {256, 20 * kib, 3}, {2048, 0, 0}, {64, mib, 0}} {
		rig.Equal(t, "the active blocks", value(empty.MaxActiveBlocks(c.block, c.shared)), c.want)
	}
	fails(t, errOf(empty.MaxActiveBlocks(0, 0)), hipapi.ErrInvalidValue)
}

func mixModel(dst, src []uint32, salt uint32) {
	for i := range dst {
		dst[i] = dst[i]*31 + src[i] + salt
	}
}

// Behind a busy kernel, launches fill first the argument space and then the ring.
// Each has arguments of its own, so one that is overwritten early shows.
func TestComputeRingWrapsAndFills(t *testing.T) {
	eachTarget(t, func(t *testing.T, target string) {
		r := rig.OpenVariant(t, target)
		want, s, mix, empty := []uint32{1}, r.Stream(), r.Kernel("mix"), r.Kernel("empty")
		b := value(hipapi.Upload(r.Device, want))
		r.Busy(s).Waits(t, func() (err error) {
			for salt := uint32(0); salt < 7000 && err == nil; salt++ {
				err = s.Launch(mix, one, b, b, salt, uint32(1))
				mixModel(want, want, salt)
			}
			return err
		})
		r.Busy(s).Waits(t, func() (err error) {
			for i := 0; i < 5000 && err == nil; i++ {
				err = s.Launch(empty, one)
			}
			return err
		})
		rig.Equal(t, "the result", uint32(r.ReadInt(b.Ptr())), want[0])
	})
}

// The GPU reads the buffer, so that its caches hold it, before the host and the
// copy engine change it.
func TestKernelsSeeUploadsAndDownloadsSeeKernels(t *testing.T) {
	eachTarget(t, func(t *testing.T, target string) {
		r := rig.OpenVariant(t, target, hipapi.WithCopyEngine(hipapi.CopyEngineSDMA))
		const n = 3000
		src, want, got := value(hipapi.HostSlice[uint32](r.Device, n, 0)), make([]uint32, n), make([]uint32, n)
		in, out := value(hipapi.NewBuffer[uint32](r.Device, n)), value(hipapi.Upload(r.Device, want))
		kernels, copies, mix := r.Stream(hipapi.NonBlocking()), r.Stream(hipapi.NonBlocking()), r.Kernel("mix")
		for round := range uint32(6) {
			for i := range src {
				src[i] = round*n + uint32(i)
			}
			// The kernel learns of the upload by its own stream, or only through the host.
			if round%2 == 0 {
				must(t, kernels.MemcpyAsync(in.Ptr(), hipapi.Host(src), 4*n, toDevice))
			} else {
				must(t, copies.Memcpy(r.Context(), in.Ptr(), hipapi.Host(src), 4*n, toDevice))
			}
			must(t, kernels.Launch(mix, hipapi.Cover(n, 256), out, in, round, uint32(n)),
				kernels.Memcpy(r.Context(), hipapi.Host(got), out.Ptr(), 4*n, toHost))
			mixModel(want, src, round)
			rig.Equal(t, "the elements", [n]uint32(got) == [n]uint32(want), true)
		}
	})
}

func TestScratchGrowsUnderRunningKernels(t *testing.T) {
	eachTarget(t, func(t *testing.T, target string) {
		r := rig.OpenVariant(t, target)
		const n = 2048
		got, s := make([]uint32, n), r.Stream()
		out := value(hipapi.Upload(r.Device, got))
		names := []string{"scratch_16", "scratch_64", "scratch_16", "scratch_256", "scratch_64"}
		for i, name := range names {
			must(t, s.Launch(r.Kernel(name), hipapi.Cover(n, 256), out, uint32(100), uint32(9)))
			if i == 0 {
				must(t, s.Synchronize(r.Context()))
			}
		}
		must(t, out.Download(got))
		for i, v := range got {
			rig.Equal(t, "an element", v, uint32(len(names)*(109+i)))
		}
	})
}

func TestScratchMakesDoWithLittleMemory(t *testing.T) {
	r := rig.OpenSim(t, "gfx942?vram=256MiB")
	out, kernel := r.Filled(make([]byte, 4)), r.Kernel("scratch_256")
	hog := r.Alloc(freeMemory(t, r) - 8*mib)
	fails(t, r.NullStream().Launch(kernel, one, out, uint32(1), uint32(2)), hipapi.ErrOutOfMemory, "scratch", "scratch_256")
	// For every wave at once it would take 650 MiB.
	must(t, r.Free(hog), r.NullStream().Launch(kernel, one, out, uint32(1), uint32(2)))
	rig.Equal(t, "the result", r.ReadInt(out), 3)
}

func TestStackSize(t *testing.T) {
	eachTarget(t, func(t *testing.T, target string) {
		r := rig.OpenVariant(t, target)
		rig.Equal(t, "the default", r.StackSize(), 1024)
		fails(t, r.SetStackSize(131057), hipapi.ErrInvalidValue, "131056")
		const n, depth = 256, 50
		got := make([]uint32, n)
		out := value(hipapi.Upload(r.Device, got))
		must(t, r.SetStackSize(6*kib), r.NullStream().Launch(r.Kernel("recurse"), hipapi.Cover(n, n), out, uint32(depth)), out.Download(got))
		for i, v := range got {
			d := uint32(depth + i%2)
			rig.Equal(t, "a sum", v, d*(d+1)/2)
		}
	})
}
