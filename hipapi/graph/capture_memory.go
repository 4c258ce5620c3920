package graph

// maxPassedOn bounds the other streams whose frees an event tells of, so that a capture across
// many streams takes linear time.
const maxPassedOn = 64

// A lineage is memory nodes that a stream has captured one after the other, and what they are
// known to come after. Its eras end at the events that it records.
type lineage struct {
	last       *Node
	era        int
	freedInEra bool
	known      map[*lineage]int // the eras of others that are over
}

type knownFrees struct {
	lineage *lineage
	eras    int
}

// publish returns the frees that a point here comes after.
func (l *lineage) publish() (frees []knownFrees) {
	if l.freedInEra {
		l.era, l.freedInEra = l.era+1, false
	}
	if l.era > 0 {
		frees = append(frees, knownFrees{l, l.era})
	}
	for other, eras := range l.known {
		if len(frees) > maxPassedOn {
			break
		}
		frees = append(frees, knownFrees{other, eras})
	}
	return frees
}

func (l *lineage) learn(frees []knownFrees) {
	for _, f := range frees {
		if l.known == nil {
			l.known = make(map[*lineage]int)
		}
		l.known[f.lineage] = max(l.known[f.lineage], f.eras)
	}
}

func (l *lineage) mayUse(e *extent) bool {
	return e.lineage == nil || e.lineage == l || l.known[e.lineage] > e.era
}

// owner is for memory that the lineage frees now.
func (l *lineage) owner() owner {
	l.freedInEra = true
	return owner{l, l.era, l.last}
}

// addMemory adds a node that stays after the lineage's earlier ones and some others, whatever
// edges the program takes away.
func (p *part) addMemory(w *Work, after []*Node) error {
	n, err := p.add(w)
	if err != nil {
		return err
	}
	if p.lineage.last != nil {
		after = append(after, p.lineage.last)
	}
	p.lineage.last = n
	p.graph.tree.mu.Lock()
	defer p.graph.tree.mu.Unlock()
	n.memoryOrder = after
	return nil
}

// Allocate captures an allocation, in memory that the capture has freed if it can. describe
// returns the node's spec.
func (cs *Captures) Allocate(s *Stream, pool *Pool, size uint64, describe func(*Block) any) (*Block, error) {
	var (
		claimant *part
		c        *claim
	)
	err := cs.within(s, func(p *part) error {
		claimant, c = p, p.arenaOf(pool).claim(size, p.lineage.mayUse)
		return nil
	})
	if err != nil {
		return nil, err
	}
	b, err := c.fill(pool)

	cs.mu.Lock()
	defer cs.mu.Unlock()
	if s.part.Load() != claimant {
		c.drop(b)
		return nil, refuse(ErrIllegalState, "another goroutine ended the capture during this call")
	}
	claimant.arenas[pool].enter(c, b, claimant.lineage)
	if err != nil {
		return nil, err
	}
	return b, claimant.addMemory(&Work{Kind: MemAlloc, Device: pool.Device, Block: b, Spec: describe(b)}, c.freed)
}

func (c *capture) arenaOf(pool *Pool) *arena {
	if c.arenas == nil {
		c.arenas = make(map[*Pool]*arena)
	}
	if c.arenas[pool] == nil {
		c.arenas[pool] = &arena{free: newFreeExtents(), live: make(map[*Block][]piece)}
	}
	return c.arenas[pool]
}

// Free captures the work of a free node.
func (cs *Captures) Free(s *Stream, w *Work) error {
	reached := false
	err := cs.within(s, func(p *part) error {
		reached = true
		if err := p.addMemory(w, nil); err != nil {
			return err
		}
		if a := p.arenas[w.Block.pool]; a != nil {
			a.recycle(w.Block, p.lineage)
		}
		return nil
	})
	if !reached {
		w.Discard()
	}
	return err
}
