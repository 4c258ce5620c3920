package roc

import (
	"context"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/hsa/codeobj"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc/timeline"
)

// Two cooperative grids that each had part of the GPU would wait for ever, so a device runs them all
// in order on one ring. A timeline sees that as a further engine. Like the queues for uploads, it
// gets only work that can start at once.
const cooperativeEngine timeline.Engine = 4

// A MultiGrid is a launch's place among cooperative grids on several GPUs. The zero value is for a single one.
type MultiGrid struct {
	// Arrivals is a zeroed word of 8 bytes in coherent host memory, which the grids share.
	Arrivals    kfd.Addr
	Grid, Grids uint32
	// EarlierItems counts the work-items of the grids before this one.
	EarlierItems, AllItems uint64
}

func (v *VirtualGPU) launchCooperative(ctx context.Context, d *hsa.Dispatch, among MultiGrid) error {
	startKernel, err := v.builtinKernel(ctx, startGridKernel)
	if err != nil {
		return err
	}
	return v.retry(ctx, func() error {
		after, err := v.timeline.Before(cooperativeEngine)
		if len(after) > 0 {
			return ErrMustWait
		}
		if err == nil && v.cooperative == nil {
			v.cooperative, err = v.device.domain.Load().rings.acquire(QueueConfig{cooperative: true}, new(laneRings), 0)
		}
		if err != nil {
			return err
		}
		var start hsa.Dispatch
		sync := v.cooperative.gridSync.Addr()
		err = setBuiltin(&start, startKernel, [3]uint32{1, 1, 1}, 1, uint64(sync), d.Shape().GroupCount(),
			uint64(among.Arrivals), uint64(among.Grid), uint64(among.Grids), among.EarlierItems, among.AllItems)
		if err != nil {
			return err
		}
		return v.addCooperative(&start, d.WithPointer(codeobj.HiddenMultigridSync, sync))
	})
}

func (v *VirtualGPU) addCooperative(start, grid *hsa.Dispatch) error {
	r := v.cooperative
	r.mu.Lock()
	defer r.unlock()
	// This makes sure of room for both, and for the barrier after them.
	if _, _, err := r.reserveGroup([]Dispatch{{Dispatch: start}, {Dispatch: grid, Beside: true}}); err != nil {
		return err
	}
	if err := r.queue.ReserveAllScratch(grid); err != nil {
		return err
	}
	startArgs, err := r.reserve(&Dispatch{Dispatch: start})
	if err != nil {
		return err
	}
	gridArgs, err := r.reserve(&Dispatch{Dispatch: grid})
	if err != nil {
		return err
	}
	done, err := v.device.agent.NewSignal()
	if err != nil {
		return err
	}
	v.timeline.Submitting(r.queue.Position())
	r.dispatch(&Dispatch{Dispatch: start}, startArgs, r.refresh(true), v.timeline.Ref())
	r.dispatch(&Dispatch{Dispatch: grid}, gridArgs, hsa.ScopeAgent, v.timeline.Ref())
	r.queue.Barrier(nil, hsa.ScopeSystem, done)
	r.fencedBy(done)
	v.timeline.AddTransfer(cooperativeEngine, done, false)
	return nil
}

func (r *computeRing) makeCooperative() (err error) {
	if err := r.queue.MakeCooperative(); err != nil {
		return err
	}
	r.gridSync, err = r.device.agent.Allocate(hsa.VRAM, granuleSize)
	return err
}
