package roc

import (
	"context"
	"time"

	"github.com/rocgo/rocgo/hsa"
)

// scratchPatience is how long a trim waits to hear that a ring's kernels are done with its
// scratch. That is enough for a barrier behind finished ones, which nobody has asked about.
const scratchPatience = 100 * time.Millisecond

// scratchUse tells when a ring's kernels are done with its scratch.
type scratchUse struct {
	unfenced bool        // a kernel that needs it comes after done
	done     *hsa.Signal // nil if no other has needed it since it was released
}

func (s *scratchUse) fencedBy(signal *hsa.Signal) {
	if !s.unfenced {
		return
	}
	if s.done != nil {
		s.done.Release()
	}
	signal.Retain()
	s.unfenced, s.done = false, signal
}

// trimScratch gives the ring's scratch back, unless kernels still need it.
func (r *computeRing) trimScratch(ctx context.Context) error {
	done := r.fenceScratch()
	if done == nil {
		return nil
	}
	defer done.Release()
	ctx, cancel := context.WithTimeout(ctx, scratchPatience)
	defer cancel()
	idle := done.Wait(ctx) == nil

	r.mu.Lock()
	defer r.mu.Unlock()
	if !idle || r.scratch != (scratchUse{done: done}) {
		return nil
	}
	if err := r.queue.ReleaseScratch(); err != nil {
		return err
	}
	r.scratch = scratchUse{}
	done.Release()
	return nil
}

// fenceScratch returns a reference to a signal that fires after the last use so far, or nil.
func (r *computeRing) fenceScratch() *hsa.Signal {
	r.mu.Lock()
	defer r.unlock()
	if r.scratch.unfenced && r.queue.HasRoom() {
		signal := r.device.agent.ReservedSignal() // a trim must not need memory
		if signal == nil {
			return nil
		}
		r.queue.Barrier(nil, hsa.ScopeSystem, signal)
		r.scratch.fencedBy(signal)
		// The ring drops its reference if another kernel needs scratch, and the packet needs one.
		go func() {
			_ = signal.Wait(context.Background())
			signal.Release()
		}()
	}
	if r.scratch.unfenced || r.scratch.done == nil {
		return nil
	}
	r.scratch.done.Retain()
	return r.scratch.done
}
