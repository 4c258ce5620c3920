// Package hostcall is the host's side of the protocol by which a running kernel
// asks for a service, as ROCm's device library speaks it (ockl's hostcall_impl.cl
// and services.cl; ROCclr's devhostcall.cpp and devhcmessages.cpp).
//
// A wave pops a packet from the buffer's free stack, fills it, pushes it on the
// ready stack, raises the doorbell, and spins until the host clears the packet's
// ready flag. It then pushes the packet back on the free stack.
//
// A kernel can overwrite any of this, so the host follows no pointer of the
// buffer, and bounds every index, list and message.
package hostcall

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"

	"github.com/rocgo/rocgo/kfd"
)

// The layout of buffer_t, header_t and payload_t.
const (
	bufferHeaders    = 0
	bufferPayloads   = 8
	bufferDoorbell   = 16
	bufferFreeStack  = 24
	bufferReadyStack = 32
	bufferIndexMask  = 40
	bufferSize       = 64

	headerNext    = 0
	headerLanes   = 8
	headerService = 16
	headerControl = 20
	headerSize    = 24
	controlReady  = 1

	slotSize    = 64 // one lane's part of a payload
	payloadSize = 64 * slotSize
)

// The services of the device library.
const (
	serviceFunctionCall = 1
	servicePrintf       = 2
	serviceMemory       = 3
	serviceSanitizer    = 4
)

var unbuiltServices = map[uint32]string{
	serviceFunctionCall: "calls a function of the host",
	serviceSanitizer:    "reports to the address sanitizer",
}

// ErrDamaged is what the device library never does to a buffer.
var ErrDamaged = errors.New("a kernel has overwritten the hostcall buffer")

// An Allocator gives memory to the heap of kernels. Its methods must not wait for the GPU.
type Allocator interface {
	// Allocate returns 0 if there is no memory.
	Allocate(size uint64) kfd.Addr
	// Free reports whether the address was allocated.
	Free(kfd.Addr) bool
}

// ErrBadFree is a kernel's free of what its malloc has not given.
var ErrBadFree = errors.New("a kernel has freed memory that is not allocated")

// A Buffer is the memory through which the waves of one queue call the host.
type Buffer struct {
	memory    kfd.Mapped
	packets   int
	messages  messages
	allocator Allocator
}

// Size returns the bytes of a buffer. It needs a packet for every wave that can
// be resident at once, because a wave does not notice that the free stack is empty.
func Size(packets int) int { return payloadsOffset(packets) + packets*payloadSize }

func payloadsOffset(packets int) int {
	return (bufferSize + packets*headerSize + slotSize - 1) / slotSize * slotSize
}

// New lays out a buffer in [Size] bytes of zeroed, coherent memory, which has the
// same address on the GPU. Waves raise the signal at doorbell. The allocator may be nil.
func New(memory kfd.Mapped, packets int, doorbell kfd.Addr, out *Output, allocator Allocator) *Buffer {
	b := &Buffer{memory: memory, packets: packets, allocator: allocator, messages: messages{out: out, maxOpen: packets * payloadSize / slotSize}}
	memory.Store64(bufferHeaders, uint64(memory.Addr()+bufferSize))
	memory.Store64(bufferPayloads, uint64(memory[payloadsOffset(packets):].Addr()))
	memory.Store64(bufferDoorbell, uint64(doorbell))
	memory.Store64(bufferIndexMask, b.indexMask())
	// A link is an index below a tag. Zero ends a stack, so each starts with tag 1.
	var top uint64
	for i := range packets {
		b.header(i).Store64(headerNext, top)
		top = b.indexMask() + 1 | uint64(i)
	}
	memory.Store64(bufferFreeStack, top)
	return b
}

func (b *Buffer) indexMask() uint64 { return 1<<bits.Len(uint(b.packets-1)) - 1 }

func (b *Buffer) header(index int) kfd.Mapped {
	return b.memory[bufferSize+index*headerSize:][:headerSize]
}

func (b *Buffer) slot(index, lane int) kfd.Mapped {
	return b.memory[payloadsOffset(b.packets)+index*payloadSize+lane*slotSize:][:slotSize]
}

// Pending reports whether a wave waits for [Buffer.Serve]. Any goroutine may ask.
func (b *Buffer) Pending() bool { return b.memory.Load64(bufferReadyStack) != 0 }

// Serve answers the waves that are waiting. What a wave prints is written before
// it goes on. One goroutine at a time may call it.
//
// After an error some waves wait for ever, so the caller must end their queue. The
// error is [ErrDamaged], [ErrBadFree] or [errors.ErrUnsupported].
func (b *Buffer) Serve() error {
	link := swap(b.memory, bufferReadyStack, 0)
	for served := 0; link != 0; served++ {
		index := int(link & b.indexMask())
		if index >= b.packets || served == b.packets {
			return fmt.Errorf("%w: its list of requests does not end within its %d packets", ErrDamaged, b.packets)
		}
		header := b.header(index)
		control := header.Load32(headerControl)
		if control&controlReady == 0 {
			return fmt.Errorf("%w: packet %d is listed, but holds no request", ErrDamaged, index)
		}
		link = header.Load64(headerNext) // before the wave has its packet back
		if err := b.answer(index); err != nil {
			return err
		}
		header.Store32(headerControl, control&^controlReady)
	}
	return nil
}

func (b *Buffer) answer(index int) error {
	header := b.header(index)
	var serve func(slot kfd.Mapped) error
	switch service := header.Load32(headerService); {
	case service == servicePrintf:
		serve = b.messages.receive
	case service == serviceMemory && b.allocator != nil:
		serve = b.serveMemory
	default:
		deed := cmp.Or(unbuiltServices[service], fmt.Sprintf("asks the host for service %d", service))
		return fmt.Errorf("the kernel %s: %w", deed, errors.ErrUnsupported)
	}
	for lanes := header.Load64(headerLanes); lanes != 0; lanes &= lanes - 1 {
		if err := serve(b.slot(index, bits.TrailingZeros64(lanes))); err != nil {
			return err
		}
	}
	return nil
}

// serveMemory takes an address to free, or else a size to allocate.
func (b *Buffer) serveMemory(slot kfd.Mapped) error {
	addr, size := kfd.Addr(slot.Load64(0)), slot.Load64(wordSize)
	if addr == 0 {
		slot.Store64(0, uint64(b.allocator.Allocate(size)))
	} else if !b.allocator.Free(addr) {
		return fmt.Errorf("%w, at %#x", ErrBadFree, uint64(addr))
	}
	return nil
}

// FailedAssert returns the last message for standard error, which only an assert writes to.
// Any goroutine may ask.
func (b *Buffer) FailedAssert() string {
	if text := b.messages.lastError.Load(); text != nil {
		return *text
	}
	return ""
}
