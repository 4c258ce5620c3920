package shader

import (
	"math"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// indexStrideShift is where a buffer resource's last dword has INDEX_STRIDE.
const indexStrideShift = 21

// boundsCheck is a buffer resource's OOB_SELECT.
type boundsCheck uint8

const (
	checkIndexAndOffset boundsCheck = iota
	checkIndex
	checkEmpty
	checkOffset
	checkNothing
)

// resource is a decoded buffer resource.
type resource struct {
	base            Address
	stride, records uint64
	interleaved     uint64 // how many indices' dwords lie side by side; 0 if not swizzled
	addsLane        bool
	check           boundsCheck
}

//go:norace
func (w *wave) resource(o isa.Operand, indexed bool) resource {
	low, high := w.pair(o), w.pair(o+2)
	r := resource{
		base:     Address(low & (1<<48 - 1)),
		stride:   low >> 48 & 0x3fff,
		records:  high & 0xffffffff,
		addsLane: high>>(32+23)&1 != 0,
	}
	// Before gfx11 bit 62 only affects the cache, and nothing sets it.
	if low>>62 != 0 {
		r.interleaved = 8 << (high >> (32 + indexStrideShift) & 3)
	}
	switch selected := boundsCheck(high >> (32 + 28) & 3); {
	case !w.target.boundsSelect && r.addsLane && !indexed:
		r.check = checkNothing
	case !w.target.boundsSelect && r.stride != 0 && indexed:
		r.check = checkIndex
	case !w.target.boundsSelect:
		r.check = checkOffset
	case selected == checkOffset && r.interleaved != 0 && r.stride != 0:
		r.check = checkIndexAndOffset
	default:
		r.check = selected
	}
	return r
}

// position returns the record that a lane names, and the byte in it.
//
//go:norace
func (r *resource) position(w *wave, m *isa.Memory, lane int) (index, offset uint64) {
	index, within := uint64(lane)*uint64(bit(r.addsLane)), uint32(m.Offset)
	if m.Indexed {
		index += uint64(w.vector(m.Address)[lane])
	}
	if m.HasOffset {
		within += w.vector(m.Address + isa.Operand(bit(m.Indexed)))[lane]
	}
	return index, uint64(within)
}

// holds reports whether the bytes before end, of a record, are in the buffer. SOFFSET counts only
// in a raw one, where Tensile's kernels rely on that for the zeros past the end of a matrix.
func (r *resource) holds(index, end uint64, soffset uint32) bool {
	switch r.check {
	case checkIndexAndOffset:
		return index < r.records && end <= r.stride
	case checkIndex:
		return index < r.records
	case checkEmpty:
		return r.records != 0
	case checkOffset:
		return end+uint64(soffset) <= r.records
	}
	return true
}

func (r *resource) locate(index, offset uint64) Address {
	if r.interleaved == 0 {
		return Address(index*r.stride + offset)
	}
	within := index & (r.interleaved - 1)
	return Address((index-within)*r.stride + offset&^3*r.interleaved + 4*within + offset&3)
}

// buffer checks each dword against the buffer's range. Outside it, a load gives
// zero and a store is dropped. SOFFSET is not swizzled.
//
//go:norace
func (m *memoryInstruction) buffer(w *wave) {
	active, addresses := w.activeRange()
	r, t := w.resource(m.Base, m.Indexed), m.transfer
	soffset := uint32(m.soffset.read(w))
	base, in := r.base+Address(soffset), space{stride: Address(4 * r.interleaved)}
	unit := min(t.size, 4)
	if t.atomic != nil {
		unit = t.size
	}

	var inside [4]laneMask // for each unit
	for lane := range addresses {
		index, offset := r.position(w, &m.Memory, lane)
		addresses[lane] = base + r.locate(index, offset)
		for i, end := 0, unit; end <= t.size; i, end = i+1, end+unit {
			inside[i] |= laneMask(bit(r.holds(index, offset+uint64(end), soffset))) << lane
		}
	}

	if last := inside[t.size/unit-1]; active&^last == 0 {
		t.perform(w, in, active)
		return
	}
	for i := range t.size / unit {
		if !t.reachable(w, in, active&inside[i], i*unit, unit) {
			return
		}
	}
	if t.atomic != nil {
		t.modify(w, in, active&inside[0])
	}
	for i := 0; i < t.size/unit && w.stop == running; i++ {
		if t.atomic == nil {
			t.move(w, in, active&inside[i], i, unit)
		}
		t.loadZeros(w, active&^inside[i], i, unit)
	}
}

// nearBuffer takes a transfer that has only offsets, all of them in range.
//
//go:norace
func (m *memoryInstruction) nearBuffer(w *wave, active laneMask) bool {
	r := w.resource(m.Base, m.Indexed)
	if m.Indexed || !m.HasOffset || m.Offset < 0 || r.addsLane || r.interleaved != 0 {
		return false
	}
	var lanes nearLanes
	lanes.survey(w, w.vector(m.Address), nil, active, m.transfer.size)
	end := uint64(lanes.high) + uint64(m.Offset) + uint64(m.transfer.size)
	soffset := uint32(m.soffset.read(w))
	return end <= math.MaxUint32 && r.holds(0, end, soffset) && m.transfer.tryGlobal(w, r.base+Address(soffset)+Address(m.Offset), &lanes)
}

// loadZeros gives lanes zero for size bytes of the transfer, if it loads any.
func (t *transfer) loadZeros(w *wave, lanes laneMask, dword, size int) {
	if t.access&Read == 0 && !t.returns {
		return
	}
	var zeros [8]byte
	for ; lanes != 0; lanes = lanes.withoutFirst() {
		t.load(zeros[:], (*[4]register)(w.v[vectorIndex(t.dst)+dword:]), lanes.first(), lanes.first()+1, size)
	}
}
