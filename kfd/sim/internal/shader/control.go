package shader

import (
	"strings"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// bindControl binds the scalar instructions that do more than compute.
func (t *Target) bindControl(in *isa.Instruction) operation {
	for _, bind := range [...]func(*isa.Instruction) operation{bindJump, bindScheduling, t.bindSystem, bindIndexing} {
		if op := bind(in); op != nil {
			return op
		}
	}
	return nil
}

//go:norace
func (w *wave) branchIf(taken bool, distance Address) {
	if taken {
		w.pc += distance
	}
}

func bindJump(in *isa.Instruction) operation {
	distance, dst := Address(4*int64(int16(in.Imm))), in.Dst
	target := newScalarSource(in, in.Src[0], alu.U64)
	switch in.Name {
	case "s_branch":
		return func(w *wave) { w.pc += distance }
	case "s_cbranch_scc0":
		return func(w *wave) { w.branchIf(!w.scc, distance) }
	case "s_cbranch_scc1":
		return func(w *wave) { w.branchIf(w.scc, distance) }
	case "s_cbranch_vccz":
		return func(w *wave) { w.branchIf(w.mask(isa.VCC) == 0, distance) }
	case "s_cbranch_vccnz":
		return func(w *wave) { w.branchIf(w.mask(isa.VCC) != 0, distance) }
	case "s_cbranch_execz":
		return func(w *wave) { w.branchIf(w.exec() == 0, distance) }
	case "s_cbranch_execnz":
		return func(w *wave) { w.branchIf(w.exec() != 0, distance) }
	case "s_cbranch_cdbgsys", "s_cbranch_cdbguser", "s_cbranch_cdbgsys_or_user", "s_cbranch_cdbgsys_and_user":
		return nop // no debugger is attached
	case "s_getpc_b64":
		return func(w *wave) { w.setScalar(dst, uint64(w.pc), true) }
	case "s_setpc_b64":
		return func(w *wave) { w.pc = Address(target.read(w)) & pcMask }
	case "s_swappc_b64":
		return func(w *wave) {
			callee := Address(target.read(w)) & pcMask
			w.setScalar(dst, uint64(w.pc), true)
			w.pc = callee
		}
	case "s_call_b64":
		return func(w *wave) {
			w.setScalar(dst, uint64(w.pc), true)
			w.pc += distance
		}
	case "s_rfe_b64":
		return func(w *wave) { w.leaveTrap(Address(target.read(w))) }
	}
	return nil
}

func bindScheduling(in *isa.Instruction) operation {
	// gfx12 names the workgroup's own barrier -1.
	const groupBarrier = 0xffff
	switch in.Name {
	case "s_endpgm", "s_endpgm_saved", "s_endpgm_ordered_ps_done":
		return func(w *wave) { w.stop = ended }
	case "s_sleep", "s_sleep_var":
		return func(w *wave) { w.stop = waiting }
	case "s_barrier":
		return func(w *wave) {
			signalBarrier(w)
			awaitBarrier(w)
		}
	case "s_barrier_signal":
		if in.Src[0] == isa.MinusOne {
			return signalBarrier
		}
	case "s_barrier_signal_isfirst":
		if in.Src[0] == isa.MinusOne {
			return func(w *wave) {
				w.scc = w.group.arrived == 0
				signalBarrier(w)
			}
		}
	case "s_barrier_wait":
		if in.Imm == groupBarrier {
			return awaitBarrier
		}
	}
	if isIdle(in.Name) {
		return nop
	}
	return nil
}

// isIdle reports whether an instruction only waits or advises. Here each is complete when the next begins.
func isIdle(name string) bool {
	switch name {
	case "s_nop", "s_clause", "s_delay_alu", "s_setprio", "s_wakeup", "s_version", "s_inst_prefetch",
		"s_set_inst_prefetch_distance", "s_incperflevel", "s_decperflevel", "s_ttracedata", "s_ttracedata_imm":
		return true
	}
	return strings.HasPrefix(name, "s_wait")
}

func (t *Target) bindSystem(in *isa.Instruction) operation {
	const (
		roundModeField  = hardwareField(modeRegister) | 3<<11
		denormModeField = roundModeField | 4<<6
		halt, fatalHalt = 1, 4
	)
	imm, dst := in.Imm, in.Dst
	switch in.Name {
	case "s_trap":
		return func(w *wave) { w.trap(uint32(imm)) }
	case "s_code_end":
		return illegal
	case "s_sethalt":
		if imm&fatalHalt != 0 && imm&halt != 0 {
			return func(w *wave) { w.stop = halted }
		}
		return func(w *wave) { w.setHalt(imm&halt != 0) }
	case "s_sendmsg":
		return t.bindMessage(imm)
	case "s_sendmsghalt":
		if send := t.bindMessage(imm); send != nil {
			return ordered(func(w *wave) {
				send(w)
				w.setHalt(true)
			})
		}
	case "s_sendmsg_rtn_b32", "s_sendmsg_rtn_b64":
		return bindRequest(imm, dst, strings.HasSuffix(in.Name, "64"))
	case "s_getreg_b32":
		return func(w *wave) { w.setScalar(dst, uint64(w.readField(hardwareField(imm))), false) }
	case "s_setreg_b32":
		return func(w *wave) { w.writeField(hardwareField(imm), w.s[uint8(dst)]) }
	case "s_setreg_imm32_b32":
		value := in.Literal
		return func(w *wave) { w.writeField(hardwareField(imm), value) }
	case "s_round_mode":
		return func(w *wave) { w.writeField(roundModeField, uint32(imm)) }
	case "s_denorm_mode":
		return func(w *wave) { w.writeField(denormModeField, uint32(imm)) }
	case "s_icache_inv":
		return ordered(func(w *wave) {
			w.dispatch.core.InvalidateCode()
			w.stop = yielding
		})
	}
	return nil
}

// bindIndexing binds the instructions that index registers by M0.
func bindIndexing(in *isa.Instruction) operation {
	const indexBits, modeBits = 0xff, 0xf << indexModeShift
	index, mode := newScalarSource(in, in.Src[0], alu.B32), uint32(in.Imm)<<indexModeShift&modeBits
	from, to, wide := in.Src[0], in.Dst, strings.HasSuffix(in.Name, "64")
	unindexed := index
	if wide {
		unindexed = newScalarSource(in, from, alu.U64)
	}
	// An index that leaves the SGPRs reads s0 and writes nothing.
	move := func(w *wave, fromOffset, toOffset uint32) {
		value := w.pair(0)
		if source := uint32(from) + fromOffset; fromOffset == 0 {
			value = unindexed.read(w)
		} else if source <= uint32(isa.VCC) {
			value = w.pair(isa.Operand(source))
		}
		if target := uint32(to) + toOffset; toOffset == 0 || target <= uint32(isa.VCC) {
			w.setScalar(isa.Operand(target), value, wide)
		}
	}
	switch in.Name {
	case "s_set_gpr_idx_on":
		return func(w *wave) {
			w.s[isa.M0], w.indexing = w.s[isa.M0]&^(indexBits|modeBits)|uint32(index.read(w))&indexBits|mode, true
		}
	case "s_set_gpr_idx_off":
		return func(w *wave) { w.indexing = false }
	case "s_set_gpr_idx_idx":
		return func(w *wave) { w.s[isa.M0] = w.s[isa.M0]&^indexBits | uint32(index.read(w))&indexBits }
	case "s_set_gpr_idx_mode":
		return func(w *wave) { w.s[isa.M0] = w.s[isa.M0]&^modeBits | mode }
	case "s_movrels_b32", "s_movrels_b64":
		return func(w *wave) { move(w, w.s[isa.M0], 0) }
	case "s_movreld_b32", "s_movreld_b64":
		return func(w *wave) { move(w, 0, w.s[isa.M0]) }
	case "s_movrelsd_2_b32":
		return func(w *wave) { move(w, w.s[isa.M0]&0x3ff, w.s[isa.M0]>>16&0x3ff) }
	}
	return nil
}
