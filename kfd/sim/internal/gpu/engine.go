// Package gpu simulates the hardware of a machine: each GPU's L2 cache, and the
// processors of its AQL and SDMA queues. It serves the simulated driver and the real
// one alike, through an [AddressSpace] and a [Driver].
//
// One goroutine runs all queues of all GPUs, in an order that a seed picks. It
// exists only while there is a queue. The [Engine] is a lock: the goroutine
// holds it for one round over the queues, and every other caller must hold it
// to use anything in this package.
package gpu

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rocgo/rocgo/kfd/sim/internal/check"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
	"github.com/rocgo/rocgo/kfd/sim/internal/report"
)

// Counters count the work of an engine.
type Counters struct {
	Doorbells, AQLPackets, SDMAPackets, Dispatches uint64
	Barriers, SystemFences, Interrupts, BusReads   uint64
}

// Engine runs the GPUs of one machine.
type Engine struct {
	// BeforeSignal, unless nil, is called before a queue tells the host of anything.
	BeforeSignal func()

	config   config.Config
	recorder *report.Recorder
	checker  *check.Checker // may be nil
	born     time.Time

	mu      sync.Mutex
	callers atomic.Int32  // waiting for mu
	wake    chan struct{} // ends the goroutine's sleep
	running *runner
	ending  *runner // for Unlock to wait for

	counters Counters
	devices  []*Device
	queues   []*Queue
	random   *rand.Rand

	now          time.Duration // since born, at the start of this round
	lastDoorbell time.Duration
	lastRung     *Queue
	wokeSleeper  bool
	borrows      bool   // a GPU has been given memory that may be the Go heap's
	dispatches   uint64 // orders the dispatches of all queues
}

// A runner is one life of the engine's goroutine.
type runner struct {
	stop bool
	done chan struct{}
}

// NewEngine returns an engine with no devices.
func NewEngine(c config.Config, r *report.Recorder) *Engine {
	return &Engine{
		config: c, recorder: r, born: time.Now(),
		wake: make(chan struct{}, 1), random: rand.New(rand.NewPCG(c.Seed, 0)),
	}
}

// Lock stops the GPUs between two rounds.
func (e *Engine) Lock() {
	e.callers.Add(1)
	e.mu.Lock()
	e.callers.Add(-1)
}

// Unlock lets the GPUs go on. If the last queue is gone, it returns after the
// goroutine has ended.
func (e *Engine) Unlock() {
	ending := e.ending
	e.ending = nil
	e.mu.Unlock()
	if ending != nil {
		e.Wake()
		<-ending.done
	}
}

// Counters returns the counts, with every doorbell rung so far. The engine may not
// have come to one yet, even if it has run the packet.
func (e *Engine) Counters() Counters {
	for _, q := range e.queues {
		hostmem.Try(func() { q.readDoorbell() })
	}
	return e.counters
}

// Wake makes a sleeping engine look at its doorbells. It needs no lock.
func (e *Engine) Wake() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// ClockKHz is the frequency of the GPUs' clock.
const ClockKHz = 100_000

// Clock returns the GPUs' tick count. It needs no lock. The GPUs were powered an
// hour before the machine was made, so their clock agrees with no other.
func (e *Engine) Clock() uint64 {
	return uint64(time.Hour+time.Since(e.born)) / (1e6 / ClockKHz)
}

func (e *Engine) add(q *Queue) {
	e.queues = append(e.queues, q)
	if e.running == nil {
		e.running = &runner{done: make(chan struct{})}
		go e.run(e.running)
	}
}

func (e *Engine) remove(q *Queue) {
	e.queues = slices.DeleteFunc(e.queues, func(other *Queue) bool { return other == q })
	if len(e.queues) == 0 && e.running != nil {
		e.running.stop = true
		e.ending, e.running = e.running, nil
	}
}

// A doorbell is a plain store, so the engine has to poll. It spins while work is
// recent, and then sleeps for a fraction of the time that it has been idle.
const (
	spinTime     = 100 * time.Microsecond
	yieldEvery   = 20 * time.Microsecond
	idleFraction = 8
	longestSleep = 50 * time.Millisecond
)

func (e *Engine) run(r *runner) {
	defer close(r.done)
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	worked := time.Since(e.born)
	yielded := worked
	for {
		now := time.Since(e.born)
		e.mu.Lock()
		if r.stop {
			e.mu.Unlock()
			return
		}
		e.now, e.wokeSleeper = now, false
		progress := e.round()
		mustYield := e.wokeSleeper
		e.mu.Unlock()

		if progress {
			worked = now
		}
		// A Go mutex lets its holder take it again at once, ahead of those who wait.
		for i := 0; i < 100 && e.callers.Load() > 0; i++ {
			runtime.Gosched()
		}
		switch idle := now - worked; {
		case idle > spinTime:
			if e.sleep(timer, min(idle/idleFraction, longestSleep)) {
				worked = time.Since(e.born)
			}
		case mustYield || now-yielded > yieldEvery:
			runtime.Gosched()
			yielded = now
		}
	}
}

// sleep reports whether Wake was called.
func (e *Engine) sleep(timer *time.Timer, d time.Duration) bool {
	// An idle Go process rounds its timers up to a millisecond.
	if d < time.Millisecond/4 {
		runtime.Gosched()
		nap(d)
		select {
		case <-e.wake:
			return true
		default:
			return false
		}
	}
	timer.Reset(d)
	select {
	case <-e.wake:
		return true
	case <-timer.C:
		return false
	}
}

// round gives the queues a turn each, and reports whether any did something.
func (e *Engine) round() (progress bool) {
	var q *Queue
	address, ok := hostmem.Try(func() {
		dice := e.random.Uint64()
		first := int(dice >> 48)
		for i := range e.queues {
			q = e.queues[(first+i)%len(e.queues)]
			// A busy queue sits out one turn in four, so that queues drift apart.
			if sitsOut := q.busy && dice>>(i%24*2)&3 == 0; !sitsOut {
				q.step()
			}
			progress = progress || q.busy
		}
	})
	if !ok {
		q.fail(q.device.vanished(address))
	}
	return progress
}
