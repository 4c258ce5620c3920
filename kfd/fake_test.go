package kfd

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

// fake is a driver that records calls and fails where a test tells it to. It
// checks nothing: that is the simulator's job.
type fake struct {
	minor    uint32
	topology fs.FS
	calls    []string
	fail     map[string][]error           // the results of the next calls of a name
	handlers map[Request]func(arg []byte) // run before the result is returned
	heap     []byte                       // stands in for the address space
	used     uint64
}

var requestNames = map[Request]string{
	uapi.AMDKFD_IOC_GET_VERSION:               "version",
	uapi.AMDKFD_IOC_GET_PROCESS_APERTURES_NEW: "apertures",
	uapi.AMDKFD_IOC_ACQUIRE_VM:                "acquire",
	uapi.AMDKFD_IOC_SET_MEMORY_POLICY:         "policy",
	uapi.AMDKFD_IOC_ALLOC_MEMORY_OF_GPU:       "alloc",
	uapi.AMDKFD_IOC_FREE_MEMORY_OF_GPU:        "free",
	uapi.AMDKFD_IOC_MAP_MEMORY_TO_GPU:         "map",
	uapi.AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU:     "unmap",
	uapi.AMDKFD_IOC_CREATE_EVENT:              "create-event",
	uapi.AMDKFD_IOC_DESTROY_EVENT:             "destroy-event",
	uapi.AMDKFD_IOC_CREATE_QUEUE:              "create-queue",
	uapi.AMDKFD_IOC_DESTROY_QUEUE:             "destroy-queue",
	uapi.AMDKFD_IOC_RUNTIME_ENABLE:            "enable",
	uapi.AMDKFD_IOC_SET_XNACK_MODE:            "xnack",
}

func newFake(t *testing.T, minor uint32) *fake {
	f := &fake{minor: minor, topology: workstation(t), fail: map[string][]error{}, handlers: map[Request]func([]byte){}}
	f.heap = make([]byte, 1<<20)
	handle(f, uapi.AMDKFD_IOC_GET_VERSION, func(a *uapi.GetVersionArgs) { a.MajorVersion, a.MinorVersion = 1, f.minor })
	handle(f, uapi.AMDKFD_IOC_GET_PROCESS_APERTURES_NEW, func(a *uapi.GetProcessAperturesNewArgs) {
		copy(sliceAt[uapi.ProcessDeviceApertures](a.AperturesPtr, a.NumOfNodes),
			[]uapi.ProcessDeviceApertures{{GPUID: 777}, {GPUID: 51234, LDSBase: 1 << 48, ScratchBase: 2 << 48}})
		a.NumOfNodes = 2
	})
	return f
}

// openFake returns the fake's process and its first GPU, with no calls recorded.
func openFake(t *testing.T, minor uint32) (*fake, *Process, *GPU) {
	f := newFake(t, minor)
	p, err := newProcess(f)
	must(t, err)
	g, err := p.AcquireGPU(nodeOf(t, p, 2))
	must(t, err)
	f.calls = nil
	return f, p, g
}

func nodeOf(t *testing.T, p *Process, index int) *Node {
	topology, err := p.Topology()
	must(t, err)
	return topology.Node(index)
}

func handle[T any](f *fake, request Request, handler func(*T)) {
	f.handlers[request] = func(arg []byte) { handler((*T)(unsafe.Pointer(&arg[0]))) }
}

// record keeps the struct of the latest request of a kind.
func record[T any](f *fake, request Request) *T {
	latest := new(T)
	handle(f, request, func(a *T) { *latest = *a })
	return latest
}

func sliceAt[T any](addr uint64, count uint32) []T {
	word := uintptr(addr)
	return unsafe.Slice(*(**T)(unsafe.Pointer(&word)), count)
}

// expect compares the calls since the last time.
func (f *fake) expect(t *testing.T, want string) {
	t.Helper()
	if !slices.Equal(f.calls, strings.Fields(want)) {
		t.Errorf("calls:\n got %s\nwant %s", strings.Join(f.calls, " "), want)
	}
	f.calls = nil
}

func (f *fake) call(name string) error {
	f.calls = append(f.calls, name)
	results := f.fail[name]
	if len(results) == 0 {
		return nil
	}
	f.fail[name] = results[1:]
	return results[0]
}

const fakeKFD, fakeRender FD = 3, 4

func (f *fake) Open(path string) (FD, error) {
	if path == devicePath {
		return fakeKFD, f.call("open")
	}
	return fakeRender, f.call(path)
}

func (f *fake) Close(FD) error                     { return f.call("close") }
func (f *fake) Munmap(Addr, uint64) error          { return f.call("munmap") }
func (f *fake) Madvise(Addr, uint64, Advice) error { return f.call("madvise") }
func (f *fake) Topology() fs.FS                    { return f.topology }

func (f *fake) Ioctl(_ FD, request Request, arg []byte) error {
	if size := uapi.ArgumentSize(request); size != len(arg) {
		return fmt.Errorf("request %#x came with %d bytes", request, len(arg))
	}
	if handler := f.handlers[request]; handler != nil {
		handler(arg)
	}
	if name, ok := requestNames[request]; ok {
		return f.call(name)
	}
	return f.call("ioctl")
}

func (f *fake) Mmap(addr Addr, length uint64, prot Prot, _ MapFlags, fd FD, offset uint64) (Addr, error) {
	if prot != uapi.PROT_NONE {
		return addr, f.call(fmt.Sprintf("mmap(%d,%#x)", fd, offset))
	}
	if addr == 0 {
		addr = Addr(alignUp(uint64(Mapped(f.heap).Addr())+f.used, pageSize))
		f.used += length
	}
	return addr, f.call("reserve")
}
