package main

import (
	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

// floor is the least that a launch takes: storing a ready packet and its arguments,
// a fence and a doorbell, with no check and no lock.
func (w *worker) floor() batch {
	device := value(roc.Open(roc.Config{})).Devices()[0]
	agent, dispatch := device.Agent(), w.dispatchOn(device)
	stride := (len(dispatch.Args()) + 63) &^ 63
	kernargs := value(agent.Allocate(hsa.Kernarg, uint64((batchSize+1)*stride))).Bytes()
	queue := value(agent.NewComputeQueue(hsa.PriorityNormal))
	queue.InvalidateCode()
	return func() float64 {
		rest := kernargs
		cost := timed(batchSize, func() {
			queue.Dispatch(dispatch, rest, hsa.ScopeAgent)
			queue.Ring()
			rest = rest[stride:]
		})
		done := value(agent.NewSignal())
		defer done.Release()
		queue.Barrier(nil, hsa.ScopeSystem, done)
		queue.Ring()
		check(done.Wait(ctx))
		return cost
	}
}

// typed is a launch as the functions of "gpucc -go" make it.
func (w *worker) typed() batch {
	idle, x := hipapi.NewBundle(w.image).Function("idle0"), value(hipapi.NewBuffer[float32](w.device, 1))
	return repeated(func() {
		w.launches++
		check(idle.Launch(w.stream, oneThread, w.launches, float32(2), hipapi.Nullable(x), hipapi.Nullable(x)))
	})
}

func (w *worker) dispatchOn(device *roc.Device) *hsa.Dispatch {
	dispatch, one := new(hsa.Dispatch), [3]uint32{1, 1, 1}
	kernel := value(value(device.Load(ctx, w.image)).Kernel("idle0"))
	check(dispatch.Set(kernel, hsa.Shape{Groups: one, GroupSize: one}))
	return dispatch
}
