package shader

import (
	"math/bits"
	"strings"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// ldsInstruction is one transfer, or two from one address register.
type ldsInstruction struct {
	address   isa.Operand
	transfers []transfer
	offsets   [2]uint32
}

func (t *Target) bindDataShare(in *isa.Instruction) operation {
	m := &in.Memory
	if op := bindLDSPermute(in); op != nil {
		return op
	}
	switch {
	case in.Name == "ds_nop":
		return nop
	case strings.HasPrefix(in.Name, "ds_gws_"):
		return bindGWS(in)
	case m.OtherSpace:
		return nil
	case in.Name == "ds_append" || in.Name == "ds_consume":
		return bindCounter(in)
	}

	action, _ := cutInfix(in.Name[len("ds_"):], "_rtn")
	action = strings.Replace(action, "st64", "_stride64", 1)
	action, far := cutInfix(action, "_stride64")
	action, double := cutInfix(action, "_2addr")
	if verb, rest, _ := strings.Cut(action, "_"); strings.HasSuffix(verb, "2") {
		action, double = verb[:len(verb)-1]+"_"+rest, true
	}
	first := newTransfer(t, in, action)
	if first == nil {
		first = newTransfer(t, in, "atomic_"+action)
		if first == nil {
			return nil
		}
		first.second = m.Data[1]
		if strings.HasPrefix(action, "cmpst_") { // it has the expected value first
			first.data, first.second = first.second, first.data
		}
	}

	l := &ldsInstruction{address: m.Address, transfers: []transfer{*first}, offsets: [2]uint32{uint32(m.Offset)}}
	if double {
		second, unit := *first, uint32(first.size)<<(6*bit(far))
		second.dst, second.data = first.dst+isa.Operand(first.size/4), m.Data[1]
		l.transfers, l.offsets = append(l.transfers, second), [2]uint32{uint32(m.Offset) & 0xff * unit, uint32(m.Offset) >> 8 * unit}
	}
	return l.run
}

//go:norace
func (l *ldsInstruction) run(w *wave) {
	active, addresses := w.activeRange()
	if active == 0 {
		return
	}
	bases := w.vector(l.address)
	if len(l.transfers) > 1 || l.transfers[0].byLane { // the first transfer may overwrite them
		w.simd.sources[0].raw[0] = *bases
		bases = &w.simd.sources[0].raw[0]
	}
	if l.transfers[0].byLane {
		for lane := range bases {
			bases[lane] = w.s[isa.M0]&0xffff + uint32(4*lane)
		}
	}
	var near nearLanes
	near.survey(w, bases, nil, active, l.transfers[0].size)
	for i := range l.transfers {
		t, offset := &l.transfers[i], l.offsets[i]
		if w.simd.watching == nil && t.fitsLDS(w, offset, &near) {
			t.moveNear(w, w.group.lds[offset+near.low:], &near)
			continue
		}
		for lane := range addresses {
			addresses[lane] = Address(bases[lane&63] + offset)
		}
		t.perform(w, space{lds: true}, active)
	}
}

// bindCounter binds ds_append and ds_consume, which move a counter by the number
// of active lanes and give them all its old value.
func bindCounter(in *isa.Instruction) operation {
	t := &transfer{size: 4, atomic: alu.LookupAtomic("add")}
	if in.Name == "ds_consume" {
		t.atomic = alu.LookupAtomic("sub")
	}
	dst, offset := in.Dst, uint32(in.Memory.Offset)
	return func(w *wave) {
		count := uint64(bits.OnesCount64(uint64(w.exec())))
		old, _ := t.modifyAt(w, space{lds: true}, Address(w.s[isa.M0]&0xffff+offset), count, 0)
		for lanes := w.exec(); lanes != 0; lanes = lanes.withoutFirst() {
			w.vector(dst)[lanes.first()] = uint32(old)
		}
	}
}
