package codeobj

import (
	"debug/elf"
	"errors"
	"fmt"
	"math"
)

// A relocationKind is an R_AMDGPU_* value. These are the ones that a linker
// leaves to the loader, and that ROCr's ApplyDynamicRelocation accepts.
type relocationKind uint32

const (
	relocNone       relocationKind = 0
	relocAbs32Lo    relocationKind = 1
	relocAbs32Hi    relocationKind = 2
	relocAbs64      relocationKind = 3
	relocAbs32      relocationKind = 6
	relocRelative64 relocationKind = 13
)

// width returns the bytes that a relocation writes, or 0 if it is not supported.
func (k relocationKind) width() uint64 {
	switch k {
	case relocAbs32Lo, relocAbs32Hi, relocAbs32:
		return 4
	case relocAbs64, relocRelative64:
		return 8
	}
	return 0
}

// Sections of relocations in packed forms, which only a linker option produces.
const (
	sectionRELR        elf.SectionType = 19
	sectionAndroidRELA elf.SectionType = 0x60000002
)

type relocation struct {
	offset   uint64 // where in the image to write
	value    uint64 // symbol plus addend
	kind     relocationKind
	absolute bool // the value does not move with the image
}

func (r relocation) apply(image []byte, base uint64) error {
	value, place := r.value, image[r.offset:]
	if !r.absolute {
		value += base
	}
	switch r.kind {
	case relocAbs64, relocRelative64:
		le.PutUint64(place, value)
	case relocAbs32Hi:
		le.PutUint32(place, uint32(value>>32))
	case relocAbs32:
		if value > math.MaxUint32 {
			return invalid("the address %#x does not fit the 32-bit relocation at %#x", value, r.offset)
		}
		fallthrough
	default:
		le.PutUint32(place, uint32(value))
	}
	return nil
}

func (o *Object) readRelocations(file elfFile, symbols []symbol) error {
	unread := len(file.data)
	for i := range file.sectionCount() {
		s := file.section(i)
		if s.flags&elf.SHF_ALLOC == 0 {
			continue // for debuggers, or already applied by the linker
		}
		switch s.kind {
		case elf.SHT_REL, sectionRELR, sectionAndroidRELA:
			return fmt.Errorf("section %d holds relocations in a form other than RELA", i)
		case elf.SHT_RELA:
			table, err := file.contents(i)
			if err != nil {
				return err
			}
			if len(table)%relaSize != 0 {
				return truncated("a relocation")
			}
			unread -= len(table)
			if unread < 0 {
				return errors.New("the relocation sections overlap")
			}
			for ; len(table) > 0; table = table[relaSize:] {
				if err := o.addRelocation(table[:relaSize], symbols); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (o *Object) addRelocation(rela []byte, symbols []symbol) error {
	r := relocation{offset: le.Uint64(rela), kind: relocationKind(le.Uint32(rela[8:])), value: le.Uint64(rela[16:])}
	index := uint64(le.Uint32(rela[12:]))
	switch {
	case r.kind == relocNone:
		return nil
	case r.kind.width() == 0:
		return fmt.Errorf("the relocation at %#x has the unsupported type %d", r.offset, r.kind)
	case !within(r.offset, r.kind.width(), o.size):
		return fmt.Errorf("the relocation at %#x lies outside the image", r.offset)
	case r.kind == relocRelative64:
	case index == 0:
		r.absolute = true
	case index >= uint64(len(symbols)):
		return fmt.Errorf("the relocation at %#x refers to symbol %d, which does not exist", r.offset, index)
	default:
		s := symbols[index]
		if s.section == elf.SHN_UNDEF && o.unlinked == nil {
			o.unlinked = fmt.Errorf("symbol %.200q is used but not defined", s.name)
		}
		r.value += s.value
		r.absolute = s.section == elf.SHN_ABS
	}
	o.relocations = append(o.relocations, r)
	return nil
}
