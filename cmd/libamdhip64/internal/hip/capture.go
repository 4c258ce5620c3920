package hip

import (
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/hipapi"
)

// A captureMode is hipStreamCaptureMode. Its rules are about threads, which hipapi
// does not know, so every capture is relaxed there and the rules are kept here.
type captureMode uint32

const (
	captureGlobal captureMode = iota
	captureThreadLocal
	captureRelaxed
)

type capture struct {
	mode   captureMode
	thread handle // of the locals of the thread that began it
	graph  *graph
}

type captureSet struct {
	count atomic.Int32 // spares every other call the lock

	mu       sync.Mutex
	byOrigin map[*stream]*capture
	byGraph  map[*hipapi.Graph]*capture
}

var captures = captureSet{byOrigin: map[*stream]*capture{}, byGraph: map[*hipapi.Graph]*capture{}}

func (cs *captureSet) begin(s *stream, c *capture) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.byOrigin[s], cs.byGraph[c.graph.Graph] = c, c
	cs.count.Store(int32(len(cs.byOrigin)))
}

// end returns the capture that began on a stream, or nil.
func (cs *captureSet) end(s *stream) *capture {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.byOrigin[s]
	if c != nil {
		delete(cs.byOrigin, s)
		delete(cs.byGraph, c.graph.Graph)
	}
	cs.count.Store(int32(len(cs.byOrigin)))
	return c
}

// of returns the capture that a stream is in, or nil, and what its next node will follow.
func (cs *captureSet) of(s *stream) (*capture, []*hipapi.Node) {
	if cs.count.Load() == 0 {
		return nil, nil
	}
	g, tail := s.CaptureTail()
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c := cs.byGraph[g]; c != nil {
		return c, tail
	}
	return nil, nil
}

// refuseInCapture guards a call that a graph could not replay. It invalidates the
// captures that forbid it to this thread. One whose device has faulted forbids nothing.
func (t *thread) refuseInCapture() (err error) {
	if captures.count.Load() == 0 || t.captureMode == captureRelaxed {
		return nil
	}
	captures.mu.Lock()
	defer captures.mu.Unlock()
	for s, c := range captures.byOrigin {
		forbids := c.mode != captureRelaxed && c.thread == t.localsAt || c.mode == captureGlobal && t.captureMode == captureGlobal
		if forbids && s.device.Err() == nil {
			err = hipapi.ErrStreamCaptureUnsupported
			s.InvalidateCapture(err)
		}
	}
	return err
}

// noted ends a call that enqueued work, given its result. If the work became a node,
// it keeps the parameters in C's form, for the program to read back.
func noted[T any](s *stream, err error, params T) error {
	if c, tail := captures.of(s); err == nil && len(tail) == 1 {
		c.graph.wrap(tail[0]).rememberFirst(params)
	}
	return err
}

func (t *thread) hipThreadExchangeStreamCaptureMode(mode *captureMode) error {
	if *mode > captureRelaxed {
		return errInvalidValue
	}
	*mode, t.captureMode = t.captureMode, *mode
	return nil
}

func (t *thread) hipStreamBeginCapture(h handle, mode uint32) error {
	return t.on(h, func(s *stream) error {
		if captureMode(mode) > captureRelaxed {
			return errInvalidValue
		}
		if err := s.BeginCapture(hipapi.CaptureRelaxed); err != nil {
			return err
		}
		t.locals()
		g, _ := s.CaptureTail()
		captures.begin(s, &capture{captureMode(mode), t.localsAt, s.device.adoptGraph(g)})
		return nil
	})
}

func (t *thread) hipStreamEndCapture(h handle, out *handle) error {
	return t.on(h, func(s *stream) error {
		if c, _ := captures.of(s); c != nil && c.mode != captureRelaxed && c.thread != t.localsAt {
			return errCaptureWrongThread
		}
		c := captures.end(s)
		_, err := s.EndCapture()
		switch {
		case c == nil:
		case err != nil:
			*out = 0
			c.graph.forget()
		default:
			*out = c.graph.handle
		}
		return err
	})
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
		c, nodes := captures.of(s)
		if c == nil {
			return nil
		}
		g.set(c.graph.handle)
		count.set(len(nodes))
		tail.set(c.graph.lend(c.graph.handles(nodes)))
		return nil
	})
}

func (t *thread) hipStreamUpdateCaptureDependencies(h handle, dependencies list[handle], count int, flags uint32) error {
	const replace = 1
	return t.on(h, func(s *stream) error {
		c, tail := captures.of(s)
		if c == nil {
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
