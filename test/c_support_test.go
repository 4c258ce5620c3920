package test

import (
	"encoding/binary"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// These are the calls of hipapi that exist mainly for a C interface.

func TestKernelParams(t *testing.T) {
	got := rig.Open(t).Kernel("mix").Params()
	if want := []hipapi.KernelParam{{Offset: 0, Size: 8}, {Offset: 8, Size: 8}, {Offset: 16, Size: 4}, {Offset: 20, Size: 4}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMultiprocessorsArePairsFromGFX10(t *testing.T) {
	for target, want := range map[string][2]int{"gfx90a": {104, 16384}, "gfx942": {304, 0}, "gfx1100": {48, 16384}} {
		h := value(rig.OpenSim(t, target).Properties())
		rig.Equal(t, target+"'s multiprocessors and widest array", [2]int{h.Multiprocessors, h.MaxArray[0]}, want)
	}
}

func TestFreeAll(t *testing.T) {
	r, other := rig.OpenTwo(t)
	plain, kept, foreign, pooled := r.Alloc(64), r.Alloc(64), other.Alloc(64), value(r.NullStream().MallocAsync(64))
	pinned := value(r.HostGetDevicePointer(hipapi.Host(r.Pinned(64))))
	variable, _, err := r.Module().Global("table")
	must(t, err)
	must(t, r.FreeAll(r.Context(), func(p hipapi.DevicePtr) bool { return p == kept }))
	for p, want := range map[hipapi.DevicePtr]bool{plain: false, pooled: false, pinned: false, kept: true, foreign: true, variable: true} {
		rig.Equal(t, "whether "+p.String()+" lives", value(r.PointerGetAttributes(p)).Type != hipapi.AllocationNone, want)
	}
}

func TestMemset3DNode(t *testing.T) {
	r := rig.Open(t)
	p := r.Filled(make([]byte, 12))
	rows, box := hipapi.Pitched{Ptr: p, Pitch: 7}, hipapi.Extent{Width: 4, Height: 2, Depth: 1}
	g, _ := sequence(t, r, hipapi.Memset3DNode(rows, 0xff0201, 2, box))
	must(t, value(g.Instantiate()).Launch(r.NullStream()))
	rig.SameBytes(t, "the rows", r.Read(p, 12), []byte{1, 2, 1, 2, 0, 0, 0, 1, 2, 1, 2, 0})
	_, err := g.Add(hipapi.Memset3DNode(rows, 0, 3, box))
	rig.Fails(t, err, hipapi.ErrInvalidValue, "elements of 3 bytes")
}

func TestCloneAndDestroyNodes(t *testing.T) {
	r := rig.Open(t)
	var total atomic.Int32
	add := func(n int32) hipapi.NodeParams { return hipapi.HostNode(func() { total.Add(n) }) }
	totalOf := func(x *hipapi.GraphExec) int32 {
		must(t, x.Launch(r.NullStream()))
		r.Sync()
		return total.Swap(0)
	}
	g, nodes := sequence(t, r, add(1), add(2), add(4))
	before := value(g.Instantiate())
	clone, counterparts, err := g.Clone()
	must(t, err)
	must(t, nodes[0].Destroy())
	rig.Equal(t, "dependencies on a destroyed node", len(value(nodes[1].Dependencies())), 0)
	rig.Equal(t, "the clone's dependency", value(counterparts[nodes[1]].Dependencies())[0], counterparts[nodes[0]])
	rig.Equal(t, "the graph's total", totalOf(value(g.Instantiate())), 6)
	rig.Equal(t, "the clone's total", totalOf(value(clone.Instantiate())), 7)
	must(t, before.SetNodeParams(nodes[2], add(8)))
	rig.Equal(t, "the older executable's total", totalOf(before), 11)
	for _, err := range []error{nodes[0].Destroy(), nodes[0].SetParams(add(1)), g.AddDependency(nodes[0], nodes[2])} {
		rig.Fails(t, err, hipapi.ErrInvalidValue, "has been destroyed")
	}

	allocation := value(g.Add(hipapi.MemAllocNode(64)))
	_, _, err = g.Clone()
	rig.Fails(t, err, hipapi.ErrNotSupported)
	rig.Fails(t, allocation.Destroy(), hipapi.ErrNotSupported)
}

func TestCaptureTail(t *testing.T) {
	r := rig.Open(t)
	s := r.Stream()
	rig.Fails(t, s.SetCaptureTail(), hipapi.ErrIllegalState)
	must(t, s.BeginCapture(hipapi.CaptureRelaxed), s.Launch(r.Kernel("empty"), one))
	g, tail := s.CaptureTail()
	added := value(g.Add(emptyNode, tail...))
	rig.Fails(t, g.Destroy(), hipapi.ErrIllegalState, "still being captured")
	rig.Fails(t, added.Destroy(), hipapi.ErrIllegalState, "still being captured")
	rig.Fails(t, s.SetCaptureTail(nil), hipapi.ErrInvalidValue)
	must(t, s.SetCaptureTail(added, added), s.Launch(r.Kernel("empty"), one))
	rig.Equal(t, "the captured graph", value(s.EndCapture()), g)
	if deps := value(value(g.Nodes())[2].Dependencies()); !slices.Equal(deps, []*hipapi.Node{added}) {
		t.Errorf("the last node depends on %v", deps)
	}
}

func TestArrayDescriptorInPackedArguments(t *testing.T) {
	r := openArrays(t, "")
	a := value(r.MallocArray(hipapi.ArrayInfo{Format: hipapi.ChannelFormat{X: 32, Kind: hipapi.ChannelFloat}, Width: 1, Height: 1}))
	texel, box := []float32{0.25}, hipapi.Extent{Width: 4, Height: 1, Depth: 1}
	host, array := hipapi.Pitched{Ptr: hipapi.Host(texel), Pitch: 4}, hipapi.Pitched{Ptr: a}
	invert := imageKernel(r, "invert")
	s := r.NullStream()
	must(t, s.Memcpy3D(r.Context(), array, host, box, hipapi.MemcpyDefault))
	must(t, s.Launch(invert, one, hipapi.Packed(binary.LittleEndian.AppendUint64(nil, uint64(value(a.Descriptor()))))))
	must(t, s.Memcpy3D(r.Context(), host, array, box, hipapi.MemcpyDefault), a.Free())
	rig.Equal(t, "the texel", texel[0], 0.75)
	_, err := a.Descriptor()
	rig.Fails(t, err, hipapi.ErrContextIsDestroyed)
}
