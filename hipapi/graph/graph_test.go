package graph

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func value[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var device = new(Device)

func empty() *Work { return &Work{Device: device} }

// The model is a list of nodes and a list of edges.
func TestQueriesAgreeWithLists(t *testing.T) {
	random, g := rand.New(rand.NewPCG(1, 2)), New(device)
	var nodes []*Node
	var edges [][2]*Node
	ends := func(side int, keep func([2]*Node) bool) (found []*Node) {
		for _, e := range edges {
			if keep(e) {
				found = append(found, e[side])
			}
		}
		return found
	}
	for step := range 3000 {
		nodes = append(nodes, value(g.Add(empty())))
		a, b := nodes[random.IntN(len(nodes))], nodes[random.IntN(len(nodes))]
		if at := slices.Index(edges, [2]*Node{a, b}); at >= 0 {
			must(t, g.RemoveDependency(a, b))
			edges = slices.Delete(edges, at, at+1)
		} else if g.AddDependency(a, b) == nil {
			edges = append(edges, [2]*Node{a, b})
		}
		from, to, err := g.Edges(math.MaxInt)
		must(t, err)
		roots := value(g.Roots(math.MaxInt))
		slices.SortFunc(roots.Nodes, func(a, b *Node) int { return a.serial - b.serial })
		for i, pair := range []struct {
			got  Listing
			want []*Node
		}{
			{value(g.Nodes(math.MaxInt)), nodes},
			{from, ends(0, func([2]*Node) bool { return true })},
			{to, ends(1, func([2]*Node) bool { return true })},
			{value(a.Dependencies(math.MaxInt)), ends(0, func(e [2]*Node) bool { return e[1] == a })},
			{value(a.Dependents(math.MaxInt)), ends(1, func(e [2]*Node) bool { return e[0] == a })},
			{roots, slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return slices.Contains(to.Nodes, n) })},
		} {
			if !slices.Equal(pair.got.Nodes, pair.want) || pair.got.Total != len(pair.want) {
				t.Fatalf("step %d: answer %d is wrong", step, i)
			}
		}
		if len(nodes) > 8 {
			must(t, b.Destroy())
			nodes = slices.DeleteFunc(nodes, func(n *Node) bool { return n == b })
			edges = slices.DeleteFunc(edges, func(e [2]*Node) bool { return e[0] == b || e[1] == b })
		}
	}
}

// A call that walks the graph would trip over the nodes in its middle, which are cut loose.
func TestQueriesEditsAndUpdatesLookAtNoOtherNode(t *testing.T) {
	g := New(device)
	nodes := []*Node{value(g.Add(empty()))}
	for range 100 {
		nodes = append(nodes, value(g.Add(empty(), nodes[len(nodes)-1])))
	}
	x := value(g.Instantiate(Options{}))
	for _, n := range nodes[10:90] {
		n.inNodes.item, n.in.first.item.inGraph.item, n.work = nil, nil, nil
	}

	changed := empty()
	must(t, nodes[95].SetWork(changed), x.SetWork(nodes[2], empty()), x.Update(g))
	if x.plan[95].work != changed || x.plan[2].work != nodes[2].work {
		t.Error("the update has missed a node")
	}
	first, _, err := g.Edges(3)
	must(t, err, nodes[5].Destroy(), g.RemoveDependency(nodes[96], nodes[97]), g.AddDependency(nodes[0], nodes[99]))
	value(g.Add(empty(), nodes[1]))
	got := [...]int{first.Total, value(g.Nodes(2)).Total, value(g.Roots(9)).Total, value(nodes[1].Dependents(9)).Total}
	if want := [...]int{100, 101, 3, 2}; got != want {
		t.Errorf("the counts are %v, want %v", got, want)
	}
}

func TestDOTKeepsChildrenApart(t *testing.T) {
	child, g := New(device), New(device)
	value(child.Add(empty(), value(child.Add(empty()))))
	value(g.Add(&Work{Device: &Device{Index: 1}}, value(g.Add(value(ChildWork(child))))))
	const want = `digraph rocgo {
	node [shape=box];
	n0 [label="0: child graph of 2 nodes"];
	subgraph cluster0 {
	label="child graph of node 0";
	n2 [label="0: empty"];
	n3 [label="1: empty"];
	n2 -> n3;
	}
	n1 [label="1: empty on device 1"];
	n0 -> n1;
}
`
	if got := value(g.DOT()); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
