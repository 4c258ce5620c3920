package timeline

import (
	"context"
	"slices"
)

// A lightMark is a signal after kernels whose stores are not released. It only takes the time,
// so the commands before it are not complete when it fires.
type lightMark struct {
	signal   Signal
	tick     Tick
	recorder Recorder
}

// MarkLightly is [Timeline.Mark] with no release. [Event.Passed] and [Event.AwaitPassing] know of
// such a mark. Any other wait for its command needs a fence, and so may wait for later commands too.
func (t *Timeline) MarkLightly(recorder Recorder) error {
	if t.unfenced == 0 || t.waits.len() > 0 {
		return t.Mark(recorder)
	}
	t.retire()
	done, err := t.hardware.Barrier(nil, Fences{}, false)
	if err == nil {
		t.marks.push(lightMark{done, t.turn.event.tick, recorder})
	}
	return err
}

func (t *Timeline) retireMarks() {
	for t.marks.len() > 0 && t.marks.first().signal.Fired() {
		m := t.marks.pop()
		m.recorder.Record(m.signal)
		m.signal.Release()
		t.passed = m.tick
	}
}

// lightMarkOf reports whether a command's light mark has fired, or else returns a reference to its signal, if it has one.
func (t *Timeline) lightMarkOf(e Event) (passed bool, pending Signal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.retire()
	if e.Err() != nil || t.faultOf(e) != nil {
		return false, nil
	}
	marks := t.marks.items()
	if i, found := slices.BinarySearchFunc(marks, e.tick, func(m lightMark, tick Tick) int { return int(m.tick - tick) }); found {
		marks[i].signal.Retain()
		return false, marks[i].signal
	}
	return t.passed >= e.tick, nil
}

// Passed is [Event.Query] for a command that may have a light mark.
func (e Event) Passed() (bool, error) {
	if !e.SeenComplete() {
		passed, pending := e.Timeline().lightMarkOf(e)
		if pending != nil {
			pending.Release()
		}
		if passed || pending != nil {
			return passed, nil
		}
	}
	status, err := e.Query()
	return err == nil && status == Complete, err
}

// AwaitPassing is [Event.Await] for a command that may have a light mark.
func (e Event) AwaitPassing(ctx context.Context) error {
	for !e.SeenComplete() {
		passed, pending := e.Timeline().lightMarkOf(e)
		if passed {
			e.trackAwaited()
			return nil
		}
		if pending == nil || !(obstacle{fence: pending}).wait(ctx) {
			break
		}
	}
	return e.Await(ctx)
}
