package test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// eachCopyMachine runs a test on machines that differ in how a copy can wait.
func eachCopyMachine(t *testing.T, test func(t *testing.T, r *rig.Rig)) {
	variants := []string{"gfx1100", "gfx942?sdma=2", "gfx90a", "gfx90a?kfd=1.11", "gfx906?kfd=1.11", "gfx1030?sdma=1"}
	if !rig.Simulated() {
		variants = []string{""}
	}
	for _, variant := range variants {
		t.Run(variant, func(t *testing.T) { test(t, rig.OpenVariant(t, variant)) })
	}
}

// promptly fails the test if call waits for the gates, which it then opens.
func promptly(t *testing.T, r *rig.Rig, gates []*rig.Gate, call func() error) {
	t.Helper()
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		must(t, err)
	case <-r.Context().Done():
		t.Error("the call waited for the kernel of another stream")
		openAll(gates)
		t.Fatal(<-done)
	}
}

func openAll(gates []*rig.Gate) {
	for _, gate := range gates {
		gate.Open()
	}
}

func TestCopiesBehindKernelsHoldUpNoOtherStream(t *testing.T) {
	eachCopyMachine(t, func(t *testing.T, r *rig.Rig) {
		const size, streams = 64 * kib, 8
		store, free := r.Kernel("store"), r.Stream(hipapi.NonBlocking())
		var gates []*rig.Gate
		var ins, outs [streams][]byte
		for i := range streams {
			s, p := r.Stream(hipapi.NonBlocking()), r.Alloc(size)
			ins[i], outs[i] = r.Pinned(size), r.Pinned(size)
			copy(ins[i], rig.Noise(byte(i), size))
			work := func() error {
				return errors.Join(s.MemcpyAsync(p, hipapi.Host(ins[i]), size, toDevice), s.Launch(store, one, p, int32(0)),
					s.MemcpyAsync(hipapi.Host(outs[i]), p, size, toHost))
			}
			if i%2 == 1 {
				executable := value(value(s.Capture(work)).Instantiate())
				work = func() error { return executable.Launch(s) }
			}
			gates = append(gates, r.Busy(s))
			promptly(t, r, gates, work)
		}

		p, data, pinned, back := r.Alloc(size), rig.Noise(9, size), r.Pinned(size), make([]byte, size)
		promptly(t, r, gates, func() error {
			ctx := t.Context()
			return errors.Join(free.Memcpy(ctx, p, hipapi.Host(data), size, toDevice), free.MemcpyAsync(hipapi.Host(pinned), p, size, toHost),
				free.MemcpyAsync(p, hipapi.Host(pinned), size, toDevice), free.Memcpy(ctx, hipapi.Host(back), p, size, toHost),
				errOf(r.LoadModule(rig.Kernels)))
		})
		rig.SameBytes(t, "the ninth stream's bytes", back, data)
		for i := range streams {
			rig.SameBytes(t, "a download before its kernel has ended", outs[i], make([]byte, size))
		}

		openAll(gates)
		r.Sync()
		for i := range streams {
			rig.SameBytes(t, "a held stream's bytes", outs[i], append(make([]byte, 4), ins[i][4:]...))
		}
	})
}

// The kernel ends only once the other stream's copy has run.
func TestAKernelCanWaitForAnotherStreamsCopy(t *testing.T) {
	eachCopyMachine(t, func(t *testing.T, r *rig.Rig) {
		const size = 64 * kib
		waiting, other := r.Stream(hipapi.NonBlocking()), r.Stream(hipapi.NonBlocking())
		flag, out, ones := r.Pinned(4), r.Pinned(size), r.Filled(bytes.Repeat([]byte{1}, size))
		must(t, waiting.Launch(r.Kernel("gate"), one, hipapi.Host(flag)), waiting.MemcpyAsync(hipapi.Host(out), ones, size, toHost),
			other.MemcpyAsync(hipapi.Host(flag), ones, 4, toHost), waiting.Synchronize(r.Context()))
		rig.Equal(t, "the last byte", out[size-1], 1)
	})
}

func TestACopyWithoutComputeUnitsTakesNoKernel(t *testing.T) {
	r := rig.OpenSim(t, "")
	data := rig.Noise(1, 2*mib)
	from, to := r.Filled(data), r.Alloc(len(data))
	must(t, r.Memcpy(to, from, len(data), hipapi.MemcpyDeviceToDeviceNoCU))
	rig.SameBytes(t, "the copy", r.Read(to, len(data)), data)
	rig.Equal(t, "the number of kernels", r.Machine.Stats().Dispatches, 0)
}
