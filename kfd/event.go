package kfd

import (
	"errors"
	"math"
	"runtime"
	"sync"
	"time"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

// EventID names an event within the process.
type EventID uint32

// EventKind says what fires an event.
type EventKind uint32

// The kinds of event. Memory and hardware events hear of every GPU, but only of
// faults after their creation.
const (
	EventSignal   EventKind = uapi.KFD_IOC_EVENT_SIGNAL       // an interrupt from a queue, or SetEvent
	EventMemory   EventKind = uapi.KFD_IOC_EVENT_MEMORY       // a GPU's page fault
	EventHardware EventKind = uapi.KFD_IOC_EVENT_HW_EXCEPTION // a GPU's reset
)

// An Event is something that a thread can sleep on.
type Event struct {
	ID EventID

	// Mailbox is where a GPU writes the ID before it interrupts. Only signal
	// events have one.
	Mailbox Addr
}

// The event page has a mailbox for each signal event.
const (
	mailboxSize   = 8
	eventPageSize = uapi.KFD_SIGNAL_EVENT_LIMIT * mailboxSize
)

type eventPage struct {
	mu    sync.Mutex
	block // empty until the kernel has taken it
	// courier is the event that brought the kernel the page, until it is destroyed.
	courier EventID
}

// UseEventPage lets the GPU fire signal events, by mapping the page of their
// mailboxes on it. The first GPU to ask allocates the page, which the kernel
// then keeps until the program exits. Later calls do nothing.
func (g *GPU) UseEventPage() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.hasEventPage {
		return nil
	}
	page := &g.p.events
	page.mu.Lock()
	defer page.mu.Unlock()
	var err error
	if page.cpu == nil {
		err = g.createEventPage()
	} else {
		err = g.p.MapMemory(page.handle, g.id)
	}
	// Newer kernels reserve id 0, which stands for no event in a signal. On the
	// others the courier has it, and stays to keep it out of use.
	if err == nil && page.courier != 0 {
		if err = g.p.DestroyEvent(page.courier); err == nil {
			page.courier = 0
		}
	}
	g.hasEventPage = err == nil
	return err
}

func (g *GPU) createEventPage() error {
	flags := memKindBits[MemGTT] | MemFlags{Writable: true, Executable: true, Coherent: true, Uncached: true}.bits()
	p := g.p
	b, err := g.newBlock(alignUp(eventPageSize, pageSize), flags, g.render)
	if err != nil {
		return err
	}
	if err := p.MapMemory(b.handle, g.id); err != nil {
		return errors.Join(err, p.freeBlock(b))
	}
	// The page goes to the kernel with the creation of an event.
	args := uapi.CreateEventArgs{EventPageOffset: uint64(b.handle), EventType: uapi.KFD_IOC_EVENT_SIGNAL}
	if err := p.ioctl("CREATE_EVENT with the event page", uapi.AMDKFD_IOC_CREATE_EVENT, uapi.Bytes(&args)); err != nil {
		return errors.Join(err, p.UnmapMemory(b.handle, g.id), p.freeBlock(b))
	}
	p.events.block, p.events.courier = b, EventID(args.EventID)
	return nil
}

// CreateEvent makes an event. One that resets automatically wakes the threads
// that sleep on it, or else the next one to wait; any other stays fired.
// The caller ends it with [Process.DestroyEvent].
//
// A process has 4095 signal events, and then ENOSPC. Where there are GPUs, one of
// them must have called [GPU.UseEventPage] before the first.
func (p *Process) CreateEvent(kind EventKind, autoReset bool) (Event, error) {
	var page Addr
	if kind == EventSignal {
		var err error
		if page, err = p.mailboxes(); err != nil {
			return Event{}, err
		}
	}
	args := uapi.CreateEventArgs{EventType: uint32(kind), AutoReset: flag(autoReset)}
	if err := p.ioctl("CREATE_EVENT", uapi.AMDKFD_IOC_CREATE_EVENT, uapi.Bytes(&args)); err != nil {
		return Event{}, err
	}
	event := Event{ID: EventID(args.EventID)}
	if page != 0 {
		event.Mailbox = page + Addr(args.EventSlotIndex)*mailboxSize
	}
	return event, nil
}

// mailboxes returns the address of the event page, or 0 if no GPU could use one.
func (p *Process) mailboxes() (Addr, error) {
	p.events.mu.Lock()
	page := p.events.cpu.Addr()
	p.events.mu.Unlock()
	if page != 0 {
		return page, nil
	}
	// Without a page the kernel would make its own, which no discrete GPU can
	// reach, and refuse ours for good (allocate_event_notification_slot).
	gpus, err := p.offeredGPUs()
	if err == nil && len(gpus) > 0 {
		err = errors.New("kfd: a signal event needs the event page: call UseEventPage on a GPU first")
	}
	return 0, err
}

// SetEvent fires a signal event.
func (p *Process) SetEvent(id EventID) error {
	return p.ioctl("SET_EVENT", uapi.AMDKFD_IOC_SET_EVENT, uapi.Bytes(&uapi.SetEventArgs{EventID: uint32(id)}))
}

// DestroyEvent ends an event. Waits on it fail with EIO.
func (p *Process) DestroyEvent(id EventID) error {
	return p.ioctl("DESTROY_EVENT", uapi.AMDKFD_IOC_DESTROY_EVENT, uapi.Bytes(&uapi.DestroyEventArgs{EventID: uint32(id)}))
}

// An EventWait is one entry of [Process.WaitEvents].
type EventWait struct {
	ID   EventID
	Kind EventKind // as the event was created

	// Age is what this waiter last saw of a signal event. Start at 1 and keep
	// what the wait leaves here: the event then counts as fired whenever it has
	// fired since, even if another waiter consumed that. Age is ignored if it is
	// 0 or the driver lacks FeatureEventAge.
	Age uint64

	// The wait fills the one that belongs to Kind. Its GPU is 0 unless the event
	// fired, and in Hardware also if the driver lacks FeatureResetData.
	Memory   MemoryFault
	Hardware HardwareFault
}

// A MemoryFault is an access that a GPU could not make. The driver has stopped
// all the queues of the process on that GPU.
type MemoryFault struct {
	GPU        GPUID
	Addr       Addr // rounded down to a page
	NotPresent bool
	ReadOnly   bool
	NoExecute  bool
	Imprecise  bool // the address is not known
	ECC        bool // the cause is corrupt memory, not the program
}

// A HardwareFault is the reset of a GPU, which another process may have caused.
type HardwareFault struct {
	GPU        GPUID
	EngineOnly bool // one engine was reset, not the whole GPU
	ECC        bool // the cause is corrupt memory, not a hang
	MemoryLost bool
}

// WaitEvents sleeps until one of the events has fired, or all of them, and
// reports whether that happened in time. The timeout is rounded up to
// milliseconds; 0 polls and a negative one never ends.
//
// Nothing marks which signal event fired, except a change of its Age. The wait
// holds a thread, and only [Process.SetEvent] or [Process.DestroyEvent] cuts it
// short. It writes to events, so each waiter needs a list of its own. Without
// [FeatureWaitRestart], a Unix signal can make it miss an event that resets automatically.
func (p *Process) WaitEvents(events []EventWait, all bool, timeout time.Duration) (fired bool, err error) {
	data := make([]uapi.EventData, len(events))
	for i, e := range events {
		data[i].EventID = uint32(e.ID)
		if e.Kind == EventSignal {
			data[i].Signal().LastEventAge = e.Age
		}
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	args := uapi.WaitEventsArgs{
		EventsPtr: pin(&pinner, data), NumEvents: uint32(len(data)),
		WaitForAll: flag(all), Timeout: timeoutMillis(timeout),
	}
	if err := p.ioctl("WAIT_EVENTS", uapi.AMDKFD_IOC_WAIT_EVENTS, uapi.Bytes(&args)); err != nil {
		return false, err
	}
	for i := range events {
		events[i].read(&data[i])
	}
	return args.WaitResult == uapi.KFD_IOC_WAIT_RESULT_COMPLETE, nil
}

func (w *EventWait) read(data *uapi.EventData) {
	switch w.Kind {
	case EventSignal:
		w.Age = data.Signal().LastEventAge
	case EventMemory:
		m := data.Memory()
		w.Memory = MemoryFault{
			GPU:        GPUID(m.GPUID),
			Addr:       Addr(m.VA),
			NotPresent: m.Failure.NotPresent != 0,
			ReadOnly:   m.Failure.ReadOnly != 0,
			NoExecute:  m.Failure.NoExecute != 0,
			Imprecise:  m.Failure.Imprecise != 0,
			ECC:        m.ErrorType == uapi.KFD_MEM_ERR_SRAM_ECC || m.ErrorType == uapi.KFD_MEM_ERR_POISON_CONSUMED,
		}
	case EventHardware:
		h := data.Hardware()
		w.Hardware = HardwareFault{
			GPU:        GPUID(h.GPUID),
			EngineOnly: h.ResetType == uapi.KFD_HW_EXCEPTION_PER_ENGINE_RESET,
			ECC:        h.ResetCause == uapi.KFD_HW_EXCEPTION_ECC,
			MemoryLost: h.MemoryLost != 0,
		}
	}
}

func timeoutMillis(d time.Duration) uint32 {
	if d < 0 {
		return uapi.KFD_EVENT_TIMEOUT_INFINITE
	}
	const longest = math.MaxInt32 * time.Millisecond // user_timeout_to_jiffies
	return uint32((min(d, longest) + time.Millisecond - 1) / time.Millisecond)
}
