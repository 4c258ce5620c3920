package machines

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func TestResetSoak(t *testing.T) { soakResets(t, 30) }

func TestLongResetSoak(t *testing.T) {
	testenv.Long(t)
	soakResets(t, 1000)
}

// soakResets faults and resets one GPU while another does jobs whose results it checks.
func soakResets(t *testing.T, cycles int) {
	if !testenv.InChild(t) {
		return
	}
	faulty, busy := rig.OpenTwo(t)
	mix, illegal, ctx := busy.Kernel("mix"), faulty.Kernel("illegal"), t.Context()
	own, s, random := faulty.Kernel("mix"), faulty.Stream(), rand.NewChaCha8([32]byte{1})
	// A simulated L2 takes its pages from the heap as it fills, which must not count as growth.
	for _, r := range []*rig.Rig{faulty, busy} {
		const pastL2 = 2 << 20
		p := r.Filled(make([]byte, pastL2))
		must(t, launchMix(r.NullStream(), r.Kernel("mix"), p, pastL2, 0), r.Synchronize(ctx), r.Free(p))
	}
	run := func(cycles int) (u usage, driver holdings, mappings int) {
		running, stop := context.WithCancel(ctx)
		jobs, result := 0, make(chan error, 1)
		go func() {
			var err error
			for random := rand.NewChaCha8([32]byte{2}); err == nil && running.Err() == nil; jobs++ {
				err = soakJob(ctx, busy.Device, mix, random)
			}
			result <- err
		}()
		for range cycles {
			fails(t, errors.Join(s.Launch(illegal, rig.One), s.Synchronize(ctx)), hipapi.ErrLaunchFailure)
			must(t, faulty.Reset(ctx), soakJob(ctx, faulty.Device, own, random))
		}
		stop()
		must(t, <-result)
		// A last fault leaves each GPU with no queue, whatever its jobs were.
		for _, r := range []*rig.Rig{faulty, busy} {
			fails(t, errors.Join(r.NullStream().Launch(r.Kernel("illegal"), rig.One), r.Synchronize(ctx)), hipapi.ErrLaunchFailure)
			must(t, r.Reset(ctx), r.Trim())
		}
		if faulty.Machine != nil {
			driver = holdingsOf(faulty.Machine)
		}
		u, mappings = measure(t, faulty), bytes.Count(value(os.ReadFile("/proc/self/maps")), []byte("\n"))
		t.Logf("after %d cycles beside %d jobs: %+v, %+v and %d mappings", cycles, jobs, u, driver, mappings)
		return u, driver, mappings
	}
	before, driverBefore, mappingsBefore := run(30)
	after, driver, mappings := run(cycles)
	const ofGo = 8 // the mappings that its threads and its heap may add
	if driver != driverBefore || after.Descriptors != before.Descriptors || mappings > mappingsBefore+ofGo || after.HeapKiB > before.HeapKiB+256 {
		t.Error("the process has grown")
	}
	eventually(t, "the goroutines to end", func() bool { return runtime.NumGoroutine() <= before.Goroutines })
}
