package amd

import (
	"slices"
	"sync"
	"time"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc"
)

// closePatience is how long Close waits for host functions that are running. One may itself be
// the caller, or wait for something that comes after Close.
const closePatience = time.Second

// Config says how to open a [Context]. Its zero value gives the defaults.
type Config struct {
	// Platform is passed to [roc.Open], with the context's own Reclaim.
	Platform roc.Config
	// Observe, unless nil, is told of each command that has run on a GPU, some
	// time later and one call at a time. It costs two barriers per command.
	Observe func(Activity)
	// LabelOf, unless nil, names the memory at an address for Observe.
	LabelOf func(kfd.Addr) string
	// Closed, unless nil, is called once, when [Context.Close] has released all memory.
	Closed func()
}

// A Context is a set of devices whose queues can wait for each other.
type Context struct {
	platform  *roc.Platform
	devices   []*Device
	activity  *activityLog // nil unless observed
	hostFuncs hostFuncs
	closed    func()
	// objects holds a token while a goroutine changes the state of memory objects
	// and enqueues the commands that go with that.
	objects chan struct{}
}

// Open makes a context of all usable GPUs.
func Open(config Config) (*Context, error) {
	c := &Context{objects: make(chan struct{}, 1), closed: func() {}}
	if config.Observe != nil {
		c.activity = &activityLog{observe: config.Observe, labelOf: config.LabelOf}
	}
	if config.Closed != nil {
		c.closed = sync.OnceFunc(config.Closed)
	}
	config.Platform.Reclaim = c.reclaim
	var err error
	if c.platform, err = roc.Open(config.Platform); err != nil {
		return nil, err
	}
	for index, gpu := range c.platform.Devices() {
		c.devices = append(c.devices, newDevice(c, index, gpu))
	}
	return c, nil
}

// Devices returns the context's devices.
func (c *Context) Devices() []*Device { return slices.Clone(c.devices) }

// Platform returns the devices as the floor below knows them.
func (c *Context) Platform() *roc.Platform { return c.platform }

// Err returns [hsa.ErrClosed] once the context is closed.
func (c *Context) Err() error { return c.platform.Err() }

// Close abandons unfinished commands and releases everything. Waits in progress
// and later calls fail with [hsa.ErrClosed]. It is safe to repeat.
//
// No memory goes while a host function is running. If one still is after a second, Close
// returns, and the memory goes when the last has returned.
func (c *Context) Close() error {
	if c.activity != nil {
		c.activity.flush()
	}
	idle := c.hostFuncs.stop()
	c.platform.Halt()
	select {
	case <-idle:
		return c.release()
	case <-time.After(closePatience):
	}
	go func() {
		<-idle
		_ = c.release() // a further Close reports what resists
	}()
	return nil
}

func (c *Context) release() error {
	err := c.platform.Close()
	if err == nil {
		c.closed()
	}
	return err
}

// reclaim empties the pools that compete for a device's VRAM, or for system memory.
func (c *Context) reclaim(short *roc.Device, vram bool) (freed, pending uint64) {
	for _, d := range c.devices {
		for _, p := range d.pools.all() {
			if p.holdsMemoryOf(short, vram) {
				f, later := p.reclaim()
				freed, pending = freed+f, pending+later
			}
		}
	}
	return freed, pending
}
