package hipapi

// A NodeSpec is what [Node.Spec] returns: one of the types below, by the node's kind.
type NodeSpec interface{ nodeSpec() }

type (
	// KernelSpec is a [NodeKernel].
	KernelSpec struct {
		Kernel *Kernel
		Config LaunchConfig
		Args   Packed
	}

	// MemcpySpec is a [NodeMemcpy]. A linear copy is one row, and has a [Buffer] as its address.
	MemcpySpec struct {
		Dst, Src Pitched
		Extent   Extent
		Kind     MemcpyKind
	}

	// MemsetSpec is a [NodeMemset].
	MemsetSpec struct {
		Dst         Pitched
		Value       uint32
		ElementSize int
		Extent      Extent
	}

	// HostSpec is a [NodeHost].
	HostSpec struct{ Callback Callback }

	// EventSpec is a [NodeEventRecord] or a [NodeEventWait].
	EventSpec struct{ Event *Event }

	// ChildGraphSpec has the node's own copy of a graph. That can be edited, and goes with the node.
	ChildGraphSpec struct{ Graph *Graph }

	// ValuesSpec is a [NodeValue]. The caller must not change it.
	ValuesSpec struct{ Ops []ValueOp }

	// MemorySpec is a [NodeMemAlloc] or a [NodeMemFree].
	MemorySpec struct {
		Ptr  DevicePtr
		Size int
	}
)

func (KernelSpec) nodeSpec()     {}
func (MemcpySpec) nodeSpec()     {}
func (MemsetSpec) nodeSpec()     {}
func (HostSpec) nodeSpec()       {}
func (EventSpec) nodeSpec()      {}
func (ChildGraphSpec) nodeSpec() {}
func (ValuesSpec) nodeSpec()     {}
func (MemorySpec) nodeSpec()     {}

// rowAt returns a pointer as the start of one row. It makes the pointer anew, or those of every
// copy would have to be on the heap.
func rowAt(p Pointer, pitch int) Pitched {
	switch p := p.(type) {
	case DevicePtr:
		return Pitched{Ptr: p, Pitch: pitch}
	case HostPtr:
		return Pitched{Ptr: p, Pitch: pitch}
	}
	address, _ := bufferOf(p).ptr()
	return Pitched{Ptr: address, Pitch: pitch}
}

func linearCopySpec(dst, src Pointer, size int, kind MemcpyKind) MemcpySpec {
	return MemcpySpec{rowAt(dst, size), rowAt(src, size), Extent{size, 1, 1}, kind}
}

func linearFillSpec(dst Pointer, value uint32, elementSize, count int) MemsetSpec {
	size := elementSize * count
	return MemsetSpec{rowAt(dst, 0), value, elementSize, Extent{size, 1, 1}}
}
