package sourcemap_test

import (
	"os"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/hsa/codeobj"
	"github.com/rocgo/rocgo/internal/sourcemap"
)

func TestName(t *testing.T) {
	for symbol, want := range map[string]string{"saxpy": "saxpy", "_Z7overrunIfEvPT_i": "overrun<float>", "_ZN2nn4reluEPf": "nn::relu", "_Z": "_Z"} {
		if got := sourcemap.Name(symbol); got != want {
			t.Errorf("%s is %q, want %q", symbol, got, want)
		}
	}
}

func FuzzAt(f *testing.F) {
	bundle, err := os.ReadFile("../../test/checks/testdata/sound.co")
	if err != nil {
		f.Fatal(err)
	}
	file, err := codeobj.Parse(bundle)
	if err != nil {
		f.Fatal(err)
	}
	objects, err := file.Select(codeobj.DeviceTarget("gfx1100", false, false))
	if err != nil {
		f.Fatal(err)
	}
	debug, entry := objects[0].DebugFile(), objects[0].Kernels[0].Entry
	if got := sourcemap.New(debug).At(entry); got != "sound.hip:4" {
		f.Errorf("the first kernel begins at %q", got)
	}
	f.Add(debug, entry)
	f.Add(debug[:len(debug)/2], entry)
	f.Fuzz(func(t *testing.T, file []byte, offset uint64) {
		if source := sourcemap.New(file).At(offset); strings.ContainsAny(source, "\n\x1b") {
			t.Errorf("%q is not safe to print", source)
		}
	})
}
