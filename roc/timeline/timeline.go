// Package timeline knows what is complete, what has failed, and who waits for it.
//
// A [Timeline] numbers the commands of one stream. A command is enqueued, then submitted
// to the [Hardware], then complete. One command at a time has the turn to submit.
// Normally that is the caller's own, between [Timeline.Begin] and [Timeline.End]. A command
// that cannot be submitted yet is held on the host, and a goroutine submits it later.
//
// # Invariants
//
//  1. completed ≤ submitted ≤ enqueued, and none goes back.
//  2. A command is complete only when all earlier ones are, and all events that it waits
//     for. That holds for failed commands and after a fault too, so the memory of a
//     complete command can be reused. Only a packet that already waits for a GPU when that
//     faults is let go at once, whatever the faulted work was waiting for.
//  3. A packet waits only for packets that are in a hardware queue already. So waits form
//     no cycle, however queues are shared, and none of them depends on the host.
//  4. A command fails if an earlier one has failed or an event that it waits for. It is
//     then not submitted, unless it has been already. Its failure is known before it is
//     complete, and its event keeps it for good.
//  5. Commands that are enqueued after a failure has been reported start afresh. Each
//     timeline reports the failure of its commands once, whoever else has reported it.
//  6. A call whose context ends drops no wait and reports nothing.
//
// # Locks
//
// The order is Timeline.mu, then Group.mu or the locks of the hardware and of
// [Event.Notify]'s callbacks. Nobody waits for a timeline's lock while holding that of
// another, and no lock is held across a wait. The turn comes with Timeline.mu, and gives
// that up only in [Timeline.Unlocked], [Timeline.Pause], [Timeline.Drain] and [Timeline.Gather].
package timeline

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/kfd"
)

// MaxHeld is how many commands of a timeline can be held on the host. Enqueueing more
// blocks until the oldest is submitted.
const MaxHeld = 1 << 16

// ErrClosed is the error of a command enqueued after [Timeline.Close].
var ErrClosed = errors.New("the queue is closed")

// A Tick is a command's number on its timeline, from 1.
type Tick uint64

// A Timeline orders commands. The methods that say so are for the command that has the
// turn. All others are safe for concurrent use.
type Timeline struct {
	hardware Hardware
	gpu      int
	progress *progress
	group    *Group // may be nil
	maxHeld  int

	// These change under mu, and are read without it.
	enqueued      atomic.Uint64
	groupReported atomic.Uint64 // the last command that the group has answered for
	epoch         atomic.Pointer[epoch]
	closed        atomic.Bool

	mu        sync.Mutex
	submitted Tick
	turn      turn
	held      fifo[heldCommand] // those after the one that has the turn
	inFlight
	failures
	followed followedSet
	alarms   []alarm // by tick
	membership
	faultState
	tracking
}

// turn is the state of command submitted+1, once it has been enqueued.
type turn struct {
	event Event
	after []Event       // what it has yet to follow
	waits []wait        // room for those of one event
	work  Work          // if it has been held
	ended chan struct{} // nil until someone waits for the submission
}

// Config describes a [Timeline].
type Config struct {
	Hardware Hardware
	// GPU is equal for timelines whose kernels share their caches.
	GPU int
	// ID names the timeline until it has a label.
	ID uint64
	// Group may be nil.
	Group *Group
	// Serves, unless nil, is the timeline whose commands this one carries out in parts. It then
	// has that one's name, and no limit of its own on held commands.
	Serves *Timeline
	// Tracker may be nil. Timelines that wait for each other have the same.
	Tracker kfd.Tracker
}

// New returns a timeline with no commands.
func New(config Config) *Timeline {
	t := &Timeline{hardware: config.Hardware, gpu: config.GPU, group: config.Group, progress: &progress{id: config.ID}, maxHeld: MaxHeld}
	var whole kfd.StreamTracker
	if config.Serves != nil {
		t.progress.served, t.maxHeld, whole = config.Serves.progress, math.MaxInt, config.Serves.tracker
	}
	if progress := t.progress; config.Tracker != nil {
		t.tracker = config.Tracker.NewStream(func() string { return progress.name().String() }, whole)
	}
	t.epoch.Store(&epoch{timeline: t})
	t.faultless.timeline = t
	return t
}

func (t *Timeline) lastTick() Tick { return Tick(t.enqueued.Load()) }

func (t *Timeline) completedTick() Tick { return Tick(t.progress.completed.Load()) }

// Last returns an event that is complete when all commands so far are. It fails with
// them, unless their failure has been reported.
func (t *Timeline) Last() Event {
	tick := t.lastTick() // first, so that it is never later than the epoch
	return Event{t.epoch.Load(), tick}
}

// Begin enqueues a command that starts when earlier ones and the events in after are
// complete. It blocks only while [MaxHeld] commands are held.
//
// Unless there is an error, the caller must go on with [Timeline.Hold], or if the command has
// the turn it may submit it and call [Timeline.End]. A command whose event has failed is not
// to be submitted.
func (t *Timeline) Begin(ctx context.Context, after []Event) (e Event, hasTurn bool, err error) {
	t.mu.Lock()
	if t.mayRefuse() {
		if err := t.admit(ctx); err != nil {
			t.mu.Unlock()
			return Event{}, false, err
		}
	}
	var needed []Event
	if len(after) > 0 || t.orderMayAdd() {
		needed = t.dependencies(after)
	}
	e, hasTurn = t.enqueue(needed)
	return e, hasTurn, nil
}

// Join makes later commands wait for events, and returns an event that those and the
// earlier commands all precede. Where they already do, it adds nothing.
func (t *Timeline) Join(ctx context.Context, events ...Event) (Event, error) {
	if t.needsNothing(events) {
		return t.Last(), nil
	}
	t.mu.Lock()
	if err := t.admit(ctx); err != nil {
		t.mu.Unlock()
		return Event{}, err
	}
	needed := t.dependencies(events)
	if len(needed) == 0 {
		defer t.mu.Unlock()
		t.trackCommand(t.lastTick())
		return t.Last(), nil
	}
	e, hasTurn := t.enqueue(needed)
	if hasTurn {
		t.End()
	} else {
		t.Hold(e, nil)
	}
	return e, nil
}

// Acquire is like [Timeline.Begin], but blocks until the command has the turn. Unless there
// is an error, the caller must call [Timeline.End].
func (t *Timeline) Acquire(ctx context.Context, after ...Event) (Event, error) {
	// The waits are a command of their own, because later commands count on them.
	if _, err := t.Join(ctx, after...); err != nil {
		return Event{}, err
	}
	t.mu.Lock()
	if err := t.admit(ctx); err != nil {
		t.mu.Unlock()
		return Event{}, err
	}
	e, hasTurn := t.enqueue(nil)
	if hasTurn {
		return e, nil
	}
	return e, t.awaitTurn(ctx, e)
}

// AwaitRoom blocks while [MaxHeld] commands are held.
func (t *Timeline) AwaitRoom(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.admit(ctx)
}

func (t *Timeline) mayRefuse() bool { return t.held.len() >= t.maxHeld || t.closed.Load() }

// admit waits for room among the held commands. After a fault there may never be any,
// and nothing but waits is enqueued.
func (t *Timeline) admit(ctx context.Context) error {
	for t.held.len() >= t.maxHeld && t.halted == nil {
		if err := t.block(ctx, obstacle{submitted: t.watch(t.submitted + 1)}, endAtFault); err != nil {
			return err
		}
	}
	if t.closed.Load() {
		return ErrClosed
	}
	return nil
}

// enqueue numbers a command, and takes over what [Timeline.dependencies] has returned.
func (t *Timeline) enqueue(after []Event) (e Event, hasTurn bool) {
	e = Event{t.epoch.Load(), t.lastTick() + 1}
	t.trackCommand(e.tick)
	t.enqueued.Store(uint64(e.tick))
	if !t.isAnnounced() {
		t.announce()
	}
	if e.tick != t.submitted+1 {
		t.held.push(heldCommand{event: e, after: after})
		return e, false
	}
	t.turn.event = e
	if len(after) == 0 {
		return e, true
	}
	t.turn.after = after
	return e, t.follow(false)
}

// Current returns the event of the command that has the turn, and is for that command.
func (t *Timeline) Current() Event { return t.turn.event }

// End passes on the turn.
func (t *Timeline) End() {
	if t.passTurn() {
		go t.submitHeld()
	}
	t.mu.Unlock()
}

// Unlocked lets the command that has the turn do something slow, or use another timeline.
// If the command has failed meanwhile, that is the error.
func (t *Timeline) Unlocked(slow func() error) error {
	t.mu.Unlock()
	err := slow()
	t.mu.Lock()
	if failure := t.turn.event.Err(); failure != nil {
		return failure
	}
	return err
}

// Close refuses further commands, and calls release once all are complete. It does not wait.
func (t *Timeline) Close(release func()) error {
	t.mu.Lock()
	if t.closed.Swap(true) {
		t.mu.Unlock()
		return ErrClosed
	}
	t.retire()
	last := t.Last()
	t.mu.Unlock()
	finish := func() {
		_ = last.AwaitCompletion(context.Background()) // only a context ends it
		t.mu.Lock()
		t.hardware.Detach()
		t.mu.Unlock()
		t.leaveGroup()
		release()
	}
	if last.SeenComplete() {
		finish()
	} else {
		go finish()
	}
	return nil
}
