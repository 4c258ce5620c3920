package hipapi

import (
	"github.com/rocgo/rocgo/hipapi/graph"
)

// A CaptureMode says what the rest of the program may do during a capture. The
// values are HIP's.
type CaptureMode uint32

// The capture modes.
const (
	// CaptureGlobal refuses, in every goroutine, the calls that a graph could not
	// replay: plain allocations and frees. One of them invalidates the capture.
	CaptureGlobal CaptureMode = 0
	// CaptureRelaxed lets them happen, once and at once.
	CaptureRelaxed CaptureMode = 2
)

// A CaptureStatus tells whether a stream is being captured. The values are HIP's.
type CaptureStatus uint32

// The states of capture.
const (
	CaptureNone CaptureStatus = iota
	CaptureActive
	// CaptureInvalidated is a capture that an error has ruined, and that has yet
	// to be ended.
	CaptureInvalidated
)

// BeginCapture makes the stream's later work go into a graph and not run. Another
// stream of any device joins the capture by waiting for an event recorded in it,
// and must be waited for in turn before [Stream.EndCapture].
//
// A stream in a capture cannot be synchronised or queried, nor can its device. If
// it is a blocking stream, the null stream cannot be used at all. Trying fails, and
// invalidates the capture.
func (s *Stream) BeginCapture(mode CaptureMode) error {
	return s.call("BeginCapture", func() error { return s.beginWithoutThread(mode, nil, nil) })
}

// BeginCaptureInto is like [Stream.BeginCapture], but adds to a graph, after some of its nodes. If
// the capture fails, the graph keeps what has been added.
func (s *Stream) BeginCaptureInto(mode CaptureMode, g *Graph, after ...*Node) error {
	return s.call("BeginCapture", func() error {
		if g == nil {
			return refuse(ErrInvalidValue, "the graph is nil")
		}
		return s.beginWithoutThread(mode, g, after)
	})
}

func (s *Stream) beginWithoutThread(mode CaptureMode, g *Graph, after []*Node) error {
	if mode != CaptureGlobal && mode != CaptureRelaxed {
		return refuse(ErrInvalidValue, "the capture mode %d is neither CaptureGlobal nor CaptureRelaxed", mode)
	}
	return s.beginCapture(mode, 0, g, after)
}

func (s *Stream) beginCapture(mode CaptureMode, by graph.Thread, g *Graph, after []*Node) error {
	if g != nil && (g.Device() == nil || g.Device().runtime != s.device.runtime) {
		return refuse(ErrInvalidValue, "the graph is of another runtime")
	}
	return s.captures().Begin(&s.capture, graph.Mode(mode), by, g.model(), modelsOf(after))
}

// refuseUnsafe guards the calls that CaptureGlobal forbids.
func (rt *Runtime) refuseUnsafe() error { return rt.captures.CheckUnsafe(0, graph.Global) }

// EndCapture ends the capture that began on this stream, and returns its graph. After a fault
// of a device in it, it ends it too, and fails.
func (s *Stream) EndCapture() (*Graph, error) { return s.endCapture(0) }

func (s *Stream) endCapture(by graph.Thread) (g *Graph, err error) {
	err = s.callDespiteFault("EndCapture", func() error {
		captured, err := s.captures().End(&s.capture, by)
		g = (*Graph)(captured)
		return err
	})
	return g, err
}

// Capture returns the graph of what record enqueues, in [CaptureRelaxed] mode. The
// capture ends even if record fails or panics. An error of record is returned as
// it is. The caller destroys the graph.
//
// The rules of [Stream.BeginCapture] hold for every goroutine. So a program that
// captures while it serves uses [NonBlocking] streams, and synchronises those and
// never the device.
func (s *Stream) Capture(record func() error) (*Graph, error) {
	if record == nil {
		return nil, s.call("Capture", func() error { return refuse(ErrInvalidValue, "the function is nil") })
	}
	if err := s.BeginCapture(CaptureRelaxed); err != nil {
		return nil, err
	}
	recorded := false
	defer func() {
		if !recorded {
			s.captures().Abandon(&s.capture)
		}
	}()
	if err := record(); err != nil {
		return nil, err
	}
	recorded = true
	return s.EndCapture()
}

// CaptureStatus tells whether the stream is being captured, and gives a number
// that is the same for all streams of one capture.
func (s *Stream) CaptureStatus() (status CaptureStatus, id uint64, err error) {
	err = s.callDespiteFault("CaptureStatus", func() error {
		var invalidated bool
		id, invalidated, err = s.captures().Status(&s.capture)
		switch {
		case invalidated:
			status = CaptureInvalidated
		case id != 0:
			status = CaptureActive
		}
		return err
	})
	return status, id, err
}

// CaptureTail returns the graph that the stream is being captured into, and the nodes
// that its next work will depend on. Outside a capture it returns nil for both. Nodes
// can be added to the graph, but nothing can be destroyed before the capture ends.
func (s *Stream) CaptureTail() (g *Graph, tail []*Node) {
	if s.check() != nil {
		return nil, nil
	}
	captured, nodes := s.captures().Tail(&s.capture)
	return (*Graph)(captured), nodesOf(nodes)
}

// SetCaptureTail makes the next work of a captured stream depend on these nodes of
// its graph alone. By [Stream.EndCapture] every node must come before the tail.
func (s *Stream) SetCaptureTail(nodes ...*Node) error {
	return s.call("SetCaptureTail", func() error { return s.captures().SetTail(&s.capture, modelsOf(nodes)) })
}
