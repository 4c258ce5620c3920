//go:build linux && (amd64 || arm64)

package kfd_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/internal/drivertest"
)

var guestVersion = flag.String("guest", "", "the tests run in a virtual machine without a GPU, whose KFD has this `version`")

// needKernel skips where the real driver is out of reach, except in a guest.
func needKernel(t *testing.T) {
	const readWrite = 6
	if err := syscall.Access("/dev/kfd", readWrite); err != nil && *guestVersion == "" {
		t.Skipf("/dev/kfd: %v; TestLongKernels runs this test in virtual machines", err)
	}
}

func TestKernelAnswersTheTable(t *testing.T) {
	needKernel(t)
	if testenv.InChild(t) {
		driver, err := kfd.KernelDriver()
		must(t, err)
		drivertest.Run(t, driver)
	}
}

func TestKernelProcess(t *testing.T) {
	needKernel(t)
	p, err := kfd.Open("kfd")
	must(t, err)
	if again, err := kfd.Open("kfd://"); again != p {
		t.Errorf("a second Open = %p, %v; want %p", again, err, p)
	}
	checkProcess(t, p)
}

func TestKernelOfGuest(t *testing.T) {
	if *guestVersion == "" {
		t.Skip("TestLongKernels runs this test in virtual machines")
	}
	p, err := kfd.Open("")
	must(t, err)
	if got := p.Version().String(); got != *guestVersion {
		t.Errorf("version %s, want %s", got, *guestVersion)
	}
	if err := p.MissingGPU(); !errors.Is(err, kfd.ErrNoGPU) {
		t.Errorf("MissingGPU = %v", err)
	}
	// Debian builds these kernels without shared virtual memory.
	if err := p.SetXNACK(true); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("SetXNACK = %v", err)
	}
	if _, err := p.SVM(1<<20, 4096); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("GetSVM = %v", err)
	}
}

// crossTest compiles this package's tests into a static program.
func crossTest(t *testing.T, arch string) string {
	program := filepath.Join(t.TempDir(), "kfd.test")
	cmd := exec.Command("go", "test", "-c", "-o", program)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+arch)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

// expectPasses runs a test program, and demands that none of the tests skipped.
func expectPasses(t *testing.T, command []string, tests ...string) {
	command = append(command, "-test.v", fmt.Sprintf("-test.run=^(%s)$", strings.Join(tests, "|")))
	out, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, name := range tests {
		if !strings.Contains(string(out), "--- PASS: "+name+" ") {
			t.Errorf("%s did not run:\n%s", name, out)
		}
	}
}

func TestLongKernels(t *testing.T) {
	gpuvm, program := testenv.GPUVM(t), crossTest(t, "amd64")
	for series, version := range map[string]string{"6.1": "1.11", "6.12": "1.17"} {
		t.Run(series, func(t *testing.T) {
			t.Parallel()
			expectPasses(t, []string{gpuvm, "-kernel", series, "-gpus", "0", program, "-guest=" + version},
				"TestKernelAnswersTheTable", "TestKernelProcess", "TestKernelOfGuest")
		})
	}
}

func TestLongARM64(t *testing.T) {
	qemu := testenv.Tool(t, "qemu-aarch64-static", "qemu-user-static")
	expectPasses(t, []string{qemu, crossTest(t, "arm64")},
		"TestMappedTouchesOnlyItsWord", "TestMappedChecksBounds", "TestMappedPublishes", "TestDoorbell", "TestKernelMappings")
}
