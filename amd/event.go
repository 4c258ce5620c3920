package amd

import "github.com/rocgo/rocgo/roc/timeline"

// An Event stands for one command, and so for all before it on its queue. It is a plain value
// that needs no release. The zero Event is complete.
type Event = timeline.Event

// Status is how far a command has come.
type Status = timeline.Status

// The stages of a command.
const (
	Queued    = timeline.Queued
	Submitted = timeline.Submitted
	Complete  = timeline.Complete
)
