package shader

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"
)

const (
	// turn is how many instructions a wave runs before the next gets its turn.
	turn = 4096

	// maxResidentWaves is a little more than the largest simulated GPU holds, so
	// a grid that may synchronise as a whole on hardware can here.
	maxResidentWaves = 10240

	// stallPerWave is how many instructions each ready wave may run, with no group
	// finishing, before more groups are let in. A turn spent waiting counts as all.
	stallPerWave = 1 << 20
)

// Dispatch is one grid on its way through a core.
//
// Groups run one after another, which keeps their state in the CPU's cache.
// Whenever the resident ones seem to wait for something, as many again join them.
// If the first ones keep to themselves, the rest run in parallel.
type Dispatch struct {
	core       *Core
	queue      *Queue
	launch     Launch
	scratch    Scratch
	kernel     kernel
	groups     [3]uint32 // along each axis
	groupWaves int       // in a whole group

	pending       []groupRange // in order, and none empty
	resident      []*group
	residentWaves int
	ready         waveQueue
	stall         int
	err           error

	executed int    // instructions, while it ran in order
	ordered  bool   // it must not run in parallel any more
	units    []unit // while it runs in parallel

	counts Counts
}

// Start reads the kernel descriptor and returns a dispatch that has run nothing
// yet. It copies l and keeps q. The error is a *FaultError or a
// *DescriptorError. In steady state it does not allocate.
func (c *Core) Start(q *Queue, l *Launch) (*Dispatch, error) {
	d := c.dispatches.get()
	*d = Dispatch{core: c, queue: q, launch: *l, scratch: q.Scratch, pending: d.pending[:0], resident: d.resident, units: d.units}
	c.simds[0].spans.forget()
	err := d.readKernel()
	if err == nil {
		err = d.layOutGroups()
	}
	if err != nil {
		d.Release()
		return nil, err
	}
	return d, nil
}

func (d *Dispatch) layOutGroups() error {
	count := uint64(1)
	for axis, size := range d.launch.Group {
		d.groups[axis] = (d.launch.Grid[axis]-1)/uint32(size) + 1
		var overflow uint64
		overflow, count = bits.Mul64(count, uint64(d.groups[axis]))
		if overflow != 0 {
			count = math.MaxUint64 // which no run will reach
		}
	}
	_, shape := d.locate(0)
	d.pending, d.groupWaves, d.ordered = append(d.pending, groupRange{0, count}), d.wavesIn(shape), d.usesScratch() || d.core.simds[0].watching != nil
	if d.usesScratch() && d.groupWaves > int(d.scratch.Waves) {
		return &DescriptorError{d.launch.Descriptor, fmt.Sprintf("the queue has scratch for %d waves, fewer than one group", d.scratch.Waves)}
	}
	return nil
}

// Run executes about budget wave instructions, each of which takes tens of nanoseconds,
// or else one round of a dispatch that runs in parallel. Every resident wave gets its turn
// over successive calls. An error is a *FaultError, an *UnimplementedError or [ErrNoGWS],
// and ends the dispatch.
func (d *Dispatch) Run(budget int) (State, error) {
	d.core.simds[0].spans.forget()
	for d.err == nil {
		if len(d.resident) == 0 {
			if len(d.units) > 0 || d.split() {
				d.runRound()
				return Running, nil
			}
			if len(d.pending) == 0 {
				return Finished, nil
			}
			if !d.admit() { // other dispatches hold the scratch
				return Running, nil
			}
		}
		if d.ready.length == 0 {
			return Halted, nil
		}
		if budget <= 0 {
			return Running, nil
		}
		budget -= d.giveTurn(d.ready.pop(), min(budget, turn))
		if d.ready.length > 0 && d.stall >= stallPerWave*d.ready.length && !d.admitMore() {
			budget = 0
		}
	}
	return Halted, d.err
}

// Release gives the dispatch's waves and scratch slots back, whether or not it
// has finished. The dispatch must not be used afterwards.
func (d *Dispatch) Release() {
	d.join()
	for len(d.resident) > 0 {
		d.retire(d.resident[0])
	}
	d.queue, d.ready, d.launch.Watcher = nil, waveQueue{}, nil
	d.core.dispatches.put(d)
}

func (d *Dispatch) giveTurn(w *wave, limit int) (used int) {
	used = w.run(d.core.simds[0], limit)
	d.executed += used
	d.stall += used
	if w.stop == waiting {
		d.stall += stallPerWave
		d.ordered = true
	}
	w.group.endTurn(w)
	if w.group.live == 0 {
		d.retire(w.group)
	}
	return used
}

func (d *Dispatch) usesScratch() bool {
	return d.kernel.resources&wantsScratch != 0 && d.launch.PrivateBytes != 0
}

func (d *Dispatch) waveLimit() int { return cmp.Or(d.queue.ResidentWaves, maxResidentWaves) }

// admitMore doubles the resident groups if it can, and reports whether it added any.
func (d *Dispatch) admitMore() bool {
	d.stall = 0
	before := len(d.resident)
	for range before {
		if !d.admit() {
			break
		}
	}
	return len(d.resident) > before
}

// admit makes the next group resident, if there is one and it fits.
func (d *Dispatch) admit() bool {
	if len(d.pending) == 0 {
		return false
	}
	number := d.pending[0].next
	id, shape := d.locate(number)
	count := d.wavesIn(shape)
	if d.residentWaves+count > d.waveLimit() || d.usesScratch() && d.queue.slots.taken+count > int(d.scratch.Waves) {
		return false
	}
	d.pending[0].next++
	if d.pending[0].length() == 0 {
		d.pending = slices.Delete(d.pending, 0, 1)
	}
	g := d.newGroup(&d.ready)
	d.startGroup(g, id, shape)
	d.counts.Waves += uint64(count)
	if d.launch.Watcher != nil {
		g.watcher = d.launch.Watcher.StartGroup(number, count)
	}
	d.addResident(g)
	return true
}

func (d *Dispatch) addResident(g *group) {
	g.index = len(d.resident)
	d.resident, d.residentWaves = append(d.resident, g), d.residentWaves+g.slots
}

func (d *Dispatch) retire(g *group) {
	last := len(d.resident) - 1
	d.resident[g.index], d.resident[last].index = d.resident[last], g.index
	d.resident[last], d.resident = nil, d.resident[:last]
	d.residentWaves, d.stall = d.residentWaves-g.slots, 0
	if g.watcher != nil {
		g.watcher.End()
	}
	d.freeGroup(g)
}
