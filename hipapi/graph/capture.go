package graph

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/amd"
)

// A Device is a GPU as graphs and captures know it.
type Device struct {
	Queues *amd.Device
	Index  int
	// Owner is the caller's own device, which this package cannot name.
	Owner any

	// blocking counts its blocking streams that are being captured.
	blocking atomic.Int32
	memory   meter
	captures map[*capture]struct{} // the active ones that have a stream here, under Captures.mu
}

// A Stream is the capture state of a stream.
type Stream struct {
	Device *Device
	// Null is for a device's null stream, and Blocking for those that are ordered with it.
	Null, Blocking bool

	part atomic.Pointer[part]
}

// InCapture reports whether the stream's work goes to a graph.
func (s *Stream) InCapture() bool { return s.part.Load() != nil }

// Captures is all the captures of a runtime. Outside them, calls only load counters.
type Captures struct {
	count atomic.Int32

	mu sync.Mutex
	// strict has the active captures that are not Relaxed.
	strict map[*capture]struct{}
	lastID uint64
}

type capture struct {
	id     uint64
	mode   Mode
	thread Thread
	graph  *Graph
	// A borrowed graph is the program's, and added has the nodes that the capture has given it.
	borrowed bool
	added    []*Node
	dropped  []*Node   // what its first stream waited for before it was given another tail
	streams  []*Stream // the first began it; nil once ended
	failure  error     // what has invalidated it
	arenas   map[*Pool]*arena
	// blocking counts its blocking streams for each device that it has a stream on. It is nil once
	// the capture restricts no other call.
	blocking map[*Device]int32
}

// Begin makes a stream's later work go into a graph, after some of its nodes. Nil stands for a new one.
func (cs *Captures) Begin(s *Stream, mode Mode, by Thread, into *Graph, after []*Node) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch {
	case s.Null:
		return refuse(ErrCaptureUnsupported, "the null stream cannot be captured")
	case s.InCapture():
		return refuse(ErrIllegalState, "the stream is being captured already")
	}
	c := &capture{mode: mode, thread: by, graph: into, borrowed: into != nil, blocking: make(map[*Device]int32)}
	if into == nil {
		c.graph = New(s.Device)
	}
	if err := c.graph.admitCapture(after); err != nil {
		return err
	}
	cs.lastID++
	c.id = cs.lastID
	cs.count.Add(1)
	if mode != Relaxed {
		addTo(&cs.strict, c)
	}
	c.join(s).tail = slices.Clone(after)
	return nil
}

func (g *Graph) admitCapture(after []*Node) error {
	return g.locked(func() error {
		if slices.ContainsFunc(after, func(n *Node) bool { return n.Graph() != g || n.work == nil }) {
			return refuse(ErrInvalid, "a node is nil, destroyed or of another graph")
		}
		g.captures++
		return nil
	})
}

func addTo(set *map[*capture]struct{}, c *capture) {
	if *set == nil {
		*set = make(map[*capture]struct{})
	}
	(*set)[c] = struct{}{}
}

func (c *capture) join(s *Stream) *part {
	p := &part{capture: c, lineage: new(lineage)}
	c.streams = append(c.streams, s)
	s.part.Store(p)
	if c.blocking != nil {
		var added int32
		if s.Blocking {
			added = 1
		}
		addTo(&s.Device.captures, c)
		c.blocking[s.Device] += added
		s.Device.blocking.Add(added)
	}
	return p
}

// deactivate lifts the capture's restrictions on other calls. It is safe to repeat.
func (cs *Captures) deactivate(c *capture) {
	if c.blocking == nil {
		return
	}
	for d, streams := range c.blocking {
		delete(d.captures, c)
		d.blocking.Add(-streams)
	}
	c.blocking = nil
	delete(cs.strict, c)
	cs.count.Add(-1)
}

// invalidate returns err.
func (c *capture) invalidate(err error) error {
	c.failure = cmp.Or(c.failure, err)
	return err
}

func (c *capture) invalidated() error {
	if c.failure == nil {
		return nil
	}
	return refuse(ErrCaptureInvalidated, "the capture has been invalidated: %v", c.failure)
}

// fault returns that of any device which the active capture has a stream on.
func (c *capture) fault() error {
	for d := range c.blocking {
		if err := d.Queues.GPU().Err(); err != nil {
			return err
		}
	}
	return nil
}

// End ends the capture that began on a stream, and returns its graph. If the capture has failed,
// that has been destroyed, unless it is borrowed.
func (cs *Captures) End(s *Stream, by Thread) (*Graph, error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	p := s.part.Load()
	switch {
	case p == nil:
		return nil, errNotCapturing
	case p.mode != Relaxed && p.thread != by:
		return nil, refuse(ErrCaptureWrongThread, "the capture began on another thread, and must end there")
	case p.streams[0] != s:
		return nil, refuse(ErrCaptureUnmatched, "the capture began on another stream, and must end there")
	}
	err := cmp.Or(s.Device.Queues.GPU().Err(), p.fault(), p.invalidated())
	if err == nil && !p.allPrecede(slices.Concat(p.tail, p.dropped)) {
		err = refuse(ErrCaptureUnjoined, "a stream that joined the capture has work that the first never waited for")
	}
	cs.dissolve(p.capture)
	if err != nil {
		return nil, errors.Join(err, p.dropGraph())
	}
	return p.graph, nil
}

var errNotCapturing = refuse(ErrIllegalState, "the stream is not being captured")

func (c *capture) dropGraph() error {
	if c.borrowed {
		return nil
	}
	return c.graph.Destroy()
}

// allPrecede reports whether each of the capture's nodes is among some, or comes before one of them.
func (c *capture) allPrecede(ends []*Node) bool {
	g := c.graph
	g.tree.mu.Lock()
	defer g.tree.mu.Unlock()
	g.number()
	reached, count := make([]bool, g.nodes.len), 0
	for stack := slices.Clone(ends); len(stack) > 0; {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if !reached[n.position] {
			reached[n.position], count = true, count+1
			stack = n.appendOrder(stack)
		}
	}
	if c.borrowed {
		return !slices.ContainsFunc(c.added, func(n *Node) bool { return !reached[n.position] })
	}
	return count == g.nodes.len
}

func (cs *Captures) dissolve(c *capture) {
	for _, s := range c.streams {
		s.part.Store(nil)
	}
	for _, a := range c.arenas {
		a.close()
	}
	c.streams, c.arenas = nil, nil
	c.graph.tree.mu.Lock()
	c.graph.captures--
	c.graph.tree.mu.Unlock()
	cs.deactivate(c)
}

// Abandon drops the capture that began on a stream, if there is one.
func (cs *Captures) Abandon(s *Stream) {
	if !s.InCapture() {
		return
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if p := s.part.Load(); p != nil && p.streams[0] == s {
		cs.dissolve(p.capture)
		_ = p.dropGraph() // it fails only if the program has just destroyed it
	}
}

// Status returns a number that is the same for all streams of a capture, or 0 outside one.
func (cs *Captures) Status(s *Stream) (id uint64, invalidated bool, err error) {
	if s.Null && s.Device.blocking.Load() > 0 {
		return 0, false, errImplicit
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if p := s.part.Load(); p != nil {
		return p.id, p.failure != nil, nil
	}
	return 0, false, nil
}
