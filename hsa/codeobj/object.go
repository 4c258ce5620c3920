package codeobj

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
)

// An Object is the code of one translation unit for one target. Its methods are
// safe for concurrent use.
type Object struct {
	Target  Target
	Version int      // of the code object format: 3 to 6
	Kernels []Kernel // in the order of the metadata, with distinct names
	Globals []Global // in the order of their offsets
	// PrintfFormats has the entries of amdhsa.printf, for the kernels that print to a buffer.
	PrintfFormats []string

	debugFile   []byte
	size        uint64
	segments    []segment
	relocations []relocation
	unlinked    error // why the relocations cannot be applied, if they cannot
}

// A Global is a __device__ or __constant__ variable that the object exports.
type Global struct {
	Name   string
	Offset uint64 // in the image
	Size   uint64
}

type segment struct {
	offset     uint64 // in the image
	data       []byte // zeros follow, up to the next segment
	executable bool
}

const (
	osABIHSA      elf.OSABI = 64 // ELFOSABI_AMDGPU_HSA
	oldestVersion           = 3
	newestVersion           = 6
	maxSegments             = 64 // linkers emit about ten
	bitcodeMagic            = "BC\xc0\xde"

	metadataOwner = "AMDGPU\x00"
	metadataNote  = 32 // NT_AMDGPU_METADATA
)

// Size returns the length of the object's image in bytes.
func (o *Object) Size() uint64 { return o.size }

// DebugFile returns the object's ELF file if that has source lines, and else nil. It points into the parsed file.
func (o *Object) DebugFile() []byte { return o.debugFile }

// Image returns the bytes to copy to the GPU address base: the segments at their
// offsets, zeros elsewhere, and every relocation applied. The base must be a
// multiple of 256, as kernels' entry points are. Variables keep an alignment
// above that only if the base has it too.
//
// The object may be well formed and still fail here, with [ErrInvalid], if it
// refers to a symbol that it does not define.
func (o *Object) Image(base uint64) ([]byte, error) { return o.image(base, o.size) }

// ShortImage is like [Object.Image], but leaves out the zeros at its end if there are very
// many, as there are for a large variable.
func (o *Object) ShortImage(base uint64) ([]byte, error) {
	const maxZeros = 1 << 20
	var end uint64
	for _, s := range o.segments {
		if len(s.data) > 0 {
			end = s.offset + uint64(len(s.data))
		}
	}
	for _, r := range o.relocations {
		end = max(end, r.offset)
	}
	return o.image(base, min(end+maxZeros, o.size))
}

func (o *Object) image(base, size uint64) ([]byte, error) {
	if base%entryAlign != 0 {
		return nil, fmt.Errorf("code cannot be loaded at %#x, which is not a multiple of %d", base, entryAlign)
	}
	if o.unlinked != nil {
		return nil, invalid("%s: %w", o.Target, o.unlinked)
	}
	image := make([]byte, size)
	for _, s := range o.segments {
		copy(image[min(s.offset, size):], s.data)
	}
	for _, r := range o.relocations {
		if err := r.apply(image, base); err != nil {
			return nil, err
		}
	}
	return image, nil
}

// identify checks that a GPU's ELF file is one that can be loaded.
func identify(file elfFile) (target Target, version int, err error) {
	version = int(file.abiVersion) + 2 // ELFABIVERSION_AMDGPU_HSA_V2 is 0
	switch {
	case file.machine != elf.EM_AMDGPU:
		err = fmt.Errorf("the code is for %v, not for an AMD GPU", file.machine)
	case file.osABI != osABIHSA:
		err = fmt.Errorf("the code is for OS ABI %d, not for amdhsa", file.osABI)
	case version < oldestVersion || version > newestVersion:
		err = fmt.Errorf("code object version %d is not supported, only %d to %d (compile with -mcode-object-version=5)",
			version, oldestVersion, newestVersion)
	case file.kind != elf.ET_DYN:
		err = fmt.Errorf("the code is of type %v and has not been linked (link it with ld.lld -shared)", file.kind)
	default:
		target, err = targetFromFlags(file.flags, version)
	}
	return target, version, err
}

func parseObject(data []byte) (*Object, error) {
	if bytes.HasPrefix(data, []byte(bitcodeMagic)) {
		return nil, errors.New("the code is LLVM bitcode that has not been linked (compile without -fgpu-rdc)")
	}
	if !bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		return nil, errors.New("not an ELF file")
	}
	file, err := readELF(data)
	if err != nil {
		return nil, err
	}
	o := new(Object)
	if o.Target, o.Version, err = identify(file); err != nil {
		return nil, err
	}
	if err := o.readSegments(file); err != nil {
		return nil, err
	}
	symbols, err := readSymbols(file)
	if err != nil {
		return nil, err
	}
	descriptors, err := o.readGlobals(symbols)
	if err != nil {
		return nil, err
	}
	if err := o.readRelocations(file, symbols); err != nil {
		return nil, err
	}
	if err := o.readKernels(file, descriptors); err != nil {
		return nil, err
	}
	o.readCodeSizes(symbols)
	if _, err := file.sectionNamed(".debug_line"); err == nil {
		o.debugFile = data
	}
	return o, nil
}

func (o *Object) readSegments(file elfFile) error {
	if n := file.programCount(); n > maxSegments {
		return fmt.Errorf("%d program headers are past the limit of %d", n, maxSegments)
	}
	o.segments = make([]segment, 0, file.programCount())
	for i := range file.programCount() {
		p := file.program(i)
		if p.kind != elf.PT_LOAD || p.memorySize == 0 {
			continue
		}
		data, ok := slice(file.data, p.offset, p.fileSize)
		switch {
		case !ok:
			return truncated(fmt.Sprintf("segment %d", i))
		case p.fileSize > p.memorySize:
			return fmt.Errorf("segment %d is larger in the file than in memory", i)
		case p.address < o.size:
			return fmt.Errorf("segment %d starts before the end of the one before it", i)
		case !within(p.address, p.memorySize, maxImageSize):
			return fmt.Errorf("segment %d takes the image past the limit of %d bytes", i, uint64(maxImageSize))
		}
		o.segments = append(o.segments, segment{offset: p.address, data: data, executable: p.flags&elf.PF_X != 0})
		o.size = p.address + p.memorySize
	}
	if o.size == 0 {
		return errors.New("there is no segment to load")
	}
	return nil
}

// at returns the bytes that the file places at an offset of the image, and
// whether they are code. It returns nil unless one segment holds them all.
func (o *Object) at(offset, size uint64) (data []byte, executable bool) {
	for _, s := range o.segments {
		if data, ok := slice(s.data, offset-s.offset, size); ok && offset >= s.offset {
			return data, s.executable
		}
	}
	return nil, false
}

// readKernels reads every metadata note: the linker keeps one for each of its
// inputs, and for each partition under link-time optimisation.
func (o *Object) readKernels(file elfFile, descriptors map[string]uint64) error {
	list := newKernelList(o, descriptors)
	unread := uint64(len(file.data))
	for i := range file.programCount() {
		p := file.program(i)
		if p.kind != elf.PT_NOTE {
			continue
		}
		notes, ok := slice(file.data, p.offset, p.fileSize)
		if !ok {
			return truncated(fmt.Sprintf("segment %d", i))
		}
		if p.fileSize > unread {
			return errors.New("the note segments overlap")
		}
		unread -= p.fileSize
		for len(notes) > 0 {
			n, rest, err := cutNote(notes, p.align)
			if err == nil && n.kind == metadataNote && string(n.owner) == metadataOwner {
				err = o.decodeMetadata(n.data, list.add)
			}
			if err != nil {
				return err
			}
			notes = rest
		}
	}
	o.Kernels = list.kernels
	return nil
}
