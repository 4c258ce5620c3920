package isa

import (
	"errors"
	"strings"
)

var (
	// ErrIllegal means that the words are no instruction of the processor.
	ErrIllegal = errors.New("illegal instruction")
	// ErrTruncated means that the instruction has more words than were given.
	ErrTruncated = errors.New("truncated instruction")
)

// MaxWords is the length of the longest instruction.
const MaxWords = 5

// word is 32 bits of an instruction.
type word uint32

func (w word) bits(high, low uint) uint32 { return uint32(w) >> low & (1<<(high-low+1) - 1) }
func (w word) bit(n uint) bool            { return w>>n&1 != 0 }
func (w word) signed(high, low uint) int32 {
	return int32(w) << (31 - high) >> (31 - high + low)
}

// vgpr reads the eight-bit register number that starts at bit low.
func (w word) vgpr(low uint) Operand { return VGPR0 + Operand(w.bits(low+7, low)) }

type decoder struct {
	Instruction
	processor *Processor
	words     [MaxWords]word // zero past the input's end
	used      int
}

// Decode decodes the instruction that code starts with.
func (p *Processor) Decode(code []uint32) (Instruction, error) {
	if len(code) == 0 {
		return Instruction{}, ErrTruncated
	}
	layout := p.Generation.LayoutOf(code[0])
	if layout == nil {
		return Instruction{}, ErrIllegal
	}
	d := decoder{processor: p, used: int(layout.Words)}
	for i := range min(len(code), MaxWords) {
		d.words[i] = word(code[i])
	}
	d.Format, d.Opcode = layout.Format, uint16(layout.Opcode(code[0]))
	d.Name = p.mnemonic(d.Format, uint32(d.Opcode))
	legal := d.Name != "" && d.operands()
	switch {
	case d.used > len(code):
		return Instruction{}, ErrTruncated
	case !legal:
		return Instruction{}, ErrIllegal
	}
	d.Size = 4 * d.used
	return d.Instruction, nil
}

func (p *Processor) mnemonic(f Format, opcode uint32) string {
	if names := p.opcodes[f]; int(opcode) < len(names) {
		return names[opcode]
	}
	return ""
}

// operands decodes everything but the opcode, and reports whether it is legal.
func (d *decoder) operands() bool {
	switch d.Format {
	case SOP1, SOP2, SOPC, SOPK, SOPP:
		d.scalarALU()
	case VOP1, VOP2, VOPC:
		return d.shortVector()
	case VOP3, VOP3P:
		return d.longVector()
	case VOPD:
		return d.dualVector()
	case SMEM:
		d.scalarMemory()
	case DS:
		d.dataShare()
	case FLAT, SCRATCH, GLOBAL:
		d.flatMemory()
	case MUBUF, MTBUF:
		d.bufferMemory()
	case MIMG, VSAMPLE:
		d.image()
	}
	return true
}

// operand turns a source code into an Operand.
func (d *decoder) operand(code uint32) Operand {
	o := Operand(code)
	if d.processor.Generation >= GFX11 && (o == M0 || o == Null) {
		return M0 + Null - o
	}
	return o
}

func (d *decoder) nameHas(parts ...string) bool { return containsAny(d.Name, parts...) }

func containsAny(name string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(name, part) {
			return true
		}
	}
	return false
}

// extension consumes the word after those used so far.
func (d *decoder) extension() word {
	d.used++
	return d.words[d.used-1]
}

func (in *Instruction) hasLiteral() bool {
	return in.Src[0] == Literal || in.Src[1] == Literal || in.Src[2] == Literal
}

func (d *decoder) takeLiteral() {
	if d.hasLiteral() {
		d.Literal = uint32(d.extension())
	}
}

func (d *decoder) scalarALU() {
	w := d.words[0]
	first, second, dst := d.operand(w.bits(7, 0)), d.operand(w.bits(15, 8)), d.operand(w.bits(22, 16))
	d.Dst, d.Src = Null, [3]Operand{Null, Null, Null}
	switch d.Format {
	case SOP1:
		d.Dst = dst
		if d.nameHas("sendmsg_rtn") { // the source field holds the message
			d.Imm = uint16(w.bits(7, 0))
		} else {
			d.Src[0] = first
		}
	case SOP2:
		d.Dst, d.Src[0], d.Src[1] = dst, first, second
		d.placeConstant()
	case SOPC:
		d.Src[0], d.Src[1] = first, second
		if d.nameHas("gpr_idx_on") { // the second field holds a mode
			d.Src[1], d.Imm = Null, uint16(w.bits(15, 8))
		}
	case SOPK:
		d.Dst, d.Imm = dst, uint16(w)
		if d.nameHas("imm32") {
			d.Src[0] = Literal
		}
	default:
		d.Imm = uint16(w)
	}
	d.takeLiteral()
}

// placeConstant gives the multiply-adds with a built-in constant three sources,
// in the order of any other multiply-add.
func (in *Instruction) placeConstant() {
	switch {
	case containsAny(in.Name, "_fmaak_", "_madak_"):
		in.Src[2] = Literal
	case containsAny(in.Name, "_fmamk_", "_madmk_"):
		in.Src[1], in.Src[2] = Literal, in.Src[1]
	}
}
