package codeobj

import (
	"bytes"
	"debug/elf"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tinylib/msgp/msgp"

	"github.com/rocgo/rocgo/internal/kernelcase"
)

// load goes as far as a runtime would.
func load(data []byte) error {
	objects, err := selectFrom(data, mi200)
	if err == nil {
		_, err = objects[0].Image(1 << 32)
	}
	return err
}

func wantInvalid(t *testing.T, data []byte, cause string) {
	t.Helper()
	if err := load(data); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want ErrInvalid with %q", err, cause)
	}
}

func TestInvalidObjects(t *testing.T) {
	alter := func(f func(p []elf.Prog64, s []elf.Section64)) func(*draft) { return func(d *draft) { d.alter = f } }
	set := func(key string, value any) func(*draft) { return func(d *draft) { d.kernels[0][key] = value } }
	setArg := func(key string, value any) func(*draft) { return func(d *draft) { d.arg(1)[key] = value } }
	note := func(b []byte) func(*draft) { return func(d *draft) { d.notes = [][]byte{b} } }
	key := func(name string) []byte { return msgp.AppendString(msgp.AppendMapHeader(nil, 1), name) }
	if err := load(newDraft(1).encode()); err != nil {
		t.Fatalf("the object is invalid before it is damaged: %v", err)
	}
	for _, test := range []struct {
		cause  string
		damage func(*draft)
	}{
		{"64-bit little-endian", func(d *draft) { d.header.Ident[elf.EI_CLASS] = 1 }},
		{"not for amdhsa", func(d *draft) { d.header.Ident[elf.EI_OSABI] = 65 }},
		{"version 2 is not supported", func(d *draft) { d.header.Ident[elf.EI_ABIVERSION] = 0 }},
		{"version 7 is not supported", func(d *draft) { d.header.Ident[elf.EI_ABIVERSION] = 5 }},
		{"has not been linked", func(d *draft) { d.header.Type = uint16(elf.ET_REL) }},
		{"lacks its generic version", func(d *draft) { d.header.Flags = 0x54 }},

		{"truncated: segment 0", alter(func(p []elf.Prog64, _ []elf.Section64) { p[0].Off = math.MaxUint64 })},
		{"larger in the file", alter(func(p []elf.Prog64, _ []elf.Section64) { p[0].Memsz = 1 })},
		{"starts before the end", alter(func(p []elf.Prog64, _ []elf.Section64) { p[1].Vaddr-- })},
		{"image past the limit", alter(func(p []elf.Prog64, _ []elf.Section64) { p[1].Memsz = maxImageSize })},
		{"image past the limit", alter(func(p []elf.Prog64, _ []elf.Section64) { p[1].Memsz = -p[1].Vaddr })},
		{"no segment", alter(func(p []elf.Prog64, _ []elf.Section64) { p[0].Type, p[1].Type = 0, 0 })},
		{"outside the code", alter(func(p []elf.Prog64, _ []elf.Section64) { p[0].Flags = 0 })},
		{"truncated: a note", alter(func(p []elf.Prog64, _ []elf.Section64) { p[2].Filesz-- })},
		{"no dynamic symbol table", alter(func(_ []elf.Prog64, s []elf.Section64) { s[1].Type = 0 })},
		{"section 9 does not exist", alter(func(_ []elf.Prog64, s []elf.Section64) { s[1].Link = 9 })},
		{"the name of symbol 1", alter(func(_ []elf.Prog64, s []elf.Section64) { s[2].Size-- })},
		{"other than RELA", alter(func(_ []elf.Prog64, s []elf.Section64) { s[3].Type = 19 })},

		{`"v" lies outside the image`, func(d *draft) { d.addSymbol("v", 1, 8, math.MaxUint64) }},
		{"add up to more than the file", func(d *draft) {
			long := d.symbols[d.addSymbol(strings.Repeat("x", 10_000), 1, 0, 0)]
			d.symbols = append(d.symbols, slices.Repeat([]elf.Sym64{long}, 100)...)
		}},
		{"unsupported type 4", func(d *draft) { d.relocate(draftData, 4, 1, 0) }},
		{"lies outside the image", func(d *draft) { d.relocate(math.MaxUint64-3, relocAbs64, 1, 0) }},
		{"symbol 2, which does not exist", func(d *draft) { d.relocate(draftData, relocAbs64, 2, 0) }},
		{"does not fit", func(d *draft) { d.relocate(draftData, relocAbs32, 1, 0) }},
		{`"u\n" is used but not defined`, func(d *draft) { d.relocate(draftData, relocAbs64, d.addSymbol("u\n", elf.SHN_UNDEF, 0, 0), 0) }},

		{"descriptor at 0x308 is misaligned", func(d *draft) { d.symbols[1].Value += 8 }},
		{"outside the segments", func(d *draft) { d.symbols[1].Value = draftZeros }},
		{"entry point at 0x104", func(d *draft) { d.descriptors[0][descriptorEntry] += 4 }},
		{"not among the symbols", set(".symbol", "other.kd")},
		{"has no name", set(".name", "")},
		{"arguments are past the limit", set(".kernarg_segment_size", MaxArgSize+1)},
		{"alignment of 12", set(".kernarg_segment_align", 12)},
		{"largest group of 1025", set(".max_flat_workgroup_size", 1025)},
		{"required group size", set(".reqd_workgroup_size", []any{1 << 16, 1 << 16, 1})},
		{"required group size", set(".reqd_workgroup_size", []any{64, 0, 1})},
		{"2 dimensions", set(".reqd_workgroup_size", []any{1, 1})},
		{"the metadata at byte", set(".vgpr_count", -1)},
		{"the metadata at byte", set(".args", "none")},
		{"argument at offset 13 lies outside", setArg(".offset", 13)},
		{"lies outside the 16 bytes", setArg(".offset", math.MaxUint32)},
		{"has 2 bytes instead of 4", setArg(".size", 2)},
		{"has no kind", setArg(".value_kind", "")},
		{"the metadata at byte", note(msgp.AppendArrayHeader(key("amdhsa.kernels"), math.MaxUint32))},
		{"the metadata at byte", note(msgp.AppendMapHeader(key("other"), math.MaxUint32))},
		{"nest deeper", note(append(key("other"), bytes.Repeat([]byte{0x91}, 1<<20)...))},
	} {
		t.Run(test.cause, func(t *testing.T) {
			d := newDraft(1)
			test.damage(d)
			wantInvalid(t, d.encode(), test.cause)
		})
	}
}

func TestInvalidContainers(t *testing.T) {
	plain := bundleFor("gfx90a")
	size, stream := uint64(len(plain)), squeeze(methodZstd, plain)
	// The second entry claims the bytes of the first.
	overlapping := bundleOf(labelled{"a", make([]byte, 1000)}, labelled{"b", nil})
	copy(overlapping[32+25:], overlapping[32:48])
	for _, test := range []struct {
		cause string
		data  []byte
	}{
		{"empty", nil},
		{`starts with "#!/bin/s"`, []byte("#!/bin/sh")},
		{"no .hip_fatbin section", hostWith(".hip_fatbin2", plain)},
		{"no bundle at offset 0x0", hostWith(".hip_fatbin", []byte("other"))},
		{"no bundle at offset", hostWith(".hip_fatbin", slices.Concat(plain, []byte("other")))},
		{"no bundle holds code", bundleFor()},
		{"entries overlap", overlapping},
		{"ID has 257 bytes", bundleOf(labelled{id: strings.Repeat("x", 257)})},
		{"limit of 65536 entries", le.AppendUint64([]byte(bundleMagic), math.MaxUint64)},
		{"limit of 65536 entries", bytes.Repeat(bundleOf(), maxEntries+1)},
		{"holds code for gfx1100", bundleOf(labelled{hipPrefix + "gfx90a", objectFor("gfx1100")})},
		{"holds code for gfx90a:xnack+", bundleOf(labelled{hipPrefix + "gfx90a", objectFor("gfx90a:xnack+")})},
		{"LLVM bitcode", bundleOf(labelled{hipPrefix + "gfx90a", []byte("BC\xc0\xde")})},
		{"not for an AMD GPU", bundleOf(labelled{hipPrefix + "gfx90a", hostWith(".hip_fatbin", plain)})},
		{"version 4", wrap(4, methodZstd, stream, size)},
		{"method 2", wrap(3, 2, stream, size)},
		{"not the one in its header", wrap(3, methodZstd, stream, size+1)},
		{"not the one in its header", wrap(3, methodZlib, squeeze(methodZlib, plain), size+1)},
		{"something other than a bundle", everyForm(wrap(3, methodZstd, stream, size))["zstd v3"]},
	} {
		t.Run(test.cause, func(t *testing.T) { wantInvalid(t, test.data, test.cause) })
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	files := everyForm(bundleFor("gfx90a"))
	files["host"] = hostWith(".hip_fatbin", files["plain"])
	files["clang's bundle"] = kernelcase.Precompiled(kernelcase.Get(t, "globals_reloc"))
	const gfx90a = 1
	files["clang's object"] = must(Parse(files["clang's bundle"])).bundles[0][gfx90a].data
	for name, data := range files {
		if err := load(data); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for size := range data {
			if err := load(data[:size:size]); !errors.Is(err, ErrInvalid) {
				t.Fatalf("%s cut to %d of %d bytes: got %v, want ErrInvalid", name, size, len(data), err)
			}
		}
	}
}

func TestBombsAreRefusedInLittleMemory(t *testing.T) {
	// A zstd frame that does not state its size: blocks of 128 KiB of zeros, 4 bytes each.
	zeros := func(size int) []byte {
		frame := append([]byte{0x28, 0xb5, 0x2f, 0xfd, 0, 0x38}, bytes.Repeat([]byte{2, 0, 0x10, 0}, size>>17)...)
		frame[len(frame)-4] |= 1 // the last block
		return frame
	}
	const big = 16 << 20
	deflated := squeeze(methodZlib, make([]byte, big))
	for _, test := range []struct {
		cause string
		data  []byte
	}{
		{"past the limit", wrap(3, methodZstd, zeros(3<<30), 3<<30)},
		{"past the limit", wrap(1, methodZstd, zeros(3<<30), 3<<30)},
		{"past the limit", bytes.Repeat(wrap(2, methodZstd, zeros(1<<30), 1<<30), 3)},
		{"expanding a bundle", wrap(3, methodZstd, append(zeros(1 << 17)[:6], bytes.Repeat([]byte{0xff}, 70_000)...), 2<<30-1)},
		{"not the one in its header", wrap(3, methodZlib, append(squeeze(methodZlib, nil), make([]byte, 30_000)...), big)},
		{"cannot expand to", wrap(3, methodZstd, zeros(big), 1<<30)},
		{"cannot expand to", wrap(2, methodZlib, deflated, 1<<30)},
		{"not the one in its header", wrap(3, methodZstd, zeros(3<<30), 1000)},
		{"not the one in its header", wrap(3, methodZstd, squeeze(methodZstd, make([]byte, big)), 1000)},
		{"not the one in its header", wrap(1, methodZlib, deflated, 1000)},
		{"not the one in its header", wrap(2, methodZlib, deflated, 1000)},
	} {
		t.Run(test.cause, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			wantInvalid(t, test.data, test.cause)
			runtime.ReadMemStats(&after)
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > big/4 {
				t.Errorf("refusing %d bytes allocated %d", len(test.data), allocated)
			}
		})
	}
}

// FuzzParse checks that input is either refused with ErrInvalid, or keeps the
// promises that a runtime relies on without checking again.
func FuzzParse(f *testing.F) {
	for _, data := range everyForm(bundleFor("gfx90a:xnack-", "gfx11-generic")) {
		f.Add(data)
	}
	f.Add(hostWith(".hip_fatbin", slices.Concat(bundleFor("gfx90a"), bundleFor("gfx1030"))))
	f.Add(newDraft(2).encode())
	f.Add(must(Parse(kernelcase.Precompiled(kernelcase.Get(f, "globals_reloc")))).bundles[0][0].data)
	f.Fuzz(func(t *testing.T, data []byte) {
		refused := func(err error) bool {
			if _, noMatch := errors.AsType[*NoMatchError](err); err != nil && !noMatch && !errors.Is(err, ErrInvalid) {
				t.Fatalf("%v does not wrap ErrInvalid", err)
			}
			if err != nil && strings.ContainsFunc(err.Error(), func(r rune) bool { return r < ' ' }) {
				t.Fatalf("%q holds a control character", err)
			}
			return err != nil
		}
		file, err := Parse(data)
		if refused(err) {
			return
		}
		_, err = file.Select(mi200)
		refused(err)
		objects, err := file.Objects()
		refused(err)
		for _, o := range objects {
			checkPromises(t, o)
			if o.Size() < 4<<20 {
				_, err := o.Image(1 << 32)
				refused(err)
			}
		}
	})
}

func checkPromises(t *testing.T, o *Object) {
	for _, g := range o.Globals {
		if g.Offset > o.Size() || g.Size > o.Size()-g.Offset {
			t.Errorf("%+v lies outside an image of %d bytes", g, o.Size())
		}
	}
	for _, k := range o.Kernels {
		if k.Descriptor > o.Size() || k.Descriptor+descriptorSize > o.Size() || k.ArgSize > MaxArgSize {
			t.Errorf("%+v does not fit an image of %d bytes", k, o.Size())
		}
		for _, arg := range slices.Concat(k.Args, k.Hidden) {
			if uint64(arg.Offset)+uint64(arg.Size) > uint64(k.ArgSize) {
				t.Errorf("%+v lies outside %d bytes", arg, k.ArgSize)
			}
		}
	}
}
