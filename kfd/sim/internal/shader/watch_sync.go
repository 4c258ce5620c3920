package shader

import (
	"strings"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// FencesWriteBack reports whether a wave's stores reach the whole GPU only by an instruction that
// writes its L2 back. Elsewhere it is enough that they are complete.
func (t *Target) FencesWriteBack() bool { return t.fencesWriteBack }

// isFence knows the instructions by which LLVM's memory model releases at agent scope. It also
// takes those that acquire, because a wait that has nothing to wait for is left out.
func (t *Target) isFence(in *isa.Instruction) bool {
	const gfx9VMCount, gfx12StoreCount = 0xc00f, 0x3f00
	switch in.Name {
	case "buffer_wbl2", "buffer_wbinvl1", "buffer_wbinvl1_vol", "buffer_gl1_inv":
		return !t.fencesWriteBack || in.Memory.Scope != isa.GroupScope
	case "global_wb", "global_wbinv", "global_inv":
		return in.Memory.Scope != isa.GroupScope
	case "s_waitcnt":
		return !t.wave32 && !t.fencesWriteBack && in.Imm&gfx9VMCount == 0
	case "s_waitcnt_vscnt", "s_wait_storecnt":
		return in.Imm == 0
	case "s_wait_storecnt_dscnt":
		return in.Imm&gfx12StoreCount == 0
	}
	return false
}

func isLoad(in *isa.Instruction) bool {
	class := classOf(in)
	return (class == SharedMemory || class == VectorMemory || class == ScalarMemory) && in.Format != isa.SCRATCH &&
		(strings.Contains(in.Name, "_load") || strings.Contains(in.Name, "_read"))
}

// seedsExchange reports whether a compare-and-swap follows a load closely, at what looks like the same address.
func (w *wave) seedsExchange(load *isa.Instruction, pc Address) bool {
	const farthest = 512 // bytes
	isLast := true
	for next := pc + Address(load.Size); next-pc < farthest; {
		in, end, err := w.decode(next)
		switch {
		case err != nil || in.Name == "s_endpgm" || strings.HasPrefix(in.Name, "s_barrier"):
			return false
		case strings.Contains(in.Name, "cmpswap") || strings.Contains(in.Name, "_cmpst"):
			a, b := &load.Memory, &in.Memory
			return isLast || a.Offset == b.Offset && a.Base == b.Base && (a.Address == b.Address || load.Format == isa.SMEM)
		case (in.Format == isa.GLOBAL || in.Format == isa.DS) && (strings.Contains(in.Name, "_store") || strings.Contains(in.Name, "_write")):
			return false
		case isLoad(&in) && in.Format != isa.SMEM && in.Format != isa.MUBUF:
			isLast = false
		}
		next = end
	}
	return false
}

// isPolling reports whether a load is the only access of a short loop that keeps its address. That
// is all that tells an atomic load of shared memory from a plain one.
func (w *wave) isPolling(load *isa.Instruction, pc Address) bool {
	const longestLoop = 128 // bytes
	if load.Format == isa.SMEM {
		return false
	}
	for next := pc + Address(load.Size); next-pc < longestLoop; {
		in, end, err := w.decode(next)
		if err != nil || in.Name == "s_endpgm" {
			return false
		}
		if distance := 4 * int64(int16(in.Imm)); classOf(&in) == Branch && in.Format == isa.SOPP && distance < 0 {
			head := end + Address(distance)
			return head <= pc && pc-head < longestLoop && w.onlyPolls(load, pc, head, end)
		}
		next = end
	}
	return false
}

// onlyPolls reports whether the code from head to end does nothing but repeat a load and test its result.
func (w *wave) onlyPolls(load *isa.Instruction, pc, head, end Address) bool {
	for next := head; next < end; {
		in, after, err := w.decode(next)
		if err != nil {
			return false
		}
		switch class := classOf(&in); {
		case next == pc:
			if in.Dst == load.Memory.Address {
				return false
			}
		case class == VectorALU && !strings.HasPrefix(in.Name, "v_cmp") && !strings.HasPrefix(in.Name, "v_readfirstlane"):
			return false
		case class == ScalarALU && in.Dst != isa.Null && (in.Dst == load.Memory.Base || in.Dst == load.Memory.SOffset) && !strings.HasPrefix(in.Name, "s_cmp"):
			return false
		case class != VectorALU && class != ScalarALU && class != Branch && class != Other, strings.HasPrefix(in.Name, "s_barrier"):
			return false
		}
		next = after
	}
	return true
}
