package hipapi

import (
	"io"
	"math"

	"github.com/rocgo/rocgo/hipapi/graph"
)

// MaxGraphNodes is the most nodes in a graph, counting those of its child graphs.
const MaxGraphNodes = graph.MaxNodes

// A Graph is work and the order that it needs, described once and then launched many
// times through [Graph.Instantiate]. Its nodes may be for any devices of the runtime.
type Graph graph.Graph

func (g *Graph) model() *graph.Graph { return (*graph.Graph)(g) }

// NewGraph returns an empty graph, whose nodes run on this device unless they name another.
func (d *Device) NewGraph() (g *Graph, err error) {
	err = d.call("NewGraph", func() error {
		g = (*Graph)(graph.New(d.inGraphs))
		return nil
	})
	return g, err
}

// Device returns the device that the graph was made on.
func (g *Graph) Device() *Device {
	if g == nil {
		return nil
	}
	return ownerOf(g.model().Device())
}

func ownerOf(d *graph.Device) *Device {
	if d == nil {
		return nil
	}
	return d.Owner.(*Device)
}

// callOnGraph is for the calls on a graph, a node or an executable, which need no GPU.
func (d *Device) callOnGraph(op string, body func() error) error {
	if d == nil {
		return &Error{op, ErrInvalidValue, errNilHandle}
	}
	return d.callDespiteFault(op, body)
}

func (g *Graph) call(op string, body func() error) error { return g.Device().callOnGraph(op, body) }

// Destroy gives up the graph. Its executables stay good.
func (g *Graph) Destroy() error { return g.call("Graph.Destroy", g.model().Destroy) }

// Add adds a node that runs after deps. Nodes that no dependency orders may run at the same time.
func (g *Graph) Add(params NodeParams, deps ...*Node) (n *Node, err error) {
	err = g.call("Graph.Add", func() error {
		w, err := params.work(g.Device())
		if err != nil {
			return err
		}
		added, err := g.model().Add(w, modelsOf(deps)...)
		n = (*Node)(added)
		return err
	})
	return n, err
}

// AddDependency makes to run after from. A cycle is found by [Graph.Instantiate].
func (g *Graph) AddDependency(from, to *Node) error {
	return g.call("Graph.AddDependency", func() error { return g.model().AddDependency(from.model(), to.model()) })
}

// RemoveDependency undoes a dependency.
func (g *Graph) RemoveDependency(from, to *Node) error {
	return g.call("Graph.RemoveDependency", func() error { return g.model().RemoveDependency(from.model(), to.model()) })
}

// Nodes returns the graph's nodes, in the order in which they were added.
func (g *Graph) Nodes() ([]*Node, error) { return g.list("Graph.Nodes", g.model().Nodes) }

func (g *Graph) list(op string, query func(limit int) (graph.Listing, error)) (nodes []*Node, err error) {
	err = g.call(op, func() error {
		all, err := query(math.MaxInt)
		nodes = nodesOf(all.Nodes)
		return err
	})
	return nodes, err
}

// Clone returns a copy of the graph, and the copy's node for each of this one's. A
// graph with allocation or free nodes gives [ErrNotSupported].
func (g *Graph) Clone() (clone *Graph, counterparts map[*Node]*Node, err error) {
	err = g.call("Graph.Clone", func() error {
		copied, err := g.model().Clone()
		if err != nil {
			return err
		}
		all, err := copied.Nodes(math.MaxInt)
		clone, counterparts = (*Graph)(copied), make(map[*Node]*Node, all.Total)
		for _, n := range all.Nodes {
			counterparts[(*Node)(n.Origin())] = (*Node)(n)
		}
		return err
	})
	return clone, counterparts, err
}

// WriteDOT writes the graph in Graphviz's language.
func (g *Graph) WriteDOT(w io.Writer) error {
	return g.call("Graph.WriteDOT", func() error {
		text, err := g.model().DOT()
		if err == nil {
			_, err = io.WriteString(w, text)
		}
		return err
	})
}
