package roc

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rocgo/rocgo/hsa"
)

// QueueConfig says what kind of hardware queue a [VirtualGPU] runs on. Only
// those with equal configurations share one.
type QueueConfig struct {
	Priority hsa.Priority // normal by default
	// CUMask confines kernels to the compute units whose bits are set. Nil is all.
	CUMask []uint32

	cooperative bool
}

func (c QueueConfig) equal(other QueueConfig) bool {
	return c.Priority == other.Priority && c.cooperative == other.cooperative && slices.Equal(c.CUMask, other.CUMask)
}

// ringPool deals out a device's compute rings. Few can run at once, and each
// has a large save area, so they are made on first use and then shared.
type ringPool struct {
	domain *domain

	mu      sync.Mutex
	rings   []*computeRing // those that fell idle come in that order
	refused time.Time      // when the driver last refused a further queue
	// keep is how many idle rings stay. It grows whenever one is missed that has been closed, so
	// that a program which makes streams for each request does not make queues for each.
	keep   int
	closed []QueueConfig // of the last few that did not stay
}

const (
	// refusalPause is how long a kind of queue is not asked for again, once the driver has refused
	// one that can be done without. Each attempt allocates and frees all of a queue's memory.
	refusalPause = time.Second
	maxIdleRings = 16
)

// MaxLanes is the most rings of a device that one command spreads over.
const MaxLanes = 4

// laneRings has the ring of each lane of a virtual GPU, or nil.
type laneRings [MaxLanes]atomic.Pointer[computeRing]

func (l *laneRings) contains(r *computeRing) bool {
	for i := range l {
		if l[i].Load() == r {
			return true
		}
	}
	return false
}

// Rings returns the most compute rings of one kind that the device makes.
func (d *Device) Rings() int { return d.platform.config.HardwareQueues }

// acquire returns the ring of a lane.
func (p *ringPool) acquire(config QueueConfig, lanes *laneRings, lane int) (r *computeRing, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r = lanes[lane].Load()
	if !slices.Contains(p.rings, r) {
		if r, err = p.choose(config, lanes); err != nil {
			return nil, err
		}
		lanes[lane].Store(r)
	}
	r.users++
	return r, nil
}

// choose returns an unused ring, a new one, or else the least shared. It avoids those of other lanes.
func (p *ringPool) choose(config QueueConfig, lanes *laneRings) (*computeRing, error) {
	var best *computeRing
	count, least := 0, math.MaxInt
	for _, r := range p.rings {
		if !r.config.equal(config) {
			continue
		}
		count++
		load := r.users
		if lanes.contains(r) {
			load += math.MaxInt32
		}
		if load < least {
			best, least = r, load
		}
	}
	device := p.domain.device
	if best != nil && (least == 0 || config.cooperative || count >= device.Rings() || time.Since(p.refused) <= refusalPause) {
		return best, nil
	}
	r, err := p.add(config)
	if err != nil && best != nil {
		p.refused = time.Now()
		device.warn("no further compute queue, so streams share one", slog.Any("cause", err))
		return best, nil
	}
	return r, err
}

func (p *ringPool) add(config QueueConfig) (*computeRing, error) {
	r, err := newComputeRing(p, config)
	if err != nil && p.closeIdle(0) { // they may have what this one lacks
		r, err = newComputeRing(p, config)
	}
	if err != nil {
		return nil, err
	}
	p.rings = append(p.rings, r)
	if i := slices.IndexFunc(p.closed, config.equal); i >= 0 {
		p.closed = slices.Delete(p.closed, i, i+1)
		p.keep = min(p.keep+1, maxIdleRings)
	}
	return r, nil
}

func (p *ringPool) release(r *computeRing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r.users--
	if i := slices.Index(p.rings, r); i >= 0 && r.users == 0 {
		p.rings = append(slices.Delete(p.rings, i, i+1), r)
		p.closeIdle(p.keep)
	}
}

// closeIdle closes all but the last few rings to fall idle, and reports whether it closed any.
func (p *ringPool) closeIdle(keep int) bool {
	if p.domain.Enter() != nil {
		return false // all go together
	}
	defer p.domain.Leave()
	before := len(p.rings)
	for i, r := range slices.Backward(p.rings) {
		switch {
		case r.users > 0:
		case keep > 0:
			keep--
		default:
			r.close()
			p.rings = slices.Delete(p.rings, i, i+1)
			p.closed = append(p.closed[max(len(p.closed)+1-maxIdleRings, 0):], r.config)
		}
	}
	return len(p.rings) < before
}

func (p *ringPool) trim(ctx context.Context) (err error) {
	if p.domain.Enter() != nil {
		return nil
	}
	defer p.domain.Leave()
	p.mu.Lock()
	p.closeIdle(0)
	p.keep, p.closed = 1, nil
	rings := slices.Clone(p.rings)
	for _, r := range rings {
		r.users++
	}
	p.mu.Unlock()
	for _, r := range rings {
		err = errors.Join(err, r.trimScratch(ctx))
		p.release(r)
	}
	return err
}

func (p *ringPool) all() []*computeRing {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.rings)
}

// closeAll is for a domain that has ended.
func (p *ringPool) closeAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.rings {
		r.close()
	}
	p.rings = nil
}
