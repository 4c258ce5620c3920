package machines

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/kernelcase"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// useManagedMemory makes ranges of shared virtual memory, where the machine has that.
func useManagedMemory(t *testing.T, r *rig.Rig) {
	managed, s := value(r.MallocManaged(mib)), r.Stream()
	must(t, s.MemPrefetchAsync(hipapi.Host(managed), mib, 0), s.Launch(r.Kernel("store"), rig.One, hipapi.Host(managed), int32(7)))
	r.Sync()
	rig.Equal(t, "the managed byte", managed[0], 7)
	must(t, r.HostFree(hipapi.Host(managed)))
}

// The simulator objects where the kernel would crash or stall.
func TestUnusedGPUIsAcquiredOnlyWhereTheKernelNeedsIt(t *testing.T) {
	for _, c := range []struct{ variant, xnack, touched string }{
		{"gfx90a?kfd=1.17", "0", "[0]"},
		{"gfx1030?kfd=1.17", "0", "[0]"},
		{"gfx90a?kfd=1.11", "0", "[0 1]"},
		{"gfx90a?kfd=1.18&svm=on", "1", "[0 1]"},
		{"gfx1100?kfd=1.17", "0", "[0 1]"},
	} {
		for _, visible := range []string{"0,1", "0"} {
			t.Run(c.variant+" "+rocr+visible, func(t *testing.T) {
				setenv(t, "HSA_XNACK="+c.xnack, rocr+visible)
				var held [2]holdings
				for i := range held {
					r := rig.OpenSim(t, fmt.Sprint(c.variant, "&gpus=", i+1))
					works(t, r)
					useManagedMemory(t, r)
					held[i] = holdingsOf(r.Machine)
					if i == 1 {
						rig.Equal(t, "the GPUs that had ioctls", fmt.Sprint(r.Machine.Touched()), c.touched)
					}
				}
				rig.Equal(t, "the allocations beside an unused GPU", held[1].allocations, held[0].allocations)
				rig.Equal(t, "the queues beside an unused GPU", held[1].queues, held[0].queues)
			})
		}
	}
}

func TestOldKernelWithAGPUOutOfReach(t *testing.T) {
	for _, option := range []string{"norender=1", "noaccess=1"} {
		machine := newMachine(t, "?kfd=1.11&gpus=2&"+option)
		_, err := hipapi.Open(hipapi.WithDriver(machine.URI()))
		fails(t, err, hipapi.ErrOperatingSystem, "/dev/dri/renderD129", "device cgroup")
		rig.Equal(t, "whether the driver is called unsafe", errors.Is(err, kfd.ErrUnsafeDriver), true)
		rig.Equal(t, "the ioctls", machine.Stats().Ioctls, 0)
	}
	// The kernel does not give a process what its cgroup denies.
	board := mixed(t, gpu{target: "gfx90a?kfd=1.11"}, gpu{target: "gfx90a", denied: true})
	works(t, rig.OpenSim(t, strings.Replace(board, linux612, "kfd=1.11", 1)))
}

func TestXNACKStaysOffWithAGPUOutOfReach(t *testing.T) {
	t.Setenv("HSA_XNACK", "1")
	r := rig.OpenSim(t, "gfx90a?kfd=1.17&svm=on&gpus=2&noaccess=1")
	rig.Equal(t, "the target", value(r.Properties()).Arch, "gfx90a:sramecc+:xnack-")
	if warnings := fmt.Sprint(r.Runtime.Warnings()); !strings.Contains(warnings, "/dev/dri/renderD129") {
		t.Errorf("the warnings are %s", warnings)
	}
	useManagedMemory(t, r)
}

func TestTrapIsHeardBesideASleepingGPUOutOfReach(t *testing.T) {
	r, trap := rig.OpenSim(t, mixed(t, gpu{target: "gfx90a"}, gpu{target: "gfx1100"})+"&noaccess=1"), kernelcase.Get(t, "fault_trap")
	fails(t, r.RunCase(trap, kernelcase.Precompiled(trap), false), hipapi.ErrLaunchFailure, "trap")
}
