package roc

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc/timeline"
)

// A transfer that waits in an SDMA queue holds up all behind it. So the queues for uploads
// and downloads, which a device's virtual GPUs share, get only transfers that can start at
// once. One virtual GPU at a time has a third queue for those that must wait, and for the
// other virtual GPUs the host waits.

// ErrMustWait is a copy, a fill or a cooperative launch that has to follow unfinished work, and finds no engine
// to wait for that. It can be repeated after [VirtualGPU.Drain].
var ErrMustWait = errors.New("the host must wait for the transfer's turn")

// copyEngine is one SDMA queue, made on first use.
type copyEngine struct {
	id      timeline.Engine
	mayWait bool // it takes transfers that must wait

	mu      sync.Mutex
	queue   *hsa.CopyQueue
	err     error // why there is no queue
	refused time.Time

	// The waiting engine is holder's until its last transfer, done, has fired.
	holder *VirtualGPU
	done   *hsa.Signal
}

// open asks again for a queue that was refused: at once if the caller insists, and else after a pause.
func (e *copyEngine) open(m *domain, direction hsa.Direction, insist bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.queue != nil || e.err != nil && !insist && time.Since(e.refused) < refusalPause {
		return e.err
	}
	isFirst := e.err == nil
	e.queue, e.err = m.device.agent.NewCopyQueue(direction)
	e.refused = time.Now()
	if e.err != nil && isFirst && (e == &m.upload || e == &m.download) { // the others are optional
		m.device.warn("no SDMA queue", slog.Any("cause", e.err))
	}
	return e.err
}

// close is for a domain that has ended. It leaves what the driver refuses to [hsa.System.RetryReleases].
func (e *copyEngine) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.queue != nil {
		_ = e.queue.Close()
	}
	if e.done != nil {
		e.done.Release()
	}
	e.queue, e.holder, e.done = nil, nil, nil
}

func (e *copyEngine) isFreeFor(v *VirtualGPU) bool {
	return e.holder == nil || e.holder == v || e.done.Fired()
}

func (e *copyEngine) reserveUntil(v *VirtualGPU, done *hsa.Signal) {
	if e.done != nil {
		e.done.Release()
	}
	done.Retain()
	e.holder, e.done = v, done
}

// openEngine lets the upload queue serve both ways, where it can, if no second is left.
func (m *domain) openEngine(direction hsa.Direction, insist bool) (*copyEngine, error) {
	if err := m.upload.open(m, hsa.Inbound, insist); err != nil || direction == hsa.Inbound {
		return &m.upload, err
	}
	uploadServes := m.upload.queue.Takes(hsa.Outbound)
	err := m.download.open(m, hsa.Outbound, insist && !uploadServes)
	if err != nil && uploadServes {
		return &m.upload, nil
	}
	return &m.download, err
}

// linkEngine returns the one for the xGMI link to a peer, unless there is none or another virtual GPU's wait holds it up.
func (m *domain) linkEngine(v *VirtualGPU, peer *Device) *copyEngine {
	if peer == nil || !m.device.agent.HasEnginesFor(peer.agent) {
		return nil
	}
	e := &m.links()[peer.index]
	if e.open(m, hsa.OverXGMI, false) != nil {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.isFreeFor(v) {
		return nil
	}
	return e
}

// hasWaitingEngine opens that one last, so that it never takes the queue that downloads need.
func (m *domain) hasWaitingEngine() bool {
	return m.device.agent.CopiesCanWait() && m.download.open(m, hsa.Outbound, false) == nil && m.waiting.open(m, hsa.Outbound, false) == nil
}
