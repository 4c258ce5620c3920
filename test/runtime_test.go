package test

import (
	"flag"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// work uses a signal, both kinds of queue and a module.
func work(t *testing.T, r *rig.Rig, v int32) {
	t.Helper()
	p := r.Filled(make([]byte, 64*kib))
	must(t, r.Stream().Launch(r.Kernel("store"), one, p, v))
	rig.Equal(t, "the stored value", r.ReadInt(p), v)
}

func TestReopen(t *testing.T) {
	for _, machine := range []string{"", "?kfd=1.11", "?kfd=1.6"} {
		t.Run(machine, func(t *testing.T) {
			r := rig.OpenVariant(t, machine)
			for round := range int32(3) {
				work(t, r, round+1)
				must(t, r.Runtime.Close(), r.Runtime.Close())
				r.Reopen()
			}
		})
	}
}

func TestTwoRuntimesAtOnce(t *testing.T) {
	first := rig.Open(t)
	second := *first
	second.Reopen()
	work(t, first, 1)
	work(t, &second, 2)
	fails(t, second.Free(first.Alloc(16)), hipapi.ErrInvalidValue)
	fails(t, second.NullStream().Launch(first.Kernel("empty"), one), hipapi.ErrInvalidDevice)

	s := second.Stream()
	second.Busy(s).Waits(t, func() error {
		must(t, first.Runtime.Close())
		return s.Synchronize(second.Context())
	})
	work(t, &second, 3)
}

func TestOpenCostsNothing(t *testing.T) {
	r := rig.OpenSim(t, "?gpus=2")
	must(t, r.Stream().Destroy(), r.Stream().Synchronize(r.Context()), errOf(r.Properties()))
	r.Sync()
	stats := r.Machine.Stats()
	rig.Equal(t, "allocations, events and queues", [3]uint64{stats.Allocations, stats.Events, stats.QueuesCreated}, [3]uint64{})
}

func TestCloseEndsWaits(t *testing.T) {
	r := rig.Open(t)
	s, held, e, p := r.Stream(), r.Stream(), r.Event(), r.Alloc(mib)
	r.Busy(s)
	release := make(chan struct{})
	defer close(release)
	must(t, e.Record(s), held.LaunchHostFunc(func() { <-release }))
	ctx, kernel := r.Context(), r.Kernel("empty")
	var wg sync.WaitGroup
	for _, wait := range []func() error{
		func() error { return s.Synchronize(ctx) },
		func() error { return held.Synchronize(ctx) },
		func() error { return e.Synchronize(ctx) },
		func() error { return r.Synchronize(ctx) },
		func() error { return s.Memcpy(ctx, hipapi.Host(make([]byte, mib)), p, mib, toHost) },
		func() (err error) {
			for err == nil {
				err = s.Launch(kernel, one)
			}
			return err
		},
	} {
		wg.Go(func() {
			if err := wait(); !strings.Contains(err.Error(), "hipErrorDeinitialized") {
				t.Error(err)
			}
		})
	}
	rig.Pause()
	must(t, r.Runtime.Close())
	wg.Wait()
	fails(t, errOf(r.Malloc(1)), hipapi.ErrDeinitialized, "closed")
}

func TestOptions(t *testing.T) {
	r, _ := rig.OpenTwo(t)
	r.Reopen(hipapi.WithDefaultDevice(1))
	devices := len(r.Runtime.Devices())
	rig.Equal(t, "the default device", r.Index(), 1)
	open := func(o hipapi.Option) error { return errOf(hipapi.Open(hipapi.WithDriver(r.URI), o)) }
	fails(t, open(hipapi.WithDefaultDevice(devices)), hipapi.ErrInvalidDevice, fmt.Sprint("0 to ", devices-1))
	fails(t, open(hipapi.WithDefaultDevice(-1)), hipapi.ErrInvalidDevice)
	fails(t, open(hipapi.WithDriver("nonesuch://")), hipapi.ErrInvalidValue, "nonesuch", "kfd", "sim")
	fails(t, open(hipapi.WithHardwareQueues(0)), hipapi.ErrInvalidValue)
	fails(t, open(hipapi.WithCacheSize(-1)), hipapi.ErrInvalidValue)
	fails(t, open(hipapi.WithCopyEngine(9)), hipapi.ErrInvalidValue)
	fails(t, open(hipapi.WithHostPool(hipapi.PoolLimits{MinCapacity: -1})), hipapi.ErrInvalidValue)
	t.Setenv("GPU_MAX_HW_QUEUES", "many")
	fails(t, open(nil), hipapi.ErrInvalidValue, `GPU_MAX_HW_QUEUES="many"`, "whole number")
}

func TestFlags(t *testing.T) {
	for _, c := range []struct {
		args           []string
		index          int
		pooled, stream bool
	}{
		{nil, 0, true, true},
		{[]string{"-hip_use_streams=false", "-hip_async_allocations=false", "-hip_default_index=1"}, 1, false, false},
	} {
		flags := flag.NewFlagSet("test", flag.ContinueOnError)
		option := hipapi.RegisterFlags(flags)
		must(t, flags.Parse(c.args))
		r, _ := rig.OpenTwo(t)
		r.Reopen(option)
		rig.Equal(t, "the default device", r.Index(), c.index)
		s := r.Stream()
		must(t, errOf(s.MallocAsync(100)))
		rig.Equal(t, "whether the pool is used", value(r.DefaultPool().Usage()).Used > 0, c.pooled)

		// Only command by command is each kernel an activity of its own.
		rig.Equal(t, "whether graphs run on streams", launchesAreTracedApart(t, option), c.stream)
	}
}

func TestProperties(t *testing.T) {
	p := value(rig.OpenSim(t, "gfx90a?kfd=1.17").Properties())
	p.Name, p.UUID, p.PCIAddress, p.TotalMemory = "", "", "", 0
	p.VRAM, p.GTT = 0, 0
	rig.Equal(t, "gfx90a", p, hipapi.Properties{
		Arch: "gfx90a:sramecc+:xnack-", Major: 9, Processor: "gfx90a", RenderNode: "/dev/dri/renderD128", LargeBAR: true,
		ComputeUnits: 104, ClockMHz: 1700, WarpSize: 64, MaxThreadsPerBlock: 1024, MaxThreadsPerUnit: 2048,
		L2CacheSize: 8 * mib, ECC: true, Revision: 1, HostAtomics: true, VirtualMemory: true, RegistersPerUnit: 131072,
		SharedMemPerBlock: 65536, CopyEngines: 2, ImageSupport: true, MaxArray: [3]int{16384, 16384, 8192},
		MemoryClockMHz: 1600, MemoryBusWidth: 4096, Multiprocessors: 104, CounterHz: 100e6,
		CooperativeLaunch: true, DeviceID: 0x740f, Chiplets: 1,
	})
	p = value(rig.OpenSim(t, "gfx1100?bar=small&vram=1GiB").Properties())
	rig.Equal(t, "gfx1100", [4]any{p.Arch, p.WarpSize, p.LargeBAR, p.TotalMemory}, [4]any{"gfx1100", 32, false, 1 << 30})
}

func TestPropertiesFollowTheMachine(t *testing.T) {
	t.Setenv("HSA_XNACK", "1")
	for variant, want := range map[string][3]bool{"gfx90a?kfd=1.17": {true, true, true}, "gfx90a?atomics=off&kfd=1.11": {}} {
		p := value(rig.OpenSim(t, variant).Properties())
		rig.Equal(t, "atomics, pageable and virtual memory on "+variant, [...]bool{p.HostAtomics, p.PageableMemoryAccess, p.VirtualMemory}, want)
	}
}

func TestWaitsSpinAsLongAsTheyAreTold(t *testing.T) {
	r := rig.Open(t)
	s, stacks := r.Stream(), make([]byte, mib)
	waitsAre := func(state string) bool {
		return strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "hsa.(*Signal)."+state)
	}
	for limit, want := range map[time.Duration]string{0: "park", time.Hour: "spin"} {
		gate, done := r.Busy(s), make(chan error)
		go func() { done <- s.Synchronize(hipapi.WithSpin(r.Context(), limit)) }()
		rig.Pause()
		for ctx := r.Context(); !waitsAre(want); rig.Pause() {
			must(t, ctx.Err())
		}
		gate.Open()
		must(t, <-done)
	}
}
