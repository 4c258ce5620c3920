package test

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// These tests hold what is cheap on the host, but would take time on a GPU.

type gpuCosts struct{ barriers, systemFences, interrupts, busReads, sdmaPackets uint64 }

// costsOf runs work twice, and counts the second time. The work must wait for what it enqueues.
func costsOf(t *testing.T, r *rig.Rig, work func() error) gpuCosts {
	t.Helper()
	must(t, work())
	a := r.Machine.Stats()
	must(t, work())
	b := r.Machine.Stats()
	return gpuCosts{b.Barriers - a.Barriers, b.SystemFences - a.SystemFences, b.Interrupts - a.Interrupts, b.BusReads - a.BusReads, b.SDMAPackets - a.SDMAPackets}
}

func TestCostsOfAnInferenceStep(t *testing.T) {
	rig.NeedsNoChecks(t)
	const kernels = 20
	for variant, want := range map[string]struct{ launched, inGraph uint64 }{
		"gfx942": {0, 0}, "gfx1100": {kernels + 1, 1}, "gfx90a": {kernels + 1, 1},
	} {
		r := rig.OpenSim(t, variant)
		s, word, input, output := r.Stream(), r.Alloc(4), r.Pinned(4), r.Pinned(4)
		launches := func() (err error) {
			for range kernels {
				err = errors.Join(err, s.Launch(r.Kernel("store"), hipapi.Cover(512, 64), word, int32(1)))
			}
			return err
		}
		exec := value(value(s.Capture(launches)).Instantiate())
		step := func(compute func() error) func() error {
			return func() error {
				return errors.Join(s.MemcpyAsync(word, hipapi.Host(input), 4, anyWay), s.Synchronize(r.Context()),
					compute(), s.MemcpyAsync(hipapi.Host(output), word, 4, anyWay), s.Synchronize(r.Context()))
			}
		}
		// The fences are an acquire after the upload, and the two of the last barrier.
		rig.Equal(t, variant, costsOf(t, r, step(launches)), gpuCosts{1, 3, 1, want.launched, 0})
		rig.Equal(t, variant+" with a graph", costsOf(t, r, step(func() error { return exec.Launch(s) })), gpuCosts{1, 3, 1, want.inGraph, 0})
	}
}

func TestOnlyWritesToADevicesMemoryMakeItAcquire(t *testing.T) {
	rig.NeedsNoChecks(t)
	r := rig.OpenSim(t, "gfx1100?gpus=2")
	other, s, copier, event := r.Second(), r.Stream(), r.Stream(), r.Event()
	p, q, host := r.Alloc(mib), other.Alloc(mib), hipapi.Host(make([]byte, mib))
	launch := func() error { return errors.Join(s.Launch(r.Kernel("empty"), one), s.Synchronize(r.Context())) }
	for name, c := range map[string]struct {
		before func() error
		fences uint64
	}{
		"a download":               {func() error { return r.Memcpy(host, p, mib, anyWay) }, 2},
		"an upload to another GPU": {func() error { return other.Memcpy(q, host, mib, anyWay) }, 2},
		"an upload":                {func() error { return r.Memcpy(p, host, mib, anyWay) }, 3},
		"a kernel of another stream's": {func() error {
			return errors.Join(copier.Launch(r.Kernel("empty"), one), event.Record(copier), s.WaitEvent(event))
		}, 4},
	} {
		rig.Equal(t, "the fences of a kernel after "+name, costsOf(t, r, func() error { return errors.Join(c.before(), launch()) }).systemFences, c.fences)
	}
}

func TestEventsThatOnlyTakeTheTime(t *testing.T) {
	rig.NeedsNoChecks(t)
	r := rig.OpenSim(t, "gfx942")
	s, word := r.Stream(), r.Alloc(4)
	start, stop := value(r.NewEvent(hipapi.EventDisableSystemFence)), value(r.NewEvent(hipapi.EventDisableSystemFence))
	store := func(n int32) error { return s.Launch(r.Kernel("store"), one, word, n) }
	costs := costsOf(t, r, func() error {
		return errors.Join(store(1), start.Record(s), store(2), stop.Record(s), stop.Synchronize(r.Context()))
	})
	rig.Equal(t, "the fences", costs.systemFences, 0)
	if elapsed := value(stop.Since(start)); elapsed <= 0 {
		t.Errorf("the kernel took %v", elapsed)
	}

	// Such an event does not wait for later work, and the stream's results still come out.
	must(t, store(3), stop.Record(s))
	gate := r.Busy(s)
	must(t, stop.Synchronize(r.Context()))
	rig.Equal(t, "whether it is complete", value(stop.Query()), true)
	gate.Open()
	rig.Equal(t, "the word", r.ReadInt(word), 3)
}

func TestGraphsKeepTheirArgumentsThroughUpdates(t *testing.T) {
	const nodes = 4
	eachTarget(t, func(t *testing.T, variant string) {
		r := rig.OpenVariant(t, variant)
		s, words, g := r.Stream(), r.Alloc(4*nodes), value(r.NewGraph())
		params := func(i int, n int32) hipapi.NodeParams {
			return hipapi.KernelNode(r.Kernel("store"), one, words.Add(4*i), n)
		}
		var all []*hipapi.Node
		for i := range nodes {
			all = append(all, value(g.Add(params(i, 1), all...)))
		}
		exec, results := value(g.Instantiate()), r.Alloc(64*4)
		gate := r.Busy(s)
		for round := range 64 {
			if round%16 == 1 {
				must(t, exec.SetNodeParams(all[2], params(2, int32(round))))
			}
			must(t, exec.Launch(s), s.MemcpyAsync(results.Add(4*round), words.Add(8), 4, anyWay))
		}
		must(t, exec.Destroy())
		gate.Open()
		for round := range 64 {
			rig.Equal(t, "a launch's result", r.ReadInt(results.Add(4*round)), int32(max(round-1, 0)/16*16+1))
		}
	})
}

func TestAnUpdatedGraphComesToRestInVRAM(t *testing.T) {
	r := rig.OpenSim(t, "gfx1100")
	s, word, g := r.Stream(), r.Alloc(4), value(r.NewGraph())
	node := value(g.Add(hipapi.KernelNode(r.Kernel("store"), one, word, int32(1))))
	exec := value(g.Instantiate())
	must(t, exec.Launch(s), exec.SetNodeParams(node, hipapi.KernelNode(r.Kernel("store"), one, word, int32(2))))
	rig.Equal(t, "the reads across the bus", costsOf(t, r, func() error { return errors.Join(exec.Launch(s), s.Synchronize(r.Context())) }).busReads, 0)
	rig.Equal(t, "the word", r.ReadInt(word), 2)
}

func TestUploadsRunAheadOfTheGPU(t *testing.T) {
	r := rig.Open(t)
	if os.Getenv("HSA_XNACK") != "" {
		t.Skip("with XNACK an upload waits, as the simulator's other tests show")
	}
	for _, size := range []int{4, 3 * mib} {
		s, p, data := r.Stream(), r.Alloc(size), rig.Noise(1, size)
		gate := r.Busy(s)
		must(t, s.MemcpyAsync(p, hipapi.Host(data), size, toDevice))
		clear(data)
		gate.Open()
		must(t, r.Memcpy(hipapi.Host(data), p, size, toHost))
		rig.SameBytes(t, "the upload", data, rig.Noise(1, size))
	}

	s, p, large := r.Stream(), r.Alloc(65*mib), make([]byte, 65*mib)
	r.Busy(s).Waits(t, func() error { return s.MemcpyAsync(p, hipapi.Host(large), len(large), toDevice) })

	// A host function may have yet to write the bytes.
	word := []int32{0}
	must(t, s.LaunchHostFunc(func() { rig.Pause(); word[0] = 7 }), s.MemcpyAsync(p, hipapi.Host(word), 4, toDevice))
	rig.Equal(t, "the word", r.ReadInt(p), 7)

	goOn := make(chan struct{})
	must(t, s.LaunchHostFunc(func() { <-goOn }), s.MemcpyDetached(p, hipapi.Host([]int32{8}), 4, toDevice))
	close(goOn)
	rig.Equal(t, "the detached word", r.ReadInt(p), 8)
}

func TestMemcpyAsHIPWaitsUnlessItStaysInVRAM(t *testing.T) {
	r := rig.Open(t)
	s, p, q := r.Stream(), r.Filled([]byte{5, 0, 0, 0}), r.Alloc(4)
	gate := r.Busy(s)
	must(t, s.MemcpyAsHIP(r.Context(), q, p, 4, anyWay))
	pinned := r.Pinned(4)
	gate.Waits(t, func() error { return s.MemcpyAsHIP(r.Context(), hipapi.Host(pinned), q, 4, anyWay) })
	rig.Equal(t, "the byte", pinned[0], 5)
}

func TestEnginesOfAnMI300(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	r := rig.OpenSim(t, "gfx942?gpus=2&kfd=1.17&log="+log)
	data, got := rig.Noise(2, 2*mib), make([]byte, 2*mib)
	s, p, q := r.Stream(), r.Filled(data), r.Second().Alloc(2*mib)
	before := r.Machine.Stats().Dispatches
	must(t, s.Launch(r.Kernel("empty"), one), s.MemcpyAsync(q, p, 2*mib, anyWay), s.Memcpy(r.Context(), hipapi.Host(got), q, 2*mib, anyWay),
		r.Memcpy(hipapi.Host(make([]byte, mib)), p, mib, anyWay))
	rig.SameBytes(t, "the peer's copy", got, data)
	rig.Equal(t, "the kernels", r.Machine.Stats().Dispatches-before, 1)

	// Uploads on engine 1, the link on one of xGMI's, and downloads on engine 0.
	var queues []string
	for _, m := range regexp.MustCompile(`name=CREATE_QUEUE .*QueueType=0x([134]) .*SDMAEngineID=0x(\d+)`).FindAllSubmatch(value(os.ReadFile(log)), -1) {
		queues = append(queues, string(bytes.Join(m[1:], []byte("/"))))
	}
	if want := []string{"4/1", "3/0", "4/0"}; !slices.Equal(queues, want) {
		t.Errorf("the SDMA queues' types and engines are %v, want %v", queues, want)
	}
}

func TestStagingOnSeveralCPUs(t *testing.T) {
	if !testenv.InChild(t, "GOMAXPROCS=8") {
		return
	}
	r := rig.Open(t)
	rig.Equal(t, "the CPUs", runtime.GOMAXPROCS(0), 8)
	data := rig.Noise(3, 33*mib+5)
	p, got := r.Filled(data), make([]byte, len(data))
	must(t, r.Memcpy(hipapi.Host(got), p, len(got), toHost))
	rig.SameBytes(t, "the copy", got, data)
}

// The ring takes most of a long chain as ready packets, across its end and around changed nodes.
func TestAChainOfManyKernels(t *testing.T) {
	const nodes = 1500
	r := rig.Open(t)
	s, words, g := r.Stream(), r.Alloc(4*nodes), value(r.NewGraph())
	params := func(i int, n int32) hipapi.NodeParams {
		return hipapi.KernelNode(r.Kernel("store"), one, words.Add(4*i), n)
	}
	all, want, got := make([]*hipapi.Node, nodes), make([]int32, nodes), make([]int32, nodes)
	for i := range all {
		want[i] = int32(i)
		all[i] = value(g.Add(params(i, want[i]), all[max(i-1, 0):i]...))
	}
	exec := value(g.Instantiate())
	for _, changed := range []int{700, 0, nodes - 1, 701} {
		want[changed] = -1
		must(t, exec.SetNodeParams(all[changed], params(changed, -1)), s.MemsetAsync(words, 9, 4*nodes), exec.Launch(s),
			s.Memcpy(r.Context(), hipapi.Host(got), words, 4*nodes, toHost))
		if !slices.Equal(got, want) {
			t.Fatalf("after a change of node %d the words are %v", changed, got)
		}
	}
}

func TestSkippedKernelsAreCountedInAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "costs.json")
	r := rig.OpenSim(t, "gfx1100?kernels=skip&costs="+url.QueryEscape(path))
	word := r.Pinned(4)
	clear(word)
	must(t, r.NullStream().Launch(r.Kernel("store"), one, hipapi.Host(word), int32(1)))
	r.Sync()
	rig.Equal(t, "what the kernel has stored", word[0], 0)
	var costs struct{ Dispatches int }
	must(t, json.Unmarshal(value(os.ReadFile(path)), &costs))
	rig.Equal(t, "the dispatches", costs.Dispatches, 1)
}
