package hip

import (
	"errors"
	"structs"

	"github.com/rocgo/rocgo/hipapi"
)

// A thread is the state of a calling thread. It lies in C's thread-local storage.
type thread struct {
	_           structs.HostLayout
	localsAt    handle // in threadLocals, or 0 while the thread has needed none
	current     ordinal
	captureMode captureMode
	// ownDefaultStream is nonzero during a call for which the null handle is the
	// thread's stream.
	ownDefaultStream uint32
}

// locals is the part of a thread's state that has no fixed size.
type locals struct {
	contexts []ordinal
	streams  map[*device]handle
}

var threadLocals table[locals]

func (t *thread) locals() *locals {
	l, err := threadLocals.get(t.localsAt)
	if err != nil {
		l = &locals{streams: map[*device]handle{}}
		t.localsAt = threadLocals.add(l)
	}
	return l
}

func (t *thread) device() *device { return devices[t.current] }

// ownStream returns the thread's stream on the current device.
func (t *thread) ownStream() (*stream, error) {
	l, d := t.locals(), t.device()
	if s, err := streams.get(l.streams[d]); err == nil {
		return s, nil
	}
	var h handle
	if err := d.newStream(&h, 0, hipapi.PriorityNormal, nil); err != nil {
		return nil, err
	}
	l.streams[d] = h
	return streams.get(h)
}

func (t *thread) rocgoEndThread() (err error) {
	for _, h := range t.locals().streams {
		err = errors.Join(err, t.hipStreamDestroy(h))
	}
	threadLocals.drop(t.localsAt)
	t.localsAt = 0
	return err
}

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
	if t.locals().popContext(); context == 0 {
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
