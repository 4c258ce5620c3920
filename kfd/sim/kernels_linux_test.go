package sim_test

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"testing"
	"unsafe"

	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
)

// A test whose name starts with TestDriver holds for the real driver too, so that the
// simulated one cannot drift from it. test/realdriver runs those under gpuvm.
var onRealDriver = flag.Bool("real", false, "run the TestDriver tests on the kernel's driver, which needs two GPUs of gpuvm")

// simulatedKernels stand for Debian's 6.1, 6.12 and newest.
var simulatedKernels = []string{"kfd=1.11", "kfd=1.17&svm=off", "kfd=1.18"}

// onEachKernel runs a test on two GPUs that have not been acquired. The options change
// the simulated machine; the test asks r.config what it has got.
func onEachKernel(t *testing.T, options string, test func(r *rig)) {
	if *onRealDriver {
		if testenv.InChild(t) {
			test(connectToKernel(t))
		}
		return
	}
	for _, target := range []string{"gfx90a", "gfx1030"} {
		for _, kernel := range simulatedKernels {
			t.Run(target+" "+kernel, func(t *testing.T) { test(connect(t, target+"?gpus=2&"+kernel+"&"+options)) })
		}
	}
}

// onEachDriver is onEachKernel with the GPUs acquired.
func onEachDriver(t *testing.T, options string, test func(t testing.TB, r *rig)) {
	onEachKernel(t, options, func(r *rig) {
		r.acquireAll()
		test(r.t, r)
	})
}

// connectToKernel describes the real machine as the simulator would.
func connectToKernel(t *testing.T) *rig {
	const newestSimulated = 18
	r := &rig{t: t, driver: systemCalls{}}
	topology, err := kfd.ReadTopology(r.driver.Topology())
	check(t, err)
	if len(topology.Nodes) != 3 {
		t.Fatalf("the machine has %d nodes, not a CPU and two GPUs", len(topology.Nodes))
	}
	r.config.GPUs = 2
	r.open()
	n := topology.Node(1)
	vram, visible := n.VRAM()
	uri := fmt.Sprintf("sim://%s?gpus=2&kfd=1.%d&svm=%t&vram=%d", n.Target(), min(r.version(), newestSimulated), n.SVM, vram)
	if !visible {
		uri += "&bar=small"
	}
	if len(n.Links) == 1 {
		uri += "&peer=none"
	}
	r.config, err = config.ParseURI(uri)
	check(t, err)
	return r
}

// systemCalls is the kernel as a [kfd.Driver], with none of package kfd's precautions.
type systemCalls struct{}

func failure(_, _ uintptr, errno syscall.Errno) error {
	if errno != 0 {
		return errno
	}
	return nil
}

func (systemCalls) Open(path string) (kfd.FD, error) {
	for {
		fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_CLOEXEC, 0)
		if !errors.Is(err, syscall.EINTR) {
			return kfd.FD(fd), err
		}
	}
}

func (systemCalls) Close(fd kfd.FD) error { return syscall.Close(int(fd)) }

func (systemCalls) Ioctl(fd kfd.FD, request kfd.Request, arg []byte) error {
	for {
		_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(fd), uintptr(request), uintptr(unsafe.Pointer(&arg[0])))
		if errno != syscall.EINTR && errno != syscall.EAGAIN {
			return failure(0, 0, errno)
		}
	}
}

func (systemCalls) Mmap(a kfd.Addr, size uint64, prot kfd.Prot, flags kfd.MapFlags, fd kfd.FD, offset uint64) (kfd.Addr, error) {
	mapped, _, errno := syscall.Syscall6(syscall.SYS_MMAP, uintptr(a), uintptr(size), uintptr(prot), uintptr(flags), uintptr(fd), uintptr(offset))
	return kfd.Addr(mapped), failure(0, 0, errno)
}

func (systemCalls) Munmap(a kfd.Addr, size uint64) error {
	return failure(syscall.Syscall(syscall.SYS_MUNMAP, uintptr(a), uintptr(size), 0))
}

func (systemCalls) Madvise(a kfd.Addr, size uint64, advice kfd.Advice) error {
	return failure(syscall.Syscall(syscall.SYS_MADVISE, uintptr(a), uintptr(size), uintptr(advice)))
}

func (systemCalls) Topology() fs.FS { return os.DirFS("/sys/class/kfd/kfd/topology") }

// needs skips a test on a driver that lacks something.
func (r *rig) needs(has bool, what string) {
	if !has {
		r.t.Skip("this driver has no " + what)
	}
}

func (r *rig) needsXNACK() {
	r.needs(r.config.SVM && r.config.Model.Generation == config.GFX9, "XNACK")
}
