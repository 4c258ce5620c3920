package hsa

import (
	"errors"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/kfd/sim"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openMachine returns a fresh machine, which prints no violations, and its first GPU.
func openMachine(t *testing.T, uri string) (*sim.Machine, *Agent) {
	t.Helper()
	machine, err := sim.Fresh(uri)
	must(t, err)
	machine.SetOutput(nil)
	system, err := Open(machine.URI())
	must(t, err)
	t.Cleanup(func() {
		if err := errors.Join(system.Close(), machine.Close()); err != nil {
			t.Error(err)
		}
	})
	return machine, system.Agents()[0]
}

// The checks of Dispatch.Set keep bad packets out, so the test writes one itself.
// Linux 6.1 has no error word, and reports it through the inactive signal alone.
func TestBadPacketEndsEveryWait(t *testing.T) {
	for _, uri := range []string{"sim://gfx942", "sim://gfx1100", "sim://gfx90a?kfd=1.11"} {
		_, a := openMachine(t, uri)
		q, err := a.NewComputeQueue(PriorityNormal)
		if err != nil {
			t.Fatal(err)
		}
		done, err := a.NewSignal()
		if err != nil {
			t.Fatal(err)
		}
		const noSuchType = 0x7F
		q.publish(q.reserve(&packet{}), &packet{}, newHeader(noSuchType, ScopeNone, ScopeNone))
		q.Barrier(nil, ScopeSystem, done)
		q.Ring()
		for _, err := range []error{done.Wait(t.Context()), q.AwaitRoom(t.Context()), a.Err()} {
			fault, ok := errors.AsType[*Fault](err)
			if !ok || fault.Kind != BadPacket || fault.GPU != a.node.GPUID || !strings.Contains(fault.Reason, "unsupported packet") {
				t.Errorf("%s: got %v", uri, err)
			}
		}
	}
}

// The figures are those of AMD's HIP 6.3.3 for 272 bytes per work-item.
func TestScratchMatchesROCr(t *testing.T) {
	for uri, want := range map[string]struct {
		lanes                         uint64
		tmpring, size, perLane, word3 uint32
	}{
		"sim://gfx90a":  {64, 0x11d00, 0x3740000, 272, 0x00ea4fac},
		"sim://gfx1100": {32, 0x22200, 0x1980000, 136, 0x20814fac},
	} {
		_, a := openMachine(t, uri)
		area, err := a.allocateScratch(272 * want.lanes)
		if err != nil {
			t.Fatal(err)
		}
		q := ComputeQueue{agent: a, control: make([]byte, pageSize)}
		q.describeScratch(area)
		got := want
		got.tmpring, got.size = q.control.Load32(queueTmpring), q.control.Load32(queueScratchBuffer+8)
		got.perLane, got.word3 = q.control.Load32(queueScratchLane), q.control.Load32(queueScratchBuffer+12)
		if got != want {
			t.Errorf("%s: got %#x, want %#x", uri, got, want)
		}
	}
}
