package roc

import (
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/rocgo/rocgo/hsa"
)

// QueueConfig says what kind of hardware queue a [VirtualGPU] runs on. Only
// those with equal configurations share one.
type QueueConfig struct {
	Priority hsa.Priority // normal by default
	// CUMask confines kernels to the compute units whose bits are set. Nil is all.
	CUMask []uint32
}

func (c QueueConfig) equal(other QueueConfig) bool {
	return c.Priority == other.Priority && slices.Equal(c.CUMask, other.CUMask)
}

// ringPool deals out a device's compute rings. Few can run at once, and each
// has a large save area, so they are made on first use and then shared.
type ringPool struct {
	device *Device

	mu      sync.Mutex
	rings   []*computeRing
	refused time.Time // when the driver last refused a further queue
}

// refusalPause is how long streams share rings without asking for another, once that
// has failed. Each attempt allocates and frees all of a queue's memory.
const refusalPause = time.Second

// acquire returns an unused ring, a new one, or else the least shared.
func (p *ringPool) acquire(config QueueConfig) (*computeRing, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var best *computeRing
	count := 0
	for _, r := range p.rings {
		if r.config.equal(config) {
			if count++; best == nil || r.users < best.users {
				best = r
			}
		}
	}
	if best == nil || best.users > 0 && count < p.device.platform.config.HardwareQueues && time.Since(p.refused) > refusalPause {
		switch r, err := newComputeRing(p.device, config); {
		case err == nil:
			best, p.rings = r, append(p.rings, r)
		case best == nil:
			return nil, err
		default:
			p.refused = time.Now()
			p.device.warn("no further compute queue, so streams share one", slog.Any("cause", err))
		}
	}
	best.users++
	return best, nil
}

func (p *ringPool) retain(r *computeRing) *computeRing {
	p.mu.Lock()
	defer p.mu.Unlock()
	r.users++
	return r
}

// release keeps the last ring to fall idle, so that a program which makes a
// stream per request does not make a queue per request.
func (p *ringPool) release(r *computeRing) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.users--; r.users > 0 {
		return nil
	}
	return p.closeIdle(r)
}

func (p *ringPool) trim() error {
	if p.device.agent.Enter() != nil {
		return nil
	}
	defer p.device.agent.Leave()
	p.mu.Lock()
	err := p.closeIdle(nil)
	rings := slices.Clone(p.rings)
	for _, r := range rings {
		r.users++
	}
	p.mu.Unlock()
	for _, r := range rings {
		err = errors.Join(err, r.trimScratch(), p.release(r))
	}
	return err
}

func (p *ringPool) closeIdle(keep *computeRing) (err error) {
	if p.device.agent.Enter() != nil {
		return nil // the queues of a failed device go when the platform closes
	}
	defer p.device.agent.Leave()
	p.rings = slices.DeleteFunc(p.rings, func(r *computeRing) bool {
		idle := r.users == 0 && r != keep
		if idle {
			err = errors.Join(err, r.close())
		}
		return idle
	})
	return err
}
