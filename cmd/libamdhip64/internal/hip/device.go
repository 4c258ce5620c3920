package hip

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rocgo/rocgo/hipapi"
)

// An ordinal is the index of a device.
type ordinal int32

func (o ordinal) device() (*device, error) {
	if o < 0 || int(o) >= len(devices) {
		return nil, errInvalidDevice
	}
	return devices[o], nil
}

type device struct {
	*hipapi.Device
	index                ordinal
	null                 *stream
	context, defaultPool handle
	description          atomic.Pointer[description] // nil until it has been asked for

	currentPool atomic.Pointer[pool]
	flags       atomic.Uint32
}

// The flags of a device. The last two hold in any case: host memory is always mapped, and
// scratch is kept until memory runs short.
const (
	scheduleAuto                                  = 0
	scheduleSpin, scheduleYield, scheduleBlocking = 1, 2, 4
	scheduleMask                                  = scheduleSpin | scheduleYield | scheduleBlocking
	deviceMapHost, deviceKeepScratch              = 8, 16
)

// A wait that has spun for a second gains nothing by going on, and only a parked one hears of
// some faults.
var spinning, blocking = hipapi.WithSpin(forever, time.Second), hipapi.WithSpin(forever, 0)

// waits returns the context of the device's waits. Unless the flags ask for more or less, they
// spin briefly and then give up the CPU.
func (d *device) waits() context.Context {
	switch d.flags.Load() {
	case scheduleSpin:
		return spinning
	case scheduleBlocking:
		return blocking
	}
	return forever
}

func newDevice(gpu *hipapi.Device) *device {
	d := &device{Device: gpu, index: ordinal(gpu.Index())}
	d.null = &stream{Stream: gpu.NullStream(), device: d}
	d.context = contexts.add(d)
	p := &pool{Pool: gpu.DefaultPool()}
	d.defaultPool = d.adoptPool(p)
	d.currentPool.Store(p)
	return d
}

func (d *device) describe() (*description, error) {
	if known := d.description.Load(); known != nil {
		return known, nil
	}
	fresh, err := describe(d.Device)
	if err == nil {
		d.description.Store(fresh)
	}
	return fresh, err
}

func (*thread) hipInit(flags uint32) error { return require(flags == 0) }

func (t *thread) hipRuntimeGetVersion(v *int32) {
	*v = version6
	if t.is7() {
		*v = version7
	}
}

func (t *thread) hipDriverGetVersion(v *int32) { t.hipRuntimeGetVersion(v) }

func (*thread) hipGetDeviceCount(count *int32) error {
	*count = 0
	err := open()
	if err == nil {
		*count = int32(len(devices))
	}
	return err
}

func (t *thread) hipGetDevice(index *ordinal) { *index = t.current }

func (t *thread) hipSetDevice(index ordinal) error { return t.hipDeviceGet(&t.current, index) }

// As in HIP, the thread starts on the first of them.
func (t *thread) hipSetValidDevices(indexes list[ordinal], count int32) error {
	valid, err := indexes.of(int(count))
	if err != nil || len(valid) > len(devices) {
		return errInvalidValue
	}
	if err := checkDevices(valid...); err != nil || count == 0 {
		return err
	}
	if t.current == 0 {
		t.current = valid[0]
	}
	return nil
}

func (*thread) hipDeviceGet(out *ordinal, index ordinal) error {
	_, err := index.device()
	if err == nil {
		*out = index
	}
	return err
}

func (*thread) hipDeviceGetByPCIBusId(index *ordinal, id cString) error { //nolint:revive // HIP's spelling
	text, err := id.text()
	if err != nil || !strings.Contains(text, ":") {
		return errInvalidValue
	}
	d, err := machine.Device(text)
	if err != nil {
		return errInvalidValue
	}
	*index = ordinal(d.Index())
	return nil
}

func (t *thread) hipDeviceSynchronize() error { return t.device().Synchronize(t.device().waits()) }

// As in HIP, a reset leaves modules and events. Unlike there, it also ends a fault.
func (t *thread) hipDeviceReset() error {
	d := t.device()
	var err error
	for h, s := range streams.all() {
		if s.device == d {
			err = errors.Join(err, t.hipStreamDestroy(h))
		}
	}
	for h, x := range textures.all() {
		if x.device == d {
			err = errors.Join(err, t.hipDestroyTextureObject(h))
		}
	}
	for h, a := range arrays.all() {
		if a.device == d {
			err = errors.Join(err, t.hipFreeArray(h))
		}
	}
	for h, p := range pools.all() {
		if p.device == d && h != d.defaultPool {
			err = errors.Join(err, t.hipMemPoolDestroy(h))
		}
	}
	d.flags.Store(scheduleAuto)
	if err := errors.Join(err, d.Reset(forever), d.FreeAll(forever, nil)); err != nil {
		return err
	}
	faultReported.Store(false)
	return nil
}

// As in HIP, the automatic choice reads as spinning.
func (t *thread) hipGetDeviceFlags(flags *uint32) {
	*flags = cmp.Or(t.device().flags.Load(), scheduleSpin)
}

func (t *thread) hipSetDeviceFlags(flags uint32) error { return t.device().setFlags(flags) }

func (d *device) setFlags(flags uint32) error {
	schedule := flags & scheduleMask
	if flags&^(scheduleMask|deviceMapHost|deviceKeepScratch) != 0 || schedule&(schedule-1) != 0 {
		return errInvalidValue
	}
	d.flags.Store(schedule)
	return nil
}

const (
	limitStack = iota
	limitPrintfFIFO
	limitHeap
)

// Programs count on HIP's codes, for which a limit is signed.
func (t *thread) unknownLimit(limit uint32) error {
	const last7 = 0x1002
	if int32(limit) > last7 || int32(limit) > limitHeap && !t.is7() {
		return errInvalidValue
	}
	return errUnsupportedLimit
}

func (t *thread) hipDeviceGetLimit(value *int, limit uint32) error {
	switch limit {
	case limitStack:
		*value = t.device().StackSize()
	case limitHeap:
		*value = t.device().KernelHeapSize()
	default:
		return t.unknownLimit(limit)
	}
	return nil
}

func (t *thread) hipDeviceSetLimit(limit uint32, value int) error {
	switch limit {
	case limitStack:
		return t.device().SetStackSize(value)
	case limitHeap:
		return t.device().SetKernelHeapSize(value)
	}
	return t.unknownLimit(limit)
}

// AMD's GPUs have a fixed split of cache and shared memory, and banks of 4 bytes, so
// preferences for them are checked and have no effect.
const (
	cacheNoPreference, lastCacheConfig = 0, 3
	banksOfFourBytes, lastBankConfig   = 1, 2
)

func (*thread) hipDeviceGetCacheConfig(config *uint32) { *config = cacheNoPreference }

func (t *thread) hipDeviceSetCacheConfig(config uint32) error {
	return cmp.Or(require(config <= lastCacheConfig), t.refuseInCaptureFrom7())
}

func (*thread) hipDeviceGetSharedMemConfig(config *uint32) { *config = banksOfFourBytes }

func (t *thread) hipDeviceSetSharedMemConfig(config uint32) error {
	return cmp.Or(require(config <= lastBankConfig), t.refuseInCaptureFrom7())
}
