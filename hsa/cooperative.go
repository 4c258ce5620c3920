package hsa

import (
	"errors"
	"fmt"
)

// ErrGridTooLarge is a cooperative launch whose workgroups do not all fit on the GPU.
var ErrGridTooLarge = errors.New("the cooperative grid is too large")

// HasCooperativeLaunch reports whether the driver offers global wave sync, as ROCr asks too.
func (a *Agent) HasCooperativeLaunch() bool { return a.node.GWS > 0 }

func (k *Kernel) checkResident(s *Shape) error {
	if !k.Agent().HasCooperativeLaunch() {
		return fmt.Errorf("%w: the driver offers no cooperative launch on this GPU", errors.ErrUnsupported)
	}
	o := k.Occupancy(s.GroupItems(), s.DynamicLDS)
	if most := uint64(o.Units) * uint64(o.Groups); s.GroupCount() > most {
		return fmt.Errorf("%w: it has %d blocks, and the GPU holds %d at once", ErrGridTooLarge, s.GroupCount(), most)
	}
	return nil
}

// MakeCooperative gives the queue the GPU's global wave sync, which one queue of a process can have.
// The driver then keeps such queues of other processes off the GPU while this one runs.
func (q *ComputeQueue) MakeCooperative() error { return q.queue.SetGWS(true) }

// ReserveAllScratch is like [ComputeQueue.ReserveScratch], but fails unless all waves of d can run at once.
func (q *ComputeQueue) ReserveAllScratch(d *Dispatch) error {
	if err := q.ReserveScratch(d); err != nil || d.waveScratch == 0 {
		return err
	}
	lanes := uint64(d.kernel.info.WaveSize)
	if waves := d.shape.GroupCount() * (alignUp(uint64(d.shape.GroupItems()), lanes) / lanes); waves > q.scratch.promisedWaves {
		return fmt.Errorf("kernel %q: %w: it has %d waves, and there is private memory for %d",
			d.kernel.info.Name, ErrGridTooLarge, waves, q.scratch.promisedWaves)
	}
	return nil
}
