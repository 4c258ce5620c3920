package drivertest

import (
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

const (
	manual, auto = 0, 1 // the values of auto_reset
	anyOf, allOf = 0, 1 // the values of wait_for_all

	eventPageSize = 8 * uapi.KFD_SIGNAL_EVENT_LIMIT
)

// eventPageCases follow the page that the kernel makes when it is given none.
// The part of it that is mapped limits the number of signal events.
var eventPageCases = []testCase{
	{name: "no event page before the first signal", want: "EINVAL", run: func(s *session) string {
		return s.tryMmap(eventPageSize, uapi.KFD_MMAP_TYPE_EVENTS)
	}},
	{name: "an event page on no GPU", want: "EINVAL", run: func(s *session) string {
		return outcome(s.create(&uapi.CreateEventArgs{EventPageOffset: uint64(s.absent) << 32}))
	}},
	{name: "signals with the page unmapped", run: (*session).exhaustSignals, want: "255 then ENOSPC; ok"},
	{name: "mapping more than the page", want: "EINVAL", run: func(s *session) string {
		return s.tryMmap(2*max(eventPageSize, uint64(os.Getpagesize())), uapi.KFD_MMAP_TYPE_EVENTS)
	}},
	{name: "signals with the page mapped", want: "ok; 4095 then ENOSPC; ok", run: func(s *session) string {
		return seq(s.tryMmap(eventPageSize, uapi.KFD_MMAP_TYPE_EVENTS), s.exhaustSignals())
	}},
	{name: "a mailbox neither shows nor causes a firing", want: "ffffffffffffffff; ok; ffffffffffffffff; ok; timeout", run: func(s *session) string {
		id := s.signal(manual)
		addr, err := s.mmap(eventPageSize, uapi.KFD_MMAP_TYPE_EVENTS)
		s.must(err)
		defer func() { s.must(s.driver.Munmap(addr, eventPageSize)) }()
		page, slot := mappedAt(addr, eventPageSize), 8*int(id)
		mailbox := func() string { return fmt.Sprintf("%x", page.Load64(slot)) }
		before := seq(mailbox(), s.set(id), mailbox(), s.reset(id))
		page.Store64(slot, uint64(id))
		return seq(before, s.wait(anyOf, 5, id))
	}},
}

var eventCases = []testCase{
	{name: "a signal event", run: describe(uapi.KFD_IOC_EVENT_SIGNAL), want: "id=0x1 slot=1 trigger=0x1 page=0x8000000000000000; ok; ok"},
	{name: "a debug event", run: describe(uapi.KFD_IOC_EVENT_DEBUG_EVENT), want: "id=0x1 slot=1 trigger=0x1 page=0x8000000000000000; EINVAL; EINVAL"},
	{name: "a memory event", run: describe(uapi.KFD_IOC_EVENT_MEMORY), want: nonSignal},
	{name: "a hardware event", run: describe(uapi.KFD_IOC_EVENT_HW_EXCEPTION), want: nonSignal},
	{name: "an event of an unknown type", run: describe(99), want: nonSignal},
	{name: "event 0", want: "EINVAL; EINVAL failed", run: func(s *session) string { return seq(s.set(0), s.poll(0)) }},
	{name: "a destroyed event", want: "ok; EINVAL; EINVAL; EINVAL; EINVAL failed", run: func(s *session) string {
		id := s.signal(manual)
		return seq(s.destroy(id), s.set(id), s.reset(id), s.destroy(id), s.poll(id))
	}},
	{name: "the lowest free id is next", want: "ok; true", run: func(s *session) string {
		first, _ := s.signal(manual), s.signal(manual)
		return seq(s.destroy(first), fmt.Sprint(s.signal(manual) == first))
	}},
}

const nonSignal = "id=0x40000000 slot=0 trigger=0x40000000 page=0x0; EINVAL; EINVAL"

var waitCases = []testCase{
	{name: "a timeout is a success", want: "timeout; timeout", run: func(s *session) string {
		id := s.signal(auto)
		return seq(s.poll(id), s.wait(anyOf, 1, id))
	}},
	{name: "manual reset", want: "ok; fired; fired; ok; timeout", run: func(s *session) string {
		id := s.signal(manual)
		return seq(s.set(id), s.poll(id), s.poll(id), s.reset(id), s.poll(id))
	}},
	{name: "automatic reset does not count", want: "ok; ok; fired; timeout", run: func(s *session) string {
		id := s.signal(auto)
		return seq(s.set(id), s.set(id), s.poll(id), s.poll(id))
	}},
	{name: "any of two", want: "ok; fired", run: func(s *session) string {
		a, b := s.signal(auto), s.signal(auto)
		return seq(s.set(b), s.wait(anyOf, 0, a, b))
	}},
	{name: "all of two", want: "ok; ok; fired", run: func(s *session) string {
		a, b := s.signal(auto), s.signal(auto)
		return seq(s.set(a), s.set(b), s.wait(allOf, 0, a, b))
	}},
	{name: "a wait that times out consumes a firing", want: "ok; timeout; timeout", run: func(s *session) string {
		a, b := s.signal(auto), s.signal(auto)
		return seq(s.set(a), s.wait(allOf, 0, a, b), s.poll(a))
	}},
	{name: "a wait that fails consumes a firing", want: "ok; EINVAL failed; timeout", run: func(s *session) string {
		id := s.signal(auto)
		return seq(s.set(id), s.wait(anyOf, 0, id, id+100), s.poll(id))
	}},
	{name: "any of none", want: "fired", run: func(s *session) string { return s.wait(anyOf, 50) }},
	{name: "a null list of events", want: "EFAULT", run: func(s *session) string {
		return s.call(uapi.AMDKFD_IOC_WAIT_EVENTS, uapi.Bytes(&uapi.WaitEventsArgs{NumEvents: 1}))
	}},
	{name: "one firing wakes all sleepers and is then gone", pauses: true, want: "ok; fired; fired; timeout", run: func(s *session) string {
		id := s.signal(auto)
		a, b := s.sleeper(id), s.sleeper(id)
		time.Sleep(s.pause)
		set := s.set(id)
		return seq(set, <-a, <-b, s.poll(id))
	}},
	{name: "destroying an event fails its sleeper", pauses: true, want: "ok; EIO failed", run: func(s *session) string {
		id := s.signal(auto)
		sleeper := s.sleeper(id)
		time.Sleep(s.pause)
		destroy := s.destroy(id)
		return seq(destroy, <-sleeper)
	}},
	{
		name: "an age recalls a consumed firing", want: "timeout [1]; ok; fired [2]; fired [2]; timeout [2]; ok; fired [0]",
		needs: kfd.FeatureEventAge, old: "timeout [1]; ok; fired [1]; timeout [1]; timeout [2]; ok; fired [0]",
		run: func(s *session) string {
			id := s.signal(auto)
			return seq(s.pollAged(1, id), s.set(id), s.pollAged(1, id), s.pollAged(1, id), s.pollAged(2, id), s.set(id), s.pollAged(0, id))
		},
	},
	{
		name: "ages tell which event fired", want: "ok; ok; ok; fired [1 4]",
		needs: kfd.FeatureEventAge, old: "ok; ok; ok; fired [1 1]",
		run: func(s *session) string {
			a, b := s.signal(auto), s.signal(auto)
			return seq(s.set(b), s.set(b), s.set(b), s.pollAged(1, a, b))
		},
	},
}

func (s *session) mmap(size, offset uint64) (kfd.Addr, error) {
	return s.driver.Mmap(0, size, uapi.PROT_READ|uapi.PROT_WRITE, uapi.MAP_SHARED, s.fd, offset)
}

func (s *session) tryMmap(size, offset uint64) string {
	addr, err := s.mmap(size, offset)
	if err == nil {
		s.must(s.driver.Munmap(addr, size))
	}
	return outcome(err)
}

func (s *session) create(a *uapi.CreateEventArgs) error {
	err := s.ioctl(uapi.AMDKFD_IOC_CREATE_EVENT, uapi.Bytes(a))
	if err == nil {
		s.events = append(s.events, a.EventID)
	}
	return err
}

func (s *session) signal(autoReset uint32) uint32 {
	a := uapi.CreateEventArgs{AutoReset: autoReset}
	s.must(s.create(&a))
	return a.EventID
}

// exhaustSignals counts the signal events that fit, and then tries another kind.
func (s *session) exhaustSignals() string {
	for count := range 2 * uapi.KFD_SIGNAL_EVENT_LIMIT {
		if err := s.create(&uapi.CreateEventArgs{}); err != nil {
			other := s.create(&uapi.CreateEventArgs{EventType: uapi.KFD_IOC_EVENT_MEMORY})
			return seq(fmt.Sprint(count, " then ", outcome(err)), outcome(other))
		}
	}
	return "no limit"
}

// describe creates an event, and tries to set and reset it.
func describe(eventType uint32) func(*session) string {
	return func(s *session) string {
		a := uapi.CreateEventArgs{EventType: eventType}
		s.must(s.create(&a))
		created := fmt.Sprintf("id=%#x slot=%d trigger=%#x page=%#x", a.EventID, a.EventSlotIndex, a.EventTriggerData, a.EventPageOffset)
		return seq(created, s.set(a.EventID), s.reset(a.EventID))
	}
}

func (s *session) set(id uint32) string {
	return s.call(uapi.AMDKFD_IOC_SET_EVENT, uapi.Bytes(&uapi.SetEventArgs{EventID: id}))
}

func (s *session) reset(id uint32) string {
	return s.call(uapi.AMDKFD_IOC_RESET_EVENT, uapi.Bytes(&uapi.ResetEventArgs{EventID: id}))
}

func (s *session) destroy(id uint32) string {
	return s.call(uapi.AMDKFD_IOC_DESTROY_EVENT, uapi.Bytes(&uapi.DestroyEventArgs{EventID: id}))
}

func (s *session) poll(id uint32) string { return s.wait(anyOf, 0, id) }

func (s *session) wait(all, millis uint32, ids ...uint32) string {
	result, _ := s.waitAged(all, millis, 0, ids)
	return result
}

func (s *session) pollAged(age uint64, ids ...uint32) string {
	result, ages := s.waitAged(anyOf, 0, age, ids)
	return fmt.Sprint(result, " ", ages)
}

// sleeper waits in another goroutine, for longer than the session pauses.
func (s *session) sleeper(id uint32) <-chan string {
	result := make(chan string, 1)
	millis := uint32(4 * s.pause / time.Millisecond)
	go func() { result <- s.wait(anyOf, millis, id) }()
	return result
}

var waitResults = map[uint32]string{
	uapi.KFD_IOC_WAIT_RESULT_COMPLETE: "fired",
	uapi.KFD_IOC_WAIT_RESULT_TIMEOUT:  "timeout",
	uapi.KFD_IOC_WAIT_RESULT_FAIL:     "failed",
}

func (s *session) waitAged(all, millis uint32, age uint64, ids []uint32) (result string, ages []uint64) {
	data := make([]uapi.EventData, len(ids))
	for i, id := range ids {
		data[i].EventID = id
		data[i].Signal().LastEventAge = age
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	a := uapi.WaitEventsArgs{EventsPtr: pin(&pinner, data), NumEvents: uint32(len(data)), WaitForAll: all, Timeout: millis}
	err := s.ioctl(uapi.AMDKFD_IOC_WAIT_EVENTS, uapi.Bytes(&a))
	result = waitResults[a.WaitResult]
	if err != nil {
		result = outcome(err) + " " + result
	}
	for i := range data {
		ages = append(ages, data[i].Signal().LastEventAge)
	}
	return result, ages
}
