package hostcall

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
)

const testPackets = 3

// A wave plays the device library's part, with one lane and one packet.
type wave struct {
	*Buffer
	stdout, stderr bytes.Buffer
}

func newWave() *wave {
	w, out := new(wave), new(Output)
	out.Set(&w.stdout, &w.stderr)
	w.Buffer = New(make([]byte, Size(testPackets)), testPackets, 0, out, nil)
	return w
}

// post makes packet 1 the only request.
func (w *wave) post(service uint32, first uint64, rest []byte) {
	w.header(1).Store64(headerNext, 0)
	w.header(1).Store64(headerLanes, 1<<63)
	w.header(1).Store32(headerService, service)
	w.header(1).Store32(headerControl, controlReady)
	w.slot(1, 63).Store64(0, first)
	copy(w.slot(1, 63)[wordSize:], rest)
	w.memory.Store64(bufferReadyStack, 1)
}

func (w *wave) printf(t *testing.T, stream uint64, call ...any) int32 {
	t.Helper()
	data, descriptor := append(encode(stream), encode(call...)...), uint64(descriptorBegin)
	for len(data) > 0 {
		piece := data[:min(len(data), slotSize-wordSize)]
		if data = data[len(piece):]; len(data) == 0 {
			descriptor |= descriptorEnd
		}
		descriptor = descriptor&^(descriptorWordsMask<<descriptorWordsShift) | uint64(len(piece)/wordSize)<<descriptorWordsShift
		w.post(servicePrintf, descriptor, piece)
		if err := w.Serve(); err != nil || w.Pending() || w.header(1).Load32(headerControl) != 0 {
			t.Fatalf("the request was not answered: %v", err)
		}
		descriptor = w.slot(1, 63).Load64(0)
	}
	return int32(descriptor)
}

func TestFreeStackHoldsEachPacketOnce(t *testing.T) {
	w := newWave()
	var seen []uint64
	for link := w.memory.Load64(bufferFreeStack); link != 0 && len(seen) <= testPackets; {
		index := link & w.memory.Load64(bufferIndexMask)
		seen, link = append(seen, index), w.header(int(index)).Load64(headerNext)
	}
	if len(seen) != testPackets || seen[0] != 2 || seen[1] != 1 || seen[2] != 0 {
		t.Errorf("the free stack is %v", seen)
	}
}

func TestPrintf(t *testing.T) {
	w, long := newWave(), strings.Repeat("word ", 100)
	if n := w.printf(t, toStdout, "%s%d", long, 7); n != 501 || w.stdout.String() != long+"7" {
		t.Errorf("printf = %d, and printed %q", n, &w.stdout)
	}
	if n := w.printf(t, toStderr, "oh"); n != 2 || w.stderr.String() != "oh" {
		t.Errorf("printf = %d, and printed %q", n, &w.stderr)
	}
	_, closed := io.Pipe()
	closed.Close()
	w.messages.out.Set(closed, nil)
	if n := w.printf(t, toStdout, "lost"); n != -1 {
		t.Errorf("printf to a closed pipe = %d", n)
	}
}

func TestRefusedPrintfSaysWhy(t *testing.T) {
	for _, c := range []struct {
		reason string
		held   int
		stream uint64
		text   string
	}{
		{"longer than the limit", 0, toStdout, strings.Repeat("x", maxMessage)},
		{"unfinished ones exceed", maxHeld - 100, toStdout, strings.Repeat("x", 200)},
		{"control word 0x2", 0, 2, "x"},
	} {
		w := newWave()
		w.messages.held = c.held
		if n := w.printf(t, c.stream, c.text); n != -1 || w.stdout.Len() > 0 || !strings.Contains(w.stderr.String(), c.reason) {
			t.Errorf("printf = %d with %q, want -1 with %q", n, &w.stderr, c.reason)
		}
		if w.messages.held != c.held || len(w.messages.open) > 0 {
			t.Errorf("%s: %d bytes of %d messages are left", c.reason, w.messages.held-c.held, len(w.messages.open))
		}
	}
}

func TestBadRequests(t *testing.T) {
	for _, c := range []struct {
		want   error
		reason string
		spoil  func(*wave)
	}{
		{errors.ErrUnsupported, "service 99", func(w *wave) { w.post(99, 0, nil) }},
		{ErrDamaged, "never began", func(w *wave) { w.post(servicePrintf, 5<<descriptorIDShift, nil) }},
		{ErrDamaged, "does not end", func(w *wave) { w.header(1).Store64(headerNext, testPackets) }},
		{ErrDamaged, "holds no request", func(w *wave) { w.header(1).Store64(headerNext, 1) }},
		{ErrDamaged, "than there are work-items", func(w *wave) {
			for range testPackets * 64 {
				if err := w.Serve(); err != nil {
					t.Error(err)
				}
				w.post(servicePrintf, descriptorBegin, nil)
			}
		}},
	} {
		w := newWave()
		w.post(servicePrintf, descriptorBegin, nil)
		c.spoil(w)
		if err := w.Serve(); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("Serve = %v, want %q", err, c.reason)
		}
	}
}

func FuzzServe(f *testing.F) {
	w := newWave()
	w.post(servicePrintf, descriptorBegin|descriptorEnd|3<<descriptorWordsShift, encode(uint64(toStdout), "%d", 1))
	f.Add([]byte(w.memory[:payloadsOffset(testPackets)]), []byte(w.slot(1, 63)))
	f.Fuzz(func(t *testing.T, headers, slot []byte) {
		w := newWave()
		w.messages.out.Set(io.Discard, io.Discard)
		copy(w.memory, headers)
		copy(w.slot(1, 63), slot)
		if err := w.Serve(); err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, errors.ErrUnsupported) || w.Pending() {
			t.Errorf("Serve = %v, and Pending = %v", err, w.Pending())
		}
	})
}
