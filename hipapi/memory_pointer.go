package hipapi

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/rocgo/rocgo/kfd"
)

// A Pointer is either side of a copy: a [DevicePtr], a [HostPtr], or a [*Buffer], which
// stands for its first byte. In a [Pitched] it can also be an [*Array], and as a kernel's
// argument a [*Texture] too.
type Pointer interface{ pointer() }

// A DevicePtr is an address as kernels see it. It is no Go pointer, and can be a
// field of a struct that is passed by value. Zero is the null pointer.
type DevicePtr uint64

func (DevicePtr) pointer() {}

// Add returns the address that many bytes further on.
func (p DevicePtr) Add(bytes int) DevicePtr { return p + DevicePtr(bytes) }

// String returns the address in hexadecimal.
func (p DevicePtr) String() string { return fmt.Sprintf("%#x", uint64(p)) }

func (p DevicePtr) addr() kfd.Addr { return kfd.Addr(p) }

// A HostPtr is host memory with its length, so that copies can be checked.
type HostPtr struct {
	bytes []byte
	err   error
}

func (HostPtr) pointer() {}

// Host stands for the memory of a slice, ordinary or pinned. If T contains Go
// pointers, which the collector must see every store of, the call that is given
// the result fails.
func Host[T any](s []T) HostPtr {
	if err := checkPlain(reflect.TypeFor[T]()); err != nil {
		return HostPtr{err: err}
	}
	return HostPtr{bytes: bytesOf(s)}
}

// Bytes returns the memory that [Host] was given.
func (p HostPtr) Bytes() []byte { return p.bytes }

func (p HostPtr) address() DevicePtr { return DevicePtr(addressOf(p.bytes)) }

var plainTypes sync.Map // reflect.Type to bool

// checkPlain refuses a type that is not just its bytes.
func checkPlain(t reflect.Type) error {
	plain := isNumber(t.Kind())
	if !plain {
		known, ok := plainTypes.Load(t)
		if !ok {
			known, _ = plainTypes.LoadOrStore(t, isPlain(t))
		}
		plain = known.(bool)
	}
	if !plain {
		return refuse(ErrInvalidValue, "the type %v contains Go pointers, which a GPU must not see", t)
	}
	return nil
}

func isNumber(kind reflect.Kind) bool { return reflect.Bool <= kind && kind <= reflect.Complex128 }

func isPlain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isPlain(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !isPlain(field.Type) {
				return false
			}
		}
		return true
	}
	return isNumber(t.Kind())
}
