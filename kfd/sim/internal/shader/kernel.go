package shader

import (
	"encoding/binary"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// kernel is what starting waves takes from a kernel descriptor and a launch.
// The layout and the order of registers are those of LLVM's AMDGPUUsage, under
// "Kernel Descriptor" and "Initial Kernel Execution State".
type kernel struct {
	entry     Address
	width     int
	mode      uint32
	resources uint32 // COMPUTE_PGM_RSRC2
	user      [32]uint32
}

// Offsets in a kernel descriptor.
const (
	descriptorEntry      = 16
	descriptorResources1 = 48
	descriptorResources2 = 52
	descriptorProperties = 56
	descriptorPreload    = 58
	descriptorSize       = 64
)

// Bits of kernel_code_properties.
const (
	wantsScratchDescriptor = 1 << iota
	wantsPacket
	wantsQueue
	wantsKernarg
	wantsDispatchID
	wantsScratchBase
	wantsPrivateSize
	wantsWave32 = 1 << 10
)

// Bits of COMPUTE_PGM_RSRC2.
const (
	wantsScratch   = 1 << 0
	wantsGroupIDX  = 1 << 7 // then Y and Z
	wantsGroupInfo = 1 << 10
)

// preloadPrologue is the code that fetches preloaded arguments on firmware that cannot.
const preloadPrologue = 256

func (k *kernel) userRegisters() int { return int(k.resources >> 1 & 31) }
func (k *kernel) idAxes() int        { return min(int(k.resources>>11&3), 2) + 1 }

// readKernel fills d.kernel.
func (d *Dispatch) readKernel() error {
	var descriptor [descriptorSize]byte
	if err := d.core.simds[0].copy(d, d.launch.Descriptor, descriptor[:], Read); err != nil {
		return err
	}
	le, k, target := binary.LittleEndian, &d.kernel, d.core.target
	resources1, properties := le.Uint32(descriptor[descriptorResources1:]), le.Uint16(descriptor[descriptorProperties:])
	// COMPUTE_PGM_LO holds the entry in units of 256 bytes.
	k.entry = (d.launch.Descriptor + Address(le.Uint64(descriptor[descriptorEntry:]))) &^ 0xff
	k.resources = le.Uint32(descriptor[descriptorResources2:])
	k.mode = resources1 >> 12 & 0xff
	if target.traps.modeHasIEEE {
		k.mode |= resources1>>21&1<<8 | resources1>>23&1<<9
	}
	k.width = 64
	if properties&wantsWave32 != 0 {
		if !target.wave32 {
			return &DescriptorError{d.launch.Descriptor, "it asks for wave32, which " + target.Name() + " does not have"}
		}
		k.width = 32
	}
	user := d.appendUserRegisters(k.user[:0], properties)
	if preload := le.Uint16(descriptor[descriptorPreload:]); target.kernargPreload && preload&0x7f != 0 {
		return d.preloadArguments(k.user[len(user):], int(preload>>7), int(preload&0x7f))
	}
	return nil
}

func (d *Dispatch) appendUserRegisters(user []uint32, properties uint16) []uint32 {
	if properties&wantsScratchDescriptor != 0 {
		user = append(user, d.scratch.Descriptor[:]...)
		if d.core.target.fillsIndexStride { // AqlQueue::FillBufRsrcWord3_Gfx10 leaves it zero
			user[3] |= (2 + bit(d.kernel.width == 64)) << indexStrideShift
		}
	}
	for i, value := range [...]uint64{
		uint64(d.launch.Packet), uint64(d.queue.Address), uint64(d.launch.Kernarg), d.launch.ID, uint64(d.scratch.Base),
	} {
		if properties&(wantsPacket<<i) != 0 {
			user = append(user, uint32(value), uint32(value>>32))
		}
	}
	if properties&wantsPrivateSize != 0 {
		user = append(user, (d.launch.PrivateBytes+3)&^3)
	}
	return user
}

func (d *Dispatch) preloadArguments(registers []uint32, first, count int) error {
	if count > len(registers) {
		return &DescriptorError{d.launch.Descriptor, "it preloads more arguments than there are user SGPRs"}
	}
	var bytes [4 * len(d.kernel.user)]byte
	if err := d.core.simds[0].copy(d, d.launch.Kernarg+Address(4*first), bytes[:4*count], Read); err != nil {
		return err
	}
	for i := range count {
		registers[i] = binary.LittleEndian.Uint32(bytes[4*i:])
	}
	d.kernel.entry += preloadPrologue
	return nil
}

// start puts a wave in its initial state, as number index of count in a group.
func (w *wave) start(index, count int, groupID [3]uint32) {
	d, target := w.dispatch, w.target
	k := &d.kernel
	w.pc, w.width, w.stop, w.barrier, w.gwsTicket = k.entry, k.width, running, 0, 0
	w.index = index
	w.scc, w.indexing, w.privileged, w.haltLater = false, false, false, false
	w.hardware = [len(w.hardware)]uint32{modeRegister: k.mode}

	s := append(w.s[:0], k.user[:k.userRegisters()]...)
	ttmp := w.s[isa.TTMP0:isa.M0]
	clear(ttmp)
	if target.groupIDsInTTMPs {
		ttmp[7], ttmp[8], ttmp[9] = groupID[2]<<16|groupID[1]&0xffff, uint32(index)<<25, groupID[0]
	} else {
		copy(ttmp[8:], groupID[:])
	}
	for axis, id := range groupID {
		if k.resources&(wantsGroupIDX<<axis) != 0 && !target.groupIDsInTTMPs {
			s = append(s, id)
		}
	}
	if k.resources&wantsGroupInfo != 0 {
		s = append(s, bit(index == 0)<<31|uint32(index)<<20|uint32(count))
	}

	offset := w.scratchOffset()
	w.setScratchBase(0)
	switch {
	case k.resources&wantsScratch == 0:
	case target.architectedScratch:
		w.setScratchBase(d.scratch.Base + offset)
	default:
		w.s[len(s)] = uint32(offset)
	}
}

// number gives a wave the work-items from first on, of a group with a shape.
//
//go:norace
func (w *wave) number(first int, shape [3]uint32) {
	lanes := min(w.width, int(shape[0]*shape[1]*shape[2])-first)
	w.items = firstLanes(lanes)
	w.setScalar(isa.Exec, uint64(w.items), true)

	w.reserve(len(shape))
	axes, packed := w.dispatch.kernel.idAxes(), w.target.packedIDs
	fields := uint32(1)<<(10*axes) - 1
	x, y, z := uint32(first), uint32(0), uint32(0)
	if x >= shape[0] {
		x, y, z = x%shape[0], x/shape[0]%shape[1], x/shape[0]/shape[1]
	}
	ids := &w.v[0]
	if int(x)+w.width <= int(shape[0]) { // the wave lies within one row
		alu.Host.Count(ids, x|(y<<10|z<<20)&fields*bit(packed), w.width)
		for axis := 1; axis < axes && !packed; axis++ {
			alu.Host.Broadcast(&w.v[axis], [...]uint32{x, y, z}[axis], w.width)
		}
		return
	}
	for lane := range ids[:lanes] {
		ids[lane] = (x | y<<10 | z<<20) & fields
		x++
		if x == shape[0] {
			x, y = 0, y+1
			if y == shape[1] {
				y, z = 0, z+1
			}
		}
	}
	if packed || axes == 1 {
		return
	}
	for lane, id := range ids[:lanes] {
		for axis := range axes {
			w.v[axis][lane] = id >> (10 * axis) & 0x3ff
		}
	}
}
