package shader

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// notImplemented matches the instructions that docs/internals/interpreter.md lists as missing.
var notImplemented = regexp.MustCompile(`f8f6f4|_ld_scale|smfmac.*(16x16x64_b?f16|32x32x32_b?f16|x128_|32x32x64_)|_tr_b` + // gfx950's matrices
	`|scalef32|^v_cvt_sr_b?f16|^v_prng|_lds_dwordx` + // and its other additions
	`|^image_.*_|^image_gather4h|^tbuffer|d16.*format|format_d16|^ds_bvh|^v_interp|^v_mullit|^v_screen|ordered_(count|add)|_gs_reg` + // images and graphics
	`|^s_barrier_(init|join|leave)|^s_get_barrier` + // other barriers than the group's
	`|^s_cbranch_(join|._fork)|^s_setvskip|^s_setkill|^s_rfe_restore|^s_subvector|^s_alloc_vgpr|^s_scratch` +
	`|_block$|^buffer_store_lds|^ds_condxchg|^ds_.*_src2_|^v_mqsad_u32`)

// sampled matches those of the list's image instructions that there are.
var sampled = regexp.MustCompile(`^image_(sample(_d|_l|_lz)|gather4(_l|_lz))$`)

// eachOpcode yields the first word of every instruction, without operands.
func eachOpcode(target *Target, yield func(name string, layout isa.Layout, word uint32)) {
	for _, layout := range slices.Concat(isa.SharedLayouts(), target.processor.Generation.Layouts()) {
		for opcode, name := range target.processor.Mnemonics(layout.Format) {
			if name != "" {
				yield(name, layout, layout.Match|uint32(opcode)<<layout.OpcodeShift)
			}
		}
	}
}

func (s *simd) implements(in *isa.Instruction) bool {
	op, _ := s.bind(in)
	return op != nil
}

func TestWholeClassesAreImplemented(t *testing.T) {
	const vgprs = uint32(isa.VGPR0) | uint32(isa.VGPR0)<<9
	operands := map[string]uint32{
		"s_sendmsg": messageInterrupt, "s_sendmsghalt": messageInterrupt,
		"s_sendmsg_rtn_b32": requestDoorbell, "s_sendmsg_rtn_b64": requestRealTime,
		"s_barrier_signal": uint32(isa.MinusOne), "s_barrier_signal_isfirst": uint32(isa.MinusOne), "s_barrier_wait": 0xffff,
	}
	forEachTarget(t, func(t *testing.T, m *machine) {
		eachOpcode(m.core.target, func(name string, layout isa.Layout, word uint32) {
			words := []uint32{word | operands[name], 0, 0}
			switch layout.Format {
			case isa.VOP1:
				words[0] |= uint32(isa.VGPR0)
			case isa.VOP3:
				words[1] = vgprs
			}
			in, err := m.core.target.processor.Decode(words)
			missing := notImplemented.MatchString(name) && !sampled.MatchString(name)
			if implemented := err == nil && m.core.simds[0].implements(&in); implemented == missing {
				t.Errorf("%v %s: implemented is %v (decoding error %v), which the list contradicts", layout.Format, name, implemented, err)
			}
		})
	})
}

// runGarbage runs code that may do anything but take the process down.
func (m *machine) runGarbage(text code) {
	l := m.rawKernel(text, 40)
	l.Kernarg, l.LDSBytes = m.queue.Address, 512
	d := m.start(l)
	state, err := d.Run(40)
	if err != nil && state == Finished {
		m.t.Errorf("%x finished with the error %v", text, err)
	}
	d.Release()
	m.blocks = m.blocks[:len(m.blocks)-1]
}

// Stale code is a mix of two programs, so any operands can meet any opcode.
func TestAnyOperandsAreSafe(t *testing.T) {
	forEachTarget(t, func(_ *testing.T, m *machine) {
		random := rand.New(rand.NewPCG(1, 2))
		// Registers start as zero, so accesses go to low addresses.
		m.blocks = append(m.blocks, Span{0, make([]byte, 1<<12)})
		eachOpcode(m.core.target, func(_ string, layout isa.Layout, word uint32) {
			fixed := layout.Mask | (1<<layout.OpcodeBits-1)<<layout.OpcodeShift
			for _, bits := range []func() uint32{
				random.Uint32,
				func() uint32 { return random.Uint32() & random.Uint32() },
				func() uint32 { return random.Uint32() | random.Uint32() | random.Uint32() },
			} {
				m.core = NewCore(m.core.target)
				m.runGarbage(code(le32(word|bits()&^fixed, bits(), bits())).then(m.end()))
			}
		})
	})
}

func FuzzRun(f *testing.F) {
	for i := range targets {
		m := newMachine(f, &targets[i])
		f.Add(uint8(i), []byte(m.spin().then(m.encode("v_add_f32", 0x100), m.encode("s_trap", 2), m.end())))
	}
	f.Fuzz(func(t *testing.T, target uint8, text []byte) {
		m := newMachine(t, &targets[int(target)%len(targets)])
		m.blocks = append(m.blocks, Span{0, make([]byte, 1<<12)})
		m.runGarbage(text)
	})
}
