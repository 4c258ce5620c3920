package gpu

import (
	"fmt"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// A queueError is reported in two ways: as an exception code to the driver, and
// as a value of the queue's inactive signal, which is all that a kernel before
// interface 1.13 offers. The values are those of ROCr's DynamicQueueEventsHandler.
type queueError struct {
	code     uint32
	inactive uint64
}

var (
	errorDimensions  = queueError{uapi.EC_QUEUE_PACKET_DISPATCH_DIM_INVALID, 2}
	errorLDS         = queueError{uapi.EC_QUEUE_PACKET_DISPATCH_GROUP_SEGMENT_SIZE_INVALID, 4}
	errorCode        = queueError{uapi.EC_QUEUE_PACKET_DISPATCH_CODE_INVALID, 8}
	errorPacket      = queueError{uapi.EC_QUEUE_PACKET_UNSUPPORTED, 32}
	errorGroup       = queueError{uapi.EC_QUEUE_PACKET_DISPATCH_WORK_GROUP_SIZE_INVALID, 64}
	errorRegisters   = queueError{uapi.EC_QUEUE_PACKET_DISPATCH_REGISTER_INVALID, 128}
	errorVendor      = queueError{uapi.EC_QUEUE_PACKET_VENDOR_UNSUPPORTED, 256}
	errorMemory      = queueError{uapi.EC_QUEUE_WAVE_MEMORY_VIOLATION, 0x20000000}
	errorInstruction = queueError{uapi.EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION, 0x40000000}
)

// reject stops the queue at a bad packet.
func (a *aql) reject(e queueError, format string, args ...any) error {
	a.violate(rulePacket, format, args...)
	return a.stop(e)
}

// lack stops the queue at something that hardware would do, and the simulator cannot.
func (a *aql) lack(e queueError, format string, args ...any) error {
	a.Gap = fmt.Sprintf(format, args...)
	a.violate(ruleImplemented, "%s", a.Gap)
	return a.stop(e)
}

// stop reports an error, and returns what step must.
func (a *aql) stop(e queueError) error {
	a.engine.wokeSleeper = true
	a.device.driver.Exception(a.Queue, e.code)
	if _, err := a.setInactive(e.inactive); err != nil {
		return err
	}
	return errStopped
}

// inactiveSignal returns the queue's inactive signal, whose address is zero if
// there is none.
func (a *aql) inactiveSignal() (signal, error) {
	d, err := a.descriptor()
	if err != nil || d.inactiveSignal() == 0 {
		return signal{}, err
	}
	return a.openSignal(d.inactiveSignal(), shader.Write)
}

// setInactive raises the queue's inactive signal, and reports whether it has one.
func (a *aql) setInactive(value uint64) (bool, error) {
	s, err := a.inactiveSignal()
	if s.address == 0 {
		return false, err
	}
	a.engine.recorder.Logf("inactive queue=%d value=%#x", a.ID, value)
	return true, a.raise(s, func() { s.value().Store(value) })
}

func (a *aql) waveInterrupt(data uint32, privileged bool) {
	if a.device.driver.WaveMessage(a.Queue, data, privileged) {
		a.engine.wokeSleeper = true
	}
}
