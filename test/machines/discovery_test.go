package machines

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func TestUnusableGPUsDoNotStopTheOthers(t *testing.T) {
	good := gpu{target: "gfx1100"}
	r := rig.OpenSim(t, mixed(t, posing("gfx1201", 130000), gpu{target: "gfx90a", denied: true}, good, good, good)+"&norender=1&noaccess=3")
	rig.Equal(t, "the buses", describe(r.Runtime, bus), "04")
	works(t, r)
	rig.Equal(t, "the GPUs that had ioctls, of which the first had to wake", fmt.Sprint(r.Machine.Touched()), "[0 2]")

	skipped := r.Runtime.Skipped()
	rig.Equal(t, "the number of skipped GPUs", len(skipped), 4)
	for i, want := range []string{
		"{1 gfx1300 0000:01:00.0 false the runtime does not know the processor gfx1300",
		"(a device cgroup, such as a container's, denies this GPU)",
		"{3 gfx1100 0000:03:00.0 false kfd: open /dev/dri/renderD130: no such file",
		"{5 gfx1100 0000:05:00.0 false kfd: open /dev/dri/renderD132: permission denied",
	} {
		if got := fmt.Sprint(skipped[i]); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestNoPermissionIsNotNoGPU(t *testing.T) {
	_, err := hipapi.Open(hipapi.WithDriver(newMachine(t, "?noaccess=0").URI()))
	fails(t, err, hipapi.ErrOperatingSystem, "/dev/dri/renderD128")
	if !errors.Is(err, fs.ErrPermission) || errors.Is(err, hipapi.ErrNoDevice) || errors.Is(err, kfd.ErrNoGPU) {
		t.Errorf("%v is of the wrong kind", err)
	}
}

func TestIntegratedBesideDiscrete(t *testing.T) {
	integrated, discrete := posing("gfx1030", 100306), gpu{target: "gfx90a"}
	// The file has code for the discrete GPU alone.
	code := value(os.ReadFile("testdata/gfx90a.co"))
	for index, gpus := range [][]gpu{{discrete, integrated}, {integrated, discrete}} {
		r := rig.OpenSim(t, mixed(t, gpus...))
		large, small := r.On(index), r.On(1-index)
		rig.Equal(t, "which are integrated", [2]bool{value(large.Properties()).Integrated, value(small.Properties()).Integrated}, [2]bool{false, true})
		fails(t, errOf(small.LoadModule(code)), hipapi.ErrNoBinaryForGPU, "gfx1036", "gfx90a")
		p := large.Alloc(4)
		must(t, large.NullStream().Launch(value(value(large.LoadModule(code)).Kernel("answer")), rig.One, p))
		rig.Equal(t, "the answer", large.ReadInt(p), 42)
		works(t, small)
	}
}

func TestAPUReportsWhatCanBeAllocated(t *testing.T) {
	rig.NeedsNoChecks(t)
	r := rig.OpenSim(t, "gfx1100?apu=on&vram=108GiB")
	p := value(r.Properties())
	free, total, err := r.MemGetInfo()
	rig.Equal(t, "total, VRAM and GTT", [4]int{total, p.TotalMemory, p.VRAM, p.GTT}, [4]int{108 * gib, 108 * gib, 512 * mib, 108 * gib})
	must(t, err, r.Free(r.Alloc(4*gib)), r.Free(r.Alloc(free)))
	fails(t, errOf(r.Malloc(free+64*mib)), hipapi.ErrOutOfMemory)
}

func TestChoosingADevice(t *testing.T) {
	variant := mixed(t, onBus(0xc1), onBus(0x03), onBus(0x83), onBus(0x43))
	r := rig.OpenSim(t, variant)
	rig.Equal(t, "the order", describe(r.Runtime, bus), "c1 03 83 43")
	p := value(r.On(2).Properties())
	rig.Equal(t, "the identity", p.UUID+" "+p.PCIAddress+" "+p.RenderNode, "GPU-3333333333333333 0000:83:00.0 /dev/dri/renderD130")
	for _, name := range []string{"2", p.UUID, "gpu-33", p.PCIAddress, "83:00.0", "00000000:83:00.0", " '83:00'\r"} {
		rig.Equal(t, name, value(r.Runtime.Device(name)).Index(), 2)
		t.Setenv("HIP_VISIBLE_DEVICES", name)
		rig.Equal(t, name, describe(rig.OpenSim(t, variant).Runtime, bus), "83")
	}
	for name, why := range map[string]string{"4": "0 to 3", "GPU-9": "matches no", "84:00.0": "matches no", "": "not an index", "GPU-": "not an index"} {
		fails(t, errOf(r.Runtime.Device(name)), hipapi.ErrInvalidDevice, why)
	}
}

func TestOneOf64(t *testing.T) {
	r := rig.OpenSim(t, "gfx942?gpus=64&"+linux612)
	rig.Equal(t, "the number of devices", len(r.Runtime.Devices()), 64)
	used := r.On(37)
	works(t, used)
	s := used.Stream()
	must(t, used.HostFree(hipapi.Host(used.Pinned(mib))), used.Free(used.Alloc(1)), s.FreeAsync(value(s.MallocAsync(1))))
	must(t, errOf(used.Properties()), used.Trim(), r.Runtime.Close())
	rig.Equal(t, "the GPUs that had ioctls", fmt.Sprint(r.Machine.Touched()), "[37]")
	rig.Equal(t, "the descriptors, /dev/kfd and one render node", r.Machine.Stats().Descriptors, 2)
}

// The simulator checks the sizes as Linux 6.12 does.
func TestSaveAreas(t *testing.T) {
	for _, target := range gpucc.Simulated {
		r := rig.OpenSim(t, target)
		empty, s := r.Kernel("empty"), r.Stream(hipapi.WithPriority(hipapi.PriorityHigh))
		r.Machine.Inject(sim.Faults{FailCall: 1, Only: "CREATE_QUEUE", Errno: syscall.EINVAL, Lasting: true})
		area := value(value(kfd.Open(r.URI)).Topology()).Node(1).SaveArea()
		fails(t, s.Launch(empty, rig.One), hipapi.ErrOperatingSystem, "control stack ", fmt.Sprint(area.Size(), " in all"))
		r.Machine.Inject(sim.Faults{})
		must(t, s.Launch(empty, rig.One), s.Synchronize(r.Context()))
	}
}

// TestCaptures starts from copies of the sysfs of real machines. They are other
// people's data, and so lie beside the repository.
func TestCaptures(t *testing.T) {
	dir := filepath.Join(testenv.Root(t), "..", "shared", "topologies")
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("there are no captures in %s", dir)
	}
	// The figures are the publishers' and AMD's. A partition has an eighth or a quarter of the units.
	for name, want := range map[string]struct {
		devices int
		each    string
	}{
		"gfx1032": {1, "gfx1032/32"}, "gfx1100": {1, "gfx1100/96"}, "gfx1102": {1, "gfx1102/28"}, "gfx1201": {1, "gfx1201/64"},
		"mi210-x8": {8, "gfx90a/104"}, "mi300x-spx": {1, "gfx942/304"}, "mi350x": {1, "gfx950/256"},
		"mi300x-x8-cpx.tar.gz": {63, "gfx942/38"}, "mi308x-x8-cpx.tar.gz": {32, "gfx942/20"}, "vega10.tar.gz": {},
	} {
		t.Run(name, func(t *testing.T) {
			variant := "?topology=" + url.QueryEscape(filepath.Join(dir, name))
			if want.devices == 0 {
				_, err := hipapi.Open(hipapi.WithDriver(newMachine(t, variant).URI()))
				fails(t, err, hipapi.ErrOperatingSystem, "node 1", "node 2", "does not name its processor")
				return
			}
			r := rig.OpenSim(t, variant)
			got := describe(r.Runtime, func(p hipapi.Properties) string { return fmt.Sprint(p.Processor, "/", p.ComputeUnits) })
			rig.Equal(t, "the devices", got+" ", strings.Repeat(want.each+" ", want.devices))
			rig.Equal(t, "the number of skipped GPUs", len(r.Runtime.Skipped()), 0)
			works(t, r.On(want.devices-1))
		})
	}
}

// runChild checks that a new process inherits no descriptor of a GPU, and finds its own.
func runChild(uri string) error {
	child := exec.Command(value(os.Executable()))
	// The race detector would otherwise pause for a second before the exit.
	child.Env = append(os.Environ(), childVariable+"="+uri, "GORACE=atexit_sleep_ms=0")
	if out, err := child.Output(); err != nil || string(out) != "[] true <nil>" {
		return errors.Join(fmt.Errorf("the child says %q", out), err)
	}
	return nil
}

func TestChildProcess(t *testing.T) {
	r := rig.Open(t)
	works(t, r)
	s := r.Stream()
	gate := r.Busy(s)
	must(t, runChild(r.URI))
	gate.Waits(t, func() error { return s.Synchronize(r.Context()) })
	works(t, r)
}
