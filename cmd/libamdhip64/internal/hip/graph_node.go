package hip

import (
	"errors"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/hipapi/graph"
)

var nodes = lazyTable[hipapi.Node]{table: table[hipapi.Node]{ifNull: errInvalidValue, ifUnknown: errInvalidValue}}

func nodesOf(l list[handle], count int) ([]*hipapi.Node, error) {
	handles, err := l.of(count)
	found := make([]*hipapi.Node, len(handles))
	for i, h := range handles {
		n, err := nodes.get(h)
		if err != nil {
			return nil, err
		}
		found[i] = n
	}
	return found, err
}

// A recipe translates a node's parameters for a device.
type recipe func(*device) (hipapi.NodeParams, error)

// apply hands the result of a recipe to use. HIP has one code for a handle that is wrong for a node.
func (r recipe) apply(d *device, use func(hipapi.NodeParams) error) error {
	params, err := r(d)
	if err == nil {
		err = use(params)
	}
	if errors.Is(err, errInvalidHandle) || errors.Is(err, hipapi.ErrContextIsDestroyed) {
		return errInvalidValue
	}
	return err
}

// As in HIP, a new node is for the thread's device.
func (t *thread) addNode(out *handle, h handle, after list[handle], count int, r recipe) error {
	return addNodeOn(t.device(), out, h, after, count, r)
}

func addNodeOn(d *device, out *handle, h handle, after list[handle], count int, r recipe) error {
	return graphs.with(h, func(g *hipapi.Graph) error {
		dependencies, err := nodesOf(after, count)
		if err != nil {
			return err
		}
		return r.apply(d, func(params hipapi.NodeParams) error {
			n, err := g.Add(params.On(d.Device), dependencies...)
			if err == nil {
				*out = nodes.handleOf(n)
			}
			return err
		})
	})
}

// changeNode applies a recipe for the device of a handle's node.
func changeNode(h handle, r recipe, change func(*hipapi.Node, hipapi.NodeParams) error) error {
	return nodes.with(h, func(n *hipapi.Node) error {
		index := n.Device().Index()
		if index < 0 {
			return errInvalidValue
		}
		return r.apply(devices[index], func(params hipapi.NodeParams) error { return change(n, params) })
	})
}

func setNode(h handle, r recipe) error { return changeNode(h, r, (*hipapi.Node).SetParams) }

func setExecutableNode(executable, h handle, r recipe) error {
	return executables.with(executable, func(x *hipapi.GraphExec) error { return changeNode(h, r, x.SetNodeParams) })
}

// readNode stores in out the translation of a node's spec, if the node is of some kind.
func readNode[S hipapi.NodeSpec, T any](h handle, kind hipapi.NodeKind, out *T, translate func(S) T) error {
	return nodes.with(h, func(n *hipapi.Node) error {
		found, err := n.Spec()
		spec, ok := found.(S)
		if err != nil || !ok || n.Kind() != kind {
			return errInvalidValue
		}
		*out = translate(spec)
		return nil
	})
}

// nodeTypes has the values of hipGraphNodeType.
var nodeTypes = map[hipapi.NodeKind]uint32{
	hipapi.NodeKernel: 0, hipapi.NodeMemcpy: 1, hipapi.NodeMemset: 2, hipapi.NodeHost: 3, hipapi.NodeChildGraph: 4, hipapi.NodeEmpty: 5,
	hipapi.NodeEventWait: 6, hipapi.NodeEventRecord: 7, hipapi.NodeMemAlloc: 10, hipapi.NodeMemFree: 11, hipapi.NodeValue: 14,
}

func (*thread) hipGraphNodeGetType(h handle, out *uint32) error {
	return nodes.with(h, func(n *hipapi.Node) error {
		*out = nodeTypes[n.Kind()]
		return nil
	})
}

func (*thread) hipGraphDestroyNode(h handle) error {
	return nodes.with(h, func(n *hipapi.Node) error {
		forget := handlesOfNode((*graph.Node)(n))
		err := n.Destroy()
		if err == nil {
			forget()
		}
		return err
	})
}
