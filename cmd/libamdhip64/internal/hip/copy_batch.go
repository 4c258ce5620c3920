package hip

import (
	"cmp"
	"structs"
)

// The values of hipMemcpySrcAccessOrder. With the second, the source may change as soon as the call returns.
const accessInOrder, accessDuringCall, accessAnyTime = 1, 2, 3

// copyAttributes is hipMemcpyAttributes. The rest of it only suggests something.
type copyAttributes struct {
	_      structs.HostLayout
	access uint32
	_      [5]uint32
}

// copyEach enqueues the copies of a batch, and waits if the source of any is about to change.
func (t *thread) copyEach(count int, failed optional[int], h handle, enqueue func(i int) (access uint32, err error)) error {
	if _, err := t.stream(h); err != nil {
		return errInvalidHandle
	}
	failed.set(-1)
	mustWait := false
	var err error
	for i := 0; i < count && err == nil; i++ {
		var access uint32
		if access, err = enqueue(i); err != nil {
			failed.set(i)
		}
		mustWait = mustWait || access == accessDuringCall
	}
	if mustWait {
		err = cmp.Or(err, t.hipStreamSynchronize(h))
	}
	return cmp.Or(err, require(count > 0))
}

func (t *thread) hipMemcpyBatchAsync(dsts, srcs list[address], sizes list[int], count int,
	attributes list[copyAttributes], starts list[int], kinds int, failed optional[int], h handle) error {
	dst, err1 := dsts.of(count)
	src, err2 := srcs.of(count)
	size, err3 := sizes.of(count)
	attribute, err4 := attributes.of(kinds)
	start, err5 := starts.of(kinds)
	if err := cmp.Or(err1, err2, err3, err4, err5); err != nil {
		return err
	}
	for i, a := range attribute {
		if a.access < accessInOrder || a.access > accessAnyTime || start[i] >= count || i == 0 && start[0] != 0 || i > 0 && start[i] <= start[i-1] {
			return errInvalidValue
		}
	}
	access := uint32(accessInOrder)
	return t.copyEach(count, failed, h, func(i int) (uint32, error) {
		if len(start) > 0 && start[0] == i {
			access, attribute, start = attribute[0].access, attribute[1:], start[1:]
		}
		return access, t.hipMemcpyAsync(dst[i], src[i], size[i], eitherWay, h)
	})
}

// boxOperand is hipMemcpy3DOperand. For an array the three numbers are a place in it, and otherwise
// the first two are the elements of a row and the rows of a slice, or 0 for no more than are copied.
type boxOperand struct {
	_       structs.HostLayout
	kind    uint32
	target  address
	numbers [3]int
}

const operandPointer, operandArray = 1, 2

// boxOperation is hipMemcpy3DBatchOp.
type boxOperation struct {
	_        structs.HostLayout
	src, dst boxOperand
	extent   extent
	access   uint32
	_        uint32
}

func (o *boxOperation) params() *copyParams {
	element := 1
	for _, operand := range []boxOperand{o.src, o.dst} {
		if a, err := arrays.get(handle(operand.target)); err == nil && operand.kind == operandArray {
			element = a.texelSize()
		}
	}
	side := func(operand boxOperand) (s copyParamsSide) {
		switch n := operand.numbers; operand.kind {
		case operandArray:
			s = copyParamsSide{array: handle(operand.target), x: n[0], y: n[1], z: n[2]}
		case operandPointer:
			s.memory = pitchedPointer{address: operand.target, pitch: cmp.Or(n[0], o.extent.width) * element, height: cmp.Or(n[1], o.extent.height)}
		}
		return s
	}
	return &copyParams{src: side(o.src), dst: side(o.dst), extent: o.extent, kind: eitherWay}
}

func (t *thread) hipMemcpy3DBatchAsync(count int, operations list[boxOperation], failed optional[int], flags uint64, h handle) error {
	all, err := operations.of(count)
	if err != nil || flags != 0 {
		return errInvalidValue
	}
	return t.copyEach(count, failed, h, func(i int) (uint32, error) { return all[i].access, t.hipMemcpy3DAsync(all[i].params(), h) })
}

// peerCopyParams is hipMemcpy3DPeerParms.
type peerCopyParams struct {
	_        structs.HostLayout
	src, dst struct {
		copyParamsSide
		device ordinal
	}
	extent extent
}

func (p *peerCopyParams) run(start func(*copyParams) error) error {
	if err := checkDevices(p.src.device, p.dst.device); err != nil {
		return err
	}
	return start(&copyParams{src: p.src.copyParamsSide, dst: p.dst.copyParamsSide, extent: p.extent, kind: eitherWay})
}

func (t *thread) hipMemcpy3DPeer(p *peerCopyParams) error { return p.run(t.hipMemcpy3D) }

func (t *thread) hipMemcpy3DPeerAsync(p *peerCopyParams, h handle) error {
	return p.run(func(c *copyParams) error { return t.hipMemcpy3DAsync(c, h) })
}
