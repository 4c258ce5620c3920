// Package hostmem reaches this process's memory by address, as a kernel or a
// device does, and turns a bad address into an error.
package hostmem

import (
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"unsafe"
)

// Addr is an address in this process. The collector does not follow it.
type Addr uint64

// Limit is the end of the addresses that a process or a GPU can map.
const Limit = 1 << 47

// Of returns the address of memory that is not in the Go heap.
func Of(b []byte) Addr { return Addr(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }

// pointer is exempt from checkptr, which would reject an address in the Go heap
// although the caller has pinned it. Inlined into a copy of fixed size, it
// crashes the compiler of Go 1.26.
//
//go:nocheckptr
//go:noinline
func (a Addr) pointer() unsafe.Pointer { return unsafe.Add(nil, uintptr(a)) }

// Bytes returns the n bytes at a. Whole pages of the Go heap span several objects.
//
//go:nocheckptr
func (a Addr) Bytes(n uint64) []byte { return unsafe.Slice((*byte)(a.pointer()), n) }

// Word32 returns the aligned 32-bit word at a.
func (a Addr) Word32() *atomic.Uint32 { return (*atomic.Uint32)(a.pointer()) }

// Word64 returns the aligned 64-bit word at a.
func (a Addr) Word64() *atomic.Uint64 { return (*atomic.Uint64)(a.pointer()) }

// Overlay returns b as a *T, or nil if it has another size or alignment.
func Overlay[T any](b []byte) *T {
	var zero T
	p := unsafe.Pointer(unsafe.SliceData(b))
	if uintptr(len(b)) != unsafe.Sizeof(zero) || uintptr(p)%unsafe.Alignof(zero) != 0 {
		return nil
	}
	return (*T)(p)
}

// Try calls f, and stops it where it touches memory that is not there.
func Try(f func()) (fault Addr, ok bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			e, isFault := r.(interface{ Addr() uintptr })
			if !isFault {
				panic(r)
			}
			fault = Addr(e.Addr())
		}
	}()
	f()
	return 0, true
}

// Read is the kernel's copy_from_user.
func Read(dst []byte, src Addr) error {
	return access(src, len(dst), func(user []byte) { copy(dst, user) })
}

// Write is the kernel's copy_to_user.
func Write(dst Addr, src []byte) error {
	return access(dst, len(src), func(user []byte) { copy(user, src) })
}

func access(a Addr, n int, f func(user []byte)) error {
	if n == 0 {
		return nil
	}
	// Go reports a fault in the first page as a nil dereference, with no address.
	if a < 4096 || a >= Limit || a+Addr(n) > Limit {
		return syscall.EFAULT
	}
	if _, ok := Try(func() { f(a.Bytes(uint64(n))) }); !ok {
		return syscall.EFAULT
	}
	return nil
}
