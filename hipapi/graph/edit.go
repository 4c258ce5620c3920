package graph

// Add adds a node that runs after deps.
func (g *Graph) Add(w *Work, deps ...*Node) (n *Node, err error) {
	err = g.locked(func() (err error) {
		n, err = g.add(w, deps)
		return err
	})
	if err != nil {
		w.Discard()
	}
	return n, err
}

func (g *Graph) add(w *Work, deps []*Node) (n *Node, err error) {
	if w.Block != nil && g.parent != nil {
		return nil, errNestedMemory
	}
	n = g.newNode(w)
	for i := 0; i < len(deps) && err == nil; i++ {
		err = g.link(deps[i], n)
	}
	if err == nil {
		err = g.tree.resize(size{}, w.size())
	}
	if err != nil {
		g.detach(n)
		return nil, err
	}
	if w.Block != nil {
		n.addr = w.Block.span.Addr()
		if g.tree.timeshare == nil {
			g.tree.timeshare = new(timeshare)
		}
	}
	n.adoptChild(w)
	return n, nil
}

func (g *Graph) newNode(w *Work) *Node {
	n := &Node{graph: g, serial: g.added, kind: w.Kind, work: w}
	g.added++
	g.nodes.push(&n.inNodes, n)
	g.roots.push(&n.inRoots, n)
	return n
}

// size is for work that no node has yet.
func (w *Work) size() size {
	if w.child == nil {
		return size{leaves: 1}
	}
	s := w.child.tree.size
	s.children++
	return s
}

func (n *Node) size() size {
	if n.child == nil {
		return size{leaves: 1}
	}
	s := size{children: 1}
	for inner := range n.child.nodes.all {
		part := inner.size()
		s.leaves, s.children = s.leaves+part.leaves, s.children+part.children
	}
	return s
}

func (n *Node) adoptChild(w *Work) {
	if w.child != nil {
		n.child, w.child = w.child, nil
		n.child.parent = n
		n.child.moveTo(n.graph.tree)
	}
}

// moveTo is for a graph that nobody else can reach yet.
func (g *Graph) moveTo(t *tree) {
	g.tree, g.numberedAt = t, 0
	t.hasObjects = t.hasObjects || len(g.objects) > 0
	for n := range g.nodes.all {
		if n.child != nil {
			n.child.moveTo(t)
		}
	}
}

func (g *Graph) link(from, to *Node) error {
	switch {
	case from.Graph() != g || to.Graph() != g:
		return refuse(ErrInvalid, "a node is nil or of another graph")
	case from.work == nil || to.work == nil:
		return errNodeDestroyed
	case from == to:
		return refuse(ErrInvalid, "a node cannot depend on itself")
	case g.edgeBetween[[2]*Node{from, to}] != nil:
		return refuse(ErrInvalid, "the dependency on a %v node exists already", from.kind)
	}
	g.addEdge(from, to)
	return nil
}

func (g *Graph) addEdge(from, to *Node) {
	e := &edge{from: from, to: to}
	g.edgeBetween[[2]*Node{from, to}] = e
	g.edges.push(&e.inGraph, e)
	from.out.push(&e.inFrom, e)
	to.in.push(&e.inTo, e)
	g.roots.remove(&to.inRoots)
	g.tree.reshaped = g.tree.tick()
}

func (g *Graph) removeEdge(e *edge) {
	delete(g.edgeBetween, [2]*Node{e.from, e.to})
	g.edges.remove(&e.inGraph)
	e.from.out.remove(&e.inFrom)
	e.to.in.remove(&e.inTo)
	if e.to.in.len == 0 {
		g.roots.push(&e.to.inRoots, e.to)
	}
	g.tree.reshaped = g.tree.tick()
}

// AddDependency makes to run after from. A cycle is found by [Graph.Instantiate].
func (g *Graph) AddDependency(from, to *Node) error {
	return g.locked(func() error { return g.link(from, to) })
}

// RemoveDependency undoes a dependency.
func (g *Graph) RemoveDependency(from, to *Node) error {
	return g.locked(func() error {
		e := g.edgeBetween[[2]*Node{from, to}]
		if e == nil {
			return refuse(ErrInvalid, "the graph has no such dependency")
		}
		g.removeEdge(e)
		g.tree.lostEdge = true
		return nil
	})
}

// CheckReplacement refuses to give a node work of some kind.
func (n *Node) CheckReplacement(kind Kind) error {
	switch {
	case kind != n.kind:
		return refuse(ErrInvalid, "the node is of the kind %q, and the parameters of %q", n.kind, kind)
	case kind == MemAlloc || kind == MemFree:
		return refuse(ErrInvalid, "allocation and free nodes cannot change")
	}
	return nil
}

// SetWork gives the node other work, which [Node.CheckReplacement] has allowed.
func (n *Node) SetWork(w *Work) error {
	return n.locked(func() error {
		t := n.graph.tree
		if n.child != nil {
			if err := t.resize(n.size(), w.size()); err != nil {
				return err
			}
			n.child.clear()
			n.adoptChild(w)
		}
		n.work, n.changedAt = w, t.tick()
		t.changed.remove(&n.inChanged)
		t.changed.push(&n.inChanged, n)
		return nil
	})
}

// Destroy takes the node and its edges out of its graph.
func (n *Node) Destroy() error {
	g := n.graph
	return n.locked(func() error {
		switch {
		case g.captures > 0:
			return errCapturing
		case n.work.Block != nil:
			return refuse(ErrNotSupported, "allocation and free nodes stay in their graph")
		}
		_ = g.tree.resize(n.size(), size{}) // it only shrinks
		g.tree.lostEdge = true
		g.detach(n)
		n.clear()
		return nil
	})
}

func (g *Graph) detach(n *Node) {
	for e := range n.in.all {
		g.removeEdge(e)
	}
	for e := range n.out.all {
		g.removeEdge(e)
	}
	g.nodes.remove(&n.inNodes)
	g.roots.remove(&n.inRoots)
}

// clear lets go of all that the node refers to, since executables and copies may keep it.
func (n *Node) clear() {
	n.work.Discard()
	if n.child != nil {
		n.child.clear()
	}
	n.graph.tree.changed.remove(&n.inChanged)
	n.work, n.child, n.origin, n.memoryOrder = nil, nil, nil, nil
	n.in, n.out, n.inNodes, n.inRoots = list[edge]{}, list[edge]{}, link[Node]{}, link[Node]{}
}

// Destroy gives up the graph. Its executables stay good.
func (g *Graph) Destroy() error {
	return g.locked(func() error {
		switch {
		case g.captures > 0:
			return errCapturing
		case g.parent != nil:
			return refuse(ErrIllegalState, "a child graph goes with its node")
		}
		g.clear()
		return nil
	})
}

func (g *Graph) clear() {
	for n := range g.nodes.all {
		n.clear()
	}
	g.nodes, g.roots, g.edges = list[Node]{}, list[Node]{}, list[edge]{}
	g.tree.dropped = g.appendReferences(g.tree.dropped)
	g.edgeBetween, g.counterparts, g.objects, g.destroyed = nil, nil, nil, true
}
