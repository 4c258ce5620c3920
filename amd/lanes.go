package amd

import (
	"context"
	"sync"
)

// sideQueues is the queues that serve a [HostQueue] in running command buffers. They are made on
// first use, and closed when it is complete.
type sideQueues struct {
	mu     sync.Mutex
	queues map[sideKey]*HostQueue // nil once closed
}

// noSides is for a queue that was closed before it needed any.
var noSides sideQueues

type sideKey struct {
	device *Device
	lane   int
}

// watcherLane stands for the queue by which a device knows of another's submissions.
const watcherLane = -1

// laneOn is for the submission that has the turn. The lane's work counts when memory is freed,
// and its failures are those of the submission.
func (q *HostQueue) laneOn(d *Device, lane int) *HostQueue {
	parent := q
	if d != q.device && lane > 0 {
		parent = q.laneOn(d, 0) // which keeps the rings of that device apart
	}
	return q.side(sideKey{d, lane}, func() *HostQueue {
		return newHostQueue(d, parent.gpu.NewLane(d.gpu, lane, d.gpu.UtilityWork()), lane)
	})
}

// announce makes the waits for all of a device's work include a submission that has steps there.
func (q *HostQueue) announce(d *Device, submission Event) {
	watcher := q.side(sideKey{d, watcherLane}, func() *HostQueue {
		d.makeGuests.Do(func() { d.guests = d.NewQueueGroup() })
		return newHostQueue(d, q.gpu.NewLane(d.gpu, 0, &d.guests.timelines), 0)
	})
	if watcher != nil {
		_, _ = watcher.timeline.Join(context.Background(), submission.OrderOnly()) // it is closed only once that is complete
	}
}

// side returns a queue that has started afresh, or nil if q is closed and complete.
func (q *HostQueue) side(key sideKey, create func() *HostQueue) *HostQueue {
	if q.sides.Load() == nil {
		q.sides.CompareAndSwap(nil, &sideQueues{queues: make(map[sideKey]*HostQueue)})
	}
	s := q.sides.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queues == nil {
		return nil
	}
	if s.queues[key] == nil {
		s.queues[key] = create()
	}
	s.queues[key].forgetFailure()
	return s.queues[key]
}

// forgetFailure is for a side queue: the queue that it serves does the reporting.
func (q *HostQueue) forgetFailure() {
	if last := q.Last(); last.Err() != nil {
		_ = last.Report()
	}
}

func (q *HostQueue) closeSides() {
	if q.sides.CompareAndSwap(nil, &noSides) {
		return
	}
	s := q.sides.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, side := range s.queues {
		side.forgetFailure()
		_ = side.Close() // only a second call fails
	}
	s.queues = nil
}
