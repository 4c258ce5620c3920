package isa

// Codes of the first source that announce another word of the instruction.
const (
	dpp8Code              Operand = 233
	dpp8FetchInactiveCode Operand = 234
	sdwaCode              Operand = 249
	dpp16Code             Operand = 250
)

// shortVector decodes VOP1, VOP2 and VOPC, in which VCC is implied.
func (d *decoder) shortVector() bool {
	w := d.words[0]
	d.Src, d.Carry = [3]Operand{d.operand(w.bits(8, 0)), Null, VCC}, VCC
	if d.Format != VOP1 {
		d.Src[1] = w.vgpr(9)
	}
	d.Dst = VCC
	if d.Format != VOPC {
		d.vectorResult(w.bits(24, 17))
	}
	d.placeConstant()

	legal := true
	switch d.Src[0] {
	case sdwaCode:
		legal = d.processor.Generation <= GFX10 && d.subDword(d.extension())
	case dpp16Code:
		x := d.extension()
		d.Neg = uint8(x.bits(20, 20) | x.bits(22, 22)<<1)
		d.Abs = uint8(x.bits(21, 21) | x.bits(23, 23)<<1)
		legal = d.dpp16(x)
	case dpp8Code, dpp8FetchInactiveCode:
		legal = d.dpp8(d.extension())
	}
	d.takeLiteral()
	d.accumulationRegisters()
	return legal
}

// longVector decodes VOP3 and VOP3P.
func (d *decoder) longVector() bool {
	w, x := d.words[0], d.words[1]
	d.vectorResult(w.bits(7, 0))
	d.Src = [3]Operand{d.operand(x.bits(8, 0)), d.operand(x.bits(17, 9)), d.operand(x.bits(26, 18))}
	if d.nameHas("mfma") {
		d.matrixControls()
		return !d.hasLiteral()
	}
	d.Neg, d.Clamp = uint8(x.bits(31, 29)), w.bit(15)
	switch {
	case d.Format == VOP3P:
		d.NegHi, d.OpSel = uint8(w.bits(10, 8)), uint8(w.bits(13, 11))
		d.OpSelHi = uint8(x.bits(28, 27) | w.bits(14, 14)<<2)
	case d.nameHas("_co_", "div_scale", "mad_u64_u32", "mad_i64_i32"):
		d.Carry, d.OutputScale = d.operand(w.bits(14, 8)), uint8(x.bits(28, 27))
	default:
		d.Abs, d.OpSel, d.OutputScale = uint8(w.bits(10, 8)), uint8(w.bits(14, 11)), uint8(x.bits(28, 27))
	}
	d.accumulationRegisters()

	switch {
	case d.processor.Generation == GFX9:
		return !d.hasLiteral()
	case d.processor.Generation >= GFX11 && d.Src[0] == dpp16Code:
		return d.dpp16(d.extension()) && !d.hasLiteral()
	case d.processor.Generation >= GFX11 && (d.Src[0] == dpp8Code || d.Src[0] == dpp8FetchInactiveCode):
		return d.dpp8(d.extension()) && !d.hasLiteral()
	}
	d.takeLiteral()
	return true
}

// matrixControls decodes the rest of an MFMA instruction, whose matrices may be in AGPRs.
func (d *decoder) matrixControls() {
	w, x := d.words[0], d.words[1]
	d.Matrix = Matrix{BroadcastSize: uint8(w.bits(10, 8)), BroadcastFrom: uint8(w.bits(14, 11)), LanePattern: uint8(x.bits(31, 29))}
	move := func(o *Operand, acc bool) {
		if acc && o.IsVector() {
			*o += AGPR0 - VGPR0
		}
	}
	move(&d.Src[0], x.bit(27))
	move(&d.Src[1], x.bit(28))
	move(&d.Src[2], w.bit(15) && !d.nameHas("smfmac")) // which has its indices there
	move(&d.Dst, w.bit(15))
}

func (d *decoder) dualVector() bool {
	w, x := d.words[0], d.words[1]
	second := &Instruction{
		Name:   d.Name,
		Format: VOPD,
		Opcode: d.Opcode,
		// The two results lie in registers of opposite parity.
		Dst: VGPR0 + Operand(x.bits(23, 17)<<1|x.bits(24, 24)^1),
		Src: [3]Operand{d.operand(x.bits(8, 0)), x.vgpr(9), VCC},
	}
	d.Opcode = uint16(w.bits(25, 22))
	d.Name = d.processor.mnemonic(VOPD, uint32(d.Opcode))
	d.Dst, d.Src, d.Dual = x.vgpr(24), [3]Operand{d.operand(w.bits(8, 0)), w.vgpr(9), VCC}, second
	d.placeConstant()
	second.placeConstant()
	if d.hasLiteral() || second.hasLiteral() {
		d.Literal = uint32(d.extension())
		second.Literal = d.Literal
	}
	return d.Name != ""
}

// vectorResult decodes the VDST field, which for some instructions is an SGPR.
func (d *decoder) vectorResult(field uint32) {
	if d.nameHas("v_cmp", "v_readlane", "v_readfirstlane", "v_s_") {
		d.Dst = d.operand(field & 0x7f)
	} else {
		d.Dst = VGPR0 + Operand(field)
	}
}

func (d *decoder) accumulationRegisters() {
	if d.nameHas("accvgpr_read", "accvgpr_mov") && d.Src[0].IsVector() {
		d.Src[0] += AGPR0 - VGPR0
	}
	if d.nameHas("accvgpr_write", "accvgpr_mov") {
		d.Dst += AGPR0 - VGPR0
	}
}

// sdwaFields is indexed by a SEL value. The last is reserved.
var sdwaFields = [8]Field{{0, 8}, {8, 8}, {16, 8}, {24, 8}, {0, 16}, {16, 16}, {0, 32}}

func (d *decoder) subDword(x word) bool {
	s := &SDWA{
		Src:        [2]Field{sdwaFields[x.bits(18, 16)], sdwaFields[x.bits(26, 24)]},
		SignExtend: uint8(x.bits(19, 19) | x.bits(27, 27)<<1),
		Dst:        Field{0, 32},
	}
	d.SDWA = s
	d.Neg = uint8(x.bits(20, 20) | x.bits(28, 28)<<1)
	d.Abs = uint8(x.bits(21, 21) | x.bits(29, 29)<<1)
	d.Src[0] = x.vgpr(0)
	if x.bit(23) {
		d.Src[0] -= VGPR0
	}
	if x.bit(31) && d.Src[1].IsVector() {
		d.Src[1] -= VGPR0
	}
	if d.Format != VOPC {
		s.Dst, s.Unused = sdwaFields[x.bits(10, 8)], Unused(x.bits(12, 11))
		d.Clamp, d.OutputScale = x.bit(13), uint8(x.bits(15, 14))
	} else if x.bit(15) {
		d.Dst = d.operand(x.bits(14, 8))
	}
	return s.Src[0].Width != 0 && s.Src[1].Width != 0 && s.Dst.Width != 0 && s.Unused <= Preserve && !d.hasLiteral()
}

func (d *decoder) dpp8(x word) bool {
	d.DPP = &DPP{Enabled: ^uint64(0), ZeroFill: true, FetchInactive: d.Src[0] == dpp8FetchInactiveCode}
	d.Src[0] = x.vgpr(0)
	for lane := range d.DPP.From {
		d.DPP.From[lane] = int8(lane&^7 | int(x>>(8+3*(lane&7))&7))
	}
	return d.processor.Generation >= GFX10
}

func (d *decoder) dpp16(x word) bool {
	d.DPP = &DPP{ZeroFill: x.bit(19), FetchInactive: d.processor.Generation >= GFX10 && x.bit(18)}
	d.Src[0] = x.vgpr(0)
	for lane := range d.DPP.From {
		from, legal := dppSource(d.processor.Generation, int(x.bits(16, 8)), lane)
		if !legal {
			return false
		}
		d.DPP.From[lane] = int8(from)
		if x.bit(28+uint(lane/16)) && x.bit(24+uint(lane/4%4)) {
			d.DPP.Enabled |= 1 << lane
		}
	}
	return true
}

// dppSource returns the lane that a DPP_CTRL value makes a lane read, or -1.
func dppSource(g Generation, control, lane int) (from int, legal bool) {
	row, column, n := lane&^15, lane&15, control&15
	within := func(from, first, count int) int {
		if from < first || from >= first+count {
			return -1
		}
		return from
	}
	switch {
	case control < 0x100: // quad_perm
		return lane&^3 | control>>(2*(lane&3))&3, true
	case control&^15 == 0x100: // row_shl
		return within(lane+n, row, 16), n != 0
	case control&^15 == 0x110: // row_shr
		return within(lane-n, row, 16), n != 0
	case control&^15 == 0x120: // row_ror
		return row | (column-n)&15, n != 0
	case control == 0x130: // wave_shl
		return within(lane+1, 0, 64), g == GFX9
	case control == 0x134: // wave_rol
		return (lane + 1) & 63, g == GFX9
	case control == 0x138: // wave_shr
		return within(lane-1, 0, 64), g == GFX9
	case control == 0x13c: // wave_ror
		return (lane - 1) & 63, g == GFX9
	case control == 0x140: // row_mirror
		return lane ^ 15, true
	case control == 0x141: // row_half_mirror
		return lane ^ 7, true
	case control == 0x142: // row_bcast:15
		return row - 1, g == GFX9
	case control == 0x143: // row_bcast:31
		return lane&32 - 1, g == GFX9
	case control&^15 == 0x150: // row_share, which gfx9 calls row_newbcast
		return row | n, true
	case control&^15 == 0x160: // row_xmask
		return lane ^ n, g >= GFX10
	}
	return 0, false
}
