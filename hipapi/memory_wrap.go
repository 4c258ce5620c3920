package hipapi

import (
	"cmp"
	"context"
	"math"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

// MemAccess is what may be done with memory. The values are HIP's.
type MemAccess uint8

// The kinds of access.
const (
	MemAccessNone      MemAccess = 0
	MemAccessRead      MemAccess = 1
	MemAccessWrite     MemAccess = 2
	MemAccessReadWrite           = MemAccessRead | MemAccessWrite
)

// Usage is the ways in which a wrapped [Buffer] may be used.
type Usage uint8

// The usages.
const (
	UsageTransfer Usage = 1 << iota // in copies, fills and value operations
	UsageDispatch                   // as an argument of a kernel
	UsageMapping                    // [Buffer.Host]

	UsageAll = UsageTransfer | UsageDispatch | UsageMapping
)

// WrapOptions describes the buffer that [Wrap] makes.
type WrapOptions struct {
	// Type must be that of the allocation. With [AllocationExternal] it may be one
	// that this runtime does not know, but that the device has mapped at that
	// address, as after another runtime of this process allocated it. A [HostPtr]
	// then says that it is host memory, and a [DevicePtr] that it is not.
	Type AllocationType
	// Offset is in bytes, and Len in elements.
	Offset, Len int
	// Access and Usage are what calls that are given the buffer allow, and 0 is
	// all. What a kernel does with its argument is not checked.
	Access MemAccess
	Usage  Usage
	// Release, unless nil, is called exactly once when the buffer is freed or the
	// runtime closed, after all work that may use it. It is not called if Wrap fails.
	Release func()
}

// wrapping is what a wrapped buffer has beyond its place.
type wrapping struct {
	access  MemAccess
	usage   Usage
	release atomic.Pointer[func()]
	ended   atomic.Bool
}

func (w *wrapping) end() {
	w.ended.Store(true)
	if release := w.release.Swap(nil); release != nil {
		(*release)()
	}
}

// wrappings is the buffers that wrap the program's memory. Close must run their release callbacks.
type wrappings struct {
	mu   sync.Mutex
	open map[*wrapping]struct{} // nil once closed
	// borrowed counts the wrappings of each allocation that Wrap made.
	borrowed map[*allocation]int
}

func (l *wrappings) locked(body func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == nil {
		return hsa.ErrClosed
	}
	return body()
}

// close is for when no work uses their memory.
func (l *wrappings) close() {
	l.mu.Lock()
	open := l.open
	l.open = nil
	l.mu.Unlock()
	for w := range open {
		w.end()
	}
}

// Wrap returns a buffer over memory that it does not own, from Offset bytes after
// base. Freeing the buffer only calls Release.
func Wrap[T any](d *Device, base Pointer, o WrapOptions) (b *Buffer[T], err error) {
	err = d.call("Wrap", func() error {
		size, err := sizeOfElements[T](o.Len)
		switch {
		case err != nil:
			return err
		case size == 0 || o.Offset < 0 || o.Offset > math.MaxInt-size:
			return refuse(ErrInvalidValue, "cannot wrap %d elements at offset %d", o.Len, o.Offset)
		case o.Access > MemAccessReadWrite || o.Usage > UsageAll:
			return refuse(ErrInvalidValue, "the access %d or the usage %d is unknown", o.Access, o.Usage)
		}
		e, err := d.wrap(base, o, size, reflect.TypeFor[T]().Align())
		if err == nil {
			b = &Buffer[T]{e}
		}
		return err
	})
	return b, err
}

func (d *Device) wrap(base Pointer, o WrapOptions, size, align int) (e extent, err error) {
	l := &d.runtime.wrappings
	err = l.locked(func() error {
		a, addr, _, err := d.runtime.lookUp(base)
		borrow := a == nil && o.Type == AllocationExternal
		switch {
		case borrow:
			a, err = d.describeExternal(base, o.Offset+size)
			if err == nil {
				addr = a.ptr()
			}
		case a == nil || a.kind != o.Type:
			err = refuse(ErrInvalidValue, "the pointer is in no allocation of the type %v%s", o.Type, typeAdvice(a))
		case err == nil:
			_, err = d.resolveAt(side{name: "buffer"}, base, uint64(o.Offset), uint64(size))
		}
		if err != nil {
			return err
		}
		if start := addr.Add(o.Offset); start%DevicePtr(align) != 0 {
			return refuse(ErrInvalidValue, "the elements at %v are not aligned to %d bytes", start, align)
		}
		if borrow {
			a.enter()
		}
		if borrow || l.borrowed[a] > 0 {
			l.borrowed[a]++
		}
		w := &wrapping{access: cmp.Or(o.Access, MemAccessReadWrite), usage: cmp.Or(o.Usage, UsageAll)}
		if o.Release != nil {
			w.release.Store(&o.Release)
		}
		l.open[w] = struct{}{}
		e = extent{device: d, allocation: a, offset: int(addr-a.ptr()) + o.Offset, size: size, wrapping: w}
		return nil
	})
	return e, err
}

func typeAdvice(a *allocation) string {
	if a == nil {
		return ""
	}
	return "; set Type to " + a.kind.String()
}

// describeExternal takes the program's word for size bytes of memory.
func (d *Device) describeExternal(base Pointer, size int) (*allocation, error) {
	addr, _ := base.(DevicePtr)
	host, isHost := base.(HostPtr)
	if isHost {
		addr = host.address()
	}
	switch {
	case host.err != nil:
		return nil, host.err
	case addr == 0 || isHost && len(host.bytes) < size:
		return nil, refuse(ErrInvalidValue, "the pointer is null, or a slice of fewer than %d bytes", size)
	case addr.Add(size) < addr || d.runtime.allocations.Overlaps(addr.addr(), uint64(size)):
		return nil, refuse(ErrInvalidValue, "the %d bytes at %v run into another allocation", size, addr)
	}
	memory := d.gpu.Given(addr.addr(), uint64(size), host.bytes, false)
	return d.newAllocation(AllocationExternal, roc.Borrowed{Memory: memory}, memory.Span()), nil
}

// unwrap ends a wrapped buffer.
func (e *extent) unwrap(ctx context.Context) error {
	a := e.allocation
	err := e.device.runtime.quiesce(ctx, everyDevice, true)
	if err != nil {
		return err
	}
	l := &e.device.runtime.wrappings
	err = l.locked(func() error {
		if _, open := l.open[e.wrapping]; !open {
			return refuse(ErrInvalidValue, "the buffer has been freed")
		}
		delete(l.open, e.wrapping)
		if count := l.borrowed[a]; count > 1 {
			l.borrowed[a]--
		} else if count == 1 {
			delete(l.borrowed, a)
			a.leave()
		}
		return nil
	})
	if err == nil {
		e.wrapping.end()
	}
	return err
}

// DropRelease makes sure that the Release of a wrapped buffer is not called, unless
// it has been already.
func (b *Buffer[T]) DropRelease() {
	if b != nil && b.extent.wrapping != nil {
		b.extent.wrapping.release.Store(nil)
	}
}
