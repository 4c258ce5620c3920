package check

import (
	"math/bits"

	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// plainlyFollows reports whether an earlier access is in order for one of the reasons that are quick to see.
func (v *visit) plainlyFollows(s stamp) bool {
	switch g, wave := v.group, s.wave(); {
	case wave == v.me || wave < g.work.ordered:
		return true
	case g.owns(wave):
		return s.phase() != g.phase || g.phase == lastPhase || !v.races
	case v.region == nil:
		return true
	case g.work.owns(wave):
		return !v.races
	default:
		return g.work.follows(wave)
	}
}

// racesWith decides on an earlier access that does not plainly precede.
func (v *visit) racesWith(s, bytes stamp) bool {
	w, c, own := v.group.work, v.group.work.checker, &v.group.waves[v.a.Wave]
	if s&bytes == 0 || !c.has(config.Races) || s&^allBytes == own.ordered {
		return false
	}
	if !w.owns(s.wave()) {
		return true
	}
	group := s.wave() - (s.wave()-w.first)%w.grid.groupWaves
	if c.searchAcquired(own, func(a *acquisition) bool { return a.covers(s, group) }) {
		own.ordered = s &^ allBytes
		return false
	}
	return true
}

func (v *visit) checkWritten(h *history, bytes stamp) {
	if v.region == nil && !v.group.owns(h.write.wave()) {
		h.written = 0
	}
	if stamp(h.written)&bytes != 0 || !v.blank {
		return
	}
	use, c := v.access(), v.group.work.checker
	if v.region != nil && c.process.CPUTouched(use.addr) {
		v.shadow.markPage(use.addr)
		return
	}
	c.reportUnwritten(v.region, use)
}

func (v *visit) read(h *history, bytes stamp) {
	if stamp(h.written)&bytes == 0 || v.region == nil {
		v.checkWritten(h, bytes)
	}
	if v.a.Coherent {
		v.heed(h)
		return
	}
	if !v.plainlyFollows(h.write) && v.racesWith(h.write, bytes) &&
		(h.writer&atomicOrigin == 0 || !v.group.hasAcquired(v.a, v.a.Addresses[v.lane], true)) {
		v.group.work.checker.reportRace(v.region, v.access(), h.write, h.writer, true)
	}
	slot := 0
	if !v.plainlyFollows(h.reads[0]) {
		slot = 1
	}
	if h.reads[slot]&^allBytes == v.stamp {
		bytes |= h.reads[slot]
	}
	h.reads[slot], h.readers[slot] = v.stamp|bytes, v.origin.inLane(v.lane)
}

// heed is for a load that may be waiting for a flag.
func (v *visit) heed(h *history) {
	w, wave := v.group.work, h.write.wave()
	if v.region != nil && (!v.region.blank && v.region.kind == allocation || !w.owns(wave) && !w.follows(wave)) {
		w.sawAll()
	}
}

func (v *visit) write(h *history, bytes stamp) {
	c := v.group.work.checker
	if v.a.Kind&shader.Atomic != 0 {
		v.checkWritten(h, bytes)
	} else if v.region == nil && !v.group.owns(h.write.wave()) {
		h.written = 0
	}
	if v.a.Returns {
		v.heed(h)
	}
	if !v.plainlyFollows(h.write) && !v.mayOverwrite(h) && v.racesWith(h.write, bytes) &&
		(v.a.Kind&shader.Atomic != 0 || h.writer&atomicOrigin != 0 || v.a.Changes(v.lane)) {
		c.reportRace(v.region, v.access(), h.write, h.writer, true)
	}
	for i, read := range h.reads {
		if !v.plainlyFollows(read) && v.racesWith(read, bytes) {
			c.reportRace(v.region, v.access(), read, h.readers[i], false)
		}
	}
	by := v.origin.inLane(v.lane)
	if by&atomicOrigin == 0 && v.group.waves[v.a.Wave].acquired != nil && h.writer&atomicOrigin != 0 && v.unlocks() {
		by |= atomicOrigin
	}
	h.addWrite(v.stamp|bytes, by)
}

// mayOverwrite reports whether the lane and the last write are both atomic.
func (v *visit) mayOverwrite(h *history) bool {
	return h.writer&atomicOrigin != 0 && (v.origin&atomicOrigin != 0 || v.unlocks())
}

// unlocks reports whether a store is to a word that the wave has acquired. On most GPUs
// nothing else tells the atomic store that opens a lock from a plain one.
func (v *visit) unlocks() bool { return v.group.hasAcquired(v.a, v.a.Addresses[v.lane], false) }

// compareLanes finds two that store different values to one address.
func (v *visit) compareLanes() {
	a := v.a
	for lanes := a.Lanes; lanes != 0 && !a.Coherent; lanes &= lanes - 1 {
		first := bits.TrailingZeros64(lanes)
		for others := lanes & (lanes - 1); others != 0; others &= others - 1 {
			second := bits.TrailingZeros64(others)
			if a.Addresses[first] != a.Addresses[second&63] {
				continue
			}
			if !a.StoreAlike(first, second) {
				v.lane = second
				v.enter(a.Addresses[second])
				if v.shadow != nil {
					v.group.work.checker.reportRace(v.region, v.access(), v.stamp, v.origin.inLane(first), true)
				}
				return
			}
			break
		}
	}
}
