package hip

import (
	"structs"

	"github.com/rocgo/rocgo/hipapi"
)

// allocate is the frame of the plain allocations. A failure leaves a null pointer. Of size, only the sign counts.
func (t *thread) allocate(out *address, size int, create func(*device) (address, error)) (err error) {
	if err := t.refuseInCapture(); err != nil {
		return err
	}
	*out = 0
	if size < 0 {
		return hipapi.ErrOutOfMemory
	}
	d := t.device()
	*out, err = create(d)
	if *out != 0 {
		// Programs take a large BAR as leave to use device pointers on the CPU. The
		// memory serves all other uses even if that fails.
		_ = d.ExposeToHost(out.onDevice())
	}
	return err
}

func fromDevice(p hipapi.DevicePtr, err error) (address, error) { return address(p), err }

func fromHost(b []byte, err error) (address, error) { return addressOf(b), err }

func (t *thread) hipMalloc(out *address, size int) error {
	return t.hipExtMallocWithFlags(out, size, 0)
}

func (t *thread) hipExtMallocWithFlags(out *address, size int, flags uint32) error {
	if hipapi.MallocFlags(flags) > hipapi.MallocUncached {
		return errInvalidValue
	}
	return t.allocate(out, size, func(d *device) (address, error) {
		return fromDevice(d.MallocWithFlags(size, hipapi.MallocFlags(flags)))
	})
}

func (t *thread) hipHostMalloc(out *address, size int, flags uint32) error {
	return t.allocate(out, size, func(d *device) (address, error) { return fromHost(d.HostMalloc(size, hipapi.HostFlags(flags))) })
}

func (t *thread) hipHostAlloc(out *address, size int, flags uint32) error {
	const portable, mapped, writeCombined, uncached = 1, 2, 4, 0x10000000
	if other := flags &^ (portable | mapped | writeCombined); other != 0 && (other != uncached || !t.is7()) {
		return errInvalidValue
	}
	return t.hipHostMalloc(out, size, flags)
}

func (t *thread) hipMallocHost(out *address, size int) error { return t.hipHostMalloc(out, size, 0) }

const attachGlobal, attachHost, attachSingle = 1, 2, 4

func (t *thread) hipMallocManaged(out *address, size int, flags uint32) error {
	if size == 0 || flags != attachGlobal && flags != attachHost {
		return errInvalidValue
	}
	return t.allocate(out, size, func(d *device) (address, error) { return fromHost(d.MallocManaged(size)) })
}

// extent is hipExtent.
type extent struct {
	_                    structs.HostLayout
	width, height, depth int
}

func (e extent) box() hipapi.Extent {
	return hipapi.Extent{Width: e.width, Height: e.height, Depth: e.depth}
}

// pitchedPointer is hipPitchedPtr.
type pitchedPointer struct {
	_                    structs.HostLayout
	address              address
	pitch, width, height int
}

func (t *thread) hipMalloc3D(out *pitchedPointer, e extent) error {
	return t.allocate(&out.address, min(e.height, e.depth), func(d *device) (address, error) {
		p, err := d.Malloc3D(e.box())
		if err == nil {
			out.pitch, out.width, out.height = p.Pitch, e.width, e.height
		}
		return fromDevice(p.Ptr.(hipapi.DevicePtr), err)
	})
}

func (t *thread) hipMallocPitch(out *address, pitch *int, width, height int) error {
	return t.allocate(out, height, func(d *device) (address, error) {
		p, err := d.Malloc3D(hipapi.Extent{Width: width, Height: height, Depth: 1})
		if p.Pitch != 0 {
			*pitch = p.Pitch
		}
		return fromDevice(p.Ptr.(hipapi.DevicePtr), err)
	})
}

func (t *thread) hipMemAllocPitch(out *address, pitch *int, width, height int, elementSize uint32) error {
	if width == 0 || height == 0 || elementSize != 4 && elementSize != 8 && elementSize != 16 {
		return errInvalidValue
	}
	return t.hipMallocPitch(out, pitch, width, height)
}

func (t *thread) hipFree(p address) error {
	if p == 0 {
		return nil
	}
	if err := t.refuseInCapture(); err != nil {
		return err
	}
	return t.freed(p, t.device().Free(p.onDevice()))
}

// freed ends a free, given its result. As in HIP it also takes a block of an imported pool, and a
// module's variable, which here lasts as long as its module all the same.
func (t *thread) freed(p address, err error) error {
	if err == nil {
		return nil
	}
	if d, unknown := importedBlocks.take(handle(p)); unknown == nil {
		return d.CloseImport(p.onDevice())
	}
	if _, unknown := moduleVariables.get(handle(p)); unknown == nil {
		return nil
	}
	return err
}

func (t *thread) hipMemGetInfo(free, total optional[int]) error {
	freeBytes, totalBytes, err := t.device().MemGetInfo()
	if err == nil {
		free.set(freeBytes)
		total.set(totalBytes)
	}
	return err
}

// In HIP the flag for read-only memory has the value of the one for coarse grain, which
// counts. The driver takes no I/O memory, and all that is not coarse-grained is uncached.
func (t *thread) hipHostRegister(p address, size int, flags uint32) error {
	const portable, mapped, ioMemory, uncached = 1, 2, 4, 0x80000000
	b := p.bytes(size)
	if !readable(b) || flags&^(portable|mapped|ioMemory|registerCoarseGrained|uncached) != 0 {
		return errInvalidValue
	}
	own := hipapi.HostRegisterFlags(flags & (portable | mapped))
	if flags&(registerCoarseGrained|uncached) == registerCoarseGrained {
		own |= hipapi.HostRegisterCoarseGrained
	}
	return t.device().HostRegister(hipapi.Host(b), own)
}

const registerCoarseGrained = 8

// flagsOf returns the flags of an allocation in HIP's values.
func flagsOf(a hipapi.PointerAttributes) uint32 {
	if a.Managed {
		return 0
	}
	if own := uint32(hipapi.HostRegisterCoarseGrained); a.Type == hipapi.AllocationHostRegistered && a.Flags&own != 0 {
		return a.Flags&^own | registerCoarseGrained
	}
	return a.Flags
}

// HIP also accepts pinned memory that it has allocated. Here that stays as it is.
func (t *thread) hipHostUnregister(p address) error {
	if a := t.device().attributes(p); a.Type == hipapi.AllocationHost {
		return nil
	}
	return t.device().HostUnregister(hipapi.Host(p.bytes(1)))
}
