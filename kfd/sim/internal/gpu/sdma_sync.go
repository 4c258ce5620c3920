package gpu

import (
	"slices"

	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

const (
	pollMemoryEqual = 0xb // the top of a header: memory, and function 3
	pollForever     = 0xfff
	fenceUncached   = 3 // MTYPE_UC

	// The operations of an atomic that are simulated.
	atomicAdd32 = 15
	atomicAdd64 = 47
)

func (s *sdma) poll() (bool, error) {
	p := &s.packet
	if !p.pollsMemory() {
		// The one register poll that a user queue has is ROCr's HDP flush.
		if [6]uint32(p[:6]) != [6]uint32{uint32(opPoll), 0, 0x80000000} {
			return false, s.hang(ruleSDMAPacket, "it polls a register")
		}
		s.hdpFlushed = true
		return true, nil
	}
	pages, a, err := s.syncWord(4, shader.Read)
	if err != nil {
		return false, err
	}
	got, want, function := pages.Host(a).Word32().Load()&p[4], p[3], p[0]>>28&7
	tests := [...]bool{true, got < want, got <= want, got == want, got != want, got >= want, got > want}
	switch {
	case function >= uint32(len(tests)):
		return false, s.hang(ruleSDMAPacket, "its function is %d", function)
	case tests[function]:
	case slices.Contains(s.satisfied, s.position):
		// Hardware would hang. Go on, so that the program learns of the violation.
		s.violate(ruleRearm, "the word at %#x went from 0 to %d", a, got)
	case p[5]>>16&0xfff != pollForever:
		s.violate(ruleSDMAPacket, "it gives up after %d tries, and the word at %#x is still %d", p[5]>>16&0xfff, a, got)
	case s.device.model.PollsEndEarly && !s.engine.config.ExactPolls:
		s.violate(ruleEarlyPoll, "the word at %#x is still %d", a, got)
	default:
		return false, nil
	}
	s.satisfied = slices.DeleteFunc(s.satisfied, func(position uint64) bool { return position <= s.position })
	// What the poll waited for was written after any earlier flush or invalidation.
	s.hdpFlushed, s.invalidated = false, false
	s.device.heardHost()
	return true, nil
}

// publish ends a submission: what follows may tell others that its data is there.
func (s *sdma) publish() {
	if s.unflushed {
		s.violate(ruleSDMACache, "no L2 write-back comes between the transfer and its completion")
	}
	if s.transferred {
		s.hdpFlushed, s.invalidated = false, false
	}
	s.transferred, s.unflushed = false, false
	s.device.tellingHost()
}

func (s *sdma) fence() error {
	p := &s.packet
	if s.device.model.Generation >= config.GFX10 && p[0]>>16&3 != fenceUncached {
		s.violate(ruleSDMAPacket, "a fence must ask for an uncached store on %s", s.device.model.Target)
	}
	pages, a, err := s.syncWord(4, shader.Write)
	if err != nil {
		return err
	}
	s.publish()
	if p[3] == 0 {
		s.announceZero(a)
	}
	pages.Host(a).Word32().Store(p[3])
	return nil
}

func (s *sdma) atomic() error {
	p := &s.packet
	operation, size := p[0]>>25, Address(8)
	if operation == atomicAdd32 {
		size = 4
	} else if operation != atomicAdd64 {
		return s.hang(ruleImplemented, "the simulator does not implement atomic operation %d", operation)
	}
	pages, a, err := s.syncWord(size, shader.Write)
	if err != nil {
		return err
	}
	if pages.Place == HostMemory && !s.engine.config.Atomics {
		s.violate(ruleAtomics, "the engine made one at %#x", a)
	}
	s.publish()
	if operation == atomicAdd32 {
		word := pages.Host(a).Word32()
		if word.Load()+p[3] == 0 {
			s.announceZero(a)
		}
		word.Add(p[3])
		return nil
	}
	word, operand := pages.Host(a).Word64(), uint64(p.address(3))
	if word.Load()+operand == 0 {
		s.announceZero(a)
	}
	word.Add(operand)
	return nil
}

func (s *sdma) timestamp() error {
	pages, a, err := s.syncWord(32, shader.Write)
	if err == nil {
		pages.Host(a).Word64().Store(s.engine.Clock())
	}
	return err
}
