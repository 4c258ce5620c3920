package roc

import (
	"context"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc/timeline"
)

// Launch runs kernels one after the other, and rings the doorbell once for all
// that fit in the ring. The dispatches are free for reuse when it returns.
func (v *VirtualGPU) Launch(ctx context.Context, dispatches ...*hsa.Dispatch) error {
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

func (v *VirtualGPU) addDispatches(dispatches []*hsa.Dispatch) (added int, err error) {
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
	v.stale = v.stale || v.device.platform.exposed.Load() > 0
	r := v.ring
	r.mu.Lock()
	for ; added < len(dispatches); added++ {
		var args kfd.Mapped
		if args, err = r.reserve(dispatches[added]); err != nil {
			break
		}
		if added == 0 {
			if len(after) > 0 {
				r.queue.Barrier(new(signalList).of(after), hsa.ScopeNone, nil)
			}
			v.timeline.AddKernel()
		}
		r.dispatch(dispatches[added], args, v.stale, v.timeline.Ref())
		v.stale = false
	}
	r.unlock()
	return added, err
}
