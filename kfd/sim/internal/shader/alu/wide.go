package alu

// A Register has 32 bits for each lane.
type Register = [Lanes]uint32

// Wide is an operation on whole registers, done with the host's vector instructions. It gives
// what the operation's [Kernel] gives, apart from a NaN's sign and payload, and a test holds it to that.
//
// It writes those of the first lanes of d that are set in active, and returns the flags of all the
// first lanes. Their number is a multiple of 8. Every operand is a register, and may be d:
//   - A 64-bit value has its high half in the register that follows.
//   - A 16-bit integer is in the low half, and the high half is anything.
//   - A 16-bit float is a 32-bit one; see [Conversions].
//   - A flag, and a lane of active, has all bits set or none.
type Wide func(d, a, b, c, active *Register, lanes int) (flags uint64)

// WideForm is how an operation is done on whole registers.
type WideForm struct {
	Kernel Wide // nil if there is no such way
	// Constant stands for the sources that the operation does not have.
	Constant uint32
}

// Conversions are what turns operands into those of a [Wide] operation, and back.
type Conversions struct {
	Move64                 Wide
	Extract, ExtractSigned Wide // c bits of a, from bit b on
	AndXor                 Wide // a&b ^ c
	WidenHalf              Wide // of a>>b
	NarrowHalf             Wide
	Place                  Wide // a<<b & c
	Insert                 Wide // the same, over the other bits of d
}

// WideConversions is nil if the host has no [Wide] operations.
var WideConversions = hostConversions()
