package kernel

import (
	"cmp"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd/sim/internal/config"
)

// injector makes the driver misbehave on request.
type injector struct {
	armed atomic.Bool // spares a healthy machine the lock

	mu                               sync.Mutex
	faults                           config.Faults
	calls, ioctls, interrupts, wakes int // since the faults were set
	byName                           map[string]int
	failed                           string
	held                             bool // an interrupt waits for others to merge with
}

// Inject replaces the machine's faults, and counts calls afresh.
func (p *Process) Inject(f config.Faults) {
	in := &p.injector
	in.mu.Lock()
	defer in.mu.Unlock()
	in.faults, in.calls, in.ioctls, in.interrupts, in.wakes, in.failed = f, 0, 0, 0, 0, ""
	in.byName = map[string]int{}
	in.armed.Store(f != config.Faults{})
}

// FailedCall names the first call that the present faults have failed, if any.
func (p *Process) FailedCall() string {
	p.injector.mu.Lock()
	defer p.injector.mu.Unlock()
	return p.injector.failed
}

// Calls counts the calls of each name since the faults were set.
func (p *Process) Calls() map[string]int {
	p.injector.mu.Lock()
	defer p.injector.mu.Unlock()
	return maps.Clone(p.injector.byName)
}

const mmapCall = "mmap"

// injected returns the errno that a call gets in place of being carried out, or nil.
func (p *Process) injected(name string) error {
	in := &p.injector
	if !in.armed.Load() {
		return nil
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	f, errno := &in.faults, unix.EINTR
	if name == mmapCall || !isEvery(f.InterruptEvery, &in.ioctls) {
		in.byName[name]++
		if f.Only != "" && f.Only != name {
			return nil
		}
		in.calls++
		if f.FailCall <= 0 || in.calls < f.FailCall || in.calls > f.FailCall && !f.Lasting {
			return nil
		}
		in.failed, errno = cmp.Or(in.failed, name), cmp.Or(f.Errno, unix.ENOMEM)
	}
	p.recorder.Logf("injected call=%s result=%s", name, unix.ErrnoName(errno))
	return errno
}

// interruptsWake reports whether a signal reaches a sleeper together with its event.
func (p *Process) interruptsWake() bool {
	in := &p.injector
	in.mu.Lock()
	defer in.mu.Unlock()
	return isEvery(in.faults.InterruptEvery, &in.wakes)
}

// isEvery counts one more, and reports whether that is an nth.
func isEvery(n int, count *int) bool {
	*count++
	return n > 0 && *count%n == 0
}

// withholds reports whether an interrupt is lost or put off. Its mailbox stays
// written, so that the next one to be delivered stands for it too.
func (p *Process) withholds() bool {
	in := &p.injector
	if !in.armed.Load() {
		return false
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if isEvery(in.faults.LoseEvery, &in.interrupts) {
		return true
	}
	if in.faults.MergeWithin > 0 && !in.held {
		in.held = true
		time.AfterFunc(in.faults.MergeWithin, p.deliverMerged)
	}
	return in.held
}

func (p *Process) deliverMerged() {
	p.engine.Lock()
	defer p.engine.Unlock()
	p.injector.mu.Lock()
	p.injector.held = false
	p.injector.mu.Unlock()
	if !p.closed.Load() {
		p.events.interrupt(0) // No event has that ID, so every mailbox is looked at.
	}
}

// Stall keeps a queue from advancing, or lets it go on.
func (p *Process) Stall(id uint32, stalled bool) error {
	defer p.engine.Wake()
	p.engine.Lock()
	defer p.engine.Unlock()
	q := p.queues.get(id)
	if q == nil {
		return fmt.Errorf("sim: there is no queue %d", id)
	}
	q.hardware.Stalled = stalled
	return nil
}

// Reset does to a GPU what the driver does when another process has hung it.
func (p *Process) Reset(index int) error {
	p.engine.Lock()
	defer p.engine.Unlock()
	if index < 0 || index >= len(p.devices) || p.closed.Load() {
		return fmt.Errorf("sim: there is no GPU %d", index)
	}
	p.recorder.Logf("reset gpu=%d", index)
	p.reset(p.devices[index])
	return nil
}

// Touched returns the GPUs that an ioctl has named, or whose render node has had one.
func (p *Process) Touched() (indexes []int) {
	for i, d := range p.devices {
		if d.touched.Load() {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
