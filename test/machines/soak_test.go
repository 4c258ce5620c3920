package machines

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/rig"
)

var soakTime = flag.Duration("soak", 10*time.Second, "how long TestLongSoak runs")

const (
	soakWorkers = 64
	soakRounds  = 10
	// warmRounds let caches, queues and threads reach their sizes.
	warmRounds = 3
)

// usage is what the process holds between two rounds.
type usage struct{ HeapKiB, ResidentKiB, Descriptors, Threads, Goroutines, DriverKiB int }

func measure(t *testing.T, r *rig.Rig) (u usage) {
	debug.FreeOSMemory()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	u.HeapKiB, u.Goroutines = int(memory.HeapAlloc/kib), runtime.NumGoroutine()
	u.Descriptors, u.Threads = len(value(os.ReadDir("/proc/self/fd"))), len(value(os.ReadDir("/proc/self/task")))
	_, resident, _ := strings.Cut(string(value(os.ReadFile("/proc/self/status"))), "VmRSS:")
	must(t, errOf(fmt.Sscan(resident, &u.ResidentKiB)))
	if r.Machine != nil {
		u.DriverKiB = int(r.Machine.Stats().AllocatedBytes / kib)
	}
	return u
}

// TestLongSoak is run for longer by hand: see docs/guide/troubleshooting.md.
func TestLongSoak(t *testing.T) {
	testenv.Long(t)
	r := rig.Open(t)
	mix := r.Kernel("mix")
	var most usage
	var jobs, children atomic.Int64
	for round := range soakRounds {
		ctx, cancel := context.WithTimeout(t.Context(), *soakTime/soakRounds)
		must(t, pprof.StartCPUProfile(io.Discard))
		var wg sync.WaitGroup
		repeat := func(count *atomic.Int64, job func() error) {
			wg.Go(func() {
				for ; ctx.Err() == nil; count.Add(1) {
					if err := job(); err != nil {
						t.Error(err)
						cancel()
					}
				}
			})
		}
		repeat(new(atomic.Int64), func() error { runtime.GC(); return nil })
		repeat(&children, func() error { return runChild(r.URI) })
		for worker := range soakWorkers {
			random := rand.NewChaCha8([32]byte{byte(round), byte(worker)})
			repeat(&jobs, func() error { return soakJob(t.Context(), r.Device, mix, random) })
		}
		wg.Wait()
		cancel()
		pprof.StopCPUProfile()
		if must(t, r.Synchronize(t.Context()), r.Trim()); t.Failed() {
			return
		}
		u := measure(t, r)
		t.Logf("after %d jobs and %d children: %+v", jobs.Load(), children.Load(), u)
		if round < warmRounds {
			most = usage{
				max(most.HeapKiB, u.HeapKiB), max(most.ResidentKiB, u.ResidentKiB), max(most.Descriptors, u.Descriptors),
				max(most.Threads, u.Threads), max(most.Goroutines, u.Goroutines), max(most.DriverKiB, u.DriverKiB),
			}
		} else if u.HeapKiB > most.HeapKiB+2*kib || u.ResidentKiB > most.ResidentKiB+32*kib || u.DriverKiB > most.DriverKiB+8*kib ||
			u.Descriptors > most.Descriptors+4 || u.Threads > most.Threads+8 || u.Goroutines > most.Goroutines+4 {
			t.Errorf("the process has grown from %+v", most)
		}
	}
}

// soakJob takes random bytes through a stream and a buffer of its own, by a random way.
func soakJob(ctx context.Context, d *hipapi.Device, mix *hipapi.Kernel, random *rand.ChaCha8) error {
	dice := rand.New(random)
	size, salt, pooled := 4+4*dice.IntN(1<<dice.IntN(16)), dice.Uint32(), dice.IntN(4) > 0
	want, got := make([]byte, size), make([]byte, size)
	_, _ = random.Read(want)
	s, err := d.NewStream(hipapi.NonBlocking(), hipapi.WithPriority(hipapi.Priority(dice.IntN(3)-1)))
	if err != nil {
		return err
	}
	malloc, free := d.Malloc, d.Free
	if pooled {
		malloc, free = s.MallocAsync, s.FreeAsync
	}
	p, err := malloc(size)
	if err != nil {
		return err
	}
	launch := func() error { return launchMix(s, mix, p, size, salt) }
	ways := []func() error{
		launch,
		func() error { return inTurn(func() error { return s.LaunchHostFunc(runtime.Gosched) }, launch) },
		func() error { return throughGraph(s, launch) },
		func() error { return throughPinned(s, p, size, launch) },
	}
	err = inTurn(
		func() error { return s.MemcpyAsync(p, hipapi.Host(want), size, anyWay) },
		ways[dice.IntN(len(ways))],
		func() error { return s.Memcpy(ctx, hipapi.Host(got), p, size, anyWay) },
		func() error { return free(p) },
		s.Destroy)
	if mixOnHost(want, salt); err == nil && !bytes.Equal(got, want) {
		return fmt.Errorf("%w among %d", errWrongBytes, size)
	}
	return err
}

func throughGraph(s *hipapi.Stream, launch func() error) error {
	graph, err := s.Capture(launch)
	if err != nil {
		return err
	}
	executable, err := graph.Instantiate()
	if err != nil {
		return err
	}
	return inTurn(func() error { return executable.Launch(s) }, executable.Destroy, graph.Destroy)
}

// throughPinned parks the bytes in host memory, and has another stream bring them back.
func throughPinned(s *hipapi.Stream, p hipapi.DevicePtr, size int, launch func() error) error {
	d := s.Device()
	var other *hipapi.Stream
	var parked hipapi.DevicePtr
	var e *hipapi.Event
	return inTurn(
		func() (err error) { other, err = d.NewStream(hipapi.NonBlocking()); return err },
		func() (err error) { e, err = d.NewEvent(0); return err },
		func() (err error) { parked, err = s.MallocFromPoolAsync(size, d.HostPool()); return err },
		func() error { return s.MemcpyAsync(parked, p, size, anyWay) },
		func() error { return s.MemsetAsync(p, 0, size) },
		func() error { return e.Record(s) },
		func() error { return other.WaitEvent(e) },
		func() error { return other.MemcpyAsync(p, parked, size, anyWay) },
		func() error { return other.FreeAsync(parked) },
		func() error { return e.Record(other) },
		func() error { return s.WaitEvent(e) },
		launch,
		func() error { return e.Destroy() },
		func() error { return other.Destroy() })
}
