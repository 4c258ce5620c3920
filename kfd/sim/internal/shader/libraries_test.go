package shader

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/rocgo/rocgo/hsa/codeobj"
	"github.com/rocgo/rocgo/internal/debian"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader/isa"
)

// instructionWords returns the executable segment of an object.
func instructionWords(t *testing.T, object *codeobj.Object) (words []uint32) {
	const sectionsAt, sectionCountAt = 40, 60
	image, err := object.Image(0)
	if err != nil {
		t.Fatal(err)
	}
	clear(image[sectionsAt:][:8]) // An image has no section headers.
	clear(image[sectionCountAt:][:4])
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		t.Fatal(err)
	}
	for _, segment := range file.Progs {
		for at := uint64(0); segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_X != 0 && at < segment.Filesz; at += 4 {
			words = append(words, binary.LittleEndian.Uint32(image[segment.Vaddr+at:]))
		}
	}
	return words
}

// A census tries to bind each kind of instruction once.
type census struct {
	simd  *simd
	seen  map[instructionKind]bool
	sizes map[[2]uint32]int // of the instructions that begin with these words
	count int
}

type instructionKind struct {
	name, second string
	format       isa.Format
	otherSpace   bool
}

func (c *census) take(t *testing.T, path string, words []uint32) {
	var size int
	for ; len(words) > 1; words = words[min(size, len(words)):] {
		c.count++
		start := [2]uint32(words)
		if size = c.sizes[start]; size != 0 {
			continue
		}
		in, err := c.simd.target.processor.Decode(words)
		kind := instructionKind{name: in.Name, format: in.Format, otherSpace: in.Memory.OtherSpace}
		if in.Dual != nil {
			kind.second = in.Dual.Name
		}
		// Zeros pad the code of some generations that have no such instruction.
		if size = max(in.Size/4, 1); words[0] != 0 && !c.seen[kind] {
			c.seen[kind] = true
			if err != nil || !c.simd.implements(&in) {
				t.Errorf("%s has %q, encoded as %x, which is not implemented (%v)", filepath.Base(path), in.Name, start, err)
			}
		}
		if c.sizes[start] = size; len(c.sizes) > 1<<16 {
			clear(c.sizes)
		}
	}
}

func TestLongLibrariesHaveNoMissingInstruction(t *testing.T) {
	testenv.Long(t)
	if !testenv.Exhaustive() {
		t.Skip("this takes gigabytes of packages, and runs with ROCGO_TEST_LONG=all")
	}
	const libraries = "usr/lib/x86_64-linux-gnu/"
	cache, err := debian.UserCache(os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	var paths []string
	for pattern, root := range map[string]debian.Root{
		libraries + "ggml/*/libggml-hip.so":            debian.Llama,
		libraries + "librocblas.so.?":                  debian.RocBLAS,
		libraries + "rocblas/*/library/*co":            debian.RocBLAS,
		"usr/libexec/rocm/librocwmma-tests/*-validate": debian.Libraries,
	} {
		dir, err := cache.Root(t.Context(), root)
		found, _ := filepath.Glob(filepath.Join(dir, pattern))
		if err != nil || len(found) == 0 {
			t.Fatalf("no %s: %v", pattern, err)
		}
		paths = append(paths, found...)
	}
	censuses := map[string]*census{}
	for i := range targets {
		censuses[targets[i].Name()] = &census{simd: newSIMD(&targets[i]), seen: map[instructionKind]bool{}, sizes: map[[2]uint32]int{}}
	}
	for _, path := range paths {
		for _, bundle := range bundlesIn(t, path) {
			for _, object := range objectsIn(t, path, bundle) {
				if c := censuses[object.Target.Processor]; c != nil {
					c.take(t, path, instructionWords(t, object))
				}
			}
		}
	}
	delete(censuses, "gfx950") // for which Debian builds none of them
	for name, c := range censuses {
		t.Logf("%s: %d instructions, of %d kinds", name, c.count, len(c.seen))
		if c.count == 0 {
			t.Errorf("there is no code for %s", name)
		}
	}
}

// bundlesIn cuts the code of a host's file where a page begins with a bundle, since all of
// it together can be past the parser's limit.
func bundlesIn(t *testing.T, path string) (bundles [][]byte) {
	const page = 4096
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil || file.Section(".hip_fatbin") == nil {
		return [][]byte{data}
	}
	section := file.Section(".hip_fatbin")
	data = data[section.Offset:][:section.Size]
	for at := (len(data) - 1) &^ (page - 1); at >= 0; at -= page {
		if bytes.HasPrefix(data[at:], []byte("CCOB")) || bytes.HasPrefix(data[at:], []byte("__CLANG_OFFLOAD_BUNDLE__")) {
			bundles, data = append(bundles, data[at:]), data[:at]
		}
	}
	return bundles
}

func objectsIn(t *testing.T, path string, bundle []byte) []*codeobj.Object {
	file, err := codeobj.Parse(bundle)
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	objects, err := file.Objects()
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return objects
}
