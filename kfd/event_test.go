package kfd

import (
	"math"
	"syscall"
	"testing"
	"time"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

// dropTrimming leaves out the calls that align a first reservation, whose number
// depends on where it fell.
func (f *fake) dropTrimming() {
	for len(f.calls) > 1 && f.calls[1] == "munmap" {
		f.calls = append(f.calls[:1], f.calls[2:]...)
	}
}

func TestEventPage(t *testing.T) {
	f, p, g := openFake(t, 17)
	_, err := p.CreateEvent(EventSignal, true)
	expectError(t, err, "UseEventPage")
	f.expect(t, "")

	var page Addr
	handle(f, uapi.AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, func(a *uapi.AllocMemoryOfGPUArgs) {
		expectEqual(t, a.Flags, 0xd6000002) // what ROCr asks for
		page, a.Handle, a.MmapOffset = Addr(a.VAAddr), 42, 0x5000
	})
	var offered uint64
	handle(f, uapi.AMDKFD_IOC_CREATE_EVENT, func(a *uapi.CreateEventArgs) {
		offered, a.EventID, a.EventSlotIndex = a.EventPageOffset, 3, 3
	})
	const offer = "reserve alloc mmap(4,0x5000) madvise map create-event "
	f.fail["create-event"] = []error{syscall.EINVAL}
	expectErrno(t, g.UseEventPage(), syscall.EINVAL)
	f.dropTrimming()
	f.expect(t, offer+"unmap free munmap")

	must(t, g.UseEventPage())
	must(t, g.UseEventPage())
	f.dropTrimming()
	f.expect(t, offer+"destroy-event")
	expectEqual(t, offered, 42)

	second, err := p.AcquireGPU(nodeOf(t, p, 10))
	must(t, err)
	f.calls = nil
	must(t, second.UseEventPage())
	f.expect(t, "map")

	for kind, mailbox := range map[EventKind]Addr{EventSignal: page + 24, EventMemory: 0} {
		event, err := p.CreateEvent(kind, false)
		must(t, err)
		expectEqual(t, event, Event{3, mailbox})
		expectEqual(t, offered, 0)
	}
}

func TestEventZeroStaysOutOfUse(t *testing.T) {
	f, _, g := openFake(t, 6)
	must(t, g.UseEventPage())
	f.dropTrimming()
	f.expect(t, "reserve alloc mmap(4,0x0) madvise map create-event")
}

func TestWaitEventsReportsFaults(t *testing.T) {
	f, p, _ := openFake(t, 17)
	handle(f, uapi.AMDKFD_IOC_WAIT_EVENTS, func(a *uapi.WaitEventsArgs) {
		data := sliceAt[uapi.EventData](a.EventsPtr, a.NumEvents)
		*data[0].Memory() = uapi.MemoryExceptionData{Failure: uapi.MemoryExceptionFailure{ReadOnly: 1}, VA: 0x7000, GPUID: 777}
		*data[1].Memory() = uapi.MemoryExceptionData{Failure: uapi.MemoryExceptionFailure{Imprecise: 1}, GPUID: 777, ErrorType: 1}
		*data[2].Hardware() = uapi.HWExceptionData{MemoryLost: 1, GPUID: 51234}
	})
	waits := []EventWait{{Kind: EventMemory}, {Kind: EventMemory}, {Kind: EventHardware}}
	fired, err := p.WaitEvents(waits, false, -1)
	must(t, err)
	expectEqual(t, fired, true)
	expectEqual(t, [3]EventWait(waits), [3]EventWait{
		{Kind: EventMemory, Memory: MemoryFault{GPU: 777, Addr: 0x7000, ReadOnly: true}},
		{Kind: EventMemory, Memory: MemoryFault{GPU: 777, Imprecise: true, ECC: true}},
		{Kind: EventHardware, Hardware: HardwareFault{GPU: 51234, MemoryLost: true}},
	})
}

func TestTimeoutMillis(t *testing.T) {
	for d, want := range map[time.Duration]uint32{
		-1: math.MaxUint32, 0: 0, 1: 1, time.Millisecond: 1, time.Millisecond + 1: 2, math.MaxInt64: math.MaxInt32,
	} {
		expectEqual(t, timeoutMillis(d), want)
	}
}
