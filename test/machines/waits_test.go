package machines

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// everyWait starts each kind of wait behind a kernel that never ends. The result
// gives their errors. None has a deadline, so only the runtime can end them.
func everyWait(t *testing.T, r *rig.Rig) func() map[string]error {
	ctx, empty := context.Background(), r.Kernel("empty")
	s, behind, held, polling := r.Stream(), r.Stream(), r.Stream(), r.Stream()
	e, module, word := r.Event(), value(r.LoadModule(rig.Kernels)), hipapi.Host(r.Pinned(4))
	p, freed, pinned := r.Alloc(mib), r.Alloc(mib), hipapi.Host(r.Pinned(mib))
	graph := value(value(s.Capture(func() error { return s.Launch(empty, rig.One) })).Instantiate())
	release := make(chan struct{})
	t.Cleanup(func() { close(release) })
	r.Busy(s)
	must(t, e.Record(s), behind.WaitEvent(e), behind.MemcpyAsync(pinned, p, mib, anyWay),
		held.LaunchHostFunc(func() { <-release }), polling.WaitValue32(word, 1, hipapi.WaitGreaterOrEqual, 1))
	forever := func(call func() error) func() error {
		return func() (err error) {
			for err == nil {
				err = call()
			}
			return err
		}
	}
	waits := map[string]func() error{
		"a stream":           func() error { return s.Synchronize(ctx) },
		"a copy engine":      func() error { return behind.Synchronize(ctx) },
		"a host function":    func() error { return held.Synchronize(ctx) },
		"a value":            func() error { return polling.Synchronize(ctx) },
		"an event":           func() error { return e.Synchronize(ctx) },
		"the device":         func() error { return r.Synchronize(ctx) },
		"an upload":          func() error { return behind.Memcpy(ctx, p, hipapi.Host(make([]byte, mib)), mib, anyWay) },
		"a download":         func() error { return r.Memcpy(hipapi.Host(make([]byte, mib)), p, mib, anyWay) },
		"Free":               func() error { return r.Free(freed) },
		"Unload":             func() error { return module.Unload(ctx) },
		"a full ring":        forever(func() error { return s.Launch(empty, rig.One) }),
		"a graph's launches": forever(func() error { return graph.Launch(s) }),
	}
	type result struct {
		name string
		err  error
	}
	results := make(chan result, len(waits))
	for name, wait := range waits {
		go func() { results <- result{name, wait()} }()
	}
	rig.Pause()
	return func() map[string]error {
		errs := map[string]error{}
		for deadline := time.After(30 * time.Second); len(errs) < len(waits); {
			select {
			case r := <-results:
				errs[r.name] = r.err
			case <-deadline:
				t.Fatalf("only these waits have ended: %v", errs)
			}
		}
		return errs
	}
}

func TestEveryWaitEnds(t *testing.T) {
	for _, c := range []struct {
		name  string
		cause func(*rig.Rig, *hipapi.Stream) error
		code  hipapi.Code
		text  string
	}{
		{"reset", func(r *rig.Rig, _ *hipapi.Stream) error { return r.Machine.Reset(0) }, hipapi.ErrLaunchFailure, "GPU reset"},
		{"page fault", func(r *rig.Rig, s *hipapi.Stream) error {
			return s.Launch(r.Kernel("store"), rig.One, hipapi.DevicePtr(mib), int32(0))
		}, hipapi.ErrIllegalAddress, "page fault"},
		{"Close", func(r *rig.Rig, _ *hipapi.Stream) error { return r.Runtime.Close() }, hipapi.ErrDeinitialized, "closed"},
		{"a broken driver", func(r *rig.Rig, _ *hipapi.Stream) error {
			r.Machine.Inject(sim.Faults{FailCall: 1, Only: "WAIT_EVENTS", Lasting: true})
			return nil
		}, hipapi.ErrOperatingSystem, "cannot wait for the GPU"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := rig.OpenSim(t, "?gpus=2")
			spare := r.Stream(hipapi.NonBlocking(), hipapi.WithPriority(hipapi.PriorityHigh))
			ended := everyWait(t, r)
			must(t, c.cause(r, spare))
			for name, err := range ended() {
				t.Run(name, func(t *testing.T) {
					if releases := name == "Free" || name == "Unload"; releases && c.code != hipapi.ErrDeinitialized {
						must(t, err)
					} else {
						fails(t, err, c.code, c.text)
					}
				})
			}
			fails(t, errOf(r.Malloc(1)), c.code, c.text)
		})
	}
}

func TestResetSparesTheOtherGPU(t *testing.T) {
	r := rig.OpenSim(t, "?gpus=2&"+linux612)
	other, s, e := r.On(1), r.Stream(), r.Event()
	waiting := other.Stream()
	r.Busy(s)
	must(t, e.Record(s), waiting.WaitEvent(e), waiting.Launch(other.Kernel("empty"), rig.One), r.Machine.Reset(0))
	if err := waiting.Synchronize(r.Context()); errors.Is(err, hipapi.ErrNotReady) {
		t.Fatal(err)
	}
	works(t, other)
	must(t, r.Runtime.Close())

	_, err := hipapi.Open(hipapi.WithDriver(r.URI))
	fails(t, err, hipapi.ErrLaunchFailure, "only a new process")
	r.Reopen(hipapi.WithDefaultDevice(1))
	works(t, r)
}

func TestStalledQueueIsWaitedFor(t *testing.T) {
	r := rig.OpenSim(t, "", hipapi.WithHardwareQueues(1), hipapi.WithCopyEngine(hipapi.CopyEngineKernel))
	works(t, r)
	const queue kfd.QueueID = 0
	rig.Equal(t, "the number of queues", r.Machine.Stats().Queues, 1)
	s, word := r.Stream(), r.Pinned(4)
	must(t, r.Machine.Stall(queue, true), s.Launch(r.Kernel("store"), rig.One, hipapi.Host(word), int32(1)))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	fails(t, s.Synchronize(ctx), hipapi.ErrNotReady)
	must(t, r.Machine.Stall(queue, false), s.Synchronize(r.Context()))
	rig.Equal(t, "the word", word[0], 1)
}

func TestWaitOutlivesItsInterrupt(t *testing.T) {
	r := rig.OpenSim(t, "?lose=1")
	s := r.Stream()
	r.Busy(s).Waits(t, func() error { return s.Synchronize(r.Context()) })
}

// Each injected fault must really happen, or the tests above prove nothing.
func TestInjection(t *testing.T) {
	r := rig.OpenSim(t, "?"+linux612)
	works(t, r)
	driver := value(kfd.Open(r.URI))
	var seen []string
	driver.Observe(func(r kfd.Record) {
		if r.Ioctl == "SET_XNACK_MODE" {
			seen = append(seen, fmt.Sprint(r.Err))
		}
	})
	r.Machine.Inject(sim.Faults{FailCall: 2, Only: "SET_XNACK_MODE"})
	for range 3 {
		_, _ = driver.XNACK()
	}
	must(t, r.Runtime.Close())
	r.Machine.Inject(sim.Faults{InterruptEvery: 2})
	must(t, errOf(driver.XNACK()), errOf(driver.XNACK()))
	rig.Equal(t, "the results", fmt.Sprint(seen), "[<nil> cannot allocate memory <nil> <nil> interrupted system call <nil>]")
}
