package hsa

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rocgo/rocgo/kfd"
)

// Errors that callers can match with [errors.Is].
var (
	ErrClosed       = errors.New("the runtime is closed")
	ErrNoUsableGPU  = errors.New("no AMD GPU of this machine is usable")
	ErrOutOfMemory  = errors.New("not enough memory")
	ErrNoPeerAccess = errors.New("the GPUs cannot reach each other's memory")
	ErrNotPinnable  = errors.New("the memory cannot be pinned")
	ErrUnloaded     = errors.New("the code has been unloaded")

	// ErrEmptyLaunch is a launch with a zero in its shape.
	ErrEmptyLaunch = errors.New("empty launch")
	// ErrPartialGroup is a launch whose last workgroup cannot be cut short as it asks.
	ErrPartialGroup = errors.New("invalid partial block")
	// ErrDeviceLimit is a request for more than the GPU can do.
	ErrDeviceLimit = errors.New("beyond the device's limit")
	// ErrKernelLimit is a launch that the kernel was not compiled for.
	ErrKernelLimit = errors.New("beyond the kernel's launch bounds")
)

// A ShortageError is an [ErrOutOfMemory] that says what was asked for.
type ShortageError struct {
	Size  uint64
	VRAM  bool  // or else system memory
	cause error // may be nil
}

func (e *ShortageError) Error() string {
	text := fmt.Sprintf("%v for %d bytes", ErrOutOfMemory, e.Size)
	if e.cause != nil {
		text += ": " + e.cause.Error()
	}
	return text
}

// Unwrap returns [ErrOutOfMemory] and the driver's error.
func (e *ShortageError) Unwrap() []error {
	if e.cause == nil {
		return []error{ErrOutOfMemory}
	}
	return []error{ErrOutOfMemory, e.cause}
}

// FaultKind is the class of a [Fault].
type FaultKind uint8

// The kinds of fault.
const (
	PageFault          FaultKind = iota + 1 // an access that the page table forbids
	MemoryViolation                         // an address outside every aperture, or a misaligned atomic
	Trap                                    // a failed assert, an abort or a math exception
	IllegalInstruction                      // bytes that are no instruction of this GPU
	BadPacket                               // the firmware refused a packet
	Reset                                   // the GPU lost its memory, perhaps because of another process
	UnsupportedCall                         // a kernel asked for a service or an instruction that is not built
)

// String names the kind in a few words.
func (k FaultKind) String() string {
	switch k {
	case PageFault:
		return "page fault"
	case MemoryViolation:
		return "memory violation"
	case Trap:
		return "trap"
	case IllegalInstruction:
		return "illegal instruction"
	case BadPacket:
		return "bad packet"
	case Reset:
		return "GPU reset"
	case UnsupportedCall:
		return "unsupported call"
	}
	return fmt.Sprintf("fault kind %d", uint8(k))
}

// A Fault is what ended a [Domain].
type Fault struct {
	GPU    kfd.GPUID
	Kind   FaultKind
	Reason string
	// Addr is the address accessed in a page fault, as exactly as the driver
	// knows it, and else that of the instruction. It is 0 if there is none.
	Addr kfd.Addr

	pc       kfd.Addr         // of a page fault, if the driver tells
	queue    *ComputeQueue    // nil if the driver does not tell
	suspects func() []Suspect // nil unless it has ended a domain
}

// A Suspect is work that was unfinished at a fault, and may have caused it.
type Suspect struct {
	// Kernel is empty for a copy or a fill.
	Kernel string
	// Stream and Label are the number and the label of whoever submitted it.
	Stream uint64
	Label  string
	// Source is the line of the instruction, if that is known and in the kernel's code object.
	Source string
}

// Instruction returns the address of the one that has caused the fault, or 0.
func (f *Fault) Instruction() kfd.Addr {
	if f.Kind == PageFault {
		return f.pc
	}
	return f.Addr
}

// Recoverable reports whether [Agent.Reset] can bring the GPU back.
func (f *Fault) Recoverable() bool { return f.Kind != PageFault && f.Kind != Reset }

// MayBeOf reports whether a queue's work can have caused the fault. Nil stands for the copy queues.
func (f *Fault) MayBeOf(q *ComputeQueue) bool {
	return f.Kind != Reset && (q == nil && f.Kind == PageFault || q != nil && (f.queue == nil || f.queue == q))
}

// Suspects returns what the agent's [Owner] has named. The caller must hold none of the owner's locks.
func (f *Fault) Suspects() []Suspect {
	if f.suspects == nil {
		return nil
	}
	return f.suspects()
}

// Error gives the kind, the address if there is one, and the reason.
func (f *Fault) Error() string {
	if f.Addr == 0 && f.Kind != PageFault {
		return fmt.Sprintf("%v: %s", f.Kind, f.Reason)
	}
	return fmt.Sprintf("%v at %#x: %s", f.Kind, uint64(f.Addr), f.Reason)
}

func pageFault(m kfd.MemoryFault) *Fault {
	if m.ECC {
		return &Fault{GPU: m.GPU, Kind: Reset, Reason: "its memory is corrupt, which is no fault of the program; the kernel's log has the cause"}
	}
	var reasons []string
	if m.NotPresent {
		reasons = append(reasons, "nothing is mapped there")
	}
	if m.ReadOnly {
		reasons = append(reasons, "the page is read-only")
	}
	if m.NoExecute {
		reasons = append(reasons, "the page is not executable")
	}
	if len(reasons) == 0 {
		reasons = append(reasons, "the page is absent or protected")
	}
	if m.Imprecise {
		reasons = append(reasons, "the address is imprecise")
	}
	return &Fault{GPU: m.GPU, Kind: PageFault, Addr: m.Addr, Reason: strings.Join(reasons, ", ")}
}

// queueErrors gives the meaning of a queue's two error reports. The kernel sets
// bit code-1 of the error word (kfd_ioctl.h, EC_QUEUE_*), and the firmware sets
// the inactive signal (ROCr, AqlQueue::DynamicQueueEventsHandler).
var queueErrors = []struct {
	code     uint
	inactive uint64
	kind     FaultKind
	reason   string
}{
	{1, 0, Trap, "the kernel aborted or failed an assert"},
	{2, 0x80000000, Trap, "the kernel executed a trap instruction"},
	{3, 0, Trap, "a floating-point exception"},
	{4, 0x40000000, IllegalInstruction, "the code is damaged or is for another GPU"},
	{5, 0, MemoryViolation, "a forbidden or misaligned access"},
	{6, 0x20000000, MemoryViolation, "an address outside the GPU's address space"},
	{16, 2, BadPacket, "invalid grid dimensions"},
	{17, 4, BadPacket, "too much LDS"},
	{18, 8, BadPacket, "invalid kernel code"},
	{20, 32, BadPacket, "unsupported packet"},
	{21, 64, BadPacket, "the workgroup is too large"},
	{22, 128, BadPacket, "too many registers"},
	{23, 256, BadPacket, "unsupported vendor packet"},
}

func queueFault(errorWord, inactive uint64) *Fault {
	for _, e := range queueErrors {
		if errorWord&(1<<(e.code-1)) != 0 || inactive&e.inactive != 0 {
			return &Fault{Kind: e.kind, Reason: e.reason}
		}
	}
	return &Fault{
		Kind:   BadPacket,
		Reason: fmt.Sprintf("the queue stopped with error word %#x and inactive signal %#x", errorWord, inactive),
	}
}
