package hip

import (
	"structs"

	"github.com/rocgo/rocgo/hipapi"
)

// memsetParams is hipMemsetParams. The width counts elements.
type memsetParams struct {
	_             structs.HostLayout
	dst           address
	elementSize   uint32
	height, pitch int
	value         uint32
	width         int
}

func (t *thread) fill(dst address, elementSize, value uint32, count int, h handle) error {
	return t.on(h, func(s *stream) error {
		switch elementSize {
		case 1:
			return s.MemsetAsync(dst.onDevice(), uint8(value), count)
		case 2:
			return s.MemsetD16Async(dst.onDevice(), uint16(value), count)
		}
		return s.MemsetD32Async(dst.onDevice(), value, count)
	})
}

// filled ends a fill on the default stream, given its result. As in HIP's ihipMemset,
// it waits unless dst is the start of device memory.
func (t *thread) filled(dst address, err error) error {
	if err != nil || dst == 0 {
		return err
	}
	d := t.device()
	if base, _, _ := d.MemGetAddressRange(dst.onDevice()); base == dst.onDevice() && d.attributes(dst).Host == nil {
		return nil
	}
	return t.hipStreamSynchronize(defaultStream)
}

func (t *thread) hipMemsetAsync(dst address, value uint8, size int, h handle) error {
	return t.fill(dst, 1, uint32(value), size, h)
}

func (t *thread) hipMemsetD16Async(dst address, value uint16, count int, h handle) error {
	return t.fill(dst, 2, uint32(value), count, h)
}

func (t *thread) hipMemsetD32Async(dst address, value uint32, count int, h handle) error {
	return t.fill(dst, 4, value, count, h)
}

func (t *thread) hipMemset(dst address, value uint8, size int) error {
	return t.filled(dst, t.hipMemsetAsync(dst, value, size, defaultStream))
}

func (t *thread) hipMemsetD16(dst address, value uint16, count int) error {
	return t.filled(dst, t.hipMemsetD16Async(dst, value, count, defaultStream))
}

func (t *thread) hipMemsetD32(dst address, value uint32, count int) error {
	return t.filled(dst, t.hipMemsetD32Async(dst, value, count, defaultStream))
}

func (t *thread) hipMemset3DAsync(dst pitchedPointer, value uint8, e extent, h handle) error {
	return t.on(h, func(s *stream) error {
		// A program that fills whole slices need not say how high they are.
		rows := dst.height
		if rows == 0 {
			rows = e.height
		}
		return s.Memset3DAsync(hipapi.Pitched{Ptr: dst.address.onDevice(), Pitch: dst.pitch, Rows: rows}, value, e.box())
	})
}

func (t *thread) hipMemset3D(dst pitchedPointer, value uint8, e extent) error {
	return t.filled(dst.address, t.hipMemset3DAsync(dst, value, e, defaultStream))
}

func (t *thread) hipMemset2DAsync(dst address, pitch int, value uint8, width, height int, h handle) error {
	return t.hipMemset3DAsync(pitchedPointer{address: dst, pitch: pitch}, value, extent{width: width, height: height, depth: 1}, h)
}

func (t *thread) hipMemset2D(dst address, pitch int, value uint8, width, height int) error {
	return t.filled(dst, t.hipMemset2DAsync(dst, pitch, value, width, height, defaultStream))
}

// As in HIP, the width counts bytes.
func (t *thread) fillRows(dst address, pitch int, value uint32, elementSize, width, height int, h handle) error {
	return t.on(h, func(s *stream) error {
		return s.MemsetElements3DAsync(hipapi.Pitched{Ptr: dst.onDevice(), Pitch: pitch}, value, elementSize, hipapi.Extent{Width: width, Height: height, Depth: 1})
	})
}

func (t *thread) hipMemsetD2D16Async(dst address, pitch int, value uint16, width, height int, h handle) error {
	return t.fillRows(dst, pitch, uint32(value), 2, width, height, h)
}

func (t *thread) hipMemsetD2D32Async(dst address, pitch int, value uint32, width, height int, h handle) error {
	return t.fillRows(dst, pitch, value, 4, width, height, h)
}

func (t *thread) hipMemsetD2D16(dst address, pitch int, value uint16, width, height int) error {
	return t.filled(dst, t.hipMemsetD2D16Async(dst, pitch, value, width, height, defaultStream))
}

func (t *thread) hipMemsetD2D32(dst address, pitch int, value uint32, width, height int) error {
	return t.filled(dst, t.hipMemsetD2D32Async(dst, pitch, value, width, height, defaultStream))
}
