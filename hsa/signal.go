package hsa

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/kfd"
)

// The layout of amd_signal_t.
const (
	signalSize = 64

	signalKind    = 0
	signalValue   = 8
	signalMailbox = 16
	signalEventID = 24
	signalEndTick = 40
	signalQueue   = 48

	signalKindUser     = 1
	signalKindDoorbell = ^uint64(0)
)

const (
	signalBlockSize = 256 * signalSize
	// reservedSignals are left for waits when memory is full, since freeing takes a wait.
	reservedSignals = 16
)

// A Signal tells that one packet has completed. It fires once: the CPU, and the
// queues of any agent, can wait for that.
//
// A barrier waits for the value to equal zero, so a signal that is rearmed
// early hangs it. Hence signals are counted: whoever queues a packet that names
// one holds a reference until that packet has retired. Its methods are safe for
// concurrent use by those who hold one.
type Signal struct {
	agent   *Agent
	domain  *Domain // of its present use
	memory  kfd.Mapped
	refs    atomic.Int32
	aborted atomic.Bool
	quiet   bool // see [Signal.Quieten]
}

// signalPool holds an agent's signals. All raise the same driver event, so
// their number is not bound by the driver's 4095. It outlasts the agent's domains, because
// packets of other GPUs may still name a signal.
type signalPool struct {
	mu   sync.Mutex
	all  []*Signal
	idle []*Signal
}

// NewSignal returns a signal that has not fired, with one reference.
func (a *Agent) NewSignal() (*Signal, error) {
	if err := a.start(); err != nil {
		return nil, err
	}
	for {
		if s, err := a.signals.take(a.Domain(), reservedSignals); s != nil || err != nil {
			return s, err
		}
		block, err := a.allocate(signalBlockSize, controlFlags, true)
		if err != nil {
			return nil, err
		}
		a.signals.add(a, block.Bytes())
	}
}

// ReservedSignal is for a wait to which [Agent.NewSignal] has refused one. It may return nil.
func (a *Agent) ReservedSignal() *Signal {
	s, _ := a.signals.take(a.Domain(), 0)
	return s
}

// take returns nil unless there are more than leave.
func (p *signalPool) take(d *Domain, leave int) (*Signal, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := d.Err(); err != nil || len(p.idle) <= leave {
		return nil, err
	}
	s := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	s.domain, s.quiet = d, false
	s.refs.Store(1)
	s.memory.Store64(signalValue, 1)
	if s.aborted.Load() {
		s.aborted.Store(false)
	}
	return s, nil
}

func (p *signalPool) add(a *Agent, memory kfd.Mapped) {
	signals := make([]Signal, len(memory)/signalSize)
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range signals {
		s := &signals[i]
		s.agent, s.memory = a, memory[i*signalSize:][:signalSize]
		initSignal(s.memory, a.monitor.completion)
		p.all, p.idle = append(p.all, s), append(p.idle, s)
	}
}

func initSignal(memory kfd.Mapped, event kfd.Event) {
	memory.Store64(signalKind, signalKindUser)
	memory.Store64(signalMailbox, uint64(event.Mailbox))
	memory.Store32(signalEventID, uint32(event.ID))
}

// abort fires the signals of a domain whose queues are gone.
func (p *signalPool) abort(d *Domain) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.all {
		if s.domain == d && !s.Fired() {
			s.aborted.Store(true)
			s.memory.Store64(signalValue, 0)
		}
	}
}

// Quieten spares a transfer its interrupt, unless waits with ctx are to park early. It is for a new
// signal that should fire within microseconds, since a wait for it can only poll.
func (s *Signal) Quieten(ctx context.Context) { s.quiet = ctx.Value(spinKey{}) == nil }

// Retain adds a reference.
func (s *Signal) Retain() { s.refs.Add(1) }

// Release drops a reference. With the last, the signal is free for reuse.
func (s *Signal) Release() {
	if s.refs.Add(-1) > 0 {
		return
	}
	p := &s.agent.signals
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, s)
}

// Fired reports whether the packet has completed, or never will: see [Signal.Err].
func (s *Signal) Fired() bool { return int64(s.memory.Load64(signalValue)) <= 0 }

// Err returns the fault that fired the signal in place of its packet, if any.
func (s *Signal) Err() error {
	if s.aborted.Load() {
		return s.domain.Err()
	}
	return nil
}

// Timestamp returns when the signal's packet completed on a compute queue.
func (s *Signal) Timestamp() Timestamp { return Timestamp(s.memory.Load64(signalEndTick)) }

// handle is the signal as a packet names it. Nil is no signal.
func (s *Signal) handle() uint64 {
	if s == nil {
		return 0
	}
	return uint64(s.memory.Addr())
}
