package main

import (
	"log"
	"strconv"
	"strings"

	"github.com/rocgo/rocgo/hipapi"
)

// operation prepares what a name stands for. A name may end in "=" and a size.
func (w *worker) operation(name string) batch {
	name, size, _ := strings.Cut(name, "=")
	n, _ := strconv.Atoi(size)
	switch name {
	// These are in ../cworker too, and must stay the same as there.
	case "enqueue":
		return repeated(func() { w.launch(w.kernel, w.stream) })
	case "malloc-small":
		return w.allocate(small)
	case "malloc-large":
		return w.allocate(64 << 20)
	case "malloc-async":
		return repeated(func() { check(w.stream.FreeAsync(value(w.stream.MallocAsync(small)))) })
	case "record":
		return w.record
	case "wait":
		return w.waitForStream
	case "upload", "download":
		return w.roundTrips(name == "upload")
	case "synchronise":
		return repeated(func() { w.launchAndWait(w.kernel) })
	case "graph":
		return w.launchGraph()
	case "graph-update":
		return w.updateGraph()
	case "module":
		return w.loadAndLaunch

	case "floor":
		return w.floor()
	case "typed":
		return w.typed()
	case "pageable-upload", "pageable-download", "pinned-upload", "pinned-download":
		return w.largeCopy(strings.HasPrefix(name, "pinned"), strings.HasSuffix(name, "upload"))
	case "memmove":
		return memmove()
	case "allocations":
		return w.amongAllocations(n)
	case "streams":
		return w.amongStreams(n)
	case "nodes":
		return func() float64 { return w.graphLife(n) }
	case "kernels":
		return func() float64 { return w.moduleLife(n) }
	case "reserved", "reserved-async", "live":
		return w.trace(name)
	}
	log.Fatalf("unknown operation %q", name)
	return nil
}

func repeated(call func()) batch { return func() float64 { return timed(batchSize, call) } }

var oneThread = hipapi.Cover(1, 1)

func (w *worker) launch(k *hipapi.Kernel, s *hipapi.Stream) {
	w.launches++
	check(s.Launch(k, oneThread, w.launches, float32(2), w.buffer, w.buffer))
}

func (w *worker) launchAndWait(k *hipapi.Kernel) {
	w.launch(k, w.stream)
	check(w.stream.Synchronize(ctx))
}

func (w *worker) allocate(size int) batch {
	return repeated(func() { check(w.device.Free(value(w.device.Malloc(size)))) })
}

func (w *worker) record() (cost float64) {
	for range batchSize {
		w.launch(w.kernel, w.stream)
		cost += timed(1, func() { check(w.event.Record(w.stream)) })
	}
	return cost / batchSize
}

// waitForStream counts the launch after the wait too, since a runtime may leave
// the wait's packet to that.
func (w *worker) waitForStream() (cost float64) {
	for range batchSize {
		w.launch(w.kernel, w.stream)
		check(w.event.Record(w.stream))
		cost += timed(1, func() {
			check(w.other.WaitEvent(w.event))
			w.launch(w.kernel, w.other)
		})
	}
	return cost / batchSize
}

func (w *worker) roundTrips(upload bool) batch {
	sent, received := make([]byte, small), make([]byte, small)
	return func() float64 {
		var up, down float64
		for range batchSize {
			vary(sent)
			up += timed(1, func() { check(w.device.Memcpy(w.buffer, hipapi.Host(sent), small, hipapi.MemcpyHostToDevice)) })
			down += timed(1, func() { check(w.device.Memcpy(hipapi.Host(received), w.buffer, small, hipapi.MemcpyDeviceToHost)) })
			checkEqual(sent, received)
		}
		if upload {
			return up / batchSize
		}
		return down / batchSize
	}
}

// vary changes every byte, so that a copy which is left out shows.
func vary(data []byte) {
	data[0]++
	for done := 1; done < len(data); done *= 2 {
		copy(data[done:], data[:done])
	}
}

func (w *worker) capture(kernels int) *hipapi.Graph {
	return value(w.stream.Capture(func() error {
		for range kernels {
			w.launch(w.kernel, w.stream)
		}
		return nil
	}))
}

func (w *worker) launchGraph() batch {
	exec := value(w.capture(graphKernels).Instantiate())
	return func() float64 { return timed(1, func() { check(exec.Launch(w.stream)) }) }
}

func (w *worker) updateGraph() batch {
	graph := w.capture(graphKernels)
	exec, node := value(graph.Instantiate()), value(graph.Nodes())[graphKernels/2]
	return func() float64 {
		w.launches++
		return timed(1, func() {
			check(exec.SetNodeParams(node, hipapi.KernelNode(w.kernel, oneThread, w.launches, float32(2), w.buffer, w.buffer)))
			check(exec.Launch(w.stream))
		})
	}
}

func (w *worker) load() (*hipapi.Module, *hipapi.Kernel) {
	module := value(w.device.LoadModule(w.image))
	return module, value(module.Kernel("idle0"))
}

func (w *worker) loadAndLaunch() float64 {
	var module *hipapi.Module
	cost := timed(1, func() {
		var kernel *hipapi.Kernel
		module, kernel = w.load()
		w.launchAndWait(kernel)
	})
	check(module.Unload(ctx))
	return cost
}
