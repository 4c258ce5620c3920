//go:build linux

package trap_test

import (
	_ "embed"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/kfd/sim"
)

//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -zstd -targets simulated -o testdata/traps.co testdata/traps.hip

//go:embed testdata/traps.co
var traps []byte

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// load opens a simulated machine of its own, since a trap ends its device's work.
func load(t *testing.T, processor, kernelName string) (*hipapi.Device, *hipapi.Module, *hipapi.Kernel) {
	machine, err := sim.Fresh("sim://" + processor)
	check(t, err)
	t.Cleanup(func() { check(t, machine.Close()) })
	rt, err := hipapi.Open(hipapi.WithDriver(machine.URI()))
	check(t, err)
	t.Cleanup(func() { check(t, rt.Close()) })
	module, err := rt.DefaultDevice().LoadModule(traps)
	check(t, err)
	kernel, err := module.Kernel(kernelName)
	check(t, err)
	return rt.DefaultDevice(), module, kernel
}

func TestFailureIsReportedWithItsAddress(t *testing.T) {
	// The old driver reports nothing, which leaves only the handler's record.
	for _, processor := range append([]string{"gfx906?kfd=1.11", "gfx1030?kfd=1.11"}, gpucc.Simulated...) {
		for _, test := range []struct {
			kernel string
			kind   hipapi.FaultKind
			reason string
		}{
			{"aborts", hipapi.FaultTrap, "aborted"},
			{"breaks", hipapi.FaultTrap, "trap instruction"},
			{"illegal", hipapi.FaultIllegalInstruction, ""},
		} {
			if test.kernel == "aborts" && processor == "gfx1100" {
				continue // there the instruction alone need not trap; see Record
			}
			t.Run(processor+"/"+test.kernel, func(t *testing.T) {
				device, module, kernel := load(t, processor, test.kernel)
				site, _, err := module.Global(test.kernel + "_site")
				check(t, err)
				check(t, device.NullStream().Launch(kernel, hipapi.Cover(256, 128)))
				err = device.Synchronize(t.Context())
				fault, ok := errors.AsType[*hipapi.FaultError](err)
				if !ok || fault.Kind != test.kind || fault.Address != site || !strings.Contains(fault.Reason, test.reason) {
					t.Errorf("got %v, want %v at %v: %s", err, test.kind, site, test.reason)
				}
			})
		}
	}
}

func TestDebugTrapLeavesTheWaveAsItWas(t *testing.T) {
	const lanes = 64
	for _, processor := range gpucc.Simulated {
		t.Run(processor, func(t *testing.T) {
			device, _, kernel := load(t, processor, "resumes")
			for flag := range uint32(2) {
				got, want := make([]uint32, lanes), make([]uint32, lanes)
				for lane := range uint32(lanes) {
					if lane%3 != 0 {
						want[lane] = 2*lane + flag
					}
				}
				out, err := hipapi.Upload(device, got)
				check(t, err)
				check(t, device.NullStream().Launch(kernel, hipapi.Cover(lanes, lanes), out, flag))
				check(t, out.Download(got))
				if !slices.Equal(got, want) {
					t.Errorf("with SCC %d, got %v, want %v", flag, got, want)
				}
			}
		})
	}
}
