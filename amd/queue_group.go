package amd

import (
	"context"

	"github.com/rocgo/rocgo/roc/timeline"
)

// A QueueGroup is some host queues of a device that are waited for together. Idle queues cost
// nothing, however many there are.
type QueueGroup struct {
	device    *Device
	timelines timeline.Group
}

// NewQueueGroup returns an empty group that lasts as long as the context.
func (d *Device) NewQueueGroup() *QueueGroup {
	g := &QueueGroup{device: d}
	d.mu.Lock()
	defer d.mu.Unlock()
	groups := append(d.allGroups(), &g.timelines) // readers never look past their own length
	d.groups.Store(&groups)
	return g
}

// SetLeader orders a queue of another group with all of this one, as HIP's null stream is with
// blocking streams. It must come before any of them is used.
func (g *QueueGroup) SetLeader(q *HostQueue) { g.timelines.SetLeader(q.timeline) }

// Pending appends the last event of each queue that has unfinished work, or a failure that the
// group has not reported.
func (g *QueueGroup) Pending(events []Event) []Event { return g.timelines.Pending(events) }

// Finish waits for the group's queues and for own, which may be zero, as [timeline.FinishGroups] does.
func (g *QueueGroup) Finish(ctx context.Context, own Event) error {
	return g.device.checked(timeline.FinishGroups(ctx, own, &g.timelines))
}
