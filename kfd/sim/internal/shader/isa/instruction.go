package isa

// Operand names a register or a constant. Values below 512 are the hardware's
// nine-bit source codes, except that M0 and Null stand where gfx10 has them in
// every generation.
type Operand uint16

// Operands that have a name. SGPRs count from 0.
const (
	FlatScratch  Operand = 102 // gfx9 only
	VCC          Operand = 106
	TTMP0        Operand = 108
	M0           Operand = 124
	Null         Operand = 125 // reads as zero; also stands for an absent operand
	Exec         Operand = 126
	Zero         Operand = 128 // then 1 to 64, then -1 to -16
	MinusOne     Operand = 193
	MinusSixteen Operand = 208
	SharedBase   Operand = 235
	SharedLimit  Operand = 236
	PrivateBase  Operand = 237
	PrivateLimit Operand = 238
	FirstFloat   Operand = 240 // 0.5, -0.5, 1, -1, 2, -2, 4, -4, 1/2π
	LastFloat    Operand = 248
	VCCZ         Operand = 251
	ExecZ        Operand = 252
	SCC          Operand = 253
	Literal      Operand = 255
	VGPR0        Operand = 256
	AGPR0        Operand = 512
)

// IsVector reports whether o is a VGPR or an accumulation register.
func (o Operand) IsVector() bool { return o >= VGPR0 }

// Instruction is one decoded instruction. Fields that its format lacks are zero.
type Instruction struct {
	Name   string // LLVM's mnemonic, without _e32, _e64, _sdwa or _dpp
	Format Format
	Opcode uint16
	Size   int // in bytes

	Dst     Operand
	Src     [3]Operand
	Carry   Operand // where a vector instruction's second result goes
	Literal uint32
	Imm     uint16 // of SOPK and SOPP

	Modifiers
	SDWA *SDWA
	DPP  *DPP
	Dual *Instruction // the second half of a VOPD instruction

	Matrix Matrix
	Memory Memory
	Image  Image
}

// Modifiers change a vector instruction's sources and result. In a mask, bit i
// belongs to source i; bit 3 of OpSel belongs to the result.
type Modifiers struct {
	Abs, Neg, NegHi uint8
	OpSel, OpSelHi  uint8
	OutputScale     uint8 // 1, 2 and 3 multiply by 2, 4 and 0.5
	Clamp           bool
}

// Matrix holds what an MFMA instruction has in place of [Modifiers].
type Matrix struct {
	BroadcastSize, BroadcastFrom uint8 // CBSZ and ABID
	LanePattern                  uint8 // BLGP
}

// Field is a run of bits in a 32-bit register.
type Field struct{ Shift, Width uint8 }

// Unused says what becomes of a register's bits outside the Field written.
type Unused uint8

// The values of SDWA's DST_UNUSED.
const (
	Pad Unused = iota
	SignExtend
	Preserve
)

// SDWA makes an instruction work on bytes or halves of its registers.
type SDWA struct {
	Src        [2]Field
	SignExtend uint8 // a mask of sources
	Dst        Field
	Unused     Unused
}

// DPP makes each lane take the first source from another lane.
type DPP struct {
	From          [64]int8 // negative where the pattern runs off the row
	Enabled       uint64   // the lanes that the row and bank masks let write
	ZeroFill      bool     // a lane with no source reads zero instead of sitting out
	FetchInactive bool
}

// Scope is how far an instruction's cache bits say that it must be coherent.
type Scope uint8

// The scopes. Before gfx942, and on gfx10 and gfx11, one bit serves both the
// device and the system, and decodes as SystemScope.
const (
	GroupScope Scope = iota
	DeviceScope
	SystemScope
)

// Memory holds the operands of a load, a store or an atomic. What is loaded
// goes to the instruction's Dst.
type Memory struct {
	Address Operand // a VGPR, or Null
	Base    Operand // SGPRs that hold an address or a buffer resource, or Null
	SOffset Operand
	Data    [2]Operand // only DS has the second
	Offset  int32      // DS: both offset bytes
	Scope   Scope

	Returns            bool // an atomic gives the old value
	Indexed, HasOffset bool // what a buffer instruction's Address holds
	OtherSpace         bool // a DS instruction names GDS, or a load goes to LDS
}
