package gpu

import (
	"slices"

	"github.com/rocgo/rocgo/kfd/sim/internal/check"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// A Driver takes the interrupts of a [Device]. The engine is locked during a call.
type Driver interface {
	// Signal reports that a queue may have written a mailbox. It returns whether a
	// goroutine of this process woke.
	Signal(q *Queue, eventID uint32) bool
	// WaveMessage passes on a wave's s_sendmsg, and returns what Signal does. The trap
	// handler's messages are privileged.
	WaveMessage(q *Queue, data uint32, privileged bool) bool
	// Exception reports the EC_QUEUE code that has stopped a queue.
	Exception(q *Queue, code uint32)
	// PageFault reports the access that has stopped a queue.
	PageFault(f *Fault)
	// Hang reports that an engine cannot go on.
	Hang()

	// TrapHandler returns the addresses of the process's trap handler and of its data.
	TrapHandler() (code, data Address)
}

// DeviceConfig says which GPU a device is, and whose.
type DeviceConfig struct {
	Index   int
	Model   *config.Model
	Process uint32 // an address means the same on all devices that share this
	Space   AddressSpace
	Driver  Driver
}

// Device is one GPU, as one process sees it.
type Device struct {
	Index int

	// XNACK lets the GPU fault ordinary host memory in.
	XNACK bool
	// FaultPC is the instruction of the last page fault, or zero.
	FaultPC Address

	engine  *Engine
	model   *config.Model
	process uint32
	space   AddressSpace
	driver  Driver
	l2      cache
	stopped bool

	target    *shader.Target
	core      *shader.Core
	gws       shader.GWS
	codeEpoch uint64 // counts instruction-cache invalidations, from 1
	kernels   map[Address]knownKernel
	checked   map[Address]*check.Kernel
}

// NewDevice adds a device with no queues.
func (e *Engine) NewDevice(c DeviceConfig) (*Device, error) {
	target, err := shader.TargetByName(c.Model.Target)
	if err != nil {
		return nil, err
	}
	if c.Model.HasSRAMECC() {
		target = target.WithSRAMECC()
	}
	d := &Device{
		Index: c.Index, engine: e, model: c.Model, process: c.Process, space: c.Space, driver: c.Driver,
		target: target, codeEpoch: 1,
	}
	e.devices = append(e.devices, d)
	return d, nil
}

// Remove drops a device that has no queue on the hardware.
func (d *Device) Remove() {
	d.engine.devices = slices.DeleteFunc(d.engine.devices, func(other *Device) bool { return other == d })
}

// Forget drops what the caches hold of host memory that has been given back.
func (e *Engine) Forget(start, end hostmem.Addr) {
	for _, d := range e.devices {
		d.l2.evict(start, end, false)
	}
}

// Close drops what the devices hold. Every queue has been removed.
func (e *Engine) Close() {
	e.lastRung = nil
	for _, d := range e.devices {
		*d = Device{Index: d.Index, engine: e}
	}
}

// Stop takes every queue of the device off the hardware for good, future ones too.
func (d *Device) Stop() {
	d.stopped = true
	for _, q := range d.engine.queues {
		if q.device == d {
			q.processor.abandon()
		}
	}
}

// InvalidateCode empties the instruction cache.
func (d *Device) InvalidateCode() {
	d.codeEpoch++
	clear(d.kernels)
	clear(d.checked)
	if d.core != nil {
		d.core.InvalidateCode()
	}
}
