package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

const guestUser, guestGroup = 1000, 993

// guestCommand runs the test program under one of the names that TestMain knows.
func guestCommand(t *testing.T, attributes *syscall.SysProcAttr, words ...string) *exec.Cmd {
	if !*inGuest {
		t.Skip("TestLongRealKernel runs this test in virtual machines")
	}
	const self = "/proc/self/exe" // which any user may run
	// A signal would make the kernel begin a wait again, which counts as a call.
	return &exec.Cmd{Path: self, Args: words, SysProcAttr: attributes, Env: append(os.Environ(), "GODEBUG=asyncpreemptoff=1")}
}

func asUser(groups ...uint32) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: guestUser, Gid: guestUser, Groups: groups}}
}

func expectFailure(t *testing.T, cmd *exec.Cmd, parts ...string) string {
	t.Helper()
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exitFailure {
		t.Errorf("%v: %v", cmd.Args, cmd.ProcessState)
	}
	for _, part := range parts {
		if !bytes.Contains(out, []byte(part)) {
			t.Errorf("%v does not say %q", cmd.Args, part)
		}
	}
	t.Logf("%v:\n%s", cmd.Args, out)
	return string(out)
}

func TestGuestDoctorWithNoGPU(t *testing.T) {
	cmd := guestCommand(t, nil, "hipinfo", "doctor")
	cmd.Env = append(cmd.Env, "ROCGO_DRIVER=sim")
	expectFailure(t, cmd, "Driver: kfd", "no AMD GPU on the PCI bus", "amdgpu is loaded", "KFD 1.1", "the driver lists no GPU",
		"sends programs to the simulator", "FAILED: no GPU is usable")
}

func TestGuestDoctorWithoutPermission(t *testing.T) {
	doctor := func(groups ...uint32) *exec.Cmd { return guestCommand(t, asUser(groups...), "hipinfo", "doctor") }
	expectFailure(t, doctor(), "permission denied; it has mode 0600 and group 0", `KERNEL=="kfd", GROUP="render"`)

	must(t, os.Chown(kfdPath, 0, guestGroup), os.Chmod(kfdPath, 0o660))
	expectFailure(t, doctor(), "mode 0660 and group 993", "the supplementary group 993")

	must(t, unix.Mount("etc", "/etc", "tmpfs", 0, ""), os.WriteFile("/etc/group", []byte("video:x:44:\ncompute:x:993:\n"), 0o644))
	expectFailure(t, doctor(), "group 993 (compute)", "usermod -aG compute")

	must(t, os.WriteFile("/.dockerenv", nil, 0o644))
	expectFailure(t, doctor(), "--group-add 993")

	if out := expectFailure(t, doctor(guestGroup), "the driver lists no GPU"); strings.Contains(out, "permission denied") {
		t.Error("the fix did not work")
	}
}

func TestGuestTraceWithoutPrivilege(t *testing.T) {
	expectFailure(t, guestCommand(t, asUser(), "hipinfo", "trace", "true"), "root", "CAP_BPF", "CAP_PERFMON")
	expectFailure(t, guestCommand(t, asUser(), "hipinfo", "trace", "-pid", "1"), "CAP_BPF", "CAP_SYS_PTRACE")

	capable := asUser()
	capable.AmbientCaps = []uintptr{unix.CAP_BPF, unix.CAP_PERFMON}
	if out, err := guestCommand(t, capable, "hipinfo", "trace", "true").CombinedOutput(); err != nil || !bytes.HasPrefix(out, []byte("0 KFD ioctls")) {
		t.Errorf("with the two capabilities: %v\n%s", err, out)
	}
}

func expectKnownCalls(t *testing.T, out []byte, times uint64) {
	t.Helper()
	var r traceReport
	must(t, json.Unmarshal(out, &r))
	got, want := map[string][2]uint64{}, map[string][2]uint64{}
	for _, ioctl := range r.Ioctls {
		got[ioctl.Name] = [2]uint64{ioctl.Calls, ioctl.Errors}
		if ioctl.Unfinished != 0 || ioctl.Total <= 0 || ioctl.Name == "WAIT_EVENTS" && (ioctl.Mean < knownWait/2 || ioctl.Total > r.Elapsed) {
			t.Errorf("%+v, in %v", ioctl, r.Elapsed)
		}
	}
	for name, n := range knownCalls {
		want[name] = [2]uint64{times * n[0], times * n[1]}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestGuestTraceCountsACommand(t *testing.T) {
	out, err := guestCommand(t, nil, "hipinfo", "trace", "-json", "kfdcalls").Output()
	must(t, err)
	expectKnownCalls(t, out, 1)

	// Children count too, and other kinds of ioctl do not.
	out, err = guestCommand(t, nil, "hipinfo", "trace", "-json", "--", "sh", "-c", "kfdcalls; stty -F /dev/ttyS0; kfdcalls; true").Output()
	must(t, err)
	expectKnownCalls(t, out, 2)

	expectFailure(t, guestCommand(t, nil, "hipinfo", "trace", "false"), "0 KFD ioctls", "false: exit status 1")
}

// The process is in a PID namespace of its own, as in a container, and another makes
// the same calls beside it.
func TestGuestTraceCountsAProcess(t *testing.T) {
	traced := guestCommand(t, &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID}, "kfdcalls")
	input, err := traced.StdinPipe()
	must(t, err, traced.Start())

	var out bytes.Buffer
	tracer := guestCommand(t, nil, "hipinfo", "trace", "-json", "-pid", strconv.Itoa(traced.Process.Pid))
	tracer.Stdout = &out
	messages, err := tracer.StderrPipe()
	must(t, err, tracer.Start())
	if line, _ := bufio.NewReader(messages).ReadString('\n'); !strings.HasPrefix(line, "Tracing") {
		t.Fatal(line)
	}
	must(t, guestCommand(t, nil, "kfdcalls").Run(), input.Close(), traced.Wait(), tracer.Wait())
	expectKnownCalls(t, out.Bytes(), 1)
}
