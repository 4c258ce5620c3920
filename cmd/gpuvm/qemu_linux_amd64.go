package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
)

const guestMemory = "4G"

// kernelOptions make any warning end the guest, and spare it what is slow in emulation.
const kernelOptions = "console=ttyS0 loglevel=7 panic=-1 oops=panic panic_on_warn=1 mitigations=off nosoftlockup " +
	"rcupdate.rcu_cpu_stall_suppress=1 no_timer_check tsc=reliable"

// qemuArguments describes the machine. Each of its sockets is in the guest's folder.
func (g *guest) qemuArguments() []string {
	args := []string{
		// On this board the GPUs have no root port, which in QEMU would deny them atomics.
		"-machine", "pc,memory-backend=ram", "-object", "memory-backend-memfd,id=ram,share=on,size=" + guestMemory,
		// With the hypervisor bit, the driver takes a GPU for a passed-through one and calls its power management.
		"-accel", "tcg", "-cpu", "max,hypervisor=off,la57=off", "-smp", "2",
		"-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
		"-kernel", filepath.Join(g.kernel, "vmlinuz"), "-initrd", g.path("initrd"), "-append", kernelOptions,
		"-chardev", "file,id=console,path=" + escape(g.consolePath()), "-serial", "chardev:console",
		"-device", "virtio-serial-pci",
		"-chardev", "file,id=status,path=" + escape(g.path("status")), "-device", "virtserialport,chardev=status,name=status",
	}
	for _, name := range []string{"stdin", "stdout", "stderr"} {
		args = append(args, "-chardev", "socket,id="+name+",path="+escape(g.path(name)), "-device", "virtserialport,chardev="+name+",name="+name)
	}
	const sharing = ",security_model=none,multidevs=remap"
	args = append(args, "-virtfs", "local,mount_tag=root,readonly=on,path=/"+sharing)
	for i, dir := range g.writable {
		args = append(args, "-fsdev", "local,id="+shareTag(i)+",path="+escape(dir)+sharing, "-device", "virtio-9p-pci,fsdev="+shareTag(i)+",mount_tag="+shareTag(i))
	}
	for i := range g.gpus {
		args = append(args, "-device", fmt.Sprintf(
			`{"driver": "vfio-user-pci", "rombar": 0, "x-no-posted-writes": true, "x-msg-timeout": 600000, "socket": {"type": "unix", "path": %q}}`, g.path(gpuSocket(i))))
	}
	return args
}

func gpuSocket(index int) string { return fmt.Sprint("gpu", index) }

// escape spells a value within one of QEMU's lists of options.
func escape(value string) string { return strings.ReplaceAll(value, ",", ",,") }

// runQEMU returns when the guest has stopped and its output has been passed on.
func (g *guest) runQEMU(ctx context.Context, std streams) error {
	services := map[string]func(*net.UnixConn) error{
		"stdin":  func(conn *net.UnixConn) error { return feed(conn, std.in) },
		"stdout": func(conn *net.UnixConn) error { return drain(std.out, conn) },
		"stderr": func(conn *net.UnixConn) error { return drain(std.err, conn) },
	}
	for i := range g.gpus {
		services[gpuSocket(i)] = func(conn *net.UnixConn) error { return g.machine.Serve(i, conn) }
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var listeners []*net.UnixListener
	var serving sync.WaitGroup
	finish := func() {
		for _, listener := range listeners {
			listener.Close()
		}
		serving.Wait()
	}
	for name, serve := range services {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: g.path(name)})
		if err != nil {
			finish()
			return err
		}
		listeners = append(listeners, listener)
		serving.Go(func() {
			conn, err := listener.AcceptUnix()
			if err != nil {
				return // QEMU has failed to start, and says why.
			}
			defer conn.Close()
			if err := serve(conn); err != nil {
				stop(fmt.Errorf("%s: %w", name, err))
			}
		})
	}

	var messages bytes.Buffer
	qemu := g.tools.QEMU(ctx, g.qemuArguments()...)
	qemu.Stdout, qemu.Stderr = &messages, &messages
	// QEMU gets the signal when the thread that started it ends.
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := qemu.Run()
	finish()
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	if err != nil {
		return fmt.Errorf("QEMU: %w\n%s", err, &messages)
	}
	return nil
}

// feed passes input on until QEMU leaves. It does not wait for the input to end, which
// that of a terminal never does.
func feed(conn *net.UnixConn, input io.Reader) error {
	go func() {
		_, _ = io.Copy(conn, input) // A program need not read all of its input.
		_ = conn.CloseWrite()
	}()
	_, _ = io.Copy(io.Discard, conn)
	return nil
}

func drain(output io.Writer, conn *net.UnixConn) error {
	_, err := io.Copy(output, conn)
	return err
}
