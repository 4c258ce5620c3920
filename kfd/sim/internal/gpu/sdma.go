package gpu

import (
	"fmt"
	"slices"

	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/report"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// An sdmaOp is the low half of a packet's header: opcode and sub-opcode. They
// and the packets' layouts are those of ROCr's sdma_registers.h.
type sdmaOp uint16

const (
	opNOP       sdmaOp = 0x0000
	opCopy      sdmaOp = 0x0001
	opCopyRect  sdmaOp = 0x0401
	opFence     sdmaOp = 0x0005
	opTrap      sdmaOp = 0x0006
	opPoll      sdmaOp = 0x0008
	opAtomic    sdmaOp = 0x000a
	opFill      sdmaOp = 0x000b
	opTimestamp sdmaOp = 0x020d
	opGCR       sdmaOp = 0x0111
)

const (
	maxSDMAWords = 13

	// poison replaces what the engine has consumed, so that a gap which the
	// runtime leaves is never mistaken for padding or for a packet.
	poison = 0xdeadbeef

	packetsPerStep = 8
	pollLookahead  = 64
)

// sdmaPacket holds the words of a packet.
type sdmaPacket [maxSDMAWords]uint32

func (p *sdmaPacket) op() sdmaOp               { return sdmaOp(p[0]) }
func (p *sdmaPacket) address(word int) Address { return Address(p[word]) | Address(p[word+1])<<32 }

func (p *sdmaPacket) pollsMemory() bool { return p[0]>>31 != 0 }

// format returns a packet's name and length, which is zero if it is unknown.
func (p *sdmaPacket) format() (name string, words uint64) {
	switch p.op() {
	case opNOP:
		return "nop", 1 + uint64(p[0]>>16&0x3fff)
	case opCopy:
		return "copy", 7
	case opCopyRect:
		return "copy-rect", 13
	case opFence:
		return "fence", 4
	case opTrap:
		return "trap", 2
	case opPoll:
		return "poll", 6
	case opAtomic:
		return "atomic", 8
	case opFill:
		return "fill", 5
	case opTimestamp:
		return "timestamp", 3
	case opGCR:
		return "gcr", 5
	}
	return "unknown", 0
}

// sdma is the engine behind one SDMA queue.
type sdma struct {
	*Queue
	loaded    bool
	rung      uint64
	position  uint64
	announced uint64 // the read pointer in memory

	packet   sdmaPacket // at position, if fetched
	fetched  bool
	transfer transfer
	lag      [2]lagger // for small and for large transfers

	hdpFlushed  bool     // the HDP has been flushed for this submission
	invalidated bool     // L2 has been invalidated for this submission
	transferred bool     // and it has moved data
	unflushed   bool     // some of which is still in L2
	satisfied   []uint64 // the positions of polls whose word has been zero
}

func (s *sdma) load() error {
	if s.loaded || s.scheduled {
		return nil
	}
	s.loaded = true
	written, err := s.loadPointer(s.WritePointer)
	if err != nil {
		return err
	}
	if written != 0 {
		s.violate(ruleSDMADoorbell, "the write pointer of a new queue is %d", written)
		return nil
	}
	// Only the end is poisoned now, to leave the rest of the ring untouched.
	tail := min(s.RingBytes, PageBytes)
	return s.poison(s.RingBytes-tail, tail)
}

func (s *sdma) poison(position, bytes uint64) error {
	for end := position + bytes; position < end; {
		host, err := s.ringAt(position)
		if err != nil {
			return err
		}
		n := min(end-position, PageBytes-uint64(host)%PageBytes)
		for b := host.Bytes(n); len(b) >= 4; b = b[4:] {
			le.PutUint32(b, poison)
		}
		position += n
	}
	return nil
}

func (s *sdma) doorbellFor(written uint64) uint64 { return written }

func (s *sdma) pending() (first, end uint64) {
	written, _ := s.loadPointer(s.WritePointer)
	return s.position, written
}

func (s *sdma) current() uint64 {
	if !s.fetched {
		return ^uint64(0)
	}
	return s.position
}

func (s *sdma) describe() string {
	if !s.fetched {
		return ""
	}
	name, _ := s.packet.format()
	return fmt.Sprintf("the packet at byte %d (%s, header %#08x)", s.position, name, s.packet[0])
}

// names is true of whatever an SDMA packet touches.
func (s *sdma) names(_, _ Address) bool { return true }

func (s *sdma) unmapping(_, _ Address) {}

func (s *sdma) abandon() {
	if s.transfer.work != nil {
		s.transfer.work.Abandon()
		s.transfer.work = nil
	}
}

func (s *sdma) step() (bool, error) {
	progress, err := s.answerDoorbell()
	for n := 0; err == nil && n < packetsPerStep && s.position < s.rung; n++ {
		if !s.fetched {
			if err = s.fetch(); err != nil {
				break
			}
		}
		var done bool
		if done, err = s.execute(); !done || err != nil {
			progress = progress || s.transfer.moving
			break
		}
		progress, err = true, s.retire()
	}
	// A busy engine announces its read pointer only now and then.
	if err == nil && s.announced != s.position && (!progress || s.position == s.rung || s.engine.random.Uint32()%4 == 0) {
		s.announced = s.position
		err = s.storeReadPointer(s.announced)
	}
	return progress, err
}

func (s *sdma) answerDoorbell() (bool, error) {
	end, rang := s.rang()
	if !rang {
		return false, nil
	}
	written, err := s.loadPointer(s.WritePointer)
	switch {
	case err != nil:
		return true, err
	case end%4 != 0 || end < s.rung:
		return true, s.hang(ruleSDMADoorbell, "the doorbell went from %d to %d", s.rung, end)
	case end > written:
		s.violate(ruleSDMADoorbell, "the doorbell is %d and the write pointer %d", end, written)
	}
	if end-s.announced >= s.RingBytes {
		return true, s.hang(ruleRingFull, "the doorbell is %d and the read pointer of a ring of %d bytes is %d", end, s.RingBytes, s.announced)
	}
	s.rung = end
	return true, nil
}

// hang stops an engine that cannot go on. The driver then resets the GPU.
func (s *sdma) hang(rule report.Rule, format string, args ...any) error {
	s.violate(rule, format, args...)
	s.device.driver.Hang()
	return errStopped
}

func (s *sdma) word(position uint64) (uint32, error) {
	host, err := s.ringAt(position)
	if err != nil {
		return 0, err
	}
	return (host &^ 3).Word32().Load(), nil
}

// read copies the packet at a position, and returns its length in bytes.
func (s *sdma) read(position uint64, p *sdmaPacket) (uint64, error) {
	var err error
	if p[0], err = s.word(position); err != nil {
		return 0, err
	}
	_, words := p.format()
	for i := uint64(1); i < min(words, maxSDMAWords) && err == nil; i++ {
		p[i], err = s.word(position + 4*i)
	}
	return 4 * words, err
}

func (s *sdma) fetch() error {
	bytes, err := s.read(s.position, &s.packet)
	if err != nil {
		return err
	}
	s.fetched, s.transfer.begun, s.transfer.moving = true, false, false
	switch {
	case s.packet[0] == poison:
		return s.hang(ruleSDMAPadding, "the doorbell covers bytes that were not written since the engine last passed them")
	case bytes == 0:
		return s.hang(ruleSDMAPacket, "its opcode is unknown or not simulated")
	case s.position&(s.RingBytes-1)+bytes > s.RingBytes:
		return s.hang(ruleSDMAPadding, "the packet wraps around the end of the ring")
	case s.position+bytes > s.rung:
		return s.hang(ruleSDMADoorbell, "the doorbell is %d, inside the packet", s.rung)
	}
	if s.packet.op() != opNOP {
		s.engine.counters.SDMAPackets++
		if s.engine.recorder.Logging() {
			s.log()
		}
	}
	return nil
}

func (s *sdma) retire() error {
	_, words := s.packet.format()
	s.fetched = false
	s.position += 4 * words
	return s.poison(s.position-4*words, 4*words)
}

// execute works on the fetched packet, and reports whether it is done.
func (s *sdma) execute() (bool, error) {
	p := &s.packet
	switch p.op() {
	case opCopy, opCopyRect, opFill:
		return s.move()
	case opPoll:
		return s.poll()
	case opFence:
		return true, s.fence()
	case opAtomic:
		return true, s.atomic()
	case opTimestamp:
		return true, s.timestamp()
	case opTrap:
		s.signal(p[1] & 0xfffffff)
	case opGCR:
		if s.device.model.Generation == config.GFX9 {
			return false, s.hang(ruleSDMACache, "%s has no such packet", s.device.model.Target)
		}
		control := p[2] >> 16
		s.device.cacheRequest(control, gcrCntlBits)
		s.invalidated = s.invalidated || control&gcrCntlBits.invalidateL2 != 0
		s.unflushed = s.unflushed && control&gcrCntlBits.writeBackL2 == 0
	}
	return true, nil
}

func (s *sdma) reachedZero(value Address) {
	end := s.Doorbell.Load()
	var p sdmaPacket
	for position, n := s.position, 0; position < end && n < pollLookahead; n++ {
		bytes, err := s.read(position, &p)
		if bytes == 0 || err != nil {
			return
		}
		if p.op() == opPoll && p[0]>>28 == pollMemoryEqual && p.address(1) == value && p[3] == 0 && !slices.Contains(s.satisfied, position) {
			s.satisfied = append(s.satisfied, position)
		}
		position += bytes
	}
}

func (s *sdma) log() {
	p := &s.packet
	name, words := p.format()
	var fields string
	switch p.op() {
	case opCopy:
		fields = fmt.Sprintf(" source=%#x destination=%#x bytes=%d", p.address(3), p.address(5), uint64(p[1])+1)
	case opCopyRect:
		fields = fmt.Sprintf(" source=%#x destination=%#x", p.address(1), p.address(6))
	case opFill, opFence, opAtomic, opPoll:
		fields = fmt.Sprintf(" address=%#x value=%#x", p.address(1), p[3])
	case opTimestamp:
		fields = fmt.Sprintf(" address=%#x", p.address(1))
	}
	var raw []byte
	for _, word := range p[:words] {
		raw = le.AppendUint32(raw, word)
	}
	s.engine.recorder.Logf("sdma queue=%d position=%d type=%s%s words=%s", s.ID, s.position, name, fields, hexWords(raw))
}

// syncWord finds the word that a poll, fence, atomic or timestamp names.
func (s *sdma) syncWord(alignment Address, access shader.Access) (*Pages, Address, error) {
	a := s.packet.address(1)
	if a%alignment != 0 {
		s.violate(ruleSDMAPacket, "its address %#x is not %d-byte aligned", a, alignment)
		a -= a % alignment
	}
	m, err := s.find(a, access)
	if err != nil {
		return nil, 0, err
	}
	if m.Value.Cached && m.Value.Place == HostMemory {
		s.violate(ruleUncached, "the word at %#x is cached on %s", a, s.device.model.Target)
	}
	return &m.Value, a, nil
}
