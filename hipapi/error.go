package hipapi

import (
	"context"
	"errors"
	"fmt"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi/graph"
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/hsa/codeobj"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc"
)

// An Error is the failure of one call. It matches both its code and its cause.
type Error struct {
	// Op is the call, such as "Malloc" or "Event.Record". Like the cause's text it
	// is for people: programs test the code.
	Op   string
	Code Code
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v (%v)", e.Op, e.Err, e.Code) }

// Unwrap returns the code and the cause.
func (e *Error) Unwrap() []error { return []error{e.Code, e.Err} }

// refuse is an error whose Op the call fills in.
func refuse(code Code, format string, args ...any) error {
	return &Error{Code: code, Err: fmt.Errorf(format, args...)}
}

// cause strips the code from a refusal that is to become part of another.
func cause(err error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Err
	}
	return err
}

// codes gives the code of each error of the floors below. The first match counts.
var codes = []struct {
	err  error
	code Code
}{
	{hsa.ErrClosed, ErrDeinitialized},
	{context.Canceled, ErrNotReady},
	{context.DeadlineExceeded, ErrNotReady},
	{hsa.ErrOutOfMemory, ErrOutOfMemory},
	{hsa.ErrNoUsableGPU, ErrOperatingSystem},
	{hsa.ErrNoPeerAccess, ErrPeerAccessUnsupported},
	{hsa.ErrUnloaded, ErrInvalidHandle},
	{hsa.ErrEmptyLaunch, ErrInvalidConfiguration},
	{hsa.ErrGridTooLarge, ErrCooperativeLaunchTooLarge},
	{hsa.ErrImageLayout, ErrInvalidValue},
	{hsa.ErrDeviceLimit, ErrInvalidValue},
	{hsa.ErrPartialGroup, ErrInvalidValue},
	{hsa.ErrInvalidImage, ErrInvalidValue},
	{hsa.ErrKernelLimit, ErrLaunchFailure},
	{codeobj.ErrInvalid, ErrInvalidImage},
	{kfd.ErrNoGPU, ErrNoDevice},
	{kfd.ErrUnknownDriver, ErrInvalidValue},
	{roc.ErrOutOfRange, ErrInvalidValue},
	{hsa.ErrNotPinnable, ErrInvalidValue},
	{hsa.ErrNotDMABuf, ErrInvalidValue},
	{roc.ErrReadOnly, ErrInvalidValue},
	{roc.ErrMapping, ErrInvalidValue},
	{roc.ErrFreed, ErrInvalidValue},
	{roc.ErrOtherDevice, ErrInvalidDevice},
	{amd.ErrQueueClosed, ErrContextIsDestroyed},
	{amd.ErrPoolClosed, ErrInvalidValue},
	{graph.ErrInvalid, ErrInvalidValue},
	{graph.ErrIllegalState, ErrIllegalState},
	{graph.ErrNotSupported, ErrNotSupported},
	{graph.ErrCaptureUnsupported, ErrStreamCaptureUnsupported},
	{graph.ErrCaptureInvalidated, ErrStreamCaptureInvalidated},
	{graph.ErrCaptureMerge, ErrStreamCaptureMerge},
	{graph.ErrCaptureUnmatched, ErrStreamCaptureUnmatched},
	{graph.ErrCaptureUnjoined, ErrStreamCaptureUnjoined},
	{graph.ErrCaptureIsolation, ErrStreamCaptureIsolation},
	{graph.ErrCaptureImplicit, ErrStreamCaptureImplicit},
	{graph.ErrCaptureWrongThread, ErrStreamCaptureWrongThread},
	{graph.ErrCapturedEvent, ErrCapturedEvent},
	{errors.ErrUnsupported, ErrNotSupported},
}

// wrap makes err, which is not nil, the error of a call. rt may be nil.
func (rt *Runtime) wrap(op string, err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return &Error{op, e.Code, e.Err}
	}
	if roc.IsFault(err) {
		return rt.wrapFault(op, rt.platform.FaultOf(err))
	}
	if _, ok := errors.AsType[*codeobj.NoMatchError](err); ok {
		return &Error{op, ErrNoBinaryForGPU, err}
	}
	for _, known := range codes {
		if errors.Is(err, known.err) {
			return &Error{op, known.code, err}
		}
	}
	return &Error{op, ErrOperatingSystem, err}
}
