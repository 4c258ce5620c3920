package check

import (
	"maps"
	"slices"
	"sort"

	"github.com/rocgo/rocgo/kfd"
)

// A clock has, for each other stream, the last command that something follows. It leaves out
// those that the program has awaited, and never changes.
type clock map[*stream]uint64

// A stream is a runtime's, or stands for a hardware queue whose runtime tells nothing.
//
// Its waits are worked out only when a command is submitted or awaited, because by then
// all that the command follows has been submitted, and has told of its own waits.
type stream struct {
	checker *Checker
	name    func() string
	whole   *stream // that it carries out parts of, or nil

	last     uint64
	pending  []enqueued // by number
	follows  clock      // of the latest command that has left pending,
	enqueued moment     // and when that was enqueued
	history  []change   // of follows, for the commands that have not been awaited

	awaited   uint64
	unawaited []*command
	// saw is when the stream last waited for something that hides its cause. All work that had
	// started by then counts as earlier.
	saw moment
	// ordered is a wave before which all precede the stream's later work.
	ordered waveID
}

type enqueued struct {
	number uint64
	at     moment // zero if this only adds to a command
	after  []kfd.Command
	freed  *region // nil unless this stands for a free
}

type change struct {
	number  uint64
	follows clock
}

// A command is one of a stream's, or the part of it that has been submitted at once.
type command struct {
	stream                       *stream
	number                       uint64
	follows                      clock
	enqueued, submitted, awaited moment
}

// precedes reports whether the program has ordered c before a different command.
func (c *command) precedes(later *command) bool {
	return c.stream == later.stream && c.submitted < later.submitted || later.follows[c.stream] >= c.number ||
		c.awaited != 0 && c.awaited < later.submitted
}

func (s *stream) add(e enqueued) {
	at := sort.Search(len(s.pending), func(i int) bool { return s.pending[i].number > e.number })
	s.pending = slices.Insert(s.pending, at, e)
}

func (s *stream) Enqueue(number uint64, after []kfd.Command) {
	defer s.checker.lock()()
	e := enqueued{number: number, after: slices.Clone(after)}
	switch {
	case number <= s.last && len(after) == 0:
		return
	case number <= s.last:
	case s.whole != nil && s.whole.enqueued != 0:
		s.last, e.at = number, s.whole.enqueued
	default:
		s.last, e.at = number, s.checker.now()
	}
	s.add(e)
}

// resolve returns what the commands up to a number follow.
func (s *stream) resolve(number uint64) clock {
	for len(s.pending) > 0 && s.pending[0].number <= number {
		e := s.pending[0]
		s.pending[0], s.pending = enqueued{}, s.pending[1:]
		if e.at != 0 {
			s.enqueued = e.at
		}
		if e.freed != nil {
			s.resolveFree(e.freed)
		}
		if len(e.after) > 0 {
			s.follow(e)
		}
	}
	at := sort.Search(len(s.history), func(i int) bool { return s.history[i].number > number })
	if at == 0 {
		return nil
	}
	return s.history[at-1].follows
}

func (s *stream) follow(e enqueued) {
	merged := clock{}
	include := func(source *stream, number uint64) {
		if source != s && number > max(source.awaited, merged[source]) {
			merged[source] = number
		}
	}
	for _, c := range e.after {
		source := c.Stream.(*stream)
		include(source, c.Number)
		for further, number := range source.resolve(c.Number) {
			include(further, number)
		}
		s.saw = max(s.saw, source.saw)
	}
	for source, number := range s.follows {
		include(source, number)
	}
	if maps.Equal(merged, s.follows) {
		return
	}
	if last := len(s.history) - 1; last >= 0 && s.history[last].number >= e.number {
		s.history[last].follows = merged
	} else {
		s.history = append(s.history, change{e.number, merged})
	}
	s.follows = merged
}

func (s *stream) Submit(number uint64, queue kfd.QueueID, position uint64) {
	c := s.checker
	defer c.lock()()
	submitted := &command{stream: s, number: number, follows: s.resolve(number)}
	submitted.enqueued, submitted.submitted = s.enqueued, c.now()
	s.awaited, s.unawaited = min(s.awaited, number-1), append(s.unawaited, submitted)
	q := c.queue(queue)
	q.owners = append(q.owners, owner{position, submitted})
}

func (s *stream) Fork(number uint64) {
	defer s.checker.lock()()
	s.resolve(number)
}

func (s *stream) Awaited(number uint64) {
	c := s.checker
	defer c.lock()()
	for source, earlier := range s.resolve(number) {
		source.markAwaited(earlier)
	}
	s.markAwaited(number)
}

func (s *stream) markAwaited(number uint64) {
	c := s.checker
	s.resolve(number)
	s.awaited, c.hostSaw = max(s.awaited, number), max(c.hostSaw, s.saw)
	for now := c.now(); len(s.unawaited) > 0 && s.unawaited[0].number <= number; {
		s.unawaited[0].awaited = now
		s.unawaited[0], s.unawaited = nil, s.unawaited[1:]
	}
	for len(s.history) > 1 && s.history[1].number <= number {
		s.history[0], s.history = change{}, s.history[1:]
	}
	c.finishFrees(s, number)
}

func (s *stream) Resume() {
	defer s.checker.lock()()
	s.saw = s.checker.now()
}
