package checks

import (
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// Each case has something between two kernels that increment one buffer, on two streams.
func TestOrderBetweenStreams(t *testing.T) {
	type between func(b *bench, first, second *hipapi.Stream)
	recorded := func(b *bench, s *hipapi.Stream) *hipapi.Event {
		e := value(b.NewEvent(hipapi.EventDisableTiming))
		must(b.t, e.Record(s))
		return e
	}
	ordered := map[string]between{
		"an event": func(b *bench, first, second *hipapi.Stream) { must(b.t, second.WaitEvent(recorded(b, first))) },
		"a complete event": func(b *bench, first, second *hipapi.Stream) {
			e := recorded(b, first)
			rig.Pause()
			must(b.t, first.MemsetAsync(b.out, 0, 4), second.WaitEvent(e))
		},
		"a third stream": func(b *bench, first, second *hipapi.Stream) {
			third := b.stream()
			must(b.t, third.WaitEvent(recorded(b, first)), second.WaitEvent(recorded(b, third)))
		},
		"a wait for the stream": func(b *bench, first, _ *hipapi.Stream) { must(b.t, first.Synchronize(b.t.Context())) },
		"a wait for the device": func(b *bench, _, _ *hipapi.Stream) { must(b.t, b.Synchronize(b.t.Context())) },
		"a wait for a destroyed stream": func(b *bench, first, _ *hipapi.Stream) {
			rig.Pause()
			must(b.t, first.Destroy(), b.Synchronize(b.t.Context()))
		},
		"a free": func(b *bench, _, _ *hipapi.Stream) { must(b.t, b.Free(value(b.Malloc(1)))) },
		"queries": func(_ *bench, first, _ *hipapi.Stream) {
			for !value(first.Query()) {
				rig.Pause()
			}
		},
		"host functions": func(b *bench, first, second *hipapi.Stream) {
			done := make(chan struct{})
			must(b.t, first.LaunchHostFunc(func() { close(done) }), second.LaunchHostFunc(func() { <-done }))
		},
		"a value": func(b *bench, first, second *hipapi.Stream) {
			word := value(b.MallocWithFlags(8, hipapi.MallocSignal))
			must(b.t, second.WaitValue64(word, 1, hipapi.WaitGreaterOrEqual, ^uint64(0)), first.WriteValue64(word, 1))
		},
	}
	unordered := map[string]between{
		"nothing":                     func(*bench, *hipapi.Stream, *hipapi.Stream) {},
		"a pause":                     func(*bench, *hipapi.Stream, *hipapi.Stream) { rig.Pause() },
		"a wait for the wrong stream": func(b *bench, _, second *hipapi.Stream) { must(b.t, second.Synchronize(b.t.Context())) },
		"a wait the wrong way round":  func(b *bench, first, second *hipapi.Stream) { must(b.t, first.WaitEvent(recorded(b, second))) },
	}
	for want, cases := range map[bool]map[string]between{true: ordered, false: unordered} {
		for name, wait := range cases {
			t.Run(name, func(t *testing.T) {
				b := newBench(t, "gfx1100?check=all", sound)
				first, second := b.stream(), b.stream()
				must(t, first.SetLabel("first"), second.SetLabel("second"))
				b.launch(first, "increment")
				wait(b, first, second)
				b.launch(second, "increment")
				if want {
					b.expect()
				} else {
					b.expect("sound.hip:5: data race", `on stream "first"`, `on stream "second"`)
				}
			})
		}
	}
}

func TestTheNullStreamOrdersBlockingOnes(t *testing.T) {
	b := newBench(t, "gfx942?check=all", sound)
	for _, s := range []*hipapi.Stream{value(b.NewStream()), b.NullStream(), value(b.NewStream()), b.NullStream()} {
		b.launch(s, "increment")
		rig.Pause()
	}
	b.expect()
	b.launch(b.NullStream(), "increment")
	b.launch(b.stream(), "increment")
	b.expect("data race")
}

func TestACopyRacesWithAKernel(t *testing.T) {
	for _, engine := range []hipapi.CopyEngine{hipapi.CopyEngineSDMA, hipapi.CopyEngineKernel} {
		b := newBench(t, "gfx942?check=all", sound, hipapi.WithCopyEngine(engine))
		b.launch(b.stream(), "increment")
		rig.Pause()
		must(t, b.zero.Download(make([]int32, n)))
		_ = b.Synchronize(t.Context())
		if found := b.machine.Violations(); len(found) == 0 || found[len(found)-1].Rule != "data race" || found[len(found)-1].Source != "sound.hip:5" {
			t.Errorf("engine %d: got %v", engine, found)
		}
	}
}

func TestOrderWithinGraphs(t *testing.T) {
	for _, length := range []int{1, 4} { // side by side on one ring, and on rings of their own
		for _, shared := range []bool{false, true} {
			b := newBench(t, "gfx942?check=all", sound)
			g, increment := value(b.NewGraph()), value(b.module.Kernel("increment"))
			for _, counter := range []*hipapi.Buffer[int32]{b.zero, b.in} {
				if shared {
					counter = b.zero
				}
				var after []*hipapi.Node
				for range length {
					after = []*hipapi.Node{value(g.Add(hipapi.KernelNode(increment, hipapi.Cover(n, 128), nil, nil, counter, int32(n)), after...))}
				}
			}
			exec, s := value(g.Instantiate()), b.stream()
			for range 2 {
				b.launch(s, "increment")
				must(t, exec.Launch(s))
			}
			b.launch(s, "copy")
			if shared {
				b.expect("data race")
			} else {
				b.expect()
			}
		}
	}
}
