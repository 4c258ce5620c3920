package amd

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
	"github.com/rocgo/rocgo/roc/timeline"
)

// A Device is one GPU of a context. Its methods are safe for concurrent use.
type Device struct {
	context *Context
	index   int
	gpu     *roc.Device
	pools   *poolSet
	// These have the plain buffers that wait for their stream to be freed.
	vramOrphans, hostOrphans *Pool

	// guests has the queues by which the device knows of other devices' command buffers.
	guests     *QueueGroup
	makeGuests sync.Once

	mu     sync.Mutex
	groups atomic.Pointer[[]*timeline.Group] // changed under mu
}

func newDevice(c *Context, index int, gpu *roc.Device) *Device {
	d := &Device{context: c, index: index, gpu: gpu, pools: &poolSet{pools: make(map[*Pool]struct{})}}
	d.groups.Store(&[]*timeline.Group{gpu.UtilityWork()})
	d.vramOrphans = d.NewPool(PoolConfig{})
	d.hostOrphans = d.NewPool(PoolConfig{Region: hsa.HostCoherent})
	return d
}

// GPU returns the device as the floor below knows it.
func (d *Device) GPU() *roc.Device { return d.gpu }

func (d *Device) agent() *hsa.Agent { return d.gpu.Agent() }

// allGroups starts with that of the runtime's own work.
func (d *Device) allGroups() []*timeline.Group { return *d.groups.Load() }

// checked returns the device's fault in place of a wait's success.
func (d *Device) checked(err error) error {
	if err != nil {
		return err
	}
	return d.gpu.Err()
}

// Finish is like [QueueGroup.Finish] for all the device's queues.
func (d *Device) Finish(ctx context.Context) error {
	return d.checked(timeline.FinishGroups(ctx, Event{}, d.allGroups()[1:]...))
}

// MayBeBusy is false if [Device.Pending] has nothing.
func (d *Device) MayBeBusy() bool {
	for _, g := range d.allGroups() {
		if g.MayBeBusy() {
			return true
		}
	}
	return false
}

// Pending appends the last event of each queue that may have unfinished work.
func (d *Device) Pending(events []Event) []Event {
	for _, g := range d.allGroups() {
		events = g.Pending(events)
	}
	return events
}

// Quiesce blocks until all that has been enqueued on the device is done, so that the memory that
// it uses can be freed. It reports no failure and no fault. After a fault it waits for a running
// host function only if the CPU can reach that memory.
func (d *Device) Quiesce(ctx context.Context, cpuReaches bool) error {
	if !d.MayBeBusy() {
		return nil
	}
	await := Event.AwaitGPU
	if cpuReaches {
		await = Event.AwaitCompletion
	}
	var space [8]Event
	return timeline.AwaitAll(ctx, d.Pending(space[:0]), await)
}

// Trim shrinks each pool to its minimum capacity, and returns all cached memory
// to the driver.
func (d *Device) Trim() (err error) {
	for _, p := range d.pools.all() {
		err = errors.Join(err, p.TrimTo(p.Config().MinCapacity))
	}
	return errors.Join(err, d.gpu.Trim())
}

// ReleaseExcess shrinks each pool to its release threshold, as far as its idle
// blocks allow. It belongs after a synchronisation.
func (d *Device) ReleaseExcess() (err error) {
	var space [4]*Pool
	for _, p := range d.pools.takeDue(space[:0]) {
		err = errors.Join(err, p.releaseExcess())
	}
	return err
}

// FreeAfter frees memory of the device once after is complete, without waiting for that.
func (d *Device) FreeAfter(memory roc.Backing, after Event) error {
	if block, ok := memory.(*Block); ok {
		block.freeAfter(after)
		return nil
	}
	_, _ = after.Status() // which gives it a fence, or the program might never see it complete
	p := d.vramOrphans
	if memory.Span().Memory().Region().IsHost() {
		p = d.hostOrphans
	}
	p.mu.Lock()
	defer p.unlock()
	block := newBlock(p, memory)
	block.freed = after.OrderOnly()
	p.usage.Reserved += block.size
	p.idle.add(block)
	return p.releaseTo(0)
}
