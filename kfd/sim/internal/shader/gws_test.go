package shader

import (
	"errors"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// gws returns an instruction on resource 3, with a value. It is for gfx90a.
func (m *machine) gws(name string, value uint32) code {
	const gds = 1 << 16
	return m.encode("s_mov_b32", m.field(isa.M0)<<16|inline(0)).then(m.encode("v_mov_b32", 1<<17|inline(value)), m.encode(name, gds|3, 1))
}

func (m *machine) runGroups(groups uint32, text code) (State, error) {
	l := m.rawKernel(text.then(m.end()), 64)
	l.Grid[0] *= groups
	return m.finish(m.start(l))
}

func TestGridBarrierHoldsEveryGroupEachTime(t *testing.T) {
	const groups = 9
	m := newMachine(t, targetNamed("gfx90a"))
	m.queue.GWS = new(GWS)
	phases, barrier := m.reports(), m.gws("ds_gws_barrier", groups-1)
	_, err1 := m.runGroups(1, m.gws("ds_gws_init", groups-1))
	_, err2 := m.runGroups(groups, m.report(isa.Zero).then(barrier, m.report(isa.Zero+1), barrier, m.report(isa.Zero+2)))
	if err := errors.Join(err1, err2); err != nil || len(*phases) != 3*groups || !slices.IsSorted(*phases) {
		t.Errorf("the groups went through the phases %v, with the error %v", *phases, err)
	}
}

func TestSemaphoreLetsThroughAsManyAsItIsGiven(t *testing.T) {
	m := newMachine(t, targetNamed("gfx90a"))
	m.queue.GWS = new(GWS)
	passed := m.reports()
	l := m.rawKernel(m.gws("ds_gws_sema_p", 0).then(m.report(2), m.end()), 64)
	l.Grid[0] *= 8
	waiting := m.start(l)
	defer waiting.Release()
	for _, step := range []struct {
		name   string
		value  uint32
		passed int
	}{{"ds_gws_init", 1, 1}, {"ds_gws_sema_v", 0, 2}, {"ds_gws_sema_br", 3, 5}, {"ds_gws_sema_release_all", 0, 8}} {
		_, err := m.runGroups(1, m.gws(step.name, step.value))
		for i := 0; i < 100 && err == nil; i++ {
			_, err = waiting.Run(100)
		}
		if err != nil || len(*passed) != step.passed {
			t.Fatalf("after %s, %d waves have passed and the error is %v; want %d", step.name, len(*passed), err, step.passed)
		}
	}
}

func TestGWSNeedsAQueueThatHasIt(t *testing.T) {
	m := newMachine(t, targetNamed("gfx90a"))
	if _, err := m.runGroups(1, m.gws("ds_gws_init", 0)); !errors.Is(err, ErrNoGWS) {
		t.Errorf("got %v", err)
	}
}
