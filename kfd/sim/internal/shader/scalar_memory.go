package shader

import (
	"strings"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

type scalarMemoryInstruction struct {
	transfer *transfer
	base     isa.Operand
	buffer   bool // base is a buffer resource, not an address
	soffset  scalarSource
	offset   int64
	polls    bool
}

func bindScalarMemory(target *Target, in *isa.Instruction) operation {
	action, buffer := strings.CutPrefix(in.Name[len("s_"):], "buffer_")
	switch dst := in.Dst; {
	case action == "memtime" || action == "memrealtime":
		return func(w *wave) { w.setScalar(dst, w.clock(), true) }
	case strings.HasPrefix(action, "dcache_") || action == "gl1_inv":
		return cacheOperation(0)
	case strings.HasPrefix(action, "prefetch_") || strings.HasPrefix(action, "atc_probe"):
		return nop
	}
	t := newTransfer(target, in, action)
	if t == nil {
		return nil
	}
	s := &scalarMemoryInstruction{
		transfer: t,
		base:     in.Memory.Base,
		buffer:   buffer,
		soffset:  newScalarSource(in, in.Memory.SOffset, alu.B32),
		offset:   int64(in.Memory.Offset),
		polls:    t.polls(in),
	}
	return s.run
}

//go:norace
func (s *scalarMemoryInstruction) run(w *wave) {
	t, offset := s.transfer, s.offset+int64(uint32(s.soffset.read(w)))
	// The address's low bits are ignored, and a buffer ends a transfer early.
	base, alignment, size := Address(w.pair(s.base)), min(t.size, 4), t.size
	if s.buffer {
		r := w.resource(s.base, false)
		base = r.base
		size = int(min(max(int64(r.records*max(r.stride, 1))-offset, 0), int64(size))) &^ (alignment - 1)
	}
	addr := (base + Address(offset)) &^ Address(alignment-1)
	if w.simd.watching != nil {
		if w.dispatch.queue.Replays && size > 0 && !w.probe(addr, size, t.access) {
			return
		}
		w.observeOne(t.access, w.exec().first(), addr, size, true)
	}

	registers := w.s[scalarIndex(t.dst):][:(t.size+3)/4]
	if t.access == Read && size == 4*len(registers) && !s.polls && w.tryLoad(bytesOf(registers), addr) {
		return
	}
	var bytes [64]byte
	switch {
	case t.atomic != nil:
		var old uint64
		if size == t.size {
			old, _ = t.modifyAt(w, space{}, addr, w.pair(t.data), w.pair(t.second))
		}
		if t.returns && w.stop == running {
			w.setScalar(t.dst, old, t.size == 8)
		}
	case t.access&Write != 0:
		copyUnwatched(bytes[:], bytesOf(registers))
		w.copy(addr, bytes[:size], t.access)
	case !w.copy(addr, bytes[:size], t.access):
	case t.size < 4:
		registers[0] = t.extend(bytes[:])
	default:
		copyUnwatched(bytesOf(registers), bytes[:])
	}
	if s.polls {
		w.poll()
	}
}

// tryLoad fills registers from memory, or stops the wave. It gives false, and does neither, if
// they do not lie in one span.
//
//go:norace
func (w *wave) tryLoad(registers []byte, addr Address) bool {
	span := w.translate(addr, Read)
	switch {
	case span == nil:
	case !span.contains(addr + Address(len(registers)-1)):
		return false
	default:
		if memory := w.simd.reach(span, addr, len(registers), Read); memory != nil {
			copyUnwatched(registers, memory)
		} else {
			w.fail(errUncommitted)
		}
	}
	return true
}
