package hip

import "github.com/rocgo/rocgo/hipapi"

// A captureMode is hipStreamCaptureMode.
type captureMode = hipapi.CaptureMode

// inCaptures returns the thread as the rules on captures know it. One that has never begun a
// capture may have no locals, and then shares an ID with its like.
func (t *thread) inCaptures() hipapi.Thread {
	return hipapi.Thread{ID: uint64(t.localsAt) + 1, Mode: t.captureMode}
}

// refuseInCapture guards a call that a graph could not replay.
func (t *thread) refuseInCapture() error { return t.inCaptures().CheckUnsafeCall(machine) }

// refuseInCaptureFrom7 is for the calls that only HIP 7 guards so.
func (t *thread) refuseInCaptureFrom7() error {
	if !t.is7() {
		return nil
	}
	return t.refuseInCapture()
}

func (t *thread) hipThreadExchangeStreamCaptureMode(mode *captureMode) error {
	if *mode > hipapi.CaptureRelaxed {
		return errInvalidValue
	}
	*mode, t.captureMode = t.captureMode, *mode
	return nil
}

func (t *thread) hipStreamBeginCapture(h handle, mode uint32) error {
	t.locals()
	return t.on(h, func(s *stream) error { return t.inCaptures().BeginCapture(s.Stream, captureMode(mode), nil) })
}

func (t *thread) hipStreamBeginCaptureToGraph(h, into handle, after list[handle], edgeData address, count int, mode uint32) error {
	if edgeData != 0 {
		return errNotSupported
	}
	t.locals()
	dependencies, err := nodesOf(after, count)
	if err != nil || count == 0 && after.first != nil {
		return errInvalidValue
	}
	return graphs.with(into, func(g *hipapi.Graph) error {
		return t.on(h, func(s *stream) error {
			return t.inCaptures().BeginCapture(s.Stream, captureMode(mode), g, dependencies...)
		})
	})
}

// Without a place for the graph, HIP 7 ends the capture all the same.
func (t *thread) hipStreamEndCapture(h handle, out optional[handle]) error {
	if out.p == nil && !t.is7() {
		return errInvalidValue
	}
	return t.on(h, func(s *stream) error {
		captured, _ := s.CaptureTail()
		return endingHandles(captured, func() error {
			g, err := t.inCaptures().EndCapture(s.Stream)
			if out.p == nil && err == nil {
				return g.Destroy()
			}
			if captured != nil && !s.isCaptured() {
				out.set(graphs.handleOf(g))
			}
			return err
		})
	})
}

func (s *stream) isCaptured() bool {
	g, _ := s.CaptureTail()
	return g != nil
}

func (t *thread) hipStreamIsCapturing(h handle, status *uint32) error {
	return t.hipStreamGetCaptureInfo(h, status, optional[uint64]{})
}

func (t *thread) hipStreamGetCaptureInfo(h handle, status *uint32, id optional[uint64]) error {
	return t.on(h, func(s *stream) error {
		state, number, err := s.CaptureStatus()
		if err == nil {
			*status = uint32(state)
		}
		if state == hipapi.CaptureActive {
			id.set(number)
		}
		return err
	})
}

//nolint:revive // HIP's spelling
func (t *thread) hipStreamGetCaptureInfo_v2(h handle, status *uint32, id optional[uint64], g optional[handle], tail optional[address], count optional[int]) error {
	if err := t.hipStreamGetCaptureInfo(h, status, id); err != nil {
		return err
	}
	return t.on(h, func(s *stream) error {
		captured, last := s.CaptureTail()
		if captured == nil {
			return nil
		}
		owner := graphs.handleOf(captured)
		memory := answers.allocate(owner, 8*max(len(last), 1))
		for i, n := range last {
			putWord(memory, i, nodes.handleOf(n))
		}
		g.set(owner)
		count.set(len(last))
		tail.set(addressOf(memory))
		return nil
	})
}

func (t *thread) hipStreamUpdateCaptureDependencies(h handle, dependencies list[handle], count int, flags uint32) error {
	const replace = 1
	return t.on(h, func(s *stream) error {
		captured, tail := s.CaptureTail()
		if captured == nil {
			return hipapi.ErrIllegalState
		}
		added, err := nodesOf(dependencies, count)
		if err != nil || flags > replace {
			return errInvalidValue
		}
		if flags == replace {
			tail = nil
		}
		return s.SetCaptureTail(append(tail, added...)...)
	})
}
