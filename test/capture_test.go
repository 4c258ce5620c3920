package test

import (
	"errors"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func TestCaptureRunsNothingUntilLaunched(t *testing.T) {
	eachGraphMode(t, func(t *testing.T, r *rig.Rig) {
		p, s, host := r.Alloc(64), r.Stream(), make([]byte, 64)
		must(t, s.BeginCapture(hipapi.CaptureGlobal), s.MemsetAsync(p, 7, 64), s.MemcpyAsync(hipapi.Host(host), p, 64, toHost))
		status, id, err := s.CaptureStatus()
		rig.Equal(t, "the status", [3]any{status, id != 0, err}, [3]any{hipapi.CaptureActive, true, nil})
		g := value(s.EndCapture())
		nodes := value(g.Nodes())
		rig.Equal(t, "the kinds", [2]hipapi.NodeKind{nodes[0].Kind(), nodes[1].Kind()}, [2]hipapi.NodeKind{hipapi.NodeMemset, hipapi.NodeMemcpy})
		rig.Equal(t, "the edge", value(nodes[1].Dependencies())[0], nodes[0])
		r.Sync()
		rig.Equal(t, "the byte before the launch", host[0], 0)
		must(t, value(g.Instantiate()).Launch(s), s.Synchronize(r.Context()))
		rig.Equal(t, "the byte after it", host[63], 7)
	})
}

func TestCaptureForksAndJoins(t *testing.T) {
	eachGraphMode(t, func(t *testing.T, r *rig.Rig) {
		s, branch, e := r.Stream(), r.Stream(), r.Event()
		a, b, store := r.Alloc(4), r.Alloc(4), r.Kernel("store")
		inner := chain(t, r, 2)
		g, err := s.Capture(func() error {
			return errors.Join(
				s.Launch(store, one, a, int32(1)),
				e.Record(s), branch.WaitEvent(e),
				branch.Launch(store, one, b, int32(2)),
				inner.Launch(s),
				e.Record(branch), s.WaitEvent(e),
				s.Launch(r.Kernel("mix"), one, a, b, uint32(0), uint32(1)))
		})
		must(t, err)
		nodes := value(g.Nodes())
		rig.Equal(t, "the dependencies of the join", [2]*hipapi.Node(value(nodes[3].Dependencies())), [2]*hipapi.Node(nodes[1:]))
		rig.Equal(t, "the branch's dependency", value(nodes[1].Dependencies())[0], nodes[0])
		must(t, value(g.Instantiate()).Launch(branch))
		rig.Equal(t, "the result", r.ReadInt(a), 33)
	})
}

func TestCapturedTemporariesShareMemory(t *testing.T) {
	r := rig.Open(t)
	s, out := r.Stream(), r.Filled(make([]byte, 4))
	temps := make(map[hipapi.DevicePtr]bool)
	g, err := s.Capture(func() (err error) {
		for v := range int32(3) {
			p := value(s.MallocAsync(64))
			temps[p] = true
			err = errors.Join(err, s.Launch(r.Kernel("store"), one, p, v+1), s.Launch(r.Kernel("mix"), one, out, p, uint32(0), uint32(1)), s.FreeAsync(p))
		}
		return err
	})
	must(t, err)
	rig.Equal(t, "the nodes and blocks", [2]int{len(value(g.Nodes())), len(temps)}, [2]int{12, 1})
	must(t, value(g.Instantiate()).Launch(s))
	rig.Equal(t, "the result", r.ReadInt(out), (1*31+2)*31+3)
}

func TestCaptureRefusals(t *testing.T) {
	r := rig.Open(t)
	s, other, e, outside := r.Stream(), r.Stream(), r.Event(), r.Event()
	p, host, empty := r.Alloc(64), hipapi.Host(make([]byte, 64)), r.Kernel("empty")
	must(t, outside.Record(other))
	fails(t, r.NullStream().BeginCapture(hipapi.CaptureGlobal), hipapi.ErrStreamCaptureUnsupported)
	fails(t, s.BeginCapture(9), hipapi.ErrInvalidValue)
	fails(t, errOf(s.EndCapture()), hipapi.ErrIllegalState)

	const spoiled = hipapi.ErrStreamCaptureInvalidated
	for name, c := range map[string]struct {
		call        func() error
		code, atEnd hipapi.Code
	}{
		"begin again":        {func() error { return s.BeginCapture(hipapi.CaptureGlobal) }, hipapi.ErrIllegalState, 0},
		"query":              {func() error { return errOf(s.Query()) }, hipapi.ErrStreamCaptureUnsupported, spoiled},
		"synchronise":        {func() error { return s.Synchronize(t.Context()) }, hipapi.ErrStreamCaptureUnsupported, spoiled},
		"synchronise device": {func() error { return r.Synchronize(t.Context()) }, hipapi.ErrStreamCaptureUnsupported, spoiled},
		"malloc":             {func() error { return errOf(r.Malloc(64)) }, hipapi.ErrStreamCaptureUnsupported, spoiled},
		"free":               {func() error { return r.Free(p) }, hipapi.ErrStreamCaptureUnsupported, spoiled},
		"null stream copy":   {func() error { return r.Memcpy(p, host, 64, toDevice) }, hipapi.ErrStreamCaptureImplicit, spoiled},
		"outside event":      {func() error { return s.WaitEvent(outside) }, hipapi.ErrStreamCaptureIsolation, spoiled},
		"free plain memory":  {func() error { return s.FreeAsync(p) }, hipapi.ErrInvalidValue, 0},
		"null stream status": {func() error {
			_, _, err := r.NullStream().CaptureStatus()
			return err
		}, hipapi.ErrStreamCaptureImplicit, 0},
		"query event": {func() error { return errors.Join(e.Record(s), errOf(e.Query())) }, hipapi.ErrCapturedEvent, 0},
		"end on the branch": {func() error {
			return errors.Join(e.Record(s), other.WaitEvent(e), errOf(other.EndCapture()))
		}, hipapi.ErrStreamCaptureUnmatched, 0},
		"never join": {func() error {
			return errors.Join(e.Record(s), other.WaitEvent(e), other.Launch(empty, one))
		}, 0, hipapi.ErrStreamCaptureUnjoined},
		"merge": {func() error {
			return errors.Join(e.Record(s), errOf(other.Capture(func() error { return other.WaitEvent(e) })))
		}, hipapi.ErrStreamCaptureMerge, spoiled},
	} {
		t.Run(name, func(t *testing.T) {
			expect := func(err error, code hipapi.Code) {
				t.Helper()
				if code == 0 {
					must(t, err)
				} else {
					fails(t, err, code)
				}
			}
			must(t, s.BeginCapture(hipapi.CaptureGlobal))
			expect(c.call(), c.code)
			expect(errOf(s.EndCapture()), c.atEnd)
			r.Sync()
		})
	}
}

func TestCaptureScopeAlwaysEnds(t *testing.T) {
	r := rig.Open(t)
	s, failure := r.Stream(), errors.New("no")
	rig.Equal(t, "the error", errOf(s.Capture(func() error { return failure })), failure)
	func() {
		defer func() { rig.Equal(t, "the panic", recover(), any(failure)) }()
		_, _ = s.Capture(func() error { panic(failure) })
	}()
	// A relaxed capture lets other work go on, and an empty one gives an empty graph.
	g := value(s.Capture(func() error { return errOf(r.Malloc(1)) }))
	rig.Equal(t, "the nodes", len(value(g.Nodes())), 0)
	must(t, value(g.Instantiate()).Launch(s), s.BeginCapture(hipapi.CaptureGlobal), s.Destroy())
	r.Sync()
}

func TestCaptureJoinsManyStreamsOnce(t *testing.T) {
	const streams = 1000
	r := rig.Open(t)
	origin, fork, join, empty := r.Stream(hipapi.NonBlocking()), r.Event(), r.Event(), r.Kernel("empty")
	must(t, origin.BeginCapture(hipapi.CaptureRelaxed), fork.Record(origin))
	for range streams {
		s := r.Stream(hipapi.NonBlocking())
		must(t, s.WaitEvent(fork), s.Launch(empty, one), join.Record(s), origin.WaitEvent(join), origin.WaitEvent(join))
	}
	must(t, origin.Launch(empty, one))
	nodes := value(value(origin.EndCapture()).Nodes())
	rig.Equal(t, "the last node's dependencies", len(value(nodes[streams].Dependencies())), streams)
}
