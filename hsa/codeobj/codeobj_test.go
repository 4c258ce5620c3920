package codeobj

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/kernelcase"
)

var mi200 = DeviceTarget("gfx90a", false, true)

func selectFrom(data []byte, device Target) ([]*Object, error) {
	file, err := Parse(data)
	if err != nil {
		return nil, err
	}
	return file.Select(device)
}

func selectOne(t testing.TB, data []byte, device Target) *Object {
	t.Helper()
	objects, err := selectFrom(data, device)
	if err != nil || len(objects) != 1 {
		t.Fatalf("got %d objects for %s, want 1: %v", len(objects), device, err)
	}
	return objects[0]
}

func TestDeviceTarget(t *testing.T) {
	for processor, want := range map[string]string{
		"gfx90a": "gfx90a:sramecc+:xnack-", "gfx900": "gfx900:xnack-", "gfx1012": "gfx1012:xnack-", "gfx1100": "gfx1100", "gfx803": "gfx803",
	} {
		got := DeviceTarget(processor, false, true)
		if got.String() != want || parseTargetID(want) != got {
			t.Errorf("%s is %s and parses back as %+v, want %s", processor, got, parseTargetID(want), want)
		}
	}
}

func TestSelect(t *testing.T) {
	for _, test := range []struct{ device, file, want string }{
		{"gfx90a:sramecc+:xnack-", "gfx908 gfx90a gfx942", "gfx90a"},
		{"gfx90a:sramecc+:xnack-", "gfx90a:xnack+ gfx90a:xnack-", "gfx90a:xnack-"},
		{"gfx90a:sramecc+:xnack+", "gfx90a:xnack+ gfx90a:xnack-", "gfx90a:xnack+"},
		{"gfx90a:sramecc+:xnack-", "gfx90a gfx90a:xnack- gfx90a:sramecc+:xnack-", "gfx90a:sramecc+:xnack-"},
		{"gfx90a:sramecc+:xnack-", "gfx90a:sramecc- gfx90a:xnack+", ""},
		{"gfx90a:sramecc+:xnack-", "gfx9-generic gfx9-4-generic", ""},
		{"gfx90a:sramecc+:xnack-", "gfx90a:future+", ""},
		{"gfx906:sramecc+:xnack-", "gfx803 gfx9-generic gfx1250", "gfx9-generic"},
		{"gfx950:sramecc+:xnack-", "gfx942 gfx9-4-generic", "gfx9-4-generic"},
		{"gfx942:sramecc+:xnack-", "gfx942 gfx9-4-generic:sramecc+:xnack-", "gfx942"},
		{"gfx942:sramecc+:xnack-", "gfx942:xnack+ gfx9-4-generic", "gfx9-4-generic"},
		{"gfx1031", "gfx1030 gfx10-1-generic", ""},
		{"gfx1151", "gfx1100 gfx11-generic gfx12-generic", "gfx11-generic"},
		{"gfx1201", "gfx12-generic gfx1201", "gfx1201"},
	} {
		ids := strings.Fields(test.file)
		for range 2 {
			objects, err := selectFrom(bundleFor(ids...), parseTargetID(test.device))
			got := ""
			if err == nil {
				got = objects[0].Target.String()
			} else if _, ok := errors.AsType[*NoMatchError](err); !ok {
				t.Fatal(err)
			}
			if got != test.want {
				t.Errorf("%s chose %q from %v, want %q", test.device, got, ids, test.want)
			}
			slices.Reverse(ids)
		}
	}
}

func TestNoMatchListsBothSides(t *testing.T) {
	_, err := selectFrom(bundleFor("gfx803", "gfx90a:xnack+"), mi200)
	const want = "no code for gfx90a:sramecc+:xnack-: the file holds gfx803, gfx90a:xnack+ (compile with --offload-arch=gfx90a)"
	if err == nil || err.Error() != want || errors.Is(err, ErrInvalid) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestEntryIDs(t *testing.T) {
	file := must(Parse(bundleOf(
		labelled{"hip-amdgcn-amd-amdhsa-gfx906", objectFor("gfx906")},
		labelled{"hipv4-amdgcn-amd-amdhsa-unknown-gfx11-generic", objectFor("gfx11-generic")},
		labelled{hipPrefix + "gfx803", objectFor("gfx803")},
		labelled{"hip-spirv64-amd-amdhsa--amdgcnspirv", []byte("portable")},
		labelled{"openmp-nvptx64-nvidia-cuda--sm_80", []byte("another vendor's")},
		labelled{hipPrefix + "gfx\x1b[2J", objectFor("gfx906")},
		labelled{hipPrefix + "gfx1030", nil},
	)))
	if got, want := fmt.Sprint(file.Targets()), "[gfx906 gfx11-generic gfx803 amdgcnspirv]"; got != want {
		t.Errorf("Targets() = %s, want %s", got, want)
	}
	var got []Target
	for _, o := range must(file.Objects()) {
		got = append(got, o.Target)
	}
	if want := "[gfx906 gfx11-generic gfx803]"; fmt.Sprint(got) != want {
		t.Errorf("the objects are for %s, want %s", got, want)
	}
}

func TestOnlyTheChosenObjectIsParsed(t *testing.T) {
	data := bundleOf(labelled{hipPrefix + "gfx1100", []byte("rubbish")}, labelled{hipPrefix + "gfx90a", objectFor("gfx90a")})
	selectOne(t, data, mi200)
	if _, err := must(Parse(data)).Objects(); !errors.Is(err, ErrInvalid) {
		t.Errorf("Objects() = %v, want ErrInvalid", err)
	}
}

func TestEveryFormOfBundle(t *testing.T) {
	forms := everyForm(bundleFor("gfx1100", "gfx90a"))
	var section []byte
	for _, name := range slices.Sorted(maps.Keys(forms)) {
		t.Run(name, func(t *testing.T) {
			selectOne(t, forms[name], mi200)
			selectOne(t, slices.Concat(forms[name], []byte("not part of it")), mi200)
		})
		section = slices.Concat(section, forms[name], make([]byte, len(section)%3*100))
	}
	section = append(section, bundleFor("gfx1030")...)
	objects, err := selectFrom(hostWith(".hip_fatbin", section), mi200)
	if err != nil || len(objects) != len(forms) {
		t.Errorf("got %d objects from a host binary, want %d: %v", len(objects), len(forms), err)
	}
}

func TestKernel(t *testing.T) {
	d := newDraft(1)
	maps.Copy(d.kernels[0], fields{
		".group_segment_fixed_size": 512, ".max_flat_workgroup_size": 128, ".reqd_workgroup_size": []any{16, 4, 2},
		".vgpr_count": 70, ".agpr_count": 6, ".sgpr_count": 20, ".uniform_work_group_size": 1, ".uses_dynamic_stack": true,
		".future": fields{"nested": []any{1.5, nil, []byte{1}}},
	})
	maps.Copy(d.arg(0), fields{".name": "out", ".type_name": "float*"})
	d.arg(1)[".value_kind"] = "hidden_future"
	le.PutUint32(d.descriptors[0][4:], 48)
	le.PutUint32(d.descriptors[0][48:], 1<<29)
	le.PutUint16(d.descriptors[0][56:], 1<<10)
	want := []Kernel{{
		Name: "k0", Descriptor: draftDescriptors, Entry: 256, ArgSize: 16, ArgAlign: 8,
		Args:    []Arg{{Name: "out", TypeName: "float*", Kind: ArgGlobalBuffer, Size: 8}},
		Hidden:  []Arg{{Kind: "hidden_future", Offset: 8, Size: 4}},
		LDSSize: 512, PrivateSize: 48, WaveSize: 32, MaxGroupSize: 128, VGPRs: 70, AGPRs: 6, SGPRs: 20,
		RequiredGroupSize: [3]uint32{16, 4, 2}, DynamicStack: true, UniformGroups: true, WGPMode: true,
	}}
	if diff := cmp.Diff(want, selectOne(t, d.encode(), mi200).Kernels); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestNotesOfSeveralInputsAreMerged(t *testing.T) {
	d := newDraft(3)
	d.notes = [][]byte{metadata(d.kernels[:2]...), metadata(d.kernels[1:]...)}
	var names []string
	for _, k := range selectOne(t, d.encode(), mi200).Kernels {
		names = append(names, k.Name)
	}
	if want := []string{"k0", "k1", "k2"}; !slices.Equal(names, want) {
		t.Errorf("got kernels %v, want %v", names, want)
	}
}

func TestRelocations(t *testing.T) {
	const base = 0x7f12_ffff_ff00 // the variable lies across a carry into the high half
	d := newDraft(0)
	variable, constant := d.addSymbol("v", 1, 0x200, 4), d.addSymbol("c", elf.SHN_ABS, 0x1234, 0)
	d.relocate(draftData, relocAbs64, variable, -8)
	d.relocate(draftData+8, relocAbs32Lo, variable, 4)
	d.relocate(draftData+16, relocAbs32Hi, variable, 4)
	d.relocate(draftData+24, relocAbs32, constant, 1)
	d.relocate(draftData+32, relocRelative64, 0, 0x180)
	d.relocate(draftData+40, relocAbs64, 0, 77)
	d.relocate(draftData+48, relocNone, variable, 0)
	object := selectOne(t, d.encode(), mi200)
	image := must(object.Image(base))
	for i, want := range []uint64{0x7f13_0000_00f8, 0x104, 0x7f13, 0x1235, 0x7f13_0000_0080, 77, 0} {
		if got := le.Uint64(image[draftData+8*i:]); got != want {
			t.Errorf("word %d is %#x, want %#x", i, got, want)
		}
	}
	if uint64(len(image)) != object.Size() || !bytes.HasSuffix(image, make([]byte, draftZeros)) {
		t.Errorf("the image has %d bytes, want %d that end in zeros", len(image), object.Size())
	}
	if _, err := object.Image(base + 64); err == nil {
		t.Error("a base that misaligns the kernels was accepted")
	}
}

func TestCompiledPointersReachTheirVariables(t *testing.T) {
	const base = 0x7f00_0000_0000
	bundle := kernelcase.Precompiled(kernelcase.Get(t, "globals_reloc"))
	for _, processor := range gpucc.Processors {
		object := selectOne(t, bundle, DeviceTarget(processor, true, false))
		image := must(object.Image(base))
		tables := object.Globals[slices.IndexFunc(object.Globals, func(g Global) bool { return g.Name == "tables" })]
		for i, want := range []int32{0, 16, 7, -100, 0} {
			pointer := le.Uint64(image[tables.Offset+uint64(8*i):])
			if got := int32(le.Uint32(image[pointer-base:])); got != want {
				t.Errorf("%s: *tables[%d] = %d, want %d", processor, i, got, want)
			}
		}
	}
}

func TestAllocationsAreLinearInKernels(t *testing.T) {
	const kernels = 10_000
	data := newDraft(kernels).encode()
	var object *Object
	allocations := testing.AllocsPerRun(1, func() { object = selectOne(t, data, mi200) })
	if len(object.Kernels) != kernels || allocations > 4*kernels {
		t.Errorf("%d kernels took %v allocations, want %d with at most 4 each", len(object.Kernels), allocations, kernels)
	}
}

func BenchmarkLoad(b *testing.B) {
	compressed := kernelcase.Precompiled(kernelcase.Get(b, "saxpy"))
	saxpy, _ := must(Parse(compressed)).bundles[0].bestFor(mi200)
	for _, input := range []struct {
		name string
		data []byte
	}{
		{"saxpy", saxpy.data},
		{"saxpy from 12 targets in zstd", compressed},
		{"1000 kernels", newDraft(1000).encode()},
		{"10000 kernels", newDraft(10_000).encode()},
	} {
		b.Run(input.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(selectOne(b, input.data, mi200).Image(1 << 32))
			}
		})
	}
}

func TestBundleThatExpandsUnusuallyFar(t *testing.T) {
	plain := append(bundleFor("gfx90a"), make([]byte, 20<<20)...)
	for _, m := range []method{methodZlib, methodZstd} {
		got, err := compressed{m, squeeze(m, plain), uint64(len(plain))}.expand()
		if err != nil || string(got) != string(plain) {
			t.Errorf("method %d gave %d bytes and %v", m, len(got), err)
		}
	}
}

func TestShortImageLeavesOutALargeVariable(t *testing.T) {
	object := &Object{size: 1 << 30, segments: []segment{{data: []byte{1}}, {offset: 1 << 29}}}
	if image := must(object.ShortImage(0)); len(image) > 2<<20 || image[0] != 1 {
		t.Errorf("the image has %d bytes", len(image))
	}
}
