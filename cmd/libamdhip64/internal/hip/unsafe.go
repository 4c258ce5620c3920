package hip

import (
	"unsafe"

	"github.com/rocgo/rocgo/hipapi"
)

// An entry unpacks the arguments of one function, and calls its method.
type entry struct {
	name  string
	early bool // it needs no open runtime
	call  func(*thread, unsafe.Pointer) error
}

// Call runs the function with a number that the generator gave, for the thread
// with that state.
func Call(function int32, state, arguments unsafe.Pointer) hipapi.Code {
	e := &entries[function]
	var err error
	if !e.early {
		err = open()
	}
	if err == nil {
		err = e.call((*thread)(state), arguments)
	}
	if err != nil {
		return report(e.name, err)
	}
	return 0
}

// An address is a pointer of the program's, to host or device memory or to code.
// It is no Go pointer, since it may be anything.
type address uintptr

const (
	// No memory lies outside these addresses.
	lowestAddress, highestAddress address = 4096, 1 << 48
	// maxListLength bounds the elements of a list, and the bytes of a string.
	maxListLength = 1 << 24
)

func addressOf(b []byte) address { return address(unsafe.Pointer(unsafe.SliceData(b))) }

// at returns the value that an address points to.
func at[T any](a address) *T { return *(**T)(unsafe.Pointer(&a)) }

// bytes returns the memory at an address, or nil if none can be there.
func (a address) bytes(size int) []byte {
	if a < lowestAddress || a >= highestAddress || address(size) > highestAddress-a {
		return nil
	}
	return unsafe.Slice(at[byte](a), size)
}

// onward returns all memory from an address on, for a callee that finds the end.
func (a address) onward() []byte { return a.bytes(int(highestAddress - a)) }

// readable reports whether the CPU can read both ends of b. It catches the common
// mistake, a pointer to freed device memory, before the runtime trips over it.
func readable(b []byte) bool {
	const pageSize = 4096
	first, last := addressOf(b), addressOf(b)+address(len(b)-1)
	return len(b) > 0 && canRead(first) && (first/pageSize == last/pageSize || canRead(last))
}

// An optional is a pointer that may be null.
type optional[T any] struct{ p *T }

func (o optional[T]) set(value T) {
	if o.p != nil {
		*o.p = value
	}
}

// A list is a pointer to elements whose number is given apart.
type list[T any] struct{ first *T }

func (l list[T]) of(n int) ([]T, error) {
	if n < 0 || n > maxListLength || n > 0 && l.first == nil {
		return nil, errInvalidValue
	}
	return unsafe.Slice(l.first, n), nil
}

// allocateList is [answerTable.allocate] for at least one element.
func allocateList[T any](h handle, n int) []T {
	return unsafe.Slice(at[T](addressOf(answers.allocate(h, n*int(unsafe.Sizeof(*new(T)))))), n)
}

// A cString ends with a zero byte.
type cString struct{ first *byte }

// text refuses a null or empty string.
func (s cString) text() (string, error) {
	if s.first == nil || *s.first == 0 {
		return "", errInvalidValue
	}
	for n := range maxListLength {
		if *(*byte)(unsafe.Add(unsafe.Pointer(s.first), n)) == 0 {
			return string(unsafe.Slice(s.first, n)), nil
		}
	}
	return "", errInvalidValue
}

// putString stores as much of a string as fits before a zero byte.
func putString(dst []byte, s string) { dst[copy(dst[:len(dst)-1], s)] = 0 }
