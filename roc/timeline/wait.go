package timeline

import (
	"context"
	"time"
)

// Room in a hardware queue raises no interrupt, so it is polled for.
const (
	minPause = 20 * time.Microsecond
	maxPause = time.Millisecond
)

// A Backoff is the growing pauses of one wait. The zero value starts with the shortest.
type Backoff struct{ last time.Duration }

func (b *Backoff) next() time.Duration {
	b.last = min(max(2*b.last, minPause), maxPause)
	return b.last
}

// faultPolicy says whether a fault of the timeline's GPU ends a wait.
type faultPolicy bool

const (
	endAtFault   faultPolicy = false
	outlastFault faultPolicy = true
)

// An obstacle is the next thing to wait for: the first of its fields that is set.
type obstacle struct {
	submitted <-chan struct{}
	fence     Signal // a reference to one of the timeline's own, which its fault fires
	foreign   Signal // a reference to any other
	pause     time.Duration
}

// block waits for an obstacle without the lock. It may return early. Its only error is that of ctx.
func (t *Timeline) block(ctx context.Context, o obstacle, p faultPolicy) error {
	waitCtx := ctx
	if p == endAtFault && (o.submitted != nil || o.foreign != nil) {
		var cancel context.CancelFunc
		waitCtx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(t.whileWorking(), cancel)()
	}
	t.mu.Unlock()
	defer t.mu.Lock()
	if o.wait(waitCtx) {
		return nil
	}
	return ctx.Err()
}

// wait reports whether the obstacle is gone.
func (o obstacle) wait(ctx context.Context) bool {
	if o.submitted != nil {
		select {
		case <-o.submitted:
			return true
		case <-ctx.Done():
			return false
		}
	}
	for _, signal := range [...]Signal{o.fence, o.foreign} {
		if signal != nil {
			err := signal.Wait(ctx)
			signal.Release()
			if err == nil || ctx.Err() != nil {
				return err == nil
			}
		}
	}
	time.Sleep(o.pause)
	return false
}

// obstacleTo returns what the packets and waits of commands up to tick have yet to get past.
func (t *Timeline) obstacleTo(tick Tick) (o obstacle, found bool) {
	if t.requestFence(tick) != nil {
		return o, true
	}
	t.retire()
	if f := t.fenceFor(tick); f != nil {
		o.fence = f.signal
		o.fence.Retain()
		return o, true
	}
	if pending := t.pendingWaits(tick); len(pending) > 0 {
		o.foreign = pending[0].signal
		o.foreign.Retain()
		return o, true
	}
	return o, false
}

func (e Event) wait(ctx context.Context, p faultPolicy) error {
	if e.SeenComplete() {
		return nil
	}
	t := e.Timeline()
	t.mu.Lock()
	defer t.mu.Unlock()
	for pauses := new(Backoff); p == outlastFault || t.faultOf(e) == nil; {
		o, found := obstacle{}, true
		if t.submitted < e.tick {
			o.submitted = t.watch(e.tick)
		} else {
			o, found = t.obstacleTo(e.tick)
		}
		if !found {
			break
		}
		o.pause = pauses.next()
		if err := t.block(ctx, o, p); err != nil {
			return err
		}
	}
	return nil
}

// Drain blocks the command that has the turn until all work so far, and all that it waits
// for, is complete. It gives up if the command fails.
func (t *Timeline) Drain(ctx context.Context) error {
	e := t.turn.event
	for pauses := new(Backoff); ; {
		if t.halted != nil {
			return t.halted
		}
		if err := e.Err(); err != nil {
			return err
		}
		o, found := t.obstacleTo(e.tick)
		if !found {
			if t.tracker != nil {
				t.tracker.Awaited(uint64(e.tick)) // but the command goes on
			}
			return nil
		}
		o.pause = pauses.next()
		if err := t.block(ctx, o, endAtFault); err != nil {
			return err
		}
	}
}

// AwaitFence lets the command that has the turn wait for a signal from [Timeline.LastFence].
func (t *Timeline) AwaitFence(ctx context.Context, fence Signal) error {
	err := t.Unlocked(func() error { return fence.Wait(ctx) })
	t.retire()
	return err
}

// Pause lets the command that has the turn wait a little, as after [ErrBusy].
func (t *Timeline) Pause(ctx context.Context, pauses *Backoff) error {
	return t.Unlocked(func() error {
		time.Sleep(pauses.next())
		return ctx.Err()
	})
}
