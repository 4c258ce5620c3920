package amd

import (
	"sync"

	"github.com/rocgo/rocgo/hsa"
)

// hostFuncs counts the program's functions that are running, and so may use any host memory.
type hostFuncs struct {
	mu      sync.Mutex
	running int
	idle    chan struct{} // nil until stop; closed once none runs
}

func (h *hostFuncs) call(f func() error) error {
	h.mu.Lock()
	if h.idle != nil {
		h.mu.Unlock()
		return hsa.ErrClosed
	}
	h.running++
	h.mu.Unlock()
	defer h.leave()
	return f()
}

func (h *hostFuncs) leave() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.running--
	if h.running == 0 && h.idle != nil {
		close(h.idle)
	}
}

// stop starts no further function, and returns a channel that is closed when none runs.
func (h *hostFuncs) stop() <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.idle == nil {
		h.idle = make(chan struct{})
		if h.running == 0 {
			close(h.idle)
		}
	}
	return h.idle
}
