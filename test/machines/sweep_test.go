package machines

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// holdings are what a process has of the driver.
type holdings struct{ queues, events, allocations, mappedBytes, descriptors uint64 }

func holdingsOf(m *sim.Machine) holdings {
	s := m.Stats()
	return holdings{s.Queues, s.Events, s.Allocations, s.MappedBytes, s.Descriptors}
}

func (h holdings) exceeds(other holdings) bool {
	return h.queues > other.queues || h.events > other.events || h.allocations > other.allocations ||
		h.mappedBytes > other.mappedBytes || h.descriptors > other.descriptors
}

// An outcome describes a run of the workload that was right.
type outcome struct {
	calls         map[string]int
	failedStage   string // empty if the runtime coped by itself
	idle, closed  holdings
	hitByTheFault bool
}

// runWorkload ends the faults at the first error, and then expects the stage to succeed.
func runWorkload(uri string, faults sim.Faults) (o outcome, err error) {
	machine, err := sim.Fresh(uri)
	if err != nil {
		return o, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	w := &workload{ctx: ctx, uri: machine.URI()}
	defer func() { err = errors.Join(err, w.rt.Close(), machine.Close()) }()

	machine.Inject(faults)
	closing := stage{"Close", func() error { return w.rt.Close() }}
	for _, stage := range append(w.stages(), closing) {
		if stage.name == closing.name {
			o.idle = holdingsOf(machine)
		}
		err := stage.run()
		if err == nil {
			continue
		}
		if _, typed := errors.AsType[*hipapi.Error](err); !typed || machine.FailedCall() == "" || ctx.Err() != nil {
			return o, fmt.Errorf("%s: %w", stage.name, err)
		}
		o.failedStage, o.hitByTheFault = stage.name, true
		machine.Inject(sim.Faults{})
		if again := stage.run(); again != nil {
			return o, fmt.Errorf("%s: after %q the retry gave: %w", stage.name, err.Error(), again)
		}
	}
	for _, violation := range machine.Violations() {
		err = errors.Join(err, violation)
	}
	o.calls, o.closed, o.hitByTheFault = machine.Calls(), holdingsOf(machine), o.hitByTheFault || machine.FailedCall() != ""
	return o, err
}

// sweep fails each stride-th call of each name in turn. Going by names keeps the
// waits, whose number varies, from shifting the other calls.
func sweep(t *testing.T, uri string, errno syscall.Errno, stride int) {
	if !rig.Simulated() {
		t.Skip("only the simulator can be made to fail")
	}
	goroutines := runtime.NumGoroutine()
	clean, err := runWorkload(uri, sim.Faults{FailCall: math.MaxInt})
	must(t, err)

	var mu sync.Mutex
	var wg sync.WaitGroup
	var runs, errs, coped int
	slots := make(chan struct{}, 4) // much of a run is spent asleep
	for _, name := range slices.Sorted(maps.Keys(clean.calls)) {
		for n := 1; n <= clean.calls[name]; n += stride {
			slots <- struct{}{}
			wg.Go(func() {
				defer func() { <-slots }()
				o, err := runWorkload(uri, sim.Faults{FailCall: n, Only: name, Errno: errno})
				switch waits := name == "WAIT_EVENTS" || name == "SET_EVENT"; {
				case err != nil:
					t.Errorf("%s %d: %v", name, n, err)
				case o.closed.exceeds(clean.closed):
					t.Errorf("%s %d, in %q: Close left %+v, not %+v", name, n, o.failedStage, o.closed, clean.closed)
				case o.idle.exceeds(clean.idle):
					t.Errorf("%s %d, in %q: freeing left %+v, not %+v", name, n, o.failedStage, o.idle, clean.idle)
				case !o.hitByTheFault && !waits:
					t.Errorf("%s %d was not reached", name, n)
				}
				mu.Lock()
				defer mu.Unlock()
				if runs++; o.failedStage != "" {
					errs++
				} else if o.hitByTheFault {
					coped++
				}
			})
		}
	}
	wg.Wait()
	t.Logf("%d runs over %v: %d gave an error, and the runtime coped with %d", runs, clean.calls, errs, coped)
	eventually(t, "the goroutines to end", func() bool { return runtime.NumGoroutine() <= goroutines })
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func TestSweep(t *testing.T) { sweep(t, "sim://gfx90a?gpus=2", syscall.ENOMEM, 17) }

func TestLongSweep(t *testing.T) {
	testenv.Long(t)
	t.Run("ENOMEM", func(t *testing.T) { sweep(t, "sim://gfx90a?gpus=2", syscall.ENOMEM, 1) })
	t.Run("EFAULT", func(t *testing.T) { sweep(t, "sim://gfx1100?gpus=2&bar=small&svm=off", syscall.EFAULT, 1) })
}

func TestInterruptedCallsAndLostInterrupts(t *testing.T) {
	newMachine(t, "")
	for _, faults := range []sim.Faults{{InterruptEvery: 2}, {LoseEvery: 7}, {MergeWithin: 2 * time.Millisecond}} {
		if o, err := runWorkload("sim://gfx90a?gpus=2", faults); err != nil || o.failedStage != "" {
			t.Errorf("%+v: %q, %v", faults, o.failedStage, err)
		}
	}
}
