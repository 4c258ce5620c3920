package kfd

import (
	"cmp"
	"math"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

// A SaveArea is the layout of the memory into which a compute queue's waves are
// saved when it is preempted. The zero value stands for none.
type SaveArea struct {
	// The area of each XCC comes in turn, and then the debugger's space for all.
	controlStack uint64 // at the start of each XCC's area
	perXCC       uint64 // the control stack and the waves' state
	debug        uint64 // for each XCC
	xccs         uint64
}

// Size returns the bytes to allocate, in whole pages.
func (s SaveArea) Size() uint64 { return alignUp((s.perXCC+s.debug)*s.xccs, pageSize) }

// writeHeaders starts the area of each XCC. Through the first header the kernel
// finds where to report exceptions (send_exception_work_handler).
func (s SaveArea) writeHeaders(memory Mapped, errorWord Addr, event EventID) {
	for xcc := range s.xccs {
		copy(memory[xcc*s.perXCC:], uapi.Bytes(&uapi.ContextSaveAreaHeader{
			DebugOffset:    uint32((s.xccs - xcc) * s.perXCC),
			DebugSize:      uint32(s.xccs * s.debug),
			ErrPayloadAddr: uint64(errorWord),
			ErrEventID:     uint32(event),
		}))
	}
}

// A waveLayout is what a generation of GPUs saves.
type waveLayout struct {
	wavesPerCU, wavesPerEngine uint64
	stackBytesPerWave          uint64
	maxControlStack            uint64
}

const unlimited = math.MaxUint32

// waveLayouts gives each layout with the first GFXVersion that has it, newest
// first.
var waveLayouts = []struct {
	since uint32
	waveLayout
}{
	{110000, waveLayout{32, unlimited, 12, unlimited}},
	{100100, waveLayout{32, unlimited, 12, 0x7000}},
	{0, waveLayout{40, 512, 8, unlimited}},
}

// vgprBytesPerCU lists the GPUs with more than baseVGPRBytes of vector
// registers in a compute unit (kfd_get_vgpr_size_per_cu).
var vgprBytesPerCU = map[uint32]uint64{
	90008: 512 << 10, 90010: 512 << 10, 90400: 512 << 10, 90401: 512 << 10, 90402: 512 << 10, 90500: 512 << 10,
	110000: 384 << 10, 110001: 384 << 10, gfx1151: 384 << 10, 120000: 384 << 10, 120001: 384 << 10,
}

const (
	gfx1151       = 110501
	baseVGPRBytes = 256 << 10
)

// SaveArea returns the layout that the kernel demands for a compute queue on this
// GPU: the sizes in sysfs, or where it has none, those of the kernel's
// kfd_queue_ctx_save_restore_size.
func (n *Node) SaveArea() SaveArea {
	s := n.computeSaveArea(cmp.Or(vgprBytesPerCU[n.GFXVersion], baseVGPRBytes))
	if n.listsSaveArea() {
		s.controlStack, s.perXCC = uint64(n.ctlStackSize), uint64(n.saveAreaSize)
	}
	return s
}

// LegacySaveArea returns the layout to try if the kernel refuses that of
// [Node.SaveArea], and whether there is one. Some kernels credit gfx1151 with
// too few registers and accept only the area that follows from that, which
// cannot hold a fully occupied GPU.
func (n *Node) LegacySaveArea() (SaveArea, bool) {
	if n.GFXVersion != gfx1151 || n.listsSaveArea() {
		return SaveArea{}, false
	}
	return n.computeSaveArea(baseVGPRBytes), true
}

func (n *Node) listsSaveArea() bool { return n.saveAreaSize != 0 && n.ctlStackSize != 0 }

func (n *Node) computeSaveArea(vgprBytes uint64) SaveArea {
	const (
		headerBytes       = 40 + 8 // the area's header, and the stack's end mark
		sgprBytes         = 16 << 10
		hwRegisterBytes   = 4 << 10
		minLDSBytes       = 64 << 10
		debugBytesPerWave = 32
		debugAlign        = 64
	)
	units := uint64(quotient(n.ComputeUnits(), n.XCCs))
	engines := uint64(max(n.ShaderEngines(), 1)) // over all XCCs, as libhsakmt counts them
	if units == 0 {
		return SaveArea{}
	}
	var layout waveLayout
	for _, l := range waveLayouts {
		if n.GFXVersion >= l.since {
			layout = l.waveLayout
			break
		}
	}
	waves := min(units*layout.wavesPerCU, engines*layout.wavesPerEngine)
	stack := min(alignUp(headerBytes+waves*layout.stackBytesPerWave, pageSize), layout.maxControlStack)
	unitBytes := vgprBytes + sgprBytes + hwRegisterBytes + max(uint64(n.LDSBytes), minLDSBytes)
	return SaveArea{
		controlStack: stack,
		perXCC:       stack + alignUp(units*unitBytes, pageSize),
		xccs:         uint64(n.XCCs),
		debug:        alignUp(waves*debugBytesPerWave, debugAlign),
	}
}
