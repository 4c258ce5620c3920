package timeline

import (
	"errors"
	"sync/atomic"
	"testing"
)

// family is a leader and its group, on a GPU that never runs.
type family struct {
	gpu            fakeGPU
	members, other Group
	leader         *Timeline
}

func newFamily() *family {
	f := &family{gpu: fakeGPU{signals: new(atomic.Int64)}}
	f.leader = f.add(&f.other)
	f.members.SetLeader(f.leader)
	return f
}

func (f *family) add(g *Group) *Timeline {
	t := New(Config{Hardware: &f.gpu, Group: g})
	f.gpu.timelines = append(f.gpu.timelines, t)
	return t
}

func hold(t *testing.T, on *Timeline, work func() error) Event {
	e, _, err := on.Begin(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	on.Hold(e, workFunc(work))
	return e
}

func wantErr(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s gave %v, want %v", what, got, want)
	}
}

func succeed() error { return nil }

func TestLeaderWaitsOnlyForWhatHasChanged(t *testing.T) {
	f, release := newFamily(), make(chan struct{})
	defer close(release)
	var last *Timeline
	for range 100 {
		last = f.add(&f.members)
		on := last
		hold(t, on, func() error { return on.Unlocked(func() error { <-release; return nil }) })
	}
	hold(t, f.leader, succeed)
	hold(t, last, succeed)
	for _, want := range []int{1, 0} {
		e := hold(t, f.leader, succeed)
		f.leader.mu.Lock()
		if got := len(f.leader.heldAt(e.tick).after); got != want || len(f.members.changed) > 0 {
			t.Errorf("the leader waits for %d events, want %d", got, want)
		}
		f.leader.mu.Unlock()
	}
}

func TestFamilyDoesNotHandAFailureBackAndForth(t *testing.T) {
	f, ctx := newFamily(), t.Context()
	member := f.add(&f.members)
	hold(t, member, func() error { return errBroken })
	wantErr(t, "the leader's command", hold(t, f.leader, succeed).Await(ctx), errBroken)
	wantErr(t, "the member", member.Last().Finish(ctx), errBroken)
	wantErr(t, "the member's next command", hold(t, member, succeed).Finish(ctx), nil)
	wantErr(t, "the leader", f.leader.Last().Finish(ctx), errBroken)
	wantErr(t, "the leader's next command", hold(t, f.leader, succeed).Finish(ctx), nil)
}

func TestClosedTimelinesLeaveOnlyAFewFailures(t *testing.T) {
	f, ctx := newFamily(), t.Context()
	for range 10 * maxClosedFailures {
		member := f.add(&f.other)
		wantErr(t, "the command", hold(t, member, func() error { return errBroken }).Await(ctx), errBroken)
		wantErr(t, "Close", member.Close(func() {}), nil)
	}
	if kept := len(f.other.Pending(nil)); kept != maxClosedFailures {
		t.Errorf("the group keeps %d timelines", kept)
	}
	wantErr(t, "the group", FinishGroups(ctx, Event{}, &f.other), errBroken)
	wantErr(t, "the group again", FinishGroups(ctx, Event{}, &f.other), nil)
}

func TestRestart(t *testing.T) {
	f, ctx, fault := newFamily(), t.Context(), errors.New("a fault")
	member := f.add(&f.members)
	if _, err := member.Acquire(ctx); err != nil {
		t.Fatal(err)
	}
	wantErr(t, "the launch", f.gpu.submit(member, Compute, nil), nil)
	member.End()
	lost := member.Last()
	f.gpu.faultAndReset(fault)
	wantErr(t, "the groups", FinishGroups(ctx, Event{}, &f.members, &f.other), nil)
	wantErr(t, "the leader", hold(t, f.leader, succeed).Finish(ctx), nil)
	wantErr(t, "the member", hold(t, member, succeed).Finish(ctx), fault)
	wantErr(t, "the member again", hold(t, member, succeed).Finish(ctx), nil)
	wantErr(t, "the lost command", lost.Await(ctx), fault)
}
