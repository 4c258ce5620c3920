package roc

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/hsa"
)

// ErrOtherDevice is a kernel or memory that the device at hand cannot reach.
var ErrOtherDevice = errors.New("it belongs to another device")

// A VirtualGPU runs commands in order, on whichever engines suit them. It costs
// no hardware queue until it needs one.
//
// One goroutine at a time submits: it calls the methods that make up a command,
// and then [VirtualGPU.EndCommand]. Those methods return once the work is in a
// hardware queue, and block only for room there, unless they say otherwise. The
// methods that observe progress are safe from any goroutine.
type VirtualGPU struct {
	device  *Device
	config  QueueConfig
	builtin hsa.Dispatch // the submitter's

	submitted, completed atomic.Uint64
	failure              atomic.Pointer[failure]
	// chain is the ring while the last step was a launch. The next launch then changes
	// nothing in the timeline, and needs only the ring's lock.
	chain atomic.Pointer[computeRing]

	mu     sync.Mutex
	ring   *computeRing // nil until first needed
	closed bool
	timeline
}

// NewVirtualGPU returns an idle virtual GPU, which the caller ends with
// [VirtualGPU.Close].
func (d *Device) NewVirtualGPU(config QueueConfig) (v *VirtualGPU, err error) {
	if config.CUMask != nil {
		if config.CUMask, err = d.agent.CUMask(config.CUMask); err != nil {
			return nil, err
		}
	}
	v = &VirtualGPU{device: d, config: config}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.virtual[v] = struct{}{}
	return v, nil
}

// Close waits for all work and gives up the hardware queue. It takes the
// submitter's place for good.
func (v *VirtualGPU) Close() error {
	// Only the failure of a device ends this early, and then nothing runs.
	_ = v.Drain(context.Background())
	v.lock()
	ring := v.ring
	v.ring, v.closed = nil, true
	v.mu.Unlock()

	d := v.device
	d.mu.Lock()
	delete(d.virtual, v)
	d.mu.Unlock()
	if ring == nil {
		return nil
	}
	return d.rings.release(ring)
}

// aside runs work on a virtual GPU of its own. Even if work gives up, nothing
// of it is left on the GPU when aside returns.
func (d *Device) aside(work func(*VirtualGPU) error) error {
	v, err := d.NewVirtualGPU(QueueConfig{})
	if err != nil {
		return err
	}
	return errors.Join(work(v), v.Close())
}

// A stall is what a step must wait for before it can write its packets. The zero
// value is none. It holds a reference to what it names.
type stall struct {
	signal *hsa.Signal
	ring   *computeRing
	copies *hsa.CopyQueue
}

func (s stall) wait(ctx context.Context) error {
	switch {
	case s.signal != nil:
		defer s.signal.Release()
		return s.signal.Wait(ctx)
	case s.ring != nil:
		err := s.ring.queue.AwaitRoom(ctx)
		return errors.Join(err, s.ring.device.rings.release(s.ring))
	}
	return s.copies.AwaitRoom(ctx)
}

// lock is for any change but a launch. One that is still writing its packet holds the
// ring's lock, and so comes before whatever packet the caller adds.
func (v *VirtualGPU) lock() {
	if v.mu.Lock(); v.chain.Load() != nil {
		v.chain.Store(nil)
	}
}

// attempt runs step under the lock until it does not stall. A step may touch
// mapped memory: Close takes the lock after it has halted the device.
func (v *VirtualGPU) attempt(ctx context.Context, step func() (stall, error)) error {
	for {
		var s stall
		v.lock()
		err := v.device.agent.Err()
		if err == nil {
			v.settle()
			s, err = step()
		}
		v.mu.Unlock()
		if err != nil || s == (stall{}) {
			return err
		}
		if err := s.wait(ctx); err != nil {
			return err
		}
	}
}

// bindRing gives the virtual GPU its compute ring.
func (v *VirtualGPU) bindRing() (err error) {
	switch {
	case v.closed:
		return hsa.ErrClosed
	case v.ring == nil:
		v.ring, err = v.device.rings.acquire(v.config)
	}
	return err
}

// addFence ends the work so far with a barrier that makes its stores visible to
// the whole system, and that has a signal.
func (v *VirtualGPU) addFence(stamp *Stamp) (stall, error) {
	if err := v.bindRing(); err != nil {
		return stall{}, err
	}
	v.ring.mu.Lock()
	defer v.ring.unlock()
	if !v.ring.queue.HasRoom() {
		return v.ring.stallForRoom(), nil
	}
	done, err := v.device.agent.NewSignal()
	if err != nil {
		return stall{}, err
	}
	v.ring.queue.Barrier(v.takeWaits(nil), hsa.ScopeSystem, done)
	v.ring.scratch.fencedBy(done)
	v.pushFence(fence{signal: done, stamp: stamp})
	return stall{}, nil
}

// A Stamp receives the GPU's time at a mark. Read it once the mark's command has
// completed.
type Stamp struct{ Time hsa.Timestamp }

// Mark makes the work so far end in a signal of its own, so that a wait for it
// does not also wait for later commands. Unless stamp is nil, it takes the time.
func (v *VirtualGPU) Mark(ctx context.Context, stamp *Stamp) error {
	return v.device.withReclaim(func() error {
		return v.attempt(ctx, func() (stall, error) {
			if v.retire(); stamp == nil && v.fenced() {
				return stall{}, nil
			}
			return v.addFence(stamp)
		})
	})
}

// Follow makes later work wait, on the GPU, until another virtual GPU of the
// platform has completed a command that it has already submitted.
func (v *VirtualGPU) Follow(ctx context.Context, other *VirtualGPU, tick Tick) error {
	signal, err := other.signalFor(ctx, tick)
	if err != nil {
		return err
	}
	err = v.attempt(ctx, func() (stall, error) {
		if v.retire(); signal != nil && v.tooManyWaits() {
			if s, err := v.addFence(nil); err != nil || s != (stall{}) {
				return s, err
			}
		}
		v.stale = v.stale || other.device != v.device
		if signal != nil {
			v.waits = append(v.waits, signal.Retain())
		}
		return stall{}, nil
	})
	if signal != nil {
		signal.Release()
	}
	return err
}
