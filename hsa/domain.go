package hsa

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rocgo/rocgo/kfd"
)

// destroyAttempts is how often the end of a domain asks the driver to destroy a queue.
const destroyAttempts = 3

// A Domain is all that a fault of an agent ends: its queues, their scratch, and the work in
// them. Memory and code are outside it. [Agent.Reset] replaces a domain that has ended. Its
// methods are safe for concurrent use.
type Domain struct {
	agent    *Agent
	err      atomic.Pointer[error]
	visitors atomic.Int32 // goroutines between Enter and Leave

	stopped  chan struct{} // closed when its queues are destroyed and its signals have fired
	released chan struct{} // closed when nobody uses its queues' memory

	queueMu sync.Mutex
	queues  map[*kfd.Queue]struct{}
	leaking bool // it has ended, and the driver still has some of its queues
}

// An Owner is the floor above, which has a part in the end of each of an agent's domains. Its
// methods are called in this order, from a goroutine that holds no lock.
type Owner interface {
	// Suspects returns the work that may have caused a fault.
	Suspects(*Fault) []Suspect
	// Stopped comes when the queues are destroyed, and before their signals fire.
	Stopped(cause error)
	// Release comes when the queues can be closed.
	Release()
}

// SetOwner must come before the agent is used.
func (a *Agent) SetOwner(owner Owner) { a.owner = owner }

// noOwner is that of an agent whose user keeps no state about its queues.
type noOwner struct{}

func (noOwner) Suspects(*Fault) []Suspect { return nil }
func (noOwner) Stopped(error)             {}
func (noOwner) Release()                  {}

func newDomain(a *Agent) *Domain {
	return &Domain{agent: a, stopped: make(chan struct{}), released: make(chan struct{}), queues: make(map[*kfd.Queue]struct{})}
}

// newLostDomain returns one that has ended before it began.
func newLostDomain(a *Agent, cause error) *Domain {
	d := newDomain(a)
	d.err.Store(&cause)
	close(d.stopped)
	close(d.released)
	return d
}

// Domain returns the one that new queues and signals belong to.
func (a *Agent) Domain() *Domain { return a.domain.Load() }

// Err returns nil while the domain works, and then a [*Fault], the failure of the driver, or
// [ErrClosed].
func (d *Domain) Err() error {
	if d.err.Load() == nil {
		return nil
	}
	return d.cause()
}

func (d *Domain) cause() error {
	if err := d.agent.system.Err(); err != nil {
		return err
	}
	return *d.err.Load()
}

// Enter keeps the memory of the domain's queues in place until the matching Leave. It fails
// once the domain has ended, and a caller that blocks in between must then give up.
func (d *Domain) Enter() error {
	d.visitors.Add(1)
	err := d.Err()
	if err != nil {
		d.Leave()
	}
	return err
}

// Leave ends a successful [Domain.Enter].
func (d *Domain) Leave() { d.visitors.Add(-1) }

func awaitNoVisitor(visitors *atomic.Int32) {
	for visitors.Load() > 0 {
		time.Sleep(minPollInterval)
	}
}

// end stops the domain, unless it has ended already. It does not block: the monitor must not
// sit out a slow preemption.
func (d *Domain) end(cause error) {
	owner := d.agent.owner
	var fault *Fault
	if shared, ok := errors.AsType[*Fault](cause); ok {
		fault = new(*shared) // every system that uses the GPU has suspects of its own
		fault.suspects = sync.OnceValue(func() []Suspect { return owner.Suspects(fault) })
		cause = fault
	}
	if !d.err.CompareAndSwap(nil, &cause) {
		return
	}
	go func() {
		if fault != nil {
			fault.Suspects()
		}
		// A queue that still resists is tried again, and reported, by Reset and Close.
		for attempt := 0; attempt < destroyAttempts && d.destroyQueues() != nil; attempt++ {
			time.Sleep(maxPollInterval)
		}
		owner.Stopped(cause)
		d.agent.signals.abort(d)
		close(d.stopped)
		awaitNoVisitor(&d.visitors)
		owner.Release()
		close(d.released)
	}()
}

// Reset replaces the agent's domain, if that has ended. It fails with the fault if the driver
// does not let the process use the GPU again.
func (a *Agent) Reset(ctx context.Context) error {
	old := a.Domain()
	if old.Err() == nil {
		return nil
	}
	select {
	case <-old.released:
	case <-ctx.Done():
		return ctx.Err()
	}
	a.startMu.Lock()
	defer a.startMu.Unlock()
	if err := a.system.Err(); err != nil || a.Domain() != old {
		return err
	}
	if fault := a.loss(); fault != nil {
		if first, ok := errors.AsType[*Fault](old.Err()); ok && !first.Recoverable() {
			return first // which has the suspects
		}
		return fault
	}
	if err := old.destroyQueues(); err != nil {
		return err
	}
	return a.monitor.renewDomain(a)
}

// loss returns the fault that has cost the process the agent's GPU, or nil.
func (a *Agent) loss() *Fault { return a.system.process.losses.of(a.node.GPUID) }

func (a *Agent) isLost() bool { return a.loss() != nil }

// MemoryErr returns the fault that has destroyed the contents of the agent's VRAM, if one has.
func (a *Agent) MemoryErr() error {
	if a.Domain().Err() == nil {
		return nil
	}
	if fault := a.loss(); fault != nil && fault.Kind == Reset {
		return fault
	}
	return nil
}

func (d *Domain) createQueue(config kfd.QueueConfig) (*kfd.Queue, error) {
	d.queueMu.Lock()
	defer d.queueMu.Unlock()
	if err := d.Err(); err != nil {
		return nil, err
	}
	q, err := d.agent.gpu.CreateQueue(config)
	if err == nil {
		d.queues[q] = struct{}{}
	} else if errors.Is(err, syscall.ENOSPC) {
		err = fmt.Errorf("the process has as many queues as the driver allows on a GPU: %w", err)
	}
	return q, err
}

func (d *Domain) destroyQueue(q *kfd.Queue) error {
	d.queueMu.Lock()
	defer d.queueMu.Unlock()
	if _, live := d.queues[q]; !live {
		return nil
	}
	err := q.Destroy()
	if q.Destroyed() {
		delete(d.queues, q)
	}
	return err
}

// destroyQueues is for a domain that has ended. It fails only if the driver keeps a queue.
func (d *Domain) destroyQueues() error {
	d.queueMu.Lock()
	queues := slices.Collect(maps.Keys(d.queues))
	d.queueMu.Unlock()
	var err error
	for _, q := range queues {
		err = errors.Join(err, d.destroyQueue(q))
	}
	d.queueMu.Lock()
	defer d.queueMu.Unlock()
	leaking := len(d.queues) > 0
	if leaking && !d.leaking {
		d.agent.system.leakingDomains.Add(1)
	} else if d.leaking && !leaking {
		d.agent.system.leakingDomains.Add(-1)
	}
	d.leaking = leaking
	if !leaking {
		return nil
	}
	return err
}
