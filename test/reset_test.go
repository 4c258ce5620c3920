package test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/kernelcase"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// crash faults the device in a way that Reset survives.
func crash(t *testing.T, r *rig.Rig) {
	t.Helper()
	s := r.Stream(hipapi.NonBlocking(), hipapi.WithPriority(hipapi.PriorityHigh))
	fails(t, errors.Join(s.Launch(r.Kernel("illegal"), one), s.Synchronize(r.Context())), hipapi.ErrLaunchFailure)
	must(t, s.Destroy())
}

func TestResetAfterEachFault(t *testing.T) {
	trap := kernelcase.Get(t, "fault_trap")
	launch := func(r *rig.Rig, k *hipapi.Kernel, args ...any) error {
		return errors.Join(r.NullStream().Launch(k, one, args...), r.Synchronize(r.Context()))
	}
	for name, cause := range map[string]func(*rig.Rig) error{
		"trap":      func(r *rig.Rig) error { return r.RunCase(trap, kernelcase.Precompiled(trap), false) },
		"illegal":   func(r *rig.Rig) error { return launch(r, r.Kernel("illegal")) },
		"violation": func(r *rig.Rig) error { return launch(r, r.Kernel("store"), hipapi.DevicePtr(0x7ABC<<48), int32(1)) },
		"page":      func(r *rig.Rig) error { return launch(r, r.Kernel("store"), hipapi.DevicePtr(0x10000), int32(1)) },
		"call": func(r *rig.Rig) error {
			r.NeedsAtomics()
			return launch(r, callHost(r), unknownService, r.Filled(make([]byte, 64)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			if !testenv.InChild(t) {
				return
			}
			r, data := rig.Open(t), rig.Noise(1, 4096)
			kept := r.Filled(data)
			for range 2 {
				fault, ok := errors.AsType[*hipapi.FaultError](cause(r))
				rig.Equal(t, "whether there is a fault that Reset survives", ok && fault.Recoverable, name != "page")
				if name == "page" {
					fails(t, r.Reset(r.Context()), hipapi.ErrIllegalAddress, "new process")
					must(t, r.Free(kept))
					return
				}
				must(t, r.Reset(r.Context()), r.Err(), r.Reset(r.Context()))
				work(t, r, 1)
				rig.SameBytes(t, "the memory", r.Read(kept, len(data)), data)
			}
		})
	}
}

func TestResetLosesNoFailure(t *testing.T) {
	r := rig.Open(t)
	lost, idle, before, after, word := r.Stream(), r.Stream(), r.Event(), r.Event(), r.Pinned(4)
	store, ctx := r.Kernel("store"), r.Context()
	must(t, before.Record(lost), before.Synchronize(ctx))
	r.Busy(lost)
	must(t, after.Record(lost))
	crash(t, r)
	must(t, before.Synchronize(ctx), r.Reset(ctx), r.Synchronize(ctx), idle.Synchronize(ctx))

	must(t, lost.Launch(store, one, hipapi.Host(word), int32(1)))
	fails(t, lost.Synchronize(ctx), hipapi.ErrLaunchFailure)
	rig.Equal(t, "what the launch after the lost one has stored", word[0], 0)
	fails(t, after.Synchronize(ctx), hipapi.ErrLaunchFailure)
	must(t, lost.Launch(store, one, hipapi.Host(word), int32(2)), lost.Synchronize(ctx))
	rig.Equal(t, "what the next has", word[0], 2)
}

func TestFaultNamesItsKernelAndStream(t *testing.T) {
	r := rig.OpenSim(t, "")
	s, other := r.Stream(hipapi.WithLabel("decode\n")), r.Stream()
	r.Busy(other)
	gate := r.Busy(s)
	for _, name := range []string{"empty", "illegal", "empty"} {
		must(t, s.Launch(r.Kernel(name), one))
	}
	gate.Open()
	err := other.Synchronize(r.Context())
	fails(t, err, hipapi.ErrLaunchFailure, `in kernel "illegal" on stream "decode\n"; reset`)
	fault, _ := errors.AsType[*hipapi.FaultError](err)
	rig.Equal(t, "the candidate", fault.Candidates()[0], hipapi.FaultCandidate{Kernel: "illegal", StreamID: s.ID(), StreamLabel: s.Label()})

	must(t, r.Reset(r.Context()))
	const size = mib/2 + 4096
	p, fresh := value(r.MallocWithFlags(size, hipapi.MallocShareable)), r.Stream()
	must(t, r.SetLabel(p, "weights"), fresh.Launch(r.Kernel("store"), one, p.Add(size), int32(1)))
	fails(t, fresh.Synchronize(r.Context()), hipapi.ErrIllegalAddress, `kernel "store"`, `("weights")`)
}

func TestLabelsShowInErrorsAndTraces(t *testing.T) {
	var trace bytes.Buffer
	r := rig.Open(t, hipapi.WithTrace(&trace))
	s, p := r.Stream(), r.Alloc(64)
	must(t, s.SetLabel(`a "b"`), r.SetLabel(p.Add(1), "cache"), s.MemsetAsync(p, 0, 64), s.Synchronize(r.Context()))
	fails(t, s.MemsetAsync(p, 0, 65), hipapi.ErrInvalidValue, `stream "a \"b\""`, `("cache")`)
	fails(t, s.SetLabel(strings.Repeat("x", hipapi.MaxLabelSize+1)), hipapi.ErrInvalidValue, "256")
	must(t, r.Runtime.Close())
	for _, part := range []string{`: a \"b\""`, `"destination":"cache"`} {
		rig.Equal(t, "whether the trace has "+part, strings.Contains(trace.String(), part), true)
	}
}

func TestFaultChangesNothingOnAnotherGPU(t *testing.T) {
	for name, fault := range map[string]func(*testing.T, *rig.Rig){
		"trap": crash,
		"reset": func(t *testing.T, r *rig.Rig) {
			must(t, r.Machine.Reset(0))
			for ctx := r.Context(); r.Err() == nil; rig.Pause() {
				must(t, ctx.Err())
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := rig.OpenSim(t, "gfx942?gpus=2&kfd=1.17")
			b, captured, done := a.On(1), a.Stream(hipapi.NonBlocking()), a.Event()
			pinned, own, s, ctx := a.Pinned(4*mib), make([]byte, 64*kib), b.Stream(), a.Context()
			must(t, b.DefaultPool().SetAccess(a.Device, true), a.HostRegister(hipapi.Host(own), 0),
				captured.Launch(a.Kernel("empty"), one), done.Record(captured), done.Synchronize(ctx),
				captured.BeginCapture(hipapi.CaptureGlobal))
			fault(t, a)

			must(t, errOf(b.Malloc(8)), errOf(s.MallocAsync(8*mib)), errOf(s.MallocFromPoolAsync(8*mib, a.HostPool())),
				s.WaitEvent(done), s.MemsetAsync(hipapi.Host(pinned), 1, 4), s.Synchronize(ctx),
				b.HostFree(hipapi.Host(pinned)), b.HostUnregister(hipapi.Host(own)))
			work(t, b, 1)
			fails(t, errOf(captured.EndCapture()), hipapi.ErrLaunchFailure)
		})
	}
}

func TestEverythingIsReleasedAfterAFault(t *testing.T) {
	r := rig.OpenSim(t, "gfx90a?kfd=1.17")
	r.Module()
	work(t, r, 1)
	must(t, r.Trim())
	before := r.Machine.Stats().AllocatedBytes
	s, e, pool, module, own := r.Stream(), r.Event(), value(r.NewPool(keepAll)), value(r.LoadModule(rig.Kernels)), make([]byte, mib)
	p, pooled, pinned, buffer := r.Alloc(8*mib), value(s.MallocFromPoolAsync(8*mib, pool)), r.Pinned(8*mib), value(hipapi.NewBuffer[byte](r.Device, 8*mib))
	array := value(r.MallocArray(hipapi.ArrayInfo{Format: hipapi.ChannelFormat{X: 8}, Width: 4096, Height: 1024}))
	g, _ := sequence(t, r, hipapi.MemAllocNode(8*mib))
	exec, physical, addresses := value(g.Instantiate()), value(r.MemCreate(8*mib)), value(r.MemAddressReserve(8*mib, 0))
	must(t, r.HostRegister(hipapi.Host(own), 0), r.MemMap(addresses, 8*mib, physical, 0), r.MemSetAccess(addresses, 8*mib, hipapi.MemAccessReadWrite))
	r.Busy(s)
	crash(t, r)
	must(t, r.Free(p), s.FreeAsync(pooled), r.HostFree(hipapi.Host(pinned)), buffer.Free(), array.Free(), r.HostUnregister(hipapi.Host(own)),
		r.MemUnmap(addresses, 8*mib), physical.Release(), r.MemAddressFree(addresses), exec.Destroy(), g.Destroy(),
		module.Unload(r.Context()), e.Destroy(), s.Destroy(), pool.Destroy(), r.Reset(r.Context()), r.Trim())
	if grown := int64(r.Machine.Stats().AllocatedBytes - before); grown > 4*mib {
		t.Errorf("%d bytes are left", grown)
	}
}

func TestNoMemoryGoesUnderAHostFunction(t *testing.T) {
	for name, end := range map[string]func(*rig.Rig, []byte) error{
		"HostFree": func(r *rig.Rig, pinned []byte) error { return r.HostFree(hipapi.Host(pinned)) },
		"Close":    func(r *rig.Rig, _ []byte) error { return r.Runtime.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.Open(t, hipapi.WithCacheSize(0))
			pinned, started := r.Pinned(4*mib), make(chan struct{})
			var returned atomic.Bool
			must(t, r.Stream(hipapi.NonBlocking()).LaunchHostFunc(func() {
				<-started
				for range 3 {
					rig.Pause()
					pinned[0]++
				}
				returned.Store(true)
			}))
			for ctx := r.Context(); goroutinesIn("amd.(*hostFuncs).call") == 0; {
				must(t, ctx.Err())
			}
			crash(t, r)
			close(started)
			must(t, end(r, pinned))
			rig.Equal(t, "whether the function has returned, or the memory is still there", returned.Load() || name == "Close" && isMapped(t, &pinned[0]), true)
		})
	}
}

func TestCloseFromAHostFunction(t *testing.T) {
	skipIfShort(t, "waits for a second")
	r := rig.Open(t)
	pinned, result, released := r.Pinned(4*mib), make(chan error), make(chan struct{})
	value(hipapi.Wrap[byte](r.Device, hipapi.Host(pinned), hipapi.WrapOptions{Type: hipapi.AllocationHost, Len: 1, Release: func() { close(released) }}))
	must(t, r.Stream().LaunchHostFunc(func() {
		err := r.Runtime.Close()
		pinned[0] = slices.Max(pinned)
		result <- err
	}))
	must(t, <-result)
	<-released
}
