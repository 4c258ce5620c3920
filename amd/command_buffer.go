package amd

import (
	"context"
	"slices"

	"github.com/rocgo/rocgo/hsa"
)

// A BufferMode is how a [CommandBuffer] reaches the GPU. Both give the same results.
type BufferMode uint8

// The modes.
const (
	// AsPackets submits the buffer as one command, and rings the doorbell once for
	// each run of kernels.
	AsPackets BufferMode = iota
	// AsCommands enqueues command by command.
	AsCommands
)

// A CommandBuffer is a sequence of commands that is recorded once and enqueued
// many times. It keeps the ordinary memory of its commands, and uses it whenever
// they run. It may change while earlier submissions are in flight, but not during
// a call of [HostQueue.EnqueueBuffer].
type CommandBuffer struct {
	device   *Device
	mode     BufferMode
	commands []Command
	// dispatches has the ready-made packet of each launch, at the launch's index.
	dispatches   []*hsa.Dispatch
	onHost       []bool
	hostCommands int
}

// NewCommandBuffer returns an empty buffer for the device's queues.
func (d *Device) NewCommandBuffer(mode BufferMode) *CommandBuffer {
	return &CommandBuffer{device: d, mode: mode}
}

// Record appends a command, and returns its index.
func (b *CommandBuffer) Record(c Command) int {
	index := len(b.commands)
	b.commands, b.dispatches, b.onHost = append(b.commands, Command{}), append(b.dispatches, nil), append(b.onHost, false)
	b.Replace(index, c)
	return index
}

// Replace changes one command for later submissions.
func (b *CommandBuffer) Replace(index int, c Command) {
	c = c.Clone()
	c.recorded = true
	if b.onHost[index] {
		b.hostCommands--
	}
	if b.onHost[index] = c.needsHost(b.device); b.onHost[index] {
		b.hostCommands++
	}
	b.commands[index], b.dispatches[index] = c, c.dispatch
}

// snapshot returns a copy that can be submitted, and that Replace does not reach.
func (b *CommandBuffer) snapshot() *CommandBuffer {
	return &CommandBuffer{commands: slices.Clone(b.commands), dispatches: slices.Clone(b.dispatches)}
}

// submitBuffer goes on from where an earlier call has stopped.
func (c *Command) submitBuffer(ctx context.Context, q *HostQueue) error {
	for b := c.buffer; c.submitted < len(b.commands); {
		dispatches := b.dispatches[c.submitted:]
		if end := slices.Index(dispatches, nil); end >= 0 {
			dispatches = dispatches[:end]
		}
		var err error
		if len(dispatches) > 0 {
			err = q.gpu.Launch(ctx, dispatches...)
		} else {
			next := b.commands[c.submitted]
			next.held = c.held
			err = next.submit(ctx, q)
		}
		if err != nil {
			return err
		}
		c.submitted += max(len(dispatches), 1)
	}
	return nil
}

// EnqueueBuffer is like [HostQueue.Enqueue] for all of a buffer's commands, none
// of which blocks. After an error some of them may still run.
func (q *HostQueue) EnqueueBuffer(ctx context.Context, b *CommandBuffer, after ...Event) (last Event, err error) {
	if b.mode == AsPackets || len(b.commands) == 0 {
		return q.Enqueue(ctx, Command{kind: kindBuffer, buffer: b}, after...)
	}
	for _, c := range b.commands {
		if last, err = q.Enqueue(ctx, c, after...); err != nil {
			break
		}
		after = nil
	}
	return last, err
}
