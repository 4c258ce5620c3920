package graph

import (
	"sync"

	"github.com/rocgo/rocgo/kfd"
)

// MaxNodes is the most nodes in a graph, counting those of its child graphs. Nodes that are child
// graphs are counted apart, and have the same limit.
const MaxNodes = 1 << 20

// A Graph is nodes and the order that they need.
type Graph struct {
	device *Device
	tree   *tree
	parent *Node // nil unless it is a child graph

	// The tree's lock guards these.
	nodes, roots list[Node]
	edges        list[edge]
	edgeBetween  map[[2]*Node]*edge
	added        int                 // nodes so far
	numberedAt   stamp               // the tree's shape when the nodes got their positions
	counterparts map[*Node]*Node     // made by the first call of Counterpart
	captures     int                 // that add to it now
	objects      map[*UserObject]int // its references
	destroyed    bool
}

// A stamp is a time in the edits of a tree. The first is 1.
type stamp uint64

// A tree is what a graph has in common with its children.
type tree struct {
	mu   sync.Mutex
	size size
	now  stamp
	// reshaped is when a node or an edge last came or went, and changed has the nodes that have
	// been given other work, the latest last.
	reshaped stamp
	changed  list[Node]
	// lostEdge is set once the edges may no longer imply each node's memoryOrder.
	lostEdge  bool
	timeshare *timeshare // nil unless the graph has a memory node
	// dropped has references that an edit has given up. They are released after the lock, since
	// that may call the program.
	dropped references
	// hasObjects is set once any of its graphs has had a user object.
	hasObjects bool
}

func (t *tree) tick() stamp {
	t.now++
	return t.now
}

type size struct{ leaves, children int }

func (t *tree) resize(gone, added size) error {
	s := size{t.size.leaves - gone.leaves + added.leaves, t.size.children - gone.children + added.children}
	if max(s.leaves, s.children) > MaxNodes {
		return refuse(ErrInvalid, "a graph has at most %d nodes, those of child graphs included", MaxNodes)
	}
	t.size, t.reshaped = s, t.tick()
	return nil
}

// A Node is one step of a graph.
type Node struct {
	graph  *Graph
	serial int // its place in the order of adding
	kind   Kind
	addr   kfd.Addr // of its block

	// The tree's lock guards these.
	work     *Work  // nil once destroyed
	child    *Graph // if that is its kind
	in, out  list[edge]
	position int // see Graph.number
	origin   *Node
	note     any
	// memoryOrder has the memory nodes that a captured one must follow, to share their memory.
	memoryOrder                 []*Node
	changedAt                   stamp
	inNodes, inRoots, inChanged link[Node]
}

type edge struct {
	from, to              *Node
	inGraph, inFrom, inTo link[edge]
}

// New returns an empty graph, whose device is the default for its nodes.
func New(d *Device) *Graph { return newGraph(d, &tree{now: 1, reshaped: 1}) }

func newGraph(d *Device, t *tree) *Graph {
	return &Graph{device: d, tree: t, edgeBetween: make(map[[2]*Node]*edge)}
}

// Device returns what [New] was given.
func (g *Graph) Device() *Device { return g.device }

// Graph returns the node's graph, or nil for a nil node.
func (n *Node) Graph() *Graph {
	if n == nil {
		return nil
	}
	return n.graph
}

// Kind returns what the node does.
func (n *Node) Kind() Kind { return n.kind }

// Addr returns the address of a memory node's block, even once the graph is destroyed.
func (n *Node) Addr() kfd.Addr { return n.addr }

func (g *Graph) locked(body func() error) error {
	g.tree.mu.Lock()
	defer g.tree.unlock()
	if g.destroyed {
		return refuse(ErrIllegalState, "the graph has been destroyed")
	}
	return body()
}

func (t *tree) unlock() {
	dropped := t.dropped
	t.dropped = nil
	t.mu.Unlock()
	dropped.release()
}

// Note returns what [Node.SetNote] has stored, or nil.
func (n *Node) Note() (note any, err error) {
	err = n.locked(func() error {
		note = n.note
		return nil
	})
	return note, err
}

// SetNote stores a value of the caller's, which copies of the node get too.
func (n *Node) SetNote(note any) error {
	return n.locked(func() error {
		n.note = note
		return nil
	})
}

func (n *Node) locked(body func() error) error {
	return n.graph.locked(func() error {
		if n.work == nil {
			return errNodeDestroyed
		}
		return body()
	})
}

// number gives each node its position among the graph's, which holds until the tree is reshaped.
func (g *Graph) number() {
	if g.numberedAt == g.tree.reshaped {
		return
	}
	g.numberedAt = g.tree.reshaped
	position := 0
	for n := range g.nodes.all {
		n.position = position
		position++
	}
}

// appendOrder appends the nodes that must come before n.
func (n *Node) appendOrder(nodes []*Node) []*Node {
	for e := range n.in.all {
		nodes = append(nodes, e.from)
	}
	if n.graph.tree.lostEdge {
		nodes = append(nodes, n.memoryOrder...)
	}
	return nodes
}

// order numbers the nodes, and returns them so that each comes after its dependencies, and
// otherwise as they were added. It keeps its own stack, since a chain may be very long.
func (g *Graph) order() ([]*Node, error) {
	const (
		unseen = iota
		open
		placed
	)
	g.number()
	order, state := make([]*Node, 0, g.nodes.len), make([]uint8, g.nodes.len)
	var stack []*Node
	for root := range g.nodes.all {
		for stack = append(stack, root); len(stack) > 0; {
			top := stack[len(stack)-1]
			if state[top.position] != unseen {
				if state[top.position] == open {
					order, state[top.position] = append(order, top), placed
				}
				stack = stack[:len(stack)-1]
				continue
			}
			state[top.position] = open
			below := len(stack)
			stack = top.appendOrder(stack)
			for _, dep := range stack[below:] {
				if state[dep.position] == open {
					return nil, refuse(ErrInvalid, "the dependency of node %d on node %d closes a cycle", top.position, dep.position)
				}
			}
		}
	}
	return order, nil
}
