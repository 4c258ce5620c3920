package hipapi

import "github.com/rocgo/rocgo/hipapi/graph"

// A Thread applies HIP's rules on captures and threads, for bindings to languages that have threads.
// Go programs have no need of it.
type Thread struct {
	// ID differs between threads, and is not 0.
	ID uint64
	// Mode says which captures restrict the thread: with [CaptureGlobal] its own and all in that
	// mode, with [CaptureThreadLocal] only its own, and with [CaptureRelaxed] none.
	Mode CaptureMode
}

// CaptureThreadLocal is like [CaptureGlobal], but restricts only the [Thread] that began the capture.
const CaptureThreadLocal = CaptureMode(graph.ThreadLocal)

// BeginCapture is [Stream.BeginCaptureInto] on the thread, with nil for a new graph. Only [Thread.CheckUnsafeCall] applies the mode.
func (t Thread) BeginCapture(s *Stream, mode CaptureMode, g *Graph, after ...*Node) error {
	return s.call("BeginCapture", func() error {
		if mode > CaptureRelaxed || t.ID == 0 {
			return refuse(ErrInvalidValue, "the capture mode %d is unknown, or the thread has no ID", mode)
		}
		return s.beginCapture(mode, graph.Thread(t.ID), g, after)
	})
}

// EndCapture is [Stream.EndCapture] on the thread. Unless the capture is [CaptureRelaxed], it
// must have begun there, or the error is [ErrStreamCaptureWrongThread].
func (t Thread) EndCapture(s *Stream) (*Graph, error) { return s.endCapture(graph.Thread(t.ID)) }

// CheckUnsafeCall comes before a call that a graph could not replay. If any capture forbids that to
// the thread, it invalidates those and gives [ErrStreamCaptureUnsupported].
func (t Thread) CheckUnsafeCall(rt *Runtime) error {
	if rt == nil {
		return &Error{"CheckUnsafeCall", ErrInvalidHandle, errNilHandle}
	}
	if err := rt.captures.CheckUnsafe(graph.Thread(t.ID), graph.Mode(t.Mode)); err != nil {
		return rt.wrap("CheckUnsafeCall", err)
	}
	return nil
}
