package hip

import (
	"github.com/rocgo/rocgo/hipapi"
)

// As in HIP a context is just a device, and the stack of them is kept apart from the
// current device: popping one leaves that as it is.
var contexts = table[device]{ifNull: hipapi.ErrInvalidContext, ifUnknown: hipapi.ErrInvalidContext}

func (l *locals) popContext() (top ordinal, ok bool) {
	last := len(l.contexts) - 1
	if last < 0 {
		return 0, false
	}
	top, l.contexts = l.contexts[last], l.contexts[:last]
	return top, true
}

func (t *thread) hipCtxCreate(context *handle, flags uint32, index ordinal) error {
	d, err := index.device()
	if err != nil {
		return errInvalidValue
	}
	if err := d.setFlags(flags); err != nil {
		return err
	}
	l := t.locals()
	*context, l.contexts = d.context, append(l.contexts, index)
	return nil
}

func (t *thread) hipCtxDestroy(context handle) error {
	d, err := contexts.get(context)
	if err != nil {
		return errInvalidValue
	}
	if l := t.locals(); len(l.contexts) > 0 && l.contexts[len(l.contexts)-1] == d.index {
		l.popContext()
	}
	return nil
}

func (t *thread) hipCtxGetCurrent(context *handle) { *context = t.device().context }

func (t *thread) hipCtxSetCurrent(context handle) error {
	if _, err := contexts.get(context); err != nil && context != 0 {
		return err
	}
	t.locals().popContext()
	if context == 0 {
		return nil
	}
	return t.hipCtxPushCurrent(context)
}

func (t *thread) hipCtxPushCurrent(context handle) error {
	return contexts.with(context, func(d *device) error {
		l := t.locals()
		t.current, l.contexts = d.index, append(l.contexts, d.index)
		return nil
	})
}

func (t *thread) hipCtxPopCurrent(context optional[handle]) error {
	top, ok := t.locals().popContext()
	if !ok {
		return hipapi.ErrInvalidContext
	}
	context.set(devices[top].context)
	return nil
}

func (*thread) hipDevicePrimaryCtxRetain(context *handle, index ordinal) error {
	d, err := index.device()
	if err == nil {
		*context = d.context
	}
	return err
}

// A primary context lasts as long as the process.
func (*thread) hipDevicePrimaryCtxRelease(index ordinal) error {
	_, err := index.device()
	return err
}

func (*thread) hipDevicePrimaryCtxSetFlags(index ordinal, _ uint32) error {
	if _, err := index.device(); err != nil {
		return err
	}
	return errContextAlreadyInUse
}

// As in HIP, resetting a context does nothing.
func (t *thread) hipDevicePrimaryCtxReset(index ordinal) error {
	return t.hipDevicePrimaryCtxRelease(index)
}

// The runtime is open, so every context is ready for use.
func (*thread) hipDevicePrimaryCtxGetState(index ordinal, flags optional[uint32], active optional[int32]) error {
	_, err := index.device()
	if err == nil {
		flags.set(0)
		active.set(1)
	}
	return err
}

func (t *thread) hipCtxEnablePeerAccess(peer handle, flags uint32) error {
	return contexts.with(peer, func(d *device) error { return t.hipDeviceEnablePeerAccess(d.index, flags) })
}

func (t *thread) hipCtxDisablePeerAccess(peer handle) error {
	return contexts.with(peer, func(d *device) error { return t.hipDeviceDisablePeerAccess(d.index) })
}
