package timeline

// Fork returns an event for all commands before the one that has the turn, and is for that
// command. It can then be carried out on other timelines, and end with [Timeline.Gather].
// The event leaves out the command's own waits.
func (t *Timeline) Fork() Event {
	if t.tracker != nil {
		t.tracker.Fork(uint64(t.turn.event.tick))
	}
	return Event{t.turn.event.epoch, t.turn.event.tick - 1}
}

// Gather makes the command that has the turn end after some events, and fail with them. It reports
// whether those have been submitted. If not, the command must go on with [Timeline.Hold].
func (t *Timeline) Gather(events []Event, mayBlock bool) bool {
	for _, e := range events {
		t.trackWait(e)
		if !t.canIgnore(e) {
			t.turn.after = append(t.turn.after, e)
		}
	}
	t.trackCommand(t.turn.event.tick)
	return t.follow(mayBlock)
}

// Promise gives a new timeline a command that waits for an event which does not exist yet.
// The caller calls keep once, with that event.
func (t *Timeline) Promise() (promised Event, keep func(Event)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	promised, _ = t.enqueue(nil)
	return promised, func(e Event) {
		t.mu.Lock()
		t.trackWait(e)
		t.trackCommand(promised.tick)
		t.turn.after = append(t.turn.after, e)
		t.Hold(promised, nil)
	}
}
