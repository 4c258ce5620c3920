package test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// flags is words that the host and running kernels share, and that start at 0.
type flags []int32

func newFlags(r *rig.Rig, n int) flags {
	f := value(hipapi.HostSlice[int32](r.Device, n, 0))
	clear(f)
	return f
}

func (f flags) at(i int) hipapi.HostPtr { return hipapi.Host(f[i : i+1]) }

// await blocks until a kernel has set a flag.
func (f flags) await(ctx context.Context, t *testing.T, i int) {
	t.Helper()
	for atomic.LoadInt32(&f[i]) == 0 {
		must(t, ctx.Err())
		runtime.Gosched()
	}
}

// addChain adds nodes that each depend on the one before, the first on deps, and returns the last.
func addChain(g *hipapi.Graph, deps []*hipapi.Node, params ...hipapi.NodeParams) *hipapi.Node {
	for _, p := range params {
		deps = []*hipapi.Node{value(g.Add(p, deps...))}
	}
	return deps[0]
}

// forkAndJoin returns a graph of branches between two kernels.
func forkAndJoin(r *rig.Rig, branches ...[]hipapi.NodeParams) *hipapi.Graph {
	g, empty := value(r.NewGraph()), hipapi.KernelNode(r.Kernel("empty"), one)
	fork := []*hipapi.Node{value(g.Add(empty))}
	var ends []*hipapi.Node
	for _, branch := range branches {
		ends = append(ends, addChain(g, fork, branch...))
	}
	value(g.Add(empty, ends...))
	return g
}

func TestBranchesThatWaitForEachOther(t *testing.T) {
	type branch = []hipapi.NodeParams
	eachGraphMode(t, func(t *testing.T, r *rig.Rig) {
		f, s := newFlags(r, 2), r.Stream()
		for range 8 { // which take every ring
			must(t, r.Stream().Launch(r.Kernel("empty"), one))
		}
		empty := hipapi.KernelNode(r.Kernel("empty"), one)
		meet := func(i int) hipapi.NodeParams { return hipapi.KernelNode(r.Kernel("meet"), one, f.at(i), f.at(1-i)) }
		set := func(i int) hipapi.NodeParams { return hipapi.KernelNode(r.Kernel("store"), one, f.at(i), int32(1)) }
		gate := func(i int) hipapi.NodeParams { return hipapi.KernelNode(r.Kernel("gate"), one, f.at(i)) }
		onHost := func(i int) hipapi.NodeParams {
			return hipapi.HostNode(func() {
				atomic.StoreInt32(&f[i], 1)
				for ctx := t.Context(); atomic.LoadInt32(&f[1-i]) == 0 && ctx.Err() == nil; {
					runtime.Gosched()
				}
			})
		}
		child := func(b ...hipapi.NodeParams) hipapi.NodeParams {
			g, _ := sequence(t, r, b...)
			return hipapi.ChildGraphNode(g)
		}
		for name, branches := range map[string][2]branch{
			"two kernels":           {{meet(0)}, {meet(1)}},
			"a kernel and a chain":  {{meet(0)}, {empty, empty, meet(1)}},
			"chains out of step":    {{gate(1), set(0)}, {empty, empty, set(1), gate(0)}},
			"chains beyond a ring":  {append(branch{meet(0)}, slices.Repeat(branch{empty}, 5000)...), {empty, meet(1)}},
			"child graphs":          {{child(meet(0))}, {child(child(empty, meet(1)))}},
			"a kernel and the host": {{onHost(0)}, {meet(1)}},
			"the host twice":        {{onHost(0)}, {onHost(1)}},
			"beside event nodes":    {{meet(0), hipapi.EventRecordNode(r.Event())}, {hipapi.EventRecordNode(r.Event()), meet(1)}},
		} {
			t.Log(name)
			exec := value(forkAndJoin(r, branches[:]...).Instantiate())
			for range 2 {
				clear(f)
				must(t, exec.Launch(s), s.Synchronize(r.Context()))
			}
		}
	})
}

func TestCapturedWaitsForValuesOverlap(t *testing.T) {
	r := rig.Open(t)
	f, a, b, e := newFlags(r, 2), r.Stream(), r.Stream(), r.Event()
	wait := func(s *hipapi.Stream, i int) error { return s.WaitValue32(f.at(i), 1, hipapi.WaitEqual, 1) }
	g := value(a.Capture(func() error {
		return errors.Join(e.Record(a), b.WaitEvent(e),
			wait(a, 1), a.WriteValue32(f.at(0), 1),
			b.WriteValue32(f.at(1), 1), wait(b, 0),
			e.Record(b), a.WaitEvent(e))
	}))
	must(t, value(g.Instantiate()).Launch(a), a.Synchronize(r.Context()))
}

// Neither the end of a chunk of arguments nor that of the ring may put a barrier between two kernels.
func TestKernelsStayTogetherWhereverTheyFall(t *testing.T) {
	r := rig.OpenLike(t, "?lag=0", hipapi.WithHardwareQueues(1))
	const pairs = 300
	f, s, g := newFlags(r, 2*pairs), r.Stream(), value(r.NewGraph())
	var last []*hipapi.Node
	for i := 0; i < len(f); i += 2 {
		last = []*hipapi.Node{
			value(g.Add(hipapi.KernelNode(r.Kernel("meet"), one, f.at(i), f.at(i+1)), last...)),
			value(g.Add(hipapi.KernelNode(r.Kernel("meet"), one, f.at(i+1), f.at(i)), last...)),
		}
	}
	exec := value(g.Instantiate())
	for range 8 {
		clear(f)
		must(t, s.Launch(r.Kernel("store"), one, r.Alloc(4), int32(0)), exec.Launch(s), s.Synchronize(r.Context()))
	}
}

func TestIndependentChainsRunAtOnce(t *testing.T) {
	for _, c := range [][2]int{{4, 4}, {4, 1}, {9, 4}} {
		chains, rings := c[0], c[1]
		t.Run(fmt.Sprint(chains, " on ", rings), func(t *testing.T) {
			r := rig.Open(t, hipapi.WithHardwareQueues(rings))
			f, g, s, empty := newFlags(r, chains+1), value(r.NewGraph()), r.Stream(), hipapi.KernelNode(r.Kernel("empty"), one)
			for i := range chains {
				addChain(g, nil, empty, empty, hipapi.KernelNode(r.Kernel("meet"), one, f.at(i), f.at(chains)), empty)
			}
			must(t, value(g.Instantiate()).Launch(s))
			for i := range chains {
				f.await(r.Context(), t, i)
			}
			atomic.StoreInt32(&f[chains], 1)
			r.Sync()
		})
	}
}

func TestLoneKernelsOverlapForFree(t *testing.T) {
	r := rig.OpenSim(t, "")
	lone := []hipapi.NodeParams{hipapi.KernelNode(r.Kernel("empty"), one)}
	exec, s := value(forkAndJoin(r, lone, lone, lone).Instantiate()), r.Stream()
	must(t, exec.Launch(s), s.Synchronize(r.Context()))
	before := r.Machine.Stats()
	must(t, exec.Launch(s))
	rig.Equal(t, "the doorbells", r.Machine.Stats().Doorbells-before.Doorbells, 1)
	must(t, s.Synchronize(r.Context()))
	after := r.Machine.Stats()
	rig.Equal(t, "the packets, with that of the wait", after.AQLPackets-before.AQLPackets, 5+1)
	rig.Equal(t, "the new queues", after.QueuesCreated, before.QueuesCreated)
}

// Scratch can be replaced only while no kernel uses it.
func TestKernelsSideBySideGrowScratch(t *testing.T) {
	eachTarget(t, func(t *testing.T, variant string) {
		r := rig.OpenVariant(t, variant)
		g, s := value(r.NewGraph()), r.Stream()
		must(t, s.Launch(r.Kernel("scratch_16"), one, r.Filled(make([]byte, 4)), uint32(0), uint32(0)))
		var outs []hipapi.DevicePtr
		for _, name := range []string{"scratch_16", "scratch_256", "scratch_64"} {
			outs = append(outs, r.Filled(make([]byte, 4)))
			value(g.Add(hipapi.KernelNode(r.Kernel(name), one, outs[len(outs)-1], uint32(100), uint32(7))))
		}
		must(t, value(g.Instantiate()).Launch(s))
		for _, out := range outs {
			rig.Equal(t, "a kernel's result", r.ReadInt(out), 107)
		}
	})
}

func TestFailureOfOneBranch(t *testing.T) {
	r := rig.Open(t)
	p, s, e, empty := r.Alloc(4), r.Stream(), r.Event(), hipapi.KernelNode(r.Kernel("empty"), one)
	g := forkAndJoin(r, []hipapi.NodeParams{empty, empty}, []hipapi.NodeParams{hipapi.HostNode(func() {}), hipapi.MemsetNode(p, 0, 4), hipapi.EventRecordNode(e)})
	exec, fill := value(g.Instantiate()), value(g.Nodes())[4]
	must(t, r.Free(p), exec.Launch(s))
	fails(t, e.Synchronize(r.Context()), hipapi.ErrInvalidValue, "freed")
	fails(t, s.Synchronize(r.Context()), hipapi.ErrInvalidValue, "freed")
	r.Sync()
	p = r.Alloc(4)
	must(t, exec.SetNodeParams(fill, hipapi.MemsetNode(p, 1, 4)), exec.Launch(s), e.Synchronize(r.Context()))
	rig.Equal(t, "the result of the next launch", r.ReadInt(p), 0x01010101)
}

func TestFaultInABranchNamesTheStream(t *testing.T) {
	if !testenv.InChild(t) {
		return
	}
	r := rig.Open(t)
	s, empty := r.Stream(hipapi.WithLabel("decode")), hipapi.KernelNode(r.Kernel("empty"), one)
	g := forkAndJoin(r, []hipapi.NodeParams{empty, empty}, []hipapi.NodeParams{empty, hipapi.KernelNode(r.Kernel("illegal"), one)})
	exec, bad := value(g.Instantiate()), value(g.Nodes())[4]
	fails(t, errors.Join(exec.Launch(s), s.Synchronize(r.Context())), hipapi.ErrLaunchFailure, `"illegal" on stream "decode"`)
	must(t, r.Reset(r.Context()), exec.SetNodeParams(bad, empty), exec.Launch(s), s.Synchronize(r.Context()))
	r.Sync()
}

func TestEventNodesOfAHeldLaunch(t *testing.T) {
	r := rig.Open(t)
	f, s, other, start, end := newFlags(r, 2), r.Stream(hipapi.NonBlocking()), r.Stream(hipapi.NonBlocking()), value(r.NewEvent(0)), value(r.NewEvent(0))
	g, _ := sequence(t, r, hipapi.EventRecordNode(start), hipapi.KernelNode(r.Kernel("store"), one, f.at(0), int32(5)),
		hipapi.EventRecordNode(end), hipapi.KernelNode(r.Kernel("gate"), one, f.at(1)))
	release := make(chan struct{})
	must(t, s.LaunchHostFunc(func() { <-release }), value(g.Instantiate()).Launch(s))
	rig.Equal(t, "whether the event is complete", value(end.Query()), false)
	// The graph ends only once the other stream has seen its event.
	must(t, other.WaitEvent(end), other.MemcpyAsync(f.at(1), f.at(0), 4, anyWay))
	close(release)
	must(t, s.Synchronize(r.Context()), errOf(end.Since(start)))
	rig.Equal(t, "what the other stream has copied", atomic.LoadInt32(&f[1]), 5)
}

func TestGraphAcrossTwoGPUs(t *testing.T) {
	r, second := rig.OpenTwo(t)
	a, b, fork, join := r.Stream(), second.Stream(), r.Event(), second.Event()
	here, there := r.Filled(make([]byte, 4)), second.Filled(make([]byte, 4))
	g := value(a.Capture(func() error {
		return errors.Join(a.Launch(r.Kernel("store"), one, here, int32(3)), fork.Record(a), b.WaitEvent(fork),
			b.MemcpyAsync(there, here, 4, anyWay), b.Launch(second.Kernel("mix"), one, there, there, uint32(1), uint32(1)),
			join.Record(b), a.WaitEvent(join), a.MemcpyAsync(here, there, 4, anyWay))
	}))
	nodes, exec := value(g.Nodes()), value(g.Instantiate())
	rig.Equal(t, "the nodes' devices", [2]*hipapi.Device{nodes[0].Device(), nodes[2].Device()}, [2]*hipapi.Device{r.Device, second.Device})
	for _, s := range []*hipapi.Stream{a, b} {
		must(t, r.Memset(here, 0, 4), r.Synchronize(r.Context()), exec.Launch(s), s.Synchronize(r.Context()))
		rig.Equal(t, "the result", r.ReadInt(here), 3*32+1)
	}

	err := exec.SetNodeParams(nodes[0], hipapi.KernelNode(second.Kernel("empty"), one))
	fails(t, err, hipapi.ErrGraphExecUpdateFailure, "for device 1")

	// The second device knows of its part even while the launch is held on the first.
	for _, wait := range []func() error{func() error { return second.Synchronize(r.Context()) }, func() error { return second.Free(there) }} {
		gate := r.Busy(a)
		must(t, a.LaunchHostFunc(func() {}), exec.Launch(a))
		gate.Waits(t, wait)
		r.Sync()
	}
}

func TestCaptureRestrictsEachOfItsDevices(t *testing.T) {
	r, second := rig.OpenTwo(t)
	a, b, e := r.Stream(), second.Stream(), r.Event()
	must(t, a.BeginCapture(hipapi.CaptureRelaxed), second.Synchronize(r.Context()), e.Record(a), b.WaitEvent(e))
	fails(t, second.Synchronize(r.Context()), hipapi.ErrStreamCaptureUnsupported)
	fails(t, errOf(a.EndCapture()), hipapi.ErrStreamCaptureInvalidated)
	second.Sync()
}
