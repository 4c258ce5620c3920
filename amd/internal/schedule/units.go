package schedule

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// A unit is what goes on a lane in one piece: a step, and the kernels that are its twins.
type unit struct {
	step   int
	class  Class
	device int
	after  []int // of units, sorted
	twins  []int // of steps
	merged bool  // it has become another's twin
	depth  int

	// Placing it sets these.
	position  int // among all placed units, from 1
	lane      int // among those of all devices
	waits     []*unit
	beside    bool
	awaited   bool
	continued bool // a dependent follows it on its lane
	segment   int
}

// contract leaves out the steps that do nothing, except where they join several others.
func contract(steps []Step) []unit {
	const none = -1
	units, standIn := make([]unit, 0, len(steps)), make([]int, len(steps))
	var edges []int
	for i, s := range steps {
		start := len(edges)
		for _, dep := range s.After {
			if standIn[dep] != none {
				edges = append(edges, standIn[dep])
			}
		}
		slices.Sort(edges[start:])
		after := slices.Compact(edges[start:])
		switch {
		case s.Class != Nothing:
		case len(after) == 0:
			standIn[i] = none
			continue
		case len(after) == 1:
			standIn[i] = after[0]
			continue
		default:
			s.Device = units[after[0]].device
		}
		standIn[i] = len(units)
		units = append(units, unit{step: i, class: s.Class, device: s.Device, after: after})
	}
	return units
}

// mergeTwins joins the kernels of a device that have the same dependencies and dependents.
func mergeTwins(units []unit) {
	dependents := dependentsOf(units)
	firstOf := make(map[string]*unit)
	var key []byte
	for i := range units {
		u := &units[i]
		if u.class != Kernel || len(u.after) > 0 && len(dependents[u.after[0]]) == 1 {
			continue
		}
		key = key[:0]
		for _, numbers := range [][]int{{u.device, len(u.after)}, u.after, dependents[i]} {
			for _, n := range numbers {
				key = binary.AppendUvarint(key, uint64(n))
			}
		}
		if first := firstOf[string(key)]; first != nil {
			first.twins, u.merged = append(first.twins, u.step), true
		} else {
			firstOf[string(key)] = u
		}
	}
	for i := range units {
		units[i].after = slices.DeleteFunc(units[i].after, func(dep int) bool { return units[dep].merged })
	}
}

func dependentsOf(units []unit) [][]int {
	counts, total := make([]int, len(units)), 0
	for i := range units {
		for _, dep := range units[i].after {
			counts[dep]++
			total++
		}
	}
	dependents, space := make([][]int, len(units)), make([]int, total)
	for i := range units {
		dependents[i], space = space[:0:counts[i]], space[counts[i]:]
		for _, dep := range units[i].after {
			dependents[dep] = append(dependents[dep], i)
		}
	}
	return dependents
}

// byDepth orders the units by their longest way from a root, so that branches advance in step.
func byDepth(units []unit) []*unit {
	order := make([]*unit, 0, len(units))
	for i := range units {
		u := &units[i]
		for _, dep := range u.after {
			u.depth = max(u.depth, units[dep].depth+1)
		}
		if !u.merged {
			order = append(order, u)
		}
	}
	slices.SortFunc(order, func(a, b *unit) int { return cmp.Or(a.depth-b.depth, a.step-b.step) })
	return order
}
