package machines

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// These tests hold docs/reference/limits.md to the runtime. Package codeobj has those of GPU code.

func TestLimits(t *testing.T) {
	r := rig.OpenSim(t, "gfx90a?gtt=1GiB")
	s, empty, p := r.Stream(), r.Kernel("empty"), r.Alloc(16)
	word := hipapi.ChannelFormat{X: 32, Kind: hipapi.ChannelUnsigned}
	shared := rig.One
	shared.SharedMem = 64*kib + 1
	allocating := value(r.NewGraph())
	must(t, errOf(allocating.Add(hipapi.MemAllocNode(1))))
	for _, c := range []struct {
		err   error
		code  hipapi.Code
		limit string
	}{
		{s.Launch(empty, hipapi.Cover(1, 1025)), hipapi.ErrInvalidValue, "1024"},
		{s.Launch(r.Kernel("at_most_64"), hipapi.Cover(1, 65)), hipapi.ErrLaunchFailure, "64"},
		{s.Launch(empty, hipapi.Cover(1<<32, 2)), hipapi.ErrInvalidValue, "4294967295"},
		{s.Launch(empty, shared), hipapi.ErrInvalidValue, "65536"},
		{r.SetStackSize(131057), hipapi.ErrInvalidValue, "131056"},
		{errOf(r.Malloc(65 * gib)), hipapi.ErrOutOfMemory, "not enough memory"},
		{errOf(r.HostMalloc(2*gib, 0)), hipapi.ErrOutOfMemory, "not enough memory"},
		{errOf(r.Malloc(math.MaxInt)), hipapi.ErrOutOfMemory, "not enough memory"},
		{errOf(s.MallocAsync(math.MaxInt)), hipapi.ErrOutOfMemory, "not enough memory"},
		{errOf(r.MallocManaged(math.MaxInt)), hipapi.ErrOutOfMemory, "not enough memory"},
		{errOf(r.MemAddressReserve(1<<48, 0)), hipapi.ErrOutOfMemory, "not enough memory"},
		{r.Memset(p, 0, 17), hipapi.ErrInvalidValue, "16"},
		{errOf(r.Malloc3D(hipapi.Extent{Width: 1 << 30, Height: 1 << 30, Depth: 1 << 30})), hipapi.ErrInvalidValue, "63 bits"},
		{errOf(r.MallocArray(hipapi.ArrayInfo{Format: word, Width: 16385, Height: 1})), hipapi.ErrInvalidValue, "16384"},
		{errOf(r.MallocArray(hipapi.ArrayInfo{Format: word, Width: 1, Height: 1, Depth: 8193})), hipapi.ErrInvalidValue, "8192"},
		{errOf(value(r.NewGraph()).Add(hipapi.ChildGraphNode(allocating))), hipapi.ErrNotSupported, "allocation"},
	} {
		t.Run(c.limit, func(t *testing.T) { fails(t, c.err, c.code, c.limit) })
	}
	works(t, r)
}

func TestHandlesOutnumberTheDriversObjects(t *testing.T) {
	r := rig.OpenSim(t, "?events=4&queues=4")
	empty := r.Kernel("empty")
	for range 5000 {
		s := r.Stream()
		must(t, s.Launch(empty, rig.One), r.Event().Record(s))
	}
	r.Sync()
	fails(t, r.Stream(hipapi.WithCUMask([]uint32{3})).Launch(empty, rig.One), hipapi.ErrOperatingSystem, "as many queues as the driver allows")
}

func TestDeepNesting(t *testing.T) {
	depth := 1000 // each level copies all those below it
	if testenv.Exhaustive() {
		depth = 10_000
	}
	r := rig.Open(t)
	p, graph := r.Alloc(4), value(r.NewGraph())
	must(t, errOf(graph.Add(hipapi.KernelNode(r.Kernel("store"), rig.One, p, int32(9)))))
	for range depth {
		parent := value(r.NewGraph())
		must(t, errOf(parent.Add(hipapi.ChildGraphNode(graph))), graph.Destroy())
		graph = parent
	}
	must(t, value(graph.Instantiate()).Launch(r.NullStream()))
	rig.Equal(t, "the stored value", r.ReadInt(p), 9)
}

func TestLongGraphNodeLimit(t *testing.T) {
	testenv.Long(t)
	const side = 1 << 10
	r := rig.Open(t)
	child, parent, node := value(r.NewGraph()), value(r.NewGraph()), hipapi.HostNode(func() {})
	for range side {
		must(t, errOf(child.Add(node)))
	}
	for range side {
		must(t, errOf(parent.Add(hipapi.ChildGraphNode(child))))
	}
	fails(t, errOf(parent.Add(node)), hipapi.ErrInvalidValue, "1048576")
}

// A GPU with any topology either works or is refused with a reason.
func TestOddTopologies(t *testing.T) {
	work := func(t *testing.T, changes map[string]uint64) error {
		rt, err := hipapi.Open(hipapi.WithDriver(newMachine(t, mixed(t, gpu{target: "gfx942", changes: changes})).URI()))
		if err != nil {
			return err
		}
		defer func() { must(t, rt.Close()) }()
		d := rt.DefaultDevice()
		out, err := hipapi.HostSlice[uint32](d, 1, 0)
		module, loadErr := d.LoadModule(rig.Kernels)
		if err := errors.Join(err, loadErr, errOf(d.Properties())); err != nil {
			return err
		}
		out[0] = 0
		kernel := value(module.Kernel("scratch_16"))
		_, _, _ = kernel.MaxPotentialBlockSize(0, 0)
		if err := d.NullStream().Launch(kernel, rig.One, hipapi.Host(out), uint32(5), uint32(3)); err != nil {
			return err
		}
		must(t, d.Synchronize(t.Context()))
		rig.Equal(t, "the sum", out[0], 8)
		return nil
	}
	must(t, work(t, map[string]uint64{"array_count": 4}))
	for _, name := range []string{"array_count", "simd_arrays_per_engine", "num_xcc", "simd_count", "simd_per_cu", "max_slots_scratch_cu", "wave_front_size", "max_waves_per_simd", "lds_size_in_kb", "num_sdma_engines"} {
		for _, n := range []uint64{0, math.MaxUint32} {
			t.Run(fmt.Sprint(name, "=", n), func(t *testing.T) { t.Log(work(t, map[string]uint64{name: n})) })
		}
	}
}
