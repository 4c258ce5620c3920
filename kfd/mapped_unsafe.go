package kfd

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/rocgo/rocgo/kfd/internal/race"
)

// Mapped is memory outside the Go heap that a GPU shares. It must hold no Go
// pointers, and dies when it is unmapped.
//
// Its loads and stores are single accesses, with no locked instruction, so they
// also suit VRAM and registers, where sync/atomic would read the device. A load
// has acquire order and a store has release order; stores to write-combined
// memory need [StoreFence] as well. An offset must be a multiple of the size of
// the access, and is checked like an index. The race detector sees no access,
// and no order that one gives between two goroutines of the program.
type Mapped []byte

func mappedAt(addr Addr, size uint64) Mapped {
	// Not a conversion of the integer, which vet takes for a stale Go pointer.
	word := uintptr(addr)
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&word)), size)
}

// Addr returns the address of the first byte.
func (m Mapped) Addr() Addr { return Addr(uintptr(unsafe.Pointer(unsafe.SliceData(m)))) }

func (m Mapped) word32(offset int) *uint32 {
	return (*uint32)(unsafe.Pointer((*[4]byte)(m[offset:])))
}

func (m Mapped) word64(offset int) *uint64 {
	return (*uint64)(unsafe.Pointer((*[8]byte)(m[offset:])))
}

// Load32 reads the 32-bit word at a byte offset.
func (m Mapped) Load32(offset int) uint32 {
	value := load32(m.word32(offset))
	race.Acquire(race.ToHost)
	return value
}

// Load64 reads the 64-bit word at a byte offset.
func (m Mapped) Load64(offset int) uint64 {
	value := load64(m.word64(offset))
	race.Acquire(race.ToHost)
	return value
}

// Store32 writes the 32-bit word at a byte offset.
func (m Mapped) Store32(offset int, value uint32) {
	race.Release(race.ToGPU)
	store32(m.word32(offset), value)
}

// StoreEvery is [Mapped.Store32] at each multiple of a stride, in order.
func (m Mapped) StoreEvery(stride int, value uint32) {
	race.Release(race.ToGPU)
	for offset := 0; offset < len(m); offset += stride {
		store32(m.word32(offset), value)
	}
}

// Store64 writes the 64-bit word at a byte offset.
func (m Mapped) Store64(offset int, value uint64) {
	race.Release(race.ToGPU)
	store64(m.word64(offset), value)
}

// CompareAndSwap64 is atomic against the CPU's stores and a GPU's, in host memory.
func (m Mapped) CompareAndSwap64(offset int, old, value uint64) bool {
	return atomic.CompareAndSwapUint64(m.word64(offset), old, value)
}

// StoreFence sends all earlier stores, write-combined ones too, on their way to
// memory or a device before any later store.
func StoreFence() { storeFence() }

// FullFence orders all earlier loads and stores before all later ones.
func FullFence() { fullFence() }

// A Doorbell is the register that tells an engine of new packets in a queue.
type Doorbell struct{ register *uint64 }

// Ring stores value in the doorbell, after all earlier stores. An AQL queue
// takes the index of its last packet, an SDMA queue its write pointer in bytes.
func (d Doorbell) Ring(value uint64) {
	race.Release(race.ToGPU)
	fenceAndStore64(d.register, value)
}

// Addr returns the CPU's address of the doorbell.
func (d Doorbell) Addr() Addr { return Addr(uintptr(unsafe.Pointer(d.register))) }

// pin returns the address of a slice for a field of an ioctl's struct. There it
// is a mere integer, so the slice must not move or die before Unpin.
func pin[T any](pinner *runtime.Pinner, s []T) uint64 {
	if len(s) == 0 {
		return 0
	}
	pinner.Pin(&s[0])
	return uint64(uintptr(unsafe.Pointer(&s[0])))
}
