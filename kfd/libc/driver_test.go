//go:build linux && cgo && (amd64 || arm64)

package libc

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/internal/drivertest"
	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

var inGuest = flag.Bool("guest", false, "the tests run in a virtual machine with /dev/kfd and no GPU")

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func smallTopology(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, fstest.MapFS{
		"generation_id":      {Data: []byte("1\n")},
		"nodes/0/properties": {Data: []byte("cpu_cores_count 77\n" + strings.Repeat("padding 0\n", 1000))},
	}))
	return dir
}

func TestTree(t *testing.T) {
	files := tree(smallTopology(t))
	must(t, fstest.TestFS(files, "generation_id", "nodes/0/properties"))
	if _, err := files.Open("nodes/1"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("opening what is not there: %v", err)
	}
}

func TestFailuresAreBareErrnos(t *testing.T) {
	d := driver{}
	_, openErr := d.Open("/no/such/node")
	_, mapErr := d.Mmap(0, 4096, syscall.PROT_READ, syscall.MAP_SHARED, kfd.NoFD, 0)
	for _, c := range []struct{ got, want error }{
		{openErr, syscall.ENOENT},
		{mapErr, syscall.EBADF},
		{d.Close(kfd.NoFD), syscall.EBADF},
		{d.Ioctl(kfd.NoFD, uapi.AMDKFD_IOC_GET_VERSION, make([]byte, 8)), syscall.EBADF},
		{d.Ioctl(kfd.NoFD, uapi.AMDKFD_IOC_GET_VERSION, make([]byte, 7)), syscall.EFAULT},
		{d.Munmap(1, 1), syscall.EINVAL},
		{d.Madvise(1, 1, syscall.MADV_DONTFORK), syscall.EINVAL},
	} {
		if c.got != c.want { //nolint:errorlint // a wrapped error would be wrong
			t.Errorf("got %#v, want %v", c.got, c.want)
		}
	}
}

func TestOpenSaysWhatTheKernelDriverSays(t *testing.T) {
	if _, err := kfd.Open("libc://0"); !errors.Is(err, kfd.ErrBadURI) {
		t.Errorf("with a device: %v", err)
	}
	if _, err := os.Stat("/dev/kfd"); err == nil {
		t.Skip("this machine has the driver")
	}
	_, want := kfd.Open("kfd")
	if _, got := kfd.Open("libc"); got == nil || got.Error() != want.Error() {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestInGuest(t *testing.T) {
	if !*inGuest {
		t.Skip("TestLongKernels runs this test in virtual machines")
	}
	drivertest.Run(t, driver{})
	p, err := kfd.Open("libc")
	must(t, err)
	if err := p.MissingGPU(); !errors.Is(err, kfd.ErrNoGPU) {
		t.Errorf("MissingGPU = %v", err)
	}
	const file = "nodes/0/properties"
	got, err := fs.ReadFile(p.TopologyFiles(), file)
	want, wantErr := os.ReadFile("/sys/class/kfd/kfd/topology/" + file)
	if must(t, err, wantErr); string(got) != string(want) {
		t.Errorf("read %q, want %q", got, want)
	}
}

func TestUnderShim(t *testing.T) {
	if os.Getenv("SHIM_TOPOLOGY") == "" {
		t.Skip("TestLongCallsGoThroughTheCLibrary runs this test")
	}
	t.Setenv("SHIM_DENY", "1")
	if _, err := kfd.Open("libc"); !errors.Is(err, syscall.EPERM) || !strings.Contains(err.Error(), " (") {
		t.Errorf("want the refusal with advice, got %v", err)
	}
	must(t, os.Unsetenv("SHIM_DENY"))
	p, err := kfd.Open("libc")
	must(t, err)
	topology, err := p.Topology()
	if must(t, err); p.Version().Minor != 99 || topology.Nodes[0].CPUCores != 77 {
		t.Errorf("not the shim's answers: KFD %v with %+v", p.Version(), topology.Nodes)
	}
	const markedLength = 0x130000
	d := driver{}
	fd, openErr := d.Open("/dev/kfd")
	addr, err := d.Mmap(0, markedLength, syscall.PROT_NONE, syscall.MAP_PRIVATE|syscall.MAP_ANON, kfd.NoFD, 0)
	must(t, openErr, err)
	must(t, d.Madvise(addr, markedLength, syscall.MADV_DONTFORK), d.Munmap(addr, markedLength), d.Close(fd))
}

// run runs a command that must succeed, and print each of some texts.
func run(t *testing.T, cmd *exec.Cmd, texts ...string) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, text := range texts {
		if !strings.Contains(string(out), text) {
			t.Errorf("%q is missing from:\n%s", text, out)
		}
	}
}

func TestLongCallsGoThroughTheCLibrary(t *testing.T) {
	shim := filepath.Join(t.TempDir(), "shim.so")
	run(t, exec.Command(testenv.Tool(t, "gcc", "gcc"), "-Wall", "-Werror", "-shared", "-fPIC", "-o", shim, "testdata/shim.c"))
	child := exec.Command(os.Args[0], "-test.v", "-test.run=^TestUnderShim$")
	child.Env = []string{"LD_PRELOAD=" + shim, "SHIM_TOPOLOGY=" + smallTopology(t)}
	want := []string{"--- PASS: TestUnderShim"}
	for call := range strings.FieldsSeq("open close ioctl mmap munmap madvise fopen opendir readdir") {
		want = append(want, "shim: "+call+"\n")
	}
	run(t, child, want...)
}

func TestLongKernels(t *testing.T) {
	gpuvm := testenv.GPUVM(t)
	program := filepath.Join(t.TempDir(), "libc.test")
	run(t, exec.Command("go", "test", "-c", "-o", program))
	kernels := []string{"6.12"}
	if testenv.Exhaustive() {
		kernels = append(kernels, "6.1")
	}
	for _, series := range kernels {
		t.Run(series, func(t *testing.T) {
			t.Parallel()
			run(t, exec.Command(gpuvm, "-kernel", series, "-gpus", "0", program, "-guest", "-test.v", "-test.run=^TestInGuest$"), "--- PASS: TestInGuest ")
		})
	}
}
