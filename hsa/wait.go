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

// Wait blocks until the signal fires, its domain has stopped or ctx ends. The caller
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
	switch {
	case given:
	case s.quiet:
		limit = maxPollInterval // a sleep takes that long
	default:
		limit = spinTime
	}
	for start, spun := time.Now(), time.Duration(0); spun < limit && ctx.Err() == nil && s.domain.Err() == nil; spun = time.Since(start) {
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
	if s.quiet {
		time.Sleep(maxPollInterval)
		return nil
	}
	a := s.agent
	z := sleepers.Get().(*sleeper)
	z.signal = s
	defer func() {
		a.monitor.removeSleeper(z)
		sleepers.Put(z)
	}()
	if a.monitor.addSleeper(z) != nil {
		time.Sleep(maxPollInterval) // the monitor could not be woken, so the caller looks by itself
		return nil
	}
	// The monitor may have taken the interrupt before it knew of this sleeper.
	if s.Fired() {
		return nil
	}
	select {
	case <-z.wake:
		return nil
	case <-s.domain.stopped:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// poll blocks until done returns true, the domain ends or ctx does. It is for changes in a
// queue's memory that raise no interrupt, and notices one within about a millisecond.
func (d *Domain) poll(ctx context.Context, done func() bool) error {
	if err := d.Enter(); err != nil {
		return err
	}
	defer d.Leave()
	for pause := minPollInterval; ; pause = min(2*pause, maxPollInterval) {
		switch {
		case d.Err() != nil:
			return d.Err()
		case done():
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		}
		time.Sleep(pause)
	}
}
