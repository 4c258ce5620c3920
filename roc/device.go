package roc

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc/timeline"
)

// A Device is one GPU. Its methods are safe for concurrent use.
type Device struct {
	platform *Platform
	index    int
	agent    *hsa.Agent

	heaps      [hsa.HostCached + 1]heap // by region
	kernelHeap kernelHeap
	builtins   builtins
	utility    timeline.Group // the runtime's own timelines

	domain    atomic.Pointer[domain]
	resetting chan struct{} // holds a token during a Reset

	// codeLoads counts loaded code objects, so that each ring can tell when to
	// empty the instruction caches.
	codeLoads atomic.Uint64

	foreignWrites atomic.Uint64 // see noteWrite
	sharing       atomic.Bool   // see noteSharing
	snapshotBytes atomic.Int64

	mu        sync.Mutex
	timelines map[*timeline.Timeline]struct{} // until they are closed and complete
	groups    map[*timeline.Group]struct{}
}

func newDevice(p *Platform, index int, agent *hsa.Agent) *Device {
	d := &Device{platform: p, index: index, agent: agent}
	d.resetting = make(chan struct{}, 1)
	d.timelines = make(map[*timeline.Timeline]struct{})
	d.groups = make(map[*timeline.Group]struct{})
	for region := range d.heaps {
		d.heaps[region] = heap{agent: agent, region: hsa.Region(region), tracker: p.tracker, cache: blockCache{limit: uint64(p.config.CacheSize)}}
		if p.tracker != nil && hsa.Region(region) < hsa.HostControl {
			d.heaps[region].gap = p.tracker.Gap()
		}
	}
	d.kernelHeap = kernelHeap{device: d, used: make(map[kfd.Addr]*Buffer), idle: make(map[uint64][]*Buffer)}
	d.SetKernelHeapSize(DefaultKernelHeapSize)
	d.domain.Store(newDomain(d))
	agent.SetAllocator(&d.kernelHeap)
	agent.SetOwner((*owner)(d))
	return d
}

// UtilityWork returns the group of the runtime's own timelines, whose copies may still use a
// caller's memory after its context has ended.
func (d *Device) UtilityWork() *timeline.Group { return &d.utility }

// Anticipate says that the device is about to be used, so that its slow first steps can begin.
func (d *Device) Anticipate() { d.agent.Anticipate() }

// Elapsed returns the time between two of the device's stamps.
func (d *Device) Elapsed(from, to *Stamp) (time.Duration, error) {
	return d.agent.Elapsed(from.Time, to.Time)
}

// WithSpin returns a context whose waits for a GPU keep a CPU busy for up to limit, and then park.
func WithSpin(ctx context.Context, limit time.Duration) context.Context {
	return hsa.WithSpin(ctx, limit)
}

// Agent returns the GPU as the floor below knows it.
func (d *Device) Agent() *hsa.Agent { return d.agent }

// MemoryInfo returns the bytes of VRAM that are free, cached blocks included,
// and that the GPU has in all.
func (d *Device) MemoryInfo() (free, total uint64, err error) {
	available, err := d.agent.AvailableVRAM()
	if err != nil {
		return 0, 0, err
	}
	for region := range hsa.HostCoherent {
		available += d.heaps[region].cachedBytes()
	}
	total, _ = d.agent.Node().VRAM()
	return min(available, total), total, nil
}

// Trim gives the device's cached blocks, idle queues and unused scratch back to the driver.
func (d *Device) Trim() error { return d.trim(context.Background()) }

func (d *Device) trim(ctx context.Context) error {
	if err := d.platform.Err(); err != nil {
		return err
	}
	errs := []error{d.domain.Load().rings.trim(ctx), d.kernelHeap.trim()}
	for region := range d.heaps {
		errs = append(errs, d.heaps[region].trim())
	}
	return errors.Join(append(errs, d.platform.system.RetryReleases())...)
}

func (d *Device) warn(message string, attrs ...slog.Attr) {
	if logger := d.platform.config.Logger; logger != nil {
		attrs = append(attrs, slog.String("gpu", d.agent.Node().PCIAddress()))
		logger.LogAttrs(context.Background(), slog.LevelWarn, message, attrs...)
	}
}
