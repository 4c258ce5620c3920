package timeline

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
)

// An epoch is the commands between two reports of a failure. Events point to it, so it lasts
// for as long as somebody can ask about them.
type epoch struct {
	timeline *Timeline
	failure  atomic.Pointer[failure]
	until    Tick // its last command, once it has ended
}

// A failure is that of a command and all later ones of its epoch.
type failure struct {
	from  Tick
	err   error
	fault bool // of the timeline's own GPU
}

// failures is what a timeline knows of them, under its lock.
type failures struct {
	faultless epoch    // of the events that are only for order
	ended     []*epoch // those that may have commands in flight
	// earlier covers the failed commands of ended epochs, up to earlierUntil.
	earlier      failure
	earlierUntil Tick
	reported     Tick // the last command that the timeline itself has answered for
}

// fail makes a command fail, unless it has already.
func (t *Timeline) fail(e Event, err error) {
	if e.Err() == nil {
		t.failFrom(failure{from: e.tick, err: err})
	}
}

func (t *Timeline) failFrom(f failure) {
	for _, epoch := range t.ended {
		if epoch.until >= f.from {
			epoch.fail(f)
			t.earlier.from = min(t.earlier.from, f.from)
		}
	}
	t.epoch.Load().fail(f)
}

func (e *epoch) fail(f failure) {
	if old := e.failure.Load(); old == nil || f.from < old.from {
		e.failure.Store(&f)
	}
}

// resume lets later commands start afresh, if the present epoch has failed.
func (t *Timeline) resume() {
	old := t.epoch.Load()
	f := old.failure.Load()
	if f == nil {
		return
	}
	old.until = t.lastTick()
	t.ended = slices.DeleteFunc(append(t.ended, old), func(e *epoch) bool { return e.until <= t.completedTick() })
	if t.earlierUntil > t.reported {
		// The timeline has yet to report an older failure. The newer is of more use.
		t.earlier = failure{from: min(t.earlier.from, f.from), err: f.err}
	} else {
		t.earlier = *f
	}
	t.earlierUntil = old.until
	t.epoch.Store(&epoch{timeline: t})
	if t.led != nil {
		t.led.markAllChanged() // the new epoch has inherited nothing from them
	}
}

// unreported returns the failure of commands up to e, for one who has answered for those up to reported.
func (t *Timeline) unreported(e Event, reported Tick) error {
	var earlier error
	if t.earlierUntil > reported && t.earlier.from <= e.tick {
		earlier = t.earlier.err
	}
	return joinDistinct(e.Err(), earlier)
}

// Unreported returns what [Event.Finish] would for the last command, as far as that is known.
func (t *Timeline) Unreported() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.unreported(t.Last(), t.reported)
}

// Finish is like [Event.Await], but reports the failure: later commands start afresh. It
// also returns a failure of earlier commands that the timeline has not reported yet.
func (e Event) Finish(ctx context.Context) error {
	if err := e.AwaitGPU(ctx); err != nil {
		return err
	}
	return e.Report()
}

// Report is [Event.Finish] without the wait, for a caller that knows of a fault.
func (e Event) Report() error {
	if e.IsZero() {
		return nil
	}
	t := e.Timeline()
	t.mu.Lock()
	err := t.unreported(e, t.reported)
	if err == nil {
		err = t.faultOf(e)
	}
	t.reported = max(t.reported, e.tick)
	if err != nil {
		t.answerFor(e)
	}
	t.mu.Unlock()
	if err != nil {
		t.family().resume(err)
	}
	return err
}

// answerFor ends a report of commands up to e, by the timeline or by its group.
func (t *Timeline) answerFor(e Event) {
	t.groupReported.Store(max(t.groupReported.Load(), uint64(e.tick)))
	if e.epoch == t.epoch.Load() && e.Err() != nil {
		t.resume()
	}
}

// maxJoined bounds the failures in one error. Each timeline still reports its own.
const maxJoined = 8

// joinDistinct adds err to all, unless it is among them.
func joinDistinct(all, err error) error {
	if all == nil {
		return err
	}
	if err == nil || errors.Is(all, err) {
		return all
	}
	if joined, ok := all.(joinedFailures); ok { //nolint:errorlint // It is this function's own result.
		if len(joined.list) == maxJoined {
			return all
		}
		return joinedFailures{append(slices.Clip(joined.list), err)}
	}
	return joinedFailures{[]error{all, err}}
}

type joinedFailures struct{ list []error }

func (j joinedFailures) Error() string { return errors.Join(j.list...).Error() }

func (j joinedFailures) Unwrap() []error { return j.list }
