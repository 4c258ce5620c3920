package hip

import (
	"cmp"
	"math"
	"structs"

	"github.com/rocgo/rocgo/hipapi"
)

func (t *thread) hipGraphAddEmptyNode(out *handle, g handle, after list[handle], count int) error {
	return t.addNode(out, g, after, count, func(*device) (hipapi.NodeParams, error) { return hipapi.NodeParams{}, nil })
}

func (p *kernelParams) recipe(d *device) (hipapi.NodeParams, error) { return p.nodeParams(d, false) }

// recipeFor keeps a node cooperative.
func (p *kernelParams) recipeFor(node handle) recipe {
	var cooperative bool
	_ = readNode(node, hipapi.NodeKernel, &cooperative, func(spec hipapi.KernelSpec) bool { return spec.Config.Cooperative }) // the change fails too
	return func(d *device) (hipapi.NodeParams, error) { return p.nodeParams(d, cooperative) }
}

func (p *kernelParams) nodeParams(d *device, cooperative bool) (params hipapi.NodeParams, err error) {
	if p.function == 0 {
		return params, errInvalidValue
	}
	k, err := d.kernel(p.function)
	if err != nil {
		return params, err
	}
	config, err := p.config()
	if err != nil {
		return params, err
	}
	config.Cooperative = cooperative
	packed, err := k.pack(p, new([]byte))
	return hipapi.KernelNode(k.Kernel, config, packed), err
}

func (t *thread) hipGraphAddKernelNode(out *handle, g handle, after list[handle], count int, p *kernelParams) error {
	return t.addNode(out, g, after, count, p.recipe)
}

// As in HIP and CUDA, a stub stands for the kernel on the thread's device, so the node may move.
func (t *thread) hipGraphKernelNodeSetParams(n handle, p *kernelParams) error {
	return nodes.with(n, func(node *hipapi.Node) error { return p.recipeFor(n).apply(t.device(), node.SetParams) })
}

func (*thread) hipGraphExecKernelNodeSetParams(x, n handle, p *kernelParams) error {
	return setExecutableNode(x, n, p.recipeFor(n))
}

func (*thread) hipGraphKernelNodeGetParams(n handle, out *kernelParams) error {
	return readNode(n, hipapi.NodeKernel, out, func(spec hipapi.KernelSpec) kernelParams {
		c := spec.Config
		return kernelParams{
			function: functions.get(spec.Kernel), grid: dim3Of(c.Grid), block: dim3Of(c.Block), sharedBytes: uint32(c.SharedMem),
			arguments: storeArguments(n, spec),
		}
	})
}

// storeArguments returns a pointer to each. Programs change them in place, and set the node's
// parameters from them again and again, so they last as long as the node.
func storeArguments(node handle, spec hipapi.KernelSpec) list[address] {
	params := spec.Kernel.Params()
	if len(params) == 0 {
		return list[address]{}
	}
	start := (len(spec.Args) + 7) &^ 7
	memory := answers.allocate(node, start+8*len(params))
	copy(memory, spec.Args)
	for i, param := range params {
		putWord(memory[start:], i, addressOf(memory[param.Offset:]))
	}
	return list[address]{at[address](addressOf(memory[start:]))}
}

func (c boxCopy) recipe(d *device) (hipapi.NodeParams, error) {
	dst, src, err := c.sides(d)
	return hipapi.Memcpy3DNode(dst, src, c.extent, c.kind.hint()), err
}

func (p *copyParams) recipe(d *device) (hipapi.NodeParams, error) {
	c, err := p.copy()
	if err != nil {
		return hipapi.NodeParams{}, err
	}
	return c.recipe(d)
}

// linearRecipe refuses what HIP's nodes do: a copy of nothing, of memory onto itself, or between
// ordinary and other memory with a kind that says otherwise.
func linearRecipe(dst, src address, size int, kind copyKind) recipe {
	return func(d *device) (hipapi.NodeParams, error) {
		to, from := d.pointer(dst, size), d.pointer(src, size)
		_, toHost := to.(hipapi.HostPtr)
		_, fromHost := from.(hipapi.HostPtr)
		fits := kind == eitherWay || toHost == fromHost || toHost && kind == deviceToHost || fromHost && kind == hostToDevice
		return hipapi.MemcpyNode(to, from, size, kind.hint()), require(size > 0 && dst != src && fits)
	}
}

func toSymbolRecipe(symbol, src address, size, offset int, kind copyKind) recipe {
	return func(d *device) (hipapi.NodeParams, error) {
		dst, err := d.inSymbol(symbol, size, offset, kind, hostToDevice)
		if err := cmp.Or(err, refuseSymbol(src)); err != nil {
			return hipapi.NodeParams{}, err
		}
		return linearRecipe(dst, src, size, kind)(d)
	}
}

// refuseSymbol is for the other side of a copy to or from a symbol, which cannot be one too.
func refuseSymbol(p address) error {
	_, unknown := variables.get(handle(p))
	return require(unknown != nil)
}

func fromSymbolRecipe(dst, symbol address, size, offset int, kind copyKind) recipe {
	return func(d *device) (hipapi.NodeParams, error) {
		src, err := d.inSymbol(symbol, size, offset, kind, deviceToHost)
		if err := cmp.Or(err, refuseSymbol(dst)); err != nil {
			return hipapi.NodeParams{}, err
		}
		return linearRecipe(dst, src, size, kind)(d)
	}
}

func (t *thread) hipGraphAddMemcpyNode(out *handle, g handle, after list[handle], count int, p *copyParams) error {
	return t.addNode(out, g, after, count, p.recipe)
}

func (*thread) hipGraphMemcpyNodeSetParams(n handle, p *copyParams) error {
	return setNode(n, p.recipe)
}

func (*thread) hipGraphExecMemcpyNodeSetParams(x, n handle, p *copyParams) error {
	return setExecutableNode(x, n, p.recipe)
}

func (t *thread) hipGraphAddMemcpyNode1D(out *handle, g handle, after list[handle], count int, dst, src address, size int, kind copyKind) error {
	return t.addNode(out, g, after, count, linearRecipe(dst, src, size, kind))
}

func (*thread) hipGraphMemcpyNodeSetParams1D(n handle, dst, src address, size int, kind copyKind) error {
	return setNode(n, linearRecipe(dst, src, size, kind))
}

func (*thread) hipGraphExecMemcpyNodeSetParams1D(x, n handle, dst, src address, size int, kind copyKind) error {
	return setExecutableNode(x, n, linearRecipe(dst, src, size, kind))
}

func (t *thread) hipGraphAddMemcpyNodeToSymbol(out *handle, g handle, after list[handle], count int, symbol, src address, size, offset int, kind copyKind) error {
	return t.addNode(out, g, after, count, toSymbolRecipe(symbol, src, size, offset, kind))
}

func (*thread) hipGraphMemcpyNodeSetParamsToSymbol(n handle, symbol, src address, size, offset int, kind copyKind) error {
	return setNode(n, toSymbolRecipe(symbol, src, size, offset, kind))
}

func (*thread) hipGraphExecMemcpyNodeSetParamsToSymbol(x, n handle, symbol, src address, size, offset int, kind copyKind) error {
	return setExecutableNode(x, n, toSymbolRecipe(symbol, src, size, offset, kind))
}

func (t *thread) hipGraphAddMemcpyNodeFromSymbol(out *handle, g handle, after list[handle], count int, dst, symbol address, size, offset int, kind copyKind) error {
	return t.addNode(out, g, after, count, fromSymbolRecipe(dst, symbol, size, offset, kind))
}

func (*thread) hipGraphMemcpyNodeSetParamsFromSymbol(n handle, dst, symbol address, size, offset int, kind copyKind) error {
	return setNode(n, fromSymbolRecipe(dst, symbol, size, offset, kind))
}

func (*thread) hipGraphExecMemcpyNodeSetParamsFromSymbol(x, n handle, dst, symbol address, size, offset int, kind copyKind) error {
	return setExecutableNode(x, n, fromSymbolRecipe(dst, symbol, size, offset, kind))
}

func (t *thread) hipDrvGraphAddMemcpyNode(out *handle, g handle, after list[handle], count int, p *driverCopy3D) error {
	return t.addNode(out, g, after, count, p.copy().recipe)
}

func (*thread) hipDrvGraphMemcpyNodeSetParams(n handle, p *driverCopy3D) error {
	return setNode(n, p.copy().recipe)
}

func (*thread) hipDrvGraphExecMemcpyNodeSetParams(x, n handle, p *driverCopy3D) error {
	return setExecutableNode(x, n, p.copy().recipe)
}

func (*thread) hipDrvGraphMemcpyNodeGetParams(n handle, out *driverCopy3D) error {
	return readNode(n, hipapi.NodeMemcpy, out, driverCopyOf)
}

func (*thread) hipGraphMemcpyNodeGetParams(n handle, out *copyParams) error {
	return readNode(n, hipapi.NodeMemcpy, out, copyParamsOf)
}

func (p *memsetParams) recipe(*device) (hipapi.NodeParams, error) {
	dst := hipapi.Pitched{Ptr: p.dst.onDevice(), Pitch: p.pitch}
	box := hipapi.Extent{Width: min(p.width, math.MaxInt/4) * int(min(p.elementSize, 4)), Height: p.height, Depth: 1}
	return hipapi.Memset3DNode(dst, p.value, int(p.elementSize), box), require(p.width > 0 && p.height > 0)
}

func (t *thread) hipGraphAddMemsetNode(out *handle, g handle, after list[handle], count int, p *memsetParams) error {
	return t.addNode(out, g, after, count, p.recipe)
}

func (*thread) hipGraphMemsetNodeSetParams(n handle, p *memsetParams) error {
	return setNode(n, p.recipe)
}

// As in HIP, the memory stays on its device, and rows keep their shape.
func (t *thread) hipGraphExecMemsetNodeSetParams(x, n handle, p *memsetParams) error {
	var old memsetParams
	if err := t.hipGraphMemsetNodeGetParams(n, &old); err != nil {
		return err
	}
	before, after := t.device().attributes(old.dst), t.device().attributes(p.dst)
	moves := before.Type == hipapi.AllocationDevice && after.Type == hipapi.AllocationDevice && before.Device != after.Device
	if moves || old.height > 1 && (p.width != old.width || p.height != old.height) {
		return errInvalidValue
	}
	return setExecutableNode(x, n, p.recipe)
}

// driverMemsetParams is HIP_MEMSET_NODE_PARAMS, for which HIP 7 takes a hipMemsetParams.
type driverMemsetParams struct {
	_                  structs.HostLayout
	dst                address
	pitch              int
	value, elementSize uint32
	width, height      int
}

func (t *thread) driverMemsetRecipe(params address) recipe {
	return func(d *device) (hipapi.NodeParams, error) {
		switch p := at[driverMemsetParams](params); {
		case p == nil:
			return hipapi.NodeParams{}, errInvalidValue
		case t.is7():
			return at[memsetParams](params).recipe(d)
		default:
			return (&memsetParams{dst: p.dst, pitch: p.pitch, value: p.value, elementSize: p.elementSize, width: p.width, height: p.height}).recipe(d)
		}
	}
}

func (t *thread) hipDrvGraphAddMemsetNode(out *handle, g handle, after list[handle], count int, params address) error {
	return t.addNode(out, g, after, count, t.driverMemsetRecipe(params))
}

func (t *thread) hipDrvGraphExecMemsetNodeSetParams(x, n handle, params address) error {
	return setExecutableNode(x, n, t.driverMemsetRecipe(params))
}

func (*thread) hipGraphMemsetNodeGetParams(n handle, out *memsetParams) error {
	return readNode(n, hipapi.NodeMemset, out, func(spec hipapi.MemsetSpec) memsetParams {
		return memsetParams{
			dst: addressAt(spec.Dst.Ptr), pitch: spec.Dst.Pitch, value: spec.Value,
			elementSize: uint32(spec.ElementSize), width: spec.Extent.Width / spec.ElementSize, height: spec.Extent.Height,
		}
	})
}

// hostParams is hipHostNodeParams.
type hostParams struct {
	_              structs.HostLayout
	function, data address
}

func (p hostParams) Call() { program.CallHostFunction(uintptr(p.function), uintptr(p.data)) }

func (p hostParams) recipe(*device) (hipapi.NodeParams, error) {
	return hipapi.CallbackNode(p), require(p.function != 0)
}

func (t *thread) hipGraphAddHostNode(out *handle, g handle, after list[handle], count int, p *hostParams) error {
	return t.addNode(out, g, after, count, p.recipe)
}

func (*thread) hipGraphHostNodeSetParams(n handle, p *hostParams) error {
	return setNode(n, p.recipe)
}

func (*thread) hipGraphExecHostNodeSetParams(x, n handle, p *hostParams) error {
	return setExecutableNode(x, n, p.recipe)
}

func (*thread) hipGraphHostNodeGetParams(n handle, out *hostParams) error {
	return readNode(n, hipapi.NodeHost, out, func(spec hipapi.HostSpec) hostParams {
		p, _ := spec.Callback.(hostParams) // a stream's callback has no such parameters
		return p
	})
}

// These are an event's handle.
type (
	recordParams handle
	waitParams   handle
)

func eventOfNode(h handle) (*hipapi.Event, error) {
	e, err := events.get(h)
	if err == nil {
		eventHandles.set(e, h)
	}
	return e, err
}

func (p recordParams) recipe(*device) (hipapi.NodeParams, error) {
	e, err := eventOfNode(handle(p))
	return hipapi.EventRecordNode(e), err
}

func (p waitParams) recipe(*device) (hipapi.NodeParams, error) {
	e, err := eventOfNode(handle(p))
	return hipapi.EventWaitNode(e), err
}

func (t *thread) hipGraphAddEventRecordNode(out *handle, g handle, after list[handle], count int, event handle) error {
	return t.addNode(out, g, after, count, recordParams(event).recipe)
}

func (*thread) hipGraphEventRecordNodeSetEvent(n, event handle) error {
	return setNode(n, recordParams(event).recipe)
}

func (*thread) hipGraphExecEventRecordNodeSetEvent(x, n, event handle) error {
	return setExecutableNode(x, n, recordParams(event).recipe)
}

func (*thread) hipGraphEventRecordNodeGetEvent(n handle, out *recordParams) error {
	return readNode(n, hipapi.NodeEventRecord, out, func(spec hipapi.EventSpec) recordParams { return recordParams(eventHandles.get(spec.Event)) })
}

func (t *thread) hipGraphAddEventWaitNode(out *handle, g handle, after list[handle], count int, event handle) error {
	return t.addNode(out, g, after, count, waitParams(event).recipe)
}

func (*thread) hipGraphEventWaitNodeSetEvent(n, event handle) error {
	return setNode(n, waitParams(event).recipe)
}

func (*thread) hipGraphExecEventWaitNodeSetEvent(x, n, event handle) error {
	return setExecutableNode(x, n, waitParams(event).recipe)
}

func (*thread) hipGraphEventWaitNodeGetEvent(n handle, out *waitParams) error {
	return readNode(n, hipapi.NodeEventWait, out, func(spec hipapi.EventSpec) waitParams { return waitParams(eventHandles.get(spec.Event)) })
}

func childRecipe(h handle) recipe {
	return func(*device) (hipapi.NodeParams, error) {
		child, err := graphs.get(h)
		return hipapi.ChildGraphNode(child), err
	}
}

func (t *thread) hipGraphAddChildGraphNode(out *handle, g handle, after list[handle], count int, child handle) error {
	return t.addNode(out, g, after, count, childRecipe(child))
}

func (*thread) hipGraphExecChildGraphNodeSetParams(x, n, child handle) error {
	return setExecutableNode(x, n, childRecipe(child))
}

func (*thread) hipGraphChildGraphNodeGetGraph(n handle, out *handle) error {
	return readNode(n, hipapi.NodeChildGraph, out, func(spec hipapi.ChildGraphSpec) handle { return graphs.handleOf(spec.Graph) })
}

// allocParams is hipMemAllocNodeParams.
type allocParams struct {
	_          structs.HostLayout
	properties poolProperties
	access     list[accessDescriptor]
	accesses   int
	size       int
	address    address
}

func (p *allocParams) recipe(*device) (hipapi.NodeParams, error) {
	var peers []*hipapi.Device
	err := eachAccess(p.access, p.accesses, func(peer *device, access hipapi.MemAccess) error {
		if access != hipapi.MemAccessNone {
			peers = append(peers, peer.Device)
		}
		return nil
	})
	return hipapi.SharedMemAllocNode(p.size, peers...), err
}

func (*thread) hipGraphAddMemAllocNode(out *handle, g handle, after list[handle], count int, p *allocParams) error {
	owner, err := p.properties.device()
	if err == nil {
		err = addNodeOn(owner, out, g, after, count, p.recipe)
	}
	if err != nil {
		return err
	}
	return readNode(*out, hipapi.NodeMemAlloc, &p.address, func(spec hipapi.MemorySpec) address { return address(spec.Ptr) })
}

func (*thread) hipGraphMemAllocNodeGetParams(h handle, out *allocParams) error {
	return nodes.with(h, func(n *hipapi.Node) error {
		return readNode(h, hipapi.NodeMemAlloc, out, func(spec hipapi.MemorySpec) allocParams {
			place := location{kind: locationDevice, index: ordinal(n.Device().Index())}
			return allocParams{properties: poolProperties{kind: allocationPinned, location: place}, size: spec.Size, address: address(spec.Ptr)}
		})
	})
}

type freeParams address

func (p freeParams) recipe(*device) (hipapi.NodeParams, error) {
	return hipapi.MemFreeNode(address(p).onDevice()), nil
}

func (t *thread) hipGraphAddMemFreeNode(out *handle, g handle, after list[handle], count int, p address) error {
	return t.addNode(out, g, after, count, freeParams(p).recipe)
}

func (*thread) hipGraphMemFreeNodeGetParams(n handle, out *freeParams) error {
	return readNode(n, hipapi.NodeMemFree, out, func(spec hipapi.MemorySpec) freeParams { return freeParams(spec.Ptr) })
}
