package fdshare

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// NewPage returns a file of one page of zeros, which nobody can make shorter.
func NewPage() (*os.File, error) {
	fd, err := unix.MemfdCreate("rocgo", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "page")
	if err = file.Truncate(int64(os.Getpagesize())); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// MapPage maps a file from [NewPage], until [UnmapPage].
func MapPage(file *os.File) ([]byte, error) {
	if _, err := file.ReadAt(make([]byte, 1), int64(os.Getpagesize()-1)); err != nil {
		return nil, err
	}
	page, err := unix.Mmap(int(file.Fd()), 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return page, os.NewSyscallError("mmap", err)
}

// UnmapPage undoes [MapPage].
func UnmapPage(page []byte) error { return os.NewSyscallError("munmap", unix.Munmap(page)) }
