package roc

import (
	"context"
	"errors"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc/timeline"
)

// ErrOtherDevice is a kernel or memory that the device at hand cannot reach.
var ErrOtherDevice = errors.New("it belongs to another device")

// A VirtualGPU turns the commands of a timeline into packets, on whichever engines suit
// them. It costs no hardware queue until it needs one.
//
// Its methods are for the command that has the timeline's turn, unless they say otherwise.
// They return once the work is in a hardware queue, and block only for room there, unless
// they say otherwise.
type VirtualGPU struct {
	device   *Device
	config   QueueConfig
	timeline *timeline.Timeline
	lane     int
	lanes    *laneRings // ownLanes, or those of the virtual GPU that it is a lane of
	ownLanes laneRings

	// The timeline's lock guards these.
	ring        *computeRing  // nil until first needed, and after a fault
	cooperative *computeRing  // likewise
	stale       bool          // the next kernel may read what another engine or GPU wrote
	builtin     *hsa.Dispatch // nil until first needed
}

// NewVirtualGPU returns an idle virtual GPU with a new timeline, which the caller ends with
// [VirtualGPU.Close]. The group may be nil.
func (d *Device) NewVirtualGPU(config QueueConfig, group *timeline.Group) (*VirtualGPU, error) {
	if err := d.platform.Err(); err != nil {
		return nil, err
	}
	if config.CUMask != nil {
		var err error
		if config.CUMask, err = d.agent.CUMask(config.CUMask); err != nil {
			return nil, err
		}
	}
	return d.newVirtualGPU(config, timeline.Config{Group: group, ID: d.platform.streams.Add(1)}), nil
}

// NewLane is for any goroutine. It returns a virtual GPU of any device that carries out parts of
// v's commands, under v's name. On v's device lane 0 has v's ring, and lanes up to [MaxLanes] each
// have another, as far as there are rings.
func (v *VirtualGPU) NewLane(d *Device, lane int, group *timeline.Group) *VirtualGPU {
	side := d.newVirtualGPU(QueueConfig{Priority: v.config.Priority}, timeline.Config{Group: group, Serves: v.timeline})
	side.lane = lane
	if d == v.device {
		side.config, side.lanes = v.config, v.lanes
	}
	return side
}

func (d *Device) newVirtualGPU(config QueueConfig, t timeline.Config) *VirtualGPU {
	v := &VirtualGPU{device: d, config: config}
	v.lanes = &v.ownLanes
	t.Hardware, t.GPU, t.Tracker = (*hardware)(v), d.index, d.platform.tracker
	v.timeline = timeline.New(t)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.timelines[v.timeline] = struct{}{}
	if t.Group != nil {
		d.groups[t.Group] = struct{}{}
	}
	return v
}

// Timeline is for any goroutine.
func (v *VirtualGPU) Timeline() *timeline.Timeline { return v.timeline }

// Close is for any goroutine. It refuses further commands, and gives up the hardware queue once
// the earlier ones are complete, and then calls done. It does not wait.
func (v *VirtualGPU) Close(done func()) error {
	return v.timeline.Close(func() {
		d := v.device
		d.mu.Lock()
		delete(d.timelines, v.timeline)
		d.mu.Unlock()
		done()
	})
}

// onUtilityQueue runs work on a virtual GPU of its own, and waits for that. After an error it
// calls undo, unless that is nil, once nothing of the work is left on the GPU.
func (d *Device) onUtilityQueue(ctx context.Context, work func(*VirtualGPU) error, undo func()) error {
	v := d.newVirtualGPU(QueueConfig{}, timeline.Config{Group: &d.utility})
	event, err := v.timeline.Acquire(ctx)
	if err == nil {
		if err = work(v); err == nil {
			err = v.Drain(ctx)
		}
		v.timeline.End()
	}
	_ = event.Report() // err has it, and the group must not keep it
	if err == nil || undo == nil {
		undo = func() {}
	}
	return errors.Join(err, v.Close(undo))
}

// retry repeats a step while the hardware is busy, or memory is short and can be reclaimed.
// The step may touch the memory of queues: a fault takes the timeline's lock before that goes.
func (v *VirtualGPU) retry(ctx context.Context, step func() error) error {
	for r := new(retrier); ; {
		err := v.device.Err()
		if err == nil {
			err = step()
		}
		if err == nil {
			return nil
		}
		if err := r.recover(ctx, v, err); err != nil {
			return err
		}
	}
}

// A retrier is the state of one step's attempts.
type retrier struct {
	pauses timeline.Backoff
	memory reclaimer
}

// recover returns nil if the step that has failed with err is worth repeating.
func (r *retrier) recover(ctx context.Context, v *VirtualGPU, err error) error {
	switch {
	case errors.Is(err, timeline.ErrBusy):
		return v.timeline.Pause(ctx, &r.pauses)
	case errors.Is(err, hsa.ErrOutOfMemory):
		return v.timeline.Unlocked(func() error { return r.memory.reclaim(ctx, v.device, err) })
	}
	return err
}

// bindRing gives the virtual GPU its compute ring.
func (v *VirtualGPU) bindRing() (err error) {
	if v.ring == nil {
		v.ring, err = v.device.domain.Load().rings.acquire(v.config, v.lanes, v.lane)
	}
	return err
}

// MarkStale says that the next kernel may read what the CPU or another GPU has written.
func (v *VirtualGPU) MarkStale() { v.stale = true }

// A Stamp receives the GPU's time at a mark. Read it once the mark's command has
// completed.
type Stamp struct {
	Time hsa.Timestamp
	// Light asks for [timeline.Timeline.MarkLightly].
	Light bool
}

// Record is for the timeline.
func (s *Stamp) Record(fired timeline.Signal) { s.Time = fired.(*hsa.Signal).Timestamp() }

// Mark makes the kernels so far end in a signal, so that a wait for them does not also wait
// for later commands. Unless stamp is nil, it takes the time.
func (v *VirtualGPU) Mark(ctx context.Context, stamp *Stamp) error {
	if stamp != nil && stamp.Light {
		return v.retry(ctx, func() error { return v.timeline.MarkLightly(stamp) })
	}
	var recorder timeline.Recorder
	if stamp != nil {
		recorder = stamp
	}
	return v.retry(ctx, func() error { return v.timeline.Mark(recorder) })
}

// Drain blocks until all work so far, and all that it follows, is complete. It fails if that
// work or the device has.
func (v *VirtualGPU) Drain(ctx context.Context) error {
	if err := v.timeline.Drain(ctx); err != nil {
		return err
	}
	return v.device.Err()
}
