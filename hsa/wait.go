package hsa

import (
	"context"
	"runtime"
	"sync"
	"time"
)

const (
	// spinTime is how long a wait polls before it parks. Parking costs an
	// interrupt and two thread switches, which is more than short work takes.
	spinTime = 100 * time.Microsecond
	// greedyTime is how much of that passes before other goroutines are offered the
	// processor. On a thread of a C program each offer costs two thread switches too.
	greedyTime = 20 * time.Microsecond
	// spinLoads is the number of looks between two readings of the clock.
	spinLoads = 64

	minPollInterval = 20 * time.Microsecond
	maxPollInterval = time.Millisecond
)

// Wait blocks until the signal fires, its agent fails or ctx ends. The caller
// must hold a reference.
func (s *Signal) Wait(ctx context.Context) error {
	a := s.agent
	if err := a.Enter(); err != nil {
		return err
	}
	defer a.Leave()
	s.spin(ctx)
	for !s.Fired() {
		if err := s.park(ctx); err != nil {
			return err
		}
	}
	return s.Err()
}

type spinKey struct{}

// WithSpin returns a context whose waits poll for some time before they park, in place
// of the usual 100 µs.
func WithSpin(ctx context.Context, limit time.Duration) context.Context {
	return context.WithValue(ctx, spinKey{}, limit)
}

func (s *Signal) spin(ctx context.Context) {
	limit, given := ctx.Value(spinKey{}).(time.Duration)
	if !given {
		limit = spinTime
	}
	for start, spun := time.Now(), time.Duration(0); spun < limit && ctx.Err() == nil && s.agent.Err() == nil; spun = time.Since(start) {
		for range spinLoads {
			if s.Fired() {
				return
			}
		}
		if spun > greedyTime {
			runtime.Gosched()
		}
	}
}

// A sleeper is a goroutine that the monitor wakes when its signal has fired.
type sleeper struct {
	signal *Signal
	wake   chan struct{}
}

var sleepers = sync.Pool{New: func() any { return &sleeper{wake: make(chan struct{}, 1)} }}

func (s *Signal) park(ctx context.Context) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	a := s.agent
	z := sleepers.Get().(*sleeper)
	z.signal = s
	defer func() {
		a.monitor.removeSleeper(z)
		sleepers.Put(z)
	}()
	if err := a.monitor.addSleeper(z); err != nil {
		return err
	}
	// The monitor may have taken the interrupt before it knew of this sleeper.
	if s.Fired() {
		return nil
	}
	select {
	case <-z.wake:
		return nil
	case <-a.done:
		return a.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Poll blocks until done returns true, the agent fails or ctx ends. It is for
// changes in memory that raise no interrupt, and notices one within about a
// millisecond. The system's memory stays mapped while done runs.
func (a *Agent) Poll(ctx context.Context, done func() bool) error {
	if err := a.Enter(); err != nil {
		return err
	}
	defer a.Leave()
	for pause := minPollInterval; ; pause = min(2*pause, maxPollInterval) {
		switch {
		case a.Err() != nil:
			return a.Err()
		case done():
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		}
		time.Sleep(pause)
	}
}
