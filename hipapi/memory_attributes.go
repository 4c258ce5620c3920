package hipapi

// PointerAttributes describes the memory behind a pointer.
type PointerAttributes struct {
	// Type is [AllocationNone] for memory that the runtime does not know, and then
	// Device is -2, as in HIP, and the rest is zero.
	Type    AllocationType
	Device  int
	Managed bool
	// ID differs between all allocations of a runtime, even those of one address.
	ID uint64
	// Flags is the [MallocFlags], [HostFlags] or [HostRegisterFlags] of the allocation.
	Flags uint32
	// Label is from [Device.SetLabel].
	Label string
	// Pool is the one that has given the allocation, or nil.
	Pool *Pool
	// Ptr is the GPU's address for the pointer.
	Ptr DevicePtr
	// Host is the CPU's view from the pointer to the end, or nil for device memory.
	Host []byte
}

// PointerGetAttributes describes what a pointer points into.
func (d *Device) PointerGetAttributes(p Pointer) (attributes PointerAttributes, err error) {
	err = d.callDespiteFault("PointerGetAttributes", func() error {
		a, addr, _, _ := d.runtime.lookUp(p)
		if a == nil {
			attributes.Device = int(LocationNone)
			return nil
		}
		attributes = PointerAttributes{Type: a.kind, Device: a.device.index, Managed: a.managed != nil, Flags: a.flags, Pool: a.pool, Ptr: addr}
		attributes.ID, attributes.Label = d.runtime.allocations.ID(&a.Entry), a.label()
		if a.isHost() {
			attributes.Host = a.Span.Bytes()[addr-a.ptr():]
		}
		return nil
	})
	return attributes, err
}

// MemGetAddressRange returns the allocation that contains p, or [ErrNotFound].
func (d *Device) MemGetAddressRange(p Pointer) (base DevicePtr, size int, err error) {
	err = d.callDespiteFault("MemGetAddressRange", func() error {
		a, _, err := d.runtime.known(p)
		if err != nil {
			return refuse(ErrNotFound, "%w", cause(err))
		}
		base, size = a.ptr(), int(a.Span.Size())
		return nil
	})
	return base, size, err
}
