package graph

import (
	"fmt"
	"slices"

	"github.com/rocgo/rocgo/amd"
)

// A Mismatch is why an executable cannot take a node's work.
type Mismatch uint8

// The mismatches.
const (
	OtherTopology Mismatch = iota + 1
	OtherKind
	OtherDevice
)

// An UpdateError is a graph, or a node's work, that does not fit an executable.
type UpdateError struct {
	// Node is nil if the graphs themselves differ in their number of nodes.
	Node     *Node
	Mismatch Mismatch
	text     string
}

func (e *UpdateError) Error() string { return e.text }

func mismatch(n *Node, why Mismatch, format string, args ...any) error {
	return &UpdateError{n, why, n.path() + " " + fmt.Sprintf(format, args...)}
}

// path names a node by its position and those of the nearest few child graphs that it is in.
func (n *Node) path() string {
	const most = 8
	if n == nil {
		return "the graph"
	}
	text := ""
	for depth := 0; n != nil && depth < most; n, depth = n.graph.parent, depth+1 {
		n.graph.number()
		if depth > 0 {
			text += " in "
		}
		text += fmt.Sprintf("node %d", n.position)
	}
	return text
}

// A source is the graph that an executable last took all its work from, and when.
type source struct {
	graph *Graph
	at    stamp
	// overridden has the nodes that have been given other work since.
	overridden map[*planned]struct{}
}

func sourceOf(g *Graph) source { return source{graph: g, at: g.tree.now} }

// A pairing is a graph's node, and the executable's that is to take its work.
type pairing struct {
	node *Node
	own  *planned
}

// A matcher finds the nodes of a graph in a plan.
type matcher struct {
	pairs     []pairing
	deps      []*Node
	positions []int
}

// matchAll pairs nodes by their positions. owner is the node to blame if their numbers differ.
func (m *matcher) matchAll(g *Graph, p plan, owner *Node) error {
	if g.nodes.len != len(p) {
		return mismatch(owner, OtherTopology, "has %d nodes, and in the executable %d", g.nodes.len, len(p))
	}
	g.number()
	for n := range g.nodes.all {
		own := &p[n.position]
		if err := m.match(n, own); err != nil {
			return err
		}
		m.deps = n.appendOrder(m.deps[:0])
		m.positions = appendPositions(m.positions[:0], m.deps)
		if !slices.Equal(m.positions, own.deps) {
			return mismatch(n, OtherTopology, "has other dependencies than in the executable")
		}
		if n.child != nil {
			if err := m.matchAll(n.child, own.child, n); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *matcher) match(n *Node, own *planned) error {
	m.pairs = append(m.pairs, pairing{n, own})
	if why, text := own.refuses(n.work); why != 0 {
		return mismatch(n, why, "%s", text)
	}
	return nil
}

// refuses returns no mismatch if the node can take other work.
func (own *planned) refuses(w *Work) (Mismatch, string) {
	switch old := own.work; {
	case w.Kind != old.Kind:
		return OtherKind, fmt.Sprintf("is of the kind %q, and in the executable %q", w.Kind, old.Kind)
	case w.Device != old.Device && (w.Command != nil || w.Event != nil):
		return OtherDevice, fmt.Sprintf("is for device %d, and in the executable for device %d", w.Device.Index, old.Device.Index)
	}
	return 0, ""
}

// matchChanged is matchAll for the source, if that has kept its shape.
func (m *matcher) matchChanged(s source, p plan) error {
	for place := s.graph.tree.changed.last; place != nil && place.item.changedAt > s.at; place = place.prev {
		if own := p.find(s.graph, place.item); own != nil {
			if err := m.match(place.item, own); err != nil {
				return err
			}
		}
	}
	for own := range s.overridden {
		if err := m.match(own.node, own); err != nil {
			return err
		}
	}
	return nil
}

// find returns nil for a node that is neither in the graph of the plan nor in its children.
func (p plan) find(g *Graph, n *Node) *planned {
	if n.graph == g {
		return &p[n.position]
	}
	if n.graph.parent == nil {
		return nil
	}
	if outer := p.find(g, n.graph.parent); outer != nil {
		return &outer.child[n.position]
	}
	return nil
}

// Update takes the work of all nodes from a graph of the same shape, or changes nothing. For the
// graph that it last took them from, it looks only at the nodes that have changed since.
func (x *Exec) Update(g *Graph) error {
	var old references
	defer func() { x.releaseAfterLaunches(old) }()
	return x.locked(func() error {
		return g.locked(func() error {
			var m matcher
			if g == x.source.graph && g.tree.reshaped <= x.source.at {
				if err := m.matchChanged(x.source, x.plan); err != nil {
					return err
				}
			} else if err := x.matchAnew(&m, g); err != nil {
				return err
			}
			for _, pair := range m.pairs {
				pair.own.node = pair.node
				x.replace(pair.own, pair.node.work)
			}
			x.source = sourceOf(g)
			old, x.objects = x.objects, g.appendAllReferences(nil).retain()
			return nil
		})
	})
}

// matchAnew also takes the graph's memory, which is the last thing that can fail.
func (x *Exec) matchAnew(m *matcher, g *Graph) error {
	m.pairs = make([]pairing, 0, len(x.plan))
	if err := m.matchAll(g, x.plan, nil); err != nil {
		return err
	}
	memory, err := planMemory(g)
	if err == nil {
		x.memory.release()
		x.memory = memory
	}
	return err
}

func (x *Exec) replace(own *planned, w *Work) {
	if w != own.work && w.Command != nil && !own.disabled {
		x.buffer.Replace(own.step, w.Command)
	}
	own.work = w
}

func (x *Exec) placeOf(n *Node) (*planned, error) {
	if own := x.places[n]; own != nil {
		return own, nil
	}
	return nil, refuse(ErrInvalid, "the node was not in the graph when it was instantiated")
}

// DeviceOf returns the device that runs a node in the executable.
func (x *Exec) DeviceOf(n *Node) (d *Device, err error) {
	err = x.locked(func() error {
		own, err := x.placeOf(n)
		if err == nil {
			d = own.work.Device
		}
		return err
	})
	return d, err
}

// SetWork gives one of the nodes that were instantiated other work, which [Node.CheckReplacement]
// has allowed.
func (x *Exec) SetWork(n *Node, w *Work) error {
	defer w.Discard()
	return x.locked(func() error {
		own, err := x.placeOf(n)
		if err != nil {
			return err
		}
		if why, text := own.refuses(w); why != 0 {
			return &UpdateError{n, why, "the node " + text}
		}
		if w.child == nil {
			x.override(own, w)
			return nil
		}
		var m matcher
		if err := m.matchAll(w.child, own.child, nil); err != nil {
			if e, ok := err.(*UpdateError); ok { //nolint:errorlint // It is this package's own result.
				e.Node, e.text = n, "in the child graph, "+e.text
			}
			return err
		}
		for _, pair := range m.pairs {
			x.override(pair.own, pair.node.work)
		}
		x.objects = append(x.objects, w.child.appendAllReferences(nil).retain()...)
		return nil
	})
}

func (x *Exec) override(own *planned, w *Work) {
	if x.source.overridden == nil {
		x.source.overridden = make(map[*planned]struct{})
	}
	x.source.overridden[own] = struct{}{}
	x.replace(own, w)
}

func (x *Exec) withSwitchable(n *Node, use func(*planned)) error {
	return x.locked(func() error {
		own, err := x.placeOf(n)
		if err != nil {
			return err
		}
		if kind := own.work.Kind; kind != Kernel && kind != Memcpy && kind != Memset {
			return refuse(ErrInvalid, "only kernels, copies and fills can be disabled, and the node is of the kind %q", kind)
		}
		use(own)
		return nil
	})
}

// Enabled reports whether launches do a node's work.
func (x *Exec) Enabled(n *Node) (enabled bool, err error) {
	err = x.withSwitchable(n, func(own *planned) { enabled = !own.disabled })
	return enabled, err
}

// SetEnabled says whether later launches do a node's work. Updates leave that as it is.
func (x *Exec) SetEnabled(n *Node, enabled bool) error {
	return x.withSwitchable(n, func(own *planned) {
		command := own.work.Command
		if !enabled {
			command = new(amd.Command).Record()
		}
		own.disabled = !enabled
		x.buffer.Replace(own.step, command)
	})
}
