package hsa

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/hsa/internal/hostcall"
	"github.com/rocgo/rocgo/kfd"
)

// A System is one user's view of the machine's GPUs. Several can be open at
// once: they share the driver's process state and nothing else. Its methods are safe
// for concurrent use, except [System.Restrict].
type System struct {
	process *process
	agents  []*Agent

	skipped  []Skipped
	warnings []error

	output  hostcall.Output
	closeMu sync.Mutex

	halted         atomic.Bool
	leakingDomains atomic.Int32

	pendingMu sync.Mutex
	pending   pendingReleases

	mu     sync.Mutex
	active []*Agent // those that host memory is mapped on
	blocks map[*Block]struct{}
	slack  *addresses // see slackOf; nil until a block needs it
}

// Open finds the GPUs behind a driver URI, as [kfd.Open] reads it. It skips
// those it cannot use, and fails with their reasons if that leaves none. The caller
// ends the system with [System.Close].
//
// Like ROCr, it heeds ROCR_VISIBLE_DEVICES, HSA_OVERRIDE_GFX_VERSION and HSA_XNACK.
func Open(uri string) (*System, error) {
	driver, err := kfd.Open(uri)
	if err != nil {
		return nil, err
	}
	topology, err := driver.Topology()
	if err != nil {
		return nil, err
	}
	s := &System{process: processOf(driver), blocks: make(map[*Block]struct{})}
	if err := s.discover(topology); err != nil {
		return nil, err
	}
	if err := s.applyXNACK(); err != nil {
		return nil, err
	}
	return s, nil
}

// Agents returns the usable GPUs, in the order of the driver's topology unless a
// list of visible devices gives another.
func (s *System) Agents() []*Agent { return slices.Clone(s.agents) }

// Err returns [ErrClosed] once the system is halted.
func (s *System) Err() error {
	if s.halted.Load() {
		return ErrClosed
	}
	return nil
}

// NewTracker returns the driver's, or nil. The caller closes it.
func (s *System) NewTracker() kfd.Tracker { return s.process.driver.NewTracker() }

// HasLeakedQueues reports whether the driver has refused to destroy a queue whose work was
// abandoned. That work may still use any memory.
func (s *System) HasLeakedQueues() bool { return s.leakingDomains.Load() > 0 }

// Halt ends every agent's domain with [ErrClosed], and so every wait. Memory stays valid, so
// that callers can leave before [System.Close] takes it away.
func (s *System) Halt() {
	s.halted.Store(true)
	for _, a := range s.agents {
		a.lastDomain().end(ErrClosed)
	}
	for _, a := range s.agents {
		<-a.Domain().stopped
	}
}

// Close halts the system, abandons unfinished work and releases all its queues
// and memory. No queue or signal may be in use meanwhile, except in a wait or
// after [Agent.Enter]. It is safe to repeat, which also retries whatever the
// driver refused to release.
func (s *System) Close() error {
	s.closeMu.Lock()
	defer s.closeMu.Unlock()
	s.Halt()
	// Every GPU stops before any memory goes: host memory is mapped on all.
	var errs []error
	for _, a := range s.agents {
		errs = append(errs, a.stop())
	}
	if s.HasLeakedQueues() {
		return errors.Join(errs...)
	}
	for _, a := range s.agents {
		a.release()
	}
	errs = append(errs, s.process.freeReleased())
	s.mu.Lock()
	defer s.mu.Unlock()
	for b := range s.blocks {
		errs = append(errs, b.release())
	}
	if s.slack != nil && len(s.blocks) == 0 {
		errs = append(errs, s.slack.free())
	}
	return errors.Join(errs...)
}

// admit maps all host memory on an agent, now and from now on.
func (s *System) admit(a *Agent) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for b := range s.blocks {
		if b.everywhere {
			if err := b.mapOn(a); err != nil {
				return err
			}
		}
	}
	s.active = append(s.active, a)
	return nil
}
