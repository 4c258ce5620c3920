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
	// These are of the call in progress. ownDefaultStream is nonzero if the null handle is the thread's stream.
	major, ownDefaultStream uint16
}

// is7 reports whether the call has come through the file for HIP 7.
func (t *thread) is7() bool { return t.major >= 7 }

// byVersion returns the first for HIP 6, and the second for HIP 7.
func (t *thread) byVersion(in6, in7 error) error {
	if t.is7() {
		return in7
	}
	return in6
}

// locals is the part of a thread's state that has no fixed size.
type locals struct {
	contexts  []ordinal
	streams   map[*device]handle
	arguments []byte // from hipSetupArgument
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
