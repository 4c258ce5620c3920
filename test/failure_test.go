package test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func failsAsBroken(t *testing.T, err error) {
	t.Helper()
	fails(t, err, hipapi.ErrInvalidValue, "freed")
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestFailureTravelsAlongWaits(t *testing.T) {
	r := rig.Open(t)
	s, next, unrelated := r.Stream(hipapi.WithLabel("origin")), r.Stream(hipapi.NonBlocking()), r.Stream(hipapi.NonBlocking())
	y, e, word, store, ctx := value(hipapi.Upload(r.Device, []int32{-1})), r.Event(), r.Pinned(4), r.Kernel("store"), r.Context()
	r.FailLater(s, r.BrokenGraph())()
	must(t, e.Record(s), next.WaitEvent(e), next.Launch(store, one, hipapi.Host(word), int32(1)), next.LaunchHostFunc(func() { word[1] = 1 }))

	got := []int32{7}
	fails(t, y.Download(got), hipapi.ErrInvalidValue, "freed", `stream "origin"`)
	failsAsBroken(t, next.Synchronize(ctx))
	rig.Equal(t, "what the later work has written", [3]int32{got[0], int32(word[0]), int32(word[1])}, [3]int32{7})
	must(t, unrelated.Launch(store, one, y, int32(2)), unrelated.Synchronize(ctx))
	failsAsBroken(t, s.Synchronize(ctx))
	for _, again := range []*hipapi.Stream{s, next, r.NullStream()} {
		must(t, again.Launch(store, one, y, int32(3)), again.Synchronize(ctx))
	}
	failsAsBroken(t, e.Synchronize(ctx))
	r.Sync()
}

func TestDeviceSynchronizeTakesNoFailureFromAStream(t *testing.T) {
	r := rig.Open(t)
	s, ctx := r.Stream(hipapi.NonBlocking()), r.Context()
	r.FailLater(s, r.BrokenGraph())()
	failsAsBroken(t, r.Synchronize(ctx))
	r.Sync()
	failsAsBroken(t, errOf(s.Query()))
	failsAsBroken(t, s.Synchronize(ctx))
	must(t, s.Synchronize(ctx))

	r.FailLater(s, r.BrokenGraph())()
	must(t, s.Destroy())
	failsAsBroken(t, r.Synchronize(ctx))
}

func TestSecondFailureIsNotLost(t *testing.T) {
	r := rig.Open(t)
	s, ctx, first, broken := r.Stream(hipapi.NonBlocking()), r.Context(), make(chan error), r.BrokenGraph()
	release := r.FailLater(s, broken)
	go func() { first <- s.Synchronize(ctx) }()
	for goroutinesIn("timeline.Event.Finish") == 0 {
		must(t, ctx.Err())
	}
	must(t, broken.Launch(s))
	release()
	failsAsBroken(t, <-first)
	failsAsBroken(t, s.Synchronize(ctx))
	must(t, s.Synchronize(ctx))
}

func TestCancelledCallsChangeNothing(t *testing.T) {
	r := rig.Open(t)
	s, other, p, pinned, null := r.Stream(), r.Stream(hipapi.WithPriority(hipapi.PriorityHigh)), r.Filled([]byte{1, 0, 0, 0}), r.Pinned(4), r.NullStream()
	module := value(r.LoadModule(rig.Kernels))
	gate := r.Busy(s)
	must(t, s.Launch(r.Kernel("store"), one, p, int32(42)))
	for _, err := range []error{
		null.Memcpy(soon(t), hipapi.Host(pinned), p, 4, anyWay), null.Memcpy(soon(t), p, hipapi.Host(make([]byte, 4)), 4, anyWay),
		r.FreeContext(soon(t), p), module.Unload(soon(t)), r.Synchronize(ended()),
	} {
		fails(t, err, hipapi.ErrNotReady)
	}
	must(t, other.Launch(value(module.Kernel("empty")), one), other.Synchronize(r.Context()))
	gate.Waits(t, func() error {
		rig.Equal(t, "the value", r.ReadInt(p), 42)
		return nil
	})
	rig.Equal(t, "the target of the cancelled copy", pinned[0], 0)
}

func TestAllocationIsKnownWhileItsFreeWaits(t *testing.T) {
	r := rig.Open(t)
	p, freed := r.Alloc(64), make(chan error)
	gate := r.Busy(r.Stream())
	go func() { freed <- r.Free(p) }()
	rig.Pause()
	rig.Equal(t, "the type", value(r.PointerGetAttributes(p)).Type, hipapi.AllocationDevice)
	gate.Open()
	must(t, <-freed)
}

func TestFullRingDropsNoOrder(t *testing.T) {
	r := rig.OpenSim(t, "?lag=0", hipapi.WithHardwareQueues(1))
	s, filler, p, empty := r.Stream(), r.Stream(hipapi.NonBlocking()), r.Filled(make([]byte, 4)), r.Kernel("empty")
	gate, pinned, filled := r.Busy(s), hipapi.Host(r.Pinned(4)), make(chan error)
	must(t, s.Launch(r.Kernel("store"), one, p, int32(42)))
	go func() {
		var err error
		for range 5000 {
			err = errors.Join(err, filler.Launch(empty, one))
		}
		filled <- err
	}()
	for ctx := r.Context(); goroutinesIn("timeline.(*Timeline).Pause") == 0; {
		must(t, ctx.Err())
	}
	fails(t, r.NullStream().Memcpy(soon(t), pinned, p, 4, anyWay), hipapi.ErrNotReady)
	gate.Waits(t, func() error {
		rig.Equal(t, "the value", r.ReadInt(p), 42)
		return nil
	})
	must(t, <-filled)
}

func TestUnloadDoesNotWaitForLaterWork(t *testing.T) {
	r := rig.Open(t)
	module, first, later, release := value(r.LoadModule(rig.Kernels)), r.Stream(), r.Stream(), make(chan struct{})
	defer close(release)
	ctx := r.Context()
	must(t, first.LaunchHostFunc(func() {
		for goroutinesIn("amd.(*Device).Quiesce") == 0 && ctx.Err() == nil {
			rig.Pause()
		}
		_ = later.LaunchHostFunc(func() { <-release })
	}), module.Unload(ctx))
}

func TestCopyThroughAnotherGPUHeedsItsContext(t *testing.T) {
	a := rig.OpenSim(t, "gfx1100?gpus=2&peer=none", hipapi.WithCopyEngine(hipapi.CopyEngineKernel), hipapi.WithHardwareQueues(1))
	b, p := a.On(1), a.Alloc(mib)
	gate := a.Busy(a.Stream(hipapi.NonBlocking()))
	fails(t, b.NullStream().Memcpy(soon(t), hipapi.Host(make([]byte, mib)), p, mib, anyWay), hipapi.ErrNotReady)
	gate.Open()
	must(t, a.Free(p))
}
