//go:build linux && cgo && (amd64 || arm64)

package main

// #cgo LDFLAGS: -ldl
// #include <stdlib.h>
// #include "library.h"
import "C"

import (
	"errors"
	"io"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/cmd/libamdhip64/internal/hip"
)

//export rocgoCall
func rocgoCall(function C.int32_t, thread, arguments unsafe.Pointer) C.status {
	return C.status(hip.Call(int32(function), thread, arguments))
}

func init() { hip.SetProgram(program{}) }

// program is the C program that has loaded the library.
type program struct{}

func (program) CallHostFunction(function, data uintptr) {
	C.call_host_function(C.uintptr_t(function), C.uintptr_t(data))
}

func (program) CallStreamCallback(function, stream, data uintptr) {
	C.call_stream_callback(C.uintptr_t(function), C.uintptr_t(stream), C.uintptr_t(data))
}

func (program) Environ() (entries []string) {
	for {
		entry := C.environment_entry(C.size_t(len(entries)))
		if entry == nil {
			return entries
		}
		entries = append(entries, C.GoString(entry))
	}
}

func (program) Duplicate(descriptor int32) (*os.File, error) {
	fd, err := unix.FcntlInt(uintptr(descriptor), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "dma-buf"), nil
}

func (program) Give(file *os.File) (descriptor int32, err error) {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	return int32(fd), errors.Join(err, file.Close())
}

func (program) Allocate(size int) (memory []byte, free func()) {
	p := C.malloc(C.size_t(size))
	return unsafe.Slice((*byte)(p), size), func() { C.free(p) }
}

func (program) Output() (stdout, stderr io.Writer) { return stdio(0), stdio(1) }

// stdio is C's stdout, or with 1 its stderr.
type stdio C.int

func (s stdio) Write(text []byte) (int, error) {
	n := int(C.print_text(C.int(s), unsafe.Pointer(unsafe.SliceData(text)), C.size_t(len(text))))
	if n < len(text) {
		return n, io.ErrShortWrite
	}
	return n, nil
}
