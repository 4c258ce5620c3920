package timeline

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
)

// maxClosedFailures is how many closed timelines a group keeps for the sake of their failures.
const maxClosedFailures = 16

// A Group is timelines that are waited for together. It tracks only those with work or a
// failure to report, so idle ones cost nothing however many there are. The zero value is empty.
type Group struct {
	leader              *Timeline // may be nil
	hasBusy, hasChanged atomic.Bool

	mu      sync.Mutex
	busy    memberList
	changed memberList  // those with commands that the leader does not wait for yet
	closed  []*Timeline // kept for their failures, oldest first
}

// membership is a timeline's place in groups.
type membership struct {
	led       *Group      // the one that it leads, or nil
	isBusy    bool        // under the timeline's lock
	isChanged atomic.Bool // set under the group's lock

	busyPlace, changedPlace int // in the group's lists, from 1, under the group's lock
}

// A memberList adds and removes in constant time.
type memberList []member

type member struct {
	timeline *Timeline
	place    *int
}

func (l *memberList) add(t *Timeline, place *int) {
	if *place == 0 {
		*l = append(*l, member{t, place})
		*place = len(*l)
	}
}

func (l *memberList) remove(place *int) {
	if *place == 0 {
		return
	}
	list, last := *l, len(*l)-1
	list[*place-1] = list[last]
	*list[last].place = *place
	list[last], *l, *place = member{}, list[:last], 0
}

// SetLeader orders a timeline of another group with all of this one, as HIP's null stream is
// with blocking streams: its commands wait for their earlier ones, and theirs for its. It must
// come before any of them is used.
func (g *Group) SetLeader(t *Timeline) { g.leader, t.led = t, g }

func (t *Timeline) isAnnounced() bool {
	return t.group == nil || t.isBusy && (t.group.leader == nil || t.isChanged.Load())
}

// announce tells the group of a new command.
func (t *Timeline) announce() {
	g := t.group
	g.mu.Lock()
	defer g.mu.Unlock()
	t.isBusy = true
	g.busy.add(t, &t.busyPlace)
	g.hasBusy.Store(true)
	if g.leader != nil {
		g.markChanged(t)
	}
}

func (g *Group) markChanged(t *Timeline) {
	g.changed.add(t, &t.changedPlace)
	t.isChanged.Store(true)
	g.hasChanged.Store(true)
}

func (g *Group) markAllChanged() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, m := range g.busy {
		g.markChanged(m.timeline)
	}
}

// takeChanged appends what the leader's next command must wait for, under the leader's lock.
func (g *Group) takeChanged(needed []Event) []Event {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, m := range g.changed {
		// Either this sees a new command, or its announce sees the flag cleared.
		m.timeline.isChanged.Store(false)
		*m.place = 0
		needed = g.leader.appendNeeded(needed, m.timeline.lastForGroup())
	}
	clear(g.changed)
	g.changed = g.changed[:0]
	g.hasChanged.Store(false)
	return needed
}

// lastForGroup is like Last, without a failure that the group has answered for.
func (t *Timeline) lastForGroup() Event {
	e := t.Last()
	if Tick(t.groupReported.Load()) >= e.tick {
		return e.OrderOnly()
	}
	return e
}

// orderMayAdd is false if the group's order gives the next command nothing to wait for.
func (t *Timeline) orderMayAdd() bool {
	if t.led != nil {
		return t.led.hasChanged.Load()
	}
	if t.group == nil || t.group.leader == nil {
		return false
	}
	leader := t.group.leader
	return leader.lastTick() != leader.completedTick() || leader.epoch.Load().failure.Load() != nil || leader.isUnawaited()
}

func (t *Timeline) leaderEvent() Event {
	if t.group == nil || t.group.leader == nil {
		return Event{}
	}
	return t.group.leader.lastForGroup()
}

// Predecessors appends the events that the group's order makes the next command wait for.
func (t *Timeline) Predecessors(events []Event) []Event {
	if t.led != nil {
		return t.led.Pending(events)
	}
	if e := t.leaderEvent(); !e.IsZero() {
		return append(events, e)
	}
	return events
}

// MayBeBusy is false if [Group.Pending] has nothing.
func (g *Group) MayBeBusy() bool { return g.hasBusy.Load() }

// Pending appends the last event of each timeline that has unfinished work, or a failure
// that the group has not reported.
func (g *Group) Pending(events []Event) []Event {
	if !g.MayBeBusy() {
		return events
	}
	start := len(events)
	g.mu.Lock()
	for _, m := range g.busy {
		events = append(events, m.timeline.lastForGroup())
	}
	g.mu.Unlock()
	pending := slices.DeleteFunc(events[start:], func(e Event) bool { return e.Timeline().leaveIfIdle() })
	return events[:start+len(pending)]
}

func (t *Timeline) hasNewsForGroup() bool {
	return t.unreported(t.lastForGroup(), Tick(t.groupReported.Load())) != nil
}

func (t *Timeline) leaveIfIdle() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.retire()
	if t.completedTick() < t.lastTick() || t.hasNewsForGroup() || t.isUnawaited() {
		return false
	}
	g := t.group
	g.mu.Lock()
	defer g.mu.Unlock()
	t.isBusy = false
	g.remove(t)
	return true
}

func (g *Group) remove(t *Timeline) {
	g.busy.remove(&t.busyPlace)
	g.changed.remove(&t.changedPlace)
	t.isChanged.Store(false)
	g.hasBusy.Store(len(g.busy) > 0)
}

// leaveGroup is for a closed timeline whose commands are complete.
func (t *Timeline) leaveGroup() {
	if t.group == nil || t.leaveIfIdle() {
		return
	}
	g := t.group
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = append(g.closed, t)
	if len(g.closed) > maxClosedFailures {
		g.closed[0].Last().trackAwaited() // nobody can any more
		g.remove(g.closed[0])
		g.closed = slices.Delete(g.closed, 0, 1)
	}
}

// Closed returns the closed timelines that the group keeps for their failures.
func (g *Group) Closed() []*Timeline {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.closed)
}

// family returns the group whose order the timeline is part of, or nil.
func (t *Timeline) family() *Group {
	if t.group != nil && t.group.leader != nil {
		return t.group
	}
	return t.led
}

// resume lets the leader and the members start afresh if err is what they have failed with.
// Otherwise they would hand a failure back and forth for ever. Each still reports it.
func (g *Group) resume(err error) {
	if g == nil {
		return
	}
	g.leader.mu.Lock()
	halted := g.leader.halted != nil
	g.leader.mu.Unlock()
	if halted {
		return // Restart sees to it
	}
	for _, e := range g.Pending([]Event{g.leader.Last()}) {
		t := e.Timeline()
		t.mu.Lock()
		if failure := t.Last().Err(); failure != nil && errors.Is(err, failure) {
			t.resume()
		}
		t.mu.Unlock()
	}
}

// AwaitAll calls await for events of different timelines, until it fails.
func AwaitAll(ctx context.Context, events []Event, await func(Event, context.Context) error) error {
	// Asking places each fence, so that they complete side by side.
	for _, e := range events[min(1, len(events)):] {
		_, _ = e.Status()
	}
	for _, e := range events {
		if err := await(e, ctx); err != nil {
			return err
		}
		e.trackAwaited()
	}
	return nil
}

// FinishGroups is like [Event.Finish] for own, which may be zero, and for the last commands of
// some groups. It returns their failures that nobody has reported. Those timelines start afresh,
// and each still reports its failure when it is asked itself.
func FinishGroups(ctx context.Context, own Event, groups ...*Group) (err error) {
	var space [8]Event
	events := append(space[:0], own)
	for _, g := range groups {
		events = g.Pending(events)
	}
	if err := AwaitAll(ctx, events, Event.AwaitGPU); err != nil {
		return err
	}
	for _, e := range events[1:] {
		err = joinDistinct(err, e.reportForGroup())
	}
	return joinDistinct(own.Report(), err)
}

func (e Event) reportForGroup() error {
	t := e.Timeline()
	t.mu.Lock()
	defer t.mu.Unlock()
	err := t.unreported(e, Tick(t.groupReported.Load()))
	if err != nil {
		t.answerFor(e)
	}
	return err
}
