package graph

import (
	"strconv"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/roc"
)

// A Kind is what a node does.
type Kind uint8

// The kinds of node.
const (
	Empty Kind = iota
	Kernel
	Memcpy
	Memset
	Host
	EventRecord
	EventWait
	Child
	MemAlloc
	MemFree
	Value
)

var kindNames = [...]string{
	Empty: "empty", Kernel: "kernel", Memcpy: "memcpy", Memset: "memset", Host: "host function",
	EventRecord: "event record", EventWait: "event wait", Child: "child graph",
	MemAlloc: "allocation", MemFree: "free", Value: "value",
}

// String names the kind in a word or two.
func (k Kind) String() string {
	if int(k) < len(kindNames) {
		return kindNames[k]
	}
	return "node kind " + strconv.Itoa(int(k))
}

// Work is what a node does. Once a node has it, it never changes, so graphs and executables share it.
type Work struct {
	Kind   Kind
	Device *Device
	// Spec is the caller's own description, which it may want back.
	Spec any

	// A kind has one of these, or none.
	Command *amd.Command
	Event   Event
	Block   *Block // with a reference, which goes to whatever call is given the work
	child   *Graph // from ChildWork, until a node takes it
}

// An Event is what an event node records or waits for.
type Event interface {
	// Recording returns what the event stands for now.
	Recording() (amd.Event, error)
	// NewStamp returns what a recording needs for its time, which may be nil.
	NewStamp() (*roc.Stamp, error)
	// SetRecording makes the event stand for a step of a launch.
	SetRecording(*amd.HostQueue, *amd.Anchor)
}

// ChildWork returns the work of running a copy of a graph, as it is now.
func ChildWork(g *Graph) (*Work, error) {
	clone, err := g.Clone()
	if err != nil {
		return nil, err
	}
	if _, err := clone.order(); err != nil {
		_ = clone.Destroy() // nobody else has it
		return nil, err
	}
	return &Work{Kind: Child, Device: g.device, child: clone}, nil
}

// Discard gives up work that no call has been given.
func (w *Work) Discard() {
	if w.Block != nil {
		w.Block.release()
	}
	if w.child != nil {
		_ = w.child.Destroy() // nobody else has it
	}
}
