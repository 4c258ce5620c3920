package shader

import (
	"encoding/binary"
	"math/bits"
	"strings"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// transfer is what a memory instruction does at an address, however it finds it.
type transfer struct {
	access     Access
	size       int // in bytes
	signed     bool
	field      isa.Field // of the register, for less than a dword
	zeroesRest bool      // a load into a field does

	atomic  *alu.Atomic
	returns bool

	dst, data, second isa.Operand

	byLane bool // an "addtid" form: the address comes from the lane's number
}

// sizeNamed returns the bytes that a word of a mnemonic stands for, or zero.
func sizeNamed(word string) (size int, signed bool) {
	switch word {
	case "byte", "ubyte", "b8", "u8":
		return 1, false
	case "sbyte", "i8":
		return 1, true
	case "short", "ushort", "b16", "u16":
		return 2, false
	case "sshort", "i16":
		return 2, true
	case "dword", "b32":
		return 4, false
	case "dwordx2", "b64":
		return 8, false
	case "dwordx3", "b96":
		return 12, false
	case "dwordx4", "b128":
		return 16, false
	case "dwordx8", "b256":
		return 32, false
	case "dwordx16", "b512":
		return 64, false
	}
	return 0, false
}

// newTransfer binds the end of a mnemonic, such as "load_d16_hi_u8" or
// "atomic_add_x2". It returns nil if it does not know every word.
func newTransfer(target *Target, in *isa.Instruction, action string) *transfer {
	m := &in.Memory
	t := &transfer{field: wholeRegister, zeroesRest: target.loadsWholeRegisters, dst: in.Dst, data: m.Data[0]}
	if m.Scope == isa.SystemScope {
		t.access = System
	}
	if name, isAtomic := strings.CutPrefix(action, "atomic_"); isAtomic {
		t.atomic = alu.LookupAtomic(name)
		if t.atomic == nil {
			return nil
		}
		t.access |= Write | Atomic
		if strings.Contains(name, "_f") || strings.HasPrefix(name, "f") {
			t.access |= Float
		}
		t.size, t.returns, t.second = 4*t.atomic.Words, m.Returns, t.data+isa.Operand(t.atomic.Words)
		return t
	}
	for word := range strings.SplitSeq(action, "_") {
		switch word {
		case "load", "read":
			t.access |= Read
		case "store", "write":
			t.access |= Write
		case "d16":
			t.field = lowHalf
		case "hi":
			t.field = highHalf
		case "addtid":
			t.byLane = true
		default:
			t.size, t.signed = sizeNamed(word)
			if t.size == 0 {
				return nil
			}
		}
	}
	return t
}

// polls reports whether a wave could be waiting for another with the instruction.
func (t *transfer) polls(in *isa.Instruction) bool {
	return t.returns || t.access&Read != 0 && in.Memory.Scope != isa.GroupScope
}

// space is a kind of memory, as a lane sees it.
type space struct {
	lds bool
	// stride is the distance between a lane's dwords where the lanes' dwords are
	// interleaved, as they are in scratch. It is zero where they are not.
	stride Address
}

// perform does the transfer for some lanes, at the core's addresses.
//
//go:norace
func (t *transfer) perform(w *wave, in space, lanes laneMask) {
	switch {
	case lanes == 0 || w.stop != running || !t.reachable(w, in, lanes, 0, t.size):
	case t.atomic != nil:
		t.modify(w, in, lanes)
	case in.stride == 0 || t.size <= 4:
		t.move(w, in, lanes, 0, t.size)
	default:
		for dword := 0; dword < t.size/4 && w.stop == running; dword++ {
			t.move(w, in, lanes, dword, 4)
		}
	}
}

// reachable keeps an instruction that may be replayed from doing part of its work: a
// load can overwrite its own addresses, and an atomic must happen once.
func (t *transfer) reachable(w *wave, in space, lanes laneMask, offset, size int) bool {
	if !w.dispatch.queue.Replays || in != (space{}) {
		return true
	}
	for ; lanes != 0; lanes = lanes.withoutFirst() {
		if !w.probe(w.simd.addresses[lanes.first()]+Address(offset), size, t.access) {
			return false
		}
	}
	return true
}

// registers returns those that the transfer loads or stores, from a dword of it on.
//
//go:norace
func (t *transfer) registers(w *wave, dword int) *[4]register {
	first := t.dst
	if t.access&Write != 0 {
		first = t.data
	}
	return (*[4]register)(w.v[vectorIndex(first)+dword:])
}

// move loads or stores size bytes for each lane, from a dword of the transfer on.
// Lanes that stay in the span of the one before cost no translation.
//
//go:norace
func (t *transfer) move(w *wave, in space, lanes laneMask, dword, size int) {
	if w.simd.watching != nil {
		w.observe(t, in, lanes, dword, size)
	}
	var span Span
	if in.lds {
		span.Bytes = w.group.lds
	}
	registers := t.registers(w, dword)
	addresses, skip := &w.simd.addresses, Address(dword)*max(in.stride, 4)

	for lanes != 0 {
		lane := lanes.first()
		addr := addresses[lane] + skip
		if !span.contains(addr) && !in.lds {
			found := w.translate(addr, t.access)
			if found == nil {
				return
			}
			span = *found
		}
		offset := uint64(addr - span.Base)
		if offset+uint64(size) > uint64(len(span.Bytes)) || in.stride != 0 && int(addr&3)+size > 4 {
			if !t.movePieces(w, in, addr, registers, lane, size) {
				return
			}
			lanes = lanes.withoutFirst()
			continue
		}

		// Take along the lanes that continue where this one ends.
		memory, end := span.Bytes[offset:], lane+1
		last := lane + bits.TrailingZeros64(^uint64(lanes>>lane))
		for next, room := addresses[lane]+Address(size), len(memory)-2*size; end < last && room >= 0 && addresses[end&63] == next; end++ {
			next, room = next+Address(size), room-size
		}
		if w.simd.unit != nil && !in.lds {
			memory = w.simd.reach(&span, addr, (end-lane)*size, t.access)
			if memory == nil {
				w.fail(errUncommitted)
				return
			}
		}
		switch {
		case end == lane+1:
			t.moveLane(memory, registers, lane, size)
		case t.access&Write != 0:
			t.store(memory, registers, lane, end, size)
		default:
			t.load(memory, registers, lane, end, size)
		}
		lanes &^= firstLanes(end)
	}
}

// movePieces moves a lane's bytes when they do not lie together in one span.
// Past the end of LDS, they read as zero and are not written.
func (t *transfer) movePieces(w *wave, in space, addr Address, registers *[4]register, lane, size int) bool {
	var buffer [16]byte
	storing := t.access&Write != 0
	if storing {
		t.store(buffer[:], registers, lane, lane+1, size)
	}
	switch head := min(size, int(4-addr&3)); {
	case in.lds:
		if inside := w.group.lds[min(addr, Address(len(w.group.lds))):]; storing {
			copy(inside, buffer[:size])
		} else {
			copy(buffer[:size], inside)
		}
	case in.stride == 0:
		if !w.copy(addr, buffer[:size], t.access) {
			return false
		}
	case !w.copy(addr, buffer[:head], t.access) || !w.copy(addr&^3+in.stride, buffer[head:size], t.access):
		return false
	}
	if !storing {
		t.load(buffer[:], registers, lane, lane+1, size)
	}
	return true
}

// load fills the lanes from first to before end with consecutive values. It and
// store move 64 bits at a time where they can, so that the host never sees half
// of an aligned 64-bit access.
//
//go:norace
func (t *transfer) load(memory []byte, registers *[4]register, first, end, size int) {
	le := binary.LittleEndian
	switch size {
	case 1, 2:
		for i, old := range registers[0][first:end] {
			registers[0][first+i] = t.merged(old, memory[i*size:])
		}
	case 4:
		copyUnwatched(bytesOf(registers[0][first:end]), memory)
	case 12:
		lanes := registers[2][first:end]
		for i := range lanes {
			lanes[i] = le.Uint32(memory[i*size+8:])
		}
	}
	for pair := range size / 8 {
		low, high := registers[2*pair][first:end], registers[2*pair+1][first:end]
		for i := range low {
			value := le.Uint64(memory[i*size+8*pair:])
			low[i], high[i] = uint32(value), uint32(value>>32)
		}
	}
}

// merged returns a register's new value after a load of one or two bytes.
//
//go:norace
func (t *transfer) merged(old uint32, memory []byte) uint32 {
	mask := (uint32(1)<<t.field.Width - 1) << (t.field.Shift & 31)
	if t.zeroesRest {
		old = 0
	}
	return old&^mask | t.extend(memory)<<(t.field.Shift&31)&mask
}

// extend reads a value of one or two bytes.
//
//go:norace
func (t *transfer) extend(memory []byte) uint32 {
	switch {
	case t.size == 1 && t.signed:
		return uint32(int8(memory[0]))
	case t.size == 1:
		return uint32(memory[0])
	case t.signed:
		return uint32(int16(binary.LittleEndian.Uint16(memory)))
	}
	return uint32(binary.LittleEndian.Uint16(memory))
}

//go:norace
func (t *transfer) store(memory []byte, registers *[4]register, first, end, size int) {
	le := binary.LittleEndian
	switch size {
	case 1:
		for i, value := range registers[0][first:end] {
			memory[i] = byte(value >> t.field.Shift)
		}
	case 2:
		for i, value := range registers[0][first:end] {
			le.PutUint16(memory[2*i:], uint16(value>>t.field.Shift))
		}
	case 4:
		copyUnwatched(memory, bytesOf(registers[0][first:end]))
	case 12:
		for i, value := range registers[2][first:end] {
			le.PutUint32(memory[i*size+8:], value)
		}
	}
	for pair := range size / 8 {
		low, high := registers[2*pair][first:end], registers[2*pair+1][first:end]
		for i := range low {
			le.PutUint64(memory[i*size+8*pair:], uint64(low[i])|uint64(high[i])<<32)
		}
	}
}

func (t *transfer) modify(w *wave, in space, lanes laneMask) {
	if w.simd.watching != nil {
		w.observe(t, in, lanes, 0, t.size)
	}
	value := func(o isa.Operand, lane int) uint64 {
		return uint64(w.vector(o)[lane]) | uint64(w.vector(o + 1)[lane])<<32
	}
	for ; lanes != 0; lanes = lanes.withoutFirst() {
		lane := lanes.first()
		old, ok := t.modifyAt(w, in, w.simd.addresses[lane], value(t.data, lane), value(t.second, lane))
		if !ok {
			return
		}
		for i := range t.atomic.Words * int(bit(t.returns)) {
			w.vector(t.dst + isa.Operand(i))[lane] = uint32(old >> (32 * i))
		}
	}
}

// modifyAt does the atomic once and returns the old value, or stops the wave.
func (t *transfer) modifyAt(w *wave, in space, addr Address, data, second uint64) (old uint64, ok bool) {
	if addr%Address(t.size) != 0 {
		w.raise(w.target.traps.memoryViolation)
		return 0, false
	}
	span := &Span{Bytes: w.group.lds}
	if !in.lds {
		span = w.translate(addr, t.access)
		if span == nil {
			return 0, false
		}
	}
	if !span.contains(addr) || !span.contains(addr+Address(t.size)-1) {
		return 0, true
	}
	return modify(span.Bytes[addr-span.Base:], t.atomic, data, second), true
}
