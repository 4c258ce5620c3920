package roc

import (
	"context"
	"errors"
	"time"

	"github.com/rocgo/rocgo/hsa"
)

// reclaimPause is the time between two looks at memory that is freed behind unfinished work.
const reclaimPause = time.Millisecond

// withReclaim runs op, and again for as long as it is out of memory and some can be
// reclaimed. The caller holds no lock.
func (d *Device) withReclaim(ctx context.Context, op func() error) error {
	var memory reclaimer
	for {
		err := op()
		if err == nil {
			return nil
		}
		if err := memory.reclaim(ctx, d, err); err != nil {
			return err
		}
	}
}

// A reclaimer looks for memory for one call, each time at a higher price: in the caches, then
// in the floor above, and then behind unfinished work.
type reclaimer struct {
	steps int
	// awaited is what is left of the memory that was pending at first. What others free later is
	// not waited for, or the call might never end.
	awaited uint64
}

// reclaim returns nil if the call that has failed with err is worth repeating.
func (r *reclaimer) reclaim(ctx context.Context, d *Device, err error) error {
	shortage, ok := errors.AsType[*hsa.ShortageError](err)
	if !ok || !d.agent.CouldHold(shortage) {
		return err
	}
	askAbove := d.platform.config.Reclaim
	r.steps++
	switch {
	case r.steps == 1:
		d.retireSignals()
	case askAbove == nil:
		return err
	case r.steps == 2:
		_, r.awaited = askAbove(d, shortage.VRAM)
	case r.awaited == 0 || !d.wouldFit(shortage, r.awaited):
		return err
	default:
		if err := r.awaitFree(ctx, d, shortage.VRAM); err != nil {
			return err
		}
	}
	// System memory is one pool, whichever device caches it.
	for _, other := range d.platform.devices {
		if other == d || !shortage.VRAM {
			_ = other.trim(ctx) // the error that matters is the call's
		}
	}
	return nil
}

// wouldFit reports whether freeing some bytes would end a shortage. Only the driver knows all
// its limits, so it is asked for the rest.
func (d *Device) wouldFit(shortage *hsa.ShortageError, freed uint64) bool {
	if freed >= shortage.Size {
		return true
	}
	region := hsa.HostCoherent
	if shortage.VRAM {
		region = hsa.VRAM
	}
	rest, err := d.agent.Allocate(region, shortage.Size-freed)
	return errors.Join(err, rest.Free()) == nil
}

// awaitFree blocks until any pending memory is free, whichever stream is first.
func (r *reclaimer) awaitFree(ctx context.Context, d *Device, vram bool) error {
	for {
		freed, pending := d.platform.config.Reclaim(d, vram)
		if freed > 0 || pending < r.awaited {
			r.awaited = min(r.awaited-min(freed, r.awaited), pending)
			return nil
		}
		if err := errors.Join(ctx.Err(), d.platform.Err()); err != nil {
			return err
		}
		time.Sleep(reclaimPause)
	}
}
