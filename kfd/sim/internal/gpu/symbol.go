package gpu

import (
	"bytes"
	"debug/elf"
	"fmt"
	"strconv"

	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// kernelLabel names a kernel for a person.
func (d *Device) kernelLabel(object Address) string {
	if name := d.kernelName(object); name != "" {
		return strconv.Quote(name)
	}
	return fmt.Sprintf("the kernel at %#x", object)
}

// kernelName returns the symbol of a kernel descriptor, or "".
func (d *Device) kernelName(object Address) string {
	name, _, _ := d.findKernel(object)
	return name
}

// findKernel also returns the ELF header and its address. A loaded code object begins with that,
// and it leads to the dynamic symbols.
func (d *Device) findKernel(object Address) (name string, start Address, header [64]byte) {
	const alignment, farthest = 256, 16 << 20
	m := d.space.Find(object)
	if m == nil {
		return "", 0, header
	}
	hostmem.Try(func() {
		for base := object &^ (alignment - 1); base >= m.Start && object-base < farthest; base -= alignment {
			if image := d.peek(base, uint64(m.End-base)); bytes.HasPrefix(image, []byte(elf.ELFMAG)) {
				copy(header[:], image)
				name, start = findSymbol(image, uint64(object-base)), base
				return
			}
		}
	})
	return name, start, header
}

// findSymbol returns the kernel whose descriptor lies at an offset of a loaded image.
func findSymbol(image []byte, offset uint64) string {
	const headerBytes, programBytes, dynamicBytes, maxName = 64, 56, 16, 4096
	from := func(at uint64) []byte { return image[min(at, uint64(len(image))):] }
	if len(image) < headerBytes {
		return ""
	}
	var dynamic, symbols, names []byte
	programs := from(le.Uint64(image[32:]))
	for n := le.Uint16(image[56:]); n > 0 && len(programs) >= programBytes; n, programs = n-1, programs[programBytes:] {
		if elf.ProgType(le.Uint32(programs)) == elf.PT_DYNAMIC {
			dynamic = from(le.Uint64(programs[16:]))
		}
	}
	for ; len(dynamic) >= dynamicBytes && le.Uint64(dynamic) != 0; dynamic = dynamic[dynamicBytes:] {
		switch value := le.Uint64(dynamic[8:]); elf.DynTag(le.Uint64(dynamic)) {
		case elf.DT_SYMTAB:
			symbols = from(value)
		case elf.DT_STRTAB:
			names = from(value)
		}
	}
	// The linker puts the names after the symbols, which bounds the search.
	for ; len(symbols) >= len(names)+elf.Sym64Size && len(names) > 0; symbols = symbols[elf.Sym64Size:] {
		if at := uint64(le.Uint32(symbols)); le.Uint64(symbols[8:]) == offset && at < uint64(len(names)) {
			name, _, _ := bytes.Cut(names[at:min(at+maxName, uint64(len(names)))], []byte{0})
			if kernel, ok := bytes.CutSuffix(name, []byte(".kd")); ok {
				return string(kernel)
			}
		}
	}
	return ""
}
