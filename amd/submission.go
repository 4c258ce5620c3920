package amd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rocgo/rocgo/roc"
)

// ErrBacklogFull is a submission that would have to wait for [HostQueue.AwaitRoom].
var ErrBacklogFull = errors.New("the queue holds as many commands as it can")

// AwaitRoom blocks while the queue holds as many commands on the host as it can.
func (q *HostQueue) AwaitRoom(ctx context.Context) error { return q.timeline.AwaitRoom(ctx) }

// EnqueueBuffer adds a submission as one command, which starts after the events and after the
// buffer's previous submission. It never waits for a command that is held on the host, so the caller
// may have a lock that a host function wants.
//
// Unless the event is zero, some of the steps may run even after an error.
func (q *HostQueue) EnqueueBuffer(s Submission, after ...Event) (Event, error) {
	b := s.buffer
	if err := q.device.gpu.Err(); err != nil {
		return Event{}, err
	}
	for _, d := range b.devices {
		if err := d.gpu.Err(); err != nil {
			return Event{}, err
		}
	}
	var space [4]Event
	event, hasTurn, err := q.beginBuffer(b, append(append(space[:0], b.last), after...))
	if errors.Is(err, context.Canceled) {
		err = ErrBacklogFull
	}
	if err != nil {
		return Event{}, err
	}
	b.last = event.OrderOnly()
	r := run{Submission: s, queue: q}
	err = roc.ErrMustWait
	if hasTurn && event.Err() == nil {
		err = r.submit(false)
	}
	if errors.Is(err, roc.ErrMustWait) {
		q.timeline.Hold(event, new(r))
		err = nil
	} else {
		q.timeline.End()
		r.bindAnchors(event)
	}
	for _, d := range b.devices {
		if d != q.device {
			q.announce(d, event)
		}
	}
	return event, err
}

func (q *HostQueue) beginBuffer(b *CommandBuffer, after []Event) (e Event, hasTurn bool, err error) {
	if !b.runsInPlace(q) {
		// Lanes follow only what comes before the command.
		if _, err := q.timeline.Join(noWait, after...); err != nil {
			return Event{}, false, err
		}
		after = nil
	}
	return q.timeline.Begin(noWait, after)
}

// A run is a submission on its way to the GPU. Its methods are for when it has the queue's turn.
type run struct {
	Submission
	queue     *HostQueue
	submitted int // of the commands, if it runs in place
	forked    bool
	forkErr   error
}

// submit gives [roc.ErrMustWait] only if the run is not held.
func (r *run) submit(held bool) error {
	b, q := r.buffer, r.queue
	b.advance(r.version)
	switch {
	case len(b.segments) == 0:
		return nil
	case b.runsInPlace(q):
		c := Command{kind: kindSegment, segment: &b.segments[0], submitted: r.submitted, held: held}
		if !held && c.needsHost(q.device) {
			return roc.ErrMustWait
		}
		err := q.submit(context.Background(), &c)
		r.submitted = c.submitted
		return err
	case r.forked:
		return r.forkErr
	}
	var ends []Event
	fork := q.timeline.Fork()
	r.forked = true
	r.forkErr = q.timeline.Unlocked(func() (err error) {
		ends, err = r.spread(fork)
		return err
	})
	if !q.timeline.Gather(ends, held) {
		return roc.ErrMustWait
	}
	return r.forkErr
}

// spread enqueues the segments on lanes, and returns the last event of each, even after an error.
func (r *run) spread(fork Event) (ends []Event, err error) {
	segments, anchors := r.buffer.segments, r.anchors
	events := make([]Event, len(segments))
	var lanes []*HostQueue
	var after []Event
	for i := 0; i < len(segments) && err == nil; i++ {
		s := &segments[i]
		c := Command{kind: kindSegment, segment: s}
		after = after[:0]
		index := slices.IndexFunc(lanes, func(l *HostQueue) bool { return l.device == s.device && l.lane == s.lane })
		if index < 0 {
			index, lanes = len(lanes), append(lanes, r.queue.laneOn(s.device, s.lane))
			after, c.stale = append(after, fork), true // what the queue's own next kernel would be told
		}
		for _, earlier := range s.waits {
			after = append(after, events[earlier])
		}
		if s.anchored {
			events[i], err = anchors[0].enqueue(lanes[index], c.stale, after)
			anchors = anchors[1:]
		} else {
			events[i], err = lanes[index].EnqueueShared(context.Background(), &c, after...)
		}
	}
	for _, lane := range lanes {
		ends = append(ends, lane.Last())
	}
	return ends, err
}

// bindAnchors lets those that no lane has reached stand for the whole submission.
func (r *run) bindAnchors(whole Event) {
	for _, a := range r.anchors {
		a.bind(whole)
	}
}

func (r *run) Submit() error {
	err := r.submit(true)
	r.bindAnchorsInTurn()
	if err != nil {
		return fmt.Errorf("the graph on %v: %w", r.queue.Name(), err)
	}
	return nil
}

func (r *run) Skip() {
	r.buffer.advance(r.version)
	r.bindAnchorsInTurn()
}

func (r *run) bindAnchorsInTurn() {
	if len(r.anchors) == 0 {
		return
	}
	whole := r.queue.timeline.Current()
	_ = r.queue.timeline.Unlocked(func() error { // a failure meanwhile is the event's to report
		r.bindAnchors(whole)
		return nil
	})
}
