//go:build linux && cgo && (amd64 || arm64)

package libc

/*
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

// Go can call no variadic function, and keeps addresses as integers.

static int open_node(const char *path) { return open(path, O_RDWR | O_CLOEXEC); }
static int call_ioctl(int fd, uint32_t request, void *arg) { return ioctl(fd, request, arg); }
static int unmap(uintptr_t addr, size_t length) { return munmap((void *)addr, length); }
static int advise(uintptr_t addr, size_t length, int advice) { return madvise((void *)addr, length, advice); }

static intptr_t map_range(uintptr_t addr, size_t length, int prot, int flags, int fd, uint64_t offset) {
  return (intptr_t)mmap((void *)addr, length, prot, flags, fd, (off_t)offset);
}

// ROCr's mode, which a preloaded tool is sure to know. The file is open only briefly.
static FILE *open_file(const char *path) { return fopen(path, "r"); }

static long read_file(FILE *file, void *data, size_t size) {
  size_t n = fread(data, 1, size, file);
  return n == 0 && ferror(file) ? -1 : (long)n;
}
*/
import "C"

import (
	"cmp"
	"io"
	"io/fs"
	"syscall"
	"unsafe"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/internal/native"
	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

type driver struct{ native.Driver }

func newDriver() (kfd.Driver, error) { return driver{}, nil }

// failure returns the error of a call that failed. A call that succeeds may set
// errno as well, and a preloaded one that fails may forget to.
func failure(failed bool, errno error) error {
	if !failed {
		return nil
	}
	return cmp.Or[error](errno, syscall.EIO)
}

// cString returns text for the length of one call.
func cString(text string) (*C.char, error) {
	p, err := syscall.BytePtrFromString(text)
	return (*C.char)(unsafe.Pointer(p)), err
}

func (driver) Open(path string) (kfd.FD, error) {
	name, err := cString(path)
	if err != nil {
		return kfd.NoFD, err
	}
	fd, errno := C.open_node(name)
	return kfd.FD(fd), failure(fd < 0, errno)
}

func (driver) Close(fd kfd.FD) error {
	result, errno := C.close(C.int(fd))
	return failure(result < 0, errno)
}

func (driver) Ioctl(fd kfd.FD, request kfd.Request, arg []byte) error {
	// The kernel copies as many bytes as the request says, whatever arg holds.
	if arg != nil && len(arg) < uapi.ArgumentSize(request) {
		return syscall.EFAULT
	}
	result, errno := C.call_ioctl(C.int(fd), C.uint32_t(request), unsafe.Pointer(unsafe.SliceData(arg)))
	return failure(result < 0, errno)
}

func (driver) Mmap(addr kfd.Addr, length uint64, prot kfd.Prot, flags kfd.MapFlags, fd kfd.FD, offset uint64) (kfd.Addr, error) {
	mapped, errno := C.map_range(C.uintptr_t(addr), C.size_t(length), C.int(prot), C.int(flags), C.int(fd), C.uint64_t(offset))
	if mapped == -1 {
		return 0, failure(true, errno)
	}
	return kfd.Addr(mapped), nil
}

func (driver) Munmap(addr kfd.Addr, length uint64) error {
	result, errno := C.unmap(C.uintptr_t(addr), C.size_t(length))
	return failure(result < 0, errno)
}

func (driver) Madvise(addr kfd.Addr, length uint64, advice kfd.Advice) error {
	result, errno := C.advise(C.uintptr_t(addr), C.size_t(length), C.int(advice))
	return failure(result < 0, errno)
}

// Topology uses the path that ROCr does, because preloaded tools match it as text.
func (driver) Topology() fs.FS { return tree("/sys/devices/virtual/kfd/kfd/topology") }

// A stream is a file that fopen opened.
type stream struct{ file *C.FILE }

func openStream(path string) (stream, error) {
	name, err := cString(path)
	if err != nil {
		return stream{}, err
	}
	file, errno := C.open_file(name)
	return stream{file}, failure(file == nil, errno)
}

func (s stream) read(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	n, errno := C.read_file(s.file, unsafe.Pointer(&data[0]), C.size_t(len(data)))
	if n == 0 {
		return 0, io.EOF
	}
	return int(max(n, 0)), failure(n < 0, errno)
}

func (s stream) close() error {
	result, errno := C.fclose(s.file)
	return failure(result != 0, errno)
}

// listDirectory calls found for each entry, the two dots included.
func listDirectory(path string, found func(name string, isDir bool)) error {
	name, err := cString(path)
	if err != nil {
		return err
	}
	dir, errno := C.opendir(name)
	if dir == nil {
		return failure(true, errno)
	}
	defer C.closedir(dir)
	for {
		entry, errno := C.readdir(dir)
		if entry == nil {
			return errno
		}
		found(C.GoString(&entry.d_name[0]), entry.d_type == C.DT_DIR)
	}
}
