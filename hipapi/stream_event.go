package hipapi

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi/graph"
	"github.com/rocgo/rocgo/hipapi/internal/fdshare"
	"github.com/rocgo/rocgo/roc"
)

// EventFlags changes the defaults of an event. The values are HIP's.
type EventFlags uint32

// The flags of [Device.NewEvent].
const (
	// EventBlockingSync makes [Event.Synchronize] park at once: see [WithSpin].
	EventBlockingSync EventFlags = 1
	// EventDisableTiming rules out [Event.Since]. Recording then sends no packet
	// where the stream already ends in a signal.
	EventDisableTiming EventFlags = 2
	// EventInterprocess allows [Event.IpcHandle], and needs EventDisableTiming. Such an event has a
	// page and a descriptor until it is destroyed.
	EventInterprocess EventFlags = 4
	// EventDisableSystemFence is for an event that only takes the time. Recording it leaves the GPU's caches
	// alone, so its completion does not show kernels' results to the CPU, and a stream that waits for
	// it may wait for later work too. With EventDisableTiming it has no effect.
	EventDisableSystemFence EventFlags = 0x20000000
)

// An Event marks a point in a stream, for the host or other streams to wait for.
// It holds nothing of the driver's, so there can be any number.
type Event struct {
	device    *Device
	flags     EventFlags
	shared    *sharedEvent // nil without EventInterprocess
	destroyed atomic.Bool

	mu   sync.Mutex
	last recording
}

// recording is what an event stands for. The zero value is complete.
type recording struct {
	event amd.Event
	queue *amd.HostQueue
	stamp *roc.Stamp
	// anchor has the event of a graph's node. Recorded during a capture, it stands for a point instead.
	anchor *amd.Anchor
	point  *graph.Point
	// number is that of a shared event's recording. If that is foreign, another process has made it.
	number  recordingNumber
	foreign bool
}

// reported notes that the program is told of a wait's result, and returns that.
func (r recording) reported(err error) error {
	if roc.IsFault(err) {
		r.queue.ReportFault()
	}
	return err
}

func (r recording) isLight() bool { return r.stamp != nil && r.stamp.Light }

func (r recording) query() (done bool, err error) {
	if r.isLight() {
		return r.event.Passed()
	}
	status, err := r.event.Query()
	return err == nil && status == amd.Complete, err
}

func (r recording) await(ctx context.Context) error {
	if r.isLight() {
		return r.event.AwaitPassing(ctx)
	}
	return r.event.Await(ctx)
}

// NewEvent returns an event that counts as complete until it is recorded. With
// flags of 0 it takes the time. The collector frees one that is never destroyed.
func (d *Device) NewEvent(flags EventFlags) (e *Event, err error) {
	err = d.call("NewEvent", func() error {
		if unknown := flags &^ (EventBlockingSync | EventDisableTiming | EventInterprocess | EventDisableSystemFence); unknown != 0 {
			return refuse(ErrInvalidValue, "unknown event flags %#x", uint32(unknown))
		}
		shared, err := d.sharedPartOf(flags)
		if err == nil {
			e = &Event{device: d, flags: flags, shared: shared}
		}
		return err
	})
	return e, err
}

func (d *Device) sharedPartOf(flags EventFlags) (*sharedEvent, error) {
	switch {
	case flags&EventInterprocess == 0:
		return nil, nil
	case flags&EventDisableTiming == 0:
		return nil, refuse(ErrInvalidValue, "EventInterprocess needs EventDisableTiming")
	}
	file, err := fdshare.NewPage()
	if err != nil {
		return nil, err
	}
	return d.openSharedEvent(file)
}

func (e *Event) check() error {
	switch {
	case e == nil || e.device == nil:
		return refuse(ErrInvalidHandle, "the event is nil")
	case e.destroyed.Load():
		return refuse(ErrContextIsDestroyed, "the event has been destroyed")
	}
	return nil
}

func (e *Event) load() (recording, error) {
	if err := e.check(); err != nil {
		return recording{}, err
	}
	e.mu.Lock()
	r := e.last
	e.mu.Unlock()
	if e.shared != nil && r.point == nil {
		if latest := e.shared.latest(); latest != r.number {
			return recording{number: latest, foreign: true}, nil
		}
	}
	if r.anchor != nil {
		r.event = r.anchor.Event(r.queue)
	}
	return r, nil
}

// loadReal is load for those who cannot use a captured event.
func (e *Event) loadReal() (recording, error) {
	r, err := e.load()
	if r.point != nil {
		err = refuse(ErrCapturedEvent, "the event was last recorded in a capture, so it stands for no real work")
	}
	return r, err
}

func (e *Event) store(r recording) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.last = r
}

// call leaves a fault to the recording: one that was complete before it stays so.
func (e *Event) call(op string, body func() error) error {
	if e == nil {
		return (*Device)(nil).call(op, nil)
	}
	return e.device.callDespiteFault(op, body)
}

// Destroy gives up the event, without waiting. Waits already enqueued still hold.
func (e *Event) Destroy() error {
	return e.call("Event.Destroy", func() error {
		if err := e.check(); err != nil {
			return err
		}
		// What it stands for stays, for a wait that is just starting.
		if wasDestroyed := e.destroyed.Swap(true); wasDestroyed || e.shared == nil {
			return nil
		}
		return e.shared.destroy(&e.device.runtime.sharedEvents)
	})
}

// checkRecordable refuses an event that the device's streams cannot record.
func (d *Device) checkRecordable(e *Event) error {
	if err := e.check(); err != nil {
		return err
	}
	if e.device != d {
		return refuse(ErrInvalidHandle, "the event belongs to another device")
	}
	return nil
}

// checkWaitable refuses an event that the device's streams cannot wait for.
func (d *Device) checkWaitable(e *Event) error {
	err := e.check()
	if err == nil && e.device.runtime != d.runtime {
		err = refuse(ErrInvalidHandle, "the event belongs to another runtime")
	}
	return err
}

// Record makes the event stand for the work enqueued so far on a stream of its
// device. Waits for an earlier recording are not affected.
func (e *Event) Record(s *Stream) error {
	return s.call("Event.Record", func() error {
		if err := s.device.checkRecordable(e); err != nil {
			return err
		}
		if !s.capture.InCapture() {
			return e.record(s)
		}
		point, err := s.captures().Record(&s.capture)
		if err == nil {
			e.store(recording{point: point})
		}
		return err
	})
}

func (e *Event) record(s *Stream) error {
	r := recording{queue: s.queue}
	if e.flags&EventDisableTiming == 0 {
		r.stamp = s.newStamp()
		r.stamp.Light = e.flags&EventDisableSystemFence != 0
	}
	err := s.checkOrder()
	if err == nil && e.shared != nil {
		r.number, err = e.shared.record(s)
	}
	if err != nil {
		return err
	}
	if r.event, err = s.queue.EnqueueShared(context.Background(), new(amd.Marker(r.stamp))); err == nil {
		e.store(r)
	}
	return err
}

// A stampBatch spares most recordings a call of Go's allocator.
type stampBatch struct {
	used   atomic.Int64
	stamps [15]roc.Stamp
}

func (s *Stream) newStamp() *roc.Stamp {
	for {
		if batch := s.stamps.Load(); batch != nil {
			if used := int(batch.used.Add(1)); used <= len(batch.stamps) {
				return &batch.stamps[used-1]
			}
		}
		s.stamps.Store(new(stampBatch))
	}
}

// WaitEvent holds the stream's later work until the event's present recording is
// complete. The event may be of any device of the runtime. The host does not wait.
func (s *Stream) WaitEvent(e *Event) error {
	return s.call("WaitEvent", func() error {
		if err := s.device.checkWaitable(e); err != nil {
			return err
		}
		r, err := e.load()
		switch {
		case err != nil:
		case r.point != nil:
			err = s.captures().Wait(&s.capture, r.point)
		case s.capture.InCapture() && (r.foreign || !r.event.IsZero()):
			err = s.captures().RefuseOutsideWait(&s.capture)
		case r.foreign:
			err = e.shared.holdUntil(s, r.number)
		case !s.capture.InCapture():
			_, err = s.join(r.event)
		}
		return err
	})
}

// RecordExternal is like [Event.Record], but in a capture it adds an [EventRecordNode], so that each
// launch records the event for work outside the graph.
func (e *Event) RecordExternal(s *Stream) error {
	if s.check() != nil || !s.capture.InCapture() {
		return e.Record(s)
	}
	return s.captureNode("Event.RecordExternal", EventRecordNode(e))
}

// WaitExternal is like [Stream.WaitEvent], but in a capture it adds an [EventWaitNode].
func (s *Stream) WaitExternal(e *Event) error {
	if s.check() != nil || !s.capture.InCapture() {
		return s.WaitEvent(e)
	}
	return s.captureNode("WaitExternal", EventWaitNode(e))
}

func (s *Stream) captureNode(op string, params NodeParams) error {
	return s.call(op, func() error {
		w, err := params.work(s.device)
		if err != nil {
			return err
		}
		return s.captureWork(w)
	})
}

// Query reports whether the event is complete.
func (e *Event) Query() (done bool, err error) {
	err = e.call("Event.Query", func() error {
		r, err := e.loadReal()
		if err != nil {
			return err
		}
		if r.foreign {
			done = e.shared.isComplete(r.number)
			e.device.runtime.platform.NoteForeignWrites()
			return nil
		}
		done, err = r.query()
		return r.reported(err)
	})
	return done, err
}

// Synchronize blocks until the event is complete. It heeds ctx as
// [Stream.Synchronize] does.
func (e *Event) Synchronize(ctx context.Context) error {
	return e.call("Event.Synchronize", func() error {
		r, err := e.loadReal()
		if err != nil {
			return err
		}
		if r.foreign {
			return e.shared.await(ctx, e.device.runtime, r.number)
		}
		if e.flags&EventBlockingSync != 0 {
			ctx = WithSpin(ctx, 0)
		}
		return e.device.synchronized(r.reported(r.await(ctx)))
	})
}

// Since returns the time from another event of the device to this one, by the
// GPU's clock. Both must be complete, or the error is [ErrNotReady].
func (e *Event) Since(start *Event) (elapsed time.Duration, err error) {
	err = e.call("Event.Since", func() error {
		if err := e.device.checkRecordable(start); err != nil {
			return err
		}
		var stamps [2]*roc.Stamp
		for i, event := range []*Event{start, e} {
			var err error
			if stamps[i], err = event.completedStamp(); err != nil {
				return err
			}
		}
		var err error
		elapsed, err = e.device.gpu.Elapsed(stamps[0], stamps[1])
		return err
	})
	return elapsed, err
}

func (e *Event) completedStamp() (*roc.Stamp, error) {
	r, err := e.loadReal()
	if err != nil {
		return nil, err
	}
	if r.stamp == nil {
		return nil, refuse(ErrInvalidHandle, "an event was never recorded, or has timing disabled")
	}
	done, err := r.query()
	if err == nil && !done {
		err = refuse(ErrNotReady, "an event is not complete yet")
	}
	return r.stamp, err
}

// eventOfNode is an event as a graph sees it.
type eventOfNode Event

func (e *eventOfNode) Recording() (amd.Event, error) {
	r, err := (*Event)(e).loadReal()
	return r.event, err
}

func (e *eventOfNode) NewStamp() (*roc.Stamp, error) {
	if err := (*Event)(e).check(); err != nil || e.flags&EventDisableTiming != 0 {
		return nil, err
	}
	return new(roc.Stamp), nil
}

func (e *eventOfNode) SetRecording(q *amd.HostQueue, a *amd.Anchor) {
	(*Event)(e).store(recording{queue: q, stamp: a.Stamp, anchor: a})
}
