package timeline

import (
	"slices"
	"sort"
)

// maxPlacedWaits bounds the signals that a timeline holds without being able to tell when
// to let them go.
const maxPlacedWaits = 32

// retireEvery is how many fences may be added with no look at the oldest.
const retireEvery = 16

// A fence is a signal that fires after all the work before it. Kernels get one only when
// somebody asks. Every transfer has one.
type fence struct {
	signal   Signal
	from     Tick // the first command that is not complete before it fires
	engine   Engine
	waits    int // how many of the placed waits it retires
	recorder Recorder
	// stale says that the work before it has written behind the GPU's caches, with no acquire since.
	stale bool
}

// A wait is a signal that a command, and so each later one, must wait for.
type wait struct {
	signal Signal
	tick   Tick // 0 for the timeline's own fence on another engine
	stale  bool // as in a fence
}

// inFlight is the work that has been submitted and is not known to be complete.
type inFlight struct {
	fences   fifo[fence]
	unfenced Tick // the first command with packets after the last fence, or 0

	// waits are for the next packet. Once a packet names them they move to placed, until a
	// later fence shows that it has retired.
	waits, placed fifo[wait]
	newlyPlaced   int // since the last fence

	marks  fifo[lightMark]
	passed Tick // of the last of those that has fired

	packetWaits [MaxWaits]Signal
}

// maxWaitsTaken leaves one place in a packet for the timeline's own fence.
const maxWaitsTaken = MaxWaits - 1

// Before returns the signals that the next packet on an engine must wait for. It is for the
// command that has the turn, which then adds the packet and calls [Timeline.AddKernel] or
// [Timeline.AddTransfer]. It may add barriers, and give [ErrBusy].
func (t *Timeline) Before(engine Engine) ([]Signal, error) {
	if engine == Compute && t.unfenced != 0 && t.waits.len() == 0 {
		return nil, nil
	}
	return t.prepare(engine)
}

func (t *Timeline) prepare(engine Engine) ([]Signal, error) {
	tick := t.turn.event.tick
	// What kernels wrote may still sit in the L2, which not every copy engine sees.
	for t.waits.len() > maxWaitsTaken || t.unfenced != 0 && (engine != Compute || t.newlyPlaced >= maxPlacedWaits) {
		if err := t.barrier(tick, nil, false); err != nil {
			return nil, err
		}
	}
	// A look at a signal takes a cache miss. On one compute queue it could only free some, which can wait.
	if engine != Compute || t.otherEngine(engine) != nil || t.waits.len() > 0 || t.fences.len()%retireEvery == retireEvery-1 {
		t.retire()
	}
	return t.waitsFor(engine, tick), nil
}

// AddKernel notes packets on the compute engine, for the command that has the turn.
func (t *Timeline) AddKernel() {
	if t.unfenced == 0 || t.waits.len() > 0 {
		tick := t.turn.event.tick
		if t.followsStale(tick) {
			t.hardware.MarkStale()
		}
		t.unfenced = t.place(Compute, tick)
	}
}

// AddTransfer notes a packet on a copy engine, for the command that has the turn. It takes
// over a reference to the packet's signal. stale says that it writes memory which a GPU caches.
func (t *Timeline) AddTransfer(engine Engine, done Signal, stale bool) {
	tick := t.turn.event.tick
	t.addFence(fence{signal: done, engine: engine, stale: stale || t.followsStale(tick)}, tick)
}

// followsStale reports whether the next packet comes after writes behind the GPU's caches.
func (t *Timeline) followsStale(tick Tick) bool {
	if t.unfenced == 0 && t.fences.len() > 0 && t.fences.last().stale {
		return true
	}
	pending := t.pendingWaits(tick)
	return slices.ContainsFunc(pending[:min(len(pending), maxWaitsTaken)], func(w wait) bool { return w.stale })
}

// IsIdle reports, to the command that has the turn, whether all before it is complete.
func (t *Timeline) IsIdle() bool {
	t.retire()
	return t.unfenced == 0 && t.fences.len() == 0 && t.waits.len() == 0
}

// AfterKernel reports, to the command that has the turn, whether the last packet has no fence.
func (t *Timeline) AfterKernel() bool { return t.unfenced != 0 }

// Mark makes the kernels so far end in a fence, so that a wait for them does not also wait
// for later ones. Unless recorder is nil, there is a new fence in any case, after all waits.
// It is for the command that has the turn, and may give [ErrBusy].
func (t *Timeline) Mark(recorder Recorder) error {
	if recorder == nil && t.unfenced == 0 {
		return nil
	}
	if _, err := t.prepare(Compute); err != nil {
		return err
	}
	return t.barrier(t.turn.event.tick, recorder, false)
}

// LastFence returns a reference to the signal of the last fence, or nil if that has retired.
// It is for the command that has the turn.
func (t *Timeline) LastFence() Signal {
	if t.fences.len() == 0 {
		return nil
	}
	signal := t.fences.last().signal
	signal.Retain()
	return signal
}

// pendingWaits returns the waits of commands up to tick.
func (t *Timeline) pendingWaits(tick Tick) []wait {
	all := t.waits.items()
	if len(all) == 0 {
		return nil
	}
	return all[:sort.Search(len(all), func(i int) bool { return all[i].tick > tick })]
}

// otherEngine returns the last fence, if a packet on an engine would not follow it by itself.
func (t *Timeline) otherEngine(engine Engine) Signal {
	if t.unfenced != 0 || t.fences.len() == 0 || t.fences.last().engine == engine {
		return nil
	}
	return t.fences.last().signal
}

// waitsFor returns what fits in the next packet, of the waits of commands up to tick.
func (t *Timeline) waitsFor(engine Engine, tick Tick) []Signal {
	signals := t.packetWaits[:0]
	if own := t.otherEngine(engine); own != nil {
		signals = append(signals, own)
	}
	pending := t.pendingWaits(tick)
	for _, w := range pending[:min(len(pending), maxWaitsTaken)] {
		signals = append(signals, w.signal)
	}
	return signals
}

// place notes that a packet names what waitsFor has returned. It returns the first command
// that is not complete before that packet is.
func (t *Timeline) place(engine Engine, tick Tick) (from Tick) {
	from = tick
	if t.unfenced != 0 {
		from = t.unfenced
	}
	before := t.placed.len()
	if own := t.otherEngine(engine); own != nil {
		own.Retain()
		t.placed.push(wait{signal: own})
	}
	for range min(len(t.pendingWaits(tick)), maxWaitsTaken) {
		w := t.waits.pop()
		from = min(from, w.tick)
		t.placed.push(w)
	}
	t.newlyPlaced += t.placed.len() - before
	return from
}

func (t *Timeline) addFence(f fence, tick Tick) {
	f.from = t.place(f.engine, tick)
	f.waits = t.newlyPlaced
	t.fences.push(f)
	t.unfenced, t.newlyPlaced = 0, 0
}

// barrier adds a fence after all packets, and after the next few waits of commands up to tick.
func (t *Timeline) barrier(tick Tick, recorder Recorder, urgent bool) error {
	// What kernels have read goes too, since whoever learns of their end may overwrite it unseen,
	// as another process or a network card can.
	fences := Fences{Acquire: t.unfenced != 0 || t.followsStale(tick), Release: t.unfenced != 0}
	done, err := t.hardware.Barrier(t.waitsFor(Compute, tick), fences, urgent)
	if err == nil {
		t.addFence(fence{signal: done, engine: Compute, recorder: recorder}, tick)
	}
	return err
}

// requestFence gives the kernels of commands up to tick a fence. It may give [ErrBusy].
func (t *Timeline) requestFence(tick Tick) error {
	if t.unfenced == 0 || t.unfenced > tick {
		return nil
	}
	return t.barrier(tick, nil, true)
}

// fenceFor returns the last fence that commands up to tick need, or nil.
func (t *Timeline) fenceFor(tick Tick) *fence {
	fences := t.fences.items()
	needed := sort.Search(len(fences), func(i int) bool { return fences[i].from > tick })
	if needed == 0 {
		return nil
	}
	return &fences[needed-1]
}

// retire drops the signals that have fired, and moves completed on.
func (t *Timeline) retire() {
	for t.waits.len() > 0 && t.waits.first().signal.Fired() {
		w := t.waits.pop()
		t.hardware.SawComplete(w.stale)
		w.signal.Release()
	}
	for t.fences.len() > 0 && t.fences.first().signal.Fired() {
		f := t.fences.pop()
		for range f.waits {
			t.placed.pop().signal.Release()
		}
		if f.recorder != nil {
			f.recorder.Record(f.signal)
		}
		// A later fence that has fired too speaks for this one.
		if t.fences.len() == 0 || !t.fences.first().signal.Fired() {
			t.hardware.SawComplete(f.stale)
		}
		f.signal.Release()
	}
	t.retireMarks() // after the fences, so that none is left before one that has retired
	unfinished := t.submitted + 1
	if t.unfenced != 0 {
		unfinished = min(unfinished, t.unfenced)
	}
	if t.fences.len() > 0 {
		unfinished = min(unfinished, t.fences.first().from)
	}
	if t.waits.len() > 0 {
		unfinished = min(unfinished, t.waits.first().tick)
	}
	if completed := unfinished - 1; completed > t.completedTick() {
		t.progress.completed.Store(uint64(completed))
		t.ringAlarms(completed)
		t.forgetDependents(completed)
	}
}

// TryRetire lets go of the signals that have fired, unless the timeline is locked.
func (t *Timeline) TryRetire() {
	if t.mu.TryLock() {
		t.retire()
		t.mu.Unlock()
	}
}
