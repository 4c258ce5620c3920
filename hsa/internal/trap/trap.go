// Package trap holds the code that a wave runs when it traps.
//
// Without it, the kernel's own handler steps over an abort and halts a wave at an
// illegal instruction in silence. This one stores the wave's PC, reports the cause
// to the kernel, which passes it on to the queue's error word, and halts the wave
// for good. It steps over debug traps, and does not cooperate with a debugger.
package trap

import (
	_ "embed"

	"github.com/rocgo/rocgo/hsa/codeobj"
)

// RecordOffset is where, in the page that SET_TRAP_HANDLER names as the TMA, a failed
// wave stores its [Record] before it interrupts. The page must be
// uncached host memory that the GPU can write. Of several waves, the last wins.
const RecordOffset = 0

// A Record has a failed wave's PC and exceptions, or is 0.
//
// The PC is that of the s_trap for an abort. Memory violations are reported
// late, so theirs may be some instructions past the access. The word is left
// alone by a wave that has released its vector registers, and by an abort on
// gfx11, where s_trap may do nothing and LLVM emits code to send the interrupt.
type Record uint64

const pcBits = 48

// PC returns the address of the instruction.
func (r Record) PC() uint64 { return uint64(r) & (1<<pcBits - 1) }

// ErrorWord returns the exceptions as the driver would pass them on.
func (r Record) ErrorWord() uint64 { return uint64(r) >> pcBits }

//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -o handler.co asm/handler.s

//go:embed handler.co
var bundle []byte

// Code returns the handler for a processor, such as "gfx90a", or false if there is
// none. It is position-independent and starts at its first byte. Place it at the
// start of a page: instruction prefetch reads past its end.
func Code(processor string) ([]byte, bool) {
	file, err := codeobj.Parse(bundle)
	if err != nil {
		return nil, false
	}
	objects, err := file.Select(codeobj.Target{Processor: processor})
	if err != nil {
		return nil, false
	}
	image, err := objects[0].Image(0)
	if err != nil {
		return nil, false
	}
	handler := objects[0].Globals[0]
	return image[handler.Offset:][:handler.Size], true
}
