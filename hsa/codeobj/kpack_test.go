package codeobj

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/tinylib/msgp/msgp"
)

type kpackMap = map[string]any

var kpackCode = bytes.Repeat([]byte("code"), 100)

func kpackOf(compressed bool) []byte {
	index := kpackMap{
		"compression_scheme": "none", "blobs": []any{kpackMap{"offset": kpackHeaderSize, "size": len(kpackCode)}},
		"toc": kpackMap{"lib/a.so#2": kpackMap{"gfx90a": kpackMap{"ordinal": 0, "original_size": len(kpackCode)}}},
	}
	body := kpackCode
	if compressed {
		frame := must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))).EncodeAll(kpackCode, nil)
		body = append(le.AppendUint32(le.AppendUint32(nil, 1), uint32(len(frame))), frame...)
		index["compression_scheme"], index["zstd_offset"] = "zstd-per-kernel", kpackHeaderSize
	}
	return must(msgp.AppendIntf(append(le.AppendUint64([]byte(kpackMagic), uint64(kpackHeaderSize+len(body))), body...), index))
}

func objectIn(archive []byte, unit uint64) ([]byte, error) {
	k, err := ReadKpack(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, err
	}
	return k.Object(bytes.NewReader(archive), "lib/a.so", unit, "gfx90a")
}

func TestKpack(t *testing.T) {
	for _, archive := range [][]byte{kpackOf(false), kpackOf(true)} {
		if code, err := objectIn(archive, 2); err != nil || !bytes.Equal(code, kpackCode) {
			t.Errorf("the unit has %q, %v", code, err)
		}
		if code, err := objectIn(archive, 1); err != nil || code != nil {
			t.Errorf("another unit has %q, %v", code, err)
		}
		for size := range archive {
			if _, err := objectIn(archive[:size], 2); !errors.Is(err, ErrInvalid) {
				t.Fatalf("the first %d bytes give %v", size, err)
			}
		}
	}
}

func kpackNote() []byte {
	return must(msgp.AppendIntf(nil, kpackMap{"kernel_name": "lib/a.so", "kpack_search_paths": []any{"../.kpack/a_@GFXARCH@.kpack"}}))
}

func TestKpackNote(t *testing.T) {
	note, err := ParseKpackNote(append(kpackNote(), 0xc1))
	if err != nil || note.Name != "lib/a.so" || KpackPath(note.Paths[0], "gfx90a") != "../.kpack/a_gfx90a.kpack" {
		t.Errorf("the note is %+v, %v", note, err)
	}
	if got := KpackTargets("gfx1100"); !slices.Equal(got, []string{"gfx1100", "gfx11-generic"}) {
		t.Errorf("gfx1100 runs %q", got)
	}
}

func FuzzKpack(f *testing.F) {
	f.Add(kpackOf(false))
	f.Add(kpackOf(true))
	f.Add(kpackNote())
	f.Fuzz(func(t *testing.T, data []byte) {
		_, noteErr := ParseKpackNote(data)
		_, archiveErr := objectIn(data, 2)
		for _, err := range []error{noteErr, archiveErr} {
			if err != nil && !errors.Is(err, ErrInvalid) {
				t.Error(err)
			}
		}
	})
}
