package hipapi

import (
	"errors"
	"slices"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi/graph"
	"github.com/rocgo/rocgo/roc"
)

// NodeParams describes a node, for [Graph.Add], [Node.SetParams] and
// [GraphExec.SetNodeParams], which check and copy it. The zero value is a node
// that does nothing but join its dependencies.
type NodeParams struct {
	kind   graph.Kind
	device *Device // nil unless the program has chosen one
	build  func(*Device) (*graph.Work, error)
}

// On makes a copy, a fill or an allocation that of a device. By default a new node is for its
// graph's device, or for that of memory which it fills and that one cannot reach. A kernel and an
// event's recording are always for their own.
func (p NodeParams) On(d *Device) NodeParams {
	p.device = d
	return p
}

// work takes the device for a node that names none.
func (p NodeParams) work(d *Device) (w *graph.Work, err error) {
	if p.device != nil {
		if err := d.checkPeer(p.device); err != nil {
			return nil, err
		}
		d = p.device
	}
	if p.build == nil {
		return &graph.Work{Device: d.inGraphs}, nil
	}
	if w, err = p.build(d); err == nil {
		w.Kind = p.kind
	}
	return w, err
}

func (d *Device) commandWork(c *amd.Command, spec NodeSpec) *graph.Work {
	return &graph.Work{Device: d.inGraphs, Command: c.Record(), Spec: spec}
}

func (k *Kernel) work(c *amd.Command, config LaunchConfig) *graph.Work {
	w := k.device.commandWork(c, nil)
	w.Kind, w.Spec = graph.Kernel, KernelSpec{k, config, w.Command.Args()[:k.packedSize]}
	return w
}

// KernelNode launches a kernel as [Stream.Launch] does, on the device that it is loaded on.
func KernelNode(k *Kernel, config LaunchConfig, args ...any) NodeParams {
	return NodeParams{kind: graph.Kernel, build: func(d *Device) (*graph.Work, error) {
		if k != nil && k.device != nil && k.device.runtime == d.runtime {
			d = k.device
		}
		var c amd.Command
		defer c.Recycle()
		if err := d.prepare(&c, k, &config, args); err != nil {
			return nil, err
		}
		return k.work(&c, config), nil
	}}
}

// MemcpyNode copies as [Stream.Memcpy] does. The graph keeps ordinary slices alive,
// and they must be left alone from each launch until it is complete.
func MemcpyNode(dst, src Pointer, size int, kind MemcpyKind) NodeParams {
	return NodeParams{kind: graph.Memcpy, build: func(d *Device) (*graph.Work, error) {
		c, err := d.copyCommand(dst, src, size, kind)
		return d.commandWork(&c, linearCopySpec(dst, src, size, kind)), err
	}}
}

// Memcpy3DNode is [MemcpyNode] for a box.
func Memcpy3DNode(dst, src Pitched, e Extent, kind MemcpyKind) NodeParams {
	return NodeParams{kind: graph.Memcpy, build: func(d *Device) (*graph.Work, error) {
		c, err := d.copy3DCommand(dst, src, e, kind)
		return d.commandWork(&c, MemcpySpec{dst, src, e, kind}), err
	}}
}

// MemsetNode sets bytes as [Stream.MemsetAsync] does.
func MemsetNode(dst Pointer, value byte, size int) NodeParams {
	return fillParams(dst, func(d *Device) (amd.Command, MemsetSpec, error) {
		c, err := d.fillCommand(dst, uint64(value), 1, size)
		return c, linearFillSpec(dst, uint32(value), 1, size), err
	})
}

// Memset3DNode is [MemsetNode] for a box of elements of 1, 2 or 4 bytes, which get the
// low bytes of value. The box's width is still in bytes, and must be whole elements.
// A single row needs no pitch.
func Memset3DNode(dst Pitched, value uint32, elementSize int, e Extent) NodeParams {
	return fillParams(dst.Ptr, func(d *Device) (c amd.Command, spec MemsetSpec, err error) {
		box := dst
		if e.Height == 1 && e.Depth == 1 && box.Y == 0 && box.Z == 0 {
			box.Pitch = max(box.Pitch, box.X+e.Width)
		}
		c, err = d.fillElementsCommand(box, value, elementSize, e)
		return c, MemsetSpec{dst, value, elementSize, e}, err
	})
}

func fillParams(dst Pointer, build func(*Device) (amd.Command, MemsetSpec, error)) NodeParams {
	return NodeParams{kind: graph.Memset, build: func(d *Device) (*graph.Work, error) {
		c, spec, err := build(d)
		if errors.Is(err, roc.ErrOtherDevice) {
			if a, _, _, _ := d.runtime.lookUp(dst); a != nil {
				d = a.device
				c, spec, err = build(d)
			}
		}
		return d.commandWork(&c, spec), err
	}}
}

// HostNode calls f as [Stream.LaunchHostFunc] does. Functions of independent nodes may run at the same time.
func HostNode(f func()) NodeParams { return CallbackNode(callbackOf(f)) }

// CallbackNode is [HostNode] for a value that [Node.Spec] gives back.
func CallbackNode(callback Callback) NodeParams {
	return NodeParams{kind: graph.Host, build: func(d *Device) (*graph.Work, error) {
		c, err := hostCommand(callback)
		return d.commandWork(&c, HostSpec{callback}), err
	}}
}

// ValuesNode writes and waits as [Stream.Values] does.
func ValuesNode(ops ...ValueOp) NodeParams {
	return NodeParams{kind: graph.Value, build: func(d *Device) (*graph.Work, error) {
		c, err := d.valuesCommand(ops)
		return d.commandWork(&c, ValuesSpec{slices.Clone(ops)}), err
	}}
}

// checkNodeEvent refuses an event that the device's graphs cannot record or wait for.
func (d *Device) checkNodeEvent(e *Event) error {
	err := d.checkWaitable(e)
	if err == nil && e.shared != nil {
		err = refuse(ErrNotSupported, "a graph cannot use an event that has EventInterprocess")
	}
	return err
}

// EventRecordNode records an event at each launch.
func EventRecordNode(e *Event) NodeParams {
	return NodeParams{kind: graph.EventRecord, build: func(d *Device) (*graph.Work, error) {
		if err := d.checkNodeEvent(e); err != nil {
			return nil, err
		}
		return &graph.Work{Device: e.device.inGraphs, Event: (*eventOfNode)(e), Spec: EventSpec{e}}, nil
	}}
}

// EventWaitNode waits for the recording that an event has at each launch.
func EventWaitNode(e *Event) NodeParams {
	return NodeParams{kind: graph.EventWait, build: func(d *Device) (*graph.Work, error) {
		return &graph.Work{Device: d.inGraphs, Event: (*eventOfNode)(e), Spec: EventSpec{e}}, d.checkNodeEvent(e)
	}}
}

// ChildGraphNode runs a copy of another graph, as it is when the node is made. That graph cannot
// have allocation or free nodes.
func ChildGraphNode(child *Graph) NodeParams {
	return NodeParams{kind: graph.Child, build: func(d *Device) (*graph.Work, error) {
		if child.Device() == nil || child.Device().runtime != d.runtime {
			return nil, refuse(ErrInvalidValue, "the child graph is nil or of another runtime")
		}
		return graph.ChildWork(child.model())
	}}
}

// MemAllocNode allocates device memory, at the address that [Node.Ptr] gives, for
// the nodes that depend on it. The memory is set aside when the node is made. If
// no node frees it, it outlives the launch, and must be freed before the next.
func MemAllocNode(size int) NodeParams { return SharedMemAllocNode(size) }

// SharedMemAllocNode is [MemAllocNode] for memory that the kernels of peers can use too.
func SharedMemAllocNode(size int, peers ...*Device) NodeParams {
	return NodeParams{kind: graph.MemAlloc, build: func(d *Device) (*graph.Work, error) {
		if size <= 0 {
			return nil, refuse(ErrInvalidValue, "an allocation node needs a positive size, not %d", size)
		}
		b, err := graph.NewBlock(d.defaultPool.inGraphs, uint64(size))
		if err != nil {
			return nil, err
		}
		w := &graph.Work{Device: b.Device(), Block: b, Spec: specOfBlock(b)}
		for _, peer := range peers {
			if err = d.checkPeer(peer); err == nil {
				err = b.Share(peer.gpu)
			}
			if err != nil {
				w.Discard()
				return nil, err
			}
		}
		return w, nil
	}}
}

// MemFreeNode frees the memory of an allocation node, of this graph or another.
func MemFreeNode(p DevicePtr) NodeParams {
	return NodeParams{kind: graph.MemFree, build: func(d *Device) (*graph.Work, error) {
		a, _, err := d.runtime.known(p)
		if err != nil {
			return nil, err
		}
		return freeWork(a)
	}}
}
