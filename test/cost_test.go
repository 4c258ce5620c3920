package test

import (
	"bytes"
	"errors"
	"runtime"
	"runtime/pprof"
	"sync"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// goroutinesIn counts the goroutines that have a function on their stacks.
func goroutinesIn(function string) int {
	var stacks bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 2)
	return bytes.Count(stacks.Bytes(), []byte(function+"("))
}

// heldWork counts the streams whose work is waiting on the host.
func heldWork() int { return goroutinesIn("timeline.(*Timeline).submitHeld") }

// allocsOf returns the Go allocations of one op, once it has run a few times.
func allocsOf(t *testing.T, runs int, op func() error) float64 {
	t.Helper()
	if raceDetector() {
		t.Skip("under the race detector, sync.Pool drops what it is given")
	}
	var err error
	allocs := testing.AllocsPerRun(runs, func() {
		if e := op(); e != nil {
			err = e
		}
	})
	must(t, err)
	return allocs
}

// costOf returns what the driver saw of many ops, after as many to warm up.
//
// For a while after a wait, the runtime's sleeper may wake and go back into the
// driver. That is over in a later round, whereas an op's own ioctls are in each.
func costOf(t *testing.T, r *rig.Rig, runs int, op func() error) (cost sim.Stats) {
	t.Helper()
	const rounds = 10
	for round := 0; round < 2 || round < rounds && cost.Ioctls > 0; round++ {
		rig.Pause()
		before := r.Machine.Stats()
		for range runs {
			must(t, op())
		}
		after := r.Machine.Stats()
		cost = sim.Stats{Ioctls: after.Ioctls - before.Ioctls, AQLPackets: after.AQLPackets - before.AQLPackets, SDMAPackets: after.SDMAPackets - before.SDMAPackets}
	}
	return cost
}

func TestLaunchCostsNoIoctlAndNoAllocation(t *testing.T) {
	rig.NeedsNoChecks(t)
	r := rig.OpenSim(t, "")
	s, mix, b := r.Stream(), r.Kernel("mix"), value(hipapi.NewBuffer[uint32](r.Device, 1))
	salt := uint32(1000)
	launch := func() error {
		salt++
		return s.Launch(mix, one, b, b.Ptr(), salt, uint32(0))
	}
	ctx := r.Context()
	cost := costOf(t, r, 1, func() (err error) {
		for i := 0; i < 2000 && err == nil; i++ {
			err = launch()
		}
		// Unlike a wait, polling does not rouse the sleeper.
		for done := false; !done && err == nil; runtime.Gosched() {
			done, err = s.Query()
			err = errors.Join(err, ctx.Err())
		}
		return err
	})
	rig.Equal(t, "the ioctls of 2000 launches", cost.Ioctls, 0)
	r.Sync()
	rig.Equal(t, "the allocations of a launch", allocsOf(t, 2000, launch), 0)
}

func TestSmallMallocCostsNoIoctl(t *testing.T) {
	r := rig.OpenSim(t, "")
	for _, size := range []int{1, 4 * kib, mib, 64 * mib} {
		rig.Equal(t, "the cost", costOf(t, r, 100, func() error { return r.Free(r.Alloc(size)) }), sim.Stats{})
	}
}

func TestAsyncAllocationCostsNoIoctlAndNoPacket(t *testing.T) {
	r := rig.OpenSim(t, "", hipapi.WithDevicePool(keepAll))
	s, other := r.Stream(), r.Stream(hipapi.NonBlocking())
	gate := r.Busy(s)
	before := r.Machine.Stats()
	cost := costOf(t, r, 1000, func() error {
		cycle(t, s, mib)
		cycle(t, other, mib)
		return nil
	})
	rig.Equal(t, "the ioctls", cost.Ioctls, 0)
	gate.Open()
	r.Sync()
	// The gate, the code invalidation before it, and the synchronisation.
	after := r.Machine.Stats()
	rig.Equal(t, "the packets", [2]uint64{after.AQLPackets, after.SDMAPackets}, [2]uint64{3, before.SDMAPackets})
}

func TestGraphReplayRingsOnceAndAllocatesNothing(t *testing.T) {
	rig.NeedsNoChecks(t)
	r := rig.OpenSim(t, "")
	exec, s, ctx := chain(t, r, 1000), r.Stream(), r.Context()
	replay := func() error { return errors.Join(exec.Launch(s), s.Synchronize(ctx)) }
	must(t, replay())
	for range 10 {
		before := r.Machine.Stats()
		must(t, exec.Launch(s))
		for r.Machine.Stats().Dispatches < before.Dispatches+1000 {
			must(t, ctx.Err())
			runtime.Gosched()
		}
		rig.Equal(t, "the doorbells", r.Machine.Stats().Doorbells-before.Doorbells, 1)
		must(t, s.Synchronize(ctx))
	}
	rig.Equal(t, "the allocations", allocsOf(t, 2, func() error { return exec.Launch(s) }), 0)
}

func TestAThousandWaitersNeedFewThreads(t *testing.T) {
	if !testenv.InChild(t) {
		return
	}
	r := rig.Open(t)
	s, ctx := r.Stream(), r.Context()
	r.Busy(s).Waits(t, func() error { return s.Synchronize(ctx) })
	// Threads that merely run goroutines are not what is counted.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	threads := pprof.Lookup("threadcreate")
	before, gate := threads.Count(), r.Busy(s)
	const waiters = 1000
	var wg sync.WaitGroup
	for range waiters {
		e := r.Event()
		must(t, e.Record(s))
		wg.Go(func() {
			if err := e.Synchronize(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	for goroutinesIn("hsa.(*Signal).park") < waiters {
		must(t, ctx.Err())
		rig.Pause()
	}
	// No lock is held across those waits, or these calls would hang.
	other := r.Stream(hipapi.NonBlocking())
	must(t, s.Launch(r.Kernel("empty"), one), errOf(s.Query()), errOf(r.Malloc(1)), other.Launch(r.Kernel("empty"), one), other.Synchronize(ctx))
	gate.Open()
	wg.Wait()
	if extra := threads.Count() - before; extra > 4 {
		t.Fatalf("%d waiters took %d more threads", waiters, extra)
	}
}

// Whatever used the CPU would have to be running, or wake by a timer or an ioctl.
func TestIdleRuntimeSleepsInTheDriver(t *testing.T) {
	if !testenv.InChild(t) {
		return
	}
	first, second := rig.OpenTwo(t)
	for _, r := range []*rig.Rig{first, second} {
		s := r.Stream()
		r.Busy(s).Waits(t, func() error { return s.Synchronize(r.Context()) })
	}
	if first.Machine != nil {
		// The sleeper listens for one more interval after the last waiter.
		quiet := 0
		for ctx, last := first.Context(), uint64(0); quiet < 20; rig.Pause() {
			must(t, ctx.Err())
			if now := first.Machine.Stats().Ioctls; now != last {
				quiet, last = 0, now
			}
			quiet++
		}
	}
	rig.Equal(t, "the sleepers", goroutinesIn("kfd.(*Process).WaitEvents"), 1)
	rig.Equal(t, "the goroutines that poll or hold work", goroutinesIn("timeline.(*Timeline).Pause")+heldWork(), 0)
}
