package main

import (
	"flag"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/kfd"
)

var inGuest = flag.Bool("guest", false, "the tests run as root in a virtual machine that has the driver and no GPU")

// TestLongRealKernel runs the tests of guest_linux_test.go in virtual machines.
func TestLongRealKernel(t *testing.T) {
	gpuvm, program := testenv.GPUVM(t), testenv.Build(t, "test", "-ldflags=-s", "./cmd/hipinfo")
	// Under the command's own name, the test binary acts as the command.
	if err := os.Rename(program, program+".test"); err != nil {
		t.Fatal(err)
	}
	program += ".test"
	for _, series := range []string{"6.1", "6.12"} {
		t.Run(series, func(t *testing.T) {
			t.Parallel()
			out, err := exec.Command(gpuvm, "-kernel", series, "-gpus", "0", program, "-guest", "-test.v", "-test.run=^TestGuest").CombinedOutput()
			if err != nil || !strings.Contains(string(out), "--- PASS: TestGuest") || strings.Contains(string(out), "--- SKIP") {
				t.Fatalf("%v\n%s", err, out)
			}
			t.Logf("%s", out)
		})
	}
}

// knownWait is the timeout of the one wait of makeKnownCalls. The kernel counts it in
// ticks, so it can end a little early.
const knownWait = 100 * time.Millisecond

// knownCalls has the calls and the errors of makeKnownCalls. Opening the driver and
// CreateEvent count the GPUs by their apertures, once, and these kernels have no XNACK.
var knownCalls = map[string][2]uint64{
	"SET_XNACK_MODE": {1, 1}, "GET_VERSION": {1, 0}, "GET_PROCESS_APERTURES_NEW": {1, 0}, "CREATE_EVENT": {1, 0},
	"SET_EVENT": {1000, 0}, "WAIT_EVENTS": {1, 0}, "DESTROY_EVENT": {8, 7},
}

// makeKnownCalls is a program that waits for the end of its input, and then makes
// knownCalls on several threads.
func makeKnownCalls() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	_, err := io.Copy(io.Discard, os.Stdin)
	check(err)
	p, err := kfd.Open("kfd")
	check(err)
	if !p.Version().Has(kfd.FeatureRuntimeEnable) {
		_, err = p.XNACK() // as Open has done on a later driver
		check(err)
	}
	event, err := p.CreateEvent(kfd.EventSignal, false)
	check(err)
	_, err = p.WaitEvents([]kfd.EventWait{{ID: event.ID, Kind: kfd.EventSignal}}, false, knownWait)
	check(err)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 250 {
				check(p.SetEvent(event.ID))
			}
		})
	}
	wg.Wait()
	check(p.DestroyEvent(event.ID))
	for range 7 {
		if p.DestroyEvent(event.ID) == nil {
			log.Fatal("an event was destroyed twice")
		}
	}
}
