package amd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rocgo/rocgo/roc"
)

// A Mapping is the CPU's view of a range of an object's copy on one device, as
// [roc.Mapping] describes it. Mappings may nest and overlap. While one is open,
// commands may not write its range, nor read it if it is for writing.
type Mapping struct {
	owner   *owner
	extent  extent
	device  *Device
	mapping *roc.Mapping
	ended   bool // guarded like the owner
}

// Bytes returns the mapped bytes. They are good from when the map is complete, and
// the slice dies when the unmap is enqueued.
func (m *Mapping) Bytes() []byte { return m.mapping.Bytes() }

// Direct reports whether the bytes are the device's memory itself.
func (m *Mapping) Direct() bool { return m.mapping.Direct() }

// EnqueueMap maps size bytes of an object from offset on, once the event is complete.
func (q *HostQueue) EnqueueMap(ctx context.Context, m *Memory, offset, size uint64, access roc.Access, after ...Event) (mapping *Mapping, event Event, err error) {
	err = q.withObject(ctx, m, func() (err error) {
		mapping, event, err = q.mapObject(ctx, m, offset, size, access, after)
		return err
	})
	return mapping, event, err
}

func (q *HostQueue) mapObject(ctx context.Context, m *Memory, offset, size uint64, access roc.Access, after []Event) (*Mapping, Event, error) {
	part, err := m.part(offset, size)
	if err != nil {
		return nil, Event{}, err
	}
	span, err := m.spanOn(ctx, q.device, part)
	if err != nil {
		return nil, Event{}, err
	}
	view, err := span.Map(access)
	if err != nil {
		return nil, Event{}, err
	}
	if _, err = q.Join(ctx, after...); err == nil && access != roc.AccessWriteInvalidate {
		err = m.refresh(ctx, q, part, q.device)
	}
	if err == nil {
		err = m.enqueue(ctx, q, Command{kind: kindFetch, mapping: view}, m.needed(part, access))
	}
	if err != nil {
		return nil, Event{}, errors.Join(err, view.Abandon())
	}
	m.maps++
	return &Mapping{owner: m.owner, extent: part, device: q.device, mapping: view}, m.last, nil
}

// EnqueueUnmap ends a mapping on a queue of its device. Only a mapping for writing
// is written back, and makes that device the last writer of its range. On a device that has
// faulted the mapping ends all the same, and the error is that its bytes are not written back.
func (q *HostQueue) EnqueueUnmap(ctx context.Context, m *Mapping, after ...Event) (Event, error) {
	if m == nil || m.device != q.device {
		return Event{}, fmt.Errorf("the mapping is nil, or %w", roc.ErrOtherDevice)
	}
	return q.unmap(ctx, m, true, after)
}

func (q *HostQueue) unmap(ctx context.Context, m *Mapping, writeBack bool, after []Event) (event Event, err error) {
	err = q.device.context.withObjects(ctx, func() (err error) {
		event, err = q.unmapObject(ctx, m, writeBack, after)
		return err
	})
	return event, err
}

func (q *HostQueue) unmapObject(ctx context.Context, m *Mapping, writeBack bool, after []Event) (Event, error) {
	if m.ended {
		return Event{}, roc.ErrUnmapped
	}
	if _, err := q.Join(ctx, after...); err != nil {
		return Event{}, err
	}
	o, access, fault := m.owner, m.mapping.Access(), q.device.gpu.Err()
	writeBack = writeBack && access != roc.AccessRead
	if writeBack && fault == nil {
		if err := o.change(ctx, q, Command{kind: kindUnmap, mapping: m.mapping}, o.needed(m.extent, access)); err != nil {
			return Event{}, err
		}
		o.history.write(m.extent, m.device)
	} else if err := o.enqueue(ctx, q, Command{kind: kindAbandon, mapping: m.mapping}, Event{}); err != nil {
		return Event{}, err
	}
	o.maps--
	m.ended = true
	if writeBack {
		return o.last, fault
	}
	return o.last, nil
}

// Map is [HostQueue.EnqueueMap] with a wait for its event. After an error nothing
// is mapped.
func (q *HostQueue) Map(ctx context.Context, m *Memory, offset, size uint64, access roc.Access) (*Mapping, error) {
	if err := q.awaitObject(ctx, m); err != nil {
		return nil, err
	}
	mapping, event, err := q.EnqueueMap(ctx, m, offset, size, access)
	if err != nil {
		return nil, err
	}
	if err := event.Finish(ctx); err != nil {
		// The fetch may still be running, so the mapping ends in the queue's order.
		undo(func(ctx context.Context) { _, _ = q.unmap(ctx, mapping, false, nil) })
		return nil, err
	}
	return mapping, nil
}

// awaitObject is [HostQueue.awaitIdle] for a command that names an object.
func (q *HostQueue) awaitObject(ctx context.Context, m *Memory) error {
	var last Event
	err := q.withObject(ctx, m, func() error {
		last = m.last
		return nil
	})
	if err != nil {
		return err
	}
	return q.awaitIdle(ctx, last)
}

// Unmap is [HostQueue.EnqueueUnmap] with a wait for its event.
func (q *HostQueue) Unmap(ctx context.Context, m *Mapping) error {
	event, err := q.EnqueueUnmap(ctx, m)
	if err != nil {
		return err
	}
	return event.Finish(ctx)
}

// undoPatience is how long a call whose context has ended waits to take back what it has begun.
const undoPatience = 20 * time.Millisecond

// undo runs on after it returns, if a full queue holds it up.
func undo(takeBack func(context.Context)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		takeBack(context.Background())
	}()
	select {
	case <-done:
	case <-time.After(undoPatience):
	}
}
