package hipapi

import "github.com/rocgo/rocgo/hipapi/graph"

// A NodeKind is what a graph's node does.
type NodeKind uint8

// The kinds of node.
const (
	NodeEmpty       = NodeKind(graph.Empty)
	NodeKernel      = NodeKind(graph.Kernel)
	NodeMemcpy      = NodeKind(graph.Memcpy)
	NodeMemset      = NodeKind(graph.Memset)
	NodeHost        = NodeKind(graph.Host)
	NodeEventRecord = NodeKind(graph.EventRecord)
	NodeEventWait   = NodeKind(graph.EventWait)
	NodeChildGraph  = NodeKind(graph.Child)
	NodeMemAlloc    = NodeKind(graph.MemAlloc)
	NodeMemFree     = NodeKind(graph.MemFree)
	// NodeValue writes words and waits for them.
	NodeValue = NodeKind(graph.Value)
)

// String names the kind in a word or two.
func (k NodeKind) String() string { return graph.Kind(k).String() }

// A Node is one step of a [Graph].
type Node graph.Node

func (n *Node) model() *graph.Node { return (*graph.Node)(n) }

func modelsOf(nodes []*Node) []*graph.Node {
	models := make([]*graph.Node, len(nodes))
	for i, n := range nodes {
		models[i] = n.model()
	}
	return models
}

func nodesOf(models []*graph.Node) (nodes []*Node) {
	for _, n := range models {
		nodes = append(nodes, (*Node)(n))
	}
	return nodes
}

func (n *Node) owner() *Graph { return (*Graph)(n.model().Graph()) }

// Kind returns what the node does.
func (n *Node) Kind() NodeKind {
	if n == nil {
		return NodeEmpty
	}
	return NodeKind(n.model().Kind())
}

// Device returns the device that runs the node, or nil once that is destroyed.
func (n *Node) Device() *Device {
	if n.owner() == nil {
		return nil
	}
	w, _, err := n.model().Work()
	if err != nil {
		return nil
	}
	return ownerOf(w.Device)
}

// Ptr returns the address of an allocation node's memory, and else null.
func (n *Node) Ptr() DevicePtr {
	if n.Kind() != NodeMemAlloc {
		return 0
	}
	return DevicePtr(n.model().Addr())
}

// Spec returns what the node has been given. It is nil for an empty node and a captured prefetch.
func (n *Node) Spec() (spec NodeSpec, err error) {
	err = n.owner().call("Node.Spec", func() error {
		w, child, err := n.model().Work()
		switch {
		case err != nil:
		case child != nil:
			spec = ChildGraphSpec{(*Graph)(child)}
		default:
			spec, _ = w.Spec.(NodeSpec)
		}
		if kernel, ok := spec.(KernelSpec); ok {
			kernel.Args = append(Packed{}, kernel.Args...)
			spec = kernel
		}
		return err
	})
	return spec, err
}

// KernelHints is what HIP lets a program say about a kernel node. As there, it has no effect.
type KernelHints struct {
	Priority Priority
	// Cooperative is the number with which a C program has set [LaunchConfig.Cooperative].
	Cooperative int32
	// AccessPolicy is the bytes of a hipAccessPolicyWindow.
	AccessPolicy [32]byte
}

// Hints returns what [Node.SetHints] has stored.
func (n *Node) Hints() (hints KernelHints, err error) {
	err = n.owner().call("Node.Hints", func() error {
		note, err := n.model().Note()
		hints, _ = note.(KernelHints)
		return err
	})
	return hints, err
}

// SetHints stores hints, which copies of the node get too.
func (n *Node) SetHints(hints KernelHints) error {
	return n.owner().call("Node.SetHints", func() error { return n.model().SetNote(hints) })
}

// Dependencies returns the nodes that this one waits for.
func (n *Node) Dependencies() ([]*Node, error) {
	return n.owner().list("Node.Dependencies", n.model().Dependencies)
}

// Dependents returns the nodes that wait for this one.
func (n *Node) Dependents() ([]*Node, error) {
	return n.owner().list("Node.Dependents", n.model().Dependents)
}

// SetParams gives the node other parameters of its kind. Executables that exist
// are not affected: see [GraphExec.Update].
func (n *Node) SetParams(params NodeParams) error {
	return n.owner().call("Node.SetParams", func() error {
		old, _, err := n.model().Work()
		if err != nil {
			return err
		}
		w, err := n.replacement(params, ownerOf(old.Device))
		if err != nil {
			return err
		}
		return n.model().SetWork(w)
	})
}

func (n *Node) replacement(params NodeParams, d *Device) (*graph.Work, error) {
	if err := n.model().CheckReplacement(params.kind); err != nil {
		return nil, err
	}
	return params.work(d)
}

// Destroy takes the node and its dependencies out of its graph. Executables that exist keep it.
// An allocation or free node gives [ErrNotSupported].
func (n *Node) Destroy() error { return n.owner().call("Node.Destroy", n.model().Destroy) }
