// Package rig opens the device that the integration tests run on.
//
// That is the one in ROCGO_DRIVER, or else a real GPU where there is one, or else
// the simulator. On the simulator each test has a fresh machine, and fails if the
// machine saw a violation or anything outlives Close.
package rig

import (
	_ "embed"
	"errors"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/kfd/sim"
)

//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -zstd -o kernels.co kernels.hip

// Kernels is the bundle of kernels.hip.
//
//go:embed kernels.co
var Kernels []byte

// Driver returns the URI that the tests start from.
var Driver = sync.OnceValue(func() string {
	if uri := os.Getenv("ROCGO_DRIVER"); uri != "" {
		return uri
	}
	rt, err := hipapi.Open()
	if errors.Is(err, hipapi.ErrNoDevice) {
		return "sim://"
	}
	_ = rt.Close() // the first test reports a GPU that does not work
	return "kfd"
})

// Simulated reports whether the tests run on the simulator.
func Simulated() bool { return strings.HasPrefix(Driver(), "sim") }

// A Rig is an open runtime and its default device.
type Rig struct {
	*hipapi.Device
	Runtime *hipapi.Runtime
	// Machine is nil on a real GPU.
	Machine *sim.Machine
	URI     string

	t      testing.TB
	module *hipapi.Module
}

// Open opens the tests' device until the test ends.
func Open(t testing.TB, opts ...hipapi.Option) *Rig {
	t.Helper()
	return OpenVariant(t, "", opts...)
}

// OpenSim is [OpenVariant] for a test that needs the simulator in any case.
func OpenSim(t testing.TB, variant string, opts ...hipapi.Option) *Rig {
	t.Helper()
	if !Simulated() {
		t.Skip("this test looks into the simulator")
	}
	return OpenVariant(t, variant, opts...)
}

// OpenVariant changes the simulated machine first, by a variant such as
// "gfx1100", "?bar=small" or both. Unless that is empty, it skips a real GPU.
func OpenVariant(t testing.TB, variant string, opts ...hipapi.Option) *Rig {
	t.Helper()
	r := &Rig{t: t, URI: Driver()}
	if Simulated() {
		r.Machine = NewMachine(t, variant)
		r.URI = r.Machine.URI()
	} else if variant != "" {
		t.Skipf("only the simulator can be made a %q", variant)
	}
	r.Reopen(opts...)
	return r
}

// OpenLike changes the simulated machine by a variant, and takes a real one as it is.
func OpenLike(t testing.TB, variant string, opts ...hipapi.Option) *Rig {
	t.Helper()
	if !Simulated() {
		variant = ""
	}
	return OpenVariant(t, variant, opts...)
}

// OpenTwo returns a rig with at least two devices, or skips.
func OpenTwo(t testing.TB, opts ...hipapi.Option) (*Rig, *Rig) {
	t.Helper()
	r := OpenLike(t, "?gpus=2", opts...)
	return r, r.Second()
}

// On returns the same runtime with another of its devices.
func (r *Rig) On(index int) *Rig {
	other := *r
	other.Device, other.module = r.Runtime.Devices()[index], nil
	return &other
}

// For returns the same device for use in a subtest.
func (r *Rig) For(t testing.TB) *Rig {
	other := *r
	other.t = t
	return &other
}

// Reopen opens another runtime on the same machine, in place of the present one,
// which it leaves open.
func (r *Rig) Reopen(opts ...hipapi.Option) {
	r.t.Helper()
	rt, err := hipapi.Open(append([]hipapi.Option{hipapi.WithDriver(r.URI)}, opts...)...)
	Must(r.t, err)
	r.t.Cleanup(func() {
		if err := rt.Close(); err != nil {
			r.t.Error(err)
		}
	})
	r.Runtime, r.Device, r.module = rt, rt.DefaultDevice(), nil
}

// SimURI returns the URI of the tests' simulated machine, changed by a variant.
func SimURI(t testing.TB, variant string) string {
	t.Helper()
	uri, err := url.Parse(Driver())
	Must(t, err)
	target, options, _ := strings.Cut(variant, "?")
	changes, err := url.ParseQuery(options)
	Must(t, err)
	query := uri.Query()
	for key, values := range changes {
		query[key] = values
	}
	if target == "" {
		target = uri.Host
		if changes.Get("peer") == "xgmi" && target != "gfx90a" {
			target = "gfx942" // the other boards have no such link
		}
	}
	if checks := query.Get("check"); checks != "" && !changes.Has("check") {
		query.Set("check", checks+",-leaks") // these tests leave their memory to Close
	}
	query.Set("mappings", "strict") // optional only because AMD's runtime maps past the driver
	if strings.HasPrefix(target, "gfx12") {
		query.Set("acquire", "system") // optional only because AMD's 6.3 predates the rule
	}
	return "sim://" + target + "?" + query.Encode()
}

// NewMachine returns a fresh simulated machine, which is checked when the test ends.
func NewMachine(t testing.TB, variant string) *sim.Machine {
	t.Helper()
	machine, err := sim.Fresh(SimURI(t, variant))
	Must(t, err)
	t.Cleanup(func() {
		for _, violation := range machine.Violations() {
			if violation.Rule != "page fault" { // it is also the error of a call, which some tests want
				t.Error(violation)
			}
		}
		// The kernel makes a process keep its event page.
		if left := machine.Stats(); left.Queues != 0 || left.Events != 0 || left.Allocations > 1 {
			t.Errorf("Close left %d queues, %d events and %d allocations", left.Queues, left.Events, left.Allocations)
		}
		if err := machine.Close(); err != nil {
			t.Error(err)
		}
	})
	return machine
}
