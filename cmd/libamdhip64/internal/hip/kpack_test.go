package hip

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/tinylib/msgp/msgp"

	"github.com/rocgo/rocgo/hipapi"
)

func TestPackedBinaryFindsItsArchive(t *testing.T) {
	type object = map[string]any
	th, dir := newThread(t), t.TempDir()
	code, err1 := os.ReadFile(kernelsFile)
	archive, err2 := msgp.AppendIntf(append(binary.LittleEndian.AppendUint64([]byte("KPAK\x01\x00\x00\x00"), uint64(16+len(code))), code...), object{
		"blobs": []any{object{"offset": 16, "size": len(code)}},
		"toc":   object{"a.so#3": object{"gfx11-generic": object{"ordinal": 0, "original_size": len(code)}}},
	})
	note, err3 := msgp.AppendIntf(nil, object{"kernel_name": "a.so", "kpack_search_paths": []any{filepath.Join(dir, "@GFXARCH@.kpack")}})
	must(t, err1, err2, err3, os.WriteFile(filepath.Join(dir, "gfx11-generic.kpack"), archive, 0o666))

	const stub, wrapperSize = 0x7770, 24
	find := func(unit uint64) error {
		w, h := pinned(t, th, wrapperSize+len(note)), newHandle()
		copy((w + wrapperSize).bytes(len(note)), note)
		*at[wrapper](w) = wrapper{image: w + wrapperSize, unit: unit}
		th.rocgoRegisterFatBinary(h, w, 1)
		defer func() { must(t, th.rocgoUnregisterFatBinary(h)) }()
		must(t, th.hipRegisterFunction(h, stub, text("store"), text("store")))
		return th.hipGetFuncBySymbol(new(handle), stub)
	}
	must(t, find(3))
	fails(t, "another unit", find(4), hipapi.ErrNoBinaryForGPU)
}
