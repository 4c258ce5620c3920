package hipapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
)

// A Buffer is device memory for elements of a type without Go pointers. It is a
// [Pointer] for copies, and can be a kernel's argument. It lives until [Buffer.Free]
// or [Runtime.Close]: the collector does not free it.
type Buffer[T any] struct {
	extent extent // first, so that a launch can find it without knowing T
}

func (*Buffer[T]) pointer() {}

// extent is the memory of a Buffer.
type extent struct {
	device       *Device
	allocation   *allocation // nil if the buffer is empty
	offset, size int
	wrapping     *wrapping // nil unless the memory has been wrapped
	isSlice      bool
	err          error // of the call of Slice that has made it
}

// bufferOf returns nil unless p is a *Buffer that is not nil.
func bufferOf(p Pointer) *extent {
	switch p.(type) {
	case nil, DevicePtr, HostPtr:
		return nil
	}
	if !isBuffer(reflect.TypeOf(p)) {
		return nil
	}
	return extentOf(p)
}

// ptr fails once the memory is freed, even if its address has been reused.
func (e *extent) ptr() (DevicePtr, error) {
	switch {
	case e == nil || e.device == nil:
		return 0, refuse(ErrInvalidValue, "the buffer is nil")
	case e.err != nil:
		return 0, e.err
	case e.allocation == nil:
		return 0, nil
	case e.allocation.Removed() || e.wrapping != nil && e.wrapping.ended.Load():
		return 0, refuse(ErrInvalidValue, "the buffer%s has been freed", labelSuffix(e.allocation.label()))
	}
	return e.allocation.ptr().Add(e.offset), nil
}

// use is ptr for a purpose that a wrapped buffer may not allow.
func (e *extent) use(usage Usage, access MemAccess) (DevicePtr, error) {
	p, err := e.ptr()
	if err != nil || e.wrapping == nil {
		return p, err
	}
	if w := e.wrapping; w.usage&usage == 0 || w.access&access != access {
		return 0, refuse(ErrInvalidValue, "the buffer was wrapped with the usage %d and the access %d, and this needs %d and %d", w.usage, w.access, usage, access)
	}
	return p, nil
}

// admit checks a call that uses the buffer's first bytes.
func (e *extent) admit(s side, size uint64) (err error) {
	if size > uint64(e.size) {
		return refuse(ErrInvalidValue, "%d bytes do not fit in a buffer%s of %d", size, labelSuffix(e.allocation.label()), e.size)
	}
	if s.access != MemAccessNone {
		_, err = e.use(UsageTransfer, s.access)
	}
	return err
}

// argument is ptr for a kernel of a device.
func (e *extent) argument(d *Device) (DevicePtr, error) {
	p, err := e.use(UsageDispatch, MemAccessNone)
	if err != nil || p == 0 {
		return p, err
	}
	if a := e.allocation; a.device.runtime != d.runtime || a.reservation() == nil && !a.Span.Memory().ReachableFrom(d.gpu) {
		return 0, fmt.Errorf("the buffer%s is on another device; see EnablePeerAccess", labelSuffix(a.label()))
	}
	e.allocation.noteUse(d)
	return p, nil
}

func sizeOfElements[T any](n int) (int, error) {
	size := sizeOf[T]()
	switch err := checkPlain(reflect.TypeFor[T]()); {
	case err != nil:
		return 0, err
	case size == 0:
		return 0, refuse(ErrInvalidValue, "the type %v has no size", reflect.TypeFor[T]())
	case n > math.MaxInt/size:
		return 0, refuse(ErrOutOfMemory, "%d elements of %d bytes are more than any machine has", n, size)
	case n < 0:
		return 0, refuse(ErrInvalidValue, "the length %d is negative", n)
	}
	return n * size, nil
}

// NewBuffer allocates n elements, which are not cleared.
func NewBuffer[T any](d *Device, n int) (b *Buffer[T], err error) {
	err = d.call("NewBuffer", func() error {
		size, err := sizeOfElements[T](n)
		if err != nil {
			return err
		}
		a, err := d.mallocWithFlags(size, 0)
		if err == nil {
			b = &Buffer[T]{extent{device: d, allocation: a, size: size}}
		}
		return err
	})
	return b, err
}

// Upload returns a new buffer with a copy of data. It blocks until that is there.
func Upload[T any](d *Device, data []T) (*Buffer[T], error) {
	b, err := NewBuffer[T](d, len(data))
	if err != nil {
		return nil, err
	}
	if err := b.Upload(data); err != nil {
		return nil, d.runtime.wrap("Upload", errors.Join(err, b.Free()))
	}
	return b, nil
}

// Slice returns the elements from start up to end. It shares the buffer's memory, and is not freed
// itself. Bounds that do not fit are the error of each call that is given the result.
func (b *Buffer[T]) Slice(start, end int) *Buffer[T] {
	if b == nil {
		return nil
	}
	part := &Buffer[T]{b.extent}
	e := &part.extent
	e.isSlice = true
	switch {
	case e.err != nil:
	case start < 0 || end < start || end > b.Len():
		e.size, e.err = 0, refuse(ErrInvalidValue, "a buffer of %d elements has no slice [%d:%d]", b.Len(), start, end)
	case start == end:
		e.allocation, e.offset, e.size = nil, 0, 0
	default:
		e.offset, e.size = e.offset+start*sizeOf[T](), (end-start)*sizeOf[T]()
	}
	return part
}

// Err returns nil unless the buffer is nil, freed, or a slice that did not fit.
func (b *Buffer[T]) Err() error {
	return b.device().callDespiteFault("Buffer.Err", func() error {
		_, err := b.extent.ptr()
		return err
	})
}

// Len returns the number of elements.
func (b *Buffer[T]) Len() int {
	return b.Size() / max(sizeOf[T](), 1)
}

// Size returns the number of bytes.
func (b *Buffer[T]) Size() int {
	if b == nil {
		return 0
	}
	return b.extent.size
}

// Ptr returns the buffer's address, or null if it is empty or freed.
func (b *Buffer[T]) Ptr() DevicePtr {
	if b == nil {
		return 0
	}
	p, _ := b.extent.ptr()
	return p
}

// Base returns the start of the allocation that the buffer lies in, and the
// buffer's offset there in bytes, as a slice or a wrapped buffer has.
func (b *Buffer[T]) Base() (base DevicePtr, offset int) {
	if p := b.Ptr(); p != 0 {
		return p.Add(-b.extent.offset), b.extent.offset
	}
	return 0, 0
}

// Host returns the CPU's view of a buffer that wraps host memory. The slice dies
// with that memory.
func (b *Buffer[T]) Host() (elements []T, err error) {
	d := b.device()
	err = d.callDespiteFault("Buffer.Host", func() error {
		p, err := b.extent.use(UsageMapping, MemAccessNone)
		if err != nil {
			return err
		}
		bytes, err := d.HostBytes(p, b.Size())
		if bytes != nil {
			elements = elementsOf[T](bytes, b.Len())
		}
		return err
	})
	return elements, err
}

// Upload copies src, which has the buffer's length, as [Device.Memcpy] does: it blocks,
// and does not wait for [NonBlocking] streams. For those use [Buffer.UploadAsync].
func (b *Buffer[T]) Upload(src []T) error {
	return b.transfer("Buffer.Upload", src, MemcpyHostToDevice)
}

// Download is [Buffer.Upload] in the other direction.
func (b *Buffer[T]) Download(dst []T) error {
	return b.transfer("Buffer.Download", dst, MemcpyDeviceToHost)
}

func (b *Buffer[T]) device() *Device {
	if b == nil {
		return nil
	}
	return b.extent.device
}

func (b *Buffer[T]) transfer(op string, host []T, kind MemcpyKind) error {
	d := b.device()
	return d.call(op, func() error {
		if err := cmp.Or(b.extent.err, b.checkLength("slice", len(host))); err != nil {
			return err
		}
		if kind == MemcpyHostToDevice {
			return d.Memcpy(b, Host(host), b.Size(), kind)
		}
		return d.Memcpy(Host(host), b, b.Size(), kind)
	})
}

// Free frees the buffer as [Device.Free] does. For a wrapped one it waits for all
// work, and calls its Release in place of freeing.
func (b *Buffer[T]) Free() error {
	return b.device().callDespiteFault("Buffer.Free", func() error { return b.extent.free(context.Background()) })
}

func (e *extent) free(ctx context.Context) error {
	switch {
	case e.isSlice:
		return refuse(ErrInvalidValue, "the buffer is a slice; free the one that it was cut from")
	case e.wrapping != nil:
		return e.unwrap(ctx)
	case e.allocation != nil:
		return e.allocation.free(ctx)
	}
	return nil
}
