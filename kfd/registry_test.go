package kfd

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func registryOf(drivers map[string]Driver) *registry {
	r := newRegistry()
	r.register("fake", "a fake", func(u *url.URL) (Driver, error) { return drivers[u.Host], nil })
	return r
}

func TestOpenGivesOneProcessForEachDriver(t *testing.T) {
	a := newFake(t, 17)
	r := registryOf(map[string]Driver{"": a, "a": a, "b": newFake(t, 11)})
	uris := []string{"fake", "FAKE", "fake://", "fake://a?x=1", "fake://b"}
	processes := make([]*Process, len(uris))
	var wg sync.WaitGroup
	for i, uri := range uris {
		wg.Go(func() {
			var err error
			if processes[i], err = r.open(uri); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if distinct := slices.Compact(processes); len(distinct) != 2 || distinct[1].Version() != (Version{1, 11}) {
		t.Errorf("the processes are %v", distinct)
	}
	a.expect(t, "open version xnack")
}

func TestOpenForgetsFailures(t *testing.T) {
	f := newFake(t, 5)
	f.fail["open"] = []error{syscall.EACCES, syscall.EINTR}
	r := registryOf(map[string]Driver{"": f})

	_, err := r.open("fake")
	expectError(t, err, "open /dev/kfd")
	if _, err = r.open("fake"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("KFD 1.5: %v", err)
	}
	expectError(t, err, "1.5", "1.6")
	f.minor = 6
	_, err = r.open("fake")
	must(t, err)
	f.expect(t, "open  open open version close  open version apertures apertures "+acquireBoth)
}

func TestOpenFollowsTheEnvironment(t *testing.T) {
	t.Setenv("ROCGO_DRIVER", "variable://x")
	for uri, want := range map[string]string{"": `"variable"`, "argument": `"argument"`} {
		_, err := Open(uri)
		if !errors.Is(err, ErrUnknownDriver) {
			t.Errorf("Open(%q) = %v", uri, err)
		}
		expectError(t, err, want)
	}
}

func TestOpenRefusals(t *testing.T) {
	type incomparable struct {
		Driver
		_ []int
	}
	r := registryOf(map[string]Driver{"slice": incomparable{}})
	r.register("twice", "", openKernel)
	r.register("twice", "", openKernel)
	r.register("empty", "", nil)
	for uri, want := range map[string]string{
		"cuda":                    `unknown driver "cuda" (this program has: empty, fake, kfd, twice)`,
		"\x1b[2J":                 `"\x1b[2j"`,
		"fake:gfx942":             "the form is",
		"fake?gpus=2":             "the form is",
		"/dev/kfd":                "the form is",
		"fake://%zz":              "bad driver URI",
		"kfd://gfx942":            "takes no device",
		"kfd://?gpus=2":           "no options",
		"fake://nil":              "not a comparable Driver",
		"fake://slice":            "not a comparable Driver",
		"twice":                   "more than once",
		"empty":                   "without a function",
		strings.Repeat("x", 5000): "the limit is 4096",
	} {
		_, err := r.open(uri)
		expectError(t, err, want)
	}
}

func TestDriversAreSorted(t *testing.T) {
	list := registryOf(nil).list()
	if len(list) != 2 || list[0] != (driverInfo{"fake", "a fake"}) || list[1].Name != "kfd" {
		t.Errorf("the drivers are %v", list)
	}
}

func FuzzParseURI(f *testing.F) {
	for _, seed := range []string{"kfd", "sim://gfx942?gpus=2&bar=small", "a:b", "://", "A://[::1]:1/%41#x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, uri string) {
		u, err := parseURI(uri)
		if name, _, _ := strings.Cut(uri, "://"); err == nil && u.Scheme != strings.ToLower(name) {
			t.Errorf("%q names the driver %q", uri, u.Scheme)
		}
	})
}
