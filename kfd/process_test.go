package kfd_test

import (
	"errors"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/rocgo/rocgo/kfd"
)

// checkProcess tests what a driver can do without a GPU. The kernel and the
// simulator both go through it.
func checkProcess(t *testing.T, p *kfd.Process) {
	topology, err := p.Topology()
	must(t, err)
	if len(topology.Nodes) == 0 || topology.Nodes[0].CPUCores == 0 {
		t.Fatalf("the first node has no CPUs: %+v", topology.Nodes)
	}
	for i := range topology.Nodes {
		if n := &topology.Nodes[i]; n.IsGPU() && p.CheckGPU(n) == nil {
			gpu, err := p.AcquireGPU(n)
			must(t, err)
			must(t, gpu.UseEventPage())
			break
		}
	}
	t.Run("clocks", func(t *testing.T) { checkClocks(t, p) })
	t.Run("features", func(t *testing.T) { checkFeatures(t, p) })
	t.Run("set and reset", func(t *testing.T) { checkSet(t, p) })
	t.Run("any and all", func(t *testing.T) { checkAnyAndAll(t, p) })
	t.Run("ages", func(t *testing.T) { checkAges(t, p) })
	t.Run("faults stay quiet", func(t *testing.T) { checkQuietFaults(t, p) })
	t.Run("sleep through collections", func(t *testing.T) { checkSleep(t, p) })
	t.Run("addresses", func(t *testing.T) { checkAddresses(t, p) })
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newWait(t *testing.T, p *kfd.Process, kind kfd.EventKind, autoReset bool) kfd.EventWait {
	t.Helper()
	event, err := p.CreateEvent(kind, autoReset)
	must(t, err)
	t.Cleanup(func() { must(t, p.DestroyEvent(event.ID)) })
	return kfd.EventWait{ID: event.ID, Kind: kind}
}

func expectPoll(t *testing.T, p *kfd.Process, waits []kfd.EventWait, all, want bool) {
	t.Helper()
	if fired, err := p.WaitEvents(waits, all, 0); err != nil || fired != want {
		t.Fatalf("WaitEvents = %t, %v; want %t", fired, err, want)
	}
}

func checkClocks(t *testing.T, p *kfd.Process) {
	const nap = 2 * time.Millisecond
	before, err := p.ClockCounters()
	must(t, err)
	time.Sleep(2 * nap)
	after, err := p.ClockCounters()
	must(t, err)
	if after.SystemHz != 1e9 || after.System < before.System+uint64(nap) || after.CPU < before.CPU+uint64(nap) {
		t.Errorf("the clocks went from %+v to %+v in more than %v", before, after, nap)
	}
}

func checkFeatures(t *testing.T, p *kfd.Process) {
	for range 2 {
		err := p.EnableRuntime()
		if p.Version().Has(kfd.FeatureRuntimeEnable) {
			must(t, err)
		} else if !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("EnableRuntime on KFD %v = %v", p.Version(), err)
		}
	}
	must(t, p.SetXNACK(false))
	if on, err := p.XNACK(); on || err != nil {
		t.Errorf("XNACK = %t, %v after turning it off", on, err)
	}
}

func checkSet(t *testing.T, p *kfd.Process) {
	waits := []kfd.EventWait{newWait(t, p, kfd.EventSignal, false)}
	expectPoll(t, p, waits, false, false)
	must(t, p.SetEvent(waits[0].ID))
	expectPoll(t, p, waits, false, true)
	expectPoll(t, p, waits, false, true)

	waits[0] = newWait(t, p, kfd.EventSignal, false)
	const timeout = 3 * time.Millisecond
	start := time.Now()
	if fired, err := p.WaitEvents(waits, false, timeout); fired || err != nil || time.Since(start) < timeout {
		t.Errorf("a wait of %v = %t, %v after %v", timeout, fired, err, time.Since(start))
	}

	err := p.SetEvent(4000)
	if e, ok := errors.AsType[*kfd.Error](err); !ok || e.Op != "SET_EVENT" || !errors.Is(err, syscall.EINVAL) {
		t.Errorf("setting an unknown event = %v", err)
	}
}

func checkAnyAndAll(t *testing.T, p *kfd.Process) {
	waits := []kfd.EventWait{newWait(t, p, kfd.EventSignal, false), newWait(t, p, kfd.EventSignal, true)}
	must(t, p.SetEvent(waits[0].ID))
	expectPoll(t, p, waits, false, true)
	expectPoll(t, p, waits, true, false)
	must(t, p.SetEvent(waits[1].ID))
	expectPoll(t, p, waits, true, true)
	expectPoll(t, p, waits, true, false)
}

func checkAges(t *testing.T, p *kfd.Process) {
	first := []kfd.EventWait{newWait(t, p, kfd.EventSignal, true)}
	first[0].Age = 1
	late := []kfd.EventWait{first[0]}
	must(t, p.SetEvent(first[0].ID))
	expectPoll(t, p, first, false, true)
	expectPoll(t, p, first, false, false)
	expectPoll(t, p, late, false, p.Version().Has(kfd.FeatureEventAge))
	expectPoll(t, p, late, false, false)
}

func checkQuietFaults(t *testing.T, p *kfd.Process) {
	waits := []kfd.EventWait{
		newWait(t, p, kfd.EventMemory, false), newWait(t, p, kfd.EventSignal, true), newWait(t, p, kfd.EventHardware, false),
	}
	for i := range waits {
		waits[i].Age = 1
	}
	waits[0].Memory.GPU, waits[2].Hardware.GPU = 1, 1 // as an earlier wait might leave them
	must(t, p.SetEvent(waits[1].ID))
	expectPoll(t, p, waits, false, true)
	if waits[0].Memory != (kfd.MemoryFault{}) || waits[2].Hardware != (kfd.HardwareFault{}) {
		t.Errorf("faults that did not happen: %+v", waits)
	}
}

// checkSleep shows that a sleeping wait does not hold up the collector, and
// that its list survives it.
func checkSleep(t *testing.T, p *kfd.Process) {
	waits := []kfd.EventWait{newWait(t, p, kfd.EventSignal, true)}
	waits[0].Age = 1
	id := waits[0].ID
	set := make(chan error)
	go func() {
		for range 3 {
			time.Sleep(2 * time.Millisecond)
			runtime.GC()
		}
		set <- p.SetEvent(id)
	}()
	fired, err := p.WaitEvents(waits, false, -1)
	must(t, errors.Join(err, <-set))
	if !fired || p.Version().Has(kfd.FeatureEventAge) && waits[0].Age != 2 {
		t.Errorf("fired = %t with age %d", fired, waits[0].Age)
	}
}

func checkAddresses(t *testing.T, p *kfd.Process) {
	const size, align = 3 << 16, 2 << 20
	addr, err := p.Reserve(size, align)
	must(t, err)
	defer func() { must(t, p.Unreserve(addr, size)) }()
	if addr%align != 0 {
		t.Errorf("%#x is not aligned to %#x", addr, align)
	}
	for range 2 {
		m, err := p.MapAnonymous(addr, size)
		must(t, err)
		if m.Addr() != addr || len(m) != size || m.Load64(size-8) != 0 {
			t.Fatalf("mapped %d bytes at %#x, ending in %#x", len(m), m.Addr(), m.Load64(size-8))
		}
		m.Store64(size-8, 1)
		must(t, p.UnmapCPU(m))
	}
}
