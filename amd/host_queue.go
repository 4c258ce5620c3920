package amd

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

// MaxHeldCommands is how many commands of one queue can be held on the host.
// Enqueueing more blocks until the oldest is submitted.
const MaxHeldCommands = 1 << 16

// ErrQueueClosed is the error of a command enqueued after [HostQueue.Close].
var ErrQueueClosed = errors.New("the queue is closed")

// A HostQueue runs commands in the order in which they were enqueued. Its methods
// are safe for concurrent use.
//
// Each command draws a number, and may be submitted when the one before it has
// been. If its turn has not come, it is left for whoever ends that one.
type HostQueue struct {
	device *Device
	group  *QueueGroup
	gpu    *roc.VirtualGPU
	agent  *hsa.Agent
	id     uint64

	enqueued atomic.Uint64
	enlisted atomic.Bool // in group.busy
	closed   atomic.Bool
	watched  atomic.Bool // watchers is not empty

	mu       sync.Mutex
	held     map[roc.Tick]*heldCommand
	watchers map[roc.Tick]chan struct{} // closed when that command is submitted
	// followed has the last command of each other queue that this one waited for.
	followed    map[*HostQueue]roc.Tick
	pruneLength int
}

type heldCommand struct {
	Command
	after []Event
}

// NewQueue adds a queue to the group. It takes a hardware queue only once it
// has work for one.
func (g *QueueGroup) NewQueue(config roc.QueueConfig) (*HostQueue, error) {
	gpu, err := g.device.gpu.NewVirtualGPU(config)
	if err != nil {
		return nil, err
	}
	return &HostQueue{device: g.device, group: g, gpu: gpu, agent: g.device.agent(), id: g.device.context.queues.Add(1)}, nil
}

// ID returns a number that no other queue of the context has.
func (q *HostQueue) ID() uint64 { return q.id }

// Last returns the event of the last command enqueued so far.
func (q *HostQueue) Last() Event { return Event{q, roc.Tick(q.enqueued.Load())} }

// Close refuses further commands. It does not wait: those enqueued still run.
func (q *HostQueue) Close() error {
	if q.closed.Swap(true) {
		return ErrQueueClosed
	}
	last := q.Last()
	idle := last.retired()
	tick, command := q.draw(), Command{kind: kindClose}
	if idle && tick == last.tick+1 {
		return q.submit(context.Background(), tick, &command, nil)
	}
	q.hold(tick, &heldCommand{Command: command})
	return nil
}

// Enqueue adds a command that starts when the queue's earlier commands and the
// events in after are complete. It blocks only while a ring or the host's backlog
// is full, or for a command that says so; ending ctx then drops the command.
//
// The error of a command that had to be held comes from its event.
func (q *HostQueue) Enqueue(ctx context.Context, c Command, after ...Event) (Event, error) {
	if err := q.agent.Err(); err != nil {
		return Event{}, err
	}
	if len(after) > 0 {
		var space [4]Event
		after = q.unfollowed(space[:0], after)
	}
	tick := q.draw()
	event, blocking := Event{q, tick}, c.borrowsMemory() && !c.recorded
	if len(after) > 0 && !blocking {
		q.noteFollowed(after)
	}

	var err error
	switch {
	case q.closed.Load():
		err, after = ErrQueueClosed, nil
	case blocking:
		if err = q.awaitSubmitted(ctx, tick-1); err == nil {
			return event, q.submit(ctx, tick, &c, after)
		}
	case q.gpu.Submitted() == tick-1 && !c.needsHost(q.device) && allSubmitted(after):
		return event, q.submit(ctx, tick, &c, after)
	case tick > MaxHeldCommands:
		err = q.awaitSubmitted(ctx, tick-MaxHeldCommands)
	}
	if err != nil {
		c = Command{} // the number is drawn, and later commands wait for it
	}
	q.hold(tick, &heldCommand{c.Clone(), slices.Clone(after)})
	return event, err
}

// Join makes later commands wait for events, and returns an event that those and
// the queue's earlier commands all precede. Where they already do, it adds nothing.
func (q *HostQueue) Join(ctx context.Context, events ...Event) (Event, error) {
	var space [4]Event
	if events = q.unfollowed(space[:0], events); len(events) == 0 {
		return q.Last(), nil
	}
	return q.Enqueue(ctx, Command{}, events...)
}

func (q *HostQueue) draw() roc.Tick {
	tick := roc.Tick(q.enqueued.Add(1))
	if !q.enlisted.Load() {
		q.group.enlist(q)
	}
	return tick
}

func allSubmitted(events []Event) bool {
	for _, e := range events {
		if !e.submitted() {
			return false
		}
	}
	return true
}

// submit runs a command whose turn it is, and starts on the held ones after it.
func (q *HostQueue) submit(ctx context.Context, tick roc.Tick, c *Command, after []Event) error {
	var err error
	if c.kind == kindLaunch && len(after) == 0 && q.device.context.activity == nil {
		err = q.gpu.Launch(ctx, c.dispatch) // as run would, by a shorter way
	} else {
		err = q.run(ctx, tick, c, after)
	}
	if err != nil && errors.Is(err, roc.ErrMustWait) {
		q.hold(tick, &heldCommand{Command: c.Clone()})
		return nil
	}
	if next := q.end(tick); next != nil {
		go q.drain(tick+1, next)
	}
	return err
}

func (q *HostQueue) run(ctx context.Context, tick roc.Tick, c *Command, after []Event) error {
	for _, e := range after {
		if err := q.follow(ctx, e); err != nil {
			if !c.borrowsMemory() || c.recorded {
				q.gpu.Fail(tick, err) // later commands count on this wait
			}
			return err
		}
	}
	if log := q.device.context.activity; log != nil {
		return log.measure(ctx, Event{q, tick}, c)
	}
	return c.submit(ctx, q.gpu)
}

func (q *HostQueue) follow(ctx context.Context, e Event) error {
	if err := e.queue.awaitSubmitted(ctx, e.tick); err != nil {
		return err
	}
	return q.gpu.Follow(ctx, e.queue.gpu, e.tick)
}

// end passes the turn on. It returns the next command if that is held.
func (q *HostQueue) end(tick roc.Tick) *heldCommand {
	q.gpu.EndCommand()
	if roc.Tick(q.enqueued.Load()) == tick && !q.watched.Load() {
		return nil
	}
	return q.handOver(tick)
}

func (q *HostQueue) handOver(tick roc.Tick) *heldCommand {
	q.mu.Lock()
	defer q.mu.Unlock()
	if submitted, ok := q.watchers[tick]; ok {
		close(submitted)
		delete(q.watchers, tick)
		q.watched.Store(len(q.watchers) > 0)
	}
	next := q.held[tick+1]
	delete(q.held, tick+1)
	return next
}

// hold leaves a command to a goroutine: a new one if its turn has come, and else
// the one that ends the command before it.
func (q *HostQueue) hold(tick roc.Tick, c *heldCommand) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.gpu.Submitted() == tick-1 {
		go q.drain(tick, c)
		return
	}
	if q.held == nil {
		q.held = make(map[roc.Tick]*heldCommand)
	}
	q.held[tick] = c
}

func (q *HostQueue) drain(tick roc.Tick, c *heldCommand) {
	ctx := context.Background()
	for ; c != nil; c, tick = q.end(tick), tick+1 {
		c.held = true
		err := q.run(ctx, tick, &c.Command, c.after)
		if err == nil && q.isWatched(tick) {
			// The watcher must not come to wait for the commands behind this one.
			err = q.gpu.Mark(ctx, nil)
		}
		if err != nil {
			q.gpu.Fail(tick, err)
		}
	}
}

func (q *HostQueue) isWatched(tick roc.Tick) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.watchers[tick] != nil
}

// awaitSubmitted blocks until a command has left the host.
func (q *HostQueue) awaitSubmitted(ctx context.Context, tick roc.Tick) error {
	if q.gpu.Submitted() >= tick {
		return nil
	}
	select {
	case <-q.watch(tick):
		return nil
	case <-q.agent.Done():
		return q.agent.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *HostQueue) watch(tick roc.Tick) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if submitted, ok := q.watchers[tick]; ok {
		return submitted
	}
	submitted := make(chan struct{})
	// Either end sees this flag, or the check after it sees the command ended.
	q.watched.Store(true)
	if q.gpu.Submitted() >= tick {
		q.watched.Store(len(q.watchers) > 0)
		close(submitted)
		return submitted
	}
	if q.watchers == nil {
		q.watchers = make(map[roc.Tick]chan struct{})
	}
	q.watchers[tick] = submitted
	return submitted
}

// Follows reports whether a command enqueued from now on is sure to start after
// e, because e is on this queue or this queue has waited for it.
func (q *HostQueue) Follows(e Event) bool {
	if e.queue == q || e.queue == nil {
		return true
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.followed[e.queue] >= e.tick
}

// unfollowed appends those events that still need a wait.
func (q *HostQueue) unfollowed(needed, events []Event) []Event {
	for _, e := range events {
		done := e.seenComplete() && (e.queue == nil || e.queue.device == q.device)
		if !done && !q.Follows(e) {
			needed = append(needed, e)
		}
	}
	return needed
}

func (q *HostQueue) noteFollowed(events []Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.followed == nil {
		q.followed = make(map[*HostQueue]roc.Tick)
	}
	for _, e := range events {
		q.followed[e.queue] = max(q.followed[e.queue], e.tick)
	}
	if len(q.followed) > q.pruneLength {
		maps.DeleteFunc(q.followed, func(other *HostQueue, _ roc.Tick) bool {
			return other.closed.Load() && other.Last().seenComplete()
		})
		q.pruneLength = 2*len(q.followed) + 16
	}
}
