package check

import (
	"slices"

	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// A group is a resident workgroup.
type group struct {
	work  *Work
	first waveID
	waves []wave
	phase uint16

	// shared has the stamps of earlier groups too, which count for nothing.
	shared   shadow
	releases map[Address]*releases // in shared memory
	diverged bool
}

type wave struct {
	step     uint16
	accessed bool     // in this step
	fenced   progress // at its last fence
	stored   bool     // to global memory, since then
	acquired *acquisition
	barrier  Address  // that it waits at, or zero
	private  []uint64 // for each word, the lanes that have written it

	// ordered is the last access that has been found among what it has acquired.
	ordered stamp
}

// StartGroup implements [shader.Watcher].
func (w *Work) StartGroup(number uint64, waves int) shader.GroupWatcher {
	c, g := w.checker, new(group)
	if last := len(c.idle) - 1; last >= 0 {
		g, c.idle = c.idle[last], c.idle[:last]
	}
	g.work, g.phase, g.diverged = w, 0, false
	g.first = w.first + waveID(number)%((w.end-w.first)/w.grid.groupWaves)*w.grid.groupWaves
	g.waves = slices.Grow(g.waves[:0], waves)[:waves]
	for i := range g.waves {
		g.waves[i] = wave{private: g.waves[i].private[:0]}
	}
	return g
}

func (g *group) End() {
	const mostIdle = 16
	clear(g.releases)
	if c := g.work.checker; len(c.idle) < mostIdle {
		c.idle = append(c.idle, g)
	}
}

func (g *group) owns(wave waveID) bool { return wave-g.first < waveID(len(g.waves)) }

// endStep returns a progress that all of a wave's accesses so far lie before.
func (g *group) endStep(v *wave) progress {
	if v.accessed && v.step < lastStep {
		v.step, v.accessed = v.step+1, false
	}
	return progress{g.phase, v.step}
}

func (g *group) Fence(index int) {
	v := &g.waves[index]
	v.fenced, v.stored = g.endStep(v), false
}

func (g *group) Arrive(index int, pc Address) { g.waves[index].barrier = pc }

func (g *group) Pass() {
	if !g.diverged && g.work.checker.has(config.Races) {
		g.checkBarrier()
	}
	var all *acquisition
	for i := range g.waves {
		if v := &g.waves[i]; v.acquired != nil && (i == 0 || v.acquired != g.waves[i-1].acquired) {
			all = join(all, v.acquired)
		}
	}
	for i := range g.waves {
		g.waves[i].acquired, g.waves[i].barrier = all, 0
	}
	g.phase = min(g.phase+1, lastPhase)
}

// checkBarrier blames the first barrier in the code, since a wave that skips one goes on to a later one.
func (g *group) checkBarrier() {
	present := -1
	for i := range g.waves {
		if at := g.waves[i].barrier; at != 0 && (present < 0 || at < g.waves[present].barrier) {
			present = i
		}
	}
	absent := slices.IndexFunc(g.waves, func(v wave) bool { return v.barrier != g.waves[present].barrier })
	if absent >= 0 {
		g.diverged = true
		at := func(i int) access { return access{work: g.work, wave: g.first + waveID(i), pc: g.waves[i].barrier} }
		g.work.checker.reportBarrier(at(present), at(absent))
	}
}

// Meet takes the number of a resource for its address, which no memory has.
func (g *group) Meet(index int, resource uint32, passed bool) {
	if passed {
		g.acquire(index, g.work.releases[Address(resource)])
		return
	}
	g.Fence(index)
	g.extend(&g.work.releases, Address(resource), g.release(index))
}
