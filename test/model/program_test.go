package model

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

const (
	// programSteps is where generation stops. The last action adds the steps that
	// order it, and all must fit in a stepSet.
	programSteps = 48
	// flagsSize gives each step a word of its own to wait for.
	flagsSize = 4 * 64 * len(stepSet{})
)

// A program is a list of steps. Generating a step applies it to the model at once.
type program struct {
	*rand.Rand
	t   *testing.T
	ctx context.Context
	rig *rig.Rig
	mix *hipapi.Kernel

	goroutines []*goroutine
	events     [][]*hipapi.Event // by goroutine
	streams    []*stream
	graphs     []*graph
	pool       *hipapi.Pool
	lasting    []*buffer // one or more of each kind that no pool gives
	live       []*buffer // those, and the pools' that are not freed
	flags      []*buffer

	steps []*step
	notes []string
}

// checked ends the test if a call that sets a program up has failed.
func checked[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		rig.Must(t, err)
		return v
	}
}

func pick[T any](p *program, from []T) T { return from[p.IntN(len(from))] }

func pickWhere[T any](p *program, from []T, suits func(T) bool) T {
	for {
		if v := pick(p, from); suits(v) {
			return v
		}
	}
}

func generate(t *testing.T, r *rig.Rig, seed uint64) *program {
	p := &program{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, ctx: r.Context(), rig: r, mix: r.Kernel("mix")}
	p.setUpStreams()
	p.setUpMemory()
	for i := range 1 + p.IntN(2) {
		p.graphs = append(p.graphs, p.newGraph(fmt.Sprint("graph", i)))
	}
	r.Sync()

	actions := slices.Concat(
		slices.Repeat([]func(*goroutine, *stream){p.enqueueWork}, 12),
		slices.Repeat([]func(*goroutine, *stream){p.launchGraph, p.allocate, p.free, p.inspect}, 2),
		[]func(*goroutine, *stream){p.updateGraph, p.touch, p.recycle, p.trim},
	)
	for len(p.steps) < programSteps {
		pick(p, actions)(pick(p, p.goroutines), pick(p, p.streams))
	}
	return p
}

func (p *program) setUpStreams() {
	for i := range 1 + p.IntN(4) {
		p.goroutines = append(p.goroutines, &goroutine{index: i})
		p.events = append(p.events, []*hipapi.Event{p.rig.Event(), checked(p.rig.NewEvent(hipapi.EventDisableTiming))(p.t)})
	}
	p.streams = []*stream{{Stream: p.rig.NullStream(), name: "null", null: true}}
	for i := range 1 + p.IntN(5) {
		s := &stream{name: fmt.Sprint("blocking", i), blocking: p.IntN(3) == 0}
		var options []hipapi.StreamOption
		if !s.blocking {
			s.name, options = fmt.Sprint("stream", i), append(options, hipapi.NonBlocking())
		}
		if p.IntN(16) == 0 {
			options = append(options, hipapi.WithPriority(hipapi.PriorityHigh))
		}
		s.Stream = p.rig.Stream(options...)
		p.streams = append(p.streams, s)
		p.t.Cleanup(func() { rig.Must(p.t, s.Destroy()) })
	}
}

func (p *program) setUpMemory() {
	for i, kind := range []memoryKind{deviceMemory, deviceMemory, deviceMemory, coherentMemory, nonCoherentMemory, ordinaryMemory} {
		name := [...]string{"device", "coherent", "noncoherent", "ordinary"}[kind]
		p.lasting = append(p.lasting, p.newBuffer(fmt.Sprint(name, i), kind, rig.Noise(byte(p.Uint32()), bufferSize)))
	}
	p.live = slices.Clone(p.lasting)
	for _, kind := range []memoryKind{deviceMemory, coherentMemory, nonCoherentMemory} {
		p.flags = append(p.flags, p.newBuffer("flags", kind, make([]byte, flagsSize)))
	}

	limits := hipapi.PoolLimits{ReleaseThreshold: pick(p, []int{0, 1 << 20})}
	const anyReuse = hipapi.ReuseFollowEventDependencies | hipapi.ReuseOpportunistic | hipapi.ReuseInternalDependencies
	p.pool = checked(p.rig.NewPool(limits))(p.t)
	rig.Must(p.t, p.pool.SetSettings(hipapi.PoolSettings{PoolLimits: limits, Reuse: hipapi.PoolReuse(p.Uint32()) & anyReuse}))
	p.t.Cleanup(func() { rig.Must(p.t, p.pool.Destroy()) })
}

func (p *program) newBuffer(name string, kind memoryKind, contents []byte) *buffer {
	b := &buffer{name: name, kind: kind, model: contents}
	switch kind {
	case ordinaryMemory:
		b.host = bytes.Clone(contents)
		return b
	case deviceMemory:
		b.device = p.rig.Filled(contents)
	default:
		flags := hipapi.HostCoherent
		if kind == nonCoherentMemory {
			flags = hipapi.HostNonCoherent
		}
		b.host = checked(p.rig.HostMalloc(len(contents), flags))(p.t)
		b.device = checked(p.rig.HostGetDevicePointer(hipapi.Host(b.host)))(p.t)
		copy(b.host, contents)
	}
	p.t.Cleanup(func() { rig.Must(p.t, p.rig.Free(b.device)) })
	return b
}

func (p *program) enqueueWork(g *goroutine, s *stream) {
	p.enqueue(g, s, p.randomWork(p.randomKind(), p.live))
}

func (p *program) enqueue(g *goroutine, s *stream, w work) {
	w.apply(w.dst.model, w.src.model)
	register := p.access(g, s, []*buffer{w.src}, []*buffer{w.dst})
	t := p.add(g, s, w.String(), func() error { return w.enqueue(s.Stream, p.mix) })
	isUpload := w.src.kind == ordinaryMemory && (w.dst.kind == deviceMemory || w.dst.kind == devicePoolMemory)
	if w.kind == copyWork && !isUpload && (w.dst.kind == ordinaryMemory || w.src.kind == ordinaryMemory) {
		t.blocks()
	}
	register(t)
}

// touch changes host memory from the goroutine itself.
func (p *program) touch(g *goroutine, _ *stream) {
	w := p.randomWork(hostWork, p.live)
	w.apply(w.dst.model, w.src.model)
	register := p.access(g, nil, []*buffer{w.src}, []*buffer{w.dst})
	register(p.add(g, nil, "call the "+w.String(), func() error {
		w.onHost()
		return nil
	}))
}

// inspect compares a buffer with the model in the middle of the program.
func (p *program) inspect(g *goroutine, s *stream) {
	b := pick(p, p.live)
	want, register := bytes.Clone(b.model), p.access(g, s, []*buffer{b}, nil)
	t := p.add(g, s, "inspect "+b.name, func() error { return p.compare(s.Stream, b, want) })
	t.blocks()
	register(t)
}

func (p *program) compare(s *hipapi.Stream, b *buffer, want []byte) error {
	got := make([]byte, len(want))
	err := s.Memcpy(p.ctx, hipapi.Host(got), b.at(0), len(got), hipapi.MemcpyDefault)
	if err == nil && !bytes.Equal(got, want) {
		err = fmt.Errorf("%v holds\n%x, and in the model\n%x", b, got, want)
	}
	return err
}

func (p *program) allocate(g *goroutine, s *stream) { p.allocateFrom(g, s, p.randomPool()) }

func (p *program) randomPool() *hipapi.Pool {
	return pick(p, []*hipapi.Pool{p.pool, p.pool, p.rig.DefaultPool(), p.rig.HostPool()})
}

// allocateFrom fills the new block, which shows if its last owner still has need of it.
func (p *program) allocateFrom(g *goroutine, s *stream, pool *hipapi.Pool) *buffer {
	fill := byte(p.Uint32())
	b := &buffer{name: fmt.Sprint("block", len(p.steps)), kind: devicePoolMemory, model: bytes.Repeat([]byte{fill}, bufferSize)}
	if pool == p.rig.HostPool() {
		b.name, b.kind = "host"+b.name, hostPoolMemory
	}
	b.writer = p.add(g, s, "allocate "+b.name, func() (err error) {
		if b.device, err = s.MallocFromPoolAsync(bufferSize, pool); err == nil && b.cpuReaches() {
			b.host, err = p.rig.HostBytes(b.device, bufferSize)
		}
		return errors.Join(err, s.MemsetAsync(b.device, fill, bufferSize))
	})
	p.live = append(p.live, b)
	return b
}

// recycle tempts a pool to give a stream the block that a slower one has just freed.
func (p *program) recycle(g *goroutine, s *stream) {
	pool := p.randomPool()
	b := p.allocateFrom(g, s, pool)
	p.add(g, s, "dawdle", func() error { return s.LaunchHostFunc(dawdle) })
	p.freeBlock(g, s, b)
	p.allocateFrom(g, pick(p, p.streams), pool)
}

func (p *program) free(g *goroutine, s *stream) {
	if len(p.live) > len(p.lasting) {
		p.freeBlock(g, s, pickWhere(p, p.live, (*buffer).pooled))
	}
}

// freeBlock first mixes the block into a lasting buffer, so that its contents count.
func (p *program) freeBlock(g *goroutine, s *stream, b *buffer) {
	p.live = slices.DeleteFunc(p.live, func(other *buffer) bool { return other == b })
	w := work{kind: kernelWork, dst: pickWhere(p, p.lasting, (*buffer).gpuReaches), src: b, size: bufferSize}
	p.enqueue(g, s, w)
	if p.IntN(4) > 0 {
		p.access(g, s, nil, []*buffer{b})
		p.add(g, s, "free "+b.name, func() error { return s.FreeAsync(b.device) })
		return
	}
	for _, t := range b.readers {
		g.handOff(t)
	}
	p.add(g, nil, "wait and free "+b.name, func() error { return p.rig.FreeContext(p.ctx, b.device) })
}

func (p *program) trim(g *goroutine, _ *stream) {
	p.add(g, nil, "trim the pools", func() error { return errors.Join(p.pool.TrimTo(0), p.rig.DefaultPool().TrimTo(0)) })
}

// run issues each goroutine's steps, and then compares every buffer with the model.
func (p *program) run() error {
	results := make(chan error, len(p.goroutines))
	for _, g := range p.goroutines {
		go func() { results <- p.issue(g) }()
	}
	var err error
	for range p.goroutines {
		select {
		case result := <-results:
			err = errors.Join(err, result)
		case <-p.ctx.Done():
			return errors.Join(err, errors.New("the program is stuck"))
		}
	}
	err = errors.Join(err, p.rig.Synchronize(p.ctx))
	for _, b := range p.live {
		if err = errors.Join(err, p.compare(p.rig.NullStream(), b, b.model)); b.pooled() {
			err = errors.Join(err, p.rig.FreeContext(p.ctx, b.device))
		}
	}
	return err
}

// issue goes on after an error, since other goroutines wait for its steps.
func (p *program) issue(g *goroutine) (first error) {
	for _, t := range p.steps {
		if t.goroutine != g {
			continue
		}
		for _, other := range t.handoffs {
			<-other.returned
		}
		if err := t.call(); err != nil && first == nil {
			first = fmt.Errorf("step %d: %w", t.index, err)
		}
		close(t.returned)
	}
	return first
}

func (p *program) String() string {
	lines := slices.Clone(p.notes)
	for _, t := range p.steps {
		line, place := "", "host"
		for _, other := range t.handoffs {
			line += fmt.Sprintf(" (once %d is issued)", other.index)
		}
		if t.stream != nil {
			place = t.stream.name
		}
		lines = append(lines, fmt.Sprintf("%3d goroutine %d %-9s %s%s", t.index, t.goroutine.index, place, t.text, line))
	}
	return strings.Join(lines, "\n")
}
