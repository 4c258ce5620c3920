package roc

import (
	"context"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
)

// Launch runs kernels one after the other, and rings the doorbell once for all
// that fit in the ring. The dispatches are free for reuse when it returns.
func (v *VirtualGPU) Launch(ctx context.Context, dispatches ...*hsa.Dispatch) error {
	if len(dispatches) == 1 && v.extendChain(dispatches[0]) || len(dispatches) == 0 {
		return nil
	}
	return v.device.withReclaim(func() error {
		return v.attempt(ctx, func() (stall, error) {
			if err := v.bindRing(); err != nil {
				return stall{}, err
			}
			v.stale = v.stale || v.device.platform.exposed.Load() > 0
			v.ring.mu.Lock()
			defer v.ring.unlock()
			for ; len(dispatches) > 0; dispatches = dispatches[1:] {
				if s, err := v.addDispatch(dispatches[0]); err != nil || s != (stall{}) {
					return s, err
				}
			}
			v.chain.Store(v.ring)
			return stall{}, nil
		})
	})
}

// extendChain adds a dispatch that simply follows a kernel. It leaves waiting, and
// reporting an error, to the general way.
func (v *VirtualGPU) extendChain(d *hsa.Dispatch) bool {
	r := v.chain.Load()
	if r == nil {
		return false
	}
	var args kfd.Mapped
	r.mu.Lock()
	if v.chain.Load() != nil && !v.device.failed() && r.queue.HasRoom() {
		var busy *hsa.Signal
		if args, busy, _ = r.reserve(d); args != nil {
			r.dispatch(d, args, v.device.platform.exposed.Load() > 0)
		} else if busy != nil {
			busy.Release()
		}
	}
	r.unlock()
	return args != nil
}

func (v *VirtualGPU) addDispatch(d *hsa.Dispatch) (stall, error) {
	r := v.ring
	if !r.queue.HasRoom() {
		return r.stallForRoom(), nil
	}
	args, busy, err := r.reserve(d)
	if args == nil {
		return stall{signal: busy}, err
	}
	if after := v.takeWaits(nil); len(after) > 0 {
		r.queue.Barrier(after, hsa.ScopeNone, nil)
	}
	r.dispatch(d, args, v.stale)
	v.stale, v.unfenced = false, true
	return stall{}, nil
}
