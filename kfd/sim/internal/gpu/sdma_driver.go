package gpu

import (
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// The packets that only the kernel's driver sends, from its sdma_v4_0.c and sdma_v5_2.c.
const (
	opWrite         sdmaOp = 0x0002
	opIndirect      sdmaOp = 0x0004
	opConditional   sdmaOp = 0x0009
	opPageEntries   sdmaOp = 0x000c
	opWriteRegister sdmaOp = 0x000e
	opDriverGCR     sdmaOp = 0x0011
)

// driverPacketsPerStep is large because the driver pads its ring with NOPs of one word.
const driverPacketsPerStep = 256

// driverSDMA is the engine behind a ring of the kernel's driver, by which that moves
// and clears buffers and writes page tables. Its packets may wrap around the ring and
// lead to indirect buffers, and it is held to none of a runtime's rules for rings.
type driverSDMA struct {
	sdma
	indirect, indirectEnd Address // what is left of the buffer in progress
}

func (s *driverSDMA) load() error { return nil }

func (s *driverSDMA) step() (progress bool, err error) {
	if end, rang := s.rang(); rang {
		s.rung = end
	}
	for range driverPacketsPerStep {
		if s.position >= s.rung && s.indirect >= s.indirectEnd {
			break
		}
		words, err := s.fetch()
		if err != nil {
			return true, err
		}
		if done, err := s.execute(words); !done || err != nil {
			return progress || s.transfer.moving, err
		}
		s.advance(words)
		progress = true
	}
	if progress {
		err = s.storeReadPointer(s.position)
	}
	return progress, err
}

// word reads the packet in progress.
func (s *driverSDMA) word(index uint64) (uint32, error) {
	a := s.Ring + Address((s.position+4*index)&(s.RingBytes-1))
	if s.indirect < s.indirectEnd {
		a = s.indirect + Address(4*index)
	}
	host, err := s.control("ring", a, shader.Read)
	if err != nil {
		return 0, err
	}
	return host.Word32().Load(), nil
}

// fetch returns the length of the next packet, and copies its start.
func (s *driverSDMA) fetch() (words uint64, err error) {
	p := &s.packet
	if !s.fetched {
		s.fetched, s.transfer.begun, s.transfer.moving = true, false, false
	}
	if p[0], err = s.word(0); err != nil {
		return 0, err
	}
	switch p.op() {
	case opWrite:
		words = 4 // and its data
	case opConditional, opDriverGCR:
		words = 5
	case opIndirect:
		words = 6
	case opPageEntries:
		words = 10
	case opWriteRegister:
		words = 3
	default:
		_, words = p.format()
		if words == 0 {
			return 0, s.hang(ruleSDMAPacket, "its opcode is unknown or not simulated")
		}
	}
	for i := uint64(1); i < min(words, maxSDMAWords) && err == nil; i++ {
		p[i], err = s.word(i)
	}
	if p.op() == opWrite {
		words += field(p[3], 0, 20) + 1
	}
	return words, err
}

func (s *driverSDMA) advance(words uint64) {
	s.fetched = false
	if s.indirect < s.indirectEnd {
		s.indirect += Address(4 * words)
		return
	}
	s.position += 4 * words
	if p := &s.packet; p.op() == opIndirect {
		s.indirect, s.indirectEnd = p.address(1), p.address(1)+Address(4*p[3])
	}
}

// execute skips what concerns registers and caches, by which the driver flushes what
// holds nothing here, and the condition by which it would skip a job that it has preempted.
func (s *driverSDMA) execute(words uint64) (bool, error) {
	switch p := &s.packet; {
	case p.op() == opWrite:
		return true, s.write(words)
	case p.op() == opPageEntries:
		return true, s.writePageEntries()
	case p.op() == opPoll && !p.pollsMemory():
		return true, nil
	}
	return s.sdma.execute()
}

func (s *driverSDMA) destination(offset uint64) (hostmem.Addr, error) {
	return s.control("destination", s.packet.address(1)+Address(offset), shader.Write)
}

func (s *driverSDMA) write(words uint64) error {
	const firstData = 4
	for i := range words - firstData {
		value, err := s.word(firstData + i)
		if err != nil {
			return err
		}
		host, err := s.destination(4 * i)
		if err != nil {
			return err
		}
		host.Word32().Store(value)
	}
	return nil
}

// writePageEntries writes entries with the same flags for evenly spaced pages.
func (s *driverSDMA) writePageEntries() error {
	p := &s.packet
	flags, first, stride := uint64(p.address(3)), uint64(p.address(5)), uint64(p[7])
	for i := range uint64(p[9]) + 1 {
		host, err := s.destination(8 * i)
		if err != nil {
			return err
		}
		host.Word64().Store(flags | (first + i*stride))
	}
	return nil
}
