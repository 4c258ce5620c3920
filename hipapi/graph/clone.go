package graph

// Clone returns a copy of the graph and its children.
func (g *Graph) Clone() (*Graph, error) {
	clone := New(g.device)
	if err := g.locked(func() error { return g.copyTo(clone) }); err != nil {
		_ = clone.Destroy() // nobody else has it
		return nil, err
	}
	return clone, nil
}

func (g *Graph) copyTo(clone *Graph) error {
	g.number()
	copies := make([]*Node, 0, g.nodes.len)
	for n := range g.nodes.all {
		if n.work.Block != nil {
			return errNestedMemory
		}
		copied := clone.addCopy(n.work)
		copied.origin, copied.note = n, n.note
		if n.child != nil {
			if err := n.child.copyTo(copied.child); err != nil {
				return err
			}
		}
		copies = append(copies, copied)
	}
	for e := range g.edges.all {
		clone.addEdge(copies[e.from.position], copies[e.to.position])
	}
	clone.adopt(g.appendReferences(nil).retain())
	return nil
}

// addCopy adds a node with work that another has. If that is a child graph, it is still empty.
func (g *Graph) addCopy(w *Work) *Node {
	n := g.newNode(w)
	if w.Kind != Child {
		g.tree.size.leaves++
		return n
	}
	g.tree.size.children++
	n.child = newGraph(w.Device, g.tree)
	n.child.parent = n
	return n
}

// Counterpart returns the node that is a copy of another graph's.
func (g *Graph) Counterpart(original *Node) (n *Node, err error) {
	err = g.locked(func() error {
		if g.counterparts == nil {
			g.counterparts = make(map[*Node]*Node, g.nodes.len)
			for n := range g.nodes.all {
				g.counterparts[n.origin] = n
			}
		}
		n = g.counterparts[original]
		if original == nil || n == nil || n.work == nil {
			return refuse(ErrInvalid, "the graph has no copy of that node")
		}
		return nil
	})
	return n, err
}

// Origin returns the node that this one is a copy of, or nil.
func (n *Node) Origin() *Node {
	n.graph.tree.mu.Lock()
	defer n.graph.tree.mu.Unlock()
	return n.origin
}
