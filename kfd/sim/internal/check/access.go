package check

import (
	"math/bits"

	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// An access is one lane's, or a transfer's, as a report tells it.
type access struct {
	work          *Work
	wave          waveID
	lane          int
	pc            Address
	space         shader.Space
	addr          Address
	size          int
	write, atomic bool
}

func (g *group) accessOf(a *shader.WaveAccess, lane int) access {
	return access{
		work: g.work, wave: g.first + waveID(a.Wave), lane: lane, pc: a.PC, space: a.Space, addr: a.Addresses[lane], size: a.Size,
		write: a.Kind != shader.Read, atomic: a.Kind&shader.Atomic != 0,
	}
}

func (g *group) Access(a *shader.WaveAccess) {
	w, c := g.work, g.work.checker
	w.last, w.lastBy = a, g
	if a.Space == shader.Private {
		g.accessPrivate(a)
		return
	}
	v := &g.waves[a.Wave]
	v.accessed = true
	visit := visit{
		group: g, a: a, me: g.first + waveID(a.Wave), origin: newOrigin(a.PC - w.grid.kernel.Entry),
		races: c.has(config.Races) && !w.grid.builtin,
	}
	visit.floor, visit.first, visit.count, visit.phase = w.ordered, g.first, waveID(len(g.waves)), g.phase
	if a.Space == shader.Shared {
		visit.floor = g.first
	}
	visit.stamp = newStamp(visit.me, progress{g.phase, v.step})
	if a.Coherent || a.Kind&shader.Atomic != 0 {
		visit.origin |= atomicOrigin
	}
	rising, count := true, 0
	for i, run := range a.Runs {
		visit.run(run)
		rising, count = rising && (i == 0 || run.Start > a.Runs[i-1].Start), count+int(run.End-run.Start)
	}
	if visit.races {
		if a.Kind == shader.Write && (!rising || count < a.Size*bits.OnesCount64(a.Lanes)) {
			visit.compareLanes()
		}
		g.synchronize(a, count == a.Size)
	}
	v.stored = v.stored || a.Space == shader.Global && a.Kind != shader.Read && !a.Returns
}

// A visit is the checking of one instruction's access to global or shared memory.
type visit struct {
	group  *group
	a      *shader.WaveAccess
	me     waveID
	stamp  stamp
	origin origin
	races  bool // between waves

	floor        waveID // all before it precede
	first, count waveID // the group's waves
	phase        uint16

	// These are of the lane in progress.
	lane   int
	within extent  // in which it needs no check of its bounds
	region *region // nil in shared memory
	shadow *shadow // nil if there is none
	blank  bool
}

// run checks some lanes together if they are all in bounds, and else one by one.
func (v *visit) run(r shader.Run) {
	v.lane = r.Lane
	if !v.within.holds(r.Start) {
		v.within = v.enter(r.Start)
	} else if !v.within.holds(r.Start + Address(v.a.Size) - 1) {
		v.enter(r.Start)
	}
	size := Address(v.a.Size)
	if r.End-r.Start > size && (!v.within.holds(r.Start) || !v.within.holds(r.End-1)) {
		v.touch(shader.Run{Lane: r.Lane, Start: r.Start, End: r.Start + size})
		for lane, start := r.Lane+1, r.Start+size; start != r.End; lane, start = lane+1, start+size {
			v.run(shader.Run{Lane: lane, Start: start, End: start + size})
		}
		return
	}
	v.touch(r)
}

// touch compares a run with the shadow, and adds it there.
func (v *visit) touch(r shader.Run) {
	if v.shadow == nil {
		return
	}
	end, size := min(r.End, v.within.end), uint32(v.a.Size)
	isPlain := v.origin&atomicOrigin == 0 && v.group.waves[v.a.Wave].acquired == nil
	for word := r.Start &^ (wordBytes - 1); word < end; {
		l := v.shadow.line(word)
		if word > r.Start {
			v.lane = r.Lane + int(uint32(word-r.Start)/size)
		}
		whole := l.words == nil && word%lineBytes == 0 && word >= r.Start && end-word >= lineBytes && size&(size-1) == 0
		if whole && isPlain && v.tryQuickly(&l.common, v.origin.inLane(v.lane).inLine(bits.TrailingZeros32(size))) {
			word += lineBytes
			continue
		}
		h, bytes := l.word(word), allBytes
		if (r.Start|end)%wordBytes != 0 {
			bytes = byteMask(word, r.Start, end)
		}
		switch {
		case isPlain && bytes == allBytes && v.tryQuickly(h, v.origin.inLane(v.lane)):
		case v.a.Kind == shader.Read:
			v.read(h, bytes)
		default:
			v.write(h, bytes)
		}
		word += wordBytes
	}
}

// mayRace is false for most earlier accesses that are in order.
func (v *visit) mayRace(s stamp) bool {
	wave := s.wave()
	return wave >= v.floor && wave != v.me && (wave-v.first >= v.count || s.phase() == v.phase)
}

// tryQuickly adds a plain access of whole words, unless that takes a closer look.
func (v *visit) tryQuickly(h *history, by origin) bool {
	if v.mayRace(h.write) {
		return false
	}
	if v.a.Kind != shader.Read {
		if v.mayRace(h.reads[0]) || v.mayRace(h.reads[1]) {
			return false
		}
		h.write, h.writer, h.written = v.stamp|allBytes, by, uint8(allBytes)
		return true
	}
	if v.blank && (h.written == 0 || v.region == nil && h.write.wave()-v.first >= v.count) {
		return false
	}
	slot := 0
	if v.mayRace(h.reads[0]) {
		slot = 1
	}
	h.reads[slot], h.readers[slot] = v.stamp|allBytes, by
	return true
}

// enter checks the bounds of the lane, and returns the addresses for which later lanes need no such check.
func (v *visit) enter(start Address) extent {
	w, c, size := v.group.work, v.group.work.checker, Address(v.a.Size)
	checksBounds := c.has(config.Bounds) && !w.grid.builtin
	v.shadow = nil
	if v.a.Space == shader.Shared {
		if start+size > w.sharedBytes && checksBounds {
			c.reportBounds(v.access())
		}
		if start < w.sharedBytes && c.has(config.Uninit|config.Races) {
			v.shadow, v.blank = &v.group.shared, c.has(config.Uninit) && !w.grid.builtin
			return extent{end: w.sharedBytes}
		}
		return extent{}
	}
	e, isNew := w.extentAt(start)
	r := e.region
	limit := r.end
	if v.a.Scalar {
		limit = Address(config.AlignUp(uint64(limit), wordBytes)) // compilers widen such loads
	}
	switch {
	case !checksBounds:
	case w.isFreed(r):
		c.reportFreed(r, v.access())
		return extent{}
	case r.kind == spare:
		c.reportBounds(v.access())
		return extent{}
	case r.exact && start+size > limit:
		c.reportBounds(v.access())
	}
	if w.shadows(r) && c.has(config.Uninit|config.Races) {
		v.region, v.shadow, v.blank = r, &r.shadow, r.blank && c.has(config.Uninit) && !w.grid.builtin
	}
	if isNew && r.exact && w.command != nil && c.has(config.Bounds) {
		c.noteUse(r, v.access())
	}
	return *e
}

func (v *visit) access() access { return v.group.accessOf(v.a, v.lane) }

func (g *group) accessPrivate(a *shader.WaveAccess) {
	w, c, v := g.work, g.work.checker, &g.waves[a.Wave]
	if words := int(w.privateBytes+wordBytes-1) / wordBytes; len(v.private) == 0 {
		v.private = append(v.private, make([]uint64, words)...)
	}
	for lanes := a.Lanes; lanes != 0 && !w.grid.builtin; lanes &= lanes - 1 {
		lane := bits.TrailingZeros64(lanes)
		switch offset := a.Addresses[lane]; {
		case offset >= w.privateBytes || offset+Address(a.Size) > w.privateBytes:
			if c.has(config.Bounds) {
				c.reportBounds(g.accessOf(a, lane))
			}
		case a.Kind == shader.Write:
			v.private[offset/wordBytes] |= 1 << lane
		case a.Indexed && v.private[offset/wordBytes]>>lane&1 == 0 && c.has(config.Uninit):
			c.reportUnwritten(nil, g.accessOf(a, lane))
		}
	}
}

// Faulted is told of an address at which the dispatch has failed, before it is abandoned.
func (w *Work) Faulted(addr, pc Address) {
	a, c := w.last, w.checker
	if a == nil || a.PC != pc || a.Space != shader.Global || !c.has(config.Bounds) {
		return
	}
	for lanes := a.Lanes; lanes != 0; lanes &= lanes - 1 {
		if lane := bits.TrailingZeros64(lanes); addr-a.Addresses[lane] < Address(a.Size) {
			c.reportFault(w.lastBy.accessOf(a, lane))
			return
		}
	}
}
