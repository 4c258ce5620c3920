package test

import (
	_ "embed"
	"encoding/binary"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/kernelcase"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/rig"
)

//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -zstd -o testdata/hostcall.co testdata/hostcall.hip

//go:embed testdata/hostcall.co
var hostcallKernels []byte

const (
	noService      = uint32(0)
	printfService  = uint32(2)
	unknownService = uint32(99)
)

// A transcript is what kernels have printed.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (tr *transcript) Write(p []byte) (int, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.Write(p)
}

// take returns the text since the last call.
func (tr *transcript) take() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	defer tr.text.Reset()
	return tr.text.String()
}

func callHost(r *rig.Rig) *hipapi.Kernel {
	return value(value(r.LoadModule(hostcallKernels)).Kernel("call_host"))
}

// printRequest returns a whole printf of up to 47 bytes, as one lane sends it.
func printRequest(r *rig.Rig, text string) hipapi.DevicePtr {
	const begin, end, sevenWords = 1, 2, 7 << 5
	words := make([]byte, 64)
	binary.LittleEndian.PutUint64(words, begin|end|sevenWords)
	copy(words[16:], text)
	return r.Filled(words)
}

func TestKernelPrintsBeforeItEnds(t *testing.T) {
	eachTarget(t, func(t *testing.T, variant string) {
		var out transcript
		r := rig.OpenVariant(t, variant, hipapi.WithKernelOutput(&out, nil))
		r.NeedsAtomics()
		k, s, request := callHost(r), r.Stream(), printRequest(r, "100%% there\n")
		must(t, s.Launch(k, one, printfService, request))
		// Nobody sleeps, so only the kernel's own interrupt can get it served.
		for ctx := r.Context(); !value(s.Query()); rig.Pause() {
			must(t, ctx.Err())
		}
		rig.Equal(t, "the output", out.take(), "100% there\n")
		rig.Equal(t, "the result", r.ReadInt(request), 11)
	})
}

// A slowWriter holds each write until it is told to go on.
type slowWriter struct{ entered, resume chan struct{} }

func (w slowWriter) Write(p []byte) (int, error) {
	w.entered <- struct{}{}
	<-w.resume
	return len(p), nil
}

func TestSlowOutputHoldsOnlyItsKernel(t *testing.T) {
	w := slowWriter{make(chan struct{}), make(chan struct{})}
	r := rig.Open(t, hipapi.WithKernelOutput(w, nil))
	r.NeedsAtomics()
	s, other := r.Stream(hipapi.NonBlocking()), r.Stream(hipapi.NonBlocking())
	k, request := callHost(r), printRequest(r, "x")
	gate := r.Busy(other)
	must(t, s.Launch(k, one, printfService, request))
	<-w.entered
	gate.Waits(t, func() error { return other.Synchronize(r.Context()) })
	rig.Equal(t, "whether the kernel is done", value(s.Query()), false)

	closed := make(chan error, 1)
	go func() { closed <- r.Runtime.Close() }()
	rig.Pause()
	rig.Equal(t, "the returns of Close during a write", len(closed), 0)
	close(w.resume)
	must(t, <-closed)
}

func TestHostcallsCostNothingPerLaunch(t *testing.T) {
	rig.NeedsNoChecks(t)
	r := rig.OpenSim(t, "", hipapi.WithKernelOutput(new(transcript), nil))
	s, request := r.Stream(), printRequest(r, "x")
	must(t, s.Launch(r.Kernel("empty"), one), s.Synchronize(r.Context()))
	k := callHost(r)
	before := r.Machine.Stats().Allocations
	must(t, s.Launch(k, one, printfService, request), s.Synchronize(r.Context()))
	rig.Equal(t, "the driver's allocations for the first launch", r.Machine.Stats().Allocations-before, 1)

	launch := func() error { return s.Launch(k, one, noService, nil) }
	rig.Equal(t, "the ioctls of 1000 launches", costOf(t, r, 1000, launch).Ioctls, 0)
	r.Sync()
	rig.Equal(t, "the goroutines that serve", goroutinesIn("hostcall.(*Buffer).Serve"), 0)
	rig.Equal(t, "the allocations of a launch", allocsOf(t, 1000, launch), 0)
}

func TestUnknownServiceIsAnError(t *testing.T) {
	r := rig.Open(t)
	r.NeedsAtomics()
	s := r.Stream()
	must(t, s.Launch(callHost(r), one, unknownService, r.Filled(make([]byte, 64))))
	err := s.Synchronize(r.Context())
	fails(t, err, hipapi.ErrNotSupported, "service 99", "reset")
	if fault, ok := errors.AsType[*hipapi.FaultError](err); !ok || fault.Kind != hipapi.FaultUnsupportedCall {
		t.Errorf("the fault is %v", fault)
	}
	must(t, r.Runtime.Close())
	r.Reopen()
	s = r.Stream()
	must(t, s.Launch(r.Kernel("empty"), one), s.Synchronize(r.Context()))
}

func TestDamagedHostcallIsAnError(t *testing.T) {
	r := rig.Open(t)
	r.NeedsAtomics()
	s := r.Stream()
	must(t, s.Launch(callHost(r), one, printfService, r.Filled(make([]byte, 64))))
	fails(t, s.Synchronize(r.Context()), hipapi.ErrIllegalAddress, "hostcall buffer", "never began")
}

func TestHostcallsWithoutAtomics(t *testing.T) {
	if !testenv.InChild(t) {
		return
	}
	r := rig.OpenLike(t, "?atomics=off")
	if r.HasAtomics() {
		t.Skip("this test needs a host without PCIe atomics")
	}
	k, s := callHost(r), r.Stream()
	must(t, s.Launch(k, one, noService, nil), s.Synchronize(r.Context()))
	must(t, s.Launch(k, one, printfService, printRequest(r, "x")))
	fails(t, s.Synchronize(r.Context()), hipapi.ErrIllegalAddress, "printf", "PCIe atomics")
}

// Before KFD 1.13 the driver does not pass a trap on.
func TestFailedAssertEndsTheWaitOnOldKernels(t *testing.T) {
	r, trap := rig.OpenLike(t, "?kfd=1.11"), kernelcase.Get(t, "fault_trap")
	fails(t, r.RunCase(trap, kernelcase.Precompiled(trap), false), hipapi.ErrLaunchFailure, "trap at 0x", "assert")
	must(t, r.Runtime.Close())
	r.Reopen()
	must(t, r.NullStream().Launch(r.Kernel("empty"), one), r.Synchronize(r.Context()))
}
