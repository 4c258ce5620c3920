package debian

import (
	"context"
	"os/exec"
	"path/filepath"
)

// Tools is a folder with QEMU, the libraries that it needs, and a static BusyBox.
type Tools string

// Tools returns a QEMU that has vfio-user devices, which came with version 10.1.
func (c Cache) Tools(ctx context.Context) (Tools, error) {
	dir, err := c.entry(ctx, "qemu", []string{"trixie", "trixie-backports"}, func(a *archive, dir string) error {
		return a.unpackAll(dir, "qemu-system-x86", "busybox-static")
	})
	return Tools(dir), err
}

func (t Tools) path(name string) string { return filepath.Join(string(t), name) }

// BusyBox returns the program's path.
func (t Tools) BusyBox() string { return t.path("usr/bin/busybox") }

// QEMU returns a command that runs qemu-system-x86_64 with its own loader and libraries.
func (t Tools) QEMU(ctx context.Context, args ...string) *exec.Cmd {
	libraries := t.path("usr/lib/x86_64-linux-gnu")
	cmd := exec.CommandContext(ctx, filepath.Join(libraries, "ld-linux-x86-64.so.2"), append([]string{
		"--library-path", libraries, t.path("usr/bin/qemu-system-x86_64"),
		"-L", t.path("usr/share/qemu"), "-L", t.path("usr/share/seabios"),
	}, args...)...)
	// The caller's variables, such as LD_PRELOAD, are meant for other programs.
	cmd.Env = []string{"QEMU_MODULE_DIR=" + filepath.Join(libraries, "qemu")}
	return cmd
}

// HIPHeaders returns a ROCM_PATH with the headers of HIP 7, rocPRIM and rocBLAS, and the device library for clang 22.
func (c Cache) HIPHeaders(ctx context.Context) (string, error) {
	dir, err := c.entry(ctx, "hip-headers", []string{"sid", "experimental"}, func(a *archive, dir string) error {
		return a.unpack(dir, "libamdhip64-dev/experimental", "librocprim-dev/experimental", "librocblas-dev/experimental", "rocm-device-libs-22")
	})
	return filepath.Join(dir, "usr"), err
}
