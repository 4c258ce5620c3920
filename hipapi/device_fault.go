package hipapi

import (
	"context"
	"fmt"
	"strings"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
	"github.com/rocgo/rocgo/roc/timeline"
)

// A FaultKind is the class of a [FaultError].
type FaultKind uint8

// The kinds of fault.
const (
	// FaultPage is an access to memory that is not mapped or does not allow it.
	FaultPage = FaultKind(hsa.PageFault)
	// FaultMemoryViolation is an address outside the GPU's range, or a misaligned atomic.
	FaultMemoryViolation = FaultKind(hsa.MemoryViolation)
	// FaultTrap is a failed assert, an abort or a trap instruction.
	FaultTrap = FaultKind(hsa.Trap)
	// FaultIllegalInstruction is code that this GPU cannot decode.
	FaultIllegalInstruction = FaultKind(hsa.IllegalInstruction)
	// FaultBadPacket is a launch that the firmware refused.
	FaultBadPacket = FaultKind(hsa.BadPacket)
	// FaultReset is a reset of the GPU, which another process may have caused.
	FaultReset = FaultKind(hsa.Reset)
	// FaultUnsupportedCall is a kernel's use of a service that is not built, such as a sanitizer's, or
	// of an instruction that the simulator lacks.
	FaultUnsupportedCall = FaultKind(hsa.UnsupportedCall)
)

// String names the kind in a few words.
func (k FaultKind) String() string { return hsa.FaultKind(k).String() }

// A FaultError is what stopped a device. Every wait for its unfinished work ends with it, and
// every later call that needs the GPU gives it, until [Device.Reset]. Other devices carry on.
type FaultError struct {
	// Device is the index of the device.
	Device int
	Kind   FaultKind
	Reason string
	// Recoverable is whether [Device.Reset] can bring the device back. After [FaultPage] or
	// [FaultReset] the driver never lets this process use the GPU again.
	Recoverable bool
	// Address is the page accessed for [FaultPage], and else the instruction.
	// It is 0 where the GPU does not tell.
	Address DevicePtr
	// Nearest is the live allocation closest to a page fault, with its size and label.
	// They are zero if there is none.
	Nearest      DevicePtr
	NearestSize  int
	NearestLabel string

	cause roc.Fault
}

// A FaultCandidate is work that may have caused a fault.
type FaultCandidate struct {
	// Kernel is empty for a copy or a fill by a copy engine.
	Kernel string
	// StreamID and StreamLabel are as [Stream.ID] and [Stream.Label] were. The ID is 0 for
	// the runtime's own work, such as a module's constructors.
	StreamID    uint64
	StreamLabel string
}

// String gives a text such as `kernel "scale" on stream "decode"`.
func (c FaultCandidate) String() string {
	stream := timeline.Name{ID: c.StreamID, Label: c.StreamLabel}
	if c.Kernel == "" {
		return fmt.Sprintf("a copy on %v", stream)
	}
	return fmt.Sprintf("kernel %q on %v", c.Kernel, stream)
}

// Candidates returns up to 8 of the kernels and copies that were not known to be complete at the
// fault, the likeliest first. The GPU tells the instruction of a trap, which mostly leaves one.
func (f *FaultError) Candidates() (candidates []FaultCandidate) {
	for _, s := range f.cause.Suspects() {
		candidates = append(candidates, FaultCandidate{s.Kernel, s.Stream, s.Label})
	}
	return candidates
}

// Source returns the line of the instruction, such as "scale.hip:12". It is empty unless the code has debug
// lines and the instruction is known, which for a [FaultPage] it is only on the simulator.
func (f *FaultError) Source() string {
	for _, s := range f.cause.Suspects() {
		if s.Source != "" {
			return s.Source
		}
	}
	return ""
}

func (f *FaultError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "device %d: %v", f.Device, roc.Fault{Kind: hsa.FaultKind(f.Kind), Reason: f.Reason, Addr: f.Address.addr()})
	if source := f.Source(); source != "" {
		text.WriteString("; at " + source)
	}
	separator := "; in "
	for _, c := range f.Candidates() {
		text.WriteString(separator + c.String())
		separator = ", or "
	}
	if f.Nearest != 0 {
		fmt.Fprintf(&text, "; the nearest allocation is %d bytes at %v%s", f.NearestSize, f.Nearest, labelSuffix(f.NearestLabel))
	}
	if f.Recoverable {
		return text.String() + "; reset the device to use it again"
	}
	return text.String() + "; only a new process can use this GPU again"
}

// Err returns nil while the device works, and else what every call that needs it gives.
func (d *Device) Err() error { return d.call("Device.Err", func() error { return nil }) }

// Reset brings the device back after a fault that is [FaultError.Recoverable], and returns any other.
// It does nothing to a device that works, so every goroutine that sees the fault may call it.
//
// Memory, modules, graphs, streams and events all stay. The work that was unfinished is lost, and
// what it was to write is undefined. A stream that has lost work and has not returned the fault
// does so at its next synchronisation, and runs nothing until then. The null stream starts afresh.
func (d *Device) Reset(ctx context.Context) error {
	return d.callDespiteFault("Device.Reset", func() error {
		d.runtime.captures.NoteFault(d.inGraphs)
		d.null.queue.ReportFault()
		return d.gpu.Reset(ctx)
	})
}

func (rt *Runtime) wrapFault(op string, fault roc.Fault) *Error {
	f := &FaultError{
		Device:      fault.Device,
		Kind:        FaultKind(fault.Kind),
		Reason:      fault.Reason,
		Recoverable: fault.Recoverable,
		Address:     DevicePtr(fault.Addr),
		cause:       fault,
	}
	code := ErrLaunchFailure
	switch f.Kind {
	case FaultPage, FaultMemoryViolation:
		code = ErrIllegalAddress
	case FaultUnsupportedCall:
		code = ErrNotSupported
	}
	if f.Kind == FaultPage {
		// Every later call on the device comes here, and the search is long.
		nearest, known := rt.nearFaults.Load(fault)
		if !known {
			nearest, _ = rt.nearFaults.LoadOrStore(fault, rt.allocations.Nearest(fault.Addr))
		}
		if a := nearest.(*allocation); a != nil {
			f.Nearest, f.NearestSize, f.NearestLabel = a.ptr(), int(a.Span.Size()), a.label()
		}
	}
	return &Error{op, code, f}
}
