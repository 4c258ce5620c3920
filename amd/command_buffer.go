package amd

import (
	"slices"
	"sync"

	"github.com/rocgo/rocgo/amd/internal/schedule"
	"github.com/rocgo/rocgo/roc"
)

// A BufferMode is how a [CommandBuffer] reaches the GPU. Both give the same results.
type BufferMode uint8

// The modes.
const (
	// AsPackets rings the doorbell once for each run of kernels, and is measured by the segment.
	AsPackets BufferMode = iota
	// AsCommands submits and measures command by command.
	AsCommands
)

// A Step is a node of a [CommandBuffer]. With no command and no anchor it only passes order on.
type Step struct {
	Device *Device
	// Command is from [Command.Record].
	Command *Command
	// Anchored gives the step an [Anchor] in each submission.
	Anchored bool
	// After has the indices of the steps that it waits for, which come before it.
	After []int
}

func (s Step) class() schedule.Class {
	switch {
	case s.Anchored:
		return schedule.Alone
	case s.Command == nil:
		return schedule.Nothing
	case s.Command.kind == kindLaunch:
		return schedule.Kernel
	}
	return schedule.Other
}

// A CommandBuffer is a graph of commands, for any devices of a context, that is laid out once and
// submitted many times. It keeps the ordinary memory of its commands, and uses it whenever they run.
//
// A submission that has to wait refers to the buffer and copies nothing. Submissions reach the GPU
// in order, so the buffer can keep a log of its changes, and each brings it up to its own version
// when its turn comes.
type CommandBuffer struct {
	devices  []*Device
	segments []segment // only the submission that has the turn uses their commands
	places   []place   // by step
	anchored []int     // steps, in the order of the segments
	last     Event     // of the latest submission, only for order

	mu      sync.Mutex
	log     []change // from the version applied on
	applied version
	frozen  version // the latest that a submission has
}

// A version counts a buffer's changes.
type version int

type change struct {
	step    int
	command *Command
}

// A place is where a step's command has gone.
type place struct {
	segment, index int32
	changedIn      version // the first that has its latest change
}

// NewCommandBuffer lays steps out so that independent ones overlap.
func NewCommandBuffer(steps []Step, mode BufferMode) *CommandBuffer {
	b := &CommandBuffer{places: make([]place, len(steps))}
	graph := make([]schedule.Step, len(steps))
	limits := schedule.Limits{Lanes: roc.MaxLanes}
	for i, s := range steps {
		graph[i] = schedule.Step{Class: s.class(), After: s.After}
		if graph[i].Class == schedule.Nothing {
			continue
		}
		if !slices.Contains(b.devices, s.Device) {
			b.devices = append(b.devices, s.Device)
			limits.Devices, limits.Rings = len(b.devices), s.Device.gpu.Rings()
		}
		graph[i].Device = slices.Index(b.devices, s.Device)
	}
	planned := schedule.Plan(graph, limits)
	b.segments = make([]segment, len(planned))
	for i, p := range planned {
		s := &b.segments[i]
		*s = segment{mode: mode, device: b.devices[p.Device], lane: p.Lane, waits: p.Waits, awaited: p.Awaited}
		if len(p.Steps) == 1 && steps[p.Steps[0].Step].Anchored {
			s.anchored, b.anchored = true, append(b.anchored, p.Steps[0].Step)
			continue
		}
		s.commands, s.dispatches, s.onHost = make([]*Command, len(p.Steps)), make([]roc.Dispatch, len(p.Steps)), make([]bool, len(p.Steps))
		for index, slot := range p.Steps {
			b.places[slot.Step] = place{segment: int32(i), index: int32(index)}
			s.dispatches[index].Beside = slot.Beside
			s.set(index, steps[slot.Step].Command)
		}
	}
	return b
}

// Last returns the event of the latest submission, which nobody may be enqueueing.
func (b *CommandBuffer) Last() Event { return b.last }

// Release frees what the buffer has on its devices. Its submissions must be complete, and it gets no more.
func (b *CommandBuffer) Release() {
	for i := range b.segments {
		b.segments[i].freeArgs(Event{})
	}
}

// Anchored returns the anchored steps, in the order of a submission's anchors.
func (b *CommandBuffer) Anchored() []int { return b.anchored }

// Replace gives a step that has a command another for the same device, in later submissions.
func (b *CommandBuffer) Replace(step int, c *Command) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := &b.places[step]
	if p.changedIn > b.frozen {
		b.log[p.changedIn-b.applied-1].command = c
		return
	}
	b.log = append(b.log, change{step, c})
	p.changedIn = b.applied + version(len(b.log))
}

// A Submission is one run of a [CommandBuffer], as that was at [CommandBuffer.Freeze].
type Submission struct {
	buffer  *CommandBuffer
	version version
	anchors []*Anchor
}

// Freeze returns a submission for [HostQueue.EnqueueBuffer]. The caller enqueues or drops each
// before it freezes the next.
func (b *CommandBuffer) Freeze(anchors []*Anchor) Submission {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.frozen = b.applied + version(len(b.log))
	return Submission{b, b.frozen, anchors}
}

// advance applies the changes up to a version.
func (b *CommandBuffer) advance(to version) {
	b.mu.Lock()
	defer b.mu.Unlock()
	due := b.log[:to-b.applied]
	for _, c := range due {
		p := &b.places[c.step]
		b.segments[p.segment].set(int(p.index), c.command)
	}
	clear(due)
	if len(due) == len(b.log) {
		b.log = b.log[:0] // which keeps its room
	} else {
		b.log = b.log[len(due):]
	}
	b.applied = to
}

// runsInPlace reports whether a queue needs no lane for the buffer.
func (b *CommandBuffer) runsInPlace(q *HostQueue) bool {
	return len(b.segments) == 0 || len(b.segments) == 1 && !b.segments[0].anchored && b.segments[0].device == q.device
}
