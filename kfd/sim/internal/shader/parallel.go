package shader

import (
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

// A large grid runs on all of the host's processors, and gives the same result on any number of them.
//
// Its groups are shared among a fixed number of units. In a round, each unit runs a fixed number
// of instructions. It reads memory as it was when the round began, and only notes its stores.
// When all have stopped, one goroutine makes the stores, unit by unit. So no unit can tell what
// another has done within a round, much as on hardware, whose first caches are not coherent.
//
// Whatever could tell, such as an atomic, a message, a fault or a wait, must happen in order. A
// wave that comes to such a thing stops before it, and the dispatch goes on without units.
const (
	maxUnits  = 32
	roundTime = 8192 // instructions of each unit

	// A grid is split if about this many instructions are left.
	worthSplitting = 4096
	// Rounds in which units do less than this, since they read their own stores, are not worth their cost.
	worthARound = 128
)

// A unit runs some groups of a dispatch, one after another.
type unit struct {
	groupRange
	group    *group
	ready    waveQueue
	accesses accessLog

	executed   int  // in this round
	needsOrder bool // one of its waves cannot go on in parallel

	_ cpu.CacheLinePad
}

func (u *unit) done() bool { return u.group.live == 0 && u.length() == 0 }

// inOrder is for an instruction that must not run in parallel. If it gives false, the wave has
// been stopped, and will run the instruction again in order.
func (w *wave) inOrder() bool {
	if u := w.simd.unit; u != nil {
		u.needsOrder, w.stop = true, repeating
		return false
	}
	w.dispatch.ordered = true
	return true
}

// ordered makes an operation, which may be nil, one that never runs in parallel.
func ordered(op operation) operation {
	if op == nil {
		return nil
	}
	return func(w *wave) {
		if w.inOrder() {
			op(w)
		}
	}
}

// split shares the groups that are left among units, if those so far suggest that this will pay.
func (d *Dispatch) split() bool {
	if d.ordered || len(d.pending) != 1 || d.pending[0].next == 0 {
		return false
	}
	left := d.pending[0]
	// Half of the GPU stays free, for groups that those of the units may turn out to wait for.
	count := min(left.length(), maxUnits, uint64(d.waveLimit()/d.groupWaves/2))
	if count < 2 || float64(d.executed)/float64(left.next)*float64(left.length()) < worthSplitting {
		return false
	}
	d.pending, d.units = d.pending[:0], slices.Grow(d.units, int(count))[:count]
	for i := range d.units {
		u, share := &d.units[i], left.length()/(count-uint64(i))
		*u = unit{groupRange: groupRange{left.next, left.next + share}, accesses: u.accesses}
		u.group = d.newGroup(&u.ready)
		left.next += share
	}
	return true
}

// join ends the units, and leaves their groups to be run in order.
func (d *Dispatch) join() {
	for i := range d.units {
		u := &d.units[i]
		if u.group.live == 0 {
			d.freeGroup(u.group)
		} else {
			u.group.ready = &d.ready
			d.addResident(u.group)
		}
		for u.ready.length > 0 {
			d.ready.push(u.ready.pop())
		}
		if u.length() > 0 {
			d.pending = append(d.pending, u.groupRange)
		}
		u.group = nil
		u.accesses.reset()
	}
	d.units, d.ordered = d.units[:0], true
}

func (d *Dispatch) runRound() {
	d.runUnits()
	s := d.core.simds[0]
	s.spans.forget()
	// All reads came before any store.
	for i := range d.units {
		d.units[i].accesses.reportReads(d.queue.Memory)
	}
	busy, executed, needsOrder := 0, 0, false
	for i := range d.units {
		u := &d.units[i]
		if err := u.accesses.commit(s, d); err != nil && d.err == nil {
			d.err = err
		}
		if !u.done() {
			busy++
		}
		executed, needsOrder = executed+u.executed, needsOrder || u.needsOrder
	}
	if busy < 2 || needsOrder || executed < busy*worthARound {
		d.join()
	}
}

// runUnits gives each unit its time, on whichever goroutine comes first.
func (d *Dispatch) runUnits() {
	c := d.core
	workers := min(runtime.GOMAXPROCS(0), len(d.units))
	for len(c.simds) < workers {
		c.simds = append(c.simds, newSIMD(c.target))
	}
	var taken [maxUnits]atomic.Bool
	var helpers sync.WaitGroup
	panics := make([]any, workers)
	work := func(worker int) {
		// The caller is told of memory that the program has unmapped, as if it had touched that itself.
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		s := c.simds[worker]
		defer func() { s.unit, panics[worker] = nil, recover() }()
		// Each starts with the same units in every round, whose state its processor's cache has.
		for n := range d.units {
			if i := (worker*len(d.units)/workers + n) % len(d.units); !taken[i].Swap(true) {
				d.runUnit(s, &d.units[i])
			}
		}
	}
	for worker := 1; worker < workers; worker++ {
		helpers.Go(func() { work(worker) })
	}
	work(0)
	helpers.Wait()
	for _, value := range panics {
		if value != nil {
			panic(value)
		}
	}
}

func (d *Dispatch) runUnit(s *simd, u *unit) {
	s.unit, u.executed = u, 0
	s.spans.forget()
	for u.executed < roundTime && !u.done() && !u.needsOrder && !u.accesses.awaitsCommit {
		if u.group.live == 0 {
			id, shape := d.locate(u.next)
			u.next++
			d.startGroup(u.group, id, shape)
		}
		w := u.ready.pop()
		u.executed += w.run(s, min(roundTime-u.executed, turn))
		u.group.endTurn(w)
		u.needsOrder = u.needsOrder || w.stop == waiting || w.stop == halted
	}
}
