package shader

import (
	"bytes"
	"math/bits"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// A Watcher is told what the groups of one dispatch do, on a core that [NewWatchedCore] has made.
type Watcher interface {
	// StartGroup is for a group of some waves. Groups are numbered along x, then y, then z.
	StartGroup(number uint64, waves int) GroupWatcher
}

// A GroupWatcher is told what the waves of a group do. It knows them by their index.
type GroupWatcher interface {
	// Access comes before the access, which is valid only during the call or until the dispatch has failed.
	Access(*WaveAccess)
	// Fence says that the wave's stores so far have reached the whole GPU.
	Fence(wave int)
	// Arrive says that a wave has reached a barrier, and Pass that all have which are still running.
	Arrive(wave int, pc Address)
	Pass()
	// Meet says that a wave has come to a resource of global wave sync, or has got past it.
	Meet(wave int, resource uint32, passed bool)
	End()
}

// Space is a kind of memory.
type Space uint8

// The spaces.
const (
	Global Space = iota
	Shared
	Private
)

// A WaveAccess is what an instruction does to one space.
type WaveAccess struct {
	Wave  int
	PC    Address
	Space Space
	Kind  Access // Read, Write, or Write and Atomic
	Size  int    // for each lane, in bytes

	Lanes uint64
	// Addresses are offsets in the group's or the work-item's memory, unless they are global.
	Addresses [alu.Lanes]Address
	// Runs has the same accesses, in the order of their lanes.
	Runs []Run

	// Coherent is an access that is meant to meet other waves': it bypasses the first cache, polls, or
	// gets the first guess for a compare-and-swap.
	Coherent bool
	// Returns is an atomic that gives the old value.
	Returns bool
	// Scalar is one access for the whole wave, in its first active lane.
	Scalar bool
	// Indexed is false for an access to private memory at a fixed place, as that of a spilled register is.
	Indexed bool

	wave      *wave
	transfer  *transfer    // nil unless it is a vector store,
	registers *[4]register // from these
}

// A Run is consecutive lanes, of which each continues where the one before it ends.
type Run struct {
	Lane       int // the first
	Start, End Address
}

// findRuns leaves out a lane that has the address of the one before it.
func (a *WaveAccess) findRuns() {
	size, runs, next := Address(a.Size), a.Runs[:0], -1
	var start, end Address
	for lanes := laneMask(a.Lanes); lanes != 0; lanes = lanes.withoutFirst() {
		lane := lanes.first()
		switch addr := a.Addresses[lane]; {
		case lane == next && addr == end:
			end, next = end+size, lane+1
			runs[len(runs)-1].End = end
		case next < 0 || addr != start || end != start+size:
			start, end, next = addr, addr+size, lane+1
			runs = append(runs, Run{lane, start, end})
		}
	}
	a.Runs = runs
}

// stored returns what a lane stores, or nil if that is unknown.
func (a *WaveAccess) stored(lane int, buffer *[16]byte) []byte {
	if a.transfer == nil {
		return nil
	}
	a.transfer.store(buffer[:], a.registers, lane, lane+1, a.Size)
	return buffer[:a.Size]
}

// StoreAlike reports whether two lanes store the same bytes.
func (a *WaveAccess) StoreAlike(first, second int) bool {
	var x, y [16]byte
	return bytes.Equal(a.stored(first, &x), a.stored(second, &y))
}

// Changes is false if a lane stores what memory holds already.
func (a *WaveAccess) Changes(lane int) bool {
	var buffer, old [16]byte
	w, addr := a.wave, a.Addresses[lane]
	if a.Space == Shared {
		copy(old[:], w.group.lds[min(addr, Address(len(w.group.lds))):])
	} else if w.simd.copy(w.dispatch, addr, old[:min(a.Size, len(old))], Read) != nil {
		return true
	}
	stored := a.stored(lane, &buffer)
	return stored == nil || !bytes.HasPrefix(old[:], stored)
}

// A watchedInstruction is what is known of one when it is bound.
type watchedInstruction struct {
	pc                Address
	class             Class
	fence             bool
	coherent, indexed bool
}

// watching is a watched SIMD's state for the instruction in progress.
type watching struct {
	instruction *watchedInstruction
	access      WaveAccess
	lines       []Address
}

// watch makes an operation count itself, and report its fence.
func (w *wave) watch(in *isa.Instruction, pc Address, op operation) operation {
	about := &watchedInstruction{
		pc: pc, class: classOf(in), fence: w.target.isFence(in),
		coherent: in.Memory.Scope != isa.GroupScope || isLoad(in) && (w.isPolling(in, pc) || w.seedsExchange(in, pc)), indexed: in.Memory.Address.IsVector(),
	}
	return func(w *wave) {
		active := w.exec()
		w.simd.watching.instruction = about
		op(w)
		if w.mustRepeat() {
			return
		}
		w.dispatch.counts.addInstruction(about.class, active, w.items)
		if about.fence && w.group.watcher != nil {
			w.group.watcher.Fence(w.index)
		}
	}
}

// observe counts and reports an access, whose lanes have their addresses in the SIMD.
func (w *wave) observe(t *transfer, in space, lanes laneMask, dword, size int) {
	a := w.beginAccess(t.access, lanes, size)
	a.Returns = t.returns
	if t.access&(Write|Atomic) == Write {
		a.transfer, a.registers = t, t.registers(w, dword)
	}
	skip := Address(dword) * max(in.stride, 4)
	for lane, addr := range w.simd.addresses[:bits.Len64(uint64(lanes))] {
		a.Addresses[lane] = addr + skip
	}
	switch {
	case in.lds:
		a.Space = Shared
	case in.stride != 0 && w.scratchSlot >= 0:
		a.Space = Private
		base := w.dispatch.scratch.Base + w.scratchOffset()
		for lane, addr := range a.Addresses[:bits.Len64(uint64(lanes))] {
			a.Addresses[lane] = (addr-base)/in.stride*4 + addr%4
		}
	}
	w.report(a)
}

// observeOne is observe for a single address of global memory.
func (w *wave) observeOne(access Access, lane int, addr Address, size int, scalar bool) {
	if w.simd.watching != nil {
		a := w.beginAccess(access, 1<<lane, size)
		a.Addresses[lane], a.Scalar, a.Returns = addr, scalar, access&Atomic != 0
		w.report(a)
	}
}

func (w *wave) beginAccess(access Access, lanes laneMask, size int) *WaveAccess {
	a, about := &w.simd.watching.access, w.simd.watching.instruction
	a.Wave, a.PC, a.Space, a.Kind, a.Size, a.Lanes = w.index, about.pc, Global, access&(Read|Write|Atomic), size, uint64(lanes)
	a.Coherent, a.Indexed, a.Returns, a.Scalar = about.coherent, about.indexed, false, false
	a.wave, a.transfer = w, nil
	return a
}

func (w *wave) report(a *WaveAccess) {
	if a.Lanes == 0 || a.Size == 0 {
		return
	}
	a.findRuns()
	w.countAccess(a)
	if w.group.watcher != nil && !w.privileged {
		w.group.watcher.Access(a)
	}
}
