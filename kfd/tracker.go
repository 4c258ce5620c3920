package kfd

// A TrackingDriver is a [Driver] that may want to know what no system call and no packet shows:
// where allocations lie within its blocks, and which work the program has ordered.
type TrackingDriver interface {
	// NewTracker returns one for a runtime that is being opened, or nil.
	NewTracker() Tracker
}

// NewTracker returns the driver's, or nil.
func (p *Process) NewTracker() Tracker {
	if d, ok := p.driver.(TrackingDriver); ok {
		return d.NewTracker()
	}
	return nil
}

// A Range is some consecutive addresses.
type Range struct {
	Addr Addr
	Size uint64
}

// A Use is what a runtime does with a range that is none of the program's allocations.
type Use uint8

// The uses.
const (
	// Spare memory is for later allocations, and nothing may touch it.
	Spare Use = iota
	// Internal memory is the runtime's, until it hands it out.
	Internal
	// Released memory has left the runtime's care.
	Released
)

// A TrackedAllocation is memory that the program has been given.
type TrackedAllocation struct {
	Range
	// Room is the range that has been set aside for it. It is empty where the bounds are not exact,
	// because other allocations may share the addresses or continue them.
	Room Range
	// Blank says that it has no contents yet.
	Blank bool
	// Owned says that the program has to free it.
	Owned bool
}

// A Tracker is told what one runtime does. Its methods, and those of its streams, are safe for
// concurrent use, and call nothing of the runtime's but a stream's name.
type Tracker interface {
	// Gap returns how many bytes the runtime is to leave unused on each side of an allocation.
	// They are whole pages.
	Gap() uint64
	Use(Range, Use)
	Allocate(TrackedAllocation)
	Label(allocation Addr, label string)
	// Free ends an allocation, for all commands that are enqueued from now on. Unless after is
	// the zero Command, work up to that one may still use it.
	Free(allocation Addr, after Command)
	// LoadCode gives the place of a code object, and its file if that has debug lines.
	LoadCode(image Range, file []byte)
	// NewStream is for commands that run in order. Unless whole is nil, they are parts of that one's.
	NewStream(name func() string, whole StreamTracker) StreamTracker
	// Close ends the runtime.
	Close()
}

// A Command is one of a stream's, which are numbered from 1.
type Command struct {
	Stream StreamTracker
	Number uint64
}

// A StreamTracker is told of the commands of one stream, by their numbers.
type StreamTracker interface {
	// Enqueue gives the commands that one follows. Another call with the same number adds to those.
	Enqueue(number uint64, after []Command)
	// Submit says that a queue's packets are the command's, from a value of its write pointer on.
	Submit(number uint64, queue QueueID, position uint64)
	// Fork says that the command's parts are about to be enqueued.
	Fork(number uint64)
	// Awaited says that the program knows the command to be complete.
	Awaited(number uint64)
	// Resume says that the stream has waited for the program's own code or for a value in memory,
	// and so perhaps for any other work.
	Resume()
	// Counts returns what has been counted of a complete command, by name, or nil.
	Counts(number uint64) map[string]uint64
}
