package graph

import (
	"context"
	"errors"
	"sync"

	"github.com/rocgo/rocgo/amd"
)

// An Exec is a graph that is ready to launch.
type Exec struct {
	device   *Device
	options  Options
	buffer   *amd.CommandBuffer
	anchored []*planned // the event nodes, in the buffer's order

	launching sync.Mutex
	// leftBy has the memory of the last launch that an update has replaced, if that left any allocated.
	leftBy *memoryPlan

	mu      sync.Mutex
	plan    plan
	places  map[*Node]*planned // the nodes that the graph and its children had at first
	memory  *memoryPlan        // nil once destroyed
	source  source
	objects references
}

// Options says how a graph is to be launched.
type Options struct {
	Mode amd.BufferMode
	// AutoFree lets each launch free what the one before it has left allocated.
	AutoFree bool
	// Flags is the caller's own description.
	Flags uint32
}

// Instantiate makes an executable of the graph as it is now.
func (g *Graph) Instantiate(o Options) (*Exec, error) {
	x := &Exec{device: g.device, options: o}
	var p planner
	err := g.locked(func() (err error) {
		count := g.nodes.len
		p = planner{steps: make([]amd.Step, 0, count), byStep: make([]*planned, 0, count), places: make(map[*Node]*planned, count)}
		if x.plan, err = p.add(g, nil); err != nil {
			return err
		}
		x.source = sourceOf(g)
		if x.memory, err = planMemory(g); err == nil {
			x.objects = g.appendAllReferences(nil).retain()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	x.places, x.buffer = p.places, amd.NewCommandBuffer(p.steps, o.Mode)
	for _, step := range x.buffer.Anchored() {
		x.anchored = append(x.anchored, p.byStep[step])
	}
	return x, nil
}

// Device returns that of the graph.
func (x *Exec) Device() *Device { return x.device }

// Options returns what the executable was made with.
func (x *Exec) Options() (o Options, err error) {
	return x.options, x.locked(func() error { return nil })
}

func (x *Exec) locked(body func() error) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.memory == nil {
		return refuse(ErrInvalid, "the executable has been destroyed")
	}
	return body()
}

// Destroy gives up the executable. It does not wait: launches still run.
func (x *Exec) Destroy() error {
	var objects references
	err := x.locked(func() error {
		objects, x.objects = x.objects, nil
		x.memory.release()
		x.plan, x.places, x.memory, x.source = nil, nil, nil, source{}
		return nil
	})
	if err == nil {
		x.afterLaunches(func() {
			x.buffer.Release()
			objects.release()
		})
	}
	return err
}

// Work returns the work of running the executable, as it is now, inside another graph.
func (x *Exec) Work() (w *Work, err error) {
	err = x.locked(func() error {
		if len(x.memory.blocks) > 0 {
			return errNestedMemory
		}
		w = &Work{Kind: Child, Device: x.device, child: New(x.device)}
		x.plan.copyTo(w.child)
		w.child.adopt(x.objects.retain())
		return nil
	})
	return w, err
}

// Launch enqueues the graph on a queue of any device, after the executable's previous launch.
// After an error some of its nodes may still run.
func (x *Exec) Launch(q *amd.HostQueue) error {
	for {
		err := x.tryLaunch(q)
		if err == nil || !errors.Is(err, amd.ErrBacklogFull) {
			return err
		}
		if err := q.AwaitRoom(context.Background()); err != nil {
			return err
		}
	}
}

func (x *Exec) tryLaunch(q *amd.HostQueue) error {
	x.launching.Lock()
	defer x.launching.Unlock()
	var (
		memory     *memoryPlan
		submission amd.Submission
		events     eventNodes
	)
	err := x.locked(func() (err error) {
		if events, err = bindEvents(x.anchored); err == nil {
			memory, submission = x.memory.retain(), x.buffer.Freeze(events.anchors)
		}
		return err
	})
	if err != nil {
		return err
	}
	defer memory.release()
	memory.lock()
	defer memory.unlock()
	after, err := memory.prepare(x.options.AutoFree)
	if err != nil {
		return err
	}
	event, err := q.EnqueueBuffer(submission, after...)
	if event.IsZero() {
		return err
	}
	if x.options.AutoFree && x.leftBy != memory {
		x.leftBy.freeLeftovers(event)
		x.leftBy = memory
	}
	memory.commit(event)
	if err == nil {
		events.publish(q)
	}
	return err
}

// eventNodes is what the event nodes of one launch stand for.
type eventNodes struct {
	anchors  []*amd.Anchor
	recorded map[Event]*amd.Anchor // the last that records each
}

func bindEvents(nodes []*planned) (bound eventNodes, err error) {
	if len(nodes) > 0 {
		bound.recorded = make(map[Event]*amd.Anchor)
	}
	for _, n := range nodes {
		w := n.work
		a := &amd.Anchor{Device: w.Device.Queues}
		switch earlier := bound.recorded[w.Event]; {
		case w.Kind == EventRecord:
			a.Stamp, err = w.Event.NewStamp()
			bound.recorded[w.Event] = a
		case earlier != nil:
			a.AfterAnchor = earlier
		default:
			a.After, err = w.Event.Recording()
		}
		if err != nil {
			return bound, err
		}
		bound.anchors = append(bound.anchors, a)
	}
	return bound, nil
}

func (e eventNodes) publish(q *amd.HostQueue) {
	for event, anchor := range e.recorded {
		event.SetRecording(q, anchor)
	}
}
