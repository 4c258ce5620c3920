package codeobj

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// descriptorSuffix ends the symbol of a kernel's descriptor.
const descriptorSuffix = ".kd"

type symbol struct {
	name        string
	kind        elf.SymType
	section     elf.SectionIndex
	value, size uint64
}

// readSymbols reads the dynamic symbols, which stripping leaves alone.
func readSymbols(file elfFile) ([]symbol, error) {
	for i := range file.sectionCount() {
		if s := file.section(i); s.kind == elf.SHT_DYNSYM {
			table, err := file.contents(i)
			if err != nil {
				return nil, err
			}
			names, err := file.contents(s.link)
			if err != nil {
				return nil, err
			}
			return decodeSymbols(table, string(names), len(file.data))
		}
	}
	return nil, errors.New("there is no dynamic symbol table")
}

// decodeSymbols refuses names that add up to more than nameBudget bytes. Symbols
// may share a string, so a small file could otherwise take quadratic time.
func decodeSymbols(table []byte, names string, nameBudget int) ([]symbol, error) {
	symbols := make([]symbol, len(table)/symbolSize)
	for i := range symbols {
		b := table[i*symbolSize:][:symbolSize]
		start := min(uint64(le.Uint32(b)), uint64(len(names)))
		name, _, terminated := strings.Cut(names[start:], "\x00")
		if !terminated {
			return nil, truncated(fmt.Sprintf("the name of symbol %d", i))
		}
		nameBudget -= len(name)
		if nameBudget < 0 {
			return nil, errors.New("the names of the symbols add up to more than the file")
		}
		symbols[i] = symbol{
			name:    name,
			kind:    elf.ST_TYPE(b[4]),
			section: elf.SectionIndex(le.Uint16(b[6:])),
			value:   le.Uint64(b[8:]),
			size:    le.Uint64(b[16:]),
		}
	}
	return symbols, nil
}

// readGlobals fills in o.Globals, and returns the offsets of the other data
// symbols, the kernel descriptors, by name.
func (o *Object) readGlobals(symbols []symbol) (descriptors map[string]uint64, err error) {
	descriptors = make(map[string]uint64, len(symbols)/2)
	for _, s := range symbols {
		switch {
		case s.kind != elf.STT_OBJECT || s.section == elf.SHN_UNDEF || s.section == elf.SHN_ABS:
		case !within(s.value, s.size, o.size):
			return nil, fmt.Errorf("symbol %.200q lies outside the image", s.name)
		case strings.HasSuffix(s.name, descriptorSuffix):
			descriptors[s.name] = s.value
		default:
			o.Globals = append(o.Globals, Global{Name: s.name, Offset: s.value, Size: s.size})
		}
	}
	slices.SortFunc(o.Globals, func(a, b Global) int { return cmp.Compare(a.Offset, b.Offset) })
	return descriptors, nil
}

func (o *Object) readCodeSizes(symbols []symbol) {
	sizes := make(map[uint64]uint64, len(o.Kernels))
	for _, s := range symbols {
		if s.kind == elf.STT_FUNC {
			sizes[s.value] = s.size
		}
	}
	for i := range o.Kernels {
		o.Kernels[i].CodeSize = sizes[o.Kernels[i].Entry]
	}
}
