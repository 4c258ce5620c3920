package graph

import (
	"slices"

	"github.com/rocgo/rocgo/amd"
)

// A plan is an executable's own copy of a graph, by the nodes' positions. Its shape never changes.
type plan []planned

type planned struct {
	work     *Work
	deps     []int // positions, sorted
	child    plan
	disabled bool
	step     int   // in the command buffer; for a child graph, the one that all its nodes precede
	node     *Node // in the graph that the executable last took all its work from
}

// A planner turns graphs into plans, and into the steps of one command buffer.
type planner struct {
	steps   []amd.Step
	byStep  []*planned
	places  map[*Node]*planned
	scratch []*Node
	numbers []int // room for many short lists
}

func (p *planner) newList(length int) []int {
	if length > len(p.numbers) {
		p.numbers = make([]int, max(length, 2*len(p.steps)))
	}
	list := p.numbers[:0:length]
	p.numbers = p.numbers[length:]
	return list
}

// appendPositions appends those of a node's dependencies, sorted and distinct.
func appendPositions(positions []int, deps []*Node) []int {
	for _, dep := range deps {
		positions = append(positions, dep.position)
	}
	slices.Sort(positions)
	return slices.Compact(positions)
}

// add plans a graph whose roots follow some steps.
func (p *planner) add(g *Graph, entry []int) (plan, error) {
	order, err := g.order()
	if err != nil {
		return nil, err
	}
	nodes := make(plan, len(order))
	for _, n := range order {
		p.scratch = n.appendOrder(p.scratch[:0])
		own := &nodes[n.position]
		*own = planned{work: n.work, node: n, deps: appendPositions(p.newList(len(p.scratch)), p.scratch)}
		p.places[n] = own
		after := entry
		if len(own.deps) > 0 {
			after = p.newList(len(own.deps))
			for _, dep := range own.deps {
				after = append(after, nodes[dep].step)
			}
		}
		if n.child != nil {
			if after, err = p.addChild(own, after); err != nil {
				return nil, err
			}
		}
		own.step = p.addStep(own, amd.Step{Device: n.work.Device.Queues, Command: n.work.Command, Anchored: n.work.Event != nil, After: after})
	}
	return nodes, nil
}

// addChild returns the steps that end the child graph.
func (p *planner) addChild(own *planned, after []int) (ends []int, err error) {
	child, entry := own.node.child, []int{p.addStep(nil, amd.Step{After: after})}
	if own.child, err = p.add(child, entry); err != nil || len(own.child) == 0 {
		return entry, err
	}
	for n := range child.nodes.all {
		if n.out.len == 0 {
			ends = append(ends, own.child[n.position].step)
		}
	}
	return ends, nil
}

func (p *planner) addStep(of *planned, s amd.Step) int {
	p.steps, p.byStep = append(p.steps, s), append(p.byStep, of)
	return len(p.steps) - 1
}

// copyTo gives an empty graph the plan's nodes and edges.
func (p plan) copyTo(g *Graph) {
	nodes := make([]*Node, len(p))
	for i := range p {
		w := p[i].work
		if p[i].disabled {
			w = &Work{Device: w.Device}
		}
		nodes[i] = g.addCopy(w)
		p[i].child.copyTo(nodes[i].child)
	}
	for i := range p {
		for _, dep := range p[i].deps {
			g.addEdge(nodes[dep], nodes[i])
		}
	}
}
