package timeline

import (
	"context"
	"errors"
)

// ErrBusy is a step that the hardware has no room for yet.
var ErrBusy = errors.New("the hardware is busy")

// MaxWaits is the most signals that one packet can wait for.
const MaxWaits = 5

// An Engine is a hardware queue. Each runs its packets in order, and knows nothing of the others.
type Engine uint8

// Compute runs kernels, which have no signal, and barriers. Any other number is a copy engine.
const Compute Engine = 0

// A Signal fires once, when a packet is complete or its GPU has stopped after a fault. It is
// counted, and a packet that names one needs a reference until it has retired.
type Signal interface {
	Fired() bool
	// Wait may return early, with an error.
	Wait(context.Context) error
	Retain()
	Release()
}

// A Recorder takes something from a signal that has fired, such as the time.
type Recorder interface{ Record(Signal) }

// Fences says what a barrier does to the GPU's caches.
type Fences struct {
	// Acquire lets later kernels see what other engines and GPUs have written.
	Acquire bool
	// Release lets those, and the CPU, see what earlier kernels have.
	Release bool
}

// Hardware is what a timeline needs of a GPU. Its methods are called under the timeline's
// lock, and do not wait.
type Hardware interface {
	// Barrier adds a packet to the compute engine that waits for signals, and returns a reference to
	// its own. If the barrier is urgent and the timeline has launched a kernel, its only error is [ErrBusy].
	Barrier(after []Signal, fences Fences, urgent bool) (Signal, error)
	// SawComplete says that the host has seen work complete. No packet orders later
	// kernels after that work. If it is stale, they need an acquire.
	SawComplete(stale bool)
	// MarkStale says that the next kernel may read what another engine or GPU has written.
	MarkStale()
	// Detach gives up the hardware queues, after a fault or when the timeline is closed and complete.
	Detach()
}
