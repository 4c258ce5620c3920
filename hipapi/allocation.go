package hipapi

import (
	"sync/atomic"

	"github.com/rocgo/rocgo/amd"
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

// An allocation is what a pointer can point into.
type allocation struct {
	device *Device
	span   roc.Span // exactly what was asked for
	kind   AllocationType
	flags  uint32 // as the program gave them

	id   atomic.Uint64               // see idOf
	slot *atomic.Pointer[allocation] // nil unless it is in the page index

	// What lies behind it. An external one may have none of these.
	buffer  *roc.Buffer
	block   *amd.Block
	graph   *graphMemory
	virtual *addressRange

	managed *managedState
	grain   *grain // of managed and registered memory

	freed atomic.Bool
	// foreign is set once a stream of another device has been given the memory.
	foreign atomic.Bool
	// exported is set once the runtime's exports may name it.
	exported atomic.Bool
	// exposed is set once the CPU may use device memory at its address.
	exposed atomic.Bool
	// awaited counts the frees that wait for its users, and reused is set by a use meanwhile.
	awaited atomic.Int32
	reused  atomic.Bool

	labelText atomic.Pointer[string]
}

func (a *allocation) ptr() DevicePtr { return DevicePtr(a.span.Addr()) }

func (a *allocation) end() DevicePtr { return a.ptr() + DevicePtr(a.span.Size()) }

func (a *allocation) isHost() bool { return a.span.Memory().Region().IsHost() }

// hostPtr is the CPU's address, which differs from ptr only for overlapping registered memory.
func (a *allocation) hostPtr() DevicePtr { return DevicePtr(addressOf(a.span.Bytes())) }

// noteUse is for a call that is about to enqueue work on the memory, on a device.
func (a *allocation) noteUse(d *Device) {
	if a.device != d {
		a.foreign.Store(true)
	}
	if a.awaited.Load() > 0 {
		a.reused.Store(true)
	}
}
