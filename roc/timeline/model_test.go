package timeline

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var seeds = flag.Uint64("seeds", 300, "how many programs TestModel runs")

// A command is the model's view of one: what it must follow, and whether it must fail.
type command struct {
	event     Event
	follows   []*command
	inherits  []*command // those of follows whose failure is its own
	broken    bool
	waitsOnly bool
	ran       atomic.Bool
	early     atomic.Bool // it ran before one that it follows
}

func (c *command) fails() bool {
	return c.broken || slices.ContainsFunc(c.inherits, func(d *command) bool {
		// A fault fails a wait that nobody has seen end, though its followers may have run, and rightly.
		if d.waitsOnly {
			return d.fails()
		}
		return d.event.Err() != nil
	})
}

// isPending reports whether the command, or one for which it only waits, has yet to run.
func (c *command) isPending() bool {
	if c.event.Err() != nil {
		return false
	}
	if c.waitsOnly {
		return slices.ContainsFunc(c.follows, (*command).isPending)
	}
	return !c.ran.Load()
}

// A stream is a timeline and what the model knows of it.
type stream struct {
	*Timeline
	gpu        *fakeGPU
	commands   []*command
	fresh      int // the first command since a failure was last reported
	unreported int // the first that the stream has not answered for
}

type workFunc func() error

func (f workFunc) Submit() error { return f() }
func (workFunc) Skip()           {}

type model struct {
	*rand.Rand
	t       *testing.T
	ctx     context.Context
	gpus    []*fakeGPU
	groups  [2]Group
	streams []*stream
	all     []*command
	faulted bool
}

var errBroken = errors.New("the command is broken")

func (m *model) newCommand(s *stream) (c *command, after []Event) {
	c = new(command)
	if last := len(s.commands) - 1; last >= 0 {
		c.follows = append(c.follows, s.commands[last])
		if last >= s.fresh {
			c.inherits = append(c.inherits, s.commands[last])
		}
	}
	for range min(len(m.all), []int{0, 0, 1, 1, 7}[m.IntN(5)]) {
		other := m.all[len(m.all)-1-m.IntN(min(len(m.all), 8))]
		c.follows = append(c.follows, other)
		if m.IntN(3) == 0 {
			after = append(after, other.event.OrderOnly())
		} else {
			after, c.inherits = append(after, other.event), append(c.inherits, other)
		}
	}
	return c, after
}

func (m *model) enqueue(s *stream) {
	c, after := m.newCommand(s)
	run := func() {
		c.early.Store(slices.ContainsFunc(c.follows, (*command).isPending))
		c.ran.Store(true)
	}
	engine, kind := Engine(m.IntN(4)%3), m.IntN(20)
	work := workFunc(func() error { return s.gpu.submit(s.Timeline, engine, run) })
	switch {
	case kind == 0:
		c.broken, work = true, func() error { return errBroken }
	case kind < 4:
		work = func() error {
			if err := s.Drain(context.Background()); err != nil {
				return err
			}
			return s.Unlocked(func() error { run(); return nil })
		}
	}
	e, hasTurn, err := s.Begin(m.ctx, after)
	if err != nil {
		m.t.Fatal(err)
	}
	c.event = e
	if hasTurn && e.Err() == nil && kind >= 6 {
		if err := work(); err != nil {
			m.t.Errorf("submitting gave %v", err)
		}
		s.End()
	} else {
		s.Hold(e, work)
	}
	s.commands, m.all = append(s.commands, c), append(m.all, c)
}

// join adds a command that only waits, unless the stream already follows all that it would.
func (m *model) join(s *stream) {
	c, after := m.newCommand(s)
	before := s.Last()
	e, err := s.Join(m.ctx, after...)
	if err != nil {
		m.t.Fatal(err)
	}
	if e != before {
		c.event, c.waitsOnly = e, true
		s.commands, m.all = append(s.commands, c), append(m.all, c)
	}
}

// cancel makes the calls that wait, with a context that has ended. They must change nothing.
func (m *model) cancel(s *stream) {
	ctx, cancel := context.WithCancel(m.ctx)
	cancel()
	_ = s.Last().Await(ctx)
	if _, err := s.Acquire(ctx); err == nil {
		s.End()
	}
}

func (m *model) hasFailed(commands []*command) bool {
	return slices.ContainsFunc(commands, func(c *command) bool { return c.event.Err() != nil })
}

func (m *model) finish(s *stream) {
	if err := s.Last().AwaitCompletion(m.ctx); err != nil {
		m.t.Fatal("the program is stuck")
	}
	err := s.Last().Finish(m.ctx)
	// A cancelled call leaves a command that does nothing, and that a fault can fail.
	if want := m.hasFailed(s.commands[s.unreported:]); want && err == nil || !want && err != nil && !m.faulted {
		m.t.Errorf("Finish gave %v, and commands have failed: %t", err, want)
	}
	if err := s.Last().Finish(m.ctx); err != nil {
		m.t.Errorf("a second Finish gave %v", err)
	}
	s.fresh, s.unreported = len(s.commands), len(s.commands)
}

func (m *model) finishGroup(index int) {
	if m.faulted {
		return // the group then answers for less, which TestRestart holds
	}
	err, want := FinishGroups(m.ctx, Event{}, &m.groups[index]), false
	for _, s := range m.streams {
		if s.gpu == m.gpus[index] {
			want = want || m.hasFailed(s.commands[s.fresh:])
			s.fresh = len(s.commands)
		}
	}
	if want != (err != nil) {
		m.t.Errorf("the group gave %v, and commands have failed: %t", err, want)
	}
}

func (m *model) check() {
	for i, c := range m.all {
		failed := c.event.Err() != nil
		switch {
		case !c.event.SeenComplete():
			m.t.Errorf("command %d is not complete", i)
		case !failed && (c.fails() || c.isPending()):
			m.t.Errorf("command %d has succeeded; it ran: %t", i, c.ran.Load())
		case failed && !m.faulted && (!c.fails() || c.ran.Load()):
			m.t.Errorf("command %d has failed with %v; it ran: %t", i, c.event.Err(), c.ran.Load())
		case c.early.Load() && !failed:
			m.t.Errorf("command %d ran too early", i)
		}
	}
}

func runModel(t *testing.T, seed uint64) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var engines sync.WaitGroup
	defer engines.Wait()
	defer cancel()
	signals := new(atomic.Int64)
	m := &model{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, ctx: ctx, gpus: []*fakeGPU{{signals: signals}, {signals: signals}}}
	for i := range 2 + m.IntN(5) {
		gpu := m.gpus[i%2]
		s := &stream{Timeline: New(Config{Hardware: gpu, GPU: i % 2, Group: &m.groups[i%2]}), gpu: gpu}
		m.streams, gpu.timelines = append(m.streams, s), append(gpu.timelines, s.Timeline)
	}
	engines.Go(func() { runGPUs(ctx, seed, m.gpus) })
	for range 60 {
		switch s, n := m.streams[m.IntN(len(m.streams))], m.IntN(40); {
		case n < 4:
			m.finish(s)
		case n < 5:
			m.finishGroup(m.IntN(2))
		case n < 8:
			m.cancel(s)
		case n < 10 && seed%2 == 1:
			m.faulted = true
			s.gpu.faultAndReset(errors.New("a fault"))
		case n >= 34:
			m.join(s)
		default:
			m.enqueue(s)
		}
	}
	for _, s := range m.streams {
		m.finish(s)
	}
	m.check()
	for _, s := range m.streams {
		s.ShutDown()
	}
	if left := signals.Load(); left != 0 {
		t.Errorf("%d references to signals are left", left)
	}
}

func TestModel(t *testing.T) {
	for seed := range *seeds {
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { runModel(t, seed) }) {
			return
		}
	}
}
