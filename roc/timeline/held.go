package timeline

import "context"

// Work is a command that is held on the host. One of its methods is called, with the turn.
type Work interface {
	// Submit may block. Its error is the command's failure.
	Submit() error
	// Skip stands in for Submit if the command has failed.
	Skip()
}

// A heldCommand waits for its turn.
type heldCommand struct {
	event   Event
	after   []Event
	work    Work          // nil if it only waits
	granted chan struct{} // if a caller of Acquire is to get the turn
	ended   chan struct{} // as in turn
}

func (t *Timeline) heldAt(tick Tick) *heldCommand {
	return &t.held.items()[tick-t.held.first().event.tick]
}

// Hold ends a [Timeline.Begin] by leaving the command, or the rest of it, to a goroutine.
// Nil is a command that only waits.
func (t *Timeline) Hold(e Event, work Work) {
	if e == t.turn.event {
		t.turn.work = work
		go t.submitHeld()
	} else {
		t.heldAt(e.tick).work = work
	}
	t.mu.Unlock()
}

// passTurn reports whether the turn has gone to a command that a goroutine must submit.
func (t *Timeline) passTurn() bool {
	t.submitted++
	return (t.turn.ended != nil || t.held.len() > 0) && t.wakeNext()
}

func (t *Timeline) wakeNext() bool {
	if t.turn.ended != nil {
		close(t.turn.ended)
		t.turn.ended = nil
	}
	if t.held.len() == 0 {
		return false
	}
	next := t.held.pop()
	t.turn.event, t.turn.after, t.turn.ended, t.turn.work = next.event, next.after, next.ended, next.work
	if next.granted != nil {
		close(next.granted)
	}
	return next.granted == nil
}

// submitHeld has the turn for as long as held commands follow each other.
func (t *Timeline) submitHeld() {
	for more := true; more; {
		t.mu.Lock()
		work, e := t.turn.work, t.turn.event
		t.turn.work = nil
		t.follow(true)
		switch {
		case work == nil:
		case e.Err() != nil:
			work.Skip()
		default:
			if err := work.Submit(); err != nil {
				t.fail(e, err)
			}
		}
		if t.turn.ended != nil {
			// Without a fence here, whoever waits would also wait for the commands behind.
			_ = t.requestFence(e.tick)
		}
		more = t.passTurn()
		t.mu.Unlock()
	}
}

// watch returns a channel that is closed when a command has been submitted.
func (t *Timeline) watch(tick Tick) <-chan struct{} {
	ended := &t.turn.ended
	if tick != t.turn.event.tick {
		ended = &t.heldAt(tick).ended
	}
	if *ended == nil {
		*ended = make(chan struct{})
	}
	return *ended
}

// awaitTurn unlocks if it fails, and leaves a command that does nothing.
func (t *Timeline) awaitTurn(ctx context.Context, e Event) error {
	granted := make(chan struct{})
	t.heldAt(e.tick).granted = granted
	for e != t.turn.event {
		err := t.faultOf(e)
		if err == nil {
			err = t.block(ctx, obstacle{submitted: granted}, endAtFault)
		}
		if err != nil && e != t.turn.event {
			t.heldAt(e.tick).granted = nil
			t.mu.Unlock()
			return err
		}
	}
	return nil
}
