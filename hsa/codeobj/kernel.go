package codeobj

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
)

// A Kernel is what a runtime must know to launch one entry point.
type Kernel struct {
	Name string // as the linker spells it, so mangled unless extern "C"
	// Descriptor is the offset in the image of the kernel's 64-byte descriptor,
	// which is what a dispatch packet points to.
	Descriptor uint64
	// Entry is the offset of its first instruction. CodeSize is 0 if no symbol gives it.
	Entry, CodeSize uint64

	Args     []Arg  // the arguments that the caller passes, in order
	Hidden   []Arg  // the arguments that the runtime fills in
	ArgSize  uint32 // bytes in the block that holds both; every argument lies inside
	ArgAlign uint32 // of that block: a power of two, at most 4096

	LDSSize      uint32 // bytes of local data share for each group, before dynamic LDS
	PrivateSize  uint32 // bytes of scratch for each work-item, before a dynamic stack
	WaveSize     uint32 // 32 or 64
	MaxGroupSize uint32 // the most work-items in a group: 1 to 1024

	VGPRs uint32 // vector registers
	AGPRs uint32 // accumulation registers; where they share a file, VGPRs includes them
	SGPRs uint32 // scalar registers

	RequiredGroupSize [3]uint32 // the only group size allowed, or zeros

	DynamicStack  bool // the stack's depth is unknown, so it needs more than PrivateSize
	UniformGroups bool // the grid must be a whole number of groups
	WGPMode       bool // a group may span both compute units of a work-group processor
}

// Takes reports whether the kernel has a hidden argument of some kind.
func (k *Kernel) Takes(kind ArgKind) bool {
	return slices.ContainsFunc(k.Hidden, func(arg Arg) bool { return arg.Kind == kind })
}

// The layout of llvm::amdhsa::kernel_descriptor_t.
const (
	descriptorSize       = 64
	descriptorLDSSize    = 0
	descriptorPrivate    = 4
	descriptorArgSize    = 8
	descriptorEntry      = 16
	descriptorRsrc1      = 48
	descriptorProperties = 56

	rsrc1WGPMode         = 1 << 29
	propertyWave32       = 1 << 10
	propertyDynamicStack = 1 << 11
)

const (
	entryAlign   = 256
	maxArgAlign  = 4096
	maxGroupSize = 1024
)

// A kernelList joins the kernels of the metadata to their descriptors.
type kernelList struct {
	object      *Object
	descriptors map[string]uint64
	seen        map[string]bool
	kernels     []Kernel
}

func newKernelList(o *Object, descriptors map[string]uint64) *kernelList {
	expected := min(len(descriptors), maxKernels)
	return &kernelList{
		object:      o,
		descriptors: descriptors,
		seen:        make(map[string]bool, expected),
		kernels:     make([]Kernel, 0, expected),
	}
}

func (l *kernelList) add(k Kernel, symbol []byte) error {
	// When inputs define the same template kernel, the linker keeps the first
	// definition but the notes of all.
	if l.seen[k.Name] {
		return nil
	}
	l.seen[k.Name] = true
	if len(l.kernels) == maxKernels {
		return fmt.Errorf("there are more than the limit of %d kernels", maxKernels)
	}
	var ok bool
	if k.Descriptor, ok = l.descriptors[string(symbol)]; !ok {
		return fmt.Errorf("kernel %.200q: its descriptor %.200q is not among the symbols", k.Name, symbol)
	}
	err := k.readDescriptor(l.object)
	if err == nil {
		err = k.validate()
	}
	if err != nil {
		return fmt.Errorf("kernel %.200q: %w", k.Name, err)
	}
	l.kernels = append(l.kernels, k)
	return nil
}

// readDescriptor completes k with what the hardware will act on. Hand-written
// assembly may state a size in only one of descriptor and metadata.
func (k *Kernel) readDescriptor(o *Object) error {
	d, _ := o.at(k.Descriptor, descriptorSize)
	if d == nil || k.Descriptor%descriptorSize != 0 {
		return fmt.Errorf("its descriptor at %#x is misaligned or outside the segments", k.Descriptor)
	}
	k.Entry = k.Descriptor + le.Uint64(d[descriptorEntry:])
	if _, executable := o.at(k.Entry, 4); !executable || k.Entry%entryAlign != 0 {
		return fmt.Errorf("its entry point at %#x is misaligned or outside the code", k.Entry)
	}
	k.LDSSize = max(k.LDSSize, le.Uint32(d[descriptorLDSSize:]))
	k.PrivateSize = max(k.PrivateSize, le.Uint32(d[descriptorPrivate:]))
	k.ArgSize = max(k.ArgSize, le.Uint32(d[descriptorArgSize:]))
	k.WGPMode = le.Uint32(d[descriptorRsrc1:])&rsrc1WGPMode != 0

	properties := le.Uint16(d[descriptorProperties:])
	k.DynamicStack = k.DynamicStack || properties&propertyDynamicStack != 0
	k.WaveSize = 64
	if properties&propertyWave32 != 0 {
		k.WaveSize = 32
	}
	return nil
}

func (k *Kernel) validate() error {
	switch {
	case k.Name == "":
		return errors.New("it has no name")
	case k.ArgSize > MaxArgSize:
		return fmt.Errorf("its %d bytes of arguments are past the limit of %d", k.ArgSize, MaxArgSize)
	case bits.OnesCount32(k.ArgAlign) != 1 || k.ArgAlign > maxArgAlign:
		return fmt.Errorf("its arguments' alignment of %d is not a power of two up to %d", k.ArgAlign, maxArgAlign)
	case k.MaxGroupSize == 0 || k.MaxGroupSize > maxGroupSize:
		return fmt.Errorf("its largest group of %d work-items is not between 1 and %d", k.MaxGroupSize, maxGroupSize)
	}
	if size := k.RequiredGroupSize; size != [3]uint32{} {
		x, y, z := size[0], size[1], size[2]
		if min(x, y, z) == 0 || max(x, y, z) > maxGroupSize || x*y*z > k.MaxGroupSize {
			return fmt.Errorf("its required group size %v is empty or more than %d work-items", size, k.MaxGroupSize)
		}
	}
	for _, args := range [...][]Arg{k.Args, k.Hidden} {
		for _, arg := range args {
			if !within(uint64(arg.Offset), uint64(arg.Size), uint64(k.ArgSize)) {
				return fmt.Errorf("the %d-byte argument at offset %d lies outside the %d bytes of arguments", arg.Size, arg.Offset, k.ArgSize)
			}
		}
	}
	return nil
}
