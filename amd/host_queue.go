package amd

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/rocgo/rocgo/roc"
	"github.com/rocgo/rocgo/roc/timeline"
)

// ErrQueueClosed is the error of a command enqueued after [HostQueue.Close].
var ErrQueueClosed = timeline.ErrClosed

// A HostQueue runs commands in the order in which they were enqueued. Its methods
// are safe for concurrent use.
//
// A command that fails after it has been enqueued takes the later ones with it, and all that
// wait for their events. The queue starts afresh once a Finish has reported the failure.
type HostQueue struct {
	device   *Device
	gpu      *roc.VirtualGPU
	timeline *timeline.Timeline
	lane     int                        // 0 unless it serves another queue
	sides    atomic.Pointer[sideQueues] // nil until it needs any
}

func newHostQueue(d *Device, gpu *roc.VirtualGPU, lane int) *HostQueue {
	return &HostQueue{device: d, gpu: gpu, timeline: gpu.Timeline(), lane: lane}
}

// NewQueue adds a queue to the group. It takes a hardware queue only once it
// has work for one.
func (g *QueueGroup) NewQueue(config roc.QueueConfig) (*HostQueue, error) {
	gpu, err := g.device.gpu.NewVirtualGPU(config, &g.timelines)
	if err != nil {
		return nil, err
	}
	return newHostQueue(g.device, gpu, 0), nil
}

// Name returns the queue's label, and a number that no other queue of the context has.
func (q *HostQueue) Name() timeline.Name { return q.timeline.Name() }

// SetLabel names the queue in failures, faults and activities.
func (q *HostQueue) SetLabel(label string) { q.timeline.SetLabel(label) }

// Last returns the event of the last command enqueued so far.
func (q *HostQueue) Last() Event { return q.timeline.Last() }

// Predecessors appends the events that the order of a group with a leader makes the next command wait for.
func (q *HostQueue) Predecessors(events []Event) []Event { return q.timeline.Predecessors(events) }

// Close refuses further commands. It does not wait: those enqueued still run.
func (q *HostQueue) Close() error { return q.gpu.Close(q.closeSides) }

// Enqueue adds a command that starts when the queue's earlier commands and the
// events in after are complete. It blocks only while a ring or the host's backlog
// is full, or for a command that says so; ending ctx then drops the command.
//
// The error of a command that had to be held comes from its event.
func (q *HostQueue) Enqueue(ctx context.Context, c Command, after ...Event) (Event, error) {
	return q.EnqueueShared(ctx, &c, after...)
}

// EnqueueShared is [HostQueue.Enqueue] without the copy of the command, which it may change.
func (q *HostQueue) EnqueueShared(ctx context.Context, c *Command, after ...Event) (Event, error) {
	// A mapping must be able to end after a fault.
	if err := q.device.gpu.Err(); err != nil && c.kind != kindAbandon {
		return Event{}, err
	}
	if c.blocksCaller() {
		return q.runInTurn(ctx, c, after)
	}
	event, hasTurn, err := q.timeline.Begin(ctx, after)
	if err != nil {
		return Event{}, err
	}
	return event, q.submitOrHold(ctx, c, event, hasTurn)
}

// submitOrHold ends what [timeline.Timeline.Begin] has begun.
func (q *HostQueue) submitOrHold(ctx context.Context, c *Command, event Event, hasTurn bool) error {
	if hasTurn && event.Err() == nil && !c.needsHost(q.device) {
		if err := q.submit(ctx, c); err == nil || !errors.Is(err, roc.ErrMustWait) {
			q.timeline.End()
			return err
		}
	}
	q.timeline.Hold(event, &heldCommand{c.Clone(), q})
	return nil
}

// writeAhead is for the command that has the turn, which it ends unless it reports false.
func (q *HostQueue) writeAhead(ctx context.Context, c *Command, event Event) (bool, error) {
	if !c.ahead || c.kind != kindWrite || c.dst.Memory().Region().IsHost() || q.timeline.IsIdle() {
		return false, nil
	}
	src := c.hostSrc
	if c.shape != nil {
		size, _ := c.shape.Footprint(c.shape.Src)
		src = src[:min(size, uint64(len(src)))]
	}
	snapshot := q.gpu.NewSnapshot(src)
	if snapshot == nil {
		return false, nil
	}
	err := q.submitOrHold(ctx, &Command{kind: kindCopy, dst: c.dst, src: snapshot.Span(), shape: c.shape}, event, true)
	if !event.Notify(snapshot.Release) {
		snapshot.Release()
	}
	return true, err
}

// runInTurn submits a command from the caller's goroutine, however long that takes.
func (q *HostQueue) runInTurn(ctx context.Context, c *Command, after []Event) (Event, error) {
	event, err := q.timeline.Acquire(ctx, after...)
	if err == nil {
		if event.Err() == nil {
			if ended, err := q.writeAhead(ctx, c, event); ended {
				return event, err
			}
			err = q.submit(ctx, c)
		}
		q.timeline.End()
	}
	if err != nil && event.Err() == nil {
		return event, err
	}
	return event, event.Finish(ctx)
}

// Run enqueues a command and finishes its event. If ctx ends before the work ahead of the
// command does, nothing has changed.
func (q *HostQueue) Run(ctx context.Context, c Command, after ...Event) error {
	if err := q.awaitIdle(ctx, after...); err != nil {
		return err
	}
	event, err := q.Enqueue(ctx, c, after...)
	if err != nil || c.blocksCaller() {
		return err
	}
	return q.device.checked(event.Finish(ctx))
}

// awaitIdle waits on the host for what a new command would wait for, if ctx can end.
func (q *HostQueue) awaitIdle(ctx context.Context, after ...Event) error {
	if ctx.Done() == nil {
		return nil
	}
	var space [8]Event
	ahead := q.Predecessors(append(append(space[:0], q.Last()), after...))
	if err := timeline.AwaitAll(ctx, ahead, Event.AwaitGPU); err != nil {
		return err
	}
	return ctx.Err()
}

// Finish is [timeline.Event.Finish] for the last command, and also fails if the device has.
func (q *HostQueue) Finish(ctx context.Context) error { return q.device.checked(q.Last().Finish(ctx)) }

// Query reports whether all commands are complete, and the failure that Finish would report.
func (q *HostQueue) Query() (done bool, err error) {
	status, err := q.Last().Query()
	if status == Complete {
		err = q.timeline.Unreported()
	}
	return status == Complete && err == nil, err
}

// ReportFault counts the queue's commands so far as reported, if the device has faulted. It is
// for a caller who tells the program of the fault, which the queue then does not repeat after a Reset.
func (q *HostQueue) ReportFault() {
	last := q.Last()
	if q.device.gpu.Err() != nil {
		_ = last.Report()
	}
}

// Join makes later commands wait for events, and returns an event that those and
// the queue's earlier commands all precede. Where they already do, it adds nothing.
func (q *HostQueue) Join(ctx context.Context, events ...Event) (Event, error) {
	if err := q.device.context.Err(); err != nil {
		return Event{}, err
	}
	return q.timeline.Join(ctx, events...)
}

func (q *HostQueue) submit(ctx context.Context, c *Command) error {
	if log := q.device.context.activity; log != nil {
		return log.measure(ctx, q, c)
	}
	return c.submit(ctx, q)
}

// A heldCommand is submitted by a goroutine of the timeline's.
type heldCommand struct {
	command Command
	queue   *HostQueue
}

func (h *heldCommand) Submit() error {
	h.command.held = true
	err := h.queue.submit(context.Background(), &h.command)
	if err != nil {
		return fmt.Errorf("%s on %v: %w", h.command.describe(), h.queue.Name(), err)
	}
	return nil
}

func (h *heldCommand) Skip() {
	if kind := h.command.kind; kind == kindUnmap || kind == kindAbandon {
		_ = h.command.mapping.Abandon() // the command's failure is the news
	}
}
