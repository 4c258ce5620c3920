package roc

import (
	"errors"
	"slices"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
)

// A Fault tells what has stopped a device. Those of one event are equal.
type Fault struct {
	// Device is its index in [Platform.Devices].
	Device int
	Kind   hsa.FaultKind
	Reason string
	// Addr is the page accessed in a page fault, and else the instruction, or 0.
	Addr kfd.Addr
	// Recoverable is whether [Device.Reset] can bring the device back.
	Recoverable bool

	cause *hsa.Fault
}

// IsFault reports whether an error comes from a fault.
func IsFault(err error) bool {
	_, is := errors.AsType[*hsa.Fault](err)
	return is
}

// FaultOf describes the fault in an error for which [IsFault] is true.
func (p *Platform) FaultOf(err error) Fault {
	cause, _ := errors.AsType[*hsa.Fault](err)
	f := Fault{Kind: cause.Kind, Reason: cause.Reason, Addr: cause.Addr, Recoverable: cause.Recoverable(), cause: cause}
	f.Device = slices.IndexFunc(p.devices, func(d *Device) bool { return d.Node().GPUID == cause.GPU })
	if f.Kind == hsa.MemoryViolation && f.Device >= 0 && !p.devices[f.Device].agent.HasHostcalls() {
		f.Reason += " (assert, a large malloc and printf without -mprintf-kind=buffered end so on this host, which lacks PCIe atomics)"
	}
	return f
}

// Suspects returns the unfinished work that may have caused the fault, the likeliest first.
func (f Fault) Suspects() []hsa.Suspect {
	if f.cause == nil {
		return nil
	}
	return f.cause.Suspects()
}

// String gives the kind, the address if there is one, and the reason.
func (f Fault) String() string {
	return (&hsa.Fault{Kind: f.Kind, Reason: f.Reason, Addr: f.Addr}).Error()
}
