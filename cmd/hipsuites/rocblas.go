package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

func runRocBLAS(ctx context.Context, r *runner) error {
	const name = "rocblas-sample.data"
	if _, err := os.Stat(filepath.Join(r.work, name)); err != nil {
		all, err := os.Open(filepath.Join(r.root, "usr/share/librocblas5-tests/data/rocblas_gtest.data"))
		if err != nil {
			return err
		}
		defer all.Close()
		sample, err := sampleRocBLAS(all, 3*r.scale)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(r.work, name), sample, 0o666); err != nil {
			return err
		}
	}
	// The cases of logging run a shell's tools on their logs, and no kernel of their own.
	r.count(ctx, parseGoogleTest, "GTEST_LISTENER=PASS_LINE_IN_LOG", rocmTests+"librocblas5-tests/rocblas-test", "--data", name, "--gtest_filter=*:-*logging*")
	return nil
}

// rocBLAS keeps its million cases as records of one size. The first is a pattern between two
// marks, and the others begin with three texts: the function, the case's name and its category.
const (
	openingMark, closingMark = "rocBLAS\x00", "ROCblas\x00"
	textBytes                = 64

	// unusedSize is what M, N and K are unless a case sets them.
	unusedSize                = 128
	smallestSize, largestSize = 4, 130
)

var errDataLayout = errors.New("rocblas_gtest.data does not have the layout of rocBLAS 5")

// sampleRocBLAS returns a data file with some small, quick cases of each function.
func sampleRocBLAS(data io.Reader, each int) ([]byte, error) {
	in := bufio.NewReaderSize(data, 1<<16)
	start, _ := in.Peek(in.Size()) // A short file is refused below.
	pattern, records, found := bytes.Cut(start, []byte(closingMark))
	size := len(pattern) - len(openingMark)
	if !found || size <= 3*textBytes || len(records) < size {
		return nil, errDataLayout
	}
	le := binary.LittleEndian
	sizesAt := bytes.Index(records[:size], le.AppendUint64(le.AppendUint64(nil, unusedSize), unusedSize))
	if sizesAt < 0 || sizesAt+3*8 > size {
		return nil, errDataLayout
	}
	sample := slices.Concat(pattern, []byte(closingMark))
	_, _ = in.Discard(len(sample)) // They have been read.

	cases, record := map[string][][]byte{}, make([]byte, size)
	text := func(i int) []byte { return bytes.TrimRight(record[i*textBytes:][:textBytes], "\x00") }
	for {
		if _, err := io.ReadFull(in, record); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, errors.Join(errDataLayout, err)
		}
		m, n, k := le.Uint64(record[sizesAt:]), le.Uint64(record[sizesAt+8:]), le.Uint64(record[sizesAt+16:])
		if string(text(2)) == "quick" && min(m, n, k) >= smallestSize && max(m, n, k) <= largestSize && !bytes.Contains(text(0), []byte("bad_arg")) {
			cases[string(text(0))] = append(cases[string(text(0))], slices.Clone(record))
		}
	}
	for _, function := range slices.Sorted(maps.Keys(cases)) {
		sample = append(sample, bytes.Join(evenly(cases[function], each), nil)...)
	}
	return sample, nil
}
