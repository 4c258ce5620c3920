package hostcall

import (
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"
)

var testFormats = ParseFormats([]string{"0:0:1f,%d, or so\n", "1:1:4:OpenCL's"})

func record(flags uint32, words ...uint64) []byte {
	b := binary.LittleEndian.AppendUint32(nil, uint32(controlSize+wordSize*len(words))<<controlSizeShift|flags)
	for _, word := range words {
		b = binary.LittleEndian.AppendUint64(b, word)
	}
	return b
}

func TestPrintRecords(t *testing.T) {
	var stdout, stderr strings.Builder
	var o Output
	o.Set(&stdout, &stderr)
	o.PrintRecords(testFormats, slices.Concat(record(controlHashed, 0x1f, 7), record(controlHashed, 0x20), record(0, 'x'), record(0, 'y')[:8]))
	if stdout.String() != "7, or so\nx" || !strings.Contains(stderr.String(), "hash 0x20") || !strings.Contains(stderr.String(), "overwritten") {
		t.Errorf("it prints %q and %q", &stdout, &stderr)
	}
}

func FuzzPrintRecords(f *testing.F) {
	f.Add("0:0:1f,%d %s", record(controlHashed, 0x1f, 7, 'x'))
	f.Fuzz(func(_ *testing.T, entry string, records []byte) {
		var o Output
		o.Set(io.Discard, io.Discard)
		o.PrintRecords(ParseFormats([]string{entry}), records)
	})
}
