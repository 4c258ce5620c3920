package amd

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// poolSet is a device's pools. Its lock is a leaf.
type poolSet struct {
	hasDue atomic.Bool

	mu    sync.Mutex
	pools map[*Pool]struct{}
	due   []*Pool // those that may have something to release, so that no other costs a synchronisation anything
}

func (s *poolSet) add(p *Pool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pools[p] = struct{}{}
}

func (s *poolSet) remove(p *Pool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.pools, p)
	if place := p.duePlace; place > 0 {
		last := len(s.due) - 1
		s.due[place-1], s.due[last].duePlace = s.due[last], place
		s.due[last], s.due, p.duePlace = nil, s.due[:last], 0
	}
}

func (s *poolSet) all() []*Pool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.pools))
}

func (s *poolSet) markDue(p *Pool) {
	if p.isDue.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, live := s.pools[p]; live && !p.isDue.Swap(true) {
		s.due = append(s.due, p)
		p.duePlace = len(s.due)
		s.hasDue.Store(true)
	}
}

func (s *poolSet) takeDue(pools []*Pool) []*Pool {
	if !s.hasDue.Load() {
		return pools
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.due {
		p.isDue.Store(false)
		p.duePlace = 0
	}
	pools = append(pools, s.due...)
	clear(s.due)
	s.due = s.due[:0]
	s.hasDue.Store(false)
	return pools
}
