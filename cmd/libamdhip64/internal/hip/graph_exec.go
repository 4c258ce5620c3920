package hip

import (
	"errors"

	"github.com/rocgo/rocgo/hipapi"
)

var executables = table[hipapi.GraphExec]{ifNull: errInvalidValue, ifUnknown: errInvalidValue}

func (t *thread) hipGraphInstantiate(out *handle, h handle) error {
	return t.hipGraphInstantiateWithFlags(out, h, 0)
}

func (*thread) hipGraphInstantiateWithFlags(out *handle, h handle, flags uint64) error {
	const useNodePriority = 8 // no node has one
	return graphs.with(h, func(g *hipapi.Graph) error {
		if flags&^(uint64(hipapi.AutoFreeOnLaunch)|useNodePriority) != 0 {
			return errInvalidValue
		}
		x, err := g.InstantiateWithFlags(hipapi.InstantiateFlags(flags &^ useNodePriority))
		if err == nil {
			*out = executables.add(x)
		}
		return err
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
