package hipapi

import (
	"context"
	"errors"

	"github.com/rocgo/rocgo/amd"
)

// Free waits for all work that may use the allocation which contains p, and then
// frees it. That is all work of its device, and for host or shared memory of
// every device. As in HIP it also takes pinned memory and blocks of pools. The null
// pointer does nothing. It works after a fault too, and reports none.
func (d *Device) Free(p DevicePtr) error {
	return d.callDespiteFault("Free", func() error { return d.runtime.freeAt(context.Background(), p) })
}

func (rt *Runtime) freeAt(ctx context.Context, p DevicePtr) error {
	if p == 0 {
		return nil
	}
	a, _ := rt.find(p)
	if a == nil {
		return errUnknown(p)
	}
	return a.free(ctx)
}

// FreeContext does what [Device.Free], [Device.HostFree], [Buffer.Free] or [Array.Free]
// does, by the type of p. If ctx ends first, nothing is freed.
func (d *Device) FreeContext(ctx context.Context, p Pointer) error {
	return d.callDespiteFault("Free", func() error {
		switch p := p.(type) {
		case DevicePtr:
			return d.runtime.freeAt(ctx, p)
		case HostPtr:
			if p.bytes == nil {
				return p.err
			}
		case *Array:
			return p.free(ctx)
		}
		if e := bufferOf(p); e != nil && e.device != nil {
			return e.free(ctx)
		}
		a, _, err := d.runtime.known(p)
		if err != nil {
			return err
		}
		return a.free(ctx)
	})
}

// checkFreeable refuses memory that is not the runtime's to free.
func (a *allocation) checkFreeable() error {
	switch {
	case a.kind == AllocationHostRegistered:
		return refuse(ErrInvalidValue, "%v is registered memory, which ends with HostUnregister", a)
	case a.kind != AllocationExternal:
		return nil
	case a.buffer() != nil:
		return refuse(ErrInvalidValue, "%v is imported memory, which ends with CloseImport", a)
	case a.reservation() != nil:
		return refuse(ErrInvalidValue, "%v is virtual memory, which ends with MemUnmap and MemAddressFree", a)
	}
	return refuse(ErrInvalidValue, "%v is wrapped memory, or a module's variable that goes with Unload", a)
}

// claim takes the allocation out of use, for the one caller that is to end it.
func (a *allocation) claim() error { return a.claimAfter(amd.Event{}) }

func (a *allocation) claimAfter(e amd.Event) error {
	if !a.leaveAfter(e) {
		return refuse(ErrInvalidValue, "%v has been freed already", a)
	}
	return nil
}

func (a *allocation) free(ctx context.Context) error {
	if err := a.checkFreeable(); err != nil {
		return err
	}
	return a.retire(ctx)
}

// retire waits for the allocation's users and releases what lies behind it.
func (a *allocation) retire(ctx context.Context) error {
	rt := a.device.runtime
	if err := rt.refuseUnsafe(); err != nil {
		return err
	}
	if !a.Removed() {
		if err := a.quiesce(ctx); err != nil {
			return err
		}
	}
	if a.graphBlock() != nil {
		return a.backing.Free() // its pointers stay good for the next launch
	}
	if err := a.claim(); err != nil {
		return err
	}
	if a.state.has(exported) {
		return errors.Join(rt.exports.withdraw(a), a.backing.Free())
	}
	return a.backing.Free()
}

// quiesce waits for every device that may use the allocation, and again if it has been
// used meanwhile, as by a host function.
func (a *allocation) quiesce(ctx context.Context) error {
	rt := a.device.runtime
	if rt.isIdle() {
		return nil
	}
	mayUse := func(d *Device) bool { return a.state.has(usedByOtherDevice) || a.Span.Memory().ReachableFrom(d.gpu) }
	a.awaited.Add(1)
	defer a.awaited.Add(-1)
	for {
		if err := rt.quiesce(ctx, mayUse, a.isHost() || a.state.has(exposedToHost)); err != nil || !a.state.take(usedDuringFree) {
			return err
		}
	}
}

func (rt *Runtime) isIdle() bool {
	for _, d := range rt.devices {
		if d.device.MayBeBusy() {
			return false
		}
	}
	return true
}

func everyDevice(*Device) bool { return true }

// quiesce is [amd.Device.Quiesce] for the devices that match.
func (rt *Runtime) quiesce(ctx context.Context, match func(*Device) bool, cpuReaches bool) error {
	for _, d := range rt.devices {
		if d.device.MayBeBusy() && match(d) {
			if err := d.device.Quiesce(ctx, cpuReaches); err != nil {
				return err
			}
		}
	}
	return rt.context.Err()
}

// FreeAll frees what the device's Malloc calls, [Device.HostMalloc], pools and malloc in kernels have
// given out, as [Device.Free] does. It leaves the allocations for whose start keep, unless nil, is true.
func (d *Device) FreeAll(ctx context.Context, keep func(DevicePtr) bool) error {
	return d.callDespiteFault("FreeAll", func() error {
		var own []*allocation
		for entry := range d.runtime.allocations.All {
			if a := entry.Owner; a.device == d && a.graphBlock() == nil && a.checkFreeable() == nil {
				own = append(own, a)
			}
		}
		err := d.device.Quiesce(ctx, true)
		for _, a := range own {
			if err == nil && (keep == nil || !keep(a.ptr())) {
				err = a.retire(ctx)
			}
		}
		if err != nil || d.gpu.Err() != nil {
			return err
		}
		return d.gpu.ClearKernelHeap(ctx)
	})
}
