package timeline

import (
	"cmp"
	"context"
	"slices"
	"sort"
)

// Status is how far a command has come.
type Status uint8

// The stages of a command.
const (
	// Queued is held on the host.
	Queued Status = iota
	// Submitted is with the GPU.
	Submitted
	// Complete is done, with its results visible everywhere, or has failed for good.
	Complete
)

// An Event stands for one command, and so for all before it on its timeline. It is a plain
// value that needs no release. The zero Event is complete.
//
// Kernels carry no signal, so waiting for one may also wait for later commands of its
// timeline, unless it has been marked.
type Event struct {
	epoch *epoch
	tick  Tick
}

// IsZero reports whether the event is of no timeline.
func (e Event) IsZero() bool { return e.epoch == nil }

// Timeline returns that of the event's command, or nil for the zero Event.
func (e Event) Timeline() *Timeline {
	if e.epoch == nil {
		return nil
	}
	return e.epoch.timeline
}

// Tick returns the command's number.
func (e Event) Tick() Tick { return e.tick }

// OrderOnly returns an event for the same command that never fails. It is for those who
// wait to reuse something, and take none of the command's results.
func (e Event) OrderOnly() Event {
	if e.epoch != nil {
		e.epoch = &e.epoch.timeline.faultless
	}
	return e
}

func (e Event) isOrderOnly() bool { return e.epoch == &e.epoch.timeline.faultless }

// Err returns the command's failure, as far as that is known. It is final once the
// command is complete.
func (e Event) Err() error {
	if e.epoch == nil {
		return nil
	}
	if f := e.epoch.failure.Load(); f != nil && f.from <= e.tick {
		return f.err
	}
	return nil
}

// SeenComplete is a load and a compare: it knows only what others have found out.
func (e Event) SeenComplete() bool {
	return e.epoch == nil || e.epoch.timeline.completedTick() >= e.tick
}

// Poll is like [Event.SeenComplete], but first looks at the signals that there are. It sends
// no packet, so it misses kernels that nobody has asked about.
func (e Event) Poll() bool {
	if e.SeenComplete() {
		return true
	}
	t := e.Timeline()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.retire()
	return e.SeenComplete()
}

// IsHeld reports whether the command has yet to be submitted.
func (e Event) IsHeld() bool {
	if e.SeenComplete() {
		return false
	}
	t := e.Timeline()
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.submitted < e.tick
}

// Status does not block. Asked again and again, it comes to give the result of [Event.Await].
func (e Event) Status() (Status, error) {
	if e.SeenComplete() {
		return Complete, e.Err()
	}
	t := e.Timeline()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.submitted < e.tick {
		return Queued, t.faultOf(e)
	}
	_ = t.requestFence(e.tick) // the next call tries again
	t.retire()
	if e.SeenComplete() {
		return Complete, e.Err()
	}
	return Submitted, t.faultOf(e)
}

// Await blocks until the command is complete or its GPU has faulted, and returns its
// failure. Ending ctx ends the wait, not the command.
func (e Event) Await(ctx context.Context) error {
	if err := e.AwaitGPU(ctx); err != nil {
		return err
	}
	_, fault := e.Status()
	return cmp.Or(e.Err(), fault)
}

// AwaitGPU blocks until the timeline's GPU has done with the command's memory. The only
// error is that of ctx.
func (e Event) AwaitGPU(ctx context.Context) error {
	err := e.wait(ctx, endAtFault)
	if err == nil {
		e.trackAwaited()
	}
	return err
}

// AwaitCompletion blocks until the command is complete. Unlike [Event.AwaitGPU] it outlasts a fault,
// for as long as a host function or another GPU's work is ahead of the command. The only
// error is that of ctx.
func (e Event) AwaitCompletion(ctx context.Context) error { return e.wait(ctx, outlastFault) }

// An alarm is a callback for when a command is complete.
type alarm struct {
	tick Tick
	ring func()
}

// Notify calls ring once the command is seen to be complete, unless it is already, and
// reports whether it will. The call comes under the timeline's lock.
func (e Event) Notify(ring func()) bool {
	if e.SeenComplete() {
		return false
	}
	t := e.Timeline()
	t.mu.Lock()
	defer t.mu.Unlock()
	if e.SeenComplete() {
		return false
	}
	at := sort.Search(len(t.alarms), func(i int) bool { return t.alarms[i].tick > e.tick })
	t.alarms = slices.Insert(t.alarms, at, alarm{e.tick, ring})
	return true
}

func (t *Timeline) ringAlarms(completed Tick) {
	for len(t.alarms) > 0 && t.alarms[0].tick <= completed {
		t.alarms[0].ring()
		t.alarms[0] = alarm{}
		if len(t.alarms) == 1 {
			t.alarms = t.alarms[:0] // which keeps its room
		} else {
			t.alarms = t.alarms[1:]
		}
	}
}
