package graph

import (
	"fmt"
	"strconv"
	"strings"
)

// DOT returns the graph in Graphviz's language. A child graph is a cluster beside its node.
func (g *Graph) DOT() (string, error) {
	var text strings.Builder
	err := g.locked(func() error {
		text.WriteString("digraph rocgo {\n\tnode [shape=box];\n")
		g.writeDOT(&text, 0)
		text.WriteString("}\n")
		return nil
	})
	return text.String(), err
}

// writeDOT names the nodes by numbers from first on, and returns the next that is free.
func (g *Graph) writeDOT(text *strings.Builder, first int) (next int) {
	g.number()
	next = first + g.nodes.len
	for n := range g.nodes.all {
		id := first + n.position
		fmt.Fprintf(text, "\tn%d [label=\"%d: %s\"];\n", id, n.position, n.label())
		for e := range n.in.all {
			fmt.Fprintf(text, "\tn%d -> n%d;\n", first+e.from.position, id)
		}
		if n.child != nil {
			fmt.Fprintf(text, "\tsubgraph cluster%d {\n\tlabel=\"child graph of node %d\";\n", id, n.position)
			next = n.child.writeDOT(text, next)
			text.WriteString("\t}\n")
		}
	}
	return next
}

// dotEscaper covers what Graphviz interprets in a quoted label.
var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

func (n *Node) label() string {
	w, label := n.work, n.kind.String()
	switch n.kind {
	case Kernel:
		// Quoting first turns control characters and invalid bytes into text.
		label += " " + dotEscaper.Replace(strconv.Quote(w.Command.Name()))
	case Child:
		return fmt.Sprintf("%s of %d nodes", label, n.child.nodes.len)
	case MemAlloc, MemFree:
		label += fmt.Sprintf(" of %d bytes", w.Block.span.Size())
	}
	if w.Device != n.graph.device {
		label += fmt.Sprintf(" on device %d", w.Device.Index)
	}
	return label
}
