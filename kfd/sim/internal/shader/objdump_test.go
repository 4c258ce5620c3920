package shader

import (
	"bytes"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/testenv"
)

// checkAgainstObjdump requires that each instruction of a code object has the
// name and length that llvm-objdump gives it, and is implemented. It returns
// how many there were.
func checkAgainstObjdump(t *testing.T, target *Target, object []byte) (count int) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "object")
	if err := os.WriteFile(path, object, 0o600); err != nil {
		t.Fatal(err)
	}
	listing, err := exec.Command(testenv.Tool(t, "llvm-objdump-22", "llvm-22"), "-d", "--mcpu="+target.Name(), path).Output()
	if err != nil {
		t.Fatal(err)
	}
	suffixes := strings.NewReplacer("_e32", "", "_e64", "", "_sdwa", "", "_dpp", "")
	mnemonic := func(text string) string { return suffixes.Replace(strings.Fields(text)[0]) }
	reported := map[string]bool{}
	for line := range strings.Lines(string(listing)) {
		// "	v_mov_b32_e32 v0, 0    // 000000001000: 7E000280 <label>"
		text, comment, found := strings.Cut(line, "// ")
		if !found {
			continue
		}
		var words []uint32
		for _, field := range strings.Fields(comment)[1:] {
			if word, err := strconv.ParseUint(field, 16, 32); err == nil {
				words = append(words, uint32(word))
			}
		}
		want := mnemonic(text)
		if _, second, dual := strings.Cut(text, "::"); dual {
			want += " " + mnemonic(second)
		}
		in, err := target.processor.Decode(append(words, 0, 0))
		got := in.Name
		if in.Dual != nil {
			got += " " + in.Dual.Name
		}
		count++
		switch {
		case reported[want]:
			continue
		case err != nil || got != want || in.Size != 4*len(words):
			t.Errorf("%s: decoded as %q of %d bytes, error %v", strings.TrimSpace(line), got, in.Size, err)
		case !newSIMD(target).implements(&in):
			t.Errorf("%s: not implemented", strings.TrimSpace(line))
		default:
			continue
		}
		reported[want] = true
	}
	if count == 0 {
		t.Error("llvm-objdump lists no instructions")
	}
	return count
}

// bundledObjects returns the code objects for a processor in the plain offload
// bundles of a host library.
func bundledObjects(library []byte, processor string) (objects [][]byte) {
	magic, le := []byte("__CLANG_OFFLOAD_BUNDLE__"), binary.LittleEndian
	for start := bytes.Index(library, magic); start >= 0; start = bytes.Index(library, magic) {
		bundle := library[start:]
		library = bundle[len(magic):]
		entry := library[8:]
		for range le.Uint64(library) {
			offset, size, id := le.Uint64(entry), le.Uint64(entry[8:]), entry[24:][:le.Uint64(entry[16:])]
			if bytes.Contains(id, []byte("--"+processor)) {
				objects = append(objects, bundle[offset:][:size])
			}
			entry = entry[24+len(id):]
		}
	}
	return objects
}

func TestLongRocRAND(t *testing.T) {
	testenv.Long(t)
	paths, _ := filepath.Glob("/usr/lib/*/librocrand.so.1")
	if len(paths) == 0 {
		testenv.Missing(t, "librocrand.so.1", "apt-get install librocrand1")
	}
	library, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"gfx90a", "gfx1030"} {
		t.Run(name, func(t *testing.T) {
			target, err := TargetByName(name)
			if err != nil {
				t.Fatal(err)
			}
			count := 0
			for _, object := range bundledObjects(library, name) {
				if bytes.Contains(object, []byte(".kd\x00")) { // some have no kernels
					count += checkAgainstObjdump(t, target, object)
				}
			}
			if t.Logf("%d instructions", count); count == 0 {
				t.Error("the library has no code for the target")
			}
		})
	}
}
