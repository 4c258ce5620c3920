package roc

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/hsa"
)

// A Device is one GPU. Its methods are safe for concurrent use.
type Device struct {
	platform *Platform
	agent    *hsa.Agent

	heaps    [hsa.HostControl + 1]heap // by region
	rings    ringPool
	upload   copyEngine
	download copyEngine
	waiting  copyEngine
	builtins builtins

	// codeLoads counts loaded code objects, so that each ring can tell when to
	// empty the instruction caches.
	codeLoads atomic.Uint64

	sharing atomic.Bool // see NoteSharing

	mu      sync.Mutex
	virtual map[*VirtualGPU]struct{}
}

func newDevice(p *Platform, agent *hsa.Agent) *Device {
	d := &Device{platform: p, agent: agent, virtual: make(map[*VirtualGPU]struct{})}
	for region := range d.heaps {
		d.heaps[region] = heap{agent: agent, region: hsa.Region(region), cache: blockCache{limit: uint64(p.config.CacheSize)}}
	}
	d.rings.device = d
	return d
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
func (d *Device) Trim() error {
	errs := []error{d.rings.trim()}
	for region := range d.heaps {
		errs = append(errs, d.heaps[region].trim())
	}
	return errors.Join(append(errs, d.platform.system.Tidy())...)
}

// withReclaim runs op, and again if that ran out of memory: first after emptying
// the caches, and then after asking the floor above. The caller holds no lock.
func (d *Device) withReclaim(op func() error) error {
	err := op()
	if err == nil || !errors.Is(err, hsa.ErrOutOfMemory) {
		return err
	}
	for _, reclaim := range []func(*Device){nil, d.platform.config.Reclaim} {
		if reclaim != nil {
			reclaim(d)
		}
		// System memory is one pool, whichever device caches it.
		for _, other := range d.platform.devices {
			_ = other.Trim() // the error that matters is op's
		}
		if err = op(); !errors.Is(err, hsa.ErrOutOfMemory) {
			break
		}
	}
	return err
}

func (d *Device) failed() bool { return d.agent.Err() != nil }

func (d *Device) warn(message string, attrs ...slog.Attr) {
	if logger := d.platform.config.Logger; logger != nil {
		attrs = append(attrs, slog.String("gpu", d.agent.Node().PCIAddress()))
		logger.LogAttrs(context.Background(), slog.LevelWarn, message, attrs...)
	}
}

// quiesce returns when nobody is writing to the queues of a halted device.
func (d *Device) quiesce() {
	d.mu.Lock()
	virtual := slices.Collect(maps.Keys(d.virtual))
	d.mu.Unlock()
	for _, v := range virtual {
		v.lock()
		if v.closed = true; v.ring != nil {
			v.ring.mu.Lock() // which a chained launch may hold
			v.ring.unlock()
		}
		v.mu.Unlock()
	}
}
