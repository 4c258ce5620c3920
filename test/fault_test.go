package test

import (
	"errors"
	"sync"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/kernelcase"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func faultOf(t *testing.T, err error, code hipapi.Code, kind hipapi.FaultKind) hipapi.FaultError {
	t.Helper()
	fails(t, err, code)
	fault, ok := errors.AsType[*hipapi.FaultError](err)
	if !ok || fault.Kind != kind || fault.Reason == "" {
		t.Fatalf("got %v, want a %v", err, kind)
	}
	return *fault
}

func TestPageFaultReachesEveryWaiter(t *testing.T) {
	eachTarget(t, func(t *testing.T, target string) {
		if !testenv.InChild(t) {
			return
		}
		r := rig.OpenVariant(t, target)
		s, other, e, p := r.Stream(), r.Stream(), r.Event(), r.Alloc(4*mib)
		r.Busy(other)
		gate, ctx, empty := r.Busy(s), r.Context(), r.Kernel("empty")

		bad := p.Add(-1 << 40)
		must(t, s.Launch(r.Kernel("store"), one, bad, int32(1)), e.Record(s))

		waits := []func() error{
			func() error { return s.Synchronize(ctx) },
			func() error { return other.Synchronize(ctx) },
			func() error { return e.Synchronize(ctx) },
			func() error { return r.Memcpy(hipapi.Host(make([]byte, mib)), p, mib, toHost) },
			func() (err error) {
				for err == nil {
					err = other.Launch(empty, one)
				}
				return err
			},
		}
		errs := make([]error, len(waits))
		var wg sync.WaitGroup
		for i, wait := range waits {
			wg.Go(func() { errs[i] = wait() })
		}
		rig.Pause()
		gate.Open()
		wg.Wait()
		for _, err := range append(errs, errOf(r.Malloc(1)), errOf(r.NewStream()), errOf(e.Query())) {
			fault := faultOf(t, err, hipapi.ErrIllegalAddress, hipapi.FaultPage)
			rig.Equal(t, "the device and address", [2]any{fault.Device, fault.Address}, [2]any{0, bad})
		}

		must(t, r.Runtime.Close())
		_ = faultOf(t, errOf(hipapi.Open(hipapi.WithDriver(r.URI))), hipapi.ErrIllegalAddress, hipapi.FaultPage)
	})
}

func TestPageFaultNamesTheNearestAllocation(t *testing.T) {
	if !testenv.InChild(t) {
		return
	}
	r := rig.Open(t, hipapi.WithCacheSize(0))
	store := r.Kernel("store")
	must(t, r.NullStream().Launch(r.Kernel("empty"), one))
	// The block ends a page beyond its alignment, and what follows stays unmapped.
	const size = mib/2 + 4096
	p := value(r.MallocWithFlags(size, hipapi.MallocShareable))
	must(t, r.NullStream().Launch(store, one, p.Add(size), int32(1)))
	err := r.Synchronize(r.Context())
	fault := faultOf(t, err, hipapi.ErrIllegalAddress, hipapi.FaultPage)
	rig.Equal(t, "the fault", [3]any{fault.Address, fault.Nearest, fault.NearestSize}, [3]any{p.Add(size), p, size})
	fails(t, err, hipapi.ErrIllegalAddress, "device 0", p.Add(size).String(), p.String(), "new process")
}

func TestTrapsAndIllegalInstructions(t *testing.T) {
	trap := kernelcase.Get(t, "fault_trap")
	for name, c := range map[string]struct {
		kind hipapi.FaultKind
		run  func(*rig.Rig) error
	}{
		"trap": {hipapi.FaultTrap, func(r *rig.Rig) error { return r.RunCase(trap, kernelcase.Precompiled(trap), false) }},
		"illegal": {hipapi.FaultIllegalInstruction, func(r *rig.Rig) error {
			return errors.Join(r.NullStream().Launch(r.Kernel("illegal"), one), r.Synchronize(r.Context()))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			eachTarget(t, func(t *testing.T, target string) {
				if !testenv.InChild(t) {
					return
				}
				r := rig.OpenVariant(t, target)
				fault := faultOf(t, c.run(r), hipapi.ErrLaunchFailure, c.kind)
				rig.Equal(t, "whether the instruction's address is known", fault.Address != 0, true)
				_ = faultOf(t, errOf(r.Malloc(1)), hipapi.ErrLaunchFailure, c.kind)
				must(t, r.Runtime.Close())
				r.Reopen()
				work(t, r, 1)
			})
		})
	}
}

func TestAGapInTheSimulatorIsNotBlamedOnTheCode(t *testing.T) {
	for _, variant := range []string{"gfx942?violations=quiet", "gfx1100?violations=quiet&kfd=1.11"} {
		machine := value(sim.Fresh("sim://" + variant))
		rt := value(hipapi.Open(hipapi.WithDriver(machine.URI())))
		d := rt.DefaultDevice()
		kernel := value(value(d.LoadModule(rig.Kernels)).Kernel("unsimulated"))
		must(t, d.NullStream().Launch(kernel, one, value(d.Malloc(16))))
		fails(t, d.Synchronize(t.Context()), hipapi.ErrNotSupported, "the simulator does not implement v_mqsad_u32_u8", `"unsimulated"`)
		must(t, d.Reset(t.Context()), rt.Close(), machine.Close())
	}
}

func TestOtherDevicesCarryOn(t *testing.T) {
	if !testenv.InChild(t) {
		return
	}
	faulty, healthy := rig.OpenTwo(t, hipapi.WithHardwareQueues(1))
	s, follower, e := faulty.Stream(), healthy.Stream(), faulty.Event()
	pinned := healthy.Pinned(8)
	gate := faulty.Busy(s)
	must(t, s.Launch(faulty.Kernel("store"), one, hipapi.DevicePtr(0x10000), int32(1)), e.Record(s),
		follower.WaitEvent(e), follower.Launch(healthy.Kernel("empty"), one))
	gate.Open()

	// The follower holds up the healthy device's only ring until the fault frees it.
	fault := faultOf(t, follower.Synchronize(healthy.Context()), hipapi.ErrIllegalAddress, hipapi.FaultPage)
	rig.Equal(t, "the faulty device", fault.Device, 0)
	work(t, healthy, 1)
	must(t, healthy.HostFree(hipapi.Host(pinned)), healthy.Runtime.Close())

	healthy.Reopen(hipapi.WithDefaultDevice(1))
	work(t, healthy, 2)
	_ = faultOf(t, errOf(healthy.Runtime.Devices()[0].Malloc(1)), hipapi.ErrIllegalAddress, hipapi.FaultPage)
	// A second fault is heard as well as the first.
	must(t, healthy.NullStream().Launch(healthy.Kernel("store"), one, hipapi.DevicePtr(0x20000), int32(1)))
	fault = faultOf(t, healthy.Synchronize(healthy.Context()), hipapi.ErrIllegalAddress, hipapi.FaultPage)
	rig.Equal(t, "the second fault", [2]any{fault.Device, fault.Address}, [2]any{1, hipapi.DevicePtr(0x20000)})
}

func TestAddressOutsideTheGPUsRange(t *testing.T) {
	eachTarget(t, func(t *testing.T, target string) {
		if !testenv.InChild(t) {
			return
		}
		r := rig.OpenVariant(t, target)
		must(t, r.NullStream().Launch(r.Kernel("store"), one, hipapi.DevicePtr(0x7ABC<<48), int32(1)))
		fault := faultOf(t, r.Synchronize(r.Context()), hipapi.ErrIllegalAddress, hipapi.FaultMemoryViolation)
		rig.Equal(t, "whether the instruction's address is known", fault.Address != 0, true)
	})
}
