package amd

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc"
	"github.com/rocgo/rocgo/roc/timeline"
)

// An Activity is the time that a GPU spent on one command, on the host's clock.
type Activity struct {
	// Name is a kernel's name or the kind of command.
	Name   string
	Device int
	Queue  timeline.Name
	// Lane tells apart the branches of a command buffer that run at once.
	Lane       int
	Start, End time.Time
	// Dst and Src are the labels of the memory that a copy or a fill uses, if it has any.
	Dst, Src string
	// Counts is what the driver has counted of the command's kernels, if it counts.
	Counts map[string]uint64
}

// activityLog keeps measured commands until their timestamps are in.
type activityLog struct {
	observe func(Activity)
	labelOf func(kfd.Addr) string // may be nil

	mu      sync.Mutex
	pending []*measurement
	flushAt int
}

type measurement struct {
	activity   Activity
	queue      *HostQueue
	event      Event
	start, end roc.Stamp
}

// measure submits a command between two timestamps.
func (l *activityLog) measure(ctx context.Context, q *HostQueue, c *Command) error {
	if c.Name() == "" || c.kind == kindSegment && (c.segment.mode == AsCommands || len(c.segment.commands) == 0) {
		return c.submit(ctx, q)
	}
	m := &measurement{queue: q, event: q.timeline.Current()}
	m.activity = Activity{Name: c.Name(), Device: q.device.index, Queue: q.Name(), Lane: q.lane, Dst: l.label(c.dst), Src: l.label(c.src)}
	if err := q.gpu.Mark(ctx, &m.start); err != nil {
		return err
	}
	if err := c.submit(ctx, q); err != nil {
		return err
	}
	if q.gpu.Mark(ctx, &m.end) != nil {
		return nil //nolint:nilerr // The command is on its way, and only goes unmeasured.
	}
	_ = q.timeline.Unlocked(func() error { // a failure meanwhile is the event's to report
		l.add(m)
		return nil
	})
	return nil
}

func (l *activityLog) label(s roc.Span) string {
	if l.labelOf == nil || s.Memory() == nil {
		return ""
	}
	return l.labelOf(s.Addr())
}

func (l *activityLog) add(m *measurement) {
	l.mu.Lock()
	l.pending = append(l.pending, m)
	due := len(l.pending) > l.flushAt
	l.mu.Unlock()
	if due {
		l.flush()
	}
}

// flush reports what has completed.
func (l *activityLog) flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = slices.DeleteFunc(l.pending, func(m *measurement) bool {
		if !m.event.Poll() {
			return false
		}
		if m.event.Err() == nil && m.setTimes() == nil {
			if c := m.event.Command(); c.Stream != nil {
				m.activity.Counts = c.Stream.Counts(c.Number)
			}
			l.observe(m.activity)
		}
		return true
	})
	l.flushAt = 2*len(l.pending) + 64
}

func (m *measurement) setTimes() error {
	agent := m.queue.device.agent()
	start, err := agent.Time(m.start.Time)
	if err != nil {
		return err
	}
	elapsed, err := agent.Elapsed(m.start.Time, m.end.Time)
	m.activity.Start, m.activity.End = start, start.Add(elapsed)
	return err
}
