package roc

import (
	"errors"
	"log/slog"
	"sync"

	"github.com/rocgo/rocgo/hsa"
)

// A transfer that waits in an SDMA queue holds up all behind it. So the queues for uploads
// and downloads, which a device's virtual GPUs share, get only transfers that can start at
// once. One virtual GPU at a time has a third queue for those that must wait, and for the
// other virtual GPUs the host waits.

// ErrMustWait is a copy or fill that has to follow unfinished work, and finds no engine
// to wait for that. It can be repeated after [VirtualGPU.Drain].
var ErrMustWait = errors.New("the host must wait for the transfer's turn")

// copyEngine is one SDMA queue, made on first use.
type copyEngine struct {
	mu    sync.Mutex
	queue *hsa.CopyQueue
	err   error // why there is no queue, once that is known to last

	// The waiting engine is holder's until its last transfer, done, has fired.
	holder *VirtualGPU
	done   *hsa.Signal
}

func (e *copyEngine) open(d *Device, direction hsa.Direction) error {
	agent := d.agent
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.queue != nil || e.err != nil {
		return e.err
	}
	if err := agent.Enter(); err != nil {
		return err
	}
	defer agent.Leave()
	e.queue, e.err = agent.NewCopyQueue(direction)
	if e.err != nil && e != &d.waiting { // an integrated GPU has only two
		d.warn("no SDMA queue", slog.Any("cause", e.err))
	}
	return e.err
}

// forget lets the next transfer try for a queue again.
func (e *copyEngine) forget() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.err = nil
}

func (e *copyEngine) isFreeFor(v *VirtualGPU) bool {
	return e.holder == nil || e.holder == v || e.done.Fired()
}

func (e *copyEngine) lendUntil(v *VirtualGPU, done *hsa.Signal) {
	if e.done != nil {
		e.done.Release()
	}
	e.holder, e.done = v, done.Retain()
}

// openEngine lets the upload queue serve both ways, where it can, if no second is
// left. An error comes with the engine that has it.
func (d *Device) openEngine(direction hsa.Direction) (*copyEngine, error) {
	if err := d.upload.open(d, hsa.Inbound); err != nil || direction == hsa.Inbound {
		return &d.upload, err
	}
	err := d.download.open(d, hsa.Outbound)
	if err != nil && d.upload.queue.Takes(hsa.Outbound) {
		return &d.upload, nil
	}
	return &d.download, err
}

// hasWaitingEngine opens that one last, so that it never takes the queue that downloads need.
func (d *Device) hasWaitingEngine() bool {
	return d.agent.CopiesCanWait() && d.download.open(d, hsa.Outbound) == nil && d.waiting.open(d, hsa.Outbound) == nil
}
