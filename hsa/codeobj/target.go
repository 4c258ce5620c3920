package codeobj

import (
	"fmt"
	"strings"
)

// A Feature is the state of a mode that code and device must agree on. The
// values are those of the ELF header's flags.
type Feature uint8

// The states of a feature.
const (
	Unsupported Feature = iota // the processor has no such mode
	Any                        // the code runs with the mode on or off
	Off
	On
)

// String returns "unsupported", "any", "off" or "on".
func (f Feature) String() string {
	if f > On {
		return fmt.Sprintf("Feature(%d)", uint8(f))
	}
	return [...]string{"unsupported", "any", "off", "on"}[f]
}

// A Target is what code was compiled for, or what a device is.
type Target struct {
	Processor string  // such as "gfx90a" or "gfx11-generic"
	XNACK     Feature // retrying of memory accesses after a page fault
	SRAMECC   Feature // error correction of on-chip memory
}

// DeviceTarget describes a device by its processor and its current modes. A mode
// that the processor lacks is [Unsupported], whatever the argument says.
func DeviceTarget(processor string, xnack, sramecc bool) Target {
	p, _ := processorNamed(processor)
	state := func(mode modes, on bool) Feature {
		switch {
		case p.modes&mode == 0:
			return Unsupported
		case on:
			return On
		}
		return Off
	}
	return Target{Processor: processor, XNACK: state(hasXNACK, xnack), SRAMECC: state(hasSRAMECC, sramecc)}
}

// String returns the target ID as compilers spell it, such as
// "gfx90a:sramecc+:xnack-".
func (t Target) String() string {
	return t.Processor + t.SRAMECC.suffix("sramecc") + t.XNACK.suffix("xnack")
}

func (f Feature) suffix(name string) string {
	switch f {
	case On:
		return ":" + name + "+"
	case Off:
		return ":" + name + "-"
	}
	return ""
}

// parseTargetID is the inverse of [Target.String]. An ID with a feature of some
// later compiler is kept whole as the processor, so it is listed but never chosen.
func parseTargetID(id string) Target {
	name, features, more := strings.Cut(id, ":")
	target := Target{Processor: name}
	p, _ := processorNamed(name)
	if p.modes&hasXNACK != 0 {
		target.XNACK = Any
	}
	if p.modes&hasSRAMECC != 0 {
		target.SRAMECC = Any
	}
	for more {
		var feature string
		feature, features, more = strings.Cut(features, ":")
		switch feature {
		case "xnack+":
			target.XNACK = On
		case "xnack-":
			target.XNACK = Off
		case "sramecc+":
			target.SRAMECC = On
		case "sramecc-":
			target.SRAMECC = Off
		default:
			return Target{Processor: id}
		}
	}
	return target
}

// Serves reports whether code for t loads on a processor or a target ID, such as "gfx90a:xnack-", in
// some setting of the modes that it leaves out.
func (t Target) Serves(id string) bool {
	device := parseTargetID(id)
	if device.XNACK != On && device.XNACK != Off {
		device.XNACK = t.XNACK
	}
	if device.SRAMECC != On && device.SRAMECC != Off {
		device.SRAMECC = t.SRAMECC
	}
	return t.fit(device) != unfit
}

// A fitness ranks code for a device: more is better.
type fitness int

const (
	unfit      fitness = 0
	genericFit fitness = 1
	exactFit   fitness = 4 // above generic code that matches both modes
)

// fit ranks code for target t on a device. Which code can run at all follows
// ROCr's Isa::IsCompatible.
func (t Target) fit(device Target) fitness {
	fit := exactFit
	if t.Processor != device.Processor {
		if p, _ := processorNamed(device.Processor); p.generic == "" || p.generic != t.Processor {
			return unfit
		}
		fit = genericFit
	}
	for _, mode := range [...]struct{ code, device Feature }{{t.XNACK, device.XNACK}, {t.SRAMECC, device.SRAMECC}} {
		if mode.code != On && mode.code != Off {
			continue
		}
		if mode.code != mode.device {
			return unfit
		}
		fit++
	}
	return fit
}

// The fields of a code object's e_flags, from version 4 on.
const (
	flagsXNACKShift          = 8
	flagsSRAMECCShift        = 10
	flagsGenericVersionShift = 24
)

// unnamedPrefix starts the stand-in name of a processor outside the table.
const unnamedPrefix = "unknown-"

func (t Target) unnamed() bool { return strings.HasPrefix(t.Processor, unnamedPrefix) }

func targetFromFlags(flags uint32, version int) (Target, error) {
	if version == 3 {
		return targetFromVersion3Flags(flags), nil
	}
	target := Target{
		Processor: processorNumbered(uint8(flags)),
		XNACK:     Feature(flags >> flagsXNACKShift & 3),
		SRAMECC:   Feature(flags >> flagsSRAMECCShift & 3),
	}
	// Every processor of the table belongs to version 1 of its generic target.
	if strings.HasSuffix(target.Processor, "-generic") && flags>>flagsGenericVersionShift == 0 {
		return Target{}, fmt.Errorf("code for %s lacks its generic version", target.Processor)
	}
	return target, nil
}

type modes uint8

const (
	hasXNACK modes = 1 << iota
	hasSRAMECC
)

type processor struct {
	name    string
	mach    uint8 // EF_AMDGPU_MACH
	modes   modes
	generic string // the generic target whose code it also runs
}

var processors = [...]processor{
	{"gfx900", 0x2c, hasXNACK, "gfx9-generic"},
	{"gfx902", 0x2d, hasXNACK, "gfx9-generic"},
	{"gfx904", 0x2e, hasXNACK, "gfx9-generic"},
	{"gfx906", 0x2f, hasXNACK | hasSRAMECC, "gfx9-generic"},
	{"gfx908", 0x30, hasXNACK | hasSRAMECC, ""},
	{"gfx909", 0x31, hasXNACK, "gfx9-generic"},
	{"gfx90a", 0x3f, hasXNACK | hasSRAMECC, ""},
	{"gfx90c", 0x32, hasXNACK, "gfx9-generic"},
	{"gfx942", 0x4c, hasXNACK | hasSRAMECC, "gfx9-4-generic"},
	{"gfx950", 0x4f, hasXNACK | hasSRAMECC, "gfx9-4-generic"},
	{"gfx1010", 0x33, hasXNACK, "gfx10-1-generic"},
	{"gfx1011", 0x34, hasXNACK, "gfx10-1-generic"},
	{"gfx1012", 0x35, hasXNACK, "gfx10-1-generic"},
	{"gfx1013", 0x42, hasXNACK, "gfx10-1-generic"},
	{"gfx1030", 0x36, 0, "gfx10-3-generic"},
	{"gfx1031", 0x37, 0, "gfx10-3-generic"},
	{"gfx1032", 0x38, 0, "gfx10-3-generic"},
	{"gfx1033", 0x39, 0, "gfx10-3-generic"},
	{"gfx1034", 0x3e, 0, "gfx10-3-generic"},
	{"gfx1035", 0x3d, 0, "gfx10-3-generic"},
	{"gfx1036", 0x45, 0, "gfx10-3-generic"},
	{"gfx1100", 0x41, 0, "gfx11-generic"},
	{"gfx1101", 0x46, 0, "gfx11-generic"},
	{"gfx1102", 0x47, 0, "gfx11-generic"},
	{"gfx1103", 0x44, 0, "gfx11-generic"},
	{"gfx1150", 0x43, 0, "gfx11-generic"},
	{"gfx1151", 0x4a, 0, "gfx11-generic"},
	{"gfx1152", 0x55, 0, "gfx11-generic"},
	{"gfx1153", 0x58, 0, "gfx11-generic"},
	{"gfx1200", 0x48, 0, "gfx12-generic"},
	{"gfx1201", 0x4e, 0, "gfx12-generic"},

	{"gfx9-generic", 0x51, hasXNACK, ""},
	{"gfx9-4-generic", 0x5f, hasXNACK | hasSRAMECC, ""},
	{"gfx10-1-generic", 0x52, hasXNACK, ""},
	{"gfx10-3-generic", 0x53, 0, ""},
	{"gfx11-generic", 0x54, 0, ""},
	{"gfx12-generic", 0x59, 0, ""},
}

func processorNamed(name string) (processor, bool) {
	for i := range processors {
		if processors[i].name == name {
			return processors[i], true
		}
	}
	return processor{}, false
}

func processorNumbered(mach uint8) string {
	for i := range processors {
		if processors[i].mach == mach {
			return processors[i].name
		}
	}
	return fmt.Sprintf("%s%#02x", unnamedPrefix, mach)
}

// Version 3 has one bit for each mode. LLVM sets it for "on" and for "any", whose code is the same.
func targetFromVersion3Flags(flags uint32) Target {
	const xnackBit, sramECCBit = 0x100, 0x200
	target := parseTargetID(processorNumbered(uint8(flags)))
	if target.XNACK == Any && flags&xnackBit == 0 {
		target.XNACK = Off
	}
	if target.SRAMECC == Any && flags&sramECCBit == 0 {
		target.SRAMECC = Off
	}
	return target
}
