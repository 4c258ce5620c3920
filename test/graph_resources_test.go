package test

import (
	"sync/atomic"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func TestUserObjectOutlivesLaunches(t *testing.T) {
	r := rig.Open(t)
	var destroyed atomic.Int32
	object, g, s := hipapi.NewUserObject(func() { destroyed.Add(1) }), value(r.NewGraph()), r.Stream()
	must(t, errOf(g.Add(hipapi.KernelNode(r.Kernel("empty"), one))), g.Adopt(object, 1))
	x, gate := value(g.Instantiate()), r.Busy(s)
	must(t, x.Launch(s), g.Destroy(), x.Destroy())
	rig.Pause()
	rig.Equal(t, "the calls while the launch waits", destroyed.Load(), 0)
	gate.Open()
	for ctx := r.Context(); destroyed.Load() == 0; rig.Pause() {
		must(t, ctx.Err())
	}
	fails(t, object.Release(1), hipapi.ErrInvalidValue)
	rig.Equal(t, "the calls", destroyed.Load(), 1)
}

func TestDisabledNodeOnlyPassesOrderOn(t *testing.T) {
	r := rig.Open(t)
	g, word, store := value(r.NewGraph()), r.Filled(make([]byte, 4)), r.Kernel("store")
	first := value(g.Add(hipapi.KernelNode(store, one, word, int32(1))))
	last := value(g.Add(hipapi.KernelNode(store, one, word, int32(2)), first))
	x := value(g.Instantiate())
	must(t, x.SetNodeEnabled(last, false), x.SetNodeParams(last, hipapi.KernelNode(store, one, word, int32(3))), x.Launch(r.NullStream()))
	rig.Equal(t, "the word without the last node", r.ReadInt(word), 1)
	must(t, x.SetNodeEnabled(last, true), x.Launch(r.NullStream()))
	rig.Equal(t, "the word with it", r.ReadInt(word), 3)
}

func TestCaptureIntoAGraph(t *testing.T) {
	r := rig.Open(t)
	g, s, word, store := value(r.NewGraph()), r.Stream(), r.Alloc(4), r.Kernel("store")
	first := value(g.Add(hipapi.KernelNode(store, one, word, int32(1))))
	must(t, s.BeginCaptureInto(hipapi.CaptureGlobal, g, first), s.Launch(store, one, word, int32(2)))
	rig.Equal(t, "the captured graph", value(s.EndCapture()), g)
	rig.Equal(t, "the nodes after the first", len(value(first.Dependents())), 1)
	must(t, value(g.Instantiate()).Launch(s))
	rig.Equal(t, "the word", r.ReadInt(word), 2)
}
