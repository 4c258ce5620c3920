package hipapi

import (
	"errors"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

// Malloc allocates device memory, aligned to 4096 bytes and not cleared. Size 0
// gives the null pointer.
func (d *Device) Malloc(size int) (DevicePtr, error) { return d.MallocWithFlags(size, 0) }

// MallocFlags chooses a special kind of device memory.
type MallocFlags uint32

// The flags of [Device.MallocWithFlags]. The first three are HIP's values, and
// exclude each other.
const (
	// MallocFineGrained memory lets running kernels of several devices synchronise
	// through system-scope atomics.
	MallocFineGrained MallocFlags = 1
	// MallocSignal is one zeroed word of 8 bytes, the cheapest for [Stream.WaitValue64].
	MallocSignal MallocFlags = 2
	// MallocUncached memory bypasses the GPU's L2.
	MallocUncached MallocFlags = 3
	// MallocShareable gives an allocation of any size a block of its own, so that it
	// can be exported.
	MallocShareable MallocFlags = 1 << 16
)

// MallocWithFlags is [Device.Malloc] for a special kind of memory.
func (d *Device) MallocWithFlags(size int, flags MallocFlags) (p DevicePtr, err error) {
	err = d.call("Malloc", func() error {
		a, err := d.mallocWithFlags(size, flags)
		if a != nil {
			p = a.ptr()
		}
		return err
	})
	return p, err
}

func (d *Device) mallocWithFlags(size int, flags MallocFlags) (*allocation, error) {
	gpu, region := d.gpu, hsa.VRAM
	switch flags &^ MallocShareable {
	case 0:
	case MallocFineGrained:
		region = hsa.VRAMFineGrained
	case MallocUncached:
		region = hsa.VRAMUncached
	case MallocSignal:
		if size != 8 || flags != MallocSignal {
			return nil, refuse(ErrInvalidValue, "signal memory is 8 bytes, not %d, and cannot be shareable", size)
		}
	default:
		return nil, refuse(ErrInvalidValue, "unknown flags %#x", uint32(flags))
	}
	return d.allocate(size, &allocation{kind: AllocationDevice, flags: uint32(flags)}, func() (*roc.Buffer, error) {
		switch {
		case flags == MallocSignal:
			return gpu.NewSignalBuffer()
		case flags&MallocShareable != 0:
			return gpu.NewSoleBuffer(region, uint64(size), 0)
		}
		return gpu.NewBuffer(region, uint64(size))
	})
}

func checkSize(size int) error {
	if size < 0 {
		return refuse(ErrInvalidValue, "the size %d is negative", size)
	}
	return nil
}

// allocate completes a with the buffer that create returns. It gives nil for size 0.
func (d *Device) allocate(size int, a *allocation, create func() (*roc.Buffer, error)) (*allocation, error) {
	if err := d.runtime.refuseUnsafe(); err != nil {
		return nil, err
	}
	if size <= 0 {
		return nil, checkSize(size)
	}
	buffer, err := create()
	if err != nil {
		return nil, err
	}
	a.Owner, a.Span, a.device, a.backing = a, buffer.Span(), d, buffer
	// Whoever enables a peer meanwhile finds it in the table, or is found here.
	a.enter()
	if err := d.shareWithPeers(a); err != nil {
		a.leave()
		return nil, errors.Join(err, buffer.Free())
	}
	return a, nil
}

// MemGetInfo returns the bytes of device memory that are free, and in all. Freed
// blocks that the runtime has cached count as free, and those in pools do not.
func (d *Device) MemGetInfo() (free, total int, err error) {
	err = d.callDespiteFault("MemGetInfo", func() error {
		f, t, err := d.gpu.MemoryInfo()
		free, total = int(f), int(t)
		return err
	})
	return free, total, err
}

// ExposeToHost lets the CPU use the allocation that contains p at the GPU's addresses, as HIP
// programs do where [Properties] says LargeBAR. Elsewhere it does nothing. Such reads are very slow.
func (d *Device) ExposeToHost(p DevicePtr) error {
	return d.call("ExposeToHost", func() error {
		a, _, err := d.runtime.known(p)
		if err != nil {
			return err
		}
		a.state.set(exposedToHost)
		return a.Span.OpenWindow()
	})
}
