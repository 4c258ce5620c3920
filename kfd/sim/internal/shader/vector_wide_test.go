package shader

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// awkwardWord returns bits that are often at an edge, as an integer or as floats.
func awkwardWord(random *rand.Rand) uint32 {
	edges := [...]uint32{0, 1, 0x7f, 0x3ff, 0x400, 0x3c00, 0x3c01, 0x3f80, 0x4f00, 0x7bff, 0x7c00, 0x7e00, 0x7f80, 0x7fc0, 0x7ff0, 0x7fff}
	halfword := func() uint32 { return edges[random.IntN(len(edges))] | random.Uint32()&0x8000 }
	switch random.IntN(5) {
	case 0:
		return halfword()<<16 | halfword()
	case 1:
		return uint32(random.IntN(130) - 65)
	case 2:
		return math.Float32bits(float32(random.IntN(64)-32) / 4)
	case 3: // of like size, so that sums cancel and round
		return random.Uint32()&0x83ff83ff | 0x3c003c00
	}
	return random.Uint32()
}

// withoutNaNPayloads makes all NaNs alike in what a step has written.
func withoutNaNPayloads(w *wave, d *destination) {
	if !d.operand.IsVector() {
		return
	}
	r := w.vector(d.operand)
	for lane, bits := range r {
		switch {
		case d.kind == alu.F64:
			if high := &w.vector(d.operand + 1)[lane]; math.IsNaN(math.Float64frombits(uint64(*high)<<32 | uint64(bits))) {
				r[lane], *high = 0, math.MaxUint32
			}
		case d.kind == alu.F16 || d.toHalf:
			if bits>>d.field.Shift&0x7fff > 0x7c00 {
				r[lane] |= 0xffff << d.field.Shift
			}
		case d.kind == alu.F32 && bits&^(1<<31) > 0x7f800000:
			r[lane] = math.MaxUint32
		}
	}
}

// cutsFloat reports whether a step keeps only a part of a float, and so may show a NaN's payload.
func cutsFloat(s step) bool {
	d := s.result
	return d.kind == alu.F16 && d.field.Width < 16 || d.kind == alu.F32 && !d.toHalf && d.field != wholeRegister
}

// randomEncoding fills in an instruction's operands and modifiers.
func randomEncoding(random *rand.Rand, layout isa.Layout, word uint32) []uint32 {
	const sdwa, fewRegisters = 249, 3
	source := func() uint32 {
		return [...]uint32{4, 130, 193, 242, 255, 256, 256, 257, 258, 259, 260}[random.IntN(11)]
	}
	sometimes := func(mask uint32) uint32 { return random.Uint32() & mask * uint32(random.IntN(2)) }
	small := func() uint32 { return random.Uint32() & fewRegisters }
	switch layout.Format {
	case isa.VOP3, isa.VOP3P:
		modifiers := sometimes(0x7f00) | sometimes(sometimes(0x8000))
		return []uint32{word | modifiers | small(), source() | source()<<9 | source()<<18 | sometimes(7<<29) | sometimes(3<<27), awkwardWord(random)}
	case isa.VOPD:
		return []uint32{word | random.Uint32N(14)<<22 | small()<<9 | source(), small()<<24 | small()>>1<<17 | small()<<9 | source(), awkwardWord(random)}
	case isa.VOP2:
		word |= small()<<17 | small()<<9
	case isa.VOP1:
		word |= small() << 17
	default:
		word |= small() << 9
	}
	if random.IntN(3) == 0 {
		return []uint32{word | sdwa, random.Uint32()&0x3f3f1700 | small()}
	}
	return []uint32{word | source(), awkwardWord(random)}
}

func TestWideInstructionsEqualPlainOnes(t *testing.T) {
	if alu.WideConversions == nil {
		t.Skip("this processor has no wide forms: they need amd64 with AVX2")
	}
	forEachTarget(t, func(t *testing.T, m *machine) {
		random, target, s := rand.New(rand.NewPCG(3, 4)), m.core.target, m.core.simds[0]
		words := make([]uint32, 1<<14)
		for i := range words {
			words[i] = awkwardWord(random)
		}
		compared := 0
		eachOpcode(target, func(name string, layout isa.Layout, word uint32) {
			for try := 0; try < 40 && layout.Format >= isa.VOP1 && layout.Format <= isa.VOPD && !isMatrix(name); try++ {
				encoding := randomEncoding(random, layout, word)
				in, err := target.processor.Decode(encoding)
				if err != nil {
					continue
				}
				plain := &vectorInstruction{steps: target.steps(&in)}
				if plain.operation() == nil {
					return
				}
				wide := plain.widen(&s.wide)
				if wide == nil || slices.ContainsFunc(plain.steps, cutsFloat) {
					continue
				}

				want := wave{target: target, simd: s, width: 64 >> (try & int(bit(target.wave32))), v: make([]register, 8)}
				want.hardware[modeRegister] = uint32(usualFloatMode)
				copy(want.s[:discard], words[random.IntN(len(words)/2):])
				want.setScalar(isa.Exec, random.Uint64()|-uint64(random.IntN(2)), true)
				for i := range want.v {
					copy(want.v[i][:], words[random.IntN(len(words)/2):])
				}
				want.reserve(registersNeeded(&in))
				got := want
				got.v = slices.Clone(want.v)
				plain.run(&want)
				wide.operation()(&got)
				for i := range plain.steps {
					withoutNaNPayloads(&want, &plain.steps[i].result)
					withoutNaNPayloads(&got, &plain.steps[i].result)
				}
				compared++
				if got.s != want.s || !slices.Equal(got.v, want.v) {
					t.Errorf("%s, encoded as %x, gives other registers in its wide form", in.Name, encoding)
					return
				}
			}
		})
		if compared < 5000 {
			t.Errorf("only %d instructions had a wide form", compared)
		}
	})
}
