package hipapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi/graph"
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

// A Stream runs work in the order in which it was enqueued. Streams are cheap:
// any number share a device's few hardware queues, which are made on first use.
//
// Enqueueing normally returns at once. It blocks while thousands of earlier
// launches fill the hardware queue, or 65536 commands wait behind a host function
// or a value.
//
// If work fails after it has been enqueued, the stream's later work does not run, nor does
// work that waits for it. Each such stream returns the error from its next synchronisation or
// blocking copy, once, and then starts afresh. An event keeps the error of its recording.
type Stream struct {
	device    *Device
	queue     *amd.HostQueue
	priority  Priority
	destroyed atomic.Bool
	capture   graph.Stream
	stamps    atomic.Pointer[stampBatch]
}

// A Priority ranks a stream's kernels. As in HIP, a lower number is more urgent.
type Priority int

// The priorities.
const (
	PriorityHigh   Priority = -1
	PriorityNormal Priority = 0
	PriorityLow    Priority = 1
)

// A StreamOption changes a default of [Device.NewStream].
type StreamOption func(*streamOptions)

type streamOptions struct {
	nonBlocking bool
	priority    Priority
	cuMask      []uint32
	label       string
}

// NonBlocking frees a stream from the order of the null stream.
func NonBlocking() StreamOption { return func(o *streamOptions) { o.nonBlocking = true } }

// WithPriority sets a stream's priority, clamped to the range that there is. The
// default is [PriorityNormal].
func WithPriority(p Priority) StreamOption {
	return func(o *streamOptions) { o.priority = min(max(p, PriorityHigh), PriorityLow) }
}

// WithCUMask confines a stream's kernels to the compute units whose bits are set,
// 32 to a word. From gfx10 on they go in pairs. Each distinct mask takes hardware
// queues of its own. The default is all units.
func WithCUMask(mask []uint32) StreamOption {
	return func(o *streamOptions) { o.cuMask = append([]uint32{}, mask...) }
}

// NewStream returns a stream, by default a blocking one: see [Device.NullStream].
// It lives until [Stream.Destroy] or [Runtime.Close].
func (d *Device) NewStream(opts ...StreamOption) (s *Stream, err error) {
	err = d.call("NewStream", func() error {
		var o streamOptions
		for _, apply := range opts {
			if apply != nil {
				apply(&o)
			}
		}
		if err := checkLabel(o.label); err != nil {
			return err
		}
		group := d.blocking
		if o.nonBlocking {
			group = d.others
		}
		queue, err := group.NewQueue(roc.QueueConfig{Priority: hsa.Priority(-o.priority), CUMask: o.cuMask})
		if err != nil {
			return err
		}
		if o.label != "" {
			queue.SetLabel(o.label)
		}
		s = &Stream{device: d, queue: queue, priority: o.priority, capture: graph.Stream{Device: d.inGraphs, Blocking: !o.nonBlocking}}
		return nil
	})
	return s, err
}

// NullStream returns the stream of the device's own calls, such as
// [Device.Memcpy]. Its work waits for all earlier work of the device's blocking
// streams, and their later work waits for it.
func (d *Device) NullStream() *Stream {
	if d == nil {
		return nil
	}
	return d.null
}

// Device returns the stream's device.
func (s *Stream) Device() *Device {
	if s == nil {
		return nil
	}
	return s.device
}

// Priority returns the stream's priority.
func (s *Stream) Priority() Priority {
	if s == nil {
		return PriorityNormal
	}
	return s.priority
}

func (s *Stream) isNull() bool { return s == s.device.null }

func (s *Stream) captures() *graph.Captures { return &s.device.runtime.captures }

func (s *Stream) call(op string, body func() error) error { return s.do(op, needsGPU, body) }

func (s *Stream) callDespiteFault(op string, body func() error) error {
	return s.do(op, needsNoGPU, body)
}

func (s *Stream) do(op string, need need, body func() error) error {
	if s == nil || s.device == nil || s.destroyed.Load() {
		return s.Device().do(op, need, s.check)
	}
	if err := s.device.do(op, need, body); err != nil {
		return s.failed(err)
	}
	return nil
}

// failed completes the error of a call on the stream.
func (s *Stream) failed(err error) error {
	if _, isFault := errors.AsType[*FaultError](err); isFault {
		s.queue.ReportFault()
		return err
	}
	e, ok := errors.AsType[*Error](err)
	if name := s.queue.Name(); ok && name.Label != "" && name.Label != nullLabel {
		return &Error{e.Op, e.Code, fmt.Errorf("%v: %w", name, e.Err)}
	}
	return err
}

func (s *Stream) check() error {
	switch {
	case s.Device() == nil:
		return refuse(ErrInvalidHandle, "the stream is nil")
	case s.destroyed.Load():
		return refuse(ErrContextIsDestroyed, "the stream has been destroyed")
	}
	return nil
}

// Destroy gives up the stream. It does not wait: work that is enqueued still
// runs, and [Device.Synchronize] waits for it.
func (s *Stream) Destroy() error {
	return s.callDespiteFault("Stream.Destroy", func() error {
		if s.isNull() {
			return refuse(ErrInvalidHandle, "the null stream cannot be destroyed")
		}
		s.destroyed.Store(true)
		s.captures().Abandon(&s.capture)
		return s.queue.Close()
	})
}

// checkOrder refuses work that the null stream's order would put behind a capture.
func (s *Stream) checkOrder() error { return s.captures().CheckOrder(&s.capture) }

// ownersWork returns what a blocking copy or fill on the null stream follows on other devices.
func (s *Stream) ownersWork(c *amd.Command) (after []amd.Event, err error) {
	dst, src := c.Spans()
	for _, memory := range [...]*roc.Memory{dst.Memory(), src.Memory()} {
		if !s.isNull() || memory == nil || memory.Region().IsHost() || memory.Device() == s.device.gpu {
			continue
		}
		owner := s.device.runtime.deviceOf(memory.Device())
		if err := owner.null.checkOrder(); err != nil {
			return nil, err
		}
		after = owner.null.queue.Predecessors(append(after, owner.null.queue.Last()))
	}
	return after, nil
}

// join orders the stream after an event, which may be the zero one, and after what
// the null stream's order demands. It returns an event that all of those and the
// stream's earlier work precede.
func (s *Stream) join(event amd.Event) (amd.Event, error) {
	if err := s.checkOrder(); err != nil {
		return amd.Event{}, err
	}
	return s.queue.Join(context.Background(), event)
}

// add enqueues a command, or makes it a node if the stream is being captured. Only then does
// it call describe, unless that is nil.
func (s *Stream) add(kind graph.Kind, c *amd.Command, describe func() NodeSpec) error {
	if !s.capture.InCapture() {
		c.RunAhead()
		return s.enqueue(c)
	}
	w := s.device.commandWork(c, nil)
	w.Kind = kind
	if describe != nil {
		w.Spec = describe()
	}
	return s.captureWork(w)
}

func (s *Stream) captureWork(w *graph.Work) error { return s.captures().Add(&s.capture, w) }

func (s *Stream) enqueue(c *amd.Command) error {
	if err := s.checkOrder(); err != nil {
		return err
	}
	_, err := s.queue.EnqueueShared(context.Background(), c)
	return err
}

// complete enqueues a command and waits for it.
func (s *Stream) complete(ctx context.Context, c amd.Command) error {
	if err := s.captures().CheckWait(&s.capture); err != nil {
		return err
	}
	elsewhere, err := s.ownersWork(&c)
	if err != nil {
		return err
	}
	return s.queue.Run(ctx, c, elsewhere...)
}

// Synchronize blocks until the stream's work so far is complete. The null stream
// also waits for the blocking streams.
//
// If ctx ends before the work does, the error matches both ctx.Err() and
// [ErrNotReady]. The work goes on, and still uses its memory, pinned slices too.
func (s *Stream) Synchronize(ctx context.Context) error {
	return s.call("Stream.Synchronize", func() error {
		d := s.device
		if err := s.captures().CheckWait(&s.capture); err != nil {
			return err
		}
		if s.isNull() {
			return d.synchronized(d.blocking.Finish(ctx, s.queue.Last()))
		}
		return d.synchronized(s.queue.Finish(ctx))
	})
}

// Query reports whether [Stream.Synchronize] would return at once.
func (s *Stream) Query() (done bool, err error) {
	err = s.call("Stream.Query", func() error {
		if err := s.captures().CheckWait(&s.capture); err != nil {
			return err
		}
		var err error
		done, err = s.queue.Query()
		if !done || !s.isNull() {
			return err
		}
		done = !slices.ContainsFunc(s.device.blocking.Pending(nil), func(e amd.Event) bool {
			var status amd.Status
			status, err = e.Query()
			return err != nil || status != amd.Complete
		})
		return err
	})
	return done, err
}
