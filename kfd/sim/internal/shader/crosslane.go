package shader

import (
	"math/bits"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// bindCrossLane binds the vector instructions that only move data: between
// lanes, between a lane and an SGPR, or both ways between two registers.
func (t *Target) bindCrossLane(in *isa.Instruction) operation {
	dst, src := in.Dst, in.Src[0]
	scalar := func(i int) scalarSource { return newScalarSource(in, in.Src[i], alu.B32) }
	if in.Name == "v_writelane_b32" {
		value, lane := scalar(0), scalar(1)
		return func(w *wave) { w.vector(dst)[int(lane.read(w))&(w.width-1)] = uint32(value.read(w)) }
	}
	if !src.IsVector() {
		return nil
	}
	switch in.Name {
	case "v_readlane_b32":
		lane := scalar(1)
		return func(w *wave) { w.setScalar(dst, uint64(w.vector(src)[int(lane.read(w))&(w.width-1)]), false) }
	case "v_readfirstlane_b32":
		return func(w *wave) { w.setScalar(dst, uint64(w.vector(src)[w.exec().first()]), false) }
	case "v_permlane16_b32", "v_permlanex16_b32", "v_permlane16_var_b32", "v_permlanex16_var_b32":
		return bindRowPermute(in)
	case "v_permlane64_b32":
		return func(w *wave) {
			if w.width == 64 {
				w.gather(dst, src, w.exec(), firstLanes(64), func(lane int) int { return lane ^ 32 })
			}
		}
	case "v_permlane16_swap_b32":
		return func(w *wave) { w.swapRows(dst, src, 16) }
	case "v_permlane32_swap_b32":
		return func(w *wave) { w.swapRows(dst, src, 32) }
	case "v_swap_b32":
		return func(w *wave) { w.swap(dst, src, wholeRegister, wholeRegister) }
	case "v_swap_b16":
		dst, dstField := t.halfOperand(in, dst, resultBit)
		src, srcField := t.halfOperand(in, src, 0)
		return func(w *wave) { w.swap(dst, src, dstField, srcField) }
	case "v_swaprel_b32":
		return func(w *wave) {
			a, b := dst+isa.Operand(w.s[isa.M0]>>16&0x3ff), src+isa.Operand(w.s[isa.M0]&0x3ff)
			if max(a, b) < isa.AGPR0 {
				w.reserve(vectorIndex(max(a, b)) + 1)
				w.swap(a, b, wholeRegister, wholeRegister)
			}
		}
	}
	return nil
}

func (w *wave) swap(a, b isa.Operand, aField, bField isa.Field) {
	x, y, mask := w.vector(a), w.vector(b), uint32(1)<<aField.Width-1
	for lanes := w.exec(); lanes != 0; lanes = lanes.withoutFirst() {
		lane := lanes.first()
		difference := (x[lane]>>aField.Shift ^ y[lane]>>bField.Shift) & mask
		x[lane] ^= difference << aField.Shift
		y[lane] ^= difference << bField.Shift
	}
}

// swapRows exchanges the odd rows of a with the even rows of b.
func (w *wave) swapRows(a, b isa.Operand, rowLanes int) {
	oldA, oldB := *w.vector(a), *w.vector(b)
	for lanes := w.exec(); lanes != 0; lanes = lanes.withoutFirst() {
		if lane := lanes.first(); lane&rowLanes != 0 {
			w.vector(a)[lane] = oldB[lane^rowLanes]
		} else {
			w.vector(b)[lane] = oldA[lane^rowLanes]
		}
	}
}

// gather makes each of lanes take src from the lane that from names, or zero if
// that one is not readable.
func (w *wave) gather(dst, src isa.Operand, lanes, readable laneMask, from func(lane int) int) {
	values, to := *w.vector(src), w.vector(dst)
	for ; lanes != 0; lanes = lanes.withoutFirst() {
		lane := lanes.first()
		other := from(lane)
		to[lane] = values[other&63] * bit(readable.has(other))
	}
}

// bindRowPermute binds v_permlane16, in which each lane picks one in its own row
// of 16, and v_permlanex16, in which it picks one in the neighbouring row.
func bindRowPermute(in *isa.Instruction) operation {
	name, variable := cutInfix(in.Name, "_var")
	dst, src, picks := in.Dst, in.Src[0], in.Src[1]
	if variable && !picks.IsVector() {
		return illegal
	}
	low, high := newScalarSource(in, picks, alu.B32), newScalarSource(in, in.Src[2], alu.B32)
	otherRow := 16 * int(bit(name == "v_permlanex16_b32"))
	fetchInactive, zeroFill := selects(in.OpSel, 0), selects(in.OpSel, 1)
	return func(w *wave) {
		dpp := isa.DPP{Enabled: ^uint64(0), ZeroFill: zeroFill, FetchInactive: fetchInactive}
		pattern := uint64(uint32(low.read(w))) | high.read(w)<<32
		for lane := range dpp.From {
			pick := int(pattern >> (4 * (lane & 15)))
			if variable {
				pick = int(w.vector(picks)[lane])
			}
			dpp.From[lane] = int8(lane&^15 ^ otherRow | pick&15)
		}
		p, lanes := permute(&dpp, w.exec())
		w.gather(dst, src, lanes, firstLanes(64), func(lane int) int { return int(p.from[lane]) })
		for empty := lanes &^ p.valid; empty != 0; empty = empty.withoutFirst() {
			w.vector(dst)[empty.first()] = 0
		}
	}
}

// bindLDSPermute binds the DS instructions that use LDS's crossbar and not its memory.
func bindLDSPermute(in *isa.Instruction) operation {
	dst, address, data, offset := in.Dst, in.Memory.Address, in.Memory.Data[0], uint32(in.Memory.Offset)
	addressed := func(w *wave, lane int) int {
		reach := w.permuteReach() - 1
		return lane&^reach | int((w.vector(address)[lane]+offset)/4)&reach
	}
	switch in.Name {
	case "ds_swizzle_b32":
		return func(w *wave) {
			w.gather(dst, address, w.exec(), w.exec(), func(lane int) int { return swizzle(int(offset), lane) })
		}
	case "ds_bpermute_b32":
		return func(w *wave) { w.pull(dst, data, address, offset, w.exec()) }
	case "ds_bpermute_fi_b32":
		return func(w *wave) { w.pull(dst, data, address, offset, firstLanes(64)) }
	case "ds_permute_b32":
		return func(w *wave) {
			var received register
			for lanes := w.exec(); lanes != 0; lanes = lanes.withoutFirst() {
				received[addressed(w, lanes.first())] = w.vector(data)[lanes.first()]
			}
			for lanes := w.exec(); lanes != 0; lanes = lanes.withoutFirst() {
				w.vector(dst)[lanes.first()] = received[lanes.first()]
			}
		}
	}
	return nil
}

// permuteReach returns the number of lanes among which ds_permute and ds_bpermute choose.
func (w *wave) permuteReach() int {
	if w.target.halfWavePermute {
		return 32
	}
	return w.width
}

// pull is ds_bpermute: each active lane takes data from the lane whose number is a quarter of
// its address, or zero if that one is not readable.
//
//go:norace
func (w *wave) pull(dst, data, address isa.Operand, offset uint32, readable laneMask) {
	values, offsets := &w.simd.sources[0].raw[0], &w.simd.sources[0].raw[1]
	*values = *w.vector(data)
	for hidden := firstLanes(w.width) &^ readable; hidden != 0; hidden = hidden.withoutFirst() {
		values[hidden.first()] = 0
	}
	within := uint32(4 * (w.permuteReach() - 1))
	for lane, addr := range w.vector(address)[:w.width] {
		offsets[lane&63] = uint32(4*lane)&^within | (addr+offset)&within
	}
	alu.Host.Gather(w.vector(dst), bytesOf(values[:]), offsets, w.simd.wide.expand(w.exec()), 0, w.width)
}

// swizzle returns the lane that ds_swizzle_b32 with a pattern makes a lane read.
func swizzle(pattern, lane int) int {
	mask, within := pattern&31, lane&31
	switch {
	case pattern >= 0xe000: // the butterflies of a Fourier transform
		within = int(bits.Reverse8(uint8(within))>>3)>>bits.OnesCount(uint(mask)) | within&mask
	case pattern >= 0xc000: // a rotation
		by := pattern >> 5 & 31
		if pattern&0x400 != 0 {
			by = -by
		}
		within = within&mask | (within+by)&^mask
	case pattern >= 0x8000: // any order within each four
		within = within&^3 | pattern>>(2*(within&3))&3
	default: // and, or, xor
		within = (within&mask | pattern>>5&31) ^ pattern>>10&31
	}
	return lane&32 | within&31
}
