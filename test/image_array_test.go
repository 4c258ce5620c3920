package test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/test/internal/rig"
)

var (
	float1 = hipapi.ChannelFormat{X: 32, Kind: hipapi.ChannelFloat}
	uchar4 = hipapi.ChannelFormat{X: 8, Y: 8, Z: 8, W: 8, Kind: hipapi.ChannelUnsigned}
)

// openArrays skips a real GPU without image hardware.
func openArrays(t *testing.T, variant string) *rig.Rig {
	t.Helper()
	if variant == "" && rig.Simulated() {
		variant = "gfx1100"
	}
	r := rig.OpenVariant(t, variant)
	if _, err := r.MallocArray(hipapi.ArrayInfo{Format: float1, Width: 1}); errors.Is(err, hipapi.ErrNotSupported) && !rig.Simulated() {
		t.Skip(err)
	}
	return r
}

func imageKernel(r *rig.Rig, name string) *hipapi.Kernel {
	return value(value(r.LoadModule(imageKernels)).Kernel(name))
}

func perTexel(width, height, depth int) hipapi.LaunchConfig {
	return hipapi.LaunchConfig{Grid: hipapi.Dim3{X: 1, Y: height, Z: depth}, Block: hipapi.Dim3{X: width, Y: 1, Z: 1}}
}

func tightly(p hipapi.Pointer, e hipapi.Extent) hipapi.Pitched {
	return hipapi.Pitched{Ptr: p, Pitch: e.Width, Rows: e.Height}
}

func readArray(t *testing.T, r *rig.Rig, array *hipapi.Array, e hipapi.Extent) []byte {
	t.Helper()
	texels := make([]byte, e.Width*e.Height*e.Depth)
	must(t, r.NullStream().Memcpy3D(r.Context(), tightly(hipapi.Host(texels), e), hipapi.Pitched{Ptr: array}, e, toHost))
	return texels
}

func TestArraysPassThroughCopiesAndKernels(t *testing.T) {
	eachImageMachine(t, func(t *testing.T, variant string) {
		r := openArrays(t, variant)
		s := r.NullStream()
		for geometry, info := range map[hsa.Geometry]hipapi.ArrayInfo{
			hsa.Geometry1D:        {Format: uchar4, Width: 70},
			hsa.Geometry2D:        {Format: uchar4, Width: 70, Height: 3},
			hsa.Geometry3D:        {Format: uchar4, Width: 70, Height: 3, Depth: 4},
			hsa.Geometry1DLayered: {Format: uchar4, Width: 70, Depth: 4, Flags: hipapi.ArrayLayered},
			hsa.Geometry2DLayered: {Format: uchar4, Width: 70, Height: 3, Depth: 4, Flags: hipapi.ArrayLayered},
		} {
			from := value(r.MallocArray(hipapi.ArrayInfo{Format: info.Format, Width: info.Width, Height: info.Height, Depth: info.Depth, Flags: info.Flags}))
			to := value(r.MallocArray(hipapi.ArrayInfo{Format: info.Format, Width: info.Width, Height: info.Height, Depth: info.Depth, Flags: info.Flags}))
			rig.Equal(t, "the array's info", value(from.Info()), info)
			e := hipapi.Extent{Width: 4 * info.Width, Height: max(info.Height, 1), Depth: max(info.Depth, 1)}
			texels, config := rig.Noise(1, e.Width*e.Height*e.Depth), perTexel(info.Width, e.Height, e.Depth)
			registers := r.Alloc(4 * len(texels))
			must(t, s.Memcpy3DAsync(hipapi.Pitched{Ptr: from}, tightly(r.Filled(texels), e), e, onDevice),
				s.Launch(imageKernel(r, "load_"+geometryKernels[geometry]), config, from, registers),
				s.Launch(imageKernel(r, "store_"+geometryKernels[geometry]), config, to, registers))
			rig.SameBytes(t, "the loads", r.Read(registers, 4*len(texels)), asRegisters(texels))
			rig.SameBytes(t, "the stores", readArray(t, r, to, e), texels)

			// The first two texels of one array go to the last two of the other.
			corner := hipapi.Pitched{Ptr: to, X: e.Width - 8, Y: e.Height - 1, Z: e.Depth - 1}
			must(t, s.Memcpy3DAsync(corner, hipapi.Pitched{Ptr: from}, hipapi.Extent{Width: 8, Height: 1, Depth: 1}, anyWay))
			copy(texels[len(texels)-8:], texels)
			rig.SameBytes(t, "a copy between arrays", readArray(t, r, to, e), texels)
			must(t, from.Free(), to.Free())
		}
	})
}

func TestNormalizedArrayInAGraph(t *testing.T) {
	eachImageMachine(t, func(t *testing.T, variant string) {
		r := openArrays(t, variant)
		array, s, invert := value(r.MallocArray(hipapi.ArrayInfo{Format: uchar4, Width: 5, Height: 2})), r.Stream(), imageKernel(r, "invert")
		e, pixels := hipapi.Extent{Width: 20, Height: 2, Depth: 1}, make([]byte, 40)
		must(t, s.BeginCapture(hipapi.CaptureGlobal),
			s.Memcpy3DAsync(hipapi.Pitched{Ptr: array}, tightly(hipapi.Host(pixels), e), e, toDevice),
			s.Launch(invert, perTexel(5, 2, 1), value(array.Normalized())))
		exec := value(value(s.EndCapture()).Instantiate())
		for seed := range byte(2) {
			want := rig.Noise(seed, 40)
			for i := range want {
				pixels[i] = 255 - want[i]
			}
			must(t, exec.Launch(s), s.Synchronize(r.Context()))
			rig.SameBytes(t, "the inverted array", readArray(t, r, array, e), want)
		}
	})
}

func TestArrayCopyToAnotherDevice(t *testing.T) {
	variants := []string{""}
	if rig.Simulated() {
		variants = []string{"gfx1100?gpus=2&bar=large", "gfx1100?gpus=2&bar=small"}
	}
	for _, variant := range variants {
		t.Run(variant, func(t *testing.T) {
			r := openArrays(t, variant)
			other, e := r.Second(), hipapi.Extent{Width: 20, Height: 3, Depth: 1}
			here, there := value(r.MallocArray(hipapi.ArrayInfo{Format: uchar4, Width: 5, Height: 3})), value(other.MallocArray(hipapi.ArrayInfo{Format: uchar4, Width: 5, Height: 3}))
			must(t, r.NullStream().Memset3DAsync(hipapi.Pitched{Ptr: here}, 7, e),
				r.NullStream().Memcpy3D(r.Context(), hipapi.Pitched{Ptr: there}, hipapi.Pitched{Ptr: here}, e, anyWay))
			rig.SameBytes(t, "the other device's array", readArray(t, other, there, e), bytes.Repeat([]byte{7}, 60))
			fails(t, r.NullStream().Launch(imageKernel(r, "invert"), one, there), hipapi.ErrInvalidValue, "another device")
		})
	}
}

func TestArrayCopyTakesFewPackets(t *testing.T) {
	r := rig.OpenSim(t, "gfx1100")
	array, source := value(r.MallocArray(hipapi.ArrayInfo{Format: uchar4, Width: 5, Height: 2000})), r.Alloc(20*2000)
	packets := func(rows int) uint64 {
		e, before := hipapi.Extent{Width: 20, Height: rows, Depth: 1}, r.Machine.Stats()
		must(t, r.NullStream().Memcpy3D(r.Context(), hipapi.Pitched{Ptr: array}, tightly(source, e), e, onDevice))
		after := r.Machine.Stats()
		return after.Dispatches + after.SDMAPackets - before.Dispatches - before.SDMAPackets
	}
	packets(2) // which loads the built-in kernels
	rig.Equal(t, "the packets for 2000 rows", packets(2000), packets(2))
}

func TestFreeOfAnArrayWaitsForTheDevice(t *testing.T) {
	r := openArrays(t, "")
	array := value(r.MallocArray(hipapi.ArrayInfo{Format: uchar4, Width: 8, Height: 8}))
	view, invert, gate := value(array.Normalized()), imageKernel(r, "invert"), r.Busy(r.Stream())
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	fails(t, r.FreeContext(ended, array), hipapi.ErrNotReady)
	gate.Waits(t, array.Free)
	fails(t, view.Free(), hipapi.ErrContextIsDestroyed, "freed")
	fails(t, r.NullStream().Launch(invert, one, view), hipapi.ErrInvalidValue, "freed")
}

// The codes are those that AMD's HIP 6.3 gives for the same calls.
func TestArrayEdgeCasesAsInHIP(t *testing.T) {
	r := openArrays(t, "")
	array := value(r.MallocArray(hipapi.ArrayInfo{Format: float1, Width: 64, Height: 64}))
	rig.Equal(t, "ImageSupport", value(r.Properties()).ImageSupport, true)
	rig.Equal(t, "the array's info", value(array.Info()), hipapi.ArrayInfo{Format: float1, Width: 64, Height: 64})
	fails(t, errOf(r.MallocArray(hipapi.ArrayInfo{Format: float1, Width: 0, Height: 64})), hipapi.ErrInvalidValue, "width")
	fails(t, errOf(r.MallocArray(hipapi.ArrayInfo{Format: hipapi.ChannelFormat{}, Width: 64, Height: 64})), hipapi.ErrInvalidValue, "format")
	must(t, errOf(r.MallocArray(hipapi.ArrayInfo{Format: float1, Width: 64, Height: 64, Flags: 0x100})))
	fails(t, errOf(r.MallocArray(hipapi.ArrayInfo{Format: float1, Width: 1 << 20, Height: 2})), hipapi.ErrInvalidValue, "16384")
	fails(t, errOf(r.MallocArray(hipapi.ArrayInfo{Format: hipapi.ChannelFormat{X: 8, Y: 16, Kind: hipapi.ChannelUnsigned}, Width: 64, Height: 64})), hipapi.ErrInvalidValue, "format")
	fails(t, errOf(r.MallocArray(hipapi.ArrayInfo{Format: float1, Width: 8, Depth: 8})), hipapi.ErrInvalidValue, "height")
	fails(t, (*hipapi.Array)(nil).Free(), hipapi.ErrInvalidValue, "nil")

	toArray := func(array *hipapi.Array, width, height int) error {
		e := hipapi.Extent{Width: width, Height: height, Depth: 1}
		return r.NullStream().Memcpy3D(r.Context(), hipapi.Pitched{Ptr: array}, tightly(hipapi.Host(make([]byte, mib)), e), e, toDevice)
	}
	fails(t, toArray(array, 512, 64), hipapi.ErrInvalidValue, "destination", "no region")
	fails(t, toArray(nil, 64, 1), hipapi.ErrInvalidHandle, "nil")
}

func TestArrayRefusals(t *testing.T) {
	r := openArrays(t, "")
	array, e := value(r.MallocArray(hipapi.ArrayInfo{Format: float1, Width: 8, Height: 8})), hipapi.Extent{Width: 4, Height: 1, Depth: 1}
	for _, at := range []hipapi.Pitched{{X: 2}, {X: -4}, {X: 32}, {Y: 1 << 32}, {Y: math.MaxUint32}, {Z: 1}} {
		at.Ptr = array
		fails(t, r.NullStream().Memcpy3DAsync(tightly(r.Alloc(4), e), at, e, anyWay), hipapi.ErrInvalidValue, "source")
	}
	fails(t, errOf(r.MallocArray(hipapi.ArrayInfo{Format: hipapi.ChannelFormat{X: 8, Y: 8, Z: 8}, Width: 8, Height: 8})), hipapi.ErrInvalidValue, "format")
	fails(t, errOf(r.MallocArray(hipapi.ArrayInfo{Format: hipapi.ChannelFormat{X: 8, Kind: hipapi.ChannelFloat}, Width: 8, Height: 8})), hipapi.ErrInvalidValue, "format")
	fails(t, errOf(r.MallocArray(hipapi.ArrayInfo{Format: float1, Width: -1, Height: 8})), hipapi.ErrInvalidValue, "-1")
	fails(t, errOf(r.MallocArray(hipapi.ArrayInfo{Format: float1, Width: 8, Height: 8, Flags: hipapi.ArrayLayered})), hipapi.ErrInvalidValue, "depth")
	fails(t, errOf(r.MallocArray(hipapi.ArrayInfo{Format: float1, Width: 8, Height: 8, Depth: 6, Flags: 4})), hipapi.ErrNotSupported, "cube")
	fails(t, errOf(r.MallocArray(hipapi.ArrayInfo{Format: float1, Width: 16384, Height: 16384, Depth: 8192})), hipapi.ErrOutOfMemory)
	fails(t, errOf(array.Normalized()), hipapi.ErrInvalidValue, "integers")
	fails(t, errOf(new(hipapi.Array).Info()), hipapi.ErrInvalidHandle, "nil")
	fails(t, r.Memcpy(array, r.Alloc(4), 4, anyWay), hipapi.ErrInvalidValue)
}

func TestNoArraysWithoutImageHardware(t *testing.T) {
	r := rig.OpenSim(t, "gfx942")
	rig.Equal(t, "ImageSupport", value(r.Properties()).ImageSupport, false)
	fails(t, errOf(r.MallocArray(hipapi.ArrayInfo{Format: float1, Width: 8, Height: 8})), hipapi.ErrNotSupported, "gfx942 has no image hardware")
}

func TestArrayBeyond4GiB(t *testing.T) {
	r := openArrays(t, "gfx1100")
	array := value(r.MallocArray(hipapi.ArrayInfo{Format: uchar4, Width: 1024, Height: 1024, Depth: 1100}))
	e, texel := hipapi.Extent{Width: 4, Height: 1, Depth: 1}, []byte{1, 2, 3, 4}
	registers, s := r.Alloc(16*1100), r.NullStream()
	must(t, s.Memcpy3DAsync(hipapi.Pitched{Ptr: array, Z: 1099}, tightly(hipapi.Host(texel), e), e, toDevice),
		s.Launch(imageKernel(r, "load_3d"), perTexel(1, 1, 1100), array, registers))
	rig.SameBytes(t, "the last slice's texel", r.Read(registers.Add(16*1099), 16), asRegisters(texel))
}

// OpenCL marks an image as such in the metadata, where HIP has a plain pointer.
func TestLongOpenCLKernelTakesAnArray(t *testing.T) {
	gpucc.Require(t)
	r, output := openArrays(t, ""), filepath.Join(t.TempDir(), "width.co")
	clang := exec.CommandContext(t.Context(), gpucc.Clang, "-x", "cl", "--target=amdgcn-amd-amdhsa",
		"-mcpu="+value(r.Properties()).Processor, "-nogpulib", "-O2", "-o", output, "-")
	clang.Stdin = strings.NewReader(`kernel void width(read_only image2d_t image, global int *out) {
		*out = __builtin_astype(image, constant int *)[10];
	}`)
	if text, err := clang.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	kernel, out := value(value(r.LoadModule(value(os.ReadFile(output)))).Kernel("width")), r.Alloc(4)
	must(t, r.NullStream().Launch(kernel, one, value(r.MallocArray(hipapi.ArrayInfo{Format: float1, Width: 37, Height: 2})), out))
	rig.Equal(t, "the width in the descriptor", r.ReadInt(out), 37)
}
