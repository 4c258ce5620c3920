package check

import (
	"math/bits"
	"slices"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// Machine code does not say which stores release and which loads acquire. So every store that could be
// an atomic one releases what a fence has covered, and every load that could be one acquires.

// A release is a store or an atomic by which a wave may tell others of its earlier accesses, of
// those before its group's barriers, and of what it has acquired.
type release struct {
	wave, group waveID
	near, far   progress // what its own group learns, and what others do
	acquired    *acquisition
}

// releases is those that a load of one address sees: the last store, and the atomics since.
type releases struct {
	list    []release
	common  bool  // to several addresses, so it must not grow
	passing []int // the releases that pass on something acquired elsewhere

	byGroup  map[waveID][]int // of the first indexed releases, made when it is needed
	indexed  int
	search   uint64 // the last that has followed passing, and how far
	followed int
}

// An acquisition is the first count of some releases, and earlier acquisitions. It never changes.
type acquisition struct {
	releases *releases // may be nil
	count    int
	by       waveID // the group
	earlier  [2]*acquisition
	search   uint64 // the last that has come to it
}

func join(a, b *acquisition) *acquisition {
	if a == nil {
		return b
	}
	return &acquisition{earlier: [2]*acquisition{a, b}}
}

func (g *group) release(index int) release {
	v := &g.waves[index]
	r := release{wave: g.first + waveID(index), group: g.first, near: g.endStep(v), far: v.fenced, acquired: v.acquired}
	if !v.stored && !g.work.fencesWriteBack {
		r.far = r.near
	}
	return r
}

func (l *releases) add(r release) {
	if r.acquired != nil && r.acquired.releases == l {
		r.acquired = r.acquired.earlier[0] // whoever sees this one sees those
	}
	if last := len(l.list) - 1; last >= 0 && l.list[last] == r {
		return
	}
	if r.acquired != nil {
		l.passing = append(l.passing, len(l.list))
	}
	l.list = append(l.list, r)
}

func set(all *map[Address]*releases, a Address, l *releases) {
	if *all == nil {
		*all = map[Address]*releases{}
	}
	(*all)[a] = l
}

func (g *group) extend(all *map[Address]*releases, a Address, r release) *releases {
	l := (*all)[a]
	if l == nil || l.common {
		own := new(releases)
		if l != nil {
			own.add(l.list[0])
		}
		l = own
		set(all, a, l)
	}
	l.add(r)
	return l
}

func (g *group) acquire(index int, l *releases) {
	v := &g.waves[index]
	if l == nil || len(l.list) == 1 && l.list[0].wave == g.first+waveID(index) {
		return
	}
	earlier := v.acquired
	if earlier != nil && earlier.releases == l {
		if earlier.count == len(l.list) {
			return
		}
		earlier = earlier.earlier[0]
	}
	v.acquired = &acquisition{releases: l, count: len(l.list), by: g.first, earlier: [2]*acquisition{earlier}}
}

func (g *group) releasesIn(space shader.Space) *map[Address]*releases {
	if space == shader.Shared {
		return &g.releases
	}
	return &g.work.releases
}

// synchronize does the releasing and acquiring of an access.
func (g *group) synchronize(a *shader.WaveAccess, oneAddress bool) {
	if !a.Coherent && a.Kind&shader.Atomic == 0 && (a.Kind == shader.Read || !oneAddress) {
		return
	}
	all, previous := g.releasesIn(a.Space), ^Address(0)
	var r release
	var stored *releases
	if a.Kind != shader.Read {
		r = g.release(a.Wave)
	}
	if a.Kind == shader.Write {
		stored = &releases{common: !oneAddress}
		stored.add(r)
	}
	for lanes := a.Lanes; lanes != 0; lanes &= lanes - 1 {
		addr := a.Addresses[bits.TrailingZeros64(lanes)]
		switch {
		case addr == previous:
		case a.Kind == shader.Read:
			g.acquire(a.Wave, (*all)[addr])
		case a.Kind == shader.Write:
			set(all, addr, stored)
		case a.Returns:
			g.acquire(a.Wave, g.extend(all, addr, r))
		default:
			g.extend(all, addr, r)
		}
		previous = addr
	}
}

// searchLimit bounds the time for one access. Past it, the access counts as in order.
const searchLimit = 1 << 14

// searchAcquired reports whether any of a wave's acquisitions passes a test, the latest first.
func (c *Checker) searchAcquired(v *wave, test func(*acquisition) bool) bool {
	if v.acquired == nil {
		return false
	}
	c.searches++
	var space [16]*acquisition
	for todo, steps := append(space[:0], v.acquired), 0; len(todo) > 0; steps++ {
		a := todo[0]
		todo = todo[1:]
		if a == nil || a.search == c.searches {
			continue
		}
		a.search = c.searches
		if steps > searchLimit || a.releases != nil && test(a) {
			return true
		}
		todo = append(todo, a.earlier[:]...)
		l := a.releases
		if l == nil {
			continue
		}
		if l.search != c.searches {
			l.search, l.followed = c.searches, 0
		}
		for ; l.followed < len(l.passing) && l.passing[l.followed] < a.count; l.followed++ {
			todo = append(todo, l.list[l.passing[l.followed]].acquired)
		}
	}
	return false
}

// covers reports whether the acquisition tells of an access by a wave of some group.
func (a *acquisition) covers(s stamp, group waveID) bool {
	l := a.releases
	if l.byGroup == nil {
		l.byGroup = map[waveID][]int{}
	}
	for ; l.indexed < a.count; l.indexed++ {
		by := l.list[l.indexed].group
		l.byGroup[by] = append(l.byGroup[by], l.indexed)
	}
	own := l.byGroup[group]
	seen, _ := slices.BinarySearch(own, a.count)
	for _, i := range slices.Backward(own[:seen]) {
		r, told := &l.list[i], l.list[i].far
		if r.group == a.by {
			told = r.near
		}
		if s.phase() < told.phase || told.phase == lastPhase || r.wave == s.wave() && (s.step() < told.step || told.step == lastStep) {
			return true
		}
	}
	return false
}

// hasAcquired reports whether a wave has seen some of an address's releases, or else all.
func (g *group) hasAcquired(a *shader.WaveAccess, addr Address, all bool) bool {
	l := (*g.releasesIn(a.Space))[addr]
	return l != nil && g.work.checker.searchAcquired(&g.waves[a.Wave], func(acquired *acquisition) bool {
		return acquired.releases == l && (!all || acquired.count == len(l.list))
	})
}
