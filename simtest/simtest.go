// Package simtest gives a test a GPU of its own, which looks for bugs in its kernels.
//
//	func TestScale(t *testing.T) {
//		dev := simtest.Device(t, "sim://gfx942")
//		…
//	}
//
// The test fails if a kernel leaves its memory, reads what nothing has written or races, or if memory
// is not freed. With ROCGO_TEST_DRIVER=kfd the same tests run on a real GPU, with no such checks.
// docs/guide/testing.md has more.
package simtest

import (
	"errors"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/setting"
	"github.com/rocgo/rocgo/kfd/sim"
)

// machines has the *sim.Machine of each *hipapi.Device that is simulated.
var machines sync.Map

// Device returns the default device of a new [Runtime].
func Device(t testing.TB, uri string, opts ...hipapi.Option) *hipapi.Device {
	t.Helper()
	return Runtime(t, uri, opts...).DefaultDevice()
}

// Runtime opens a simulated machine that no other test shares. It has check=all and count=on, unless
// the URI says otherwise. When the test ends, both are closed, and each violation is an error.
//
// The environment variable ROCGO_TEST_DRIVER takes the place of uri.
func Runtime(t testing.TB, uri string, opts ...hipapi.Option) *hipapi.Runtime {
	t.Helper()
	var machine *sim.Machine
	override := setting.Clean(os.Getenv("ROCGO_TEST_DRIVER"))
	if override != "" {
		uri = override
	}
	if override == "" || strings.HasPrefix(strings.ToLower(override), "sim") {
		machine = newMachine(t, uri)
		uri = machine.URI()
	}
	rt, err := hipapi.Open(append(opts[:len(opts):len(opts)], hipapi.WithDriver(uri))...)
	if err != nil {
		t.Fatal(err)
	}
	for _, dev := range rt.Devices() {
		machines.Store(dev, machine)
	}
	t.Cleanup(func() {
		t.Helper()
		// Close would abandon work that has yet to show its bugs.
		if err := errors.Join(finish(t, rt), rt.Close()); err != nil {
			t.Error(err)
		}
		for _, dev := range rt.Devices() {
			machines.Delete(dev)
		}
	})
	return rt
}

func newMachine(t testing.TB, uri string) *sim.Machine {
	t.Helper()
	machine, err := sim.Fresh(withDefaults(uri))
	if err != nil {
		t.Fatal(err)
	}
	machine.SetOutput(nil)
	t.Cleanup(func() {
		t.Helper()
		for _, violation := range machine.Violations() {
			t.Error(violation)
		}
		if err := machine.Close(); err != nil {
			t.Error(err)
		}
	})
	return machine
}

// withDefaults leaves a malformed URI to the simulator, which says what is wrong.
func withDefaults(uri string) string {
	machine, options, _ := strings.Cut(setting.Clean(uri), "?")
	given, _ := url.ParseQuery(strings.ToLower(strings.ReplaceAll(options, " ", "")))
	if !given.Has("check") {
		options += "&check=all"
	}
	if !given.Has("count") {
		options += "&count=on"
	}
	return machine + "?" + options
}

// Machine returns the one behind a device from [Device] or [Runtime]. On a real GPU it skips the test.
func Machine(t testing.TB, dev *hipapi.Device) *sim.Machine {
	t.Helper()
	found, ok := machines.Load(dev)
	if !ok {
		t.Fatal("simtest: the device is not from this package, or its test has ended")
	}
	machine := found.(*sim.Machine)
	if machine == nil {
		t.Skip("simtest: the rest of this test needs the simulator")
	}
	return machine
}

// Counts waits for the device, and returns the counts of its machine's launches since the last call.
// On a real GPU it skips the test.
func Counts(t testing.TB, dev *hipapi.Device) []sim.Counts {
	t.Helper()
	machine := Machine(t, dev)
	if err := dev.Synchronize(t.Context()); err != nil {
		t.Fatal(err)
	}
	return machine.TakeCounts()
}
