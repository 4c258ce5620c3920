package graph

import "slices"

// A part is one stream's share in a capture.
type part struct {
	*capture
	// tail is what its next node depends on. Its first sorted nodes are in order and distinct.
	tail    []*Node
	sorted  int
	lineage *lineage
}

// within runs body on a stream's part in a capture that is still good.
func (cs *Captures) within(s *Stream, body func(*part) error) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	p := s.part.Load()
	if p == nil {
		return errNotCapturing
	}
	if err := p.invalidated(); err != nil {
		return err
	}
	return body(p)
}

// dependencies returns the tail, in order and with each node once.
func (p *part) dependencies() []*Node {
	if p.sorted != len(p.tail) {
		slices.SortFunc(p.tail, func(a, b *Node) int { return a.serial - b.serial })
		p.tail = slices.Compact(p.tail)
		p.sorted = len(p.tail)
	}
	return p.tail
}

func (p *part) add(w *Work) (*Node, error) {
	n, err := p.graph.Add(w, p.dependencies()...)
	if err != nil {
		return nil, p.invalidate(err)
	}
	p.tail, p.sorted = append(p.tail[:0], n), 1
	if p.borrowed {
		p.added = append(p.added, n)
	}
	return n, nil
}

// Add makes work that has no block the stream's next node.
func (cs *Captures) Add(s *Stream, w *Work) error {
	return cs.within(s, func(p *part) error {
		_, err := p.add(w)
		return err
	})
}

// Tail returns the graph that a stream is being captured into, or nil, and the nodes that its next
// work will depend on.
func (cs *Captures) Tail(s *Stream) (*Graph, []*Node) {
	if !s.InCapture() {
		return nil, nil
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if p := s.part.Load(); p != nil {
		return p.graph, slices.Clone(p.dependencies())
	}
	return nil, nil
}

// SetTail makes the stream's next work depend on these nodes of its graph alone.
func (cs *Captures) SetTail(s *Stream, nodes []*Node) error {
	return cs.within(s, func(p *part) error {
		if slices.ContainsFunc(nodes, func(n *Node) bool { return n.Graph() != p.graph }) {
			return refuse(ErrInvalid, "a node is nil or of another graph")
		}
		old := p.dependencies()
		if p.streams[0] == s {
			p.dropped = append(p.dropped, old...)
		}
		p.tail, p.sorted = slices.Clone(nodes), 0
		for _, n := range p.dependencies() {
			if len(old) > 0 && old[0] == n {
				old = old[1:]
			}
		}
		if len(old) > 0 {
			p.lineage = new(lineage) // what it has freed may not come before the new tail
		}
		return nil
	})
}

// A Point is where a captured stream was when an event was recorded.
type Point struct {
	capture *capture
	nodes   []*Node
	frees   []knownFrees
}

// Record returns the point that the stream is at.
func (cs *Captures) Record(s *Stream) (point *Point, err error) {
	err = cs.within(s, func(p *part) error {
		point = &Point{p.capture, slices.Clone(p.dependencies()), p.lineage.publish()}
		return nil
	})
	return point, err
}

// Wait makes a stream of any device go on from a point, and join its capture if need be.
func (cs *Captures) Wait(s *Stream, point *Point) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	p, c := s.part.Load(), point.capture
	switch {
	case c.streams == nil:
		return refuse(ErrCapturedEvent, "the event was last recorded in a capture that has ended")
	case s.Null:
		return c.invalidate(refuse(ErrCaptureImplicit, "the null stream cannot join a capture"))
	case p == nil:
		p = c.join(s)
	case p.capture != c:
		return c.invalidate(p.invalidate(refuse(ErrCaptureMerge, "the stream and the event are in different captures")))
	}
	p.tail = append(p.tail, point.nodes...)
	if len(p.tail) > 2*p.sorted { // sorting at each of many waits would take quadratic time
		p.dependencies()
	}
	p.lineage.learn(point.frees)
	return c.invalidated()
}
