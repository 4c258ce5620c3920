package amd

import (
	"context"
	"sync"

	"github.com/rocgo/rocgo/roc"
)

// An Anchor ties one step of one submission to other work: the step can wait for an event, and
// has one of its own. The caller sets the fields before the submission is enqueued.
type Anchor struct {
	// Device is that of the step.
	Device *Device
	// Stamp, unless nil, gets the time at which the step is reached.
	Stamp *roc.Stamp
	// After is what the step waits for, and so is AfterAnchor, an earlier one of the same submission.
	After       Event
	AfterAnchor *Anchor

	mu    sync.Mutex
	bound bool
	event Event
	keep  func(Event) // unless nil, event is a promise
}

// Event returns the step's event. While the submission is held that is a stand-in, which can
// be seen complete later than the step and its stamp: so ask each time.
func (a *Anchor) Event(q *HostQueue) Event {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.bound && a.keep == nil {
		standIn := q.gpu.NewLane(a.Device.gpu, 0, nil)
		promised, keep := standIn.Timeline().Promise()
		a.event, a.keep = promised, func(e Event) {
			keep(e)
			_ = standIn.Close(func() {}) // only a second call fails
		}
	}
	return a.event
}

func (a *Anchor) enqueue(lane *HostQueue, stale bool, after []Event) (Event, error) {
	after = append(after, a.After)
	if a.AfterAnchor != nil {
		after = append(after, a.AfterAnchor.Event(lane))
	}
	c := Marker(a.Stamp)
	c.stale = stale
	event, err := lane.EnqueueShared(context.Background(), &c, after...)
	if err == nil {
		a.bind(event)
	}
	return event, err
}

// bind gives the anchor its event, unless it has one.
func (a *Anchor) bind(e Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.bound {
		return
	}
	a.bound, a.event = true, e
	if a.keep != nil {
		a.keep(e)
		a.keep = nil
	}
}
