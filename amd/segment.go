package amd

import (
	"context"

	"github.com/rocgo/rocgo/roc"
)

// A segment is the commands of a [CommandBuffer] that one queue runs in order, with no wait between them.
type segment struct {
	mode     BufferMode
	device   *Device
	lane     int
	waits    []int // earlier segments
	awaited  bool
	anchored bool // it has an anchor in place of commands

	commands   []*Command
	dispatches []roc.Dispatch // the ready-made packet of each launch, at the launch's index
	onHost     []bool
	// Of the commands, these are no launch, and these need the host.
	others, hostCommands int

	// args has the launches' arguments as they were when it was made, or is nil. One that has
	// been replaced since is loose, and is copied each time as a single launch's would be.
	args          *roc.Buffer
	loose, copies int  // the second counts the copies of loose ones
	changed       bool // since the last submission
	isStored      bool // if only in vain
}

// storeArgs runs before each submission. It makes args again once the graph has come to rest,
// and copying the loose ones has cost as much as that does.
func (s *segment) storeArgs(submission Event) {
	s.copies += s.loose
	isDue := !s.isStored || !s.changed && s.loose > 0 && s.copies >= len(s.dispatches)
	s.changed = false
	if isDue {
		s.freeArgs(submission)
		s.args, s.isStored = s.device.gpu.StoreLaunches(s.dispatches), true
		s.loose, s.copies = 0, 0
	}
}

func (s *segment) freeArgs(after Event) {
	args := s.args
	s.args = nil
	switch {
	case args == nil:
	case after.SeenComplete():
		_ = args.Free() // what resists is freed, or reported, when the platform closes
	default:
		go func() {
			_ = after.AwaitCompletion(context.Background()) // only a context ends it
			_ = args.Free()
		}()
	}
}

func (s *segment) set(index int, c *Command) {
	if s.commands[index] != nil && s.dispatches[index].Dispatch == nil {
		s.others--
	}
	if d := &s.dispatches[index]; d.IsStored() && (c.kind != kindLaunch || !d.Equal(c.dispatch)) {
		d.Unstore()
		s.loose++
	}
	s.changed = s.changed || !s.dispatches[index].IsStored()
	s.commands[index], s.dispatches[index].Dispatch = c, c.dispatch
	if c.kind != kindLaunch {
		s.others++
		// A replacement may be no plain launch, and then nothing runs beside it.
		s.dispatches[index] = roc.Dispatch{}
		if index+1 < len(s.dispatches) {
			s.dispatches[index+1].Beside = false
		}
	}
	if s.onHost[index] {
		s.hostCommands--
	}
	s.onHost[index] = c.needsHost(s.device)
	if s.onHost[index] {
		s.hostCommands++
	}
}

func (s *segment) needsHost() bool {
	// One that was held half-way would be timed from there.
	return s.hostCommands > 0 || s.others > 0 && s.mode == AsPackets && s.device.context.activity != nil
}

// runLength returns how many launches from an index on go to the GPU together.
func (s *segment) runLength(from int) (n int) {
	rest := s.dispatches[from:]
	if s.mode == AsPackets && s.others == 0 {
		return len(rest)
	}
	for n < len(rest) && rest[n].Dispatch != nil && (n == 0 || s.mode == AsPackets || rest[n].Beside) {
		n++
	}
	return n
}

// submitSegment goes on from where an earlier call has stopped.
func (c *Command) submitSegment(ctx context.Context, q *HostQueue) error {
	if c.stale {
		q.gpu.MarkStale()
	}
	if c.submitted == 0 && c.segment.mode == AsPackets && len(c.segment.commands) > 0 {
		c.segment.storeArgs(q.timeline.Current())
	}
	var next Command
	for s := c.segment; c.submitted < len(s.commands); {
		count := s.runLength(c.submitted)
		next = *s.commands[c.submitted]
		if count > 1 || count == 1 && s.mode == AsPackets {
			next = Command{kind: kindLaunches, segment: s, submitted: c.submitted}
		}
		next.held = c.held
		var err error
		if s.mode == AsCommands {
			err = q.submit(ctx, &next)
		} else {
			err = next.submit(ctx, q)
		}
		if err != nil {
			return err
		}
		c.submitted += max(count, 1)
	}
	if c.segment.awaited {
		return q.gpu.Mark(ctx, nil) // or the waiters would wait for the lane's next segment too
	}
	return nil
}

func (c *Command) submitLaunches(ctx context.Context, q *HostQueue) error {
	return q.gpu.Launch(ctx, c.segment.dispatches[c.submitted:][:c.segment.runLength(c.submitted)]...)
}
