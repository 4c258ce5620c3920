package roc

import (
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc/timeline"
)

// hardware is a virtual GPU as its timeline sees it.
type hardware VirtualGPU

func (h *hardware) Barrier(after []timeline.Signal, fences timeline.Fences, urgent bool) (timeline.Signal, error) {
	v := (*VirtualGPU)(h)
	if v.device.Err() != nil {
		return nil, timeline.ErrBusy // until the timeline is halted
	}
	if err := v.bindRing(); err != nil {
		return nil, err
	}
	r := v.ring
	r.mu.Lock()
	defer r.unlock()
	if !r.queue.HasRoom() {
		return nil, timeline.ErrBusy
	}
	done, err := v.device.agent.NewSignal()
	if err != nil && urgent {
		done, err = v.device.reservedSignal()
	}
	if err != nil {
		return nil, err
	}
	var signals signalList
	r.queue.Fence(signals.of(after), systemIf(fences.Acquire), systemIf(fences.Release), done)
	r.fencedBy(done)
	return done, nil
}

func systemIf(needed bool) hsa.Scope {
	if needed {
		return hsa.ScopeSystem
	}
	return hsa.ScopeNone
}

// reservedSignal is for a wait, which must not fail for lack of memory.
func (d *Device) reservedSignal() (*hsa.Signal, error) {
	if signal := d.agent.ReservedSignal(); signal != nil {
		return signal, nil
	}
	d.retireSignals()
	return nil, timeline.ErrBusy
}

func (h *hardware) SawComplete(stale bool) {
	if stale || h.device.sharing.Load() {
		h.device.noteWrite()
	}
}

func (h *hardware) MarkStale() { h.stale = true }

func (h *hardware) Detach() {
	if h.ring != nil {
		h.lanes[h.lane].CompareAndSwap(h.ring, nil)
		h.ring.pool.release(h.ring)
		h.ring = nil
	}
	if h.cooperative != nil {
		h.cooperative.pool.release(h.cooperative)
		h.cooperative = nil
	}
}

// A signalList has room for the signals that one packet waits for.
type signalList [hsa.MaxBarrierSignals]*hsa.Signal

func (l *signalList) of(signals []timeline.Signal) []*hsa.Signal {
	for i, s := range signals {
		l[i] = s.(*hsa.Signal)
	}
	return l[:len(signals)]
}
