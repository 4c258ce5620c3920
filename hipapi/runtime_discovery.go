package hipapi

import (
	"errors"
	"fmt"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/internal/setting"
	"github.com/rocgo/rocgo/kfd"
)

// A SkippedGPU is a GPU of the machine that is not among [Runtime.Devices].
type SkippedGPU struct {
	// Node is the GPU's number in the driver's topology.
	Node int
	// Processor and PCIAddress are empty where the driver does not tell them.
	Processor, PCIAddress string
	// Hidden is whether an environment variable leaves the GPU out. If not, it is unusable.
	Hidden bool
	Reason error
}

// Skipped returns the GPUs that are unusable or hidden, each with its reason.
func (rt *Runtime) Skipped() []SkippedGPU {
	if rt == nil || rt.platform == nil {
		return nil
	}
	var list []SkippedGPU
	for _, s := range rt.platform.Skipped() {
		gpu := SkippedGPU{Node: s.Node.Index, Hidden: errors.Is(s.Reason, hsa.ErrHidden), Reason: s.Reason}
		if s.Node.Err == nil {
			gpu.Processor, gpu.PCIAddress = s.Node.Target(), s.Node.PCIAddress()
		}
		list = append(list, gpu)
	}
	return list
}

// Warnings returns what ROCm's environment variables ask for and do not get, such
// as XNACK on a GPU that has none. [WithLogger] is told of these too.
func (rt *Runtime) Warnings() []error {
	if rt == nil || rt.platform == nil {
		return nil
	}
	return rt.platform.Warnings()
}

// Device returns the one of [Runtime.Devices] that a name stands for: an index
// such as "1", a UUID such as "GPU-1a2b3c4d5e6f7a8b" or enough of its start, or a
// PCI address such as "0000:c1:00.0". Only the last two are the same in every
// process and after every boot.
func (rt *Runtime) Device(name string) (*Device, error) {
	const op = "Runtime.Device"
	if rt == nil || rt.platform == nil {
		return nil, &Error{op, ErrInvalidHandle, errNilHandle}
	}
	index, err := rt.platform.Find(name)
	if err != nil {
		return nil, &Error{op, ErrInvalidDevice, err}
	}
	return rt.devices[index], nil
}

// classifyOpen gives a code to the failures that only opening has.
func classifyOpen(err error) error {
	if _, malformed := errors.AsType[*setting.Error](err); malformed || errors.Is(err, kfd.ErrBadURI) {
		return &Error{Code: ErrInvalidValue, Err: err}
	}
	if errors.Is(err, hsa.ErrHidden) {
		return &Error{Code: ErrNoDevice, Err: err}
	}
	if errors.Is(err, kfd.ErrNoGPU) {
		return fmt.Errorf("%w; to run without one, import package kfd/sim and set ROCGO_DRIVER=sim://", err)
	}
	return err
}
