package schedule

// A clock has, for each lane, the position of the last unit that something is sure to follow.
type clock []int32

func (c clock) merge(other clock) {
	for i, position := range other {
		c[i] = max(c[i], position)
	}
}

// A lane runs its units in order, except that the kernels of a group run side by side.
type lane struct {
	last       *unit // nil while it is unused
	groupStart int   // the position of its last group, or 0 if that can take no more kernels
}

// lanes places units, each after its dependencies.
type lanes struct {
	Limits
	units  []unit
	all    []lane
	placed int
	clocks []int32 // that of each position, after a zero one
	shared int     // counts the units that have found no lane of their own
}

func newLanes(units []unit, limits Limits) *lanes {
	count := limits.Devices * limits.Lanes
	return &lanes{
		Limits: limits, units: units, all: make([]lane, count),
		clocks: make([]int32, (len(units)+1)*count),
	}
}

func (l *lanes) clockAt(position int) clock { return l.clocks[position*len(l.all):][:len(l.all)] }

func (l *lanes) inUse() (count int) {
	for _, lane := range l.all {
		if lane.last != nil {
			count++
		}
	}
	return count
}

func (l *lanes) place(u *unit) {
	l.placed++
	u.position = l.placed
	needs := l.clockAt(u.position)
	for _, dep := range u.after {
		needs.merge(l.clockAt(l.units[dep].position))
	}
	u.lane = l.choose(u, needs)
	own, has := &l.all[u.lane], l.clockAt(0)
	if own.last != nil {
		has = l.clockAt(own.last.position)
	}
	for _, index := range u.after {
		// A dependency that another one follows on its lane needs no wait of its own.
		switch dep := &l.units[index]; {
		case dep.lane == u.lane:
			dep.continued = true
		case int32(dep.position) == needs[dep.lane] && needs[dep.lane] > has[dep.lane]:
			l.await(u, dep)
		}
	}
	u.beside = u.class == Kernel && len(u.waits) == 0 && int(needs[u.lane]) < own.groupStart
	switch {
	case u.class != Kernel:
		own.groupStart = 0
	case !u.beside:
		own.groupStart = u.position
	}
	needs.merge(has)
	needs[u.lane], own.last = int32(u.position), u
}

// await closes the group of dep, or the waiter would wait for the kernels that join it too.
func (l *lanes) await(waiter, dep *unit) {
	waiter.waits, dep.awaited = append(waiter.waits, dep), true
	if lane := &l.all[dep.lane]; dep.position >= lane.groupStart {
		lane.groupStart = 0
	}
}

// choose prefers a lane that ends in a dependency, and then one where nothing else is ahead.
func (l *lanes) choose(u *unit, needs clock) int {
	first, count := u.device*l.Lanes, l.Lanes
	if u.class == Kernel {
		count = min(l.Rings, l.Lanes)
	}
	suits := func(dep *unit) bool { return first <= dep.lane && dep.lane < first+count }
	for _, index := range u.after {
		if dep := &l.units[index]; suits(dep) && l.all[dep.lane].last == dep {
			return dep.lane
		}
	}
	for i := first; i < first+count; i++ {
		if last := l.all[i].last; last == nil || int(needs[i]) >= last.position {
			return i
		}
	}
	for _, index := range u.after {
		if dep := &l.units[index]; suits(dep) && !dep.continued {
			return dep.lane
		}
	}
	l.shared++
	return first + (l.shared-1)%count
}
