package hipapi

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
)

// captures is the state of all of a runtime's captures. Outside them, calls only
// load counters.
type captures struct {
	count, global atomic.Int32

	mu     sync.Mutex
	active map[*Device]map[*capture]struct{}
	lastID uint64
}

type capture struct {
	id      uint64
	mode    CaptureMode
	graph   *Graph
	streams []*Stream // the first began it; nil once ended
	failure error     // what has invalidated it
	// While it is active, it restricts other calls, the null stream's by its blocking streams.
	active   bool
	blocking int32
}

// streamCapture is one stream's part in a capture.
type streamCapture struct {
	*capture
	// tail is what its next node depends on. Its first sorted nodes are in order and distinct.
	tail   []*Node
	sorted int
	// freed is memory that this stream has freed, and so can allocate again.
	freed []*graphMemory
}

func (cs *captures) begin(s *Stream, mode CaptureMode) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if s.capture.Load() != nil {
		return refuse(ErrIllegalState, "the stream is being captured already")
	}
	cs.lastID++
	c := &capture{id: cs.lastID, mode: mode, graph: s.device.newGraph()}
	c.graph.capturing = true
	cs.activate(c)
	c.join(s)
	return nil
}

func (cs *captures) activate(c *capture) {
	d := c.graph.device
	if cs.active == nil {
		cs.active = make(map[*Device]map[*capture]struct{})
	}
	if cs.active[d] == nil {
		cs.active[d] = make(map[*capture]struct{})
	}
	cs.active[d][c] = struct{}{}
	c.active = true
	cs.tally(c, 1)
}

// deactivate lifts the capture's restrictions on other calls. It is safe to repeat.
func (cs *captures) deactivate(c *capture) {
	if c.active {
		c.active = false
		delete(cs.active[c.graph.device], c)
		c.graph.device.blockingCaptures.Add(-c.blocking)
		cs.tally(c, -1)
	}
}

func (cs *captures) tally(c *capture, change int32) {
	cs.count.Add(change)
	if c.mode == CaptureGlobal {
		cs.global.Add(change)
	}
}

func (c *capture) join(s *Stream) *streamCapture {
	part := &streamCapture{capture: c}
	c.streams = append(c.streams, s)
	s.capture.Store(part)
	if s.isBlocking() && c.active {
		c.blocking++
		s.device.blockingCaptures.Add(1)
	}
	return part
}

// invalidate returns err.
func (c *capture) invalidate(err error) error {
	if c.failure == nil {
		c.failure = err
	}
	return err
}

func (c *capture) invalidated() error {
	if c.failure == nil {
		return nil
	}
	return refuse(ErrStreamCaptureInvalidated, "the capture has been invalidated: %v", cause(c.failure))
}

func (cs *captures) end(s *Stream) (*Graph, error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	part := s.capture.Load()
	switch {
	case part == nil:
		return nil, refuse(ErrIllegalState, "the stream is not being captured")
	case part.streams[0] != s:
		return nil, refuse(ErrStreamCaptureUnmatched, "the capture began on another stream, and must end there")
	}
	c := part.capture
	err := cmp.Or(s.device.gpu.Err(), c.invalidated())
	if err == nil && !c.joined() {
		err = refuse(ErrStreamCaptureUnjoined, "a stream that joined the capture has work that the first never waited for")
	}
	cs.dissolve(c)
	if err != nil {
		return nil, errors.Join(err, c.graph.destroy())
	}
	return c.graph, nil
}

// joined reports whether the first stream comes after every node. Dependencies
// only point backwards, so one pass from the end finds out.
func (c *capture) joined() bool {
	c.graph.mu.Lock()
	defer c.graph.mu.Unlock()
	nodes := c.graph.nodes
	reached := make([]bool, len(nodes))
	for _, n := range c.streams[0].capture.Load().tail {
		reached[n.index] = true
	}
	for i, n := range slices.Backward(nodes) {
		if !reached[i] {
			return false
		}
		for _, dep := range n.deps {
			reached[dep.index] = true
		}
	}
	return true
}

func (cs *captures) dissolve(c *capture) {
	for _, s := range c.streams {
		s.capture.Store(nil)
	}
	c.streams = nil
	c.graph.mu.Lock()
	c.graph.capturing = false
	c.graph.mu.Unlock()
	cs.deactivate(c)
}

// abandon drops the capture that began on a stream, if there is one.
func (cs *captures) abandon(s *Stream) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if part := s.capture.Load(); part != nil && part.streams[0] == s {
		cs.dissolve(part.capture)
		_ = part.graph.destroy() // it fails only if the program has just destroyed it
	}
}

// within runs body on a stream's part in a capture that is still good.
func (cs *captures) within(s *Stream, body func(*streamCapture) error) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	part := s.capture.Load()
	if part == nil {
		return refuse(ErrIllegalState, "another goroutine ended the capture during this call")
	}
	if err := part.invalidated(); err != nil {
		return err
	}
	return body(part)
}

// dependencies returns the tail, in order and with each node once.
func (part *streamCapture) dependencies() []*Node {
	if part.sorted != len(part.tail) {
		slices.SortFunc(part.tail, func(a, b *Node) int { return a.index - b.index })
		part.tail = slices.Compact(part.tail)
		part.sorted = len(part.tail)
	}
	return part.tail
}

func (part *streamCapture) add(w work) error {
	n, err := part.graph.add(w, part.dependencies())
	if err != nil {
		return part.invalidate(err)
	}
	part.tail, part.sorted = []*Node{n}, 1
	return nil
}

func (cs *captures) add(s *Stream, w work) error {
	return cs.within(s, func(part *streamCapture) error { return part.add(w) })
}

func (cs *captures) record(s *Stream, e *Event) error {
	return cs.within(s, func(part *streamCapture) error {
		e.store(recording{capture: part.capture, nodes: slices.Clone(part.dependencies())})
		return nil
	})
}

// wait is WaitEvent where the stream or the event is in a capture.
func (cs *captures) wait(s *Stream, r recording) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	part, c := s.capture.Load(), r.capture
	switch {
	case c == nil && (part == nil || r.event.IsZero()):
		return nil
	case c == nil:
		return part.invalidate(refuse(ErrStreamCaptureIsolation, "a captured stream cannot wait for work outside the capture"))
	case c.streams == nil:
		return refuse(ErrCapturedEvent, "the event was last recorded in a capture that has ended")
	case s.isNull():
		return c.invalidate(refuse(ErrStreamCaptureImplicit, "the null stream cannot join a capture"))
	case s.device != c.graph.device:
		return c.invalidate(refuse(ErrStreamCaptureIsolation, "a capture cannot span devices"))
	case part == nil:
		part = c.join(s)
	case part.capture != c:
		return c.invalidate(part.invalidate(refuse(ErrStreamCaptureMerge, "the stream and the event are in different captures")))
	}
	part.tail = append(part.tail, r.nodes...)
	if len(part.tail) > 2*part.sorted { // sorting at each of many waits would take quadratic time
		part.dependencies()
	}
	return c.invalidated()
}
