package hip

import (
	"math"
	"structs"

	"github.com/rocgo/rocgo/hipapi"
)

func (t *thread) hipStreamWaitValue32(h handle, p address, value, condition, mask uint32) error {
	return t.on(h, func(s *stream) error {
		return s.WaitValue32(p.onDevice(), value, hipapi.WaitCondition(condition), mask)
	})
}

func (t *thread) hipStreamWaitValue64(h handle, p address, value uint64, condition uint32, mask uint64) error {
	return t.on(h, func(s *stream) error {
		return s.WaitValue64(p.onDevice(), value, hipapi.WaitCondition(condition), mask)
	})
}

// Later releases of HIP have flags that add the value or subtract it.
func (t *thread) hipStreamWriteValue32(h handle, p address, value, flags uint32) error {
	if flags != 0 {
		return errInvalidValue
	}
	return t.on(h, func(s *stream) error { return s.WriteValue32(p.onDevice(), value) })
}

func (t *thread) hipStreamWriteValue64(h handle, p address, value uint64, flags uint32) error {
	if flags != 0 {
		return errInvalidValue
	}
	return t.on(h, func(s *stream) error { return s.WriteValue64(p.onDevice(), value) })
}

// valueOperation is hipStreamBatchMemOpParams.
type valueOperation struct {
	_         structs.HostLayout
	kind      uint32
	address   address
	value     uint64
	condition uint32
	_         [2]uint64
}

// valueKinds has the values of hipStreamBatchMemOpType that HIP has built.
var valueKinds = map[uint32]hipapi.ValueOp{
	1: {Size: 4, Wait: true, Mask: math.MaxUint32}, 2: {Size: 4, Mask: math.MaxUint32},
	4: {Size: 8, Wait: true, Mask: math.MaxUint64}, 5: {Size: 8, Mask: math.MaxUint64},
}

func valueOpsOf(operations list[valueOperation], count, flags uint32) ([]hipapi.ValueOp, error) {
	const most = 256
	all, err := operations.of(int(count))
	if err != nil || count == 0 || count > most || flags != 0 {
		return nil, errInvalidValue
	}
	ops := make([]hipapi.ValueOp, count)
	for i, o := range all {
		op, known := valueKinds[o.kind]
		if !known {
			return nil, errInvalidValue
		}
		op.Ptr, op.Value, op.Condition = o.address.onDevice(), o.value&op.Mask, hipapi.WaitCondition(o.condition)
		ops[i] = op
	}
	return ops, nil
}

func (t *thread) hipStreamBatchMemOp(h handle, count uint32, operations list[valueOperation], flags uint32) error {
	ops, err := valueOpsOf(operations, count, flags)
	if err != nil {
		return err
	}
	return t.on(h, func(s *stream) error { return s.Values(ops...) })
}

// valuesParams is hipBatchMemOpNodeParams.
type valuesParams struct {
	_          structs.HostLayout
	context    handle
	count      uint32
	operations list[valueOperation]
	flags      uint32
}

func (p *valuesParams) recipe(*device) (hipapi.NodeParams, error) {
	if _, err := contexts.get(p.context); err != nil {
		return hipapi.NodeParams{}, errInvalidValue
	}
	ops, err := valueOpsOf(p.operations, p.count, p.flags)
	return hipapi.ValuesNode(ops...), err
}

func (t *thread) hipGraphAddBatchMemOpNode(out *handle, g handle, after list[handle], count int, p *valuesParams) error {
	return t.addNode(out, g, after, count, p.recipe)
}

func (*thread) hipGraphBatchMemOpNodeSetParams(n handle, p *valuesParams) error {
	return setNode(n, p.recipe)
}

func (*thread) hipGraphExecBatchMemOpNodeSetParams(x, n handle, p *valuesParams) error {
	return setExecutableNode(x, n, p.recipe)
}

func (*thread) hipGraphBatchMemOpNodeGetParams(h handle, out *valuesParams) error {
	return nodes.with(h, func(n *hipapi.Node) error {
		return readNode(h, hipapi.NodeValue, out, func(spec hipapi.ValuesSpec) valuesParams {
			stored := allocateList[valueOperation](h, len(spec.Ops))
			for i, op := range spec.Ops {
				stored[i] = valueOperation{address: addressAt(op.Ptr), value: op.Value, condition: uint32(op.Condition)}
				for kind, like := range valueKinds {
					if like.Size == op.Size && like.Wait == op.Wait {
						stored[i].kind = kind
					}
				}
			}
			return valuesParams{context: devices[n.Device().Index()].context, count: uint32(len(stored)), operations: list[valueOperation]{&stored[0]}}
		})
	})
}
