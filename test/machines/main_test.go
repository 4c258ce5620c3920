package machines

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/test/internal/rig"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30

	anyWay = hipapi.MemcpyDefault

	// linux612 is for a test whose outcome depends on the driver's version.
	linux612 = "kfd=1.17"

	// childVariable makes the test program one that reports on a driver instead.
	childVariable = "ROCGO_TEST_CHILD_DRIVER"
)

var (
	must  = rig.Must
	fails = rig.Fails
)

func TestMain(m *testing.M) {
	if uri := os.Getenv(childVariable); uri != "" {
		fmt.Print(describeChild(uri))
		return
	}
	// Those that select real GPUs would not fit the simulated machines.
	if rig.Simulated() {
		for _, pair := range os.Environ() {
			if name, _, _ := strings.Cut(pair, "="); strings.HasSuffix(name, "_VISIBLE_DEVICES") || strings.HasPrefix(name, "HSA_") {
				os.Unsetenv(name)
			}
		}
	}
	m.Run()
}

// describeChild returns the descriptors that the process has inherited, and whether
// it can open the driver.
func describeChild(uri string) string {
	var inherited []string
	names, _ := filepath.Glob("/proc/self/fd/*") // the pattern is well formed
	for _, name := range names {
		if target, _ := os.Readlink(name); regexp.MustCompile(`kfd|/dev/dri|dmabuf|memfd`).MatchString(target) {
			inherited = append(inherited, target)
		}
	}
	rt, err := hipapi.Open(hipapi.WithDriver(uri))
	return fmt.Sprint(inherited, len(rt.Devices()) > 0, errors.Join(err, rt.Close()))
}

func errOf[T any](_ T, err error) error { return err }

// value is the result of a call that cannot fail unless the test is broken.
func value[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// newMachine is a simulated machine that is checked when the test ends.
func newMachine(t *testing.T, variant string) *sim.Machine {
	t.Helper()
	if !rig.Simulated() {
		t.Skip("this test needs the simulator")
	}
	return rig.NewMachine(t, variant)
}

// setenv takes assignments such as "A=1".
func setenv(t *testing.T, assignments ...string) {
	for _, assignment := range assignments {
		name, text, _ := strings.Cut(assignment, "=")
		t.Setenv(name, text)
	}
}

// A gpu is a simulated target with some of its properties changed.
type gpu struct {
	target  string
	changes map[string]uint64
	denied  bool // by a device cgroup
}

// mixed writes the topology of a machine with various GPUs, on PCI buses from 1 up,
// and returns the variant that starts from it.
func mixed(t *testing.T, gpus ...gpu) string {
	files := map[string]*string{}
	for i, g := range gpus {
		if !strings.Contains(g.target, "?") {
			g.target += "?" + linux612
		}
		tree := newMachine(t, g.target).Driver().Topology()
		// Where a key is there twice, the later counts.
		text := string(value(fs.ReadFile(tree, "nodes/1/properties"))) +
			fmt.Sprintf("location_id %d\ndrm_render_minor %d\nunique_id %d\n", (i+1)<<8, 128+i, uint64(i+1)*0x1111_1111_1111_1111)
		for key, n := range g.changes {
			text += fmt.Sprintln(key, n)
		}
		name := fmt.Sprintf("nodes/%d/properties", i+1)
		if files[name] = &text; g.denied {
			files[name] = nil
		}
	}
	path := filepath.Join(t.TempDir(), "report.json")
	must(t, os.WriteFile(path, value(json.Marshal(map[string]any{"topology": files})), 0o600))
	return "?" + linux612 + "&topology=" + url.QueryEscape(path)
}

func onBus(bus uint64) gpu {
	return gpu{target: "gfx90a", changes: map[string]uint64{"location_id": bus << 8}}
}

// posing is a GPU that has another processor's version.
func posing(target string, version uint64) gpu {
	return gpu{target: target, changes: map[string]uint64{"gfx_target_version": version}}
}

// describe joins what f says of each device.
func describe(rt *hipapi.Runtime, f func(hipapi.Properties) string) string {
	var parts []string
	for _, d := range rt.Devices() {
		parts = append(parts, f(value(d.Properties())))
	}
	return strings.Join(parts, " ")
}

func bus(p hipapi.Properties) string { return p.PCIAddress[5:7] }

// works runs a kernel and both kinds of copy.
func works(t *testing.T, r *rig.Rig) {
	t.Helper()
	want := rig.Noise(1, 64*kib)
	p := r.Filled(want)
	must(t, r.Stream().Launch(r.Kernel("store"), rig.One, p, int32(7)))
	r.Sync() // else the number of SDMA queues would depend on timing
	copy(want, []byte{7, 0, 0, 0})
	rig.SameBytes(t, "the buffer", r.Read(p, len(want)), want)
}

// mixOnHost does what the kernel mix does when its two buffers are one.
func mixOnHost(data []byte, salt uint32) {
	for i := 0; i+4 <= len(data); i += 4 {
		binary.LittleEndian.PutUint32(data[i:], binary.LittleEndian.Uint32(data[i:])*32+salt)
	}
}

func launchMix(s *hipapi.Stream, mix *hipapi.Kernel, p hipapi.DevicePtr, size int, salt uint32) error {
	return s.Launch(mix, hipapi.Cover(size/4, 256), p, p, salt, uint32(size/4))
}
