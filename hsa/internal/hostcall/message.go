package hostcall

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/kfd"
)

// A message comes in pieces of up to seven words, each after a descriptor.
const (
	descriptorBegin      = 1 << 0
	descriptorEnd        = 1 << 1
	descriptorWordsShift = 5
	descriptorWordsMask  = 7
	descriptorIDShift    = 8

	wordSize = 8

	// The first word of a printf says where it goes.
	toStdout = 0
	toStderr = 1

	printfFailed = math.MaxUint64 // -1
)

const (
	// maxMessage bounds the format and arguments of one printf, and also its text.
	maxMessage = 1 << 20
	// maxHeld bounds the unfinished messages of one buffer together.
	maxHeld = 256 << 20
)

var (
	errTooLong = fmt.Errorf("it is longer than the limit of %d bytes", maxMessage)
	errTooMany = fmt.Errorf("the unfinished ones exceed the limit of %d bytes", maxHeld)
)

// Output is where kernels print. Each printf is one Write, and no two overlap. The
// zero value stands for the standard output and error of the process.
type Output struct {
	mu             sync.Mutex
	stdout, stderr io.Writer
}

// Set changes the destinations. Nil stands for that of the process.
func (o *Output) Set(stdout, stderr io.Writer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stdout, o.stderr = stdout, stderr
}

func (o *Output) write(stream uint64, text []byte) (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if stream == toStderr {
		_, err = cmp.Or[io.Writer](o.stderr, os.Stderr).Write(text)
	} else {
		_, err = cmp.Or[io.Writer](o.stdout, os.Stdout).Write(text)
	}
	return err
}

func (o *Output) reportDropped(why error) {
	_ = o.write(toStderr, fmt.Appendf(nil, "rocgo: a kernel's printf was dropped: %v\n", why)) // there is nowhere else to say so
}

type message struct {
	data    []byte
	refusal error // why the data is dropped
}

// messages puts together what lanes send. A lane has one message open at a time.
type messages struct {
	out     *Output
	maxOpen int
	open    map[uint64]message
	lastID  uint64
	held    int

	lastError atomic.Pointer[string]
}

// receive takes a piece from a lane's slot, and leaves the answer in its first
// word: the descriptor for the next piece, or after the last what printf returns.
func (ms *messages) receive(slot kfd.Mapped) error {
	descriptor := slot.Load64(0)
	id := descriptor >> descriptorIDShift
	m, isOpen := ms.open[id]
	switch {
	case descriptor&descriptorBegin == 0 && !isOpen:
		return fmt.Errorf("%w: a printf goes on that never began", ErrDamaged)
	case descriptor&descriptorBegin == 0:
	case len(ms.open) == ms.maxOpen:
		return fmt.Errorf("%w: more calls of printf have begun than there are work-items", ErrDamaged)
	default:
		ms.lastID++
		id, m = ms.lastID, message{}
		const flags = 1<<descriptorIDShift - 1
		slot.Store64(0, id<<descriptorIDShift|descriptor&flags&^descriptorBegin)
	}
	words := int(descriptor >> descriptorWordsShift & descriptorWordsMask)
	ms.extend(&m, slot[wordSize:][:words*wordSize])

	if descriptor&descriptorEnd == 0 {
		if ms.open == nil {
			ms.open = make(map[uint64]message)
		}
		ms.open[id] = m
		return nil
	}
	delete(ms.open, id)
	ms.held -= len(m.data)
	slot.Store64(0, ms.print(m))
	return nil
}

func (ms *messages) extend(m *message, piece []byte) {
	switch {
	case m.refusal != nil:
		return
	case len(m.data)+len(piece) > maxMessage:
		m.refusal = errTooLong
	case ms.held+len(piece) > maxHeld:
		m.refusal = errTooMany
	default:
		m.data = append(m.data, piece...)
		ms.held += len(piece)
		return
	}
	ms.held -= len(m.data)
	m.data = nil
}

// print returns the result of the kernel's printf.
func (ms *messages) print(m message) uint64 {
	stream, text, err := m.decode()
	if err != nil {
		ms.out.reportDropped(err)
		return printfFailed
	}
	if stream == toStderr {
		ms.lastError.Store(new(string(text)))
	}
	if ms.out.write(stream, text) != nil {
		return printfFailed
	}
	return uint64(len(text))
}

func (m message) decode() (stream uint64, text []byte, err error) {
	if m.refusal != nil {
		return 0, nil, m.refusal
	}
	if len(m.data) < wordSize {
		return 0, nil, io.ErrUnexpectedEOF
	}
	stream = binary.LittleEndian.Uint64(m.data)
	if stream != toStdout && stream != toStderr {
		return 0, nil, fmt.Errorf("its control word %#x is unknown", stream)
	}
	text, err = format(m.data[wordSize:])
	return stream, text, err
}
