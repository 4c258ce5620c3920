package roc

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc/timeline"
)

// A domain is all of a device that a fault ends: the hardware queues, their arguments and
// scratch, and what the timelines have in them. [Device.Reset] replaces it.
type domain struct {
	*hsa.Domain
	device                    *Device
	rings                     ringPool
	upload, download, waiting copyEngine
	links                     func() []copyEngine // by the peer's index
	// reachesAllHostMemory is for when there are queues, since it cannot change then.
	reachesAllHostMemory func() (bool, error)
}

func newDomain(d *Device) *domain {
	m := &domain{Domain: d.agent.Domain(), device: d}
	m.rings = ringPool{domain: m, keep: 1}
	m.upload.id, m.download.id, m.waiting.id = 1, 2, 3
	m.reachesAllHostMemory = sync.OnceValues(d.agent.ReachesAllHostMemory)
	m.links = sync.OnceValue(func() []copyEngine {
		links := make([]copyEngine, len(d.platform.devices))
		for i := range links {
			links[i].id, links[i].mayWait = cooperativeEngine+1+timeline.Engine(i), d.agent.CopiesCanWait()
		}
		return links
	})
	return m
}

// release closes the queues of a domain that has ended. It is safe to repeat.
func (m *domain) release() {
	m.rings.closeAll()
	for _, e := range []*copyEngine{&m.upload, &m.download, &m.waiting} {
		e.close()
	}
	for i := range m.links() {
		m.links()[i].close()
	}
}

// owner is a device as its agent sees it.
type owner Device

func (o *owner) Suspects(fault *hsa.Fault) []hsa.Suspect { return (*Device)(o).suspects(fault) }

func (o *owner) Stopped(cause error) { timeline.Halt((*Device)(o).allTimelines(), cause) }

func (o *owner) Release() { o.domain.Load().release() }

func (d *Device) allTimelines() []*timeline.Timeline {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.timelines))
}

// retireSignals gives back the signals that have fired with nobody looking.
func (d *Device) retireSignals() {
	for _, t := range d.allTimelines() {
		t.TryRetire()
	}
}

// Err returns nil while the device works, and else an [*hsa.Fault], the failure of the driver,
// or [hsa.ErrClosed].
func (d *Device) Err() error { return d.domain.Load().Err() }

// Reset brings the device back after a fault, with its memory, code and virtual GPUs. It does
// nothing to a device that works, and returns a fault that is not [hsa.Fault.Recoverable].
func (d *Device) Reset(ctx context.Context) error {
	if d.Err() == nil {
		return nil
	}
	select {
	case d.resetting <- struct{}{}:
		defer func() { <-d.resetting }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if d.Err() == nil {
		return nil
	}
	if err := d.agent.Reset(ctx); err != nil {
		return err
	}
	d.domain.Load().release()
	if err := d.withReclaim(ctx, func() error { return d.flushCaches(ctx) }); err != nil {
		return err
	}
	d.restartTimelines()
	d.domain.Store(newDomain(d))
	return nil
}

func (d *Device) restartTimelines() {
	timelines := d.allTimelines()
	d.mu.Lock()
	groups := slices.Collect(maps.Keys(d.groups))
	d.mu.Unlock()
	for _, g := range groups {
		timelines = append(timelines, g.Closed()...)
	}
	for _, t := range timelines {
		t.Restart()
	}
}

// flushCaches runs one barrier on a queue of its own. That proves that the GPU runs the process's
// queues, and keeps what abandoned kernels left in the L2 from landing on later copies.
func (d *Device) flushCaches(ctx context.Context) (err error) {
	domain := d.agent.Domain()
	if err := domain.Enter(); err != nil {
		return err
	}
	defer domain.Leave()
	done, err := d.agent.NewSignal()
	if err != nil {
		return err
	}
	defer done.Release()
	queue, err := d.agent.NewComputeQueue(hsa.PriorityHigh)
	if err != nil {
		return err
	}
	queue.Barrier(nil, hsa.ScopeSystem, done)
	queue.Ring()
	return errors.Join(done.Wait(ctx), queue.Close())
}
