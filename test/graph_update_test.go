package test

import (
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/roc/timeline"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func childOf(n *hipapi.Node) *hipapi.Graph { return value(n.Spec()).(hipapi.ChildGraphSpec).Graph }

func TestUpdateNamesTheNodeAndTheReason(t *testing.T) {
	r := rig.Open(t)
	kernel := hipapi.KernelNode(r.Kernel("empty"), one)
	build := func(inner ...hipapi.NodeParams) (*hipapi.Graph, []*hipapi.Node) {
		child, _ := sequence(t, r, inner...)
		return sequence(t, r, kernel, hipapi.ChildGraphNode(child), kernel)
	}
	g, _ := build(kernel, kernel)
	exec := value(g.Instantiate())
	refused := func(g *hipapi.Graph, node *hipapi.Node, reason hipapi.UpdateReason, text string) {
		t.Helper()
		err := exec.Update(g)
		fails(t, err, hipapi.ErrGraphExecUpdateFailure, text)
		e, _ := errors.AsType[*hipapi.UpdateError](err)
		rig.Equal(t, "the node", e.Node, node)
		rig.Equal(t, "the reason", e.Reason, reason)
	}
	other, nodes := build(kernel, emptyNode)
	refused(other, value(childOf(nodes[1]).Nodes())[1], hipapi.UpdateKindChanged, "node 1 in node 1 is of the kind \"empty\"")
	other, nodes = build(kernel)
	refused(other, nodes[1], hipapi.UpdateTopologyChanged, "node 1 has 1 nodes")
	other, nodes = build(kernel, kernel)
	must(t, other.AddDependency(nodes[0], nodes[2]))
	refused(other, nodes[2], hipapi.UpdateTopologyChanged, "node 2 has other dependencies")
	value(g.Add(emptyNode))
	refused(g, nil, hipapi.UpdateTopologyChanged, "the graph has 4 nodes")
}

func TestChildGraphsStayGraphs(t *testing.T) {
	r := rig.Open(t)
	p, s := r.Alloc(4), r.Stream()
	store := func(v int32) hipapi.NodeParams { return hipapi.KernelNode(r.Kernel("store"), one, p, v) }
	original, originals := sequence(t, r, store(1))
	g, nodes := sequence(t, r, hipapi.ChildGraphNode(original))
	child, exec := childOf(nodes[0]), value(g.Instantiate())
	inner := value(child.Nodes())[0]
	stores := func(want int32) {
		t.Helper()
		must(t, exec.Launch(s))
		rig.Equal(t, "what the graph stores", r.ReadInt(p), want)
	}
	must(t, originals[0].SetParams(store(2)), exec.Update(g))
	stores(1)
	must(t, inner.SetParams(store(3)), exec.Update(g))
	stores(3)
	must(t, exec.SetNodeParams(inner, store(4)))
	stores(4)
	must(t, exec.SetNodeParams(nodes[0], hipapi.ChildGraphNode(original)))
	stores(2)
	must(t, exec.Update(g))
	stores(3)
	fails(t, child.Destroy(), hipapi.ErrIllegalState)
	fails(t, errOf(child.Add(hipapi.MemAllocNode(1))), hipapi.ErrNotSupported)
	must(t, nodes[0].Destroy())
	fails(t, errOf(child.Nodes()), hipapi.ErrIllegalState)
}

func TestNodesGiveTheirParametersBack(t *testing.T) {
	r := rig.Open(t)
	p, s, store := r.Alloc(64), r.Stream(), r.Kernel("store")
	nodes := value(value(s.Capture(func() error {
		return errors.Join(s.Launch(store, one, hipapi.DevicePtr(0x100), int32(7)), s.MemsetD16Async(p, 9, 4), s.MemcpyAsync(p.Add(32), p, 8, onDevice))
	})).Nodes())
	kernel := value(nodes[0].Spec()).(hipapi.KernelSpec)
	rig.Equal(t, "the launch", [2]any{kernel.Kernel, kernel.Config}, [2]any{store, one})
	rig.SameBytes(t, "the arguments", kernel.Args, []byte{0, 1, 0, 0, 0, 0, 0, 0, 7, 0, 0, 0})
	row := hipapi.Extent{Width: 8, Height: 1, Depth: 1}
	rig.Equal[hipapi.NodeSpec](t, "the fill", value(nodes[1].Spec()), hipapi.MemsetSpec{Dst: hipapi.Pitched{Ptr: p}, Value: 9, ElementSize: 2, Extent: row})
	rig.Equal[hipapi.NodeSpec](t, "the copy", value(nodes[2].Spec()),
		hipapi.MemcpySpec{Dst: hipapi.Pitched{Ptr: p.Add(32), Pitch: 8}, Src: hipapi.Pitched{Ptr: p, Pitch: 8}, Extent: row, Kind: onDevice})
	rig.Equal(t, "the kernel's dependent", value(nodes[0].Dependents())[0], nodes[1])
}

func allocatedBytes(op func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	op()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

func TestHeldLaunchesCopyNothing(t *testing.T) {
	r := rig.OpenSim(t, "?lag=0")
	const launches = 1000
	line := slices.Repeat([]hipapi.NodeParams{hipapi.KernelNode(r.Kernel("empty"), one)}, 500)
	straight, _ := sequence(t, r, slices.Concat(line, line)...)
	s, release := r.Stream(), make(chan struct{})
	defer close(release)
	must(t, s.LaunchHostFunc(func() { <-release }))
	for _, g := range []*hipapi.Graph{straight, forkAndJoin(r, line, line)} {
		exec, nodes := value(g.Instantiate()), value(g.Nodes())
		atMost(t, "the bytes for a launch with an update", allocatedBytes(func() {
			for i := range launches {
				must(t, nodes[i].SetParams(line[0]), exec.Update(g), exec.Launch(s))
			}
		})/launches, 4*kib)
	}
	must(t, r.Runtime.Close())
}

func TestHostNodeUsesItsExecutableUnderBackPressure(t *testing.T) {
	skipIfShort(t, "fills a stream's backlog")
	r := rig.Open(t)
	p, s, other := r.Alloc(4), r.Stream(hipapi.NonBlocking()), r.Stream(hipapi.NonBlocking())
	var exec *hipapi.GraphExec
	var runs, launches atomic.Int64
	g, nodes := sequence(t, r, hipapi.MemsetNode(p, 0, 4))
	result, ctx := make(chan error, 1), r.Context()
	value(g.Add(hipapi.HostNode(func() {
		if runs.Add(1) > 1 {
			return
		}
		for launches.Load() <= timeline.MaxHeld && ctx.Err() == nil {
			runtime.Gosched()
		}
		rig.Pause()
		result <- errors.Join(exec.SetNodeParams(nodes[0], hipapi.MemsetNode(p, 1, 4)), exec.Update(g), exec.Launch(other), exec.Destroy())
	}), nodes[0]))
	exec = value(g.Instantiate())
	var err error
	for ; err == nil; launches.Add(1) {
		err = exec.Launch(s)
	}
	must(t, <-result, ctx.Err())
	fails(t, err, hipapi.ErrInvalidValue, "destroyed")
}

func TestUpdatesReachOnlyLaterLaunches(t *testing.T) {
	eachGraphMode(t, func(t *testing.T, r *rig.Rig) {
		want, s := []uint32{1}, r.Stream()
		b := value(hipapi.Upload(r.Device, want))
		mix := func(salt uint32) hipapi.NodeParams {
			return hipapi.KernelNode(r.Kernel("mix"), one, b, b, salt, uint32(1))
		}
		g, nodes := sequence(t, r, mix(1), mix(2))
		exec := value(g.Instantiate())
		launch := func(salts ...uint32) {
			must(t, exec.Launch(s))
			for _, salt := range salts {
				mixModel(want, want, salt)
			}
		}
		// Every launch is still held on the host when the next change comes.
		release := make(chan struct{})
		must(t, s.LaunchHostFunc(func() { <-release }))
		launch(1, 2)
		must(t, exec.SetNodeParams(nodes[1], mix(3)), nodes[0].SetParams(mix(4)))
		launch(1, 3)
		must(t, exec.Update(g))
		launch(4, 2)
		twin, _ := sequence(t, r, mix(5), mix(6))
		must(t, exec.Update(twin))
		launch(5, 6)

		longer, _ := sequence(t, r, mix(7), mix(7), mix(7))
		unlike, _ := sequence(t, r, mix(7), emptyNode)
		loose, looseNodes := sequence(t, r, mix(7), mix(7))
		must(t, loose.RemoveDependency(looseNodes[0], looseNodes[1]))
		for _, other := range []*hipapi.Graph{longer, unlike, loose} {
			fails(t, exec.Update(other), hipapi.ErrGraphExecUpdateFailure)
		}
		fails(t, exec.SetNodeParams(looseNodes[0], mix(7)), hipapi.ErrInvalidValue)
		launch(5, 6)
		must(t, exec.Destroy())
		close(release)
		rig.Equal(t, "the result", uint32(r.ReadInt(b.Ptr())), want[0])
	})
}

func TestUpdatesTakeNoMemory(t *testing.T) {
	r := rig.OpenSim(t, "?vram=64MiB")
	p, s, store := r.Alloc(4), r.Stream(), r.Kernel("store")
	g, nodes := sequence(t, r, hipapi.KernelNode(store, one, p, int32(0)))
	exec := value(g.Instantiate())
	must(t, exec.Launch(s))
	r.Alloc(freeMemory(t, r) - 2*mib)
	before := r.Machine.Stats().AllocatedBytes
	const rounds = 100_000
	for i := range int32(rounds) {
		must(t, exec.SetNodeParams(nodes[0], hipapi.KernelNode(store, one, p, i)), exec.Launch(s))
	}
	r.Sync()
	rig.Equal(t, "the driver's bytes", r.Machine.Stats().AllocatedBytes, before)
	rig.Equal(t, "the last value", r.ReadInt(p), rounds-1)
	fails(t, errOf(g.Add(hipapi.MemAllocNode(64*mib))), hipapi.ErrOutOfMemory)
}
