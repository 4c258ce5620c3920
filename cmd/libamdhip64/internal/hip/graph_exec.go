package hip

import (
	"errors"
	"math"
	"structs"

	"github.com/rocgo/rocgo/hipapi"
)

var executables = table[hipapi.GraphExec]{ifNull: errInvalidValue, ifUnknown: errInvalidValue}

func (t *thread) hipGraphInstantiate(out *handle, h handle) error {
	return t.hipGraphInstantiateWithFlags(out, h, 0)
}

func (*thread) hipGraphInstantiateWithFlags(out *handle, h handle, flags uint64) error {
	return graphs.with(h, func(g *hipapi.Graph) error {
		if flags > math.MaxUint32 {
			return errInvalidValue
		}
		x, err := g.InstantiateWithFlags(hipapi.InstantiateFlags(flags))
		if err == nil {
			*out = executables.add(x)
		}
		return err
	})
}

// instantiateParams is hipGraphInstantiateParams.
type instantiateParams struct {
	_       structs.HostLayout
	culprit handle
	flags   uint64
	failed  int32
	stream  handle
}

// An executable needs no upload, and no kernel of AMD's can launch one.
func (t *thread) hipGraphInstantiateWithParams(out *handle, h handle, p *instantiateParams) error {
	const upload, deviceLaunch = 2, 4
	_, err := t.stream(p.stream)
	if err == nil || p.flags&upload == 0 {
		err = t.hipGraphInstantiateWithFlags(out, h, p.flags&^(upload|deviceLaunch))
	}
	p.culprit, p.failed = 0, bit(err != nil)
	return err
}

func (*thread) hipGraphExecGetFlags(h handle, out *uint64) error {
	return executables.with(h, func(x *hipapi.GraphExec) error {
		flags, err := x.Flags()
		*out = uint64(flags)
		return err
	})
}

func (*thread) hipGraphNodeSetEnabled(h, node handle, enabled uint32) error {
	return executables.with(h, func(x *hipapi.GraphExec) error {
		return nodes.with(node, func(n *hipapi.Node) error { return x.SetNodeEnabled(n, enabled != 0) })
	})
}

func (*thread) hipGraphNodeGetEnabled(h, node handle, out *int32) error {
	return executables.with(h, func(x *hipapi.GraphExec) error {
		return nodes.with(node, func(n *hipapi.Node) error {
			enabled, err := x.NodeEnabled(n)
			*out = bit(enabled)
			return err
		})
	})
}

func (*thread) hipGraphExecDestroy(h handle) error {
	x, err := executables.take(h)
	if err != nil {
		return err
	}
	return x.Destroy()
}

func (t *thread) hipGraphLaunch(h, on handle) error {
	return executables.with(h, func(x *hipapi.GraphExec) error {
		return t.on(on, func(s *stream) error { return x.Launch(s.Stream) })
	})
}

// An executable is ready from its instantiation, so there is nothing to upload.
func (t *thread) hipGraphUpload(h, on handle) error {
	return executables.with(h, func(*hipapi.GraphExec) error {
		return t.on(on, func(*stream) error { return nil })
	})
}

// The values of hipGraphExecUpdateResult.
const (
	updateSucceeded uint32 = iota
	updateFailed
	updateTopologyChanged
	updateNodeTypeChanged
	_
	updateParametersChanged
	_
	updateUnsupportedFunctionChange
)

func (*thread) hipGraphExecUpdate(h, from handle, culprit *handle, result *uint32) error {
	*culprit, *result = 0, updateFailed
	return executables.with(h, func(x *hipapi.GraphExec) error {
		return graphs.with(from, func(g *hipapi.Graph) error {
			err := x.Update(g)
			if err == nil {
				*result = updateSucceeded
			} else if e, ok := errors.AsType[*hipapi.UpdateError](err); ok {
				*culprit, *result = nodes.handleOf(e.Node), updateResultOf(e)
			}
			return err
		})
	})
}

func updateResultOf(e *hipapi.UpdateError) uint32 {
	switch {
	case e.Reason == hipapi.UpdateTopologyChanged:
		return updateTopologyChanged
	case e.Reason == hipapi.UpdateKindChanged:
		return updateNodeTypeChanged
	case e.Node.Kind() == hipapi.NodeKernel:
		return updateUnsupportedFunctionChange
	}
	return updateParametersChanged
}
