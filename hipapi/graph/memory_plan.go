package graph

import (
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/amd"
)

// A timeshare makes the executables of one graph take turns with its memory.
type timeshare struct {
	mu      sync.Mutex
	lastUse amd.Event
}

// A memoryPlan is what each launch does to memory. The executable has a reference to it, and so has
// a launch while it is being enqueued.
type memoryPlan struct {
	refs   atomic.Int32
	blocks []*Block // with a reference to each
	// uses leaves out the temporaries, which cost a launch nothing.
	uses      []memoryUse
	timeshare *timeshare // nil if there is no block
	last      amd.Event  // of the launches
}

type memoryUse struct {
	block                           *Block
	allocatedBefore, allocatedAfter bool
}

// planMemory is for a graph that is locked.
func planMemory(g *Graph) (*memoryPlan, error) {
	uses, err := traceMemory(g)
	if err != nil {
		return nil, err
	}
	p := &memoryPlan{timeshare: g.tree.timeshare}
	for _, use := range uses {
		p.blocks = append(p.blocks, use.block)
		if temporary := use.block.share(); !temporary {
			p.uses = append(p.uses, use)
		}
	}
	return p.retain(), nil
}

func traceMemory(g *Graph) (uses []memoryUse, err error) {
	if g.tree.timeshare == nil {
		return nil, nil
	}
	order, err := g.order()
	places := make(map[*Block]int)
	for _, n := range order {
		b, allocates := n.work.Block, n.kind == MemAlloc
		if b == nil {
			continue
		}
		i, seen := places[b]
		if !seen {
			i, places[b] = len(uses), len(uses)
			uses = append(uses, memoryUse{b, !allocates, !allocates})
		}
		if uses[i].allocatedAfter == allocates {
			return nil, refuse(ErrInvalid, "the graph frees %#x twice, or before it allocates it", uint64(b.span.Addr()))
		}
		uses[i].allocatedAfter = allocates
	}
	return uses, err
}

func (p *memoryPlan) retain() *memoryPlan {
	p.refs.Add(1)
	return p
}

func (p *memoryPlan) release() {
	if p.refs.Add(-1) > 0 || len(p.blocks) == 0 {
		return
	}
	whenComplete(p.last, func() {
		for _, b := range p.blocks {
			b.release()
		}
	})
}

func (p *memoryPlan) lock() {
	if p.timeshare != nil {
		p.timeshare.mu.Lock()
	}
}

func (p *memoryPlan) unlock() {
	if p.timeshare != nil {
		p.timeshare.mu.Unlock()
	}
}

// prepare checks that a launch finds its memory as it expects, and returns what it has to follow.
func (p *memoryPlan) prepare(autoFree bool) (after []amd.Event, err error) {
	if p.timeshare == nil {
		return nil, nil
	}
	after = append(after, p.timeshare.lastUse)
	for _, use := range p.uses {
		allocated, lastUse := use.block.state()
		switch addr := uint64(use.block.span.Addr()); {
		case allocated && !use.allocatedBefore && !autoFree:
			return nil, refuse(ErrInvalid, "the graph allocates %#x, which an earlier launch left allocated; free it first", addr)
		case !allocated && use.allocatedBefore:
			return nil, refuse(ErrInvalid, "the graph frees %#x, which is not allocated", addr)
		case lastUse != after[0]:
			after = append(after, lastUse)
		}
	}
	return after, nil
}

func (p *memoryPlan) commit(launch amd.Event) {
	if p.timeshare == nil {
		return
	}
	p.last, p.timeshare.lastUse = launch.OrderOnly(), launch.OrderOnly()
	for _, use := range p.uses {
		use.block.use(p, use.allocatedAfter, launch)
	}
}

// freeLeftovers frees what the plan's launches have left allocated. It does nothing on nil.
func (p *memoryPlan) freeLeftovers(after amd.Event) {
	if p == nil {
		return
	}
	for _, use := range p.uses {
		use.block.deallocate(p, after)
	}
}
