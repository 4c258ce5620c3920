package gpu

import (
	"bytes"

	"github.com/rocgo/rocgo/kfd/sim/internal/check"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

const (
	bytesPerStep  = 1 << 20
	rowOverhead   = 256 // what a row costs of that, beyond its bytes
	largeTransfer = 64 << 10
	fillCountBits = 22
	sampleBytes   = 256
)

// A surface is one side of a transfer. Pitches are in bytes.
type surface struct {
	base         Address
	pitch, slice uint64
}

// A transfer is a copy or fill in progress. A linear one has a single row.
type transfer struct {
	from, to             surface
	width, height, depth uint64 // the width in bytes
	isFill               bool
	pattern              [4]byte

	work          *check.Work // nil unless it is moving, on a machine with a checker
	begun, moving bool
	row, offset   uint64
	sample        []byte // the start of a source in host memory, when the copy could first run
}

func (t *transfer) at(s surface) Address {
	return s.base + Address(t.row/t.height*s.slice+t.row%t.height*s.pitch+t.offset)
}

// decode turns the fetched packet into a transfer.
func (s *sdma) decode() {
	p, t := &s.packet, &s.transfer
	*t = transfer{height: 1, depth: 1, begun: true, sample: t.sample[:0]}
	switch p.op() {
	case opCopy:
		t.from.base, t.to.base, t.width = p.address(3), p.address(5), s.count(p[1], s.device.model.CopyCountBits)+1
	case opCopyRect:
		s.decodeRect()
	case opFill:
		bits := uint(fillCountBits)
		if s.Kind == DriverSDMA {
			bits = s.device.model.CopyCountBits // Later kernels fill as much at once as they copy.
		}
		t.isFill, t.to.base, t.width = true, p.address(1), s.count(p[4], bits)+1
		le.PutUint32(t.pattern[:], p[3])
		const fillBytes, fillWords = 0, 2
		switch p[0] >> 30 {
		case fillBytes:
			t.pattern = [4]byte{t.pattern[0], t.pattern[0], t.pattern[0], t.pattern[0]}
		case fillWords:
			if t.to.base%4 != 0 {
				s.violate(ruleSDMAPacket, "its address %#x is not 4-byte aligned", t.to.base)
			}
			t.to.base, t.width = t.to.base&^3, config.AlignUp(t.width, 4)
		default:
			s.violate(ruleSDMAPacket, "its fill size is %d", p[0]>>30)
		}
	}
	if m := s.device.space.Find(t.from.base); s.Kind == SDMA && !t.isFill && m != nil && m.Value.Place == HostMemory {
		t.sample = append(t.sample, s.device.peek(t.from.base, min(t.width, sampleBytes))...)
	}
}

// count returns the bits of a count that the engine has.
func (s *sdma) count(word uint32, bits uint) uint64 {
	if word>>bits != 0 {
		s.violate(ruleSDMAPacket, "its count %#x has more than the %d bits of %s", word, bits, s.device.model.Target)
	}
	return field(word, 0, bits)
}

func field(word uint32, shift, bits uint) uint64 { return uint64(word) >> shift & (1<<bits - 1) }

// rectLayout is where a sub-window copy keeps its fields.
type rectLayout struct{ xyBits, zBits, pitchShift, sliceBits uint }

func (s *sdma) decodeRect() {
	p, t := &s.packet, &s.transfer
	l := rectLayout{xyBits: 14, zBits: 11, pitchShift: 13, sliceBits: 28}
	if s.device.model.Generation >= config.GFX12 {
		l = rectLayout{xyBits: 16, zBits: 14, pitchShift: 16, sliceBits: 32}
	}
	element := uint64(1) << (p[0] >> 29)
	side := func(word int) surface {
		xy, z := p[word+2], p[word+3]
		pitch := (field(z, l.pitchShift, 32) + 1) * element
		slice := (field(p[word+4], 0, l.sliceBits) + 1) * element
		if p.address(word)%4 != 0 || pitch%4 != 0 || element > 16 {
			s.violate(ruleSDMAPacket, "the base %#x or pitch %d is no multiple of 4, or the element of %d bytes exceeds 16", p.address(word), pitch, element)
		}
		origin := field(xy, 0, l.xyBits)*element + field(xy, 16, l.xyBits)*pitch + field(z, 0, l.zBits)*slice
		return surface{p.address(word) + Address(origin), pitch, slice}
	}
	t.from, t.to = side(1), side(6)
	t.width = (field(p[11], 0, l.xyBits) + 1) * element
	t.height, t.depth = field(p[11], 16, l.xyBits)+1, field(p[12], 0, l.zBits)+1
	if t.height > 1 && t.width > t.to.pitch {
		s.violate(ruleSDMAPacket, "rows of %d bytes overlap at a pitch of %d", t.width, t.to.pitch)
	}
}

// move advances the transfer of the fetched packet, and reports whether it is done.
func (s *sdma) move() (bool, error) {
	t := &s.transfer
	if !t.begun {
		s.decode()
	}
	if !t.moving {
		lag, total := &s.lag[0], t.width*t.height*t.depth
		if total >= largeTransfer {
			lag = &s.lag[1]
		}
		if lag.hold(s.engine, s.position, s.rung, total) {
			return false, nil
		}
		if !bytes.HasPrefix(t.sample, s.device.peek(t.from.base, uint64(len(t.sample)))) {
			s.violate(ruleSource, "the bytes at %#x have changed", t.from.base)
		}
		t.moving, s.transferred = true, true
		if c := s.engine.checker; c != nil {
			t.work = c.BeginTransfer(s.checkedPacket(s.position, s.position))
		}
	}
	for spent := uint64(0); t.row < t.height*t.depth; {
		if spent >= bytesPerStep {
			return false, nil
		}
		n, err := s.moveRun(min(t.width-t.offset, bytesPerStep))
		if err != nil {
			return false, err
		}
		t.offset += n
		if t.offset == t.width {
			t.row, t.offset = t.row+1, 0
		}
		spent += n + rowOverhead
	}
	if t.work != nil {
		t.work.End()
	}
	t.moving, t.work = false, nil
	return true, nil
}

// moveRun moves up to n bytes of the current row, as far as its mappings reach.
func (s *sdma) moveRun(n uint64) (uint64, error) {
	t := &s.transfer
	var source []byte
	if !t.isFill {
		var err error
		if source, _, err = s.reach(t.at(t.from), n, shader.Read); err != nil {
			return 0, err
		}
		n = uint64(len(source))
	}
	destination, host, err := s.reach(t.at(t.to), n, shader.Write)
	if err != nil {
		return 0, err
	}
	if size := Address(len(destination)); t.work != nil {
		if !t.isFill {
			t.work.Move(t.at(t.from), t.at(t.from)+size, false)
		}
		t.work.Move(t.at(t.to), t.at(t.to)+size, true)
	}
	if t.isFill {
		for filled := copy(destination, t.pattern[:]); filled < len(destination); {
			filled += copy(destination[filled:], destination[:filled])
		}
	} else {
		copy(destination, source)
	}
	for _, d := range s.engine.devices {
		d.l2.noteForeign(host, host+hostmem.Addr(len(destination)))
	}
	return uint64(len(destination)), nil
}

// reach returns up to n bytes of memory at an address, and checks that no cache
// stands between them and the engine.
func (s *sdma) reach(a Address, n uint64, access shader.Access) ([]byte, hostmem.Addr, error) {
	m, err := s.find(a, access)
	if err != nil {
		return nil, 0, err
	}
	host := m.Value.Host(a)
	n = min(n, uint64(m.End-a))
	if place := m.Value.Place; s.InboundOnly && (place == PeerVRAM || place == HostMemory && access == shader.Write) {
		s.violate(ruleInbound, "a transfer reaches %#x", a)
	}
	if m.Value.BehindHDP && access == shader.Read && !s.hdpFlushed {
		s.violate(ruleHDP, "none comes before the transfer from %#x", a)
	}
	if m.Value.Cached && s.device.model.Generation >= config.GFX10 {
		if !s.invalidated {
			s.violate(ruleSDMACache, "no L2 invalidation comes before the transfer at %#x", a)
		}
		s.unflushed = s.unflushed || access == shader.Write
	}
	for _, d := range s.engine.devices {
		if dirty, ok := d.l2.firstDirty(host, host+hostmem.Addr(n)); ok {
			s.violate(ruleRelease, "the bytes near %#x are still in the L2 of GPU %d", a+Address(dirty-host), d.Index)
		}
	}
	return host.Bytes(n), host, nil
}
