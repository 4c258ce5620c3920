package hip

import (
	"cmp"
	"math/bits"
	"time"

	"github.com/rocgo/rocgo/hipapi"
)

var (
	events = table[hipapi.Event]{ifNull: errInvalidHandle, ifUnknown: hipapi.ErrContextIsDestroyed}
	// eventHandles has those that nodes have been given.
	eventHandles reverseTable[hipapi.Event]
)

// eventFences has the three flags that ask for less than a release to the whole
// system, or for just that. An event can have one. As in AMD's library, only the first has an effect.
const eventFences = 0xe0000000

// eventExternal makes a recording or a wait in a capture a node of its own.
const eventExternal = 1

func (t *thread) hipEventCreate(out *handle) error { return t.hipEventCreateWithFlags(out, 0) }

func (t *thread) hipEventCreateWithFlags(out *handle, flags uint32) error {
	if bits.OnesCount32(flags&eventFences) > 1 {
		return errInvalidValue
	}
	e, err := t.device().NewEvent(hipapi.EventFlags(flags&^eventFences) | hipapi.EventFlags(flags)&hipapi.EventDisableSystemFence)
	if err == nil {
		*out = events.add(e)
	}
	return err
}

func (*thread) hipEventDestroy(h handle) error {
	e, err := events.take(h)
	if err != nil {
		return err
	}
	eventHandles.drop(e)
	return e.Destroy()
}

func (t *thread) hipEventRecord(event, h handle) error {
	return events.with(event, func(e *hipapi.Event) error {
		return t.on(h, func(s *stream) error { return e.Record(s.Stream) })
	})
}

func (t *thread) hipEventRecordWithFlags(event, h handle, flags uint32) error {
	if flags == 0 {
		return t.hipEventRecord(event, h)
	}
	e, err := eventOfNode(event)
	if err != nil || flags != eventExternal {
		return cmp.Or(err, error(errInvalidValue))
	}
	return t.on(h, func(s *stream) error { return e.RecordExternal(s.Stream) })
}

func (t *thread) hipStreamWaitEvent(h, event handle, flags uint32) error {
	return events.with(event, func(e *hipapi.Event) error {
		switch {
		case flags == 0:
			return t.onValid(h, func(s *stream) error { return s.WaitEvent(e) })
		case flags != eventExternal:
			return errInvalidValue
		}
		eventHandles.set(e, event)
		return t.onValid(h, func(s *stream) error {
			if !t.is7() && !s.isCaptured() {
				return errInvalidValue
			}
			return s.WaitExternal(e)
		})
	})
}

func (*thread) hipEventQuery(h handle) error {
	return events.with(h, func(e *hipapi.Event) error { return ready(e.Query()) })
}

func (t *thread) hipEventSynchronize(h handle) error {
	return events.with(h, func(e *hipapi.Event) error { return e.Synchronize(t.device().waits()) })
}

func (*thread) hipEventElapsedTime(milliseconds *float32, start, stop handle) error {
	from, err := events.get(start)
	if err != nil {
		return err
	}
	return events.with(stop, func(to *hipapi.Event) error {
		elapsed, err := to.Since(from)
		if err == nil {
			*milliseconds = float32(float64(elapsed) / float64(time.Millisecond))
		}
		return err
	})
}
