package hipapi

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi/internal/fdshare"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc"
	"github.com/rocgo/rocgo/roc/timeline"
)

// An IpcEventHandle names an event to other processes, as an [IpcMemHandle] names memory. It is
// good until that event is destroyed.
type IpcEventHandle [64]byte

// ipcEventHandle is the start of an IpcEventHandle.
type ipcEventHandle struct {
	Format [8]byte
	Name   fdshare.Name
}

var ipcEventFormat = [8]byte{'r', 'o', 'c', 'g', 'o', 'e', 0, 1}

// A sharedEvent is the page through which processes see one event. Its first word counts the
// recordings. Each of those has one of the other words, in turn, where its stream stores its number.
type sharedEvent struct {
	pinned *roc.Buffer

	mu    sync.Mutex
	page  kfd.Mapped // nil once closed
	file  *os.File   // until it is offered
	offer *fdshare.Offer
	users []amd.Event // that name the page, and may be unfinished
}

// A recordingNumber counts a shared event's recordings, from 1.
type recordingNumber uint64

const sharedEventSlots = 511

func (n recordingNumber) offset() int { return 8 * (1 + int(n%sharedEventSlots)) }

// openSharedEvent takes the file over, even if it fails.
func (d *Device) openSharedEvent(file *os.File) (*sharedEvent, error) {
	page, err := fdshare.MapPage(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	x := &sharedEvent{page: page, file: file}
	if x.pinned, err = d.gpu.Pin(page, false); err != nil {
		return nil, errors.Join(err, x.close())
	}
	d.runtime.sharedEvents.open.Store(x, struct{}{})
	return x, nil
}

// close is for when no GPU has the page any more.
func (x *sharedEvent) close() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.page == nil {
		return nil
	}
	err := errors.Join(x.withdraw(), fdshare.UnmapPage(x.page))
	x.page = nil
	return err
}

func (x *sharedEvent) withdraw() (err error) {
	if x.offer != nil {
		err = x.offer.Close()
	} else if x.file != nil {
		err = x.file.Close()
	}
	x.offer, x.file = nil, nil
	return err
}

// destroy lets the page go once the commands that name it are complete.
func (x *sharedEvent) destroy(all *sharedEvents) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	users := x.users
	go func() {
		_ = timeline.AwaitAll(context.Background(), users, amd.Event.AwaitCompletion) // only a context ends it
		if x.pinned.Free() == nil {
			_ = x.close() // nobody is left to tell
			all.open.Delete(x)
		}
	}()
	return x.withdraw()
}

// sharedEvents has those whose pages are mapped. Close must unmap them.
type sharedEvents struct{ open sync.Map }

func (s *sharedEvents) close() {
	for x := range s.open.Range {
		_ = x.(*sharedEvent).close() // the runtime has been closed already
	}
}

func (x *sharedEvent) load(offset int) recordingNumber {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.page == nil {
		return 0
	}
	return recordingNumber(x.page.Load64(offset))
}

func (x *sharedEvent) latest() recordingNumber { return x.load(0) }

func (x *sharedEvent) isComplete(n recordingNumber) bool { return x.load(n.offset()) >= n }

func (x *sharedEvent) nextRecording() (recordingNumber, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for x.page != nil {
		if n := x.page.Load64(0); x.page.CompareAndSwap64(0, n, n+1) {
			return recordingNumber(n + 1), nil
		}
	}
	return 0, refuse(ErrContextIsDestroyed, "the event has been destroyed")
}

func (x *sharedEvent) enqueue(s *Stream, n recordingNumber, command func(word roc.Span) amd.Command) error {
	word, err := x.pinned.Span().Slice(uint64(n.offset()), 8)
	if err == nil {
		err = s.enqueue(new(command(word)))
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	last := s.queue.Last()
	x.users = append(slices.DeleteFunc(x.users, func(e amd.Event) bool { return e.Timeline() == last.Timeline() || e.SeenComplete() }), last)
	return err
}

func (x *sharedEvent) record(s *Stream) (recordingNumber, error) {
	n, err := x.nextRecording()
	if err != nil {
		return 0, err
	}
	return n, x.enqueue(s, n, func(word roc.Span) amd.Command { return amd.WriteValue(word, uint64(n)) })
}

func (x *sharedEvent) holdUntil(s *Stream, n recordingNumber) error {
	return x.enqueue(s, n, func(word roc.Span) amd.Command {
		return amd.AwaitValue(word, func(stored uint64) bool { return recordingNumber(stored) >= n })
	})
}

// await polls, since another process's interrupts do not reach this one.
func (x *sharedEvent) await(ctx context.Context, rt *Runtime, n recordingNumber) error {
	for pause := 10 * time.Microsecond; !x.isComplete(n); pause = min(2*pause, time.Millisecond) {
		if err := errors.Join(ctx.Err(), rt.context.Err()); err != nil {
			return err
		}
		time.Sleep(pause)
	}
	rt.platform.NoteForeignWrites()
	return nil
}

// IpcHandle returns a handle by which other processes can open an event that has [EventInterprocess].
func (e *Event) IpcHandle() (handle IpcEventHandle, err error) {
	err = e.call("Event.IpcHandle", func() error {
		if err := e.check(); err != nil {
			return err
		}
		x := e.shared
		if x == nil {
			return refuse(ErrInvalidConfiguration, "the event lacks the flag EventInterprocess")
		}
		x.mu.Lock()
		defer x.mu.Unlock()
		if x.offer == nil {
			var err error
			x.offer, err = fdshare.NewOffer(x.file)
			x.file = nil
			if err != nil {
				return err
			}
		}
		_, err := binary.Encode(handle[:], binary.LittleEndian, ipcEventHandle{ipcEventFormat, x.offer.Name})
		return err
	})
	return handle, err
}

// IpcOpenEventHandle returns an event of the device that is one with another process's. Each can
// record it, and a wait is for the latest recording of any. If the work before that recording
// fails, or its process ends first, the other processes wait until their contexts end.
func (d *Device) IpcOpenEventHandle(handle IpcEventHandle) (e *Event, err error) {
	err = d.call("IpcOpenEventHandle", func() error {
		var h ipcEventHandle
		if _, err := binary.Decode(handle[:], binary.LittleEndian, &h); err != nil || h.Format != ipcEventFormat {
			return refuse(ErrInvalidValue, "the handle is damaged, or is not from Event.IpcHandle of this library")
		}
		file, err := fdshare.Fetch(h.Name)
		if err != nil {
			return fetchError(err)
		}
		shared, err := d.openSharedEvent(file)
		if err == nil {
			e = &Event{device: d, flags: EventInterprocess | EventDisableTiming, shared: shared}
		}
		return err
	})
	return e, err
}
