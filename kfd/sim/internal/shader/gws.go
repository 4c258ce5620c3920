package shader

import (
	"errors"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// ErrNoGWS ends a dispatch that uses global wave sync on a queue that has none.
var ErrNoGWS = errors.New("the kernel ran a ds_gws instruction, such as the ds_gws_barrier of a grid")

// GWS is global wave sync: counters at which the waves of all groups can wait, as at a barrier
// or a semaphore. The zero value is ready.
type GWS struct{ resources [64]gwsResource }

type gwsResource struct {
	counter  int32
	releases uint64 // how often all waiting waves have been let go
}

// A gwsAction is an instruction's effect on its resource. It reports whether the wave may go on,
// and otherwise is called again, with first false, until it does or all waves are released.
type gwsAction func(r *gwsResource, value int32, first bool) (passes bool)

var gwsActions = map[string]gwsAction{
	"ds_gws_init":    func(r *gwsResource, value int32, _ bool) bool { r.counter = value; return true },
	"ds_gws_sema_v":  func(r *gwsResource, _ int32, _ bool) bool { r.counter++; return true },
	"ds_gws_sema_br": func(r *gwsResource, value int32, _ bool) bool { r.counter += value; return true },
	"ds_gws_sema_p": func(r *gwsResource, _ int32, _ bool) bool {
		if r.counter <= 0 {
			return false
		}
		r.counter--
		return true
	},
	"ds_gws_sema_release_all": func(r *gwsResource, _ int32, _ bool) bool { r.releases++; return true },
	// The counter is one less than the waves still to come. The last sets it for the next barrier.
	"ds_gws_barrier": func(r *gwsResource, value int32, first bool) bool {
		switch {
		case !first:
			return false
		case r.counter > 0:
			r.counter--
			return false
		}
		r.counter = value
		r.releases++
		return true
	},
}

// bindGWS binds an instruction that acts once for a wave, with the value of its first active lane.
func bindGWS(in *isa.Instruction) operation {
	action, data, offset := gwsActions[in.Name], in.Memory.Address, uint32(in.Memory.Offset)
	return ordered(func(w *wave) {
		gws := w.dispatch.queue.GWS
		switch {
		case w.exec() == 0:
			return
		case gws == nil:
			w.fail(ErrNoGWS)
			return
		}
		index := (w.s[isa.M0]>>16 + offset) % uint32(len(gws.resources))
		r, watcher := &gws.resources[index], w.group.watcher
		first := w.gwsTicket == 0
		if first {
			w.gwsTicket = r.releases + 1
		}
		if first && watcher != nil {
			watcher.Meet(w.index, index, false)
		}
		if r.releases < w.gwsTicket && !action(r, int32(w.vector(data)[w.exec().first()]), first) {
			w.stop = replaying
			return
		}
		w.gwsTicket = 0
		if watcher != nil {
			watcher.Meet(w.index, index, true)
		}
	})
}
