package hipapi

import (
	"cmp"
	"context"
	"sync"

	"github.com/rocgo/rocgo/amd"
)

// A GraphExec is a graph with its packets made, ready to launch.
type GraphExec struct {
	graph *Graph // whose nodes name its own
	// places has the index in plan.nodes of each node that the graph had then.
	places map[*Node]int

	mu   sync.Mutex // held by a launch, even while that waits for room in a queue
	plan *plan      // nil once destroyed
	last amd.Event  // only for order: a launch does not fail because the one before it has
}

// Instantiate makes an executable of the graph as it is now, which lives until
// [GraphExec.Destroy], even if the graph does not. Executables of one graph share the
// memory of its allocation nodes, and then take turns: to overlap, each needs a graph.
func (g *Graph) Instantiate() (x *GraphExec, err error) {
	err = g.call("Graph.Instantiate", func() error {
		p, err := newPlan(g)
		if err != nil {
			return err
		}
		x = &GraphExec{graph: g, places: make(map[*Node]int, len(p.nodes)), plan: p}
		for i, n := range p.nodes {
			x.places[n.node] = i
		}
		return nil
	})
	return x, err
}

func (x *GraphExec) call(op string, body func() error) error {
	if x == nil {
		return (*Graph)(nil).call(op, nil)
	}
	return x.graph.call(op, func() error {
		x.mu.Lock()
		defer x.mu.Unlock()
		if x.plan == nil {
			return refuse(ErrInvalidValue, "the executable has been destroyed")
		}
		return body()
	})
}

// Destroy gives up the executable. It does not wait: launches still run.
func (x *GraphExec) Destroy() error {
	return x.call("GraphExec.Destroy", func() error {
		x.plan.release(x.last)
		x.plan = nil
		return nil
	})
}

// Launch enqueues the graph on a stream of its device, after the stream's earlier
// work and the executable's previous launch. Its nodes run one at a time, in an
// order that keeps every dependency. After an error some of them may still run.
func (x *GraphExec) Launch(s *Stream) error {
	err := x.call("GraphExec.Launch", func() error {
		if err := cmp.Or(x.graph.device.gpu.Err(), s.check()); err != nil {
			return err
		}
		if s.device != x.graph.device {
			return refuse(ErrInvalidDevice, "the graph and the stream are of different devices")
		}
		if s.capture.Load() != nil {
			return x.launchInCapture(s)
		}
		if err := x.followMemory(s); err != nil {
			return err
		}
		err := x.enqueue(s)
		for _, use := range x.plan.memory {
			use.memory.setAllocated(use.allocatedAfter, x.last)
		}
		return s.launched(err)
	})
	if err != nil && s.Device() != nil {
		return s.failed(err)
	}
	return err
}

func (x *GraphExec) launchInCapture(s *Stream) error {
	w := work{kind: NodeChildGraph}
	for _, item := range x.plan.items {
		w.child = append(w.child, item.work)
	}
	if err := checkNestable(w.child); err != nil {
		return err
	}
	return s.device.runtime.captures.add(s, w)
}

// followMemory checks the state of the graph's memory, and orders the stream after
// its last users, who may be other executables.
func (x *GraphExec) followMemory(s *Stream) error {
	for _, use := range x.plan.memory {
		allocated, lastUse := use.memory.state()
		switch p := use.memory.allocation.ptr(); {
		case allocated && !use.allocatedBefore:
			return refuse(ErrInvalidValue, "the graph allocates %v, which an earlier launch left allocated; free it first", p)
		case !allocated && use.allocatedBefore:
			return refuse(ErrInvalidValue, "the graph frees %v, which is not allocated", p)
		}
		if _, err := s.join(lastUse); err != nil {
			return err
		}
	}
	return nil
}

func (x *GraphExec) enqueue(s *Stream) error {
	_, err := s.join(x.last)
	if err != nil {
		return err
	}
	defer func() { x.last = s.queue.Last().OrderOnly() }()
	for _, stage := range x.plan.stages {
		if stage.buffer != nil {
			_, err = s.queue.EnqueueBuffer(context.Background(), stage.buffer)
		} else {
			err = useEvent(s, x.plan.items[stage.item].work)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func useEvent(s *Stream, w work) error {
	if w.kind == NodeEventRecord {
		if err := s.device.checkRecordable(w.event); err != nil {
			return err
		}
		return w.event.record(s)
	}
	r, err := w.event.loadReal()
	if err == nil {
		_, err = s.join(r.event)
	}
	return err
}

// SetNodeParams changes one node of the instantiated graph for later launches. It
// takes constant time and no device memory. A child graph must keep its kinds of
// node and their order.
func (x *GraphExec) SetNodeParams(n *Node, params NodeParams) error {
	return x.call("GraphExec.SetNodeParams", func() error {
		place, known := x.places[n]
		if !known {
			return refuse(ErrInvalidValue, "the node was not in the graph when it was instantiated")
		}
		w, err := n.replacement(params)
		if err != nil {
			return err
		}
		if !sameKinds(w, x.plan.nodes[place].work) {
			return refuse(ErrGraphExecUpdateFailure, "the child graph has other kinds of node")
		}
		x.plan.replace(place, w)
		return nil
	})
}

// Update takes the parameters of all nodes from a graph with the same kinds of
// node, added in the same order, and the same dependencies. Otherwise it fails
// with [ErrGraphExecUpdateFailure] and changes nothing.
func (x *GraphExec) Update(g *Graph) error {
	return x.call("GraphExec.Update", func() error {
		if g == nil || g.device != x.graph.device {
			return refuse(ErrInvalidValue, "the graph is nil or of another device")
		}
		p, err := newPlan(g)
		if err != nil {
			return err
		}
		if err := x.plan.checkSameShape(p); err != nil {
			p.release(amd.Event{})
			return err
		}
		x.plan.release(x.last)
		x.plan = p
		return nil
	})
}
