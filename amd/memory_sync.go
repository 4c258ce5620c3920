package amd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rocgo/rocgo/roc"
)

// SyncFlags narrows what a sync covers. By default that is the whole object that
// a sub-buffer belongs to.
type SyncFlags uint8

// The flags of a sync.
const (
	// SkipParent leaves out what lies outside a sub-buffer.
	SkipParent SyncFlags = 1 << iota
	// SkipViews leaves out the ranges of the object's own sub-buffers.
	SkipViews
)

// covered returns the ranges that a sync of m covers.
func (m *Memory) covered(flags SyncFlags) (ranges []extent) {
	rest := m.whole
	if flags&SkipParent != 0 {
		rest = m.extent
	}
	if flags&SkipViews != 0 {
		for _, view := range slices.SortedFunc(maps.Keys(m.views), func(a, b *Memory) int { return cmp.Compare(a.start, b.start) }) {
			if view.start > rest.start {
				ranges = append(ranges, extent{rest.start, view.start})
			}
			rest.start = max(rest.start, view.end)
		}
	}
	if rest.start < rest.end {
		ranges = append(ranges, rest)
	}
	return ranges
}

// needed returns the command whose failure an access to a range inherits, or the zero event.
func (o *owner) needed(e extent, access roc.Access) Event {
	if access == roc.AccessWriteInvalidate && e == o.whole {
		return Event{}
	}
	return o.contents
}

// enqueue adds a command that names the object, and that never blocks.
func (o *owner) enqueue(ctx context.Context, q *HostQueue, c Command, needed Event) error {
	c.recorded = true
	event, err := q.Enqueue(ctx, c, o.last.OrderOnly(), needed)
	if err == nil {
		o.last = event
	}
	return err
}

// change is enqueue for a command that changes a copy.
func (o *owner) change(ctx context.Context, q *HostQueue, c Command, needed Event) error {
	err := o.enqueue(ctx, q, c, needed)
	if err == nil {
		o.contents = o.last
	}
	return err
}

// move enqueues a copy between a device's memory and the host copy.
func (o *owner) move(ctx context.Context, q *HostQueue, d *Device, e extent, toHost bool) error {
	if err := o.prepareHost(ctx, q.device, toHost); err != nil {
		return err
	}
	span, err := o.spanOn(ctx, d, e)
	if err != nil {
		return err
	}
	if o.host.pinned == nil {
		// Only read-only memory is unpinned, and that is never the destination.
		return o.change(ctx, q, Write(span, o.host.bytes[e.start:e.end]), o.contents)
	}
	host, err := o.host.pinned.Span().Slice(e.start, e.size())
	if err != nil {
		return err
	}
	if toHost {
		return o.change(ctx, q, Copy(host, span), o.contents)
	}
	return o.change(ctx, q, Copy(span, host), o.contents)
}

// refresh enqueues what it takes for a place to have a range: q's device, or nil.
func (o *owner) refresh(ctx context.Context, q *HostQueue, e extent, place *Device) error {
	if o.unified() {
		return nil
	}
	writeBack := func(e extent) error {
		return o.history.refresh(e, nil, true, func(e extent, writer *Device) error { return o.move(ctx, q, writer, e, true) })
	}
	if place == nil {
		return writeBack(e)
	}
	return o.history.refresh(e, place, false, func(e extent, _ *Device) error {
		if err := writeBack(e); err != nil {
			return err
		}
		return o.move(ctx, q, place, e, false)
	})
}

// SyncFromHost enqueues what it takes for the queue's device to have the object's
// latest bytes, which includes writing back those of other devices.
func (q *HostQueue) SyncFromHost(ctx context.Context, m *Memory, flags SyncFlags) (Event, error) {
	return q.sync(ctx, m, flags, q.device)
}

// SyncToHost enqueues what it takes for the host copy to have the latest bytes.
func (q *HostQueue) SyncToHost(ctx context.Context, m *Memory, flags SyncFlags) (Event, error) {
	return q.sync(ctx, m, flags, nil)
}

func (q *HostQueue) sync(ctx context.Context, m *Memory, flags SyncFlags, place *Device) (event Event, err error) {
	err = q.withObject(ctx, m, func() error {
		for _, e := range m.covered(flags) {
			if err := m.refresh(ctx, q, e, place); err != nil {
				return err
			}
		}
		event, err = q.Join(ctx, m.last.OrderOnly(), m.contents)
		return err
	})
	return event, err
}

func (q *HostQueue) checkObject(m *Memory) error {
	switch {
	case m == nil || m.context != q.device.context:
		return fmt.Errorf("the object is nil, or %w", roc.ErrOtherDevice)
	case m.freed:
		return roc.ErrFreed
	}
	return nil
}

func (q *HostQueue) withObject(ctx context.Context, m *Memory, body func() error) error {
	return q.device.context.withObjects(ctx, func() error {
		if err := q.checkObject(m); err != nil {
			return err
		}
		return body()
	})
}

// HostBytes waits for the object's commands and returns its host copy, current
// unless access invalidates it. With a writing access the host becomes the last
// writer. The caller may use the slice until it next names the object in a command.
func (q *HostQueue) HostBytes(ctx context.Context, m *Memory, access roc.Access) (bytes []byte, err error) {
	var last, needed Event
	err = q.withObject(ctx, m, func() error {
		if err := m.prepareHost(ctx, q.device, access != roc.AccessRead); err != nil {
			return err
		}
		if access != roc.AccessWriteInvalidate {
			if err := m.refresh(ctx, q, m.extent, nil); err != nil {
				return err
			}
		}
		last, needed = m.last, m.needed(m.extent, access)
		bytes = m.host.bytes[m.start:m.end:m.end]
		return nil
	})
	if err == nil {
		err = last.OrderOnly().Await(ctx)
	}
	if err == nil {
		err = needed.Await(ctx)
	}
	if err == nil {
		err = q.withObject(ctx, m, func() error {
			if access != roc.AccessRead {
				m.history.write(m.extent, nil)
				m.contents = m.needed(m.extent, access)
			}
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	return bytes, nil
}

// A Use says what a command does with an object. For a part, name a sub-buffer.
type Use struct {
	Memory *Memory
	Access roc.Access
}

// EnqueueUsing is like [HostQueue.Enqueue] for a command that reaches objects
// through [Memory.On]. It first brings them up to date on the queue's device. It
// does not wait for a read or write, whose slice is in use until the event is complete.
func (q *HostQueue) EnqueueUsing(ctx context.Context, c Command, uses []Use, after ...Event) (event Event, err error) {
	err = q.device.context.withObjects(ctx, func() (err error) {
		event, err = q.enqueueUsing(ctx, c, uses, after)
		return err
	})
	return event, err
}

func (q *HostQueue) enqueueUsing(ctx context.Context, c Command, uses []Use, after []Event) (event Event, err error) {
	after = slices.Clone(after)
	for _, use := range uses {
		if err := q.checkObject(use.Memory); err != nil {
			return Event{}, err
		}
		if use.Access != roc.AccessWriteInvalidate {
			if err := use.Memory.refresh(ctx, q, use.Memory.extent, q.device); err != nil {
				return Event{}, err
			}
		}
		after = append(after, use.Memory.last.OrderOnly(), use.Memory.needed(use.Memory.extent, use.Access))
	}
	c = c.Clone()
	c.recorded = true
	if event, err = q.Enqueue(ctx, c, after...); err != nil {
		return Event{}, err
	}
	for _, use := range uses {
		use.Memory.last = event
		if use.Access != roc.AccessRead {
			use.Memory.contents = event
			use.Memory.history.write(use.Memory.extent, q.device)
		}
	}
	return event, nil
}
