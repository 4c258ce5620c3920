package hip

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"os"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/hipapi/graph"
)

var graphs = lazyTable[hipapi.Graph]{table: table[hipapi.Graph]{ifNull: errInvalidValue, ifUnknown: errInvalidValue}}

// endingHandles runs a call that may destroy a graph, which may be nil. If it has, the handles of
// the graph and of all that was in it end.
func endingHandles(g *hipapi.Graph, call func() error) error {
	if !graphs.knows(g) {
		return call()
	}
	forget := handlesIn((*graph.Graph)(g))
	err := call()
	if _, gone := (*graph.Graph)(g).Nodes(0); gone != nil {
		forget()
	}
	return err
}

// handlesIn returns a function that ends the handles of a graph and of all that is in it now.
func handlesIn(g *graph.Graph) (forget func()) {
	all, _ := g.Nodes(math.MaxInt) // one that is gone has none
	var children []func()
	for _, n := range all.Nodes {
		if n.Kind() == graph.Child {
			children = append(children, handlesOfNode(n))
		}
	}
	return func() {
		graphs.forget((*hipapi.Graph)(g))
		for _, n := range all.Nodes {
			nodes.forget((*hipapi.Node)(n))
		}
		for _, forget := range children {
			forget()
		}
	}
}

func handlesOfNode(n *graph.Node) (forget func()) {
	forgetChild := func() {}
	if _, child, _ := n.Work(); child != nil {
		forgetChild = handlesIn(child)
	}
	return func() {
		nodes.forget((*hipapi.Node)(n))
		forgetChild()
	}
}

func (t *thread) hipGraphCreate(out *handle, flags uint32) error {
	if flags != 0 {
		return errInvalidValue
	}
	g, err := t.device().NewGraph()
	if err == nil {
		*out = graphs.handleOf(g)
	}
	return err
}

func (*thread) hipGraphDestroy(h handle) error {
	g, err := graphs.get(h)
	switch {
	case h == 0:
		return errInvalidValue
	case err != nil:
		return hipapi.ErrIllegalState
	}
	return endingHandles(g, g.Destroy)
}

func (*thread) hipGraphClone(out *handle, h handle) error {
	return graphs.with(h, func(g *hipapi.Graph) error {
		clone, _, err := g.Clone()
		if err == nil {
			*out = graphs.handleOf(clone)
		}
		return err
	})
}

// onModel calls use with a handle's graph as its model has it. Queries of that fail only if it
// has been destroyed meanwhile.
func onModel(h handle, use func(*graph.Graph) error) error {
	return graphs.with(h, func(g *hipapi.Graph) error { return require(use((*graph.Graph)(g)) == nil) })
}

func (*thread) hipGraphNodeFindInClone(out *handle, original, h handle) error {
	return onModel(h, func(clone *graph.Graph) error {
		return nodes.with(original, func(n *hipapi.Node) error {
			found, err := clone.Counterpart((*graph.Node)(n))
			if err == nil {
				*out = nodes.handleOf((*hipapi.Node)(found))
			}
			return err
		})
	})
}

// eachEdge calls change for the pairs of two lists.
func eachEdge(h handle, from, to list[handle], count int, change func(g *hipapi.Graph, from, to *hipapi.Node) error) error {
	return graphs.with(h, func(g *hipapi.Graph) error {
		sources, err1 := nodesOf(from, count)
		targets, err2 := nodesOf(to, count)
		err := errors.Join(err1, err2)
		for i := 0; err == nil && i < count; i++ {
			err = change(g, sources[i], targets[i])
		}
		return err
	})
}

func (*thread) hipGraphAddDependencies(h handle, from, to list[handle], count int) error {
	return eachEdge(h, from, to, count, (*hipapi.Graph).AddDependency)
}

func (*thread) hipGraphRemoveDependencies(h handle, from, to list[handle], count int) error {
	return eachEdge(h, from, to, count, (*hipapi.Graph).RemoveDependency)
}

// answer is for a query for nodes. Without a list it gives their number, and with one
// as many as fit, with nulls after them.
func answer(out list[handle], count *int, query func(limit int) (graph.Listing, error)) error {
	if out.first == nil {
		all, err := query(0)
		*count = all.Total
		return require(err == nil)
	}
	space, err := out.of(*count)
	if err != nil {
		return err
	}
	found, err := query(len(space))
	clear(space)
	for i, n := range found.Nodes {
		space[i] = nodes.handleOf((*hipapi.Node)(n))
	}
	*count = len(found.Nodes)
	return require(err == nil)
}

func (*thread) hipGraphGetNodes(h handle, out list[handle], count *int) error {
	return onModel(h, func(g *graph.Graph) error { return answer(out, count, g.Nodes) })
}

func (*thread) hipGraphGetRootNodes(h handle, out list[handle], count *int) error {
	return onModel(h, func(g *graph.Graph) error { return answer(out, count, g.Roots) })
}

func (*thread) hipGraphGetEdges(h handle, from, to list[handle], count *int) error {
	return onModel(h, func(g *graph.Graph) error {
		if (from.first == nil) != (to.first == nil) {
			return errInvalidValue
		}
		var targets graph.Listing
		err := answer(from, new(*count), func(limit int) (sources graph.Listing, err error) {
			sources, targets, err = g.Edges(limit)
			return sources, err
		})
		return errors.Join(err, answer(to, count, func(int) (graph.Listing, error) { return targets, nil }))
	})
}

func (*thread) hipGraphNodeGetDependencies(h handle, out list[handle], count *int) error {
	return nodes.with(h, func(n *hipapi.Node) error { return answer(out, count, (*graph.Node)(n).Dependencies) })
}

func (*thread) hipGraphNodeGetDependentNodes(h handle, out list[handle], count *int) error {
	return nodes.with(h, func(n *hipapi.Node) error { return answer(out, count, (*graph.Node)(n).Dependents) })
}

func (*thread) hipGraphDebugDotPrint(h handle, path cString) error {
	return graphs.with(h, func(g *hipapi.Graph) error {
		var text bytes.Buffer
		if err := cmp.Or(require(path.first != nil), g.WriteDOT(&text)); err != nil {
			return err
		}
		if name, _ := path.text(); os.WriteFile(name, text.Bytes(), 0o666) != nil {
			return hipapi.ErrOperatingSystem
		}
		return nil
	})
}
