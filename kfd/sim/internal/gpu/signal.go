package gpu

import (
	"fmt"
	"sync/atomic"

	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// The layout of ROCr's amd_signal_t.
const (
	signalBytes    = 64
	signalValue    = 8
	signalMailbox  = 16
	signalEventID  = 24
	signalStart    = 32
	signalEnd      = 40
	signalKindUser = 1
)

type signal struct {
	address Address
	host    hostmem.Addr
}

func (s signal) value() *atomic.Uint64 { return (s.host + signalValue).Word64() }

func (s signal) stamp(start, end uint64) {
	(s.host + signalStart).Word64().Store(start)
	(s.host + signalEnd).Word64().Store(end)
}

func (a *aql) openSignal(handle Address, access shader.Access) (signal, error) {
	if handle%signalBytes != 0 {
		a.violate(ruleSignal, "its address is %#x", handle)
		handle &^= signalBytes - 1
	}
	host, err := a.control("signal", handle, access)
	if err != nil {
		return signal{}, err
	}
	if kind := host.Word64().Load(); kind != signalKindUser {
		a.violate(ruleSignal, "the one at %#x has kind %d", handle, int64(kind))
	}
	return signal{handle, host}, nil
}

// raise changes a signal's value, and interrupts if it has a mailbox. It reads the
// mailbox first, because the host may reuse the signal as soon as it has changed.
func (a *aql) raise(s signal, change func()) error {
	mailbox := Address((s.host + signalMailbox).Word64().Load())
	id := (s.host + signalEventID).Word32().Load()
	a.device.tellingHost()
	change()
	if mailbox == 0 {
		return nil
	}
	host, err := a.control("mailbox", mailbox&^7, shader.Write)
	if err != nil {
		return err
	}
	host.Word64().Store(uint64(id))
	a.signal(id)
	return nil
}

// noteZeroDependencies records the signals of a fetched barrier that are zero already.
func (a *aql) noteZeroDependencies(p *packet) {
	for i := range maxDependencies {
		if handle := p.raw.dependency(i); handle != 0 && handle%signalBytes == 0 {
			if m := a.device.space.Find(handle); m != nil && m.Value.Host(handle+signalValue).Word64().Load() == 0 {
				p.sawZero |= 1 << i
			}
		}
	}
}

func (a *aql) reachedZero(value Address) {
	for index := a.launched; index < a.fetched; index++ {
		if p := a.at(index); p.raw.kind() == typeBarrierAnd {
			for i := range maxDependencies {
				if p.raw.dependency(i)+signalValue == value {
					p.sawZero |= 1 << i
				}
			}
		}
	}
}

// barrierPassed evaluates a barrier-AND or barrier-OR packet.
func (a *aql) barrierPassed(p *packet) (bool, error) {
	signals, zero := 0, 0
	for i := range maxDependencies {
		handle := p.raw.dependency(i)
		if handle == 0 {
			continue
		}
		s, err := a.openSignal(handle, shader.Read)
		if err != nil {
			return false, err
		}
		signals++
		if value := s.value().Load(); value == 0 {
			p.sawZero |= 1 << i
			zero++
		} else if p.sawZero>>i&1 != 0 {
			// Hardware would hang. Go on, so that the program learns of the violation.
			a.violate(ruleRearm, "the signal at %#x went from 0 to %d", handle, int64(value))
			zero++
		}
	}
	a.device.heardHost()
	passed := zero == signals || zero > 0 && p.raw.kind() == typeBarrierOr
	if passed && a.engine.recorder.Logging() {
		r := &p.raw
		a.log(p, fmt.Sprintf("signals=%#x,%#x,%#x,%#x,%#x",
			r.dependency(0), r.dependency(1), r.dependency(2), r.dependency(3), r.dependency(4)))
	}
	return passed, nil
}

// valuePassed evaluates an hsa_amd_barrier_value_packet_t.
func (a *aql) valuePassed(p *packet) (bool, error) {
	if a.device.model.Generation != config.GFX9 {
		return false, a.reject(errorVendor, "the firmware of %s has no barrier-value packet", a.device.model.Target)
	}
	handle := p.raw.dependency(0)
	want, mask, condition := int64(le.Uint64(p.raw[16:])), le.Uint64(p.raw[24:]), le.Uint32(p.raw[32:])
	if handle != 0 {
		s, err := a.openSignal(handle, shader.Read)
		if err != nil {
			return false, err
		}
		got := int64(s.value().Load() & mask)
		a.device.heardHost()
		conditions := [...]bool{got == want, got != want, got < want, got >= want}
		if condition >= uint32(len(conditions)) {
			return false, a.reject(errorVendor, "its condition is %d", condition)
		}
		if !conditions[condition] {
			return false, nil
		}
	}
	if a.engine.recorder.Logging() {
		a.log(p, fmt.Sprintf("signal=%#x value=%d mask=%#x condition=%d", handle, want, mask, condition))
	}
	return true, nil
}
