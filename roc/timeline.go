package roc

import (
	"context"
	"errors"
	"slices"
	"sort"

	"github.com/rocgo/rocgo/hsa"
)

// A Tick is a command's number on its [VirtualGPU], from 1. A command is
// complete when its work is done and visible to the whole system.
type Tick uint64

// maxUnfencedWaits bounds the signals that a virtual GPU holds without being
// able to tell when to let them go.
const maxUnfencedWaits = 32

// A fence is a signal that fires after all the work before it. Kernels get one
// only when somebody asks; every SDMA transfer has one.
type fence struct {
	signal *hsa.Signal
	tick   Tick        // the last command that is complete when it fires
	engine *copyEngine // nil for the compute ring
	waits  int         // how many of timeline.placed it retires
	stamp  *Stamp
}

// timeline is a virtual GPU's work in flight, under its lock.
type timeline struct {
	fences   fifo[fence]
	unfenced bool // the compute ring has work after the last fence
	stale    bool // the next kernel may read what another engine or GPU wrote

	// waits are signals that the next packet must wait for. Once a packet names
	// them they move to placed, until a later fence shows that it has retired.
	waits         []*hsa.Signal
	placed        fifo[*hsa.Signal]
	unfencedWaits int
}

// fenced reports whether the last fence covers everything.
func (t *timeline) fenced() bool { return !t.unfenced && len(t.waits) == 0 }

// tooManyWaits leaves one place in a barrier for the virtual GPU's own transfer.
func (t *timeline) tooManyWaits() bool {
	return len(t.waits) >= hsa.MaxBarrierSignals-1 || t.unfencedWaits >= maxUnfencedWaits
}

// mustWait reports whether the next packet on an engine has anything to wait for, once
// all work has a fence.
func (t *timeline) mustWait(engine *copyEngine) bool {
	last := t.fences.last()
	return len(t.waits) > 0 || last != nil && last.engine != engine
}

// takeWaits returns what the next packet on an engine must wait for, in a slice
// that is good until the lock is released. Engines do not order each other, so
// that includes earlier work on another one, which must have a fence.
func (t *timeline) takeWaits(engine *copyEngine) []*hsa.Signal {
	if last := t.fences.last(); !t.unfenced && last != nil && last.engine != engine {
		t.waits = append(t.waits, last.signal.Retain())
	}
	after := t.waits
	for _, s := range after {
		t.placed.push(s)
		t.unfencedWaits++
		t.stale = true
	}
	t.waits = t.waits[:0]
	return after
}

func (v *VirtualGPU) pushFence(f fence) {
	f.tick, f.waits = v.Submitted(), v.unfencedWaits
	v.fences.push(f)
	v.unfenced, v.unfencedWaits = false, 0
}

// settle lets the last fence stand for the commands that have ended since it was
// placed. It runs before anything is added, while that is still known to be so.
func (v *VirtualGPU) settle() {
	if !v.fenced() {
		return
	}
	if last := v.fences.last(); last != nil {
		last.tick = v.Submitted()
	} else {
		v.completed.Store(uint64(v.Submitted()))
	}
}

// retire drops what has fired, and moves the timeline on.
func (v *VirtualGPU) retire() {
	if len(v.waits) > 0 {
		v.retireWaits()
	}
	for v.fences.len() > 0 {
		// A signal that a fault fired says nothing of the work.
		if s := v.fences.items()[0].signal; !s.Fired() || s.Err() != nil {
			break
		}
		f := v.fences.pop()
		for range f.waits {
			v.dropWait(v.placed.pop(), v.Completed()+1)
		}
		if f.stamp != nil {
			f.stamp.Time = f.signal.Timestamp()
		}
		if f.engine != nil || v.device.sharing.Load() {
			v.device.platform.transfers.Add(1)
		}
		f.signal.Release()
		v.completed.Store(uint64(f.tick))
	}
	v.settle()
}

func (v *VirtualGPU) retireWaits() {
	v.waits = slices.DeleteFunc(v.waits, func(s *hsa.Signal) bool {
		if !s.Fired() {
			return false
		}
		// No packet will acquire for this wait, and the host may act on it before
		// the signal's owner has looked.
		v.device.platform.transfers.Add(1)
		v.dropWait(s, v.Completed()+1)
		return true
	})
}

// dropWait passes on the fault of another GPU whose results were awaited.
func (v *VirtualGPU) dropWait(s *hsa.Signal, from Tick) {
	if err := s.Err(); err != nil {
		v.Fail(from, err)
	}
	s.Release()
}

// EndCommand ends the command being submitted, whether or not it had any work.
func (v *VirtualGPU) EndCommand() { v.submitted.Add(1) }

// Submitted returns the last command that has ended.
func (v *VirtualGPU) Submitted() Tick { return Tick(v.submitted.Load()) }

// Completed returns the last command that the host has seen complete.
func (v *VirtualGPU) Completed() Tick { return Tick(v.completed.Load()) }

// Poll is like [VirtualGPU.Completed], but first looks at the signals that there
// are. It sends no packet, so it misses kernels that nobody has asked about.
func (v *VirtualGPU) Poll() (Tick, error) {
	err := v.attempt(expired, func() (stall, error) {
		v.retire()
		return stall{}, nil
	})
	return v.Completed(), err
}

// signalFor returns a reference to a signal that fires when a submitted command
// is complete, or nil if it already is.
func (v *VirtualGPU) signalFor(ctx context.Context, tick Tick) (signal *hsa.Signal, err error) {
	err = v.attempt(ctx, func() (stall, error) {
		if v.retire(); v.Completed() >= tick {
			return stall{}, nil
		}
		if last := v.fences.last(); last == nil || last.tick < tick {
			if s, err := v.addFence(nil); err != nil || s != (stall{}) {
				return s, err
			}
		}
		fences := v.fences.items()
		first := sort.Search(len(fences), func(i int) bool { return fences[i].tick >= tick })
		signal = fences[first].signal.Retain()
		return stall{}, nil
	})
	return signal, err
}

// Wait blocks until a submitted command is complete. If that has no mark, the
// wait may cover commands submitted after it.
func (v *VirtualGPU) Wait(ctx context.Context, tick Tick) error {
	if v.Completed() >= tick {
		return v.device.agent.Err()
	}
	signal, err := v.signalFor(ctx, tick)
	if signal == nil {
		return err
	}
	return v.await(ctx, signal)
}

// await gives up the reference to a signal once it has fired.
func (v *VirtualGPU) await(ctx context.Context, signal *hsa.Signal) error {
	defer signal.Release()
	if err := signal.Wait(ctx); err != nil {
		return err
	}
	_, err := v.Poll()
	return err
}

// expired turns a wait into a look.
var expired = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// Query reports whether a submitted command is complete, and sees to it that a
// later call can tell. It does not block.
func (v *VirtualGPU) Query(tick Tick) (bool, error) {
	err := v.Wait(expired, tick)
	if errors.Is(err, context.Canceled) {
		return false, nil
	}
	return err == nil, err
}

// Drain blocks the submitter until all work so far, and all that it follows, is
// complete.
func (v *VirtualGPU) Drain(ctx context.Context) error {
	for {
		var pending *hsa.Signal
		err := v.attempt(ctx, func() (stall, error) {
			if v.retire(); v.unfenced {
				if s, err := v.addFence(nil); err != nil || s != (stall{}) {
					return s, err
				}
			}
			if last := v.fences.last(); last != nil {
				pending = last.signal.Retain()
			} else if len(v.waits) > 0 {
				pending = v.waits[0].Retain()
			}
			return stall{}, nil
		})
		if pending == nil {
			return err
		}
		if err := v.await(ctx, pending); err != nil {
			return err
		}
	}
}

// A failure is an error that no caller was there to receive.
type failure struct {
	from Tick
	err  error
}

// Fail records that the results of a command and those after it cannot be
// trusted. The first failure stays until it is cleared.
func (v *VirtualGPU) Fail(from Tick, err error) {
	v.failure.CompareAndSwap(nil, &failure{from, err})
}

// Failure returns the recorded failure if it affects a command, and can then
// forget it.
func (v *VirtualGPU) Failure(tick Tick, forget bool) error {
	f := v.failure.Load()
	if f == nil || tick < f.from {
		return nil
	}
	if forget {
		v.failure.CompareAndSwap(f, nil)
	}
	return f.err
}
