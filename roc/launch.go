package roc

import (
	"context"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc/timeline"
)

// A Dispatch is one of the kernels of a [VirtualGPU.Launch].
type Dispatch struct {
	*hsa.Dispatch
	// Beside lets it run side by side with the one before it. The next without Beside waits for both.
	Beside bool
	stored *storedLaunch
}

// Launch runs kernels in order, and rings the doorbell once for all that fit in the ring. The
// dispatches are free for reuse when it returns.
func (v *VirtualGPU) Launch(ctx context.Context, dispatches ...Dispatch) error {
	for r := new(retrier); ; {
		added, err := v.addDispatches(dispatches)
		if err == nil {
			return nil
		}
		dispatches = dispatches[added:]
		if err := r.recover(ctx, v, err); err != nil {
			return err
		}
	}
}

func (v *VirtualGPU) addDispatches(dispatches []Dispatch) (added int, err error) {
	if err := v.device.Err(); err != nil {
		return 0, err
	}
	after, err := v.timeline.Before(timeline.Compute)
	if err == nil && v.ring == nil {
		err = v.bindRing()
	}
	if err != nil {
		return 0, err
	}
	r, command := v.ring, v.timeline.Ref()
	r.mu.Lock()
	v.timeline.Submitting(r.queue.Position())
	// The kernels from start to end run side by side, and the one at leader goes first.
	start, leader, end := 0, 0, 0
	for ; added < len(dispatches); added++ {
		d := dispatches[added]
		if d.stored != nil && added > 0 {
			if count := r.dispatchRun(d.stored, len(dispatches)-added, command); count > 0 {
				added += count - 1
				continue
			}
		}
		if added >= end && added+1 < len(dispatches) && dispatches[added+1].Beside {
			end, leader, err = r.reserveGroup(dispatches[added:])
			if err != nil {
				break
			}
			start, leader, end = added, added+leader, added+end
			d.Dispatch, d.stored = dispatches[leader].Dispatch, dispatches[leader].stored
		} else if added == leader {
			d.Dispatch, d.stored = dispatches[start].Dispatch, dispatches[start].stored
		}
		args, failure := r.reserve(&d)
		if failure != nil {
			err = failure
			break
		}
		acquire := hsa.ScopeAgent
		if added == 0 {
			acquire = v.beginKernels(after, d.Beside)
		}
		r.dispatch(&d, args, acquire, command)
	}
	r.unlock()
	return added, err
}

// beginKernels adds the waits and cache operations that are due, and returns the first kernel's
// acquire. One that goes on beside an earlier kernel needs none.
func (v *VirtualGPU) beginKernels(after []timeline.Signal, beside bool) hsa.Scope {
	if len(after) > 0 {
		v.ring.queue.Barrier(new(signalList).of(after), hsa.ScopeNone, nil)
	}
	v.timeline.AddKernel()
	if beside {
		return hsa.ScopeAgent
	}
	stale := v.stale || v.device.platform.exposed.Load() > 0
	v.stale = false
	return v.ring.refresh(stale)
}
