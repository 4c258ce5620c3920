package model

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

type itemKind int

const (
	workItem itemKind = iota
	childItem
	allocItem
	freeItem
	recordItem
)

// An item is a node of a random graph. A list of items means each in its turn.
type item struct {
	kind     itemKind
	gpu      int
	work     work
	children []*item
	// An allocation's buffer lies at offset in size bytes.
	temporary    *buffer
	offset, size int
	event        *hipapi.Event
}

func (it *item) String() string {
	switch it.kind {
	case workItem:
		return fmt.Sprintf("%v on GPU %d", it.work, it.gpu)
	case childItem:
		return fmt.Sprintf("child %q", it.children)
	case allocItem:
		return fmt.Sprintf("allocate %v of %d bytes on GPU %d", it.temporary, it.size, it.gpu)
	case freeItem:
		return fmt.Sprint("free ", it.temporary)
	}
	return "record"
}

// works returns what the item does. To allocate or free memory counts as writing it.
func (it *item) works() (all []work) {
	switch it.kind {
	case workItem:
		return []work{it.work}
	case allocItem, freeItem:
		return []work{{kind: copyWork, dst: it.temporary, src: it.temporary}}
	}
	for _, child := range it.children {
		all = append(all, child.works()...)
	}
	return all
}

func (it *item) conflicts(other *item) bool {
	return slices.ContainsFunc(it.works(), func(w work) bool { return slices.ContainsFunc(other.works(), w.conflicts) })
}

// A graphMaker draws items for two GPUs, and makes graphs of them.
type graphMaker struct {
	*program
	gpus   [2]*rig.Rig
	mixes  [2]*hipapi.Kernel
	owners map[*buffer]int // of device memory
	made   []*hipapi.Graph
}

// newWork uses any memory for a copy, and else only what the GPU itself reaches.
func (m *graphMaker) newWork(buffers []*buffer) *item {
	it, kind := &item{gpu: m.IntN(2)}, m.randomKind()
	it.work = m.randomWork(kind, slices.DeleteFunc(slices.Clone(buffers), func(b *buffer) bool {
		owner, isDevice := m.owners[b]
		return isDevice && owner != it.gpu && kind != copyWork
	}))
	return it
}

func (m *graphMaker) newItems(count, depth int, buffers []*buffer) (items []*item) {
	var allocated []*item
	free := func() {
		a := pick(m.program, allocated)
		kept := work{kind: copyWork, dst: pick(m.program, m.lasting), src: a.temporary, size: 1 + m.IntN(bufferSize)}
		items = append(items, &item{gpu: a.gpu, work: kept}, &item{kind: freeItem, gpu: m.IntN(2), temporary: a.temporary, offset: a.offset})
		allocated = slices.DeleteFunc(allocated, func(other *item) bool { return other == a })
		buffers = slices.DeleteFunc(slices.Clone(buffers), func(b *buffer) bool { return b == a.temporary })
	}
	for range count {
		switch dice := m.IntN(12); {
		case dice == 0 && depth < 2:
			items = append(items, &item{kind: childItem, children: m.newItems(m.IntN(4), depth+1, buffers)})
		case dice == 1:
			items = append(items, &item{kind: recordItem, event: m.gpus[m.IntN(2)].Event()})
		case dice <= 4 && depth == 0 && len(allocated) > m.IntN(3):
			free()
		case dice <= 4 && depth == 0:
			a := m.newAllocation()
			cleared := work{kind: fillWork, dst: a.temporary, src: a.temporary, size: bufferSize, salt: m.Uint32()}
			items = append(items, a, &item{gpu: a.gpu, work: cleared})
			allocated, buffers = append(allocated, a), append(slices.Clip(buffers), a.temporary)
		default:
			items = append(items, m.newWork(buffers))
		}
	}
	for len(allocated) > 0 {
		free()
	}
	return items
}

func (m *graphMaker) newAllocation() *item {
	a := &item{kind: allocItem, gpu: m.IntN(2), size: pick(m.program, []int{bufferSize, 8 << 10, 1 << 20, 2 << 20, 3 << 20, 5 << 20})}
	a.offset = m.IntN(2) * (a.size - bufferSize)
	a.temporary = &buffer{name: fmt.Sprint("temporary", len(m.owners)), kind: deviceMemory, model: make([]byte, bufferSize)}
	m.owners[a.temporary] = a.gpu
	return a
}

// A made graph has the node of each item that it was built from by hand.
type madeGraph struct {
	*hipapi.Graph
	nodes map[*item]*hipapi.Node
}

func (m *graphMaker) paramsOf(it *item, shape *rand.Rand) hipapi.NodeParams {
	switch it.kind {
	case childItem:
		return hipapi.ChildGraphNode(m.build(it.children, shape).Graph)
	case allocItem:
		return hipapi.MemAllocNode(it.size).On(m.gpus[it.gpu].Device)
	case freeItem:
		return hipapi.MemFreeNode(it.temporary.device.Add(-it.offset))
	case recordItem:
		return hipapi.EventRecordNode(it.event)
	}
	return it.work.node(m.mixes[it.gpu]).On(m.gpus[it.gpu].Device)
}

// build adds the nodes in an order that shape decides, so that only the edges tell theirs.
func (m *graphMaker) build(items []*item, shape *rand.Rand) madeGraph {
	g := madeGraph{checked(m.gpus[shape.IntN(2)].NewGraph())(m.t), make(map[*item]*hipapi.Node)}
	m.made = append(m.made, g.Graph)
	order := shape.Perm(len(items))
	for _, allocations := range []bool{true, false} { // whose addresses the others need
		for _, i := range order {
			if it := items[i]; (it.kind == allocItem) == allocations {
				g.nodes[it] = checked(g.Add(m.paramsOf(it, shape)))(m.t)
				if allocations {
					it.temporary.device = g.nodes[it].Ptr().Add(it.offset)
				}
			}
		}
	}
	for i, it := range items {
		for _, earlier := range items[:i] {
			if it.conflicts(earlier) || it.kind == recordItem && shape.IntN(3) == 0 {
				rig.Must(m.t, g.AddDependency(g.nodes[earlier], g.nodes[it]))
			}
		}
	}
	return g
}

// capture deals the items out to streams of both GPUs, which fork and join.
func (m *graphMaker) capture(items []*item, shape *rand.Rand) madeGraph {
	var streams []*hipapi.Stream
	for i := range 2 * (1 + shape.IntN(3)) {
		streams = append(streams, m.gpus[i%2].Stream(hipapi.NonBlocking()))
	}
	recorded := func(s *hipapi.Stream) *hipapi.Event {
		e := checked(s.Device().NewEvent(0))(m.t)
		rig.Must(m.t, e.Record(s))
		return e
	}
	origin := streams[shape.IntN(2)]
	g := checked(origin.Capture(func() (err error) {
		start, done := recorded(origin), []*hipapi.Event(nil)
		for i, it := range items {
			s := streams[2*shape.IntN(len(streams)/2)+it.gpu]
			err = errors.Join(err, s.WaitEvent(start))
			for j, earlier := range items[:i] {
				if it.conflicts(earlier) {
					err = errors.Join(err, s.WaitEvent(done[j]))
				}
			}
			err, done = errors.Join(err, m.captureItem(s, it, shape)), append(done, recorded(s))
		}
		for _, e := range done {
			err = errors.Join(err, origin.WaitEvent(e))
		}
		return err
	}))(m.t)
	for _, s := range streams {
		rig.Must(m.t, s.Destroy())
	}
	m.made = append(m.made, g)
	return madeGraph{Graph: g}
}

func (m *graphMaker) captureItem(s *hipapi.Stream, it *item, shape *rand.Rand) error {
	switch it.kind {
	case workItem:
		return it.work.enqueue(s, m.mixes[it.gpu])
	case allocItem:
		p, err := s.MallocAsync(it.size)
		it.temporary.device = p.Add(it.offset)
		return err
	case freeItem:
		return s.FreeAsync(it.temporary.device)
	}
	exec := checked(m.build([]*item{it}, shape).Instantiate())(m.t)
	return errors.Join(exec.Launch(s), exec.Destroy())
}
