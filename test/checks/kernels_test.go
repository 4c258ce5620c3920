package checks

import (
	_ "embed"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/test/internal/rig"
)

var (
	//go:embed testdata/bugs.co
	bugs []byte
	//go:embed testdata/sound.co
	sound []byte

	targets = []string{"gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"}
	must    = rig.Must
)

func value[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

const n = 256

// A bench has the buffers of testdata/frame.h on a machine of its own.
type bench struct {
	*hipapi.Device
	t             testing.TB
	machine       *sim.Machine
	runtime       *hipapi.Runtime
	module        *hipapi.Module
	out, in, zero *hipapi.Buffer[int32]
}

func newBench(t testing.TB, uri string, bundle []byte, opts ...hipapi.Option) *bench {
	b := &bench{t: t, machine: value(sim.Fresh("sim://" + uri + "&violations=quiet"))}
	b.runtime = value(hipapi.Open(append(opts, hipapi.WithDriver(b.machine.URI()))...))
	t.Cleanup(func() { must(t, b.runtime.Close(), b.machine.Close()) })
	b.Device = b.runtime.DefaultDevice()
	numbers := make([]int32, n)
	b.module, b.zero = value(b.LoadModule(bundle)), value(hipapi.Upload(b.Device, numbers))
	for i := range numbers {
		numbers[i] = int32(i)
	}
	b.in, b.out = value(hipapi.Upload(b.Device, numbers)), value(hipapi.NewBuffer[int32](b.Device, n))
	return b
}

func (b *bench) stream() *hipapi.Stream { return value(b.NewStream(hipapi.NonBlocking())) }

// launch takes other arguments for out, in and zero, as far as it is given any.
func (b *bench) launch(s *hipapi.Stream, name string, buffers ...any) {
	b.t.Helper()
	config, args := hipapi.Cover(n, n/2), []any{b.out, b.in, b.zero, int32(n)}
	if strings.HasSuffix(name, "_dynamic") {
		config.SharedMem = 512
	}
	copy(args, buffers)
	must(b.t, s.Launch(value(b.module.Kernel(name)), config, args...))
}

// expect waits for the device, and wants one violation with all the parts, or none if there are no parts.
func (b *bench) expect(parts ...string) {
	b.t.Helper()
	_ = b.Synchronize(b.t.Context()) // a fault is a violation too
	found := b.machine.Violations()
	if len(found) != min(len(parts), 1) {
		b.t.Fatalf("got %d violations, want %q: %v", len(found), parts, found)
	}
	for _, part := range parts {
		if !strings.Contains(found[0].Error(), part) {
			b.t.Errorf("%q is not in: %v", part, found[0])
		}
	}
}

type bug struct {
	kernel, rule string
	lines        []string
}

func plantedBugs(t *testing.T) (planted []bug) {
	kernel := regexp.MustCompile(`^KERNEL\((\w+)\)`)
	comment := regexp.MustCompile(`; +// (.+?)(?: in (\w+))?$`)
	var current string
	for i, line := range strings.Split(string(value(os.ReadFile("testdata/bugs.hip"))), "\n") {
		if m := kernel.FindStringSubmatch(line); m != nil {
			current = m[1]
		}
		m := comment.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		if m[2] != "" {
			current = m[2]
		}
		if len(planted) == 0 || planted[len(planted)-1].kernel != current {
			planted = append(planted, bug{kernel: current, rule: m[1]})
		}
		last := &planted[len(planted)-1]
		last.lines = append(last.lines, fmt.Sprint("bugs.hip:", i+1))
	}
	if len(planted) < 50 {
		t.Fatalf("only %d bugs have a comment", len(planted))
	}
	return planted
}

func TestEachBugIsReportedWithItsKindAndLine(t *testing.T) {
	for _, planted := range plantedBugs(t) {
		for _, target := range targets {
			t.Run(planted.kernel+"/"+target, func(t *testing.T) {
				b := newBench(t, target+"?check=all&lag=0", bugs)
				b.launch(b.NullStream(), planted.kernel)
				err := b.Synchronize(t.Context())
				if planted.rule == "trap" || planted.rule == "page fault" {
					if err == nil || !strings.Contains(err.Error(), "; at "+planted.lines[0]+";") {
						t.Errorf("the fault does not name %s: %v", planted.lines[0], err)
					}
				}
				found := b.machine.Violations()
				if len(found) == 0 && planted.rule != "trap" {
					t.Fatalf("no %s is reported", planted.rule)
				}
				for _, v := range found {
					if v.Rule != planted.rule || !slices.Contains(planted.lines, v.Source) || !strings.Contains(v.Detail, `"`+planted.kernel+`"`) {
						t.Errorf("want %s at %s, got %v", planted.rule, planted.lines, v)
					}
					for _, line := range planted.lines {
						if len(found) == 1 && v.Rule == "data race" && !strings.Contains(v.Error(), line) {
							t.Errorf("the side at %s is not in: %v", line, v)
						}
					}
				}
			})
		}
	}
}

func TestSoundKernelsAreNotReported(t *testing.T) {
	for _, name := range value(newBench(t, "gfx942?", sound).module.KernelNames()) {
		for _, target := range targets {
			if strings.HasPrefix(name, "_Z") {
				continue
			}
			t.Run(name+"/"+target, func(t *testing.T) {
				b := newBench(t, target+"?check=all&lag=0", sound)
				b.launch(b.NullStream(), name)
				must(t, b.Synchronize(t.Context()))
				b.expect()
			})
		}
	}
}

func TestAReportNamesThePlaceAndCountsRepeats(t *testing.T) {
	b := newBench(t, "gfx1100?check=bounds", sound)
	x := value(hipapi.NewBuffer[float32](b.Device, 1024))
	must(t, b.SetLabel(x, "x\n"))
	for range 3 {
		must(t, b.NullStream().Launch(value(b.module.Kernel("_Z7overrunIfEvPT_i")), hipapi.Cover(1, 1), x, int32(1024)))
	}
	b.expect(`out of bounds: thread (0,0,0) of block (0,0,0) of kernel "overrun<float>" writes 4 bytes`,
		`at offset 4096 of the allocation "x\n" of 4096 bytes (3 times)`)

	b = newBench(t, "gfx942?check=all", bugs)
	b.launch(b.NullStream(), "write_one_past")
	b.expect("thread (127,0,0) of block (1,0,0)", "offset 1024 of an allocation of 1024 bytes")
}

func TestOnlyTheChosenChecksReport(t *testing.T) {
	kernels := map[string]string{"bounds": "write_one_past", "uninit": "accumulate_into_blank", "races": "stencil_in_place"}
	for check, own := range kernels {
		for _, kernel := range kernels {
			b := newBench(t, "gfx942?check="+check, bugs)
			b.launch(b.NullStream(), kernel)
			must(t, b.Synchronize(t.Context()), b.runtime.Close())
			if found := b.machine.Violations(); (len(found) > 0) != (kernel == own) {
				t.Errorf("check=%s on %s reports %v", check, kernel, found)
			}
		}
	}
}
