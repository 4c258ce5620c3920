package test

import (
	"net/url"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/test/internal/rig"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	toDevice = hipapi.MemcpyHostToDevice
	toHost   = hipapi.MemcpyDeviceToHost
	onDevice = hipapi.MemcpyDeviceToDevice
	anyWay   = hipapi.MemcpyDefault
)

var (
	must  = rig.Must
	fails = rig.Fails
	one   = rig.One
)

// errOf drops the value of a call that is expected to fail.
func errOf[T any](_ T, err error) error { return err }

// value is the result of a call that cannot fail unless the test is broken.
func value[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// skipIfShort spares the runs under many seeds a test that is slow in any schedule.
func skipIfShort(t *testing.T, because string) {
	t.Helper()
	if testing.Short() {
		t.Skip("this test " + because)
	}
}

func raceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// eachTarget runs a test on each simulated generation, or once on a real GPU.
// With -short it keeps to the generation that ROCGO_DRIVER names, if it names one.
func eachTarget(t *testing.T, test func(t *testing.T, variant string)) {
	if !rig.Simulated() {
		test(t, "")
		return
	}
	targets := gpucc.Simulated
	if named := value(url.Parse(rig.Driver())).Host; testing.Short() && named != "" {
		targets = []string{named}
	}
	for _, target := range targets {
		t.Run(target, func(t *testing.T) { test(t, target) })
	}
}

// eachEngine runs a test with copies confined to each engine, and with the choice free.
func eachEngine(t *testing.T, test func(t *testing.T, engine hipapi.Option)) {
	for i, name := range []string{hipapi.CopyEngineAuto: "auto", hipapi.CopyEngineSDMA: "sdma", hipapi.CopyEngineKernel: "kernel"} {
		t.Run(name, func(t *testing.T) { test(t, hipapi.WithCopyEngine(hipapi.CopyEngine(i))) })
	}
}
