package shader

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// A snippet is assembly that compilers seldom emit, with the result that AMD's
// manuals give for it. It runs as one wave64 with the lane's number in v0, 1000
// more in v2, and 7777 in v1, where it leaves its result. s[0:1] points to 256
// bytes that will take the result, followed by dwords that count from 500.
type snippet struct {
	targets string // prefixes of their names, after "gfx"
	text    string // with ; between instructions
	want    func(lane uint32) uint32
}

const (
	everywhere = "9 1"
	untouched  = 7777
)

func always(value uint32) func(uint32) uint32  { return func(uint32) uint32 { return value } }
func single(value float32) func(uint32) uint32 { return always(math.Float32bits(value)) }

func when(condition bool, yes, no uint32) uint32 {
	if condition {
		return yes
	}
	return no
}

var crossLaneSnippets = []snippet{
	{everywhere, "v_mov_b32 v1, v0 quad_perm:[3,3,0,1]", func(l uint32) uint32 { return l&^3 + [...]uint32{3, 3, 0, 1}[l%4] }},
	{everywhere, "v_mov_b32 v1, v2 row_shl:3", func(l uint32) uint32 { return when(l%16 < 13, 1003+l, untouched) }},
	{everywhere, "v_mov_b32 v1, v2 row_shr:2 bound_ctrl:1", func(l uint32) uint32 { return when(l%16 >= 2, 998+l, 0) }},
	{everywhere, "v_mov_b32 v1, v0 row_ror:1", func(l uint32) uint32 { return when(l%16 == 0, l+15, l-1) }},
	{everywhere, "v_mov_b32 v1, v0 row_mirror row_mask:2 bank_mask:9", func(l uint32) uint32 {
		return when(l/16 == 1 && (l < 20 || l >= 28), 47-l, untouched)
	}},
	{everywhere, "v_or_b32 v1, v0, v2 row_half_mirror", func(l uint32) uint32 { return (l/8*8 + 7 - l%8) | (1000 + l) }},
	{everywhere, "s_mov_b64 exec, 13; v_mov_b32 v1, v2 row_shr:1", func(l uint32) uint32 { return when(l == 3, 1002, untouched) }},
	{"1", "s_mov_b64 exec, 4; v_mov_b32 v1, v2 row_shr:1 fi:1", func(l uint32) uint32 { return when(l == 2, 1001, untouched) }},
	{"9", "v_mov_b32 v1, v0 wave_shr:1", func(l uint32) uint32 { return when(l == 0, untouched, l-1) }},
	{"9", "v_mov_b32 v1, v0 wave_rol:1", func(l uint32) uint32 { return (l + 1) % 64 }},
	{"9", "v_mov_b32 v1, v0 row_bcast:15 row_mask:10", func(l uint32) uint32 { return when(l/16%2 == 1, l/16*16-1, untouched) }},
	{"9", "v_mov_b32 v1, v0 row_bcast:31 row_mask:12", func(l uint32) uint32 { return when(l >= 32, 31, untouched) }},
	{"942", "v_mov_b32 v3, v0; v_mov_b64 v[4:5], v[2:3] row_newbcast:5; v_add_u32 v1, v4, v5", func(l uint32) uint32 { return 1010 + l/16*32 }},
	{"1", "v_mov_b32 v1, v0 row_xmask:6", func(l uint32) uint32 { return l ^ 6 }},
	{"1", "v_mov_b32 v1, v0 dpp8:[7,6,5,4,0,0,1,1]", func(l uint32) uint32 { return l&^7 + [...]uint32{7, 6, 5, 4, 0, 0, 1, 1}[l%8] }},
	{"11 12", "v_add3_u32 v1, v0, v2, v1 row_share:2", func(l uint32) uint32 { return l/16*16 + 2 + 1000 + l + untouched }},
	{"1", "s_mov_b32 s4, 0x89abcdef; s_mov_b32 s5, 0x01234567; v_permlane16_b32 v1, v0, s4, s5", func(l uint32) uint32 { return l ^ 15 }},
	{"1", "v_permlanex16_b32 v1, v0, -1, -1", func(l uint32) uint32 { return l ^ 16 | 15 }},
	{"11 12", "v_permlane64_b32 v1, v0", func(l uint32) uint32 { return (l + 32) % 64 }},
	{"12", "v_xor_b32 v3, 1, v0; v_permlanex16_var_b32 v1, v0, v3", func(l uint32) uint32 { return l ^ 17 }},
	{everywhere, "ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,4)", func(l uint32) uint32 { return l ^ 4 }},
	{everywhere, "ds_swizzle_b32 v1, v0 offset:swizzle(BROADCAST,8,3)", func(l uint32) uint32 { return l/8*8 + 3 }},
	{everywhere, "ds_swizzle_b32 v1, v0 offset:swizzle(QUAD_PERM,1,2,3,0)", func(l uint32) uint32 { return l&^3 + (l+1)%4 }},
	{everywhere, "ds_swizzle_b32 v1, v0 offset:swizzle(ROTATE,0,1)", func(l uint32) uint32 { return l&32 + (l+1)%32 }},
	{"9 12", "v_lshlrev_b32 v3, 2, v0; ds_permute_b32 v1, v3, v0 offset:4", func(l uint32) uint32 { return (l + 63) % 64 }},
	{"10 11", "v_lshlrev_b32 v3, 2, v0; ds_bpermute_b32 v1, v3, v0 offset:4", func(l uint32) uint32 { return l&32 + (l+1)%32 }},
	{"950", "v_permlane16_swap_b32 v1, v2", func(l uint32) uint32 { return when(l&16 != 0, 1000+l-16, untouched) }},
	{"950", "v_permlane32_swap_b32 v2, v1", func(l uint32) uint32 { return when(l < 32, 1000+l+32, untouched) }},
	{everywhere, "v_swap_b32 v1, v2", func(l uint32) uint32 { return 1000 + l }},
	{everywhere, "s_mov_b64 exec, 48; v_readfirstlane_b32 s4, v2; v_writelane_b32 v1, s4, 40", func(l uint32) uint32 { return when(l == 40, 1004, untouched) }},
}

var modifierSnippets = []snippet{
	{"9 10", "v_mov_b32 v3, 0x80; v_mov_b32_sdwa v1, sext(v3) dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_0", always(0xff80<<16 | untouched)},
	{"9 10", "v_mov_b32 v3, 0x910000; v_mov_b32_sdwa v1, v3 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_2", always(0xffff9100)},
	{"9 10", "s_mov_b32 s4, 0x300; v_cmp_eq_u32_sdwa s[6:7], v0, s4 src0_sel:DWORD src1_sel:BYTE_1; v_mov_b32 v1, s6", always(8)},
	{everywhere, "v_mov_b32 v3, -4.0; v_add_f32_e64 v1, -|v3|, 1.0 div:2", single(-1.5)},
	{everywhere, "v_mov_b32 v3, 0x7fc00000; v_add_f32_e64 v1, v3, 1.0 clamp", single(0)},
	{"9", "v_mov_b32 v1, -1; v_add_u16 v1, 1, v0", func(l uint32) uint32 { return l + 1 }},
	{"9 10", "v_mov_b32 v1, -1; v_mad_u16 v1, v0, 2, 1", func(l uint32) uint32 { return 0xffff0001 + 2*l }},
	{"11 12", "v_mov_b16 v1.h, v2.l; v_not_b16 v1.l, v1.h", func(l uint32) uint32 { return (1000+l)<<16 | ^(1000+l)&0xffff }},
	{"11 12", "v_mov_b32 v1, 0x10002; v_swap_b16 v1.l, v1.h", always(0x20001)},
	{everywhere, "v_mov_b32 v3, 0x40003c00; v_pk_add_f16 v1, v3, v3 op_sel:[1,0] neg_hi:[0,1]", always(0x4200)},
	{everywhere, "v_mov_b32 v3, 0xc0003c00; v_fma_mix_f32 v1, |v3|, 4.0, v3 op_sel:[1,0,0] op_sel_hi:[1,0,1]", single(9)},
	{everywhere, "v_mov_b32 v3, 0x40003c00; v_dot2_f32_f16 v1, v3, v3, 0.5 neg_lo:[1,0,0]", single(3.5)},
	{everywhere, "v_mov_b32 v3, 0xff020304; v_dot4_u32_u8 v1, v3, v3, v0", func(l uint32) uint32 { return 255*255 + 29 + l }},
	{"11 12", "v_mov_b32 v3, 0xff020304; v_dot4_i32_iu8 v1, v3, v3, 0 neg_lo:[1,0,0]", always(1<<32 - 255 + 29)},
	{"90a 942", "v_mov_b32 v3, 5; v_pk_mov_b32 v[4:5], v[2:3], v[2:3] op_sel:[1,0]; v_sub_u32 v1, v5, v4", func(l uint32) uint32 { return 995 + l }},
	{"90a 942", "v_accvgpr_write_b32 a2, v0; v_accvgpr_mov_b32 a1, a2; v_accvgpr_read_b32 v3, a1; v_add_u32 v1, v2, v3", func(l uint32) uint32 { return 1000 + 2*l }},
	{"9", "s_set_gpr_idx_on 2, gpr_idx(SRC0); v_mov_b32 v1, v0; s_set_gpr_idx_off", func(l uint32) uint32 { return 1000 + l }},
	{"1", "s_mov_b32 m0, 0x10002; v_movrelsd_2_b32 v0, v0", func(l uint32) uint32 { return 1000 + l }},
	{everywhere, "s_mov_b32 s7, 9; s_mov_b32 m0, 3; s_movrels_b32 s4, s4; v_mov_b32 v1, s4", always(9)},
	{everywhere, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0; v_mul_f32 v1, 4.0, v0", single(0)},
	{everywhere, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 1; v_add_f32 v1, 1.0, v0", func(l uint32) uint32 { return 0x3f800000 + min(l, 1) }},
	{everywhere, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 2, 2), 2; v_cvt_f32_f64 v1, 0.15915494309189532", always(0x3e22f983)},
	{everywhere, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 2, 2), 1; v_cvt_f32_f64 v1, 0.15915494309189532", always(0x3e22f984)},
	{everywhere, "v_mul_f32 v1, 4.0, v0", func(l uint32) uint32 { return 4 * l }},
	{"12", "s_mov_b32 s4, 0x40003c00; s_cvt_hi_f32_f16 s4, s4; s_fmaak_f32 s4, s4, s4, 0x41400000; v_s_rsq_f32 s4, s4; v_mov_b32 v1, s4", single(0.25)},
	{"950", "v_bitop3_b32 v1, v0, v2, v1 bitop3:0xca", func(l uint32) uint32 { return l&(1000+l) | untouched&^l }},
	{"950", "v_cvt_pk_bf16_f32 v1, 1.0, -2.0", always(0xc0003f80)},
	{"90a 942 950", "v_cvt_f32_u32 v3, v0; v_accvgpr_write_b32 a4, 2.0; v_mfma_f32_4x4x1f32 a[0:3], v3, a4, 1.0 cbsz:1 abid:1; v_accvgpr_read_b32 v1, a2; v_cvt_u32_f32 v1, v1",
		func(l uint32) uint32 { return 2*(l/8*8+6) + 1 }},
	{"11", "v_mov_b32 v4, 0xf; v_mov_b32 v5, 0; v_wmma_i32_16x16x16_iu4 v[8:11], v[4:5], v[4:5], 2 neg_lo:[1,0,0]; v_mov_b32 v1, v9", always(1<<32 - 13)},
	{"942", "v_mov_b32 v3, 0x7f00; v_cvt_f32_fp8_sdwa v1, v3 src0_sel:BYTE_1", single(240)},
	{"12", "v_mov_b32 v3, 0x7e0000; v_cvt_f32_fp8_e64 v1, v3 byte_sel:2", single(448)},
	{"942", "v_cvt_pk_bf8_f32 v1, 1.0, -2.0 op_sel:[0,0,1]", always(0xc440<<16 | untouched)},
	{"12", "v_mov_b32 v1, -1; v_cvt_sr_bf8_f32 v1, 0x3f900000, -1 byte_sel:1", always(0xffff3dff)},
}

// rawBuffer puts in s[4:7] a resource for the first 40 bytes of the counting dwords.
const rawBuffer = "s_add_u32 s4, s0, 256; s_mov_b32 s5, s1; s_mov_b32 s6, 40; s_mov_b32 s7, 0x31014000; s_mov_b32 s8, 0; v_lshlrev_b32 v3, 2, v0;"

var memorySnippets = []snippet{
	{everywhere, rawBuffer + "buffer_load_dword v1, v3, s[4:7], s8 offen offset:4", func(l uint32) uint32 { return when(l < 9, 501+l, 0) }},
	{everywhere, rawBuffer + "s_mov_b32 s8, 8; buffer_load_dword v1, v3, s[4:7], s8 offen", func(l uint32) uint32 { return when(l < 8, 502+l, 0) }},
	{everywhere, rawBuffer + "buffer_load_dwordx2 v[4:5], v3, s[4:7], s8 offen; v_or_b32 v1, v4, v5", func(l uint32) uint32 {
		return when(l < 10, 500+l, 0) | when(l < 9, 501+l, 0)
	}},
	{everywhere, rawBuffer + "buffer_store_dword v0, v3, s[4:7], s8 offen; global_load_dword v1, v3, s[0:1] offset:256", func(l uint32) uint32 {
		return when(l < 10, l, 500+l)
	}},
	{everywhere, rawBuffer + "buffer_atomic_add v2, v3, s[4:7], s8 offen; global_load_dword v1, v3, s[0:1] offset:256", func(l uint32) uint32 {
		return when(l < 10, 1500+2*l, 500+l)
	}},
	{everywhere, rawBuffer + "s_or_b32 s5, s5, 0x80000; s_mov_b32 s6, 3; s_mov_b32 s7, 0x11014000; buffer_load_dword v1, v0, s[4:7], s8 idxen offset:4",
		func(l uint32) uint32 { return when(l < 3, 501+2*l, 0) }},
	{everywhere, rawBuffer + "s_buffer_load_dwordx2 s[8:9], s[4:7], 36; s_lshl_b32 s9, s9, 16; s_or_b32 s8, s8, s9; v_mov_b32 v1, s8", always(509)},
	{"9", "s_mov_b32 s4, 7; s_atomic_add s4, s[0:1], 256 glc; s_store_dword s4, s[0:1], 260; s_load_dwordx2 s[4:5], s[0:1], 256; s_add_u32 s4, s4, s5; v_mov_b32 v1, s4", always(1007)},
	{everywhere, "v_mov_b32 v3, 0; global_load_sbyte_d16_hi v1, v3, s[0:1] offset:256", always(0xfff4<<16 | untouched)},
	{everywhere, "v_mov_b32 v3, 0; v_mov_b32 v4, 509; global_atomic_inc v3, v4, s[0:1] offset:256; global_load_dword v1, v3, s[0:1] offset:256", always(54)},
	{"1", "global_load_dword_addtid v1, s[0:1] offset:260", func(l uint32) uint32 { return 501 + l }},
	{"942", "v_lshlrev_b32 v3, 2, v0; s_mov_b32 m0, 8; global_load_lds_dword v3, s[0:1] offset:256; ds_read_b32 v1, v3 offset:264", func(l uint32) uint32 { return 500 + l }},
	{everywhere, "v_lshlrev_b32 v3, 2, v0; ds_write2st64_b32 v3, v0, v2 offset1:1; ds_read_b32 v1, v3 offset:256", func(l uint32) uint32 { return 1000 + l }},
	{everywhere, "v_lshlrev_b32 v3, 2, v0; ds_write_b32 v3, v2 offset:900; ds_read_b32 v1, v3 offset:900", func(l uint32) uint32 { return when(l < 31, 1000+l, 0) }},
	{"9 10", "v_lshlrev_b32 v3, 2, v0; ds_write_b32 v3, v0; v_mov_b32 v4, 5; ds_cmpst_b32 v3, v4, v2; ds_read_b32 v1, v3", func(l uint32) uint32 { return when(l == 5, 1005, l) }},
	{"11 12", "v_lshlrev_b32 v3, 2, v0; ds_write_b32 v3, v0; v_mov_b32 v4, 5; ds_cmpstore_b32 v3, v2, v4; ds_read_b32 v1, v3", func(l uint32) uint32 { return when(l == 5, 1005, l) }},
	{everywhere, "v_mov_b32 v3, 0; v_mov_b32 v4, 0.5; ds_write_b32 v3, v3; ds_add_f32 v3, v4; ds_read_b32 v1, v3", single(32)},
	{everywhere, "v_mov_b32 v3, 0; s_mov_b32 m0, 0; ds_write_b32 v3, v3; ds_append v1; ds_consume v1", always(64)},
}

// assemble returns the machine code of each text, for wave64.
func (m *machine) assemble(texts ...string) []code {
	m.t.Helper()
	const room = 512
	var source, messages strings.Builder
	for i, text := range texts {
		fmt.Fprintf(&source, "%s\n.org %d\n", strings.ReplaceAll(text, ";", "\n"), (i+1)*room)
	}
	features := "-mattr=+wavefrontsize64"
	if m.core.target.processor.Generation >= isa.GFX11 {
		features += ",+real-true16"
	}
	cmd := exec.Command(testenv.Tool(m.t, "llvm-mc-22", "llvm-22"), "-triple=amdgcn-amd-amdhsa", "-mcpu="+m.core.target.Name(), features, "-filetype=obj")
	cmd.Stdin, cmd.Stderr = strings.NewReader(source.String()), &messages
	object, err := cmd.Output()
	if err != nil {
		m.t.Fatalf("%v\n%s", err, messages.String())
	}
	file, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		m.t.Fatal(err)
	}
	text, err := file.Section(".text").Data()
	if err != nil {
		m.t.Fatal(err)
	}
	return slices.Collect(slices.Chunk(code(text), room))
}

func TestLongSnippets(t *testing.T) {
	testenv.Long(t)
	const (
		prologue = "v_mbcnt_lo_u32_b32 v0, -1, 0; v_mbcnt_hi_u32_b32 v0, -1, v0; s_movk_i32 s4, 1000; v_xad_u32 v2, v0, 0, s4; v_mov_b32 v1, 7777;"
		epilogue = "; s_mov_b64 exec, -1; v_lshlrev_b32 v0, 2, v0; global_store_dword v0, v1, s[0:1]; s_endpgm"
	)
	forEachTarget(t, func(t *testing.T, m *machine) {
		snippets := slices.DeleteFunc(slices.Concat(crossLaneSnippets, modifierSnippets, memorySnippets), func(s snippet) bool {
			return !slices.ContainsFunc(strings.Fields(s.targets), func(p string) bool { return strings.HasPrefix(m.core.target.Name(), "gfx"+p) })
		})
		var texts []string
		for _, s := range snippets {
			texts = append(texts, prologue+s.text+epilogue)
		}
		memory := make([]byte, 256)
		for i := range uint32(128) {
			memory = binary.LittleEndian.AppendUint32(memory, 500+i)
		}
		for i, text := range m.assemble(texts...) {
			l := m.rawKernel(text, 64)
			l.Kernarg, l.LDSBytes = m.alloc(memory), 1024
			if state, err := m.finish(m.start(l)); state != Finished {
				t.Errorf("%s: state %d, error %v", snippets[i].text, state, err)
				continue
			}
			for lane := range uint32(64) {
				if got, want := m.word(l.Kernarg+Address(4*lane)), snippets[i].want(lane); got != want {
					t.Errorf("%s: lane %d has %#x, want %#x", snippets[i].text, lane, got, want)
					break
				}
			}
		}
	})
}

// TestLongCacheScopes holds the scopes that the engine sees to the instructions
// of the memory model in LLVM's AMDGPUUsage.
func TestLongCacheScopes(t *testing.T) {
	testenv.Long(t)
	type expectation struct {
		text   string
		system bool
		ops    []CacheOp
	}
	const load = "v_mov_b32 v0, 0; global_load_dword v1, v0, s[0:1] "
	expectations := map[string][]expectation{
		"gfx90a":  {{load + "glc; buffer_wbl2; buffer_invl2; buffer_wbinvl1_vol", true, []CacheOp{WriteBack, Invalidate}}},
		"gfx942":  {{load + "sc0 sc1; buffer_wbl2 sc0 sc1; buffer_inv sc0 sc1", true, []CacheOp{WriteBack, Invalidate}}, {load + "sc1; buffer_wbl2 sc1; buffer_inv sc1", false, nil}},
		"gfx1030": {{load + "glc dlc; buffer_gl1_inv; buffer_gl0_inv", true, nil}},
		"gfx1100": {{load + "glc", true, nil}, {load + "slc dlc", false, nil}},
		"gfx1201": {{load + "scope:SCOPE_SYS; global_wb scope:SCOPE_SYS; global_inv scope:SCOPE_SYS", true, []CacheOp{WriteBack, Invalidate}}, {load + "scope:SCOPE_DEV; global_inv scope:SCOPE_DEV", false, nil}},
	}
	forEachTarget(t, func(t *testing.T, m *machine) {
		for _, want := range expectations[m.core.target.Name()] {
			l := m.rawKernel(m.assemble(want.text + "; s_endpgm")[0], 1)
			l.Kernarg, m.accesses, m.cacheOps = m.alloc(nil), 0, nil
			m.mustRun(l)
			if system := m.accesses&System != 0; system != want.system || !slices.Equal(m.cacheOps, want.ops) {
				t.Errorf("%s: system scope %v and cache operations %v, want %v and %v", want.text, system, m.cacheOps, want.system, want.ops)
			}
		}
	})
}

func TestLongAgreesWithLLVMsConstantFolding(t *testing.T) {
	gpucc.Require(t)
	source, err := os.ReadFile("testdata/folded.hip")
	if err != nil {
		t.Fatal(err)
	}
	forEachTarget(t, func(t *testing.T, m *machine) {
		object, err := gpucc.Object(t.Context(), gpucc.Source{Name: "folded.hip", Text: source}, m.core.target.Name())
		if err != nil {
			t.Fatal(err)
		}
		var records [128]struct{ Line, Folded, Want, Got uint64 }
		out := m.alloc(make([]byte, binary.Size(records)))
		m.mustRun(m.prepare(m.load(object), "folded", line(1, 1), pointers(out)))
		if _, err := binary.Decode(m.bytes(out, binary.Size(records)), binary.LittleEndian, &records); err != nil || records[0].Line == 0 {
			t.Fatalf("no records: %v", err)
		}
		for _, r := range records {
			if r.Line != 0 && (r.Folded == 0 || r.Got != r.Want) {
				t.Errorf("line %d: got %#x, and LLVM %#x (folded: %v)", r.Line, r.Got, r.Want, r.Folded != 0)
			}
		}
	})
}
