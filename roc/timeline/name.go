package timeline

import (
	"strconv"
	"sync/atomic"
)

// progress is the part of a timeline that a [Ref] keeps alive.
type progress struct {
	id        uint64
	label     atomic.Pointer[string]
	completed atomic.Uint64
	served    *progress // unless nil, the timeline whose name this one has
}

// A Name tells people which timeline is meant.
type Name struct {
	ID    uint64 // 0 for one of the runtime's own
	Label string // may be empty
}

// String returns a text such as `stream 3` or `stream "decode"`.
func (n Name) String() string {
	switch {
	case n.Label != "":
		return "stream " + strconv.Quote(n.Label)
	case n.ID == 0:
		return "the runtime's own stream"
	}
	return "stream " + strconv.FormatUint(n.ID, 10)
}

func (p *progress) name() Name {
	if p.served != nil {
		return p.served.name()
	}
	if label := p.label.Load(); label != nil {
		return Name{p.id, *label}
	}
	return Name{ID: p.id}
}

// Name returns the timeline's number and label.
func (t *Timeline) Name() Name { return t.progress.name() }

// SetLabel changes the timeline's label.
func (t *Timeline) SetLabel(label string) { t.progress.label.Store(&label) }

// A Ref names a command without keeping its timeline alive.
type Ref struct {
	progress *progress
	tick     Tick
}

// Ref returns one for the command that has the turn, and is for that command.
func (t *Timeline) Ref() Ref { return Ref{t.progress, t.turn.event.tick} }

// SeenComplete is like [Event.SeenComplete]. The zero Ref is complete.
func (r Ref) SeenComplete() bool {
	return r.progress == nil || Tick(r.progress.completed.Load()) >= r.tick
}

// Name returns that of the command's timeline.
func (r Ref) Name() Name { return r.progress.name() }

// IsCopying reports whether the oldest packet in flight is on a copy engine.
func (t *Timeline) IsCopying() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.retire()
	return t.fences.len() > 0 && t.fences.first().engine != Compute
}
