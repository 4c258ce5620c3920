package kfd

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

const (
	firstRender, secondRender = "/dev/dri/renderD128", "/dev/dri/renderD130"

	acquireBoth = firstRender + " " + secondRender + " acquire policy acquire policy"
)

// editNode replaces text in the properties of the fake's node 2, which has secondRender.
func (f *fake) editNode(t *testing.T, from, to string) {
	tree := fstest.MapFS{}
	must(t, fs.WalkDir(f.topology, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			tree[name] = &fstest.MapFile{}
			tree[name].Data, err = fs.ReadFile(f.topology, name)
		}
		return err
	}))
	properties := tree["nodes/2/properties"]
	properties.Data, f.topology = []byte(strings.Replace(string(properties.Data), from, to, 1)), tree
}

// withXNACK gives the fake a mode, which starts on.
func (f *fake) withXNACK() (mode *int32) {
	mode = new(int32(1))
	handle(f, uapi.AMDKFD_IOC_SET_XNACK_MODE, func(a *uapi.SetXNACKModeArgs) {
		if a.XNACKEnabled >= 0 {
			*mode = a.XNACKEnabled
		}
		a.XNACKEnabled = *mode
	})
	return mode
}

func (f *fake) denySecondGPU() { f.fail[secondRender] = slices.Repeat([]error{syscall.EACCES}, 8) }

func openThrough(d Driver) (*Process, error) {
	return registryOf(map[string]Driver{"": d}).open("fake")
}

func TestOldDriverIsNotOpenedWithAGPUOutOfReach(t *testing.T) {
	f := newFake(t, 11)
	f.editNode(t, "debug_prop", "some_key")
	f.denySecondGPU()
	_, err := openThrough(f)
	if !errors.Is(err, ErrUnsafeDriver) || !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
	f.expect(t, secondRender+" "+firstRender+" close")
}

func TestOpenKeepsWhatItHasAcquired(t *testing.T) {
	f := newFake(t, 11)
	f.fail["acquire"] = []error{nil, syscall.ENOMEM}
	r := registryOf(map[string]Driver{"": f})
	_, err := r.open("fake")
	expectErrno(t, err, syscall.ENOMEM)
	f.calls = nil
	_, err = r.open("fake")
	must(t, err)
	f.expect(t, secondRender+" acquire policy")
}

func TestGPUOfAnotherRuntimeCountsAsAcquired(t *testing.T) {
	f := newFake(t, 11)
	f.fail["acquire"] = []error{syscall.EBUSY}
	_, err := openThrough(f)
	must(t, err)
}

func TestXNACKThatStartsOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, start := newFake(t, 18), time.Now()
		mode := f.withXNACK()
		_, err := openThrough(f)
		must(t, err)
		f.expect(t, "open version xnack apertures apertures "+acquireBoth)
		expectEqual(t, *mode, 1)
		expectEqual(t, time.Since(start), vmSettleTime)
	})

	f := newFake(t, 17)
	mode := f.withXNACK()
	f.denySecondGPU()
	_, err := openThrough(f)
	must(t, err)
	expectEqual(t, *mode, 0)

	f = newFake(t, 17)
	f.withXNACK()
	f.denySecondGPU()
	f.fail["xnack"] = []error{nil, syscall.EBUSY}
	_, err = openThrough(f)
	expectError(t, err, secondRender, "XNACK")
}

func TestRuntimeIsEnabledUnlessAGPUOutOfReachSleeps(t *testing.T) {
	for status, want := range map[string]error{"active\n": nil, "suspended\n": errors.ErrUnsupported} {
		f := hostedFake{newFake(t, 17), fstest.MapFS{"sys/bus/pci/devices/0001:c1:00.2/power/runtime_status": file(status)}}
		f.editNode(t, "90402", "110000")
		f.denySecondGPU()
		p, err := newProcess(f)
		must(t, err)
		if err := p.EnableRuntime(); !errors.Is(err, want) || slices.Contains(f.calls, "enable") != (want == nil) {
			t.Errorf("with a GPU that is %q: got %v after %v", status, err, f.calls)
		}
	}
}
