package gpu

import "slices"

// machines has the values of EF_AMDGPU_MACH, from ROCr's amd_hsa_elf.h, whose code
// each simulated instruction set can decode. A sibling's code passes, because users
// run that on purpose, through HSA_OVERRIDE_GFX_VERSION.
var machines = map[string][]uint8{
	"gfx906":  {0x2c, 0x2d, 0x2e, 0x2f, 0x31, 0x32, 0x51},
	"gfx90a":  {0x3f},
	"gfx942":  {0x4c, 0x4f, 0x5f},
	"gfx950":  {0x4c, 0x4f, 0x5f},
	"gfx1030": {0x36, 0x37, 0x38, 0x39, 0x3d, 0x3e, 0x45, 0x53},
	"gfx1100": {0x41, 0x43, 0x44, 0x46, 0x47, 0x4a, 0x54, 0x55, 0x58},
	"gfx1151": {0x41, 0x43, 0x44, 0x46, 0x47, 0x4a, 0x54, 0x55, 0x58},
	"gfx1201": {0x48, 0x4e, 0x59},
}

// checkTarget makes the comparison of ROCr's Isa::IsCompatible, for a kernel that was
// loaded with its ELF header, and reports whether it was. Hardware runs whatever it is given.
func (a *aql) checkTarget(object Address) (named bool) {
	const (
		abiVersionAt, flagsAt = 8, 48
		abiVersionV4          = 2 // from which the flags are laid out as here
		xnackAt, srameccAt    = 8, 10
		off, on               = 2, 3
	)
	d := a.device
	name, _, header := d.findKernel(object)
	if name == "" || header[abiVersionAt] < abiVersionV4 {
		return name != ""
	}
	flags := le.Uint32(header[flagsAt:])
	conflicts := func(at uint, enabled bool) bool {
		wanted := field(flags, at, 2)
		return wanted == on && !enabled || wanted == off && enabled
	}
	switch sramecc := d.model.HasSRAMECC(); {
	case !slices.Contains(machines[d.model.Target], uint8(flags)):
		a.violate(ruleTarget, "its ELF machine %#x has other instructions than %s", uint8(flags), d.model.Target)
	case conflicts(xnackAt, d.XNACK):
		a.violate(ruleTarget, "it needs xnack to be %t", !d.XNACK)
	case conflicts(srameccAt, sramecc):
		a.violate(ruleTarget, "it needs sramecc to be %t", !sramecc)
	}
	return true
}
