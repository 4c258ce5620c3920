package shader

import (
	"errors"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

func TestGridThatIsNotResidentDeadlocks(t *testing.T) {
	const groups = 9
	for waves, want := range map[int]State{groups: Finished, groups - 1: Running} {
		m := newMachine(t, targetNamed("gfx90a"))
		l := m.rawKernel(m.report(m.groupID(0)).then(m.spin(), m.end()), 64)
		l.Kernarg, l.Grid[0] = m.alloc(le32(0)), 64*groups
		m.queue.ResidentWaves = waves
		m.queue.Interrupt = func(group uint32, _ bool) {
			if group == groups-1 {
				m.bytes(l.Kernarg, 1)[0] = 1
			}
		}
		d := m.start(l)
		var state State
		var err error
		for i := 0; i < 1000 && state == Running && err == nil; i++ {
			state, err = d.Run(1000)
		}
		if d.Release(); state != want || err != nil {
			t.Errorf("with room for %d waves: state %d and error %v, want state %d", waves, state, err, want)
		}
	}
}

func TestImageResourceOfAnotherGeneration(t *testing.T) {
	// 4 by 2 texels of one uint8, in rows that are 512 bytes apart.
	resources := map[string]resourceWords{
		"gfx90a":  {1: 0x10100000, 0x00004003, 0x90000204, 0x003fe000},
		"gfx1030": {1: 0xc0500000, 0x80004000, 0x90000204, 0x000001ff},
		"gfx1100": {1: 0xc0500000, 0x00004000, 0x90000204, 0x000001ff},
		"gfx1201": {1: 0xc00a0000, 0x00004000, 0x90000204, 0x000001ff},
	}
	others := map[string]string{"gfx90a": "gfx1030", "gfx1030": "gfx1100", "gfx1100": "gfx1201", "gfx1201": "gfx1100"}
	forEachTarget(t, func(t *testing.T, m *machine) {
		other, hasImages := others[m.core.target.Name()]
		if !hasImages {
			return
		}
		r, base := resources[other], m.alloc(append(make([]byte, 512+2), 77))
		r[0], r[1] = uint32(base>>8), r[1]|uint32(base>>40)
		reports := m.reports()
		_, err := m.finish(m.start(m.rawKernel(m.loadRed(r), 1)))
		if slices.Contains(*reports, 77) || err != nil && !errors.As(err, new(*UnimplementedError)) {
			t.Errorf("the resource of %s loaded %v, with error %v", other, *reports, err)
		}
	})
}

// Tensile's kernels join two such loads with an or.
func TestHalfLoadZeroesTheOtherHalfUnderSRAMECC(t *testing.T) {
	plain := targetNamed("gfx90a")
	for target, want := range map[*Target]uint32{plain: 0x050007, plain.WithSRAMECC(): 0x050000} {
		m := newMachine(t, target)
		reports := m.reports()
		l := m.rawKernel(m.encode("v_mov_b32", 1<<17|inline(7)).then(m.encode("global_load_short_d16_hi", 0, 1<<24),
			m.encode("v_readfirstlane_b32", 4<<17|uint32(isa.VGPR0+1)), m.report(4), m.end()), 1)
		l.Kernarg = m.alloc(le32(5))
		m.mustRun(l)
		if got := (*reports)[0]; got != want {
			t.Errorf("got %#x, want %#x", got, want)
		}
	}
}
