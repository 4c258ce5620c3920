package shader

import (
	"fmt"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/matrix"
)

// Target is a processor whose code the interpreter runs. Its fields are all
// that execution needs to know about the differences between processors.
type Target struct {
	processor *isa.Processor
	traps     *trapLayout
	float8    alu.Float8Standard // where it has 8-bit floats
	matrices  matrix.Family

	wave32              bool // kernels may ask for it
	packedIDs           bool // v0 holds all three work-item ids
	groupIDsInTTMPs     bool // and not in SGPRs
	kernargPreload      bool
	architectedScratch  bool // hardware, not the kernel, finds a wave's scratch
	scratchBaseInSGPRs  bool // FLAT_SCRATCH is an SGPR pair, not a hardware register
	fillsIndexStride    bool // the command processor completes the scratch descriptor
	boundsSelect        bool // a buffer resource chooses its range check
	halfRegisters       bool // a short encoding can name a VGPR's high half
	zeroesHighHalf      bool // the older 16-bit instructions do
	cmpxWritesMask      bool // v_cmpx writes its destination as well as EXEC
	halfWavePermute     bool // ds_permute and ds_bpermute stay within 32 lanes
	doorbellMessage     bool // MSG_GET_DOORBELL answers in EXEC
	matricesFlushHalves bool // matrix instructions take subnormal 16-bit floats as zero
	loadsWholeRegisters bool // see WithSRAMECC
	fencesWriteBack     bool // each XCC has an L2 of its own
	storesBroadcast     bool // a component that a texel store leaves out is its first, not zero
}

var targets = [...]Target{
	{
		processor: &isa.GFX906, traps: &gfx9Traps,
		scratchBaseInSGPRs: true, zeroesHighHalf: true, cmpxWritesMask: true, doorbellMessage: true,
	},
	{
		processor: &isa.GFX90A, traps: &gfx9Traps,
		packedIDs: true, kernargPreload: true, scratchBaseInSGPRs: true, matricesFlushHalves: true,
		zeroesHighHalf: true, cmpxWritesMask: true, doorbellMessage: true,
	},
	{
		processor: &isa.GFX942, traps: &gfx9Traps, float8: alu.FNUZ, fencesWriteBack: true,
		packedIDs: true, kernargPreload: true, architectedScratch: true, scratchBaseInSGPRs: true,
		zeroesHighHalf: true, cmpxWritesMask: true, doorbellMessage: true,
	},
	{
		processor: &isa.GFX950, traps: &gfx9Traps, float8: alu.OCP, fencesWriteBack: true,
		packedIDs: true, kernargPreload: true, architectedScratch: true, scratchBaseInSGPRs: true,
		zeroesHighHalf: true, cmpxWritesMask: true, doorbellMessage: true,
	},
	{
		processor: &isa.GFX1030, traps: &gfx9Traps,
		wave32: true, fillsIndexStride: true, boundsSelect: true, halfWavePermute: true, doorbellMessage: true,
	},
	{
		processor: &isa.GFX1100, traps: &gfx9Traps, matrices: matrix.RDNA3,
		wave32: true, packedIDs: true, architectedScratch: true, boundsSelect: true,
		halfRegisters: true, halfWavePermute: true,
	},
	{
		processor: &isa.GFX1151, traps: &gfx9Traps, matrices: matrix.RDNA3,
		wave32: true, packedIDs: true, architectedScratch: true, boundsSelect: true,
		halfRegisters: true, halfWavePermute: true,
	},
	{
		processor: &isa.GFX1201, traps: &gfx12Traps, float8: alu.OCP, matrices: matrix.RDNA4,
		wave32: true, packedIDs: true, groupIDsInTTMPs: true, architectedScratch: true, boundsSelect: true,
		halfRegisters: true, storesBroadcast: true,
	},
}

// TargetByName returns the target with a name such as "gfx942".
func TargetByName(name string) (*Target, error) {
	for i := range targets {
		if targets[i].Name() == name {
			return &targets[i], nil
		}
	}
	return nil, fmt.Errorf("the interpreter does not run %q", name)
}

// WithSRAMECC returns the target as it is when its registers have error correction. They are then
// written only whole, so a 16-bit load zeroes the other half, as in LLVM's d16PreservesUnusedBits.
func (t *Target) WithSRAMECC() *Target {
	corrected := *t
	corrected.loadsWholeRegisters = true
	return &corrected
}

// Name returns the processor's name.
func (t *Target) Name() string { return t.processor.Name }
