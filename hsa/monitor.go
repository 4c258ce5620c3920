package hsa

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rocgo/rocgo/kfd"
)

const (
	// recheckInterval bounds the harm of a lost interrupt while someone waits, and
	// of an old driver's lost event at any time.
	recheckInterval = 250 * time.Millisecond
	// pageFaultDelay is how long a wave's memory violation waits for the page
	// fault that usually lies behind it, and that alone knows the address.
	pageFaultDelay = 200 * time.Millisecond
	// A wait that fails is repeated after a pause that doubles each time, so that a passing
	// shortage is outlasted. After maxWaitFailures in a row, two seconds, the driver counts as gone.
	firstFailurePause = time.Millisecond
	maxWaitFailures   = 12

	forever time.Duration = -1
)

// The monitor's places in its list of events. Completion is last, so that it
// can be left out.
const (
	memoryEvent = iota
	hardwareEvent
	attentionEvent
	completionEvent
	eventCount
)

// monitor is the one goroutine of a process that sleeps in the driver.
//
// Interrupts merge, and an auto-reset event can be lost between two sleeps of
// one waiter (set_event in kfd_events.c). Neither matters here: an event only
// says "look", and every wake is followed by a look at everything.
type monitor struct {
	driver *kfd.Process
	losses *losses
	// attention is raised by queues that need the host, and by the host to
	// interrupt the sleep. completion is raised by every signal.
	attention, completion kfd.Event
	events                [eventCount]kfd.EventWait // owned by the goroutine
	created               []kfd.EventID             // likewise: all that exist
	stopped               chan struct{}

	mu       sync.Mutex
	agents   map[*Agent]struct{}
	queues   map[*ComputeQueue]struct{}
	sleepers map[*sleeper]struct{}
	// listening is whether completions wake the monitor. They do not while
	// nobody sleeps, so that work which nobody awaits costs the host nothing.
	listening bool
	stopping  bool
	broken    error
}

func startMonitor(driver *kfd.Process, losses *losses) (*monitor, error) {
	m := &monitor{
		driver:   driver,
		losses:   losses,
		stopped:  make(chan struct{}),
		agents:   make(map[*Agent]struct{}),
		queues:   make(map[*ComputeQueue]struct{}),
		sleepers: make(map[*sleeper]struct{}),
	}
	var events [eventCount]kfd.Event
	for i, kind := range [eventCount]kfd.EventKind{kfd.EventMemory, kfd.EventHardware, kfd.EventSignal, kfd.EventSignal} {
		event, err := m.createEvent(kind)
		if err != nil {
			return nil, errors.Join(err, m.destroyEvents())
		}
		events[i], m.events[i] = event, kfd.EventWait{ID: event.ID, Kind: kind}
	}
	m.attention, m.completion = events[attentionEvent], events[completionEvent]
	go m.run()
	return m, nil
}

func (m *monitor) createEvent(kind kfd.EventKind) (kfd.Event, error) {
	// A fault must not be lost, so its event stays set.
	event, err := m.driver.CreateEvent(kind, kind == kfd.EventSignal)
	if err == nil {
		m.created = append(m.created, event.ID)
	}
	return event, err
}

func (m *monitor) destroyEvent(id kfd.EventID) error {
	err := m.driver.DestroyEvent(id)
	if err == nil {
		m.created = slices.DeleteFunc(m.created, func(other kfd.EventID) bool { return other == id })
	}
	return err
}

func (m *monitor) destroyEvents() error {
	var errs []error
	for _, id := range slices.Clone(m.created) {
		errs = append(errs, m.destroyEvent(id))
	}
	return errors.Join(errs...)
}

// stop can be called again after an error.
func (m *monitor) stop() error {
	m.mu.Lock()
	m.stopping = true
	m.mu.Unlock()
	select {
	case <-m.stopped:
	default:
		if err := m.driver.SetEvent(m.attention.ID); err != nil {
			return err
		}
		<-m.stopped
	}
	return m.destroyEvents()
}

func (m *monitor) run() {
	defer close(m.stopped)
	for failures := 0; ; {
		listening, stopping := m.look()
		var err error
		switch {
		case stopping:
			// A last fault still costs the process its GPU.
			_ = m.sleep(m.events[:attentionEvent], 0)
			return
		case listening:
			err = m.sleep(m.events[:], recheckInterval)
		case m.driver.Version().Has(kfd.FeatureWaitRestart):
			err = m.sleep(m.events[:completionEvent], forever)
		default:
			err = m.sleep(m.events[:completionEvent], recheckInterval)
		}
		if err == nil {
			failures = 0
			continue
		}
		failures++
		if failures == maxWaitFailures {
			m.giveUp(fmt.Errorf("cannot wait for the GPU: %w", err))
			return
		}
		time.Sleep(firstFailurePause << (failures - 1))
	}
}

// sleep waits for one of events, which start with the two for faults.
func (m *monitor) sleep(events []kfd.EventWait, timeout time.Duration) error {
	fired, err := m.driver.WaitEvents(events, false, timeout)
	if err != nil || !fired {
		return err
	}
	for i := range events[:attentionEvent] {
		if m.reportLoss(&events[i]) {
			if err := m.renew(&events[i]); err != nil {
				return err
			}
		}
	}
	if m.driver.Version().Has(kfd.FeatureResetData) {
		return nil
	}
	return m.findNamelessReset()
}

// findNamelessReset is for drivers that fire the hardware event and leave its data
// out (copy_signaled_event_data). Any GPU may have been reset, so all in use are lost.
func (m *monitor) findNamelessReset() error {
	event := m.events[hardwareEvent:][:1]
	if fired, err := m.driver.WaitEvents(event, false, 0); err != nil || !fired {
		return err
	}
	if !m.reportLoss(&event[0]) {
		m.mu.Lock()
		for a := range m.agents {
			fault := &Fault{GPU: a.node.GPUID, Kind: Reset, Reason: "the driver does not say of which GPU; the kernel's log has the cause"}
			m.losses.add(fault)
			a.Domain().end(fault)
		}
		m.mu.Unlock()
	}
	return m.renew(&event[0])
}

// reportLoss passes on the fault that an event holds, if it holds one.
func (m *monitor) reportLoss(event *kfd.EventWait) bool {
	var fault *Fault
	switch {
	case event.Memory.GPU != 0:
		fault = pageFault(event.Memory)
		fault.pc = m.driver.FaultingInstruction(fault.GPU)
	case event.Hardware.GPU != 0:
		fault = &Fault{GPU: event.Hardware.GPU, Kind: Reset, Reason: "its memory is lost; the kernel's log has the cause"}
	default:
		return false
	}
	m.losses.add(fault)
	m.mu.Lock()
	defer m.mu.Unlock()
	for a := range m.agents {
		if a.node.GPUID == fault.GPU {
			a.Domain().end(fault)
		}
	}
	return true
}

// renew replaces a fault event, which cannot be reset, so that the faults of
// other GPUs are still heard.
func (m *monitor) renew(event *kfd.EventWait) error {
	fresh, err := m.createEvent(event.Kind)
	if err != nil {
		return err
	}
	old := []kfd.EventWait{{ID: event.ID, Kind: event.Kind}}
	*event = kfd.EventWait{ID: fresh.ID, Kind: event.Kind}
	// Another GPU may have faulted before the fresh event existed.
	_, err = m.driver.WaitEvents(old, false, 0)
	m.reportLoss(&old[0])
	return errors.Join(err, m.destroyEvent(old[0].ID))
}

// look serves the queues and wakes the sleepers whose signals have fired.
func (m *monitor) look() (listening, stopping bool) {
	if m.seesViolation() {
		_ = m.sleep(m.events[:attentionEvent], pageFaultDelay) // a lasting failure shows in run
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for q := range m.queues {
		if fault := q.serve(); fault != nil {
			fault.GPU, fault.queue = q.agent.node.GPUID, q
			if fault.Kind != BadPacket {
				fault.Addr = kfd.Addr(q.agent.gpu.takeTrap().PC())
			}
			q.domain.end(fault)
			delete(m.queues, q)
		}
	}
	m.findSilentTraps()
	// Those just woken tend to sleep again, so listen for one more round.
	m.listening = len(m.sleepers) > 0
	for z := range m.sleepers {
		if z.signal.Fired() {
			delete(m.sleepers, z)
			z.wake <- struct{}{}
		}
	}
	return m.listening, m.stopping
}

// findSilentTraps looks for what the trap handler has left, where nothing else tells
// of a trap. That does not name the queue, so every user of the GPU gets the fault.
func (m *monitor) findSilentTraps() {
	for a := range m.agents {
		if !a.gpu.silentTraps {
			continue
		}
		record := a.gpu.takeTrap()
		if record == 0 {
			continue
		}
		fault := queueFault(record.ErrorWord(), 0)
		fault.GPU, fault.Addr = a.node.GPUID, kfd.Addr(record.PC())
		for user := range m.agents {
			if user.gpu == a.gpu {
				user.Domain().end(fault)
			}
		}
	}
}

func (m *monitor) seesViolation() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for q := range m.queues {
		if fault := q.fault(); fault != nil && fault.Kind == MemoryViolation && q.domain.Err() == nil {
			return true
		}
	}
	for a := range m.agents {
		record := a.gpu.lastTrap()
		if a.gpu.silentTraps && record != 0 && queueFault(record.ErrorWord(), 0).Kind == MemoryViolation && a.Domain().Err() == nil {
			return true
		}
	}
	return false
}

func (m *monitor) giveUp(cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.broken = cause
	for a := range m.agents {
		a.Domain().end(cause)
	}
}

func (m *monitor) addAgent(a *Agent) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.agents[a] = struct{}{}
	if m.broken != nil {
		a.Domain().end(m.broken)
	}
}

// renewDomain replaces one that has ended, unless the new one could not work either.
func (m *monitor) renewDomain(a *Agent) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.broken != nil {
		return m.broken
	}
	if fault := a.loss(); fault != nil {
		return fault
	}
	a.gpu.takeTrap() // further waves of the old domain may have left theirs
	a.domain.Store(newDomain(a))
	return nil
}

func (m *monitor) removeAgent(a *Agent) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.agents, a)
	for q := range m.queues {
		if q.agent == a {
			delete(m.queues, q)
		}
	}
}

func (m *monitor) addQueue(q *ComputeQueue) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.queues[q] = struct{}{}
}

func (m *monitor) removeQueue(q *ComputeQueue) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.queues, q)
}

func (m *monitor) addSleeper(z *sleeper) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sleepers[z] = struct{}{}
	if m.listening {
		return nil
	}
	err := m.driver.SetEvent(m.attention.ID)
	m.listening = err == nil
	return err
}

// removeSleeper leaves z ready for reuse.
func (m *monitor) removeSleeper(z *sleeper) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.sleepers, z)
	z.signal = nil
	select {
	case <-z.wake:
	default:
	}
}
