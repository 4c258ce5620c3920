package timeline

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// A fakeGPU runs each of its queues in order, and the queues in any order. It is no simulator: its
// packets are Go functions.
type fakeGPU struct {
	signals *atomic.Int64 // references, of all GPUs

	mu        sync.Mutex
	queues    [3][]packet // by engine, shared by all timelines
	fault     error
	timelines []*Timeline
}

const fakeQueueSize = 6

type packet struct {
	after []Signal
	run   func()
	done  *fakeSignal
}

type fakeSignal struct {
	fired chan struct{}
	refs  atomic.Int32
	all   *atomic.Int64
}

func (s *fakeSignal) Fired() bool {
	if s.refs.Load() <= 0 {
		panic("a signal is used after its last release")
	}
	select {
	case <-s.fired:
		return true
	default:
		return false
	}
}

func (s *fakeSignal) Wait(ctx context.Context) error {
	select {
	case <-s.fired:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *fakeSignal) Retain() {
	s.refs.Add(1)
	s.all.Add(1)
}

func (s *fakeSignal) Release() {
	s.refs.Add(-1)
	s.all.Add(-1)
}

func (g *fakeGPU) err() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.fault
}

func (g *fakeGPU) add(engine Engine, after []Signal, run func(), signalled bool) (Signal, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.fault != nil || len(g.queues[engine]) == fakeQueueSize {
		return nil, ErrBusy
	}
	p := packet{after: slices.Clone(after), run: run}
	if signalled {
		p.done = &fakeSignal{fired: make(chan struct{}), all: g.signals}
		p.done.Retain()
	}
	g.queues[engine] = append(g.queues[engine], p)
	return p.done, nil
}

func (g *fakeGPU) Barrier(after []Signal, _ Fences, _ bool) (Signal, error) {
	return g.add(Compute, after, nil, true)
}
func (*fakeGPU) SawComplete(bool) {}
func (*fakeGPU) MarkStale()       {}
func (*fakeGPU) Detach()          {}

// submit is what a command does with its turn.
func (g *fakeGPU) submit(t *Timeline, engine Engine, run func()) error {
	for pauses := new(Backoff); ; {
		if err := g.err(); err != nil {
			return err
		}
		var done Signal
		after, err := t.Before(engine)
		if err == nil {
			done, err = g.add(engine, after, run, engine != Compute)
		}
		switch {
		case errors.Is(err, ErrBusy):
			if err := t.Pause(context.Background(), pauses); err != nil {
				return err
			}
			continue
		case engine == Compute:
			t.AddKernel()
		default:
			t.AddTransfer(engine, done, true)
		}
		return nil
	}
}

func (g *fakeGPU) step(engine Engine) {
	g.mu.Lock()
	defer g.mu.Unlock()
	queue := g.queues[engine]
	if g.fault != nil || len(queue) == 0 || slices.ContainsFunc(queue[0].after, func(s Signal) bool { return !s.Fired() }) {
		return
	}
	if queue[0].run != nil {
		queue[0].run()
	}
	if queue[0].done != nil {
		close(queue[0].done.fired)
	}
	g.queues[engine] = queue[1:]
}

func runGPUs(ctx context.Context, seed uint64, gpus []*fakeGPU) {
	for random := rand.New(rand.NewPCG(seed, 1)); ctx.Err() == nil; runtime.Gosched() {
		gpus[random.IntN(len(gpus))].step(Engine(random.IntN(3)))
	}
}

// faultAndReset does what the floors below do, in their order.
func (g *fakeGPU) faultAndReset(fault error) {
	g.mu.Lock()
	dropped := slices.Concat(g.queues[:]...)
	g.fault, g.queues = fault, [3][]packet{}
	g.mu.Unlock()
	Halt(g.timelines, fault)
	for _, p := range dropped {
		if p.done != nil {
			close(p.done.fired)
		}
	}
	for _, t := range g.timelines {
		t.Restart()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.fault = nil
}
