package shader

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

func TestChannelsConvert(t *testing.T) {
	float, negative := math.Float32bits, func(n uint32) uint32 { return -n }
	for _, c := range []struct {
		size           int
		kind           numberKind
		register, bits uint32
		lossy          bool
	}{
		{1, unorm, float(0.2), 51, false},
		{1, unorm, float(0.5), 128, true},
		{1, unorm, float(-3), 0, true},
		{2, unorm, float(1), 0xffff, false},
		{2, unorm, 0x7fc00000, 0, true},
		{1, snorm, float(-1), 0x81, false},
		{1, snorm, float(-2), 0x81, true},
		{1, sscaled, float(-128), 0x80, false},
		{1, unsigned, 300, 255, true},
		{2, signed, negative(2), 0xfffe, false},
		{2, signed, negative(40000), 0x8000, true},
		{2, floating, float(-2.5), 0xc100, false},
		{2, floating, float(1 + 3.0/2048), 0x3c02, true},
		{4, signed, negative(7), negative(7), false},
	} {
		f := texelFormat{1, c.size, c.kind}
		if got := f.narrow(c.register) & uint32(1<<(8*c.size)-1); got != c.bits {
			t.Errorf("%+v: stored as %#x", c, got)
		}
		if got := f.widen(c.bits); (got != c.register) != c.lossy {
			t.Errorf("%+v: loaded as %#x", c, got)
		}
	}
}

// loadRed returns code that puts a resource in s[8:15], and reports the red of
// texel (2, 1).
func (m *machine) loadRed(r resourceWords) (text code) {
	for i, word := range r {
		text = text.then(m.encode("s_mov_b32", uint32(8+i)<<16|uint32(isa.Literal), word))
	}
	load := map[isa.Generation][]uint32{ // image_load v3, v[1:2], s[8:15] dmask:1
		isa.GFX9:  {0xf0001100, 0x00020301},
		isa.GFX10: {0xf0001108, 0x00020301},
		isa.GFX11: {0xf0000184, 0x00020301},
		isa.GFX12: {0xd0400001, 0x00001003, 0x00000201},
	}[m.core.target.processor.Generation]
	return text.then(
		m.encode("v_mov_b32", 1<<17|uint32(isa.Zero+2)), m.encode("v_mov_b32", 2<<17|uint32(isa.Zero+1)), le32(load...),
		m.encode("v_readfirstlane_b32", 4<<17|uint32(isa.VGPR0+3)), m.report(4), m.end())
}

func TestImageLoadFollowsTheResource(t *testing.T) {
	// 4 by 2 texels of one uint8, in rows that are 512 bytes apart.
	resources := map[string]resourceWords{
		"gfx906":  {1: 0x10100000, 0x00004003, 0x90000204, 0x003fe000},
		"gfx90a":  {1: 0x10100000, 0x00004003, 0x90000204, 0x003fe000},
		"gfx1030": {1: 0xc0500000, 0x80004000, 0x90000204, 0x000001ff},
		"gfx1100": {1: 0xc0500000, 0x00004000, 0x90000204, 0x000001ff},
		"gfx1151": {1: 0xc0500000, 0x00004000, 0x90000204, 0x000001ff},
		"gfx1201": {1: 0xc00a0000, 0x00004000, 0x90000204, 0x000001ff},
	}
	forEachTarget(t, func(t *testing.T, m *machine) {
		r, hasImages := resources[m.core.target.Name()]
		if !hasImages {
			if _, err := m.core.target.processor.Decode([]uint32{0xf0001100, 0x00020301}); !errors.Is(err, isa.ErrIllegal) {
				t.Errorf("decoding image_load gives %v", err)
			}
			return
		}
		base := m.alloc(append(make([]byte, 512+2), 77))
		r[0], r[1] = uint32(base>>8), r[1]|uint32(base>>40)
		reports := m.reports()
		m.mustRun(m.rawKernel(m.loadRed(r), 1))
		if len(*reports) != 1 || (*reports)[0] != 77 {
			t.Errorf("loaded %v, want 77", *reports)
		}
		for detail, change := range map[string]resourceWords{
			"tiled": {3: 9 << 20}, "mip levels": {3: 1 << 16}, "compressed": {6: 1 << 21}, "no plain": {3: 2 << 28}, "not aligned": {4: 1 | 1<<13},
		} {
			for i := range change {
				change[i] ^= r[i]
			}
			_, err := m.finish(m.start(m.rawKernel(m.loadRed(change), 1)))
			if _, ok := errors.AsType[*UnimplementedError](err); !ok || !strings.Contains(err.Error(), detail) {
				t.Errorf("got %v, want an error about %q", err, detail)
			}
		}
	})
}
