package mountview

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd/sim"
)

// helperName is the first argument of this program when it is started again to make the mounts.
const helperName = "rocgo-mount-view"

// exitCannotRun is a shell's status for a program that cannot be run.
const exitCannotRun = 126

// Command returns a command that runs a program in the view, with ROCGO_DRIVER set to its machine.
// The caller's main function must begin with [EnterIfAsked].
func (v View) Command(ctx context.Context, programAndArgs ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", append([]string{v.Driver, v.Root, v.Work, v.Other}, programAndArgs...)...)
	cmd.Args[0], cmd.SysProcAttr = helperName, &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS}
	if attr := cmd.SysProcAttr; os.Geteuid() != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT}
	}
	return cmd
}

// EnterIfAsked does not return in a process that [View.Command] has started.
func EnterIfAsked() {
	if len(os.Args) < 6 || os.Args[0] != helperName {
		return
	}
	err := View{os.Args[1], os.Args[2], os.Args[3], os.Args[4]}.run(os.Args[5:])
	fmt.Fprintf(os.Stderr, "cannot run %q: %v\n", os.Args[5], err)
	os.Exit(exitCannotRun)
}

func (v View) run(args []string) error {
	runtime.LockOSThread() // capabilities belong to a thread
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE); err != nil {
		return err
	}
	if err := v.showTopology(); err != nil {
		return err
	}
	if v.Root != "" {
		if err := v.changeRoot(); err != nil {
			return err
		}
	}
	program, err := exec.LookPath(args[0])
	if err := errors.Join(err, os.Setenv("ROCGO_DRIVER", v.Driver), unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)); err != nil {
		return err
	}
	return syscall.Exec(program, args, os.Environ())
}

func (v View) showTopology() error {
	machine, err := sim.Lookup(v.Driver)
	if err != nil {
		return err
	}
	if err := errors.Join(makeRoomForKFD("/sys/devices/virtual"), makeRoomForKFD("/sys/class")); err != nil {
		return err
	}
	return errors.Join(os.CopyFS("/sys/devices/virtual/kfd/kfd/topology", machine.Driver().Topology()),
		os.Symlink("../../devices/virtual/kfd/kfd", "/sys/class/kfd/kfd"))
}

// makeRoomForKFD covers a folder of sysfs with one that has the same folders, and an empty one named kfd.
func makeRoomForKFD(dir string) error {
	original, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer original.Close()
	entries, err := original.ReadDir(0)
	if err != nil {
		return err
	}
	if err := errors.Join(mount("tmpfs", dir, "tmpfs", 0), os.Mkdir(filepath.Join(dir, "kfd"), 0o755)); err != nil {
		return err
	}
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && name != "kfd" {
			if err := bind(fmt.Sprintf("/proc/self/fd/%d/%s", original.Fd(), name), filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v View) changeRoot() error {
	for inside, outside := range map[string]string{"dev": "/dev", "proc": "/proc", "sys": "/sys", "tmp": v.Work, "mnt": v.Other} {
		if outside == "" {
			continue
		}
		if err := bind(outside, filepath.Join(v.Root, inside)); err != nil {
			return err
		}
	}
	return errors.Join(unix.Chroot(v.Root), os.Chdir("/tmp"))
}

func bind(from, to string) error {
	if err := os.MkdirAll(to, 0o755); err != nil {
		return err
	}
	return mount(from, to, "", unix.MS_BIND|unix.MS_REC)
}

func mount(from, to, kind string, flags uintptr) error {
	if err := unix.Mount(from, to, kind, flags, ""); err != nil {
		return &os.PathError{Op: "mount", Path: to, Err: err}
	}
	return nil
}
