package roc

import (
	"context"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc/timeline"
)

// Launch runs kernels one after the other, and rings the doorbell once for all
// that fit in the ring. The dispatches are free for reuse when it returns.
func (v *VirtualGPU) Launch(ctx context.Context, dispatches ...*hsa.Dispatch) error {
	return v.retry(ctx, func() error {
		after, err := v.timeline.Before(timeline.Compute)
		if err == nil {
			err = v.bindRing()
		}
		if err != nil {
			return err
		}
		v.stale = v.stale || v.device.platform.exposed.Load() > 0
		v.ring.mu.Lock()
		for len(dispatches) > 0 {
			if err = v.addDispatch(dispatches[0], after); err != nil {
				break
			}
			dispatches, after = dispatches[1:], nil
		}
		v.ring.unlock()
		return err
	})
}

func (v *VirtualGPU) addDispatch(d *hsa.Dispatch, after []timeline.Signal) error {
	r := v.ring
	args, err := r.reserve(d)
	if err != nil {
		return err
	}
	if len(after) > 0 {
		var signals signalList
		r.queue.Barrier(signals.of(after), hsa.ScopeNone, nil)
	}
	v.timeline.AddKernel()
	r.dispatch(d, args, v.stale, v.timeline.Ref())
	v.stale = false
	return nil
}
