package gpu

import (
	"encoding/binary"
	"fmt"

	"github.com/rocgo/rocgo/kfd/sim/internal/check"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

var le = binary.LittleEndian

const packetBytes = 64

// rawPacket is an AQL packet, laid out as in ROCr's hsa.h and hsa_ext_amd.h.
type rawPacket [packetBytes]byte

type packetType uint8

const (
	typeVendor     packetType = 0
	typeInvalid    packetType = 1
	typeDispatch   packetType = 2
	typeBarrierAnd packetType = 3
	typeBarrierOr  packetType = 5
)

// The formats of a vendor packet.
const (
	formatPM4          = 1
	formatBarrierValue = 2
)

type scope uint8

const (
	scopeNone     scope = 0
	scopeSystem   scope = 2
	scopeReserved scope = 3
)

func (s scope) String() string { return [...]string{"none", "agent", "system", "reserved"}[s] }

func (p *rawPacket) header() uint16        { return le.Uint16(p[0:]) }
func (p *rawPacket) kind() packetType      { return packetType(p[0]) }
func (p *rawPacket) barrier() bool         { return p.header()>>8&1 != 0 }
func (p *rawPacket) acquire() scope        { return scope(p.header() >> 9 & 3) }
func (p *rawPacket) release() scope        { return scope(p.header() >> 11 & 3) }
func (p *rawPacket) format() uint8         { return p[2] }
func (p *rawPacket) setup() uint16         { return le.Uint16(p[2:]) }
func (p *rawPacket) privateBytes() uint32  { return le.Uint32(p[24:]) }
func (p *rawPacket) ldsBytes() uint32      { return le.Uint32(p[28:]) }
func (p *rawPacket) kernelObject() Address { return Address(le.Uint64(p[32:])) }
func (p *rawPacket) kernarg() Address      { return Address(le.Uint64(p[40:])) }
func (p *rawPacket) completion() Address   { return Address(le.Uint64(p[56:])) }

func (p *rawPacket) group() [3]uint16 {
	return [3]uint16{le.Uint16(p[4:]), le.Uint16(p[6:]), le.Uint16(p[8:])}
}

func (p *rawPacket) groupItems() uint64 {
	g := p.group()
	return uint64(g[0]) * uint64(g[1]) * uint64(g[2])
}

func (p *rawPacket) grid() [3]uint32 {
	return [3]uint32{le.Uint32(p[12:]), le.Uint32(p[16:]), le.Uint32(p[20:])}
}

const maxDependencies = 5

func (p *rawPacket) dependency(i int) Address { return Address(le.Uint64(p[8+8*i:])) }

func (p *rawPacket) name() string {
	switch {
	case p.kind() == typeDispatch:
		return "dispatch"
	case p.kind() == typeBarrierAnd:
		return "barrier-and"
	case p.kind() == typeBarrierOr:
		return "barrier-or"
	case p.kind() == typeVendor && p.format() == formatPM4:
		return "pm4"
	case p.kind() == typeVendor && p.format() == formatBarrierValue:
		return "barrier-value"
	}
	return "unknown"
}

// packet is a fetched packet on its way to completion.
type packet struct {
	index uint64 // first, which aligns raw for the interpreter
	raw   rawPacket
	done  bool
	began uint64 // GPU ticks

	sawZero uint8 // a bit for each dependency that has been zero

	work      *check.Work // nil unless the machine has a checker
	occupancy uint64
	dispatch  *shader.Dispatch
	serial    uint64 // among the dispatches of the machine
	unfenced  uint64 // the serial of the dispatch before it, if no fences came between
	halted    bool
	kernargs  []byte // as they were when the packet was fetched
}

func (a *aql) describe() string {
	p := a.active
	switch {
	case p == nil:
		return ""
	case p.raw.kind() == typeDispatch:
		return fmt.Sprintf("packet %d (dispatch of %s)", p.index, a.device.kernelLabel(p.raw.kernelObject()))
	}
	return fmt.Sprintf("packet %d (%s, header %#04x)", p.index, p.raw.name(), p.raw.header())
}

// log writes a packet's line, with the fields of its type in extra.
func (a *aql) log(p *packet, extra string) {
	barrier := 0
	if p.raw.barrier() {
		barrier = 1
	}
	a.engine.recorder.Logf("aql queue=%d index=%d type=%s header=%#04x barrier=%d acquire=%s release=%s completion=%#x %s",
		a.ID, p.index, p.raw.name(), p.raw.header(), barrier, p.raw.acquire(), p.raw.release(), p.raw.completion(), extra)
}
