package amd

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

type commandKind uint8

const (
	kindWait commandKind = iota
	kindMarker
	kindLaunch
	kindSpecialLaunch // see roc.IsSpecial
	kindSequence
	kindCopy
	kindFill
	kindRead
	kindWrite
	kindHostCopy
	kindHostFunc
	kindWriteValue
	kindAwaitValue
	kindFetch
	kindUnmap
	kindAbandon
	kindSegment
	kindLaunches
)

// A Command is one step for a [HostQueue]. It is a plain value, made by the
// functions below. The zero Command does nothing but wait for its wait list.
type Command struct {
	kind commandKind
	// recorded marks a command whose caller has moved on: nobody changes its
	// dispatch, or waits to get its slices back.
	recorded bool
	// held marks one that a goroutine submits, which may therefore block.
	held      bool
	bySDMA    bool
	ahead     bool // see RunAhead
	stale     bool // a marker or a segment follows writes that its queue knows nothing of
	submitted int  // of a segment's commands

	dst, src         roc.Span
	hostDst, hostSrc []byte
	shape            *hsa.Rect   // nil for a linear copy or fill
	pattern          roc.Pattern // or the word to write, in its first half
	mapping          *roc.Mapping
	dispatch         *hsa.Dispatch
	among            *roc.MultiGrid // nil unless the launch is one of several cooperative grids
	steps            []Command
	stamp            *roc.Stamp
	call             func() error
	holds            func(uint64) bool
	segment          *segment
}

// Marker gives its event a signal of its own. Unless stamp is nil, it also takes
// the GPU's time.
func Marker(stamp *roc.Stamp) Command { return Command{kind: kindMarker, stamp: stamp} }

// Launch runs a kernel. The dispatch is free for reuse once it is enqueued.
func Launch(d *hsa.Dispatch) Command { return Command{kind: launchKind(d), dispatch: d} }

func launchKind(d *hsa.Dispatch) commandKind {
	if roc.IsSpecial(d) {
		return kindSpecialLaunch
	}
	return kindLaunch
}

// Among makes a cooperative launch one of several, on as many GPUs.
func (c *Command) Among(grids roc.MultiGrid) { c.among = &grids }

// Sequence runs writes of values and waits for values in order, as one command.
func Sequence(steps []Command) Command { return Command{kind: kindSequence, steps: steps} }

// Copy copies between spans of equal size, which may overlap or be on any device.
func Copy(dst, src roc.Span) Command { return Command{kind: kindCopy, dst: dst, src: src} }

// BySDMA makes a copy leave the compute units alone if it can.
func (c Command) BySDMA() Command {
	c.bySDMA = true
	return c
}

// Spans returns what a copy or fill writes and reads. Ordinary memory is the zero span.
func (c *Command) Spans() (dst, src roc.Span) { return c.dst, c.src }

// Fill repeats a pattern from the start of dst.
func Fill(dst roc.Span, pattern roc.Pattern) Command {
	return Command{kind: kindFill, dst: dst, pattern: pattern}
}

// Over gives a copy, read, write or fill a shape, which starts at the first byte of
// each side and must fit in it. A fill starts again in each row.
func (c Command) Over(shape hsa.Rect) Command {
	c.shape = &shape
	return c
}

// Read copies to ordinary memory. Enqueueing it blocks until that is done.
func Read(dst []byte, src roc.Span) Command { return Command{kind: kindRead, hostDst: dst, src: src} }

// Write copies from ordinary memory. Enqueueing it blocks until that is done.
func Write(dst roc.Span, src []byte) Command { return Command{kind: kindWrite, dst: dst, hostSrc: src} }

// RunAhead lets a [Write] to VRAM return before earlier work on the GPU has ended, if there is room for a
// copy of its bytes. It still waits for commands that need the host, since those can change the bytes.
func (c *Command) RunAhead() { c.ahead = true }

// Detach gives a [Write] a copy of its bytes at once, so that enqueueing it never blocks. It leaves other commands.
func (c *Command) Detach() {
	if c.kind == kindWrite {
		c.hostSrc, c.recorded = slices.Clone(c.hostSrc), true
	}
}

// HostCopy copies within ordinary memory. Enqueueing it blocks until that is done.
func HostCopy(dst, src []byte) Command {
	return Command{kind: kindHostCopy, hostDst: dst, hostSrc: src}
}

// HostFunc calls f on another goroutine once all earlier commands are complete,
// and holds later ones until it returns. So f must not wait for its own queue.
// Its error is the command's. It is not called if earlier work has failed.
func HostFunc(f func() error) Command { return Command{kind: kindHostFunc, call: f} }

// WriteValue stores an aligned word of 4 or 8 bytes in one piece.
func WriteValue(word roc.Span, value uint64) Command {
	return Command{kind: kindWriteValue, dst: word, pattern: roc.Pattern{value}}
}

// AwaitValue holds later commands until an aligned word of 4 or 8 bytes
// satisfies holds.
func AwaitValue(word roc.Span, holds func(uint64) bool) Command {
	return Command{kind: kindAwaitValue, src: word, holds: holds}
}

// blocksCaller reports whether the command uses slices that its caller wants back.
func (c *Command) blocksCaller() bool {
	return !c.recorded && (c.kind == kindRead || c.kind == kindWrite || c.kind == kindHostCopy)
}

// needsHost reports whether submitting the command involves waiting for the GPU
// or for the program.
func (c *Command) needsHost(d *Device) bool { return c.kind > kindLaunch && c.otherNeedsHost(d) }

// otherNeedsHost is apart so that the test for a launch is inlined.
func (c *Command) otherNeedsHost(d *Device) bool {
	switch c.kind {
	case kindRead, kindWrite, kindHostCopy, kindHostFunc, kindAwaitValue:
		return true
	case kindSpecialLaunch:
		return c.dispatch.Kernel().PrintsToBuffer()
	case kindSequence:
		return slices.ContainsFunc(c.steps, func(step Command) bool { return step.kind == kindAwaitValue })
	case kindCopy:
		return d.gpu.CopyNeedsHost(c.dst, c.src, c.shape)
	case kindFetch, kindUnmap:
		return !c.mapping.Direct()
	case kindSegment:
		return c.segment.needsHost()
	}
	return false
}

// Clone returns a copy that stays good when a launch's dispatch is reused.
func (c Command) Clone() Command {
	if c.dispatch != nil && !c.recorded {
		c.dispatch, c.recorded = c.dispatch.Clone(), true
	}
	return c
}

// Record returns a copy for a [CommandBuffer]. Nobody may change it.
func (c *Command) Record() *Command {
	recorded := c.Clone()
	recorded.recorded = true
	return &recorded
}

// submit is for the command that has the queue's turn.
func (c *Command) submit(ctx context.Context, q *HostQueue) error {
	switch gpu := q.gpu; c.kind {
	case kindMarker:
		if c.stale {
			gpu.MarkStale()
		}
		return gpu.Mark(ctx, c.stamp)
	case kindLaunch:
		return gpu.Launch(ctx, roc.Dispatch{Dispatch: c.dispatch})
	case kindCopy, kindFill, kindSpecialLaunch:
		return c.submitToEngine(ctx, gpu)
	case kindSequence:
		return submitAll(ctx, q, c.steps)
	case kindRead:
		return gpu.Read(ctx, c.hostDst, c.src, c.shape)
	case kindWrite:
		return gpu.Write(ctx, c.dst, c.hostSrc, c.shape)
	case kindHostCopy:
		return gpu.CopyOnHost(ctx, c.hostDst, c.hostSrc, c.shape)
	case kindHostFunc:
		if err := gpu.Drain(ctx); err != nil {
			return err
		}
		call := c.call
		defer q.timeline.Resumed()
		return q.timeline.Unlocked(func() error { return q.device.context.hostFuncs.call(call) })
	case kindFetch:
		return gpu.Fetch(ctx, c.mapping)
	case kindUnmap:
		return gpu.Unmap(ctx, c.mapping)
	case kindWriteValue:
		return gpu.WriteValue(ctx, c.dst, c.pattern[0])
	case kindAwaitValue:
		return gpu.AwaitValue(ctx, c.src, c.holds)
	case kindSegment:
		return c.submitSegment(ctx, q)
	case kindLaunches:
		return c.submitLaunches(ctx, q)
	case kindAbandon:
		return c.mapping.Abandon()
	}
	return nil
}

func submitAll(ctx context.Context, q *HostQueue, steps []Command) error {
	for i := range steps {
		if err := steps[i].submit(ctx, q); err != nil {
			return err
		}
	}
	return nil
}

// submitToEngine gives [roc.ErrMustWait] only for a command that is not held.
func (c *Command) submitToEngine(ctx context.Context, gpu *roc.VirtualGPU) (err error) {
	for {
		switch {
		case c.kind == kindSpecialLaunch:
			err = gpu.LaunchSpecial(ctx, c.dispatch, *cmp.Or(c.among, new(roc.MultiGrid)))
		case c.kind == kindFill:
			err = gpu.Fill(ctx, c.dst, c.pattern, c.shape)
		case c.bySDMA:
			err = gpu.CopyBySDMA(ctx, c.dst, c.src, c.shape)
		default:
			err = gpu.Copy(ctx, c.dst, c.src, c.shape)
		}
		if !c.held || !errors.Is(err, roc.ErrMustWait) {
			return err
		}
		if err := gpu.Drain(ctx); err != nil {
			return err
		}
	}
}

// describe names the command in an error.
func (c *Command) describe() string {
	if c.dispatch != nil {
		return "the launch of " + strconv.Quote(c.Name())
	}
	return "the " + cmp.Or(c.Name(), "command")
}

// Name is a launch's kernel, or the kind of another command that keeps a GPU
// busy. It is empty for the rest.
func (c *Command) Name() string {
	switch c.kind {
	case kindLaunch, kindSpecialLaunch:
		return c.dispatch.Kernel().Info().Name
	case kindCopy:
		return "copy"
	case kindFill:
		return "fill"
	case kindRead:
		return "download"
	case kindWrite:
		return "upload"
	case kindSegment, kindLaunches:
		return "graph"
	}
	return ""
}
