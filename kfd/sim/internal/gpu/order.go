package gpu

import "github.com/rocgo/rocgo/kfd/internal/race"

// The engine shows its order to the race detector only once it can reach the Go
// heap. Order that passes through the engine joins all goroutines that use a GPU,
// and so can hide a race between two of them.

// heardHost follows the load of a doorbell or a signal.
func (d *Device) heardHost() {
	if d.engine.borrows || d.XNACK {
		race.Acquire(race.ToGPU)
	}
}

// tellingHost precedes the store that completes a piece of work.
func (d *Device) tellingHost() {
	if d.engine.BeforeSignal != nil {
		d.engine.BeforeSignal()
	}
	if d.engine.borrows || d.XNACK {
		race.Release(race.ToHost)
	}
}
