package timeline

import (
	"context"
	"slices"
)

// faultState is what a timeline needs for a fault of its own GPU or another, under its lock.
type faultState struct {
	halted   error // from Halt to Restart
	shutDown bool
	// working ends at the next Halt. It is nil until a wait needs it.
	working     context.Context
	stopWorking context.CancelFunc

	// dependents are commands of other timelines that wait in the hardware for ours.
	dependents        []dependent
	lastDependedOn    Tick
	pruneDependentsAt int
}

type dependent struct {
	on    Tick
	event Event
}

func (t *Timeline) addDependent(on Tick, e Event) {
	if len(t.dependents) >= t.pruneDependentsAt {
		t.dependents = slices.DeleteFunc(t.dependents, func(d dependent) bool { return d.on <= t.completedTick() })
		t.pruneDependentsAt = 2*len(t.dependents) + 16
	}
	t.dependents = append(t.dependents, dependent{on, e})
	t.lastDependedOn = max(t.lastDependedOn, on)
}

func (t *Timeline) forgetDependents(completed Tick) {
	if len(t.dependents) > 0 && completed >= t.lastDependedOn {
		clear(t.dependents)
		t.dependents = t.dependents[:0]
	}
}

// takeDependents appends those of the commands from a tick on.
func (t *Timeline) takeDependents(events []Event, from Tick) []Event {
	t.dependents = slices.DeleteFunc(t.dependents, func(d dependent) bool {
		if d.on >= from {
			events = append(events, d.event)
		}
		return d.on >= from
	})
	return events
}

func (t *Timeline) whileWorking() context.Context {
	if t.working == nil {
		t.working, t.stopWorking = context.WithCancel(context.Background())
	}
	return t.working
}

// faultOf returns the fault that has stopped a command, unless that is complete.
func (t *Timeline) faultOf(e Event) error {
	if e.SeenComplete() {
		return nil
	}
	if f := e.epoch.failure.Load(); f != nil && f.fault && f.from <= e.tick {
		return f.err
	}
	return t.halted
}

// Halt fails the unfinished commands of all timelines of a GPU, and all commands that depend
// on them. The GPU's queues must be gone, and its unfired signals must fire only afterwards.
func Halt(timelines []*Timeline, fault error) {
	var failed []Event
	for _, t := range timelines {
		failed = t.halt(fault, failed)
	}
	for len(failed) > 0 {
		last := len(failed) - 1
		e, t := failed[last], failed[last].Timeline()
		failed = failed[:last]
		t.mu.Lock()
		if !e.SeenComplete() {
			t.fail(e, fault)
			failed = t.takeDependents(failed, e.tick)
		}
		t.mu.Unlock()
	}
}

// halt appends the commands that depend on those that it fails.
func (t *Timeline) halt(fault error, failed []Event) []Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.retire()
	t.halted = fault
	if t.working != nil {
		t.stopWorking()
		t.working = nil
	}
	if from := t.completedTick() + 1; from <= t.lastTick() {
		t.failFrom(failure{from: from, err: fault, fault: true})
		failed = t.takeDependents(failed, from)
		if t.reported == t.lastTick() {
			t.answerFor(t.Last()) // a caller has been quicker
		}
	}
	t.dropPackets()
	t.hardware.Detach()
	t.retire()
	return failed
}

// dropPackets keeps only the waits, which the host looks at from now on. Work on other GPUs
// goes on, and must end before memory that was freed behind those waits is reused.
func (t *Timeline) dropPackets() {
	for t.fences.len() > 0 {
		t.fences.pop().signal.Release()
	}
	for t.marks.len() > 0 {
		t.marks.pop().signal.Release()
	}
	var waits fifo[wait]
	for _, w := range slices.Concat(t.placed.items(), t.waits.items()) {
		if w.tick == 0 || t.shutDown {
			w.signal.Release()
		} else {
			waits.push(w)
		}
	}
	t.inFlight = inFlight{waits: waits}
}

// Restart undoes [Halt] once the GPU works again. Failed commands stay so, and the timeline
// still reports them, but its group does not.
func (t *Timeline) Restart() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.halted = nil
	t.groupReported.Store(t.enqueued.Load())
}

// ShutDown makes a timeline let go of every signal for good, once all GPUs are halted and
// before the signals' memory goes.
func (t *Timeline) ShutDown() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.shutDown = true
	t.dropPackets()
	t.retire()
}
