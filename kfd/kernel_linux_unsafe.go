//go:build linux && (amd64 || arm64)

package kfd

import (
	"io/fs"
	"os"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

// kernel is the Driver that makes real system calls.
type kernel struct{}

func kernelDriver() (Driver, error) { return kernel{}, nil }

// Open sets O_CLOEXEC: a descriptor of /dev/kfd that outlives exec can crash
// Linux 6.12.
func (kernel) Open(path string) (FD, error) {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err == nil && strings.HasPrefix(path, "/dev/dri/") {
		awaitOpenJobs(fd)
	}
	return FD(fd), err
}

// awaitOpenJobs returns when the driver has handed the jobs of an open to the GPU, as each close
// does (amdgpu_flush). On a busy machine that can take longer than vmSettleTime.
func awaitOpenJobs(fd int) {
	if second, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0); err == nil {
		_ = unix.Close(second) // the margin of time remains
	}
}

func (kernel) accessible(path string) bool { return unix.Access(path, unix.R_OK|unix.W_OK) == nil }

func (kernel) Close(fd FD) error { return unix.Close(int(fd)) }

func (kernel) Ioctl(fd FD, request Request, arg []byte) error {
	// The kernel copies as many bytes as the request says, whatever arg holds.
	if arg != nil && len(arg) < uapi.ArgumentSize(request) {
		return unix.EFAULT
	}
	// Not RawSyscall: a blocked wait must not stall the garbage collector.
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), uintptr(request), uintptr(unsafe.Pointer(unsafe.SliceData(arg))))
	return failure(errno)
}

func (kernel) Mmap(addr Addr, length uint64, prot Prot, flags MapFlags, fd FD, offset uint64) (Addr, error) {
	mapped, _, errno := unix.Syscall6(unix.SYS_MMAP, uintptr(addr), uintptr(length), uintptr(prot), uintptr(flags), uintptr(fd), uintptr(offset))
	if errno != 0 {
		return 0, errno
	}
	return Addr(mapped), nil
}

func (kernel) Munmap(addr Addr, length uint64) error {
	_, _, errno := unix.Syscall(unix.SYS_MUNMAP, uintptr(addr), uintptr(length), 0)
	return failure(errno)
}

func (kernel) Madvise(addr Addr, length uint64, advice Advice) error {
	_, _, errno := unix.Syscall(unix.SYS_MADVISE, uintptr(addr), uintptr(length), uintptr(advice))
	return failure(errno)
}

// preferNUMANode is no business of a [Driver]: anonymous memory is the kernel's under all.
func preferNUMANode(m Mapped, node int) error {
	const preferred, staticNodes = 1, 1 << 15 // MPOL_PREFERRED and MPOL_F_STATIC_NODES
	var mask [1024 / 64]uint64
	if node >= 64*len(mask) {
		return unix.EINVAL
	}
	mask[node/64] = 1 << (node % 64)
	_, _, errno := unix.Syscall6(unix.SYS_MBIND, uintptr(m.Addr()), uintptr(len(m)), preferred|staticNodes,
		uintptr(unsafe.Pointer(&mask)), uintptr(64*len(mask)+1), 0)
	return failure(errno)
}

func (kernel) Topology() fs.FS { return os.DirFS("/sys/class/kfd/kfd/topology") }

func (kernel) host() host {
	groups, _ := os.Getgroups() // without them the advice is only less exact
	return host{root: os.DirFS("/"), groups: append(groups, os.Getegid()), group: fileGroup}
}

func fileGroup(info fs.FileInfo) (int, bool) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0, false
	}
	return int(stat.Gid), true
}

func failure(errno unix.Errno) error {
	if errno != 0 {
		return errno
	}
	return nil
}
