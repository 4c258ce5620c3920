package timeline

import (
	"context"
	"maps"
)

// followedSet remembers what a timeline has waited for, so that it waits only once.
type followedSet struct {
	bySource map[*Timeline]following
	pruneAt  int
}

type following struct {
	ordered Tick // the last command of the source that later ones here follow
	// inherited is the last whose failure reaches the commands of an epoch here.
	inherited Tick
	epoch     *epoch
}

// Follows reports whether a command enqueued from now on is sure to start after e, because e
// is on this timeline or this timeline has waited for it.
func (t *Timeline) Follows(e Event) bool {
	if e.IsZero() || e.Timeline() == t {
		return true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.followed.bySource[e.Timeline()].ordered >= e.tick
}

// canIgnore reports whether a wait for e would change nothing, as far as that shows without a lock.
func (t *Timeline) canIgnore(e Event) bool {
	if e.tick == 0 {
		return true
	}
	source := e.Timeline()
	ordered := source == t || source.gpu == t.gpu && e.SeenComplete()
	return ordered && e.Err() == nil
}

// needsNothing is false where it takes the lock to tell.
func (t *Timeline) needsNothing(events []Event) bool {
	for _, e := range events {
		if e.tick != 0 && !t.canIgnore(e) {
			return false
		}
	}
	return t.led == nil && t.tracker == nil && !t.orderMayAdd() && !t.closed.Load()
}

// dependencies returns what the next command must wait for: some of after, and of what its
// group's order demands. The caller must enqueue that command before it unlocks.
func (t *Timeline) dependencies(after []Event) (needed []Event) {
	if t.submitted == t.lastTick() {
		needed = t.turn.after[:0]
	}
	for _, e := range after {
		needed = t.appendNeeded(needed, e)
	}
	needed = t.appendNeeded(needed, t.leaderEvent())
	if t.led != nil && t.led.hasChanged.Load() {
		needed = t.led.takeChanged(needed)
	}
	return needed
}

func (t *Timeline) appendNeeded(needed []Event, e Event) []Event {
	t.trackWait(e)
	if t.canIgnore(e) {
		return needed
	}
	if t.halted != nil {
		e = e.OrderOnly() // the fault is known to all, and only a free can be waiting
	}
	source, epoch := e.Timeline(), t.epoch.Load()
	known := t.followed.bySource[source]
	if known.epoch != epoch {
		known.inherited, known.epoch = 0, epoch
	}
	switch {
	case e.Err() != nil:
	case e.isOrderOnly() && known.ordered >= e.tick, known.inherited >= e.tick:
		return needed
	case !e.isOrderOnly():
		known.inherited = e.tick
	}
	known.ordered = max(known.ordered, e.tick)
	t.followed.set(source, known)
	return append(needed, e)
}

func (s *followedSet) set(source *Timeline, f following) {
	if s.bySource == nil {
		s.bySource = make(map[*Timeline]following)
	}
	s.bySource[source] = f
	if len(s.bySource) > s.pruneAt {
		maps.DeleteFunc(s.bySource, func(source *Timeline, f following) bool {
			return source.closed.Load() && source.completedTick() >= f.ordered
		})
		s.pruneAt = 2*len(s.bySource) + 16
	}
}

// follow turns the events that the current command waits for into signals. It reports
// whether it got them all, which it does if it may block.
func (t *Timeline) follow(mayBlock bool) bool {
	turn := &t.turn
	for len(turn.after) > 0 {
		last := len(turn.after) - 1
		source := turn.after[last]
		if source.Timeline() != t {
			t.mu.Unlock()
			waits, ok := source.share(turn.event, turn.waits[:0], mayBlock)
			t.mu.Lock()
			if !ok {
				return false
			}
			otherGPU := source.Timeline().gpu != t.gpu
			t.addWaits(waits, otherGPU)
			turn.waits = waits
			if otherGPU {
				t.hardware.MarkStale()
			}
		}
		if err := source.Err(); err != nil {
			t.fail(turn.event, err)
		}
		turn.after[last], turn.after = Event{}, turn.after[:last]
	}
	return true
}

func (t *Timeline) addWaits(waits []wait, otherGPU bool) {
	for _, w := range waits {
		if t.shutDown {
			w.signal.Release()
		} else {
			t.waits.push(wait{w.signal, t.turn.event.tick, w.stale || otherGPU})
		}
	}
	t.retire()
}

// share appends references to signals that have all fired when e is complete. Should e fail
// from now on, so does dependent.
func (e Event) share(dependent Event, waits []wait, mayBlock bool) ([]wait, bool) {
	t := e.Timeline()
	t.mu.Lock()
	defer t.mu.Unlock()
	for pauses := new(Backoff); ; {
		var o obstacle
		if t.submitted < e.tick {
			if mayBlock {
				o.submitted = t.watch(e.tick)
			}
		} else if t.requestFence(e.tick) == nil {
			break
		}
		if !mayBlock {
			return nil, false
		}
		o.pause = pauses.next()
		_ = t.block(context.Background(), o, outlastFault) // only a context ends it
	}
	t.retire()
	if e.SeenComplete() {
		return waits, true
	}
	// Waits are passed on as they are, unless a chain of timelines could multiply them.
	for len(t.pendingWaits(e.tick)) > maxWaitsTaken && t.unfenced == 0 {
		if t.barrier(e.tick, nil, false) != nil {
			break
		}
	}
	if own := t.fenceFor(e.tick); own != nil {
		waits = append(waits, wait{signal: own.signal, stale: own.stale})
	}
	waits = append(waits, t.pendingWaits(e.tick)...)
	for _, w := range waits {
		w.signal.Retain()
	}
	if !e.isOrderOnly() {
		t.addDependent(e.tick, dependent)
	}
	return waits, true
}
