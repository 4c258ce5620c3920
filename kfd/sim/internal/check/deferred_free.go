package check

import (
	"cmp"
	"slices"
)

// A deferredFree is one that follows a command of a stream. Commands that were enqueued before
// it may still use the memory, if they precede it.
type deferredFree struct {
	command
	resolved bool // the command has what it follows
}

func (s *stream) deferFree(r *region, number uint64) {
	r.frees = &deferredFree{command: command{stream: s, number: number, submitted: r.died}}
	s.checker.dying = append(s.checker.dying, r)
	if len(s.pending) == 0 {
		s.resolveFree(r)
	} else {
		s.add(enqueued{number: number, freed: r})
	}
}

func (s *stream) resolveFree(r *region) {
	if r.frees.resolved {
		return
	}
	r.frees.resolved = true
	r.frees.follows, r.frees.submitted = s.resolve(r.frees.number), s.checker.now()
	for _, use := range r.users {
		s.checker.checkBeforeFree(r, use)
	}
}

// noteUse is told of an access by work that has not been seen at the allocation since the last change of regions.
func (c *Checker) noteUse(r *region, use access) {
	if r.frees != nil && r.frees.resolved {
		c.checkBeforeFree(r, use)
		return
	}
	if r.users == nil {
		r.users = map[*stream]access{}
	}
	r.users[use.work.command.stream] = use
}

func (c *Checker) checkBeforeFree(r *region, use access) {
	user, free := use.work.command, &r.frees.command
	if cmp.Or(user.stream.whole, user.stream) != free.stream && !user.precedes(free) && use.work.started > max(c.hostSaw, free.stream.saw) {
		c.reportEarlyFree(r, use)
	}
}

// finishFrees forgets what has been freed behind a stream's commands up to a number, which are complete.
func (c *Checker) finishFrees(s *stream, number uint64) {
	c.dying = slices.DeleteFunc(c.dying, func(r *region) bool {
		if r.frees.stream != s || r.frees.number > number || !r.frees.resolved {
			return false
		}
		r.shadow, r.users = shadow{}, nil
		c.layout++
		return true
	})
}
