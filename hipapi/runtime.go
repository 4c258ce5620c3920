package hipapi

import (
	"context"
	"errors"
	"log/slog"
	"runtime/trace"
	"slices"
	"sync"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi/graph"
	"github.com/rocgo/rocgo/hipapi/internal/pointers"
	"github.com/rocgo/rocgo/internal/setting"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc"
)

// A Runtime is the GPUs of a machine and all that has been made on them. Several
// can be open at once, but none knows the handles or pointers of another.
type Runtime struct {
	options      options
	context      *amd.Context
	platform     *roc.Platform // nil until it is open
	tracker      kfd.Tracker   // mostly nil
	devices      []*Device
	allocations  pointers.Table[allocation]
	exports      exports
	sharedEvents sharedEvents
	wrappings    wrappings
	peers        peerings
	captures     graph.Captures
	nearFaults   sync.Map // the *allocation nearest to each roc.Fault of a page, of which a device has only one
	tracer       *tracer  // nil unless tracing

	launchBlocking bool // each launch waits for its kernel
}

// Open finds the GPUs. A device gets no memory and no queue until it is first used.
//
// It heeds ROCm's environment variables, which docs/reference/environment.md lists. A malformed
// one, like a bad option or driver URI, is [ErrInvalidValue].
//
// If the machine has no AMD GPU, or a variable such as HIP_VISIBLE_DEVICES leaves
// none, the error is [ErrNoDevice]. If there are some and none is usable, it is
// [ErrOperatingSystem] and gives the reasons. If the default device is lost to this
// process, it holds that [*FaultError].
func Open(opts ...Option) (*Runtime, error) {
	rt := &Runtime{}
	rt.allocations.Init()
	rt.exports.offers = make(map[*allocation]offer)
	rt.wrappings.open = make(map[*wrapping]struct{})
	rt.wrappings.borrowed = make(map[*allocation]int)
	for _, apply := range opts {
		if apply != nil {
			apply(&rt.options)
		}
	}
	if err := rt.open(); err != nil {
		if rt.context != nil {
			err = errors.Join(err, rt.context.Close())
		}
		return nil, rt.wrap("Open", classifyOpen(err))
	}
	return rt, nil
}

func (rt *Runtime) open() error {
	config := amd.Config{Closed: func() {
		rt.wrappings.close()
		rt.sharedEvents.close()
	}}
	var err error
	if config.Platform, err = rt.options.platformConfig(); err != nil {
		return err
	}
	if rt.launchBlocking, _, err = setting.Lookup("HIP_LAUNCH_BLOCKING").Switch(); err != nil {
		return err
	}
	if rt.options.trace != nil {
		rt.tracer = newTracer(rt.options.trace)
		config.Observe, config.LabelOf = rt.tracer.activity, rt.labelAt
	}
	if rt.context, err = amd.Open(config); err != nil {
		return err
	}
	rt.platform = rt.context.Platform()
	rt.tracker = rt.platform.Tracker()
	for index, device := range rt.context.Devices() {
		d, err := newDevice(rt, index, device)
		if err != nil {
			return err
		}
		rt.devices = append(rt.devices, d)
	}
	index := rt.options.defaultDevice
	if index < 0 || index >= len(rt.devices) {
		return refuse(ErrInvalidDevice, "the default device is %d, and the machine has 0 to %d", index, len(rt.devices)-1)
	}
	gpu := rt.devices[index].gpu
	gpu.Anticipate()
	if logger := rt.options.logger; logger != nil {
		for _, warning := range rt.Warnings() {
			logger.Warn(warning.Error())
		}
	}
	return gpu.Err()
}

// Close abandons unfinished work and releases every allocation, module, stream
// and queue. Slices of pinned memory die. Waits in progress and later calls give
// [ErrDeinitialized]. It is safe after a fault, and to repeat, which retries
// whatever the driver refused to release.
//
// No memory goes while a host function is running. If one still is after a second, Close
// returns, and the memory goes when the last has returned.
func (rt *Runtime) Close() error {
	if rt == nil || rt.context == nil {
		return nil
	}
	err := errors.Join(rt.context.Close(), rt.exports.close())
	if rt.tracer != nil {
		err = errors.Join(err, rt.tracer.close())
	}
	if err != nil {
		return rt.wrap("Close", err)
	}
	return nil
}

// Devices returns a new list of the usable GPUs, in the order of the driver's topology
// unless a variable such as HIP_VISIBLE_DEVICES gives another.
func (rt *Runtime) Devices() []*Device {
	if rt == nil {
		return nil
	}
	return slices.Clone(rt.devices)
}

func (rt *Runtime) deviceOf(gpu *roc.Device) *Device {
	return rt.devices[slices.IndexFunc(rt.devices, func(d *Device) bool { return d.gpu == gpu })]
}

// DefaultDevice returns the device that [WithDefaultDevice] chose.
func (rt *Runtime) DefaultDevice() *Device {
	if rt == nil || rt.devices == nil {
		return nil
	}
	return rt.devices[rt.options.defaultDevice]
}

var errNilHandle = errors.New("the handle is nil, or was not made by a runtime")

// A need is what an operation asks of its device.
type need bool

const (
	needsGPU need = true
	// needsNoGPU is for the operations that release something, or work on the host alone.
	needsNoGPU need = false
)

func (d *Device) call(op string, body func() error) error { return d.do(op, needsGPU, body) }

func (d *Device) callDespiteFault(op string, body func() error) error {
	return d.do(op, needsNoGPU, body)
}

// do is the way into every operation on a device: it refuses a device that cannot
// serve it, traces body, and gives its error a name and a code.
func (d *Device) do(op string, need need, body func() error) error {
	if d == nil || d.runtime == nil {
		return &Error{op, ErrInvalidHandle, errNilHandle}
	}
	rt := d.runtime
	err := d.gpu.Err()
	if err != nil && need == needsNoGPU {
		err = rt.context.Err()
	}
	switch {
	case err != nil:
	case rt.tracer != nil || trace.IsEnabled():
		err = rt.traced(op, body)
	default:
		err = body()
	}
	if err == nil {
		return nil
	}
	wrapped := rt.wrap(op, err)
	if logger := rt.options.logger; logger != nil {
		logger.Debug("call failed", slog.Int("device", d.index), slog.Any("error", wrapped))
	}
	return wrapped
}

func (rt *Runtime) traced(op string, body func() error) error {
	defer trace.StartRegion(context.Background(), op).End()
	if rt.tracer != nil {
		defer rt.tracer.endCall(rt.tracer.beginCall(op))
	}
	return body()
}
