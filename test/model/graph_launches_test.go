package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func TestGraphs(t *testing.T) { runGraphs(t, *firstSeed, *programs) }

func TestLongGraphs(t *testing.T) {
	testenv.Long(t)
	runGraphs(t, 1<<32, 1500)
}

func runGraphs(t *testing.T, first, count uint64) {
	for start, end := first, first+count; start < end; start += batch {
		t.Run(fmt.Sprint("from=", start), func(t *testing.T) {
			t.Parallel()
			r, setting := openRandom(t, start, "&gpus=2"+[]string{"", "&bar=small&apu=off"}[start/batch%2])
			gpus := [2]*rig.Rig{r, r.Second()}
			gpus[1].Module()
			for seed := start; seed < min(start+batch, end) && !t.Failed(); seed++ {
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { runGraph(t, gpus, setting, seed) })
			}
		})
	}
}

func newGraphMaker(t *testing.T, gpus [2]*rig.Rig, seed uint64) *graphMaker {
	m := &graphMaker{program: &program{Rand: rand.New(rand.NewPCG(seed, 3)), t: t}, owners: make(map[*buffer]int)}
	for i, r := range gpus {
		m.gpus[i], m.mixes[i] = r.For(t), r.Kernel("mix")
	}
	for i, kind := range []memoryKind{deviceMemory, deviceMemory, deviceMemory, deviceMemory, coherentMemory, coherentMemory, ordinaryMemory} {
		r := m.gpus[i%2]
		b := &buffer{name: fmt.Sprint("buffer", i), kind: kind, model: rig.Noise(byte(seed)+byte(i), bufferSize)}
		switch kind {
		case deviceMemory:
			b.device, m.owners[b] = r.Filled(b.model), i%2
			t.Cleanup(func() { rig.Must(t, r.Free(b.device)) })
		case coherentMemory:
			b.host = r.Pinned(bufferSize)
			t.Cleanup(func() { rig.Must(t, r.HostFree(hipapi.Host(b.host))) })
		default:
			b.host = make([]byte, bufferSize)
		}
		copy(b.host, b.model)
		m.lasting = append(m.lasting, b)
	}
	return m
}

// A graphRun launches one executable, and changes it while earlier launches are under way.
type graphRun struct {
	*graphMaker
	items  []*item
	remake func() madeGraph
	exec   *hipapi.GraphExec
	first  madeGraph
	latest madeGraph // that the executable has its memory from
}

func runGraph(t *testing.T, gpus [2]*rig.Rig, setting string, seed uint64) {
	m := newGraphMaker(t, gpus, seed)
	r := &graphRun{graphMaker: m, items: m.newItems(1+m.IntN(24), 0, m.lasting)}
	makeGraph := []func([]*item, *rand.Rand) madeGraph{m.build, m.capture}[m.IntN(2)]
	r.remake = func() madeGraph { return makeGraph(r.items, rand.New(rand.NewPCG(seed, 4))) }
	defer func() {
		if t.Failed() {
			t.Logf("on %s:\n%q\n%q", setting, r.items, m.notes)
		}
	}()
	r.first = r.remake()
	r.latest, r.exec = r.first, checked(r.first.Instantiate())(t)

	streams := []*hipapi.Stream{m.gpus[0].Stream(), m.gpus[1].Stream(), m.gpus[0].Stream(hipapi.NonBlocking())}
	var last *hipapi.Stream
	for range 1 + m.IntN(4) {
		last = pick(m.program, streams)
		if m.IntN(3) == 0 {
			rig.Must(t, last.LaunchHostFunc(dawdle))
		}
		r.launch(last)
		r.update()
	}
	rig.Must(t, r.exec.Destroy())
	for _, g := range m.made {
		rig.Must(t, g.Destroy())
	}
	rig.Must(t, last.Synchronize(m.gpus[0].Context()))
	r.check()
	for _, s := range streams {
		rig.Must(t, s.Destroy())
	}
}

func (r *graphRun) launch(s *hipapi.Stream) {
	r.notes = append(r.notes, fmt.Sprint("launch on stream ", s.ID()))
	rig.Must(r.t, r.exec.Launch(s))
	for _, w := range (&item{kind: childItem, children: r.items}).works() {
		w.apply(w.dst.model, w.src.model)
	}
}

func (r *graphRun) update() {
	it := pick(r.program, r.items)
	switch dice := r.IntN(4); {
	case dice == 0:
		r.notes = append(r.notes, "update from a twin")
		r.resalt(r.items...)
		r.latest = r.remake()
		rig.Must(r.t, r.exec.Update(r.latest.Graph))
	case r.first.nodes == nil || it.kind != workItem:
	case dice == 1:
		r.notes = append(r.notes, fmt.Sprint("set in the executable: ", it))
		r.resalt(it)
		rig.Must(r.t, r.exec.SetNodeParams(r.first.nodes[it], r.paramsOf(it, nil)), r.latest.nodes[it].SetParams(r.paramsOf(it, nil)))
	default:
		r.notes = append(r.notes, fmt.Sprint("set in the graph: ", it))
		r.resalt(it)
		rig.Must(r.t, r.latest.nodes[it].SetParams(r.paramsOf(it, nil)), r.exec.Update(r.latest.Graph))
	}
}

func (r *graphRun) resalt(items ...*item) {
	for _, it := range items {
		it.work.salt = r.Uint32()
		r.resalt(it.children...)
	}
}

func (r *graphRun) check() {
	for _, it := range r.items {
		if it.kind == recordItem {
			rig.Equal(r.t, "whether an event is complete", checked(it.event.Query())(r.t), true)
		}
	}
	for _, b := range r.lasting {
		got := slices.Clone(b.host)
		if owner, isDevice := r.owners[b]; isDevice {
			got = r.gpus[owner].Read(b.device, bufferSize)
		}
		rig.SameBytes(r.t, b.name, got, b.model)
	}
	if machine := r.gpus[0].Machine; machine != nil && len(machine.Violations()) > 0 {
		r.t.Error(machine.Violations()[0])
	}
}
