package shader

import "slices"

const ldsGranule = 512

// group is a resident workgroup.
type group struct {
	waves    []*wave // enough for a whole group; one that the grid's end cuts short uses the first
	lds      []byte
	ready    *waveQueue   // where its waves wait for a turn
	live     int          // waves that have not ended
	arrived  int          // of those, how many have signalled the current barrier
	barriers uint64       // how many have completed
	slots    int          // how many waves it has on the GPU
	index    int          // in Dispatch.resident
	watcher  GroupWatcher // may be nil
}

// A groupRange is some groups that have not started. Groups are numbered along x, then y, then z.
type groupRange struct{ next, end uint64 }

func (r groupRange) length() uint64 { return r.end - r.next }

// locate returns a group's id, and its size, which the grid's end may cut short.
func (d *Dispatch) locate(number uint64) (id, shape [3]uint32) {
	for axis, size := range d.launch.Group {
		if number != 0 {
			number, id[axis] = number/uint64(d.groups[axis]), uint32(number%uint64(d.groups[axis]))
		}
		shape[axis] = min(uint32(size), d.launch.Grid[axis]-id[axis]*uint32(size))
	}
	return id, shape
}

func (d *Dispatch) wavesIn(shape [3]uint32) int {
	return (int(shape[0]*shape[1]*shape[2]) + d.kernel.width - 1) / d.kernel.width
}

// newGroup returns one that can be started any number of times.
func (d *Dispatch) newGroup(ready *waveQueue) *group {
	g := d.core.groups.get()
	ldsBytes := (int(d.launch.LDSBytes) + ldsGranule - 1) &^ (ldsGranule - 1)
	*g = group{waves: g.waves[:0], lds: slices.Grow(g.lds[:0], ldsBytes)[:ldsBytes], ready: ready}
	for range d.groupWaves {
		w := d.core.waves.get()
		w.target, w.dispatch, w.group, w.stop, w.scratchSlot = d.core.target, d, g, ended, -1
		g.waves = append(g.waves, w)
	}
	return g
}

func (d *Dispatch) freeGroup(g *group) {
	for _, w := range g.waves {
		if w.scratchSlot >= 0 {
			d.queue.slots.give(w.scratchSlot)
		}
		d.core.waves.put(w)
	}
	clear(g.waves)
	g.watcher = nil
	d.core.groups.put(g)
}

// startGroup makes the waves of a group ready.
func (d *Dispatch) startGroup(g *group, id, shape [3]uint32) {
	g.slots, g.arrived, g.barriers = d.wavesIn(shape), 0, 0
	g.live = g.slots
	for i, w := range g.waves[:g.slots] {
		if d.usesScratch() {
			w.scratchSlot = d.queue.slots.take()
		}
		w.start(i, g.slots, id)
		w.number(i*w.width, shape)
		g.ready.push(w)
	}
}

// endTurn deals with a wave that has stopped.
func (g *group) endTurn(w *wave) {
	switch w.stop {
	case running, yielding, waiting:
		g.ready.push(w)
	case ended:
		if w.barrier > g.barriers {
			g.arrived--
		}
		g.live--
		g.completeBarrier()
	}
}

// signalBarrier counts the wave as having reached its group's barrier.
func signalBarrier(w *wave) {
	if g := w.group; w.barrier <= g.barriers {
		w.barrier = g.barriers + 1
		g.arrived++
		if g.watcher != nil {
			g.watcher.Arrive(w.index, w.simd.watching.instruction.pc)
		}
		g.completeBarrier()
	}
}

// awaitBarrier stops the wave until the barrier that it signalled is complete.
func awaitBarrier(w *wave) {
	if w.barrier > w.group.barriers {
		w.stop = atBarrier
	}
}

// completeBarrier lets a group go on if all its live waves have arrived.
func (g *group) completeBarrier() {
	if g.arrived < g.live {
		return
	}
	if g.watcher != nil && g.arrived > 0 {
		g.watcher.Pass()
	}
	g.arrived, g.barriers = 0, g.barriers+1
	for _, w := range g.waves {
		if w.stop == atBarrier {
			w.stop = running
			g.ready.push(w)
		}
	}
}

// waveQueue is first in, first out.
type waveQueue struct {
	head, tail *wave
	length     int
}

func (q *waveQueue) push(w *wave) {
	if q.length == 0 {
		q.head = w
	} else {
		q.tail.nextReady = w
	}
	q.tail = w
	q.length++
}

func (q *waveQueue) pop() *wave {
	w := q.head
	q.head, w.nextReady = w.nextReady, nil
	q.length--
	return w
}
