package main

import "github.com/rocgo/rocgo/hipapi"

const largeSize = 256 << 20

func (w *worker) largeCopy(pinned, upload bool) batch {
	sent, received := make([]byte, largeSize), make([]byte, largeSize)
	if pinned {
		sent, received = value(w.device.HostMalloc(largeSize, 0)), value(w.device.HostMalloc(largeSize, 0))
	}
	p := value(w.device.Malloc(largeSize))
	return func() float64 {
		vary(sent)
		up := timed(1, func() { check(w.device.Memcpy(p, hipapi.Host(sent), largeSize, hipapi.MemcpyHostToDevice)) })
		down := timed(1, func() { check(w.device.Memcpy(hipapi.Host(received), p, largeSize, hipapi.MemcpyDeviceToHost)) })
		checkEqual(sent, received)
		if upload {
			return up
		}
		return down
	}
}

func memmove() batch {
	sent, received := make([]byte, largeSize), make([]byte, largeSize)
	return func() float64 {
		vary(sent)
		defer checkEqual(sent, received)
		return timed(1, func() { copy(received, sent) })
	}
}
