package hipapi

import (
	"fmt"
	"sync/atomic"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi/internal/pointers"
	"github.com/rocgo/rocgo/roc"
)

// An AllocationType says where memory came from, and so how it is freed.
type AllocationType uint8

// The types of allocation.
const (
	// AllocationNone is memory that the runtime does not know.
	AllocationNone AllocationType = iota
	// AllocationDevice is device or managed memory, for [Device.Free].
	AllocationDevice
	// AllocationHost is pinned memory, for [Device.HostFree].
	AllocationHost
	// AllocationHostRegistered is the program's own, for [Device.HostUnregister].
	AllocationHostRegistered
	// AllocationAsync is a pool's or a graph's, for [Stream.FreeAsync] or [Device.Free].
	AllocationAsync
	// AllocationExternal is never freed by those calls: a module's variable, an
	// import, virtual memory, or what [Wrap] was given.
	AllocationExternal
)

// String returns the name of the constant.
func (t AllocationType) String() string {
	names := [...]string{"None", "Device", "Host", "HostRegistered", "Async", "External"}
	if int(t) < len(names) {
		return "Allocation" + names[t]
	}
	return fmt.Sprintf("AllocationType(%d)", uint8(t))
}

// An allocation is what a pointer can point into.
type allocation struct {
	pointers.Entry[allocation] // whose span is exactly what was asked for

	device  *Device
	backing roc.Backing
	pool    *Pool // nil unless it is from one
	kind    AllocationType
	flags   uint32 // as the program gave them

	// These remember advice, where it applies.
	managed *managedState
	grain   *grain

	state   allocationState
	awaited atomic.Int32 // the frees that wait for its users

	labelText atomic.Pointer[string]
}

// allocationState is the set of marks that an allocation has received.
type allocationState struct{ marks atomic.Uint32 }

type allocationMark uint32

const (
	// usedByOtherDevice is for memory that a stream of another device has been given.
	usedByOtherDevice allocationMark = 1 << iota
	// exported is for memory that the runtime's exports may name.
	exported
	// exposedToHost is for device memory that the CPU may use at its address.
	exposedToHost
	// usedDuringFree is for memory that was used while a free waited for its users.
	usedDuringFree
)

func (s *allocationState) has(m allocationMark) bool { return s.marks.Load()&uint32(m) != 0 }

func (s *allocationState) set(m allocationMark) { s.marks.Or(uint32(m)) }

// take clears a mark, and reports whether it was set.
func (s *allocationState) take(m allocationMark) bool {
	return s.has(m) && s.marks.And(^uint32(m))&uint32(m) != 0
}

// newAllocation returns one that is in no table yet, for a span of its backing.
func (d *Device) newAllocation(kind AllocationType, backing roc.Backing, span roc.Span) *allocation {
	a := &allocation{device: d, kind: kind, backing: backing}
	a.Owner, a.Span = a, span
	return a
}

// enter lets pointers find an allocation, and returns it.
func (a *allocation) enter() *allocation {
	a.trackNew()
	a.device.runtime.allocations.Add(&a.Entry)
	return a
}

// leave reports whether the allocation was still in use, so that of two frees only one goes on.
func (a *allocation) leave() bool { return a.leaveAfter(amd.Event{}) }

// leaveAfter is leave for memory that work up to an event may still use.
func (a *allocation) leaveAfter(e amd.Event) bool {
	if !a.device.runtime.allocations.Remove(&a.Entry) {
		return false
	}
	a.trackFreed(e)
	return true
}

// find returns the allocation that contains an address of a GPU or the CPU, and the GPU's address for it.
func (rt *Runtime) find(p DevicePtr) (*allocation, DevicePtr) {
	a, addr := rt.allocations.Find(p.addr())
	return a, DevicePtr(addr)
}

func (a *allocation) ptr() DevicePtr { return DevicePtr(a.Span.Addr()) }

func (a *allocation) isHost() bool { return a.Span.Memory().Region().IsHost() }

// buffer returns nil unless the allocation has a plain one behind it.
func (a *allocation) buffer() *roc.Buffer {
	b, _ := a.backing.(*roc.Buffer)
	return b
}

// ownBuffer is like buffer, but also looks into a pool's block.
func (a *allocation) ownBuffer() *roc.Buffer {
	if block, ok := a.backing.(*amd.Block); ok {
		b, _ := block.Backing.(*roc.Buffer)
		return b
	}
	return a.buffer()
}

// reservation returns nil unless the allocation is virtual memory.
func (a *allocation) reservation() *roc.Reservation {
	r, _ := a.backing.(*roc.Reservation)
	return r
}

// noteUse is for a call that is about to enqueue work on the memory, on a device.
func (a *allocation) noteUse(d *Device) {
	if a.device != d {
		a.state.set(usedByOtherDevice)
	}
	if a.awaited.Load() > 0 {
		a.state.set(usedDuringFree)
	}
}
