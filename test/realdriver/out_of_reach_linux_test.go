package realdriver

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/test/internal/rig"
)

const secondRenderNode = "/dev/dri/renderD129"

// This is a container with no device cgroup, which is given one of the render nodes.
func TestGuestWithoutARenderNode(t *testing.T) {
	needGuest(t)
	if !testenv.InChild(t, "HSA_XNACK=1") {
		return
	}
	rig.Must(t, os.Rename(secondRenderNode, "/dev/aside"))
	defer func() { rig.Must(t, os.Rename("/dev/aside", secondRenderNode)) }()

	if strings.HasPrefix(string(value(os.ReadFile("/proc/sys/kernel/osrelease"))), "6.1.") {
		_, err := hipapi.Open()
		rig.Equal(t, "whether the driver is called unsafe", errors.Is(err, kfd.ErrUnsafeDriver), true)
		_, err = os.Stat("/sys/class/kfd/kfd/proc/" + value(os.Readlink("/proc/self")))
		rig.Equal(t, "whether the driver knows nothing of the process", errors.Is(err, os.ErrNotExist), true)
		return
	}
	r := rig.Open(t)
	rig.Equal(t, "whether XNACK is on", strings.HasSuffix(value(r.Properties()).Arch, "xnack+"), false)
	moveManagedMemory(t, r)
	surviveEviction(t, r)
}

// This is a container as Docker makes it. The kernel does not give it the second GPU.
func TestGuestDeniedByItsCgroup(t *testing.T) {
	needGuest(t)
	if !testenv.InPreparedChild(t, func(child *exec.Cmd) {
		child.Env = append(child.Env, "HSA_XNACK=1")
		child.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(cgroupWithoutSecondGPU(t).Fd())}
	}) {
		return
	}
	r := rig.Open(t)
	rig.Equal(t, "the number of devices", len(r.Runtime.Devices()), 1)
	moveManagedMemory(t, r)
	surviveEviction(t, r)
}

func cgroupWithoutSecondGPU(t *testing.T) *os.File {
	const majorAt, minorAt, drmMajor, secondMinor = 4, 8, 226, 129 // in struct bpf_cgroup_dev_ctx
	path := value(os.MkdirTemp("/sys/fs/cgroup", "denied"))        //nolint:usetesting // It is a cgroup.
	program := value(ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.CGroupDevice, License: "MIT", Instructions: asm.Instructions{
		asm.Mov.Imm(asm.R0, 1),
		asm.LoadMem(asm.R2, asm.R1, majorAt, asm.Word),
		asm.JNE.Imm(asm.R2, drmMajor, "exit"),
		asm.LoadMem(asm.R2, asm.R1, minorAt, asm.Word),
		asm.JNE.Imm(asm.R2, secondMinor, "exit"),
		asm.Mov.Imm(asm.R0, 0),
		asm.Return().WithSymbol("exit"),
	}}))
	attached := value(link.AttachCgroup(link.CgroupOptions{Path: path, Attach: ebpf.AttachCGroupDevice, Program: program}))
	dir := value(os.Open(path))
	t.Cleanup(func() { rig.Must(t, dir.Close(), attached.Close(), program.Close(), os.Remove(path)) })
	return dir
}
