package test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

var emptyNode hipapi.NodeParams

func eachGraphMode(t *testing.T, test func(*testing.T, *rig.Rig)) {
	for mode, name := range []string{hipapi.GraphPackets: "packets", hipapi.GraphStreams: "streams"} {
		t.Run(name, func(t *testing.T) { test(t, rig.Open(t, hipapi.WithGraphMode(hipapi.GraphMode(mode)))) })
	}
}

// sequence returns a graph whose nodes each depend on the one before.
func sequence(t *testing.T, r *rig.Rig, params ...hipapi.NodeParams) (*hipapi.Graph, []*hipapi.Node) {
	t.Helper()
	g := value(r.NewGraph())
	var nodes []*hipapi.Node
	for i, p := range params {
		n, err := g.Add(p, nodes[max(i-1, 0):]...)
		must(t, err)
		nodes = append(nodes, n)
	}
	return g, nodes
}

// chain returns an executable of n empty kernels.
func chain(t *testing.T, r *rig.Rig, n int) *hipapi.GraphExec {
	t.Helper()
	params := make([]hipapi.NodeParams, n)
	for i := range params {
		params[i] = hipapi.KernelNode(r.Kernel("empty"), one)
	}
	g, _ := sequence(t, r, params...)
	return value(g.Instantiate())
}

func TestGraphRefusals(t *testing.T) {
	r := rig.Open(t)
	const invalid = hipapi.ErrInvalidValue
	fails(t, (*hipapi.Graph)(nil).Destroy(), invalid)
	fails(t, (*hipapi.GraphExec)(nil).Launch(r.NullStream()), invalid)

	g, nodes := sequence(t, r, emptyNode, emptyNode)
	a, b := nodes[0], nodes[1]
	other, foreign := sequence(t, r, emptyNode)
	fails(t, g.AddDependency(a, a), invalid, "itself")
	fails(t, g.AddDependency(a, b), invalid, "exists")
	fails(t, g.AddDependency(a, foreign[0]), invalid, "another graph")
	fails(t, errOf(g.Add(emptyNode, a, nil)), invalid)
	fails(t, g.RemoveDependency(b, a), invalid)
	fails(t, errOf(g.Add(hipapi.KernelNode(nil, one))), hipapi.ErrInvalidHandle)
	fails(t, errOf(g.Add(hipapi.KernelNode(r.Kernel("store"), one))), invalid, "takes 2")
	fails(t, errOf(g.Add(hipapi.MemsetNode(r.Alloc(64), 7, 65))), invalid, "past the end")
	fails(t, errOf(g.Add(hipapi.HostNode(nil))), invalid)
	fails(t, a.SetParams(hipapi.HostNode(func() {})), invalid, "kind")
	rig.Equal(t, "the nodes after the refusals", len(value(g.Nodes())), 2)

	must(t, g.AddDependency(b, a))
	fails(t, errOf(g.Instantiate()), invalid, "cycle")
	fails(t, errOf(other.Add(hipapi.ChildGraphNode(g))), invalid, "cycle")
	must(t, g.RemoveDependency(b, a))
	exec := value(g.Instantiate())
	must(t, exec.Destroy(), g.Destroy())
	fails(t, exec.Launch(r.NullStream()), invalid, "destroyed")
	fails(t, g.Destroy(), hipapi.ErrIllegalState)
}

func TestNestedGraphsHitTheLimit(t *testing.T) {
	skipIfShort(t, "nests a million nodes")
	r := rig.Open(t)
	child, _ := sequence(t, r, make([]hipapi.NodeParams, 1024)...)
	g, err := value(r.NewGraph()), error(nil)
	added := 0
	for ; err == nil && added <= 1024; added++ {
		_, err = g.Add(hipapi.ChildGraphNode(child))
	}
	fails(t, err, hipapi.ErrInvalidValue, "1048576")
	rig.Equal(t, "the children tried", added, 1025)
}

func TestEveryKindOfNode(t *testing.T) {
	eachGraphMode(t, func(t *testing.T, r *rig.Rig) {
		s, producer := r.Stream(hipapi.NonBlocking()), r.Stream(hipapi.NonBlocking())
		ready, midway := r.Event(), r.Event()
		input, seen, result := r.Alloc(4), []uint32{0}, []uint32{0}
		child, _ := sequence(t, r, hipapi.MemcpyNode(hipapi.Host(seen), input, 4, toHost), hipapi.HostNode(func() { seen[0] *= 2 }))

		// The nodes are added backwards, so that only the edges give the order.
		g := value(r.NewGraph())
		alloc := value(g.Add(hipapi.MemAllocNode(8)))
		temp, next := alloc.Ptr(), (*hipapi.Node)(nil)
		for _, params := range []hipapi.NodeParams{
			hipapi.MemFreeNode(temp),
			hipapi.MemcpyNode(hipapi.Host(result), temp, 4, toHost),
			hipapi.KernelNode(r.Kernel("mix"), one, temp, temp.Add(4), uint32(5), uint32(1)),
			hipapi.EventRecordNode(midway),
			hipapi.MemsetNode(temp, 1, 4),
			emptyNode,
			hipapi.MemcpyNode(temp.Add(4), hipapi.Host(seen), 4, toDevice),
			hipapi.ChildGraphNode(child),
			hipapi.EventWaitNode(ready),
		} {
			n := value(g.Add(params, alloc))
			if next != nil {
				must(t, g.AddDependency(n, next))
			}
			next = n
		}
		exec := value(g.Instantiate())
		must(t, g.Destroy(), child.Destroy())

		for v := range int32(3) {
			gate := r.Busy(producer)
			must(t, producer.Launch(r.Kernel("store"), one, input, v), ready.Record(producer), exec.Launch(s))
			gate.Waits(t, func() error { return midway.Synchronize(r.Context()) })
			must(t, s.Synchronize(r.Context()))
			rig.Equal(t, "the result", result[0], 0x01010101*31+uint32(2*v)+5)
		}
	})
}

// A kernel must not overtake the large copy before it, even on the first launch.
func TestEdgesHoldAcrossEngines(t *testing.T) {
	skipIfShort(t, "moves hundreds of MiB")
	eachEngine(t, func(t *testing.T, engine hipapi.Option) {
		r := rig.Open(t, engine)
		const size = 128 * mib
		a, b, out, side, e := r.Alloc(size), r.Alloc(size), r.Filled(make([]byte, 4)), r.Pinned(4), r.Event()
		g, nodes := sequence(t, r,
			hipapi.KernelNode(r.Kernel("store"), one, a.Add(size-4), int32(42)),
			hipapi.MemcpyNode(b, a, size, onDevice),
			hipapi.KernelNode(r.Kernel("mix"), one, out, b.Add(size-4), uint32(0), uint32(1)))
		download := value(g.Add(hipapi.MemcpyNode(hipapi.Host(side), a.Add(size-4), 4, toHost), nodes[0]))
		must(t, errOf(g.Add(hipapi.EventRecordNode(e), download)), value(g.Instantiate()).Launch(r.Stream()), e.Synchronize(r.Context()))
		rig.Equal(t, "the branch's download", side[0], 42)
		rig.Equal(t, "the chain's result", r.ReadInt(out), 42)
	})
}

func TestLaunchesOfOneExecutableDoNotOverlap(t *testing.T) {
	r := rig.Open(t)
	var runs atomic.Int32
	g, _ := sequence(t, r, hipapi.HostNode(func() { runs.Add(1) }))
	exec, first, second := value(g.Instantiate()), r.Stream(), r.Stream()
	gate := r.Busy(first)
	must(t, exec.Launch(first), exec.Launch(second))
	gate.Waits(t, func() error { return second.Synchronize(r.Context()) })
	rig.Equal(t, "the runs", runs.Load(), 2)
}

func TestGraphRefusesFreedMemory(t *testing.T) {
	r := rig.Open(t)
	p := r.Alloc(64)
	g, _ := sequence(t, r, hipapi.MemsetNode(p, 1, 64))
	exec := value(g.Instantiate())
	must(t, r.Free(p))
	fails(t, exec.Launch(r.NullStream()), hipapi.ErrInvalidValue, "freed")

	// Behind a host function, the error can only come with the synchronisation.
	s, release := r.Stream(), make(chan struct{})
	must(t, s.LaunchHostFunc(func() { <-release }), exec.Launch(s))
	close(release)
	fails(t, r.Synchronize(r.Context()), hipapi.ErrInvalidValue, "freed")
	r.Sync()
}

func TestDOT(t *testing.T) {
	r := rig.Open(t)
	g, _ := sequence(t, r, hipapi.MemAllocNode(64), hipapi.KernelNode(r.Kernel("empty"), one))
	var dot strings.Builder
	must(t, g.WriteDOT(&dot))
	rig.Equal(t, "the text", dot.String(), `digraph rocgo {
	node [shape=box];
	n0 [label="0: allocation of 64 bytes"];
	n1 [label="1: kernel \"empty\""];
	n0 -> n1;
}
`)
	if err := g.WriteDOT(brokenWriter{}); !errors.Is(err, hipapi.ErrOperatingSystem) {
		t.Fatalf("a failed write gave %v", err)
	}
}
