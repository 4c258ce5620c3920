package graph

// A Listing is the first few nodes of some list, and the length of all of it. The calls that give
// one take a limit, and cost time in proportion to the nodes that they return.
type Listing struct {
	Nodes []*Node
	Total int
}

func listing[T any](l *list[T], limit int, nodeOf func(*T) *Node) Listing {
	nodes := make([]*Node, 0, min(limit, l.len))
	for item := range l.all {
		if len(nodes) == limit {
			break
		}
		nodes = append(nodes, nodeOf(item))
	}
	return Listing{nodes, l.len}
}

func (n *Node) self() *Node { return n }

func (e *edge) source() *Node { return e.from }

func (e *edge) target() *Node { return e.to }

// Nodes lists the graph's nodes, in the order in which they were added.
func (g *Graph) Nodes(limit int) (l Listing, err error) {
	err = g.locked(func() error {
		l = listing(&g.nodes, limit, (*Node).self)
		return nil
	})
	return l, err
}

// Roots lists the nodes that depend on none.
func (g *Graph) Roots(limit int) (l Listing, err error) {
	err = g.locked(func() error {
		l = listing(&g.roots, limit, (*Node).self)
		return nil
	})
	return l, err
}

// Edges lists the two ends of each dependency.
func (g *Graph) Edges(limit int) (from, to Listing, err error) {
	err = g.locked(func() error {
		from, to = listing(&g.edges, limit, (*edge).source), listing(&g.edges, limit, (*edge).target)
		return nil
	})
	return from, to, err
}

// Dependencies lists the nodes that this one waits for.
func (n *Node) Dependencies(limit int) (l Listing, err error) {
	err = n.graph.locked(func() error {
		l = listing(&n.in, limit, (*edge).source)
		return nil
	})
	return l, err
}

// Dependents lists the nodes that wait for this one.
func (n *Node) Dependents(limit int) (l Listing, err error) {
	err = n.graph.locked(func() error {
		l = listing(&n.out, limit, (*edge).target)
		return nil
	})
	return l, err
}

// Work returns what the node does, and its own child graph if it has one.
func (n *Node) Work() (w *Work, child *Graph, err error) {
	err = n.locked(func() error {
		w, child = n.work, n.child
		return nil
	})
	return w, child, err
}
