package sim_test

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

// roundTrip returns a function that runs a dispatch and a copy, and sleeps for them.
func roundTrip(r *rig) func() {
	q, s, l, done := r.newAQL(), r.newSDMA(), r.saxpy(ordered, vram), r.newSignal(0)
	event := &uapi.EventData{EventID: r.interrupting(done)}
	wait := &uapi.WaitEventsArgs{EventsPtr: pinned(r.t, event), NumEvents: 1, Timeout: 1000}
	transfer := slices.Concat(r.bracket(sdmaCopy(r.alloc(page, vram).address, r.alloc(page, host).address, page)), sdmaDecrement(done))
	transfer = append(transfer, make([]uint32, 32-len(transfer))...)
	return func() {
		done.set(2)
		q.submit(l.signalling(done))
		s.write(transfer)
		s.announce()
		check(r.t, ioctl(r, uapi.AMDKFD_IOC_WAIT_EVENTS, wait))
		r.wait(done)
	}
}

func TestSteadyStateDoesNotAllocate(t *testing.T) {
	onEachTarget(t, "lag=0", func(t *testing.T, r *rig) {
		run := roundTrip(r)
		for range 20 {
			run()
		}
		if n := testing.AllocsPerRun(100, run); n != 0 {
			t.Errorf("%v allocations for a dispatch and a copy", n)
		}
	})
}

func BenchmarkBarrier(b *testing.B) {
	r := newRig(b, "?lag=0")
	q := r.newAQL()
	for b.Loop() {
		q.submit(barrier(ordered, 0))
	}
}

func BenchmarkBarrierRoundTrip(b *testing.B) {
	r := newRig(b, "?lag=0")
	q, done := r.newAQL(), r.newSignal(0)
	for b.Loop() {
		done.set(1)
		q.submit(barrier(ordered, done))
		r.wait(done)
	}
}

func (r *rig) largeSaxpy(header uint16, items uint32) (l *launch, x, y block) {
	l, x, y = r.saxpy(header, vram), r.upload(bytes.Repeat([]byte{1, 2, 3, 0x3f}, int(items)), vram), r.alloc(4*uint64(items), vram)
	args := l.kernargs.bytes()
	le.PutUint32(args, items)
	le.PutUint64(args[8:], x.address)
	le.PutUint64(args[16:], y.address)
	le.PutUint32(l.packet[12:], items)
	return l, x, y
}

// BenchmarkSaxpy runs grids of several sizes through the queue and the cache.
func BenchmarkSaxpy(b *testing.B) {
	for _, items := range []uint32{64, 1 << 16, 1 << 22} {
		b.Run(fmt.Sprint(items), func(b *testing.B) {
			r := newRig(b, "?lag=0")
			q, done := r.newAQL(), r.newSignal(0)
			l, _, _ := r.largeSaxpy(ordered, items)
			for b.Loop() {
				done.set(1)
				q.submit(l.signalling(done))
				r.wait(done)
			}
			b.ReportMetric(float64(items)*float64(b.N)/b.Elapsed().Seconds(), "items/s")
		})
	}
}

// BenchmarkTwoCores runs a large grid on one core and on two in turn, so that a busy machine slows both.
func BenchmarkTwoCores(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	r := newRig(b, "?lag=0")
	q, done := r.newAQL(), r.newSignal(0)
	l, _, _ := r.largeSaxpy(ordered, 1<<22)
	var spent [2]time.Duration
	for b.Loop() {
		for i := range spent {
			runtime.GOMAXPROCS(i + 1)
			start := time.Now()
			done.set(1)
			q.submit(l.signalling(done))
			r.wait(done)
			spent[i] += time.Since(start)
		}
	}
	b.ReportMetric(float64(spent[0])/float64(spent[1]), "speedup")
}
