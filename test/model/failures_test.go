package model

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/rig"
)

const mishapSteps = 40

// A fate is what the model knows of some work. A larger one overrides a smaller.
type fate int

const (
	succeeds fate = iota
	mayFail       // it was unfinished at a fault, or depends on such work
	fails         // it depends on a broken command, and does not run
)

// A task sets a word of its own.
type task struct {
	word  *int32 // nil if it only orders others
	fate  fate
	after []*task
	done  bool // the host has seen it succeed
}

// A lane is a stream, and its tasks since it was last synchronised.
type lane struct {
	*hipapi.Stream
	gpu   *mishapGPU
	tasks []*task
}

type mishapGPU struct {
	*rig.Rig
	store, illegal *hipapi.Kernel
	broken         *hipapi.GraphExec
}

type recorded struct {
	*hipapi.Event
	task *task
}

// A mishapProgram has broken commands, cancelled calls, faults and resets on two GPUs.
type mishapProgram struct {
	*rand.Rand
	t      *testing.T
	ctx    context.Context
	lanes  []*lane
	events []recorded
	tasks  []*task
	words  []int32
}

func TestMishaps(t *testing.T) { runMishaps(t, *firstSeed, *programs) }

func TestLongMishaps(t *testing.T) {
	testenv.Long(t)
	runMishaps(t, 1<<32, 500)
}

func runMishaps(t *testing.T, first, count uint64) {
	for start, end := first, first+count; start < end; start += batch {
		t.Run(fmt.Sprint("from=", start), func(t *testing.T) {
			if rig.Simulated() { // an old driver gives a trap to every runtime of the process
				t.Parallel()
			}
			target := gpucc.Simulated[int(start/batch)%len(gpucc.Simulated)]
			r := rig.OpenLike(t, fmt.Sprintf("%s?gpus=2&seed=%d", target, start), hipapi.WithHardwareQueues(1+int(start/batch%3)))
			var gpus []*mishapGPU
			for _, on := range []*rig.Rig{r, r.Second()} {
				gpus = append(gpus, &mishapGPU{on, on.Kernel("store"), on.Kernel("illegal"), on.BrokenGraph()})
			}
			words := checked(hipapi.HostSlice[int32](r.Device, mishapSteps, 0))(t)
			for seed := start; seed < min(start+batch, end) && !t.Failed(); seed++ {
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
					clear(words)
					(&mishapProgram{Rand: rand.New(rand.NewPCG(seed, 2)), t: t, ctx: r.For(t).Context(), words: words}).run(gpus)
				})
			}
		})
	}
}

func (p *mishapProgram) run(gpus []*mishapGPU) {
	for i := range 2 + p.IntN(4) {
		p.lanes = append(p.lanes, &lane{Stream: gpus[i%2].For(p.t).Stream(hipapi.NonBlocking()), gpu: gpus[i%2]})
	}
	actions := slices.Concat(
		slices.Repeat([]func(*lane){p.work, p.work, p.work, p.record, p.wait}, 5),
		slices.Repeat([]func(*lane){p.synchronize, p.cancel}, 3),
		[]func(*lane){p.breakLane, p.fault},
	)
	for range mishapSteps {
		actions[p.IntN(len(actions))](p.lanes[p.IntN(len(p.lanes))])
	}
	for _, l := range p.lanes {
		p.synchronize(l)
		rig.Must(p.t, l.Destroy())
	}
	for _, e := range p.events {
		p.judge("an event", e.Synchronize(p.ctx), []*task{e.task})
	}
}

func (p *mishapProgram) add(l *lane, after ...*task) *task {
	k := &task{after: append(after, l.tasks[max(len(l.tasks)-1, 0):]...)}
	k.inherit()
	l.tasks, p.tasks = append(l.tasks, k), append(p.tasks, k)
	return k
}

func (k *task) inherit() {
	for _, other := range k.after {
		k.fate = max(k.fate, other.fate)
	}
}

func (p *mishapProgram) work(l *lane) {
	host := p.words[len(p.tasks):][:1]
	p.add(l).word = &host[0]
	switch p.IntN(3) {
	case 0:
		rig.Must(p.t, l.Launch(l.gpu.store, rig.One, hipapi.Host(host), int32(1)))
	case 1:
		rig.Must(p.t, l.MemsetD32Async(hipapi.Host(host), 1, 1))
	default:
		rig.Must(p.t, l.LaunchHostFunc(func() { atomic.StoreInt32(&host[0], 1) }))
	}
}

func (p *mishapProgram) record(l *lane) {
	e := checked(l.gpu.NewEvent(hipapi.EventFlags(p.IntN(2)) * hipapi.EventDisableTiming))(p.t)
	rig.Must(p.t, e.Record(l.Stream))
	p.events = append(p.events, recorded{e, p.add(l)})
}

func (p *mishapProgram) wait(l *lane) {
	if len(p.events) > 0 {
		e := p.events[p.IntN(len(p.events))]
		rig.Must(p.t, l.WaitEvent(e.Event))
		p.add(l, e.task)
	}
}

func (p *mishapProgram) breakLane(l *lane) {
	l.gpu.For(p.t).FailLater(l.Stream, l.gpu.broken)()
	p.add(l).fate = fails
}

// cancel makes a copy that must not happen, as its word would show.
func (p *mishapProgram) cancel(l *lane) {
	ctx, cancel := context.WithCancel(p.ctx)
	cancel()
	rig.Fails(p.t, l.Memcpy(ctx, hipapi.Host(p.words), hipapi.Host(make([]int32, len(p.words))), 4*len(p.words), hipapi.MemcpyDefault), hipapi.ErrNotReady)
}

func (p *mishapProgram) fault(l *lane) {
	culprit := l.gpu.For(p.t).Stream(hipapi.NonBlocking())
	rig.Fails(p.t, errors.Join(culprit.Launch(l.gpu.illegal, rig.One), culprit.Synchronize(p.ctx)), hipapi.ErrLaunchFailure)
	rig.Must(p.t, culprit.Destroy(), l.gpu.Reset(p.ctx))
	for _, other := range p.lanes {
		for _, k := range other.tasks {
			if other.gpu == l.gpu {
				k.fate = max(k.fate, mayFail)
			}
		}
	}
	for _, k := range p.tasks {
		if !k.done {
			k.inherit()
		}
	}
}

func (p *mishapProgram) synchronize(l *lane) {
	err := l.Synchronize(p.ctx)
	p.judge("a stream", err, l.tasks)
	for err != nil && p.ctx.Err() == nil && !checked(l.Query())(p.t) { // a fault ends a wait before a host function does
		err = l.Synchronize(p.ctx)
	}
	l.tasks = nil
}

// judge holds the result of a wait for tasks to their fates.
func (p *mishapProgram) judge(what string, err error, tasks []*task) {
	p.t.Helper()
	worst := succeeds
	for _, k := range tasks {
		worst = max(worst, k.fate)
		if k.fate == fails && k.word != nil && atomic.LoadInt32(k.word) != 0 {
			p.t.Fatal("work that depends on a broken command has run")
		}
	}
	if errors.Is(err, hipapi.ErrNotReady) || err == nil && worst == fails || err != nil && worst == succeeds {
		p.t.Fatalf("%s of fate %d gave %v", what, worst, err)
	}
	if err == nil {
		p.checkDone(tasks)
	}
}

func (p *mishapProgram) checkDone(tasks []*task) {
	for _, k := range tasks {
		if k.word != nil && atomic.LoadInt32(k.word) != 1 {
			p.t.Fatal("a wait has succeeded, and work that it covers has not run")
		}
		if !k.done {
			k.done, k.fate = true, succeeds
			p.checkDone(k.after)
		}
	}
}
