package hip

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	_ "github.com/rocgo/rocgo/kfd/sim"
)

const kernelsFile = "../../../../test/internal/rig/kernels.co"

// goProgram stands in for C, and has none of its functions.
type goProgram struct{ Program }

func (goProgram) Environ() []string { return []string{"ROCGO_DRIVER=sim://gfx1100?gpus=2&lag=0"} }

func (goProgram) Output() (stdout, stderr io.Writer) { return nil, nil }

func (goProgram) Allocate(size int) ([]byte, func()) { return make([]byte, size), func() {} }

var installProgram = sync.OnceFunc(func() { SetProgram(goProgram{}) })

func newThread(t testing.TB) *thread {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the simulator needs Linux")
	}
	installProgram()
	must(t, open())
	return new(thread)
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, what string, err error, want hipapi.Code) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func text(s string) cString { return cString{&append([]byte(s), 0)[0]} }

// pinned returns memory that does not move, as C's does not.
func pinned(t testing.TB, th *thread, size int) (p address) {
	t.Helper()
	must(t, th.hipHostMalloc(&p, size, 0))
	clear(p.bytes(size))
	return p
}

var single = dim3{x: 1, y: 1, z: 1}

// storeLaunch returns the arguments with which the kernel "store" puts 7 in out.
func storeLaunch(t testing.TB, th *thread) (arguments list[address], out *int32) {
	p := pinned(t, th, 24)
	binary.NativeEndian.PutUint64(p.bytes(8), uint64(p+16))
	*at[int32](p + 8) = 7
	return list[address]{&[]address{p, p + 8}[0]}, at[int32](p + 16)
}

// registerKernels does what the constructor of a compiled program does.
func registerKernels(t testing.TB, th *thread, stub, symbol handle) (binary handle) {
	image, err := os.ReadFile(kernelsFile)
	must(t, err)
	p := pinned(t, th, len(image))
	copy(p.bytes(len(image)), image)
	binary = newHandle()
	w := pinned(t, th, 24)
	*at[wrapper](w) = wrapper{image: p}
	th.rocgoRegisterFatBinary(binary, w, 0)
	must(t, th.hipRegisterFunction(binary, stub, text("store"), text("store")), th.hipRegisterVar(binary, symbol, text("table")))
	return binary
}

// The sizes are those that gcc gives for the headers of HIP 6.3 and 7.2.
func TestStructSizes(t *testing.T) {
	for _, c := range []struct {
		value any
		size  uintptr
	}{
		{deviceProperties{}, 1472}, {legacyProperties{}, 792}, {pointerAttributes{}, 32}, {functionAttributes{}, 56},
		{copyParams{}, 160}, {driverCopy2D{}, 128}, {driverCopy3D{}, 184}, {memsetParams{}, 48}, {kernelParams{}, 64},
		{poolProperties{}, 88}, {allocParams{}, 120}, {allocationProperties{}, 32}, {accessDescriptor{}, 12},
		{arrayDescriptor{}, 24}, {arrayDescriptor3D{}, 40}, {channelFormat{}, 20}, {launchParams{}, 56},
		{resource{}, 64}, {sampling{}, 64}, {launchAttribute{}, 72}, {launchConfig{}, 56}, {accessPolicy{}, 32},
		{instantiateParams{}, 32}, {functionLaunchParams{}, 56}, {exportedBlock{}, 64}, {valueOperation{}, 48},
		{boxOperation{}, 112}, {peerCopyParams{}, 168}, {valuesParams{}, 32},
	} {
		if typ := reflect.TypeOf(c.value); typ.Size() != c.size {
			t.Errorf("%v has %d bytes, want %d", typ, typ.Size(), c.size)
		}
	}
}

func TestRegisteredCodeLoadsOnEachDevice(t *testing.T) {
	const stub, symbol = 0x1000, 0x2000
	th := newThread(t)
	binary := registerKernels(t, th, stub, symbol)
	var tables [2]address
	for index := range tables {
		must(t, th.hipSetDevice(ordinal(index)))
		arguments, out := storeLaunch(t, th)
		must(t, th.hipLaunchKernel(stub, single, single, arguments, 0, defaultStream), th.hipDeviceSynchronize())
		if must(t, th.hipGetSymbolAddress(&tables[index], symbol)); *out != 7 {
			t.Errorf("device %d stored %d", index, *out)
		}
	}
	if tables[0] == tables[1] {
		t.Error("the devices share a variable")
	}
	fails(t, "a copy past a variable", th.hipMemcpyToSymbol(symbol, tables[0], 8, 12, eitherWay), errInvalidValue)
	must(t, th.rocgoUnregisterFatBinary(binary))
	fails(t, "an unregistered kernel", th.hipLaunchKernel(stub, single, single, list[address]{}, 0, 0), errInvalidDeviceFunction)
	fails(t, "an unregistered variable", th.hipGetSymbolSize(new(int), symbol), errInvalidSymbol)
}

func TestHandlesAreNeverConfused(t *testing.T) {
	th := newThread(t)
	var stale, s, e handle
	must(t, th.hipStreamCreate(&stale))
	must(t, th.hipStreamDestroy(stale), th.hipStreamCreate(&s), th.hipEventCreate(&e))
	fails(t, "a destroyed stream", th.hipStreamQuery(stale), hipapi.ErrContextIsDestroyed)
	fails(t, "an event for a stream", th.hipStreamQuery(e), hipapi.ErrContextIsDestroyed)
	fails(t, "a stream for an event", th.hipEventQuery(s), hipapi.ErrContextIsDestroyed)
	fails(t, "a stream for a graph", th.hipGraphInstantiate(new(handle), s), errInvalidValue)
	fails(t, "a stream for a context", th.hipCtxSetCurrent(s), hipapi.ErrInvalidContext)
}

func TestPointersToNothingAreRefused(t *testing.T) {
	th := newThread(t)
	good := pinned(t, th, 64)
	for _, p := range []address{0, 8, 0x10000, 1 << 63} {
		fails(t, "a copy from nowhere", th.hipMemcpy(good, p, 64, eitherWay), errInvalidValue)
		fails(t, "rows to nowhere", th.hipMemcpy2D(p, 32, good, 32, 8, 2, eitherWay), errInvalidValue)
	}
	fails(t, "an image that is nowhere", th.hipModuleLoadData(new(handle), 0x10000), hipapi.ErrInvalidImage)
}

func TestCaptureModesGoByThread(t *testing.T) {
	for mode, want := range map[captureMode][2]bool{hipapi.CaptureGlobal: {false, false}, hipapi.CaptureThreadLocal: {false, true}, hipapi.CaptureRelaxed: {true, true}} {
		for who, allowed := range want {
			threads := [2]*thread{newThread(t), newThread(t)}
			var s, g handle
			must(t, threads[0].hipStreamCreate(&s))
			must(t, threads[0].hipStreamBeginCapture(s, uint32(mode)))
			mallocErr := threads[who].hipMalloc(new(address), 64)
			if mode != hipapi.CaptureRelaxed {
				fails(t, "ending another thread's capture", threads[1].hipStreamEndCapture(s, optional[handle]{&g}), hipapi.ErrStreamCaptureWrongThread)
			}
			if endErr := threads[0].hipStreamEndCapture(s, optional[handle]{&g}); (mallocErr == nil) != allowed || (endErr == nil) != allowed {
				t.Errorf("mode %d, thread %d: the allocation gave %v and the capture %v", mode, who, mallocErr, endErr)
			}
		}
	}
}

func TestThreadsStreamEndsWithIt(t *testing.T) {
	th, other := newThread(t), newThread(t)
	own, err1 := th.stream(perThreadStream)
	others, err2 := other.stream(perThreadStream)
	th.ownDefaultStream = 1
	byDefault, err3 := th.stream(defaultStream)
	if must(t, err1, err2, err3, th.rocgoEndThread()); own == others || own != byDefault {
		t.Errorf("the streams are %p, %p by default, and %p in another thread", own, byDefault, others)
	}
	fails(t, "the stream of a thread that has ended", own.Synchronize(t.Context()), hipapi.ErrContextIsDestroyed)
}

func launcher(t testing.TB) func() {
	const stub, symbol = 0x3000, 0x4000
	th := newThread(t)
	binary := registerKernels(t, th, stub, symbol)
	t.Cleanup(func() { must(t, th.rocgoUnregisterFatBinary(binary)) })
	arguments, _ := storeLaunch(t, th)
	var s handle
	must(t, th.hipStreamCreate(&s))
	// A kernel that spins keeps the simulator, which allocates, from the later ones.
	var m, gate handle
	must(t, th.hipModuleLoad(&m, text(kernelsFile)))
	must(t, th.hipModuleGetFunction(&gate, m, text("gate")))
	flag := pinned(t, th, 16)
	*at[address](flag) = flag + 8
	must(t, th.hipModuleLaunchKernel(gate, 1, 1, 1, 1, 1, 1, 0, s, list[address]{&flag}, list[address]{}))
	t.Cleanup(func() { must(t, th.hipStreamWriteValue32(perThreadStream, flag+8, 1, 0)) })
	return func() {
		if err := th.hipLaunchKernel(stub, single, single, arguments, 0, s); err != nil {
			t.Fatal(err)
		}
	}
}

func TestLaunchAllocatesNothing(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("under the race detector, sync.Pool drops what it is given")
	}
	if allocs := testing.AllocsPerRun(500, launcher(t)); allocs != 0 {
		t.Errorf("a launch makes %v allocations", allocs)
	}
}

func TestDeviceResetEndsAFault(t *testing.T) {
	th, other := newThread(t), newThread(t)
	must(t, th.hipSetDevice(1))
	image, err := os.ReadFile(kernelsFile)
	must(t, err)
	module, err := th.device().LoadModule(image)
	must(t, err)
	illegal, err := module.Kernel("illegal")
	var captured handle
	must(t, err, th.hipStreamCreateWithFlags(&captured, streamNonBlocking), th.hipStreamBeginCapture(captured, uint32(hipapi.CaptureGlobal)),
		th.device().NullStream().Launch(illegal, hipapi.Cover(1, 1)))
	fails(t, "the wait", th.hipStreamSynchronize(defaultStream), hipapi.ErrLaunchFailure)
	var p address
	must(t, other.hipMalloc(&p, 8), other.hipFree(p))
	must(t, th.hipDeviceReset(), th.hipMalloc(&p, 8), th.device().Memset(p.onDevice(), 0, 8), th.hipDeviceSynchronize(), th.hipFree(p))
}
