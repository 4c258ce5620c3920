// Package schedule lays a graph of steps out on a few queues, so that independent steps overlap
// and few edges cost a signal.
//
// Kernels with the same dependencies and the same dependents run side by side on one queue, which
// costs nothing. Other branches each get a queue, called a lane, while there is one. After that
// they share lanes, where their kernels go side by side in step with each other.
//
// The time is about linear in the steps and edges.
package schedule

// A Class is what a step asks of a lane.
type Class uint8

// The classes.
const (
	// Nothing only passes order on.
	Nothing Class = iota
	Kernel
	// Other runs by itself.
	Other
	// Alone is a segment by itself.
	Alone
)

// A Step is a node of the graph.
type Step struct {
	Class  Class
	Device int
	// After has the indices of its dependencies, which are lower than its own.
	After []int
}

// A Segment is steps that run in order on one lane, with no wait between them.
type Segment struct {
	Device, Lane int
	// Waits has the indices of earlier segments, of other lanes, that must be complete first.
	Waits []int
	// Awaited is whether another segment waits for this one.
	Awaited bool
	Steps   []Slot
}

// A Slot is a step's place in a segment.
type Slot struct {
	Step int
	// Beside is for a kernel that need not wait for the one before it.
	Beside bool
}

// Limits describes each device.
type Limits struct {
	Devices int
	// Lanes is how many there are, and Rings how many of them can run kernels.
	Lanes, Rings int
}

// maxSegment is the steps after which a lane lets the others have their turn at being submitted.
const maxSegment = 256

// Plan returns segments in the order in which to submit them.
func Plan(steps []Step, limits Limits) []Segment {
	units := contract(steps)
	mergeTwins(units)
	order := byDepth(units)
	lanes := newLanes(units, limits)
	for _, u := range order {
		lanes.place(u)
	}
	return cut(order, limits, lanes.inUse() > 1)
}

// cut ends a segment wherever a lane waits or is waited for.
func cut(order []*unit, limits Limits, interleave bool) (segments []Segment) {
	open := make([]*unit, limits.Devices*limits.Lanes) // the last of each lane
	for _, u := range order {
		last := open[u.lane]
		goesOn := last != nil && len(u.waits) == 0 && u.class != Alone && last.class != Alone &&
			!segments[last.segment].Awaited && (!interleave || len(segments[last.segment].Steps) < maxSegment)
		if goesOn || u.beside {
			u.segment = last.segment
		} else {
			u.segment = len(segments)
			segments = append(segments, Segment{Device: u.device, Lane: u.lane % limits.Lanes})
		}
		s := &segments[u.segment]
		for _, w := range u.waits {
			s.Waits = append(s.Waits, w.segment)
		}
		s.Awaited = s.Awaited || u.awaited
		if u.class != Nothing {
			s.Steps = append(s.Steps, Slot{u.step, u.beside})
		}
		for _, twin := range u.twins {
			s.Steps = append(s.Steps, Slot{twin, true})
		}
		open[u.lane] = u
	}
	return segments
}
