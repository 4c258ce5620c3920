package test

import (
	"errors"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/inferencetrace"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// These tests hold the counts behind the figures of docs/reference/performance.md.

// traffic is what the runtime has sent to the driver and the GPU.
type traffic struct {
	ioctls    uint64 // apart from those of a wait that has parked
	packets   uint64 // in compute queues
	transfers uint64 // in SDMA queues
	doorbells uint64
}

// A meter counts the traffic of a rig that has none in flight.
type meter struct {
	*rig.Rig
	ioctls, packets, transfers atomic.Uint64
}

func (m *meter) record(r kfd.Record) {
	switch {
	case r.Ioctl == "WAIT_EVENTS" || r.Ioctl == "SET_EVENT":
	case r.Ioctl != "":
		m.ioctls.Add(1)
	case r.QueueType == kfd.QueueAQL:
		m.packets.Add(1)
	default:
		m.transfers.Add(1)
	}
}

// of returns the traffic of op, which runs after first.
func (m *meter) of(t *testing.T, first, op func() error) traffic {
	m.Sync()
	process, ctx := value(kfd.Open(m.URI)), m.Context()
	process.Observe(m.record)
	defer process.Observe(nil)
	before := m.Machine.Stats().AQLPackets - m.packets.Load()
	// The simulator counts two doorbells as one unless it has time between them, and
	// synchronising would add a packet.
	run := func(f func() error) traffic {
		must(t, f())
		for m.Machine.Stats().AQLPackets < before+m.packets.Load() {
			must(t, ctx.Err())
			runtime.Gosched()
		}
		return traffic{m.ioctls.Load(), m.packets.Load(), m.transfers.Load(), m.Machine.Stats().Doorbells}
	}
	a, b := run(first), run(op)
	return traffic{b.ioctls - a.ioctls, b.packets - a.packets, b.transfers - a.transfers, b.doorbells - a.doorbells}
}

func TestCountsPerOperation(t *testing.T) {
	rig.NeedsNoChecks(t)
	for _, target := range []string{"gfx942", "gfx1100"} {
		r := rig.OpenSim(t, target+"?lag=0", hipapi.WithDevicePool(keepAll))
		m, s, other, event, ctx := &meter{Rig: r}, r.Stream(), r.Stream(), r.Event(), r.Context()
		empty, p, host := r.Kernel("empty"), r.Alloc(4*kib), hipapi.Host(make([]byte, 4*kib))
		nothing := func() error { return nil }
		launch := func() error { return s.Launch(empty, one) }
		record := func() error { return event.Record(s) }
		for _, c := range []struct {
			name      string
			first, op func() error
			allocs    float64 // of both, apart from those made in batches
			want      traffic
		}{
			{"launch", nothing, launch, 0, traffic{packets: 1, doorbells: 1}},
			{"small Malloc", nothing, func() error { return r.Free(r.Alloc(4 * kib)) }, 1, traffic{}},
			{"large Malloc", nothing, func() error { return r.Free(r.Alloc(64 * mib)) }, 2, traffic{}},
			{"MallocAsync", launch, func() error { return s.FreeAsync(value(s.MallocAsync(4 * kib))) }, 1, traffic{}},
			{"record", launch, record, 0, traffic{packets: 1, doorbells: 1}},
			{"wait", func() error { return errors.Join(launch(), record()) }, func() error { return other.WaitEvent(event) }, 0, traffic{}},
			{"synchronise", launch, func() error { return s.Synchronize(ctx) }, 0, traffic{packets: 1, doorbells: 1}},
			{"upload", nothing, func() error { return r.Memcpy(p, host, 4*kib, hipapi.MemcpyDefault) }, 0, traffic{}},
			{"download", nothing, func() error { return r.Memcpy(host, p, 4*kib, hipapi.MemcpyDefault) }, 0, traffic{transfers: 1, doorbells: 1}},
		} {
			t.Run(target+"/"+c.name, func(t *testing.T) {
				both := func() error { return errors.Join(c.first(), c.op()) }
				for range 50 { // until the queues and signals exist
					must(t, both())
				}
				rig.Equal(t, "the traffic", m.of(t, c.first, c.op), c.want)
				// A wait that parks allocates, and so may the simulator. An operation's own
				// allocations are in every run.
				least := allocsOf(t, 1, both)
				for tries := 1; tries < 50 || least > c.allocs && tries < 5000; tries++ {
					least = min(least, allocsOf(t, 1, both))
				}
				rig.Equal(t, "the Go allocations", least, c.allocs)
			})
		}
	}
}

func TestCountsOfStartAndLoad(t *testing.T) {
	rig.NeedsNoChecks(t)
	r := rig.OpenSim(t, "gfx942?lag=0&kfd=1.17")
	m, nothing := &meter{Rig: r}, func() error { return nil }
	start := m.of(t, nothing, func() error { return r.Memcpy(r.Alloc(4), hipapi.Host(make([]byte, 4)), 4, hipapi.MemcpyDefault) })
	rig.Equal(t, "the traffic up to the first copy", start, traffic{ioctls: 22})

	load := func() error {
		module := value(r.LoadModule(rig.Kernels))
		return errors.Join(r.NullStream().Launch(value(module.Kernel("empty")), one), module.Unload(r.Context()))
	}
	// The ioctl asks for the XNACK mode, and the packets are an invalidation, the kernel
	// and a fence.
	cost := m.of(t, load, load)
	cost.doorbells = 0 // the launch's and the wait's come too close to be told apart
	rig.Equal(t, "the traffic of loading a module, a launch and unloading", cost, traffic{ioctls: 1, packets: 3, transfers: 1})
}

// One launch is stopped while it writes its packet, with every lock that it takes.
func TestLaunchesOnSeparateStreamsShareNoLock(t *testing.T) {
	r := rig.OpenSim(t, "")
	first, second, empty := r.Stream(), r.Stream(), r.Kernel("empty")
	must(t, first.Launch(empty, one), second.Launch(empty, one))

	var stopped atomic.Bool
	writing, goOn, launched := make(chan struct{}), make(chan struct{}), make(chan error, 2)
	process := value(kfd.Open(r.URI))
	process.Observe(func(record kfd.Record) {
		if record.Ioctl == "" && !stopped.Swap(true) {
			close(writing)
			<-goOn
		}
	})
	defer process.Observe(nil)
	go func() { launched <- first.Launch(empty, one) }()
	<-writing
	go func() { launched <- second.Launch(empty, one) }()
	select {
	case err := <-launched:
		close(goOn)
		must(t, err, <-launched)
	case <-r.Context().Done():
		close(goOn)
		t.Fatal("the second launch waited for the first")
	}
}

func TestAnInferenceLoopReservesLittleMoreThanItUses(t *testing.T) {
	for name, run := range map[string]func(*hipapi.Stream) (inferencetrace.Peak, error){"plain": inferencetrace.Plain, "pooled": inferencetrace.Pooled} {
		if peak := value(run(rig.OpenSim(t, "").Stream())); peak.Reserved < peak.Live || 4*peak.Reserved > 5*peak.Live {
			t.Errorf("%s: %+v", name, peak)
		}
	}
}
