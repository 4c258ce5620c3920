// Package isa decodes AMD GPU machine code into names and fields. It knows
// nothing of what an instruction does.
package isa

//go:generate go run ./internal/sweep

// opcodes holds a mnemonic for each opcode of each format, without the suffix
// that names the encoding. An empty one is not an instruction.
type opcodes [formatCount][]string

// Processor is one GPU's instruction set.
type Processor struct {
	Name       string
	Generation Generation
	opcodes    *opcodes
	scopeBits  bool // gfx9's GLC and SCC bits are SC0 and SC1, and its LDS bit is SVE
}

// The processors whose opcodes are known.
var (
	GFX906  = Processor{Name: "gfx906", Generation: GFX9, opcodes: &gfx906Opcodes}
	GFX90A  = Processor{Name: "gfx90a", Generation: GFX9, opcodes: &gfx90aOpcodes}
	GFX942  = Processor{Name: "gfx942", Generation: GFX9, opcodes: &gfx942Opcodes, scopeBits: true}
	GFX950  = Processor{Name: "gfx950", Generation: GFX9, opcodes: &gfx950Opcodes, scopeBits: true}
	GFX1030 = Processor{Name: "gfx1030", Generation: GFX10, opcodes: &gfx1030Opcodes}
	GFX1100 = Processor{Name: "gfx1100", Generation: GFX11, opcodes: &gfx1100Opcodes}
	GFX1151 = Processor{Name: "gfx1151", Generation: GFX11, opcodes: &gfx1151Opcodes}
	GFX1201 = Processor{Name: "gfx1201", Generation: GFX12, opcodes: &gfx1201Opcodes}
)

// Processors returns every known processor.
func Processors() []*Processor {
	return []*Processor{&GFX906, &GFX90A, &GFX942, &GFX950, &GFX1030, &GFX1100, &GFX1151, &GFX1201}
}

// Mnemonics returns a format's mnemonics, indexed by opcode. The caller must
// not change them.
func (p *Processor) Mnemonics(f Format) []string { return p.opcodes[f] }
