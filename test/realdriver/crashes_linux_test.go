package realdriver

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// These tests use the first of two GPUs. If the second has not been acquired they crash
// the kernel, which gpuvm reports.

const mib = 1 << 20

var inGuest = flag.Bool("guest", false, "the tests run as root under gpuvm, with two GPUs")

func needGuest(t *testing.T) {
	if !*inGuest {
		t.Skip("the long tests run this one in a virtual machine")
	}
}

func value[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// shownAndHidden runs a test in a process that sees the second GPU, and in one that does not.
func shownAndHidden(t *testing.T, xnack string, test func(t *testing.T, r *rig.Rig)) {
	needGuest(t)
	for _, visible := range []string{"0,1", "0"} {
		t.Run(visible, func(t *testing.T) {
			if testenv.InChild(t, "ROCR_VISIBLE_DEVICES="+visible, "HSA_XNACK="+xnack) {
				test(t, rig.Open(t))
			}
		})
	}
}

func evictVRAM() error {
	_, err := os.ReadFile("/sys/kernel/debug/dri/0/amdgpu_evict_vram")
	return err
}

// surviveEviction has the kernel move the first GPU's memory out, and restore the process.
func surviveEviction(t *testing.T, r *rig.Rig) {
	want := rig.Noise(1, mib)
	p, store := r.Filled(want), r.Kernel("store")
	rig.Must(t, evictVRAM())
	rig.Must(t, r.NullStream().Launch(store, rig.One, p, int32(7)))
	copy(want, []byte{7, 0, 0, 0})
	rig.SameBytes(t, "the buffer", r.Read(p, mib), want)
}

// moveManagedMemory has the kernel map managed memory on the GPU, and unmap it again.
func moveManagedMemory(t *testing.T, r *rig.Rig) {
	want, s := rig.Noise(1, 4*mib), r.Stream()
	managed, copied := value(r.MallocManaged(len(want))), r.Alloc(len(want))
	copy(managed, want)
	rig.Must(t, s.MemPrefetchAsync(hipapi.Host(managed), len(want), 0), s.MemcpyAsync(copied, hipapi.Host(managed), len(want), hipapi.MemcpyDefault))
	r.Sync()
	rig.SameBytes(t, "the copy", r.Read(copied, len(want)), want)
	rig.SameBytes(t, "the managed memory", managed, want)
	rig.Must(t, r.HostFree(hipapi.Host(managed)))
}

func TestGuestEviction(t *testing.T) { shownAndHidden(t, "0", surviveEviction) }

func TestGuestManagedMemoryWithXNACK(t *testing.T) {
	shownAndHidden(t, "1", func(t *testing.T, r *rig.Rig) {
		if arch := value(r.Properties()).Arch; !strings.HasSuffix(arch, "xnack+") {
			t.Skipf("this kernel makes the GPU a %s", arch)
		}
		moveManagedMemory(t, r)
	})
}
