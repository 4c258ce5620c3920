package hostcall

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// With -mprintf-kind=buffered a kernel calls nobody, and leaves a record for each printf. That has a
// control word, then the format or its hash, and then arguments as a message has them
// (AMDGPUEmitPrintf.cpp in LLVM).
const (
	controlSize      = 4
	controlHashed    = 2
	controlSizeShift = 2
)

// Formats has the constant formats of one code object, by their hashes.
type Formats map[uint64]string

// ParseFormats reads the entries of amdhsa.printf, which HIP writes as "0:0:HASH,FORMAT". It
// leaves out those of OpenCL.
func ParseFormats(entries []string) Formats {
	formats := make(Formats, len(entries))
	for _, entry := range entries {
		entry, isHIP := strings.CutPrefix(entry, "0:0:")
		digits, text, _ := strings.Cut(entry, ",")
		if hash, err := strconv.ParseUint(digits, 16, 64); isHIP && err == nil {
			formats[hash] = text
		}
	}
	return formats
}

var errForeignRecord = errors.New("its buffer has been overwritten, or it is OpenCL's")

// PrintRecords prints what a kernel has left in its buffer.
func (o *Output) PrintRecords(formats Formats, records []byte) {
	for len(records) >= controlSize {
		control := binary.LittleEndian.Uint32(records)
		size := int(control >> controlSizeShift)
		if size < controlSize+wordSize || size > len(records) {
			o.reportDropped(errForeignRecord)
			return
		}
		if text, err := formats.expand(control, records[controlSize:size]); err != nil {
			o.reportDropped(err)
		} else {
			_ = o.write(uint64(control&toStderr), text) // the kernel has ended, and cannot be told
		}
		records = records[size:]
	}
}

func (f Formats) expand(control uint32, args arguments) ([]byte, error) {
	if control&controlHashed == 0 {
		return format(args)
	}
	hash, _ := args.word()
	text, known := f[hash]
	if !known {
		return nil, fmt.Errorf("its code object has no format with the hash %#x", hash)
	}
	return format(slices.Concat([]byte(text), make([]byte, wordSize-len(text)%wordSize), args))
}
