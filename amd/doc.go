// Package amd decides what runs in what order: commands on host queues, events
// between them, recorded command buffers and stream-ordered pools.
//
// The goroutine that enqueues a command normally also writes its packets. A
// command that depends on the host, or on a command that does, is held instead,
// with all that follow it on its queue, and a goroutine submits them when it can.
// Nothing that needs the host thus ever enters a hardware queue, where it would
// stop the other host queues that share it. Package timeline has that order, and
// the rules for failures.
//
// Lock order: the channel that guards a context's memory objects, then Pool.mu or activityLog.mu, then the
// locks of package roc. Only that channel is held across a wait.
package amd
