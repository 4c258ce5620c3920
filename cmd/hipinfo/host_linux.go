package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func fileGroup(info fs.FileInfo) (int, bool) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0, false
	}
	return int(stat.Gid), true
}

// lendPages has the kernel take hold of a page, as it does for O_DIRECT and RDMA.
func lendPages(b []byte) error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	_, err = unix.Vmsplice(int(writer.Fd()), []unix.Iovec{{Base: &b[0], Len: 1}}, 0)
	if errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.ENOSYS) {
		err = fmt.Errorf("%w: this container allows no vmsplice", errNotApplicable)
	} else if err != nil {
		err = fmt.Errorf("the kernel cannot use pinned memory for direct I/O: %w", err)
	}
	return errors.Join(err, reader.Close(), writer.Close())
}
