package graph

import "fmt"

// A Refusal is the class of an error of this package, for [errors.Is].
type Refusal uint8

// The classes, each named after one of HIP's codes.
const (
	ErrInvalid Refusal = iota
	ErrIllegalState
	ErrNotSupported
	ErrCaptureUnsupported
	ErrCaptureInvalidated
	ErrCaptureMerge
	ErrCaptureUnmatched
	ErrCaptureUnjoined
	ErrCaptureIsolation
	ErrCaptureImplicit
	ErrCaptureWrongThread
	ErrCapturedEvent
)

func (r Refusal) Error() string { return fmt.Sprintf("refusal %d of a graph", uint8(r)) }

type refusalError struct {
	class Refusal
	text  string
}

func (e *refusalError) Error() string { return e.text }

func (e *refusalError) Unwrap() error { return e.class }

func refuse(class Refusal, format string, args ...any) error {
	return &refusalError{class, fmt.Sprintf(format, args...)}
}

var (
	errNodeDestroyed = refuse(ErrInvalid, "the node has been destroyed")
	errCapturing     = refuse(ErrIllegalState, "the graph is still being captured")
	errNestedMemory  = refuse(ErrNotSupported, "a graph with allocation or free nodes cannot be copied, or be part of another")
)
