package hipapi

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rocgo/rocgo/amd"
)

// MaxGraphNodes is the most nodes in a graph, counting those of its child graphs.
const MaxGraphNodes = 1 << 20

// A Graph is work for one device and the order that it needs, described once and
// then launched many times through [Graph.Instantiate].
type Graph struct {
	device *Device

	mu        sync.Mutex
	nodes     []*Node
	edges     map[edge]struct{}
	weight    int
	destroyed bool
	capturing bool // a capture that has not ended refers to its nodes
}

type edge struct{ from, to *Node }

// NewGraph returns an empty graph.
func (d *Device) NewGraph() (g *Graph, err error) {
	err = d.call("NewGraph", func() error {
		g = d.newGraph()
		return nil
	})
	return g, err
}

func (d *Device) newGraph() *Graph { return &Graph{device: d, edges: make(map[edge]struct{})} }

// call is for the calls on a graph, which need no GPU.
func (g *Graph) call(op string, body func() error) error {
	if g == nil || g.device == nil {
		return &Error{op, ErrInvalidValue, errNilHandle}
	}
	return g.device.callDespiteFault(op, body)
}

func (g *Graph) locked(body func() error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.destroyed {
		return refuse(ErrIllegalState, "the graph has been destroyed")
	}
	return body()
}

// Destroy gives up the graph. Its executables stay good.
func (g *Graph) Destroy() error { return g.call("Graph.Destroy", g.destroy) }

var errCapturing = refuse(ErrIllegalState, "the graph is still being captured")

func (g *Graph) destroy() error {
	return g.locked(func() error {
		if g.capturing {
			return errCapturing
		}
		for _, n := range g.nodes {
			n.work.memory.release(amd.Event{})
		}
		g.nodes, g.edges, g.destroyed = nil, nil, true
		return nil
	})
}

// Add adds a node that runs after deps.
func (g *Graph) Add(params NodeParams, deps ...*Node) (n *Node, err error) {
	err = g.call("Graph.Add", func() error {
		w, err := params.work(g.device)
		if err == nil {
			n, err = g.add(w, deps)
		}
		return err
	})
	return n, err
}

// add takes over the reference that w holds to its memory, even if it fails.
func (g *Graph) add(w work, deps []*Node) (*Node, error) {
	n := &Node{graph: g, kind: w.kind, work: w}
	err := g.locked(func() error {
		var err error
		for _, dep := range deps {
			if err == nil {
				err = g.link(dep, n)
			}
		}
		if err == nil {
			err = g.grow(w.weight())
		}
		if err != nil {
			for _, dep := range n.deps {
				delete(g.edges, edge{dep, n})
			}
			return err
		}
		n.index, g.nodes = len(g.nodes), append(g.nodes, n)
		return nil
	})
	if err != nil {
		w.memory.release(amd.Event{})
		return nil, err
	}
	return n, nil
}

func (g *Graph) grow(nodes int) error {
	if g.weight+nodes > MaxGraphNodes {
		return refuse(ErrInvalidValue, "a graph has at most %d nodes, those of child graphs included", MaxGraphNodes)
	}
	g.weight += nodes
	return nil
}

func (g *Graph) link(from, to *Node) error {
	_, exists := g.edges[edge{from, to}]
	switch {
	case from.owner() != g || to.owner() != g:
		return refuse(ErrInvalidValue, "a node is nil or of another graph")
	case from.destroyed || to.destroyed:
		return errNodeDestroyed
	case from == to:
		return refuse(ErrInvalidValue, "a node cannot depend on itself")
	case exists:
		return refuse(ErrInvalidValue, "the dependency on node %d exists already", from.index)
	}
	g.edges[edge{from, to}] = struct{}{}
	to.deps = append(to.deps, from)
	return nil
}

// AddDependency makes to run after from. A cycle is found by [Graph.Instantiate].
func (g *Graph) AddDependency(from, to *Node) error {
	return g.call("Graph.AddDependency", func() error {
		return g.locked(func() error { return g.link(from, to) })
	})
}

// RemoveDependency undoes a dependency.
func (g *Graph) RemoveDependency(from, to *Node) error {
	return g.call("Graph.RemoveDependency", func() error {
		return g.locked(func() error {
			if _, exists := g.edges[edge{from, to}]; !exists {
				return refuse(ErrInvalidValue, "the graph has no such dependency")
			}
			delete(g.edges, edge{from, to})
			to.deps = slices.DeleteFunc(to.deps, func(n *Node) bool { return n == from })
			return nil
		})
	})
}

// Nodes returns the graph's nodes, in the order in which they were added.
func (g *Graph) Nodes() (nodes []*Node, err error) {
	err = g.call("Graph.Nodes", func() error {
		return g.locked(func() error {
			nodes = slices.Clone(g.nodes)
			return nil
		})
	})
	return nodes, err
}

// order returns the nodes so that each comes after its dependencies, and otherwise
// as they were added. It keeps its own stack, since a chain may be very long.
func (g *Graph) order() ([]*Node, error) {
	const (
		unseen = iota
		open
		placed
	)
	type visit struct {
		node *Node
		next int // of node.deps
	}
	order, state := make([]*Node, 0, len(g.nodes)), make([]uint8, len(g.nodes))
	var stack []visit
	for _, root := range g.nodes {
		if state[root.index] == unseen {
			stack, state[root.index] = append(stack, visit{node: root}), open
		}
		for len(stack) > 0 {
			top := &stack[len(stack)-1]
			if top.next == len(top.node.deps) {
				order, state[top.node.index] = append(order, top.node), placed
				stack = stack[:len(stack)-1]
				continue
			}
			dep := top.node.deps[top.next]
			top.next++
			switch state[dep.index] {
			case open:
				return nil, refuse(ErrInvalidValue, "the dependency of node %d on node %d closes a cycle", top.node.index, dep.index)
			case unseen:
				stack, state[dep.index] = append(stack, visit{node: dep}), open
			}
		}
	}
	return order, nil
}

// WriteDOT writes the graph in Graphviz's language.
func (g *Graph) WriteDOT(w io.Writer) error {
	return g.call("Graph.WriteDOT", func() error {
		var text strings.Builder
		err := g.locked(func() error {
			text.WriteString("digraph rocgo {\n\tnode [shape=box];\n")
			for _, n := range g.nodes {
				fmt.Fprintf(&text, "\tn%d [label=\"%d: %s\"];\n", n.index, n.index, n.work.label())
				for _, dep := range n.deps {
					fmt.Fprintf(&text, "\tn%d -> n%d;\n", dep.index, n.index)
				}
			}
			text.WriteString("}\n")
			return nil
		})
		if err == nil {
			_, err = io.WriteString(w, text.String())
		}
		return err
	})
}

// dotEscaper covers what Graphviz interprets in a quoted label.
var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

func (w work) label() string {
	switch w.kind {
	case NodeKernel:
		// Quoting first turns control characters and invalid bytes into text.
		return "kernel " + dotEscaper.Replace(strconv.Quote(w.command.Name()))
	case NodeChildGraph:
		return fmt.Sprintf("child graph of %d nodes", len(w.child))
	case NodeMemAlloc, NodeMemFree:
		return fmt.Sprintf("%v of %d bytes", w.kind, w.memory.allocation.span.Size())
	}
	return w.kind.String()
}
