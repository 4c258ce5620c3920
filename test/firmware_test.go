package test

import (
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// runScratch checks a kernel with private memory.
func runScratch(t *testing.T, r *rig.Rig, s *hipapi.Stream, name string) {
	t.Helper()
	out := r.Filled(make([]byte, 4))
	must(t, s.Launch(r.Kernel(name), one, out, uint32(5), uint32(3)), s.Synchronize(r.Context()))
	rig.Equal(t, "the sum", r.ReadInt(out), 8)
}

// The firmware asks twice for scratch, and reports each time that a queue has drained.
func TestQuirksOfFirmwareEndNoDevice(t *testing.T) {
	for _, variant := range []string{"gfx942?quirks=on", "gfx906?quirks=on&kfd=1.11", "gfx1100?quirks=on&exceptions=off"} {
		t.Run(variant, func(t *testing.T) {
			r := rig.OpenSim(t, variant)
			for _, name := range []string{"scratch_16", "scratch_256", "scratch_64"} {
				runScratch(t, r, r.NullStream(), name)
				rig.Pause()
			}
		})
	}
}

func TestTrapsAreSeenWhereFirmwareReportsNoExceptions(t *testing.T) {
	for _, target := range []string{"gfx90a", "gfx1030"} {
		r := rig.OpenSim(t, target+"?exceptions=off")
		must(t, r.NullStream().Launch(r.Kernel("illegal"), one))
		fails(t, r.Synchronize(r.Context()), hipapi.ErrLaunchFailure)
	}
}

func TestScratchComesBackWhenMemoryIsShort(t *testing.T) {
	for name, settle := range map[string]bool{"synchronised": true, "nobody has asked": false} {
		t.Run(name, func(t *testing.T) {
			r := rig.OpenSim(t, "gfx942?vram=1GiB&lag=0")
			s, seen := r.Stream(), value(hipapi.HostSlice[uint32](r.Device, 1, 0))
			must(t, s.Launch(r.Kernel("scratch_256"), one, r.Filled(make([]byte, 4)), uint32(0), uint32(0)))
			if peekAt(t, r, s, r.Filled(make([]byte, 4)), seen); settle {
				r.Sync()
			}
			if free := freeMemory(t, r); free > 512*mib {
				t.Fatalf("%d bytes are free, so the kernel's scratch is too small for this test", free)
			}
			must(t, r.Free(r.Alloc(900*mib)))
			runScratch(t, r, s, "scratch_256")
		})
	}
}

func TestScratchInUseIsKept(t *testing.T) {
	r := rig.Open(t)
	s, out := r.Stream(hipapi.NonBlocking()), r.Filled(make([]byte, 4))
	runScratch(t, r, s, "scratch_16")
	gate := r.Busy(s)
	must(t, r.Trim()) // under a running kernel that needs none
	must(t, s.Launch(r.Kernel("scratch_16"), one, out, uint32(5), uint32(3)), r.Trim())
	gate.Open()
	must(t, s.Synchronize(r.Context()))
	rig.Equal(t, "the sum", r.ReadInt(out), 8)
}
