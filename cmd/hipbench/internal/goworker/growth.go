package main

import (
	"math/rand/v2"
	"strconv"

	"github.com/rocgo/rocgo/hipapi"
)

// These give the cost of one operation among n of its kind.

// amongAllocations looks up a pointer into a random allocation, frees that, and
// allocates another.
func (w *worker) amongAllocations(n int) batch {
	live := make([]hipapi.DevicePtr, n)
	for i := range live {
		live[i] = value(w.device.Malloc(small))
	}
	random := rand.New(rand.NewPCG(1, 0))
	return repeated(func() {
		p := &live[random.IntN(n)]
		base, _, err := w.device.MemGetAddressRange(p.Add(small / 2))
		check(err)
		check(w.device.Free(base))
		*p = value(w.device.Malloc(small))
	})
}

// amongStreams makes streams, launches on each, waits for all and destroys them.
func (w *worker) amongStreams(n int) batch {
	// The hardware queues stay in use, so that making them is not spread over n.
	for range 4 {
		w.launch(w.kernel, value(w.device.NewStream()))
	}
	streams := make([]*hipapi.Stream, n)
	return func() float64 {
		return timed(1, func() {
			for i := range streams {
				streams[i] = value(w.device.NewStream())
				w.launch(w.kernel, streams[i])
			}
			check(w.device.Synchronize(ctx))
			for _, s := range streams {
				check(s.Destroy())
			}
		}) / float64(n)
	}
}

// graphLife captures, instantiates, runs and destroys a graph.
func (w *worker) graphLife(nodes int) float64 {
	return timed(1, func() {
		graph := w.capture(nodes)
		exec := value(graph.Instantiate())
		check(graph.Destroy())
		check(exec.Launch(w.stream))
		check(w.stream.Synchronize(ctx))
		check(exec.Destroy())
	}) / float64(nodes)
}

// moduleLife loads a module, looks up each kernel and unloads it.
func (w *worker) moduleLife(kernels int) float64 {
	return timed(1, func() {
		module, _ := w.load()
		for i := range kernels {
			value(module.Kernel("idle" + strconv.Itoa(i)))
		}
		check(module.Unload(ctx))
	}) / float64(kernels)
}
