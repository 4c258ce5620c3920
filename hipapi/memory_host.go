package hipapi

import (
	"context"
	"errors"
	"math/bits"

	"github.com/rocgo/rocgo/hipapi/internal/pointers"
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

// HostFlags says how GPUs see pinned host memory. The values are HIP's.
type HostFlags uint32

// The flags of [Device.HostMalloc].
const (
	// HostPortable and HostMapped change nothing: every device always has the memory.
	HostPortable HostFlags = 1
	HostMapped   HostFlags = 2
	// HostWriteCombined changes nothing either, as in HIP.
	HostWriteCombined HostFlags = 4
	// HostUncached is how this runtime makes all coherent memory. It excludes the last two.
	HostUncached HostFlags = 0x10000000
	// HostNumaUser takes the pages from where the calling thread's NUMA policy says, and
	// not from the node nearest to the device.
	HostNumaUser HostFlags = 0x20000000
	// HostCoherent memory bypasses the GPUs' caches, so that the CPU and running
	// kernels see each other's stores. It is the default.
	HostCoherent HostFlags = 0x40000000
	// HostNonCoherent memory is cached by the GPUs. Their stores cross over at
	// synchronisations and events, and the CPU's at launches.
	HostNonCoherent HostFlags = 0x80000000
)

// HostMalloc allocates pinned host memory, not cleared, that every device reaches
// at the same address. It is ordinary pages, which a forked child shares. Copies with it need no staging and run asynchronously.
// Size 0 gives nil. Flags of 0 suit most uses; like HIP, it ignores unknown ones.
//
// The slice dies at [Device.HostFree] or [Runtime.Close]: touching it after that
// may crash the program.
func (d *Device) HostMalloc(size int, flags HostFlags) (b []byte, err error) {
	err = d.call("HostMalloc", func() error {
		if bits.OnesCount32(uint32(flags&(HostCoherent|HostNonCoherent|HostUncached))) > 1 {
			return refuse(ErrInvalidValue, "memory can be only one of coherent, non-coherent and uncached")
		}
		region := hsa.HostCoherent
		if flags&HostNonCoherent != 0 {
			region = hsa.HostNonCoherent
		}
		a, err := d.allocate(size, &allocation{kind: AllocationHost, flags: uint32(flags)}, func() (*roc.Buffer, error) {
			if flags&HostNumaUser != 0 {
				return d.gpu.NewBufferByPolicy(region, uint64(size))
			}
			return d.gpu.NewBuffer(region, uint64(size))
		})
		if a != nil {
			b = a.Span.Bytes()
		}
		return err
	})
	return b, err
}

// HostSlice is [Device.HostMalloc] for n elements of a type without Go pointers.
// The slice dies at d.HostFree(Host(slice)) or [Runtime.Close].
func HostSlice[T any](d *Device, n int, flags HostFlags) ([]T, error) {
	return sliceOf[T](d, "HostMalloc", n, func(size int) ([]byte, error) { return d.HostMalloc(size, flags) })
}

func sliceOf[T any](d *Device, op string, n int, allocate func(size int) ([]byte, error)) ([]T, error) {
	size, err := sizeOfElements[T](n)
	if err != nil {
		return nil, d.call(op, func() error { return err })
	}
	b, err := allocate(size)
	if b == nil {
		return nil, err
	}
	return elementsOf[T](b, n), nil
}

// HostFree is [Device.Free] for the allocation that contains a slice. A nil slice
// does nothing.
func (d *Device) HostFree(p HostPtr) error { return d.FreeContext(context.Background(), p) }

// HostRegisterFlags says how GPUs see registered memory. All but the last are HIP's values.
type HostRegisterFlags uint32

// The flags of [Device.HostRegister].
const (
	// HostRegisterPortable and HostRegisterMapped change nothing: every device always has
	// the memory.
	HostRegisterPortable HostRegisterFlags = 1
	HostRegisterMapped   HostRegisterFlags = 2
	// HostRegisterReadOnly keeps GPUs from writing the memory. Memory that the CPU
	// cannot write needs it, and also a kernel with SVM.
	// With XNACK on, only copies and fills are refused; a kernel's store goes through.
	HostRegisterReadOnly HostRegisterFlags = 8
	// HostRegisterCoarseGrained lets GPUs cache the memory, as with [AdviseSetCoarseGrain].
	HostRegisterCoarseGrained HostRegisterFlags = 1 << 16
	// HostRegisterManaged makes the memory take the advice and prefetches of [Device.MallocManaged].
	HostRegisterManaged HostRegisterFlags = 1 << 17
)

// HostRegister pins a slice of the program's own, which then acts like memory from
// [Device.HostMalloc]: kernels find it at the CPU's address. It may have any alignment,
// and overlap other registered slices, in which case [Device.HostGetDevicePointer] may give
// a second address. The runtime keeps it alive; mapped memory must stay mapped until
// [Device.HostUnregister].
//
// The kernel stops all the process's queues whenever it moves one of the pages, so
// for copies alone ordinary slices are the better choice.
func (d *Device) HostRegister(p HostPtr, flags HostRegisterFlags) error {
	return d.call("HostRegister", func() error {
		table := &d.runtime.allocations
		existing, _, host, err := d.runtime.lookUp(p)
		switch unknown := flags &^ (HostRegisterPortable | HostRegisterMapped | HostRegisterReadOnly | HostRegisterCoarseGrained | HostRegisterManaged); {
		case err != nil:
			return err
		case unknown != 0:
			return refuse(ErrInvalidValue, "unknown flags %#x", uint32(unknown))
		case existing != nil && existing.kind != AllocationHostRegistered:
			return refuse(ErrInvalidValue, "the slice is the runtime's own memory, which is pinned already")
		}
		// As in HIP, registering the same memory again is not counted.
		if same := table.RegisteredAt(p.address().addr()); same != nil && same.Span.Size() >= uint64(len(host)) && same.flags == uint32(flags) {
			return nil
		}
		pin, coarse := d.gpu.Pin, flags&HostRegisterCoarseGrained != 0
		if coarse {
			pin = d.gpu.PinCoarseGrained
		}
		buffer, err := pin(host, flags&HostRegisterReadOnly != 0)
		if err != nil {
			return err
		}
		a := d.newAllocation(AllocationHostRegistered, buffer, buffer.Span())
		a.Kind, a.flags, a.grain = pointers.Registered, uint32(flags), &grain{usual: coarse}
		if flags&HostRegisterManaged != 0 {
			a.managed = new(managedState)
		}
		if !table.Add(&a.Entry) {
			err := refuse(ErrHostMemoryAlreadyRegistered, "a shorter slice, or one with other flags, is registered from the same byte")
			return errors.Join(err, buffer.Free())
		}
		a.trackNew()
		return nil
	})
}

// HostUnregister waits as [Device.Free] does, and ends the registration that
// starts where the slice does.
func (d *Device) HostUnregister(p HostPtr) error {
	return d.callDespiteFault("HostUnregister", func() error {
		if _, _, _, err := d.runtime.lookUp(p); err != nil {
			return err
		}
		a := d.runtime.allocations.RegisteredAt(p.address().addr())
		if a == nil {
			return refuse(ErrHostMemoryNotRegistered, "no registered slice starts there")
		}
		return a.retire(context.Background())
	})
}

// HostGetDevicePointer returns the address at which kernels find a pinned slice.
func (d *Device) HostGetDevicePointer(p HostPtr) (addr DevicePtr, err error) {
	err = d.callDespiteFault("HostGetDevicePointer", func() (err error) {
		_, addr, err = d.runtime.known(p)
		return err
	})
	return addr, err
}

// HostBytes returns the CPU's view of size bytes of pinned memory, such as a
// block of [Device.HostPool]. The slice dies when that memory is freed.
func (d *Device) HostBytes(p DevicePtr, size int) (b []byte, err error) {
	err = d.callDespiteFault("HostBytes", func() error {
		if size <= 0 {
			return checkSize(size)
		}
		span, err := d.resolveSpan(side{name: "pointer"}, p, size)
		if err != nil {
			return err
		}
		b = span.Bytes()
		if b == nil {
			return refuse(ErrInvalidValue, "%v is device memory, which the CPU cannot see", p)
		}
		return nil
	})
	return b, err
}
