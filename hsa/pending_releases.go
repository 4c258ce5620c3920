package hsa

import (
	"errors"
	"slices"
)

// pendingReleases give back what nobody uses any more. Each stays until it has succeeded.
type pendingReleases []func() error

func (p *pendingReleases) run() error {
	var errs []error
	*p = slices.DeleteFunc(*p, func(release func() error) bool {
		err := release()
		errs = append(errs, err)
		return err == nil
	})
	return errors.Join(errs...)
}

// discard runs a release, and leaves it to [System.RetryReleases] if the driver refuses. The
// owner has let go by then, and could not try again.
func (s *System) discard(release func() error) error {
	if release() != nil {
		s.pendingMu.Lock()
		defer s.pendingMu.Unlock()
		s.pending = append(s.pending, release)
	}
	return nil
}

// RetryReleases tries again to release the blocks and queues that the driver would not take
// back, and reports those that it still refuses. So does [System.Close].
func (s *System) RetryReleases() error {
	// Releasing a queue may discard blocks.
	s.pendingMu.Lock()
	pending := s.pending
	s.pending = nil
	s.pendingMu.Unlock()

	err := pending.run()
	s.pendingMu.Lock()
	defer s.pendingMu.Unlock()
	s.pending = append(s.pending, pending...)
	return err
}
