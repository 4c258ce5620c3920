package timeline

import (
	"sync/atomic"

	"github.com/rocgo/rocgo/kfd"
)

// tracking tells a driver of the order that the program has asked for. That is more than the
// timeline needs, which drops a wait for work that happens to be complete. For the same
// reason a tracked timeline stays among its group's busy ones until the program has awaited it.
type tracking struct {
	tracker kfd.StreamTracker // mostly nil
	asked   []kfd.Command     // what the next command follows, under the timeline's lock
	awaited atomic.Uint64
}

// Command returns the event as a tracker knows it.
func (e Event) Command() kfd.Command {
	if e.IsZero() {
		return kfd.Command{}
	}
	return kfd.Command{Stream: e.Timeline().tracker, Number: uint64(e.tick)}
}

func (t *Timeline) trackWait(e Event) {
	if t.tracker != nil && !e.IsZero() && e.Timeline() != t {
		t.asked = append(t.asked, e.Command())
	}
}

// trackCommand gives a command the waits since the last call.
func (t *Timeline) trackCommand(tick Tick) {
	if t.tracker != nil {
		t.tracker.Enqueue(uint64(tick), t.asked)
		clear(t.asked)
		t.asked = t.asked[:0]
	}
}

func (e Event) trackAwaited() {
	t := e.Timeline()
	if t == nil || t.tracker == nil {
		return
	}
	t.tracker.Awaited(uint64(e.tick))
	for old := t.awaited.Load(); old < uint64(e.tick) && !t.awaited.CompareAndSwap(old, uint64(e.tick)); {
		old = t.awaited.Load()
	}
}

func (t *Timeline) isUnawaited() bool {
	return t.tracker != nil && Tick(t.awaited.Load()) < t.lastTick()
}

// Query is [Event.Status] for the program, which may then rely on a complete command.
func (e Event) Query() (Status, error) {
	status, err := e.Status()
	if status == Complete {
		e.trackAwaited()
	}
	return status, err
}

// Submitting is for the command that has the turn, before it writes packets to a queue.
func (t *Timeline) Submitting(queue kfd.QueueID, position uint64) {
	if t.tracker != nil {
		t.tracker.Submit(uint64(t.turn.event.tick), queue, position)
	}
}

// Resumed is for the command that has the turn, when the program's own code or a value has let it go on.
func (t *Timeline) Resumed() {
	if t.tracker != nil {
		t.tracker.Resume()
	}
}
