package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
)

const googleOutput = `[==========] Running 6 tests.
[ RUN      ] A.Passes
[       OK ] A.Passes (1 ms)
[ RUN      ] A.Fails
a.cpp:1: Failure
[  FAILED  ] A.Fails (1 ms)
[ RUN      ] A.Skips
[  SKIPPED ] A.Skips (0 ms)
[ RUN      ] A.SkipsInSecret
64, 1, 16, n/a, SKIPPED
[       OK ] A.SkipsInSecret (0 ms)
[ RUN      ] A.RunsNothing
Total executed cases: 0
[       OK ] A.RunsNothing (0 ms)
[ RUN      ] A.Crashes
`

func TestOnlyACaseThatRanHasPassed(t *testing.T) {
	if got := parseGoogleTest(googleOutput); got.passed != 1 || got.skipped != 3 || !slices.Equal(got.failures, []string{"A.Fails", "A.Crashes did not end"}) {
		t.Errorf("got %v: %q", got, got.failures)
	}
}

func TestListedCases(t *testing.T) {
	got := listedCases("A banner\n  of two lines\nGemm/_16x16.\n  Run/0  # GetParam() = 1\n  Run/1\n\nB.  # TypeParam = int\n  C\n")
	if want := []string{"Gemm/_16x16.Run/0", "Gemm/_16x16.Run/1", "B.C"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

const ggmlOutput = `"backend_name","op_name","op_params","test_mode","supported","error_message","backend_reg_name"
"ROCm0","ABS","ne=[2,3]","test","1","",""
[ADD] ERR = 1 > 0 "ROCm0","ADD","ne=[4]","test","1","test failed",""
"ROCm0","ADD","ne=[4]","test","1","",""
"ROCm0","ADD","ne=[900]","test","0","not supported",""
`

func TestGGMLVerdicts(t *testing.T) {
	got := judgeGGML([]string{"ABS(ne=[2,3])", "ADD(ne=[4])", "ADD(ne=[900])", "SUB(ne=[1])"}, parseGGML(ggmlOutput))
	if got.passed != 1 || got.skipped != 2 || !slices.Equal(got.failures, []string{"ADD(ne=[4]): test failed"}) {
		t.Errorf("got %v: %q", got, got.failures)
	}
}

func rocBLASRecord(function, category string, m uint64) []byte {
	record := make([]byte, 4*textBytes)
	copy(record, function)
	copy(record[2*textBytes:], category)
	for i, size := range []uint64{m, unusedSize, unusedSize} {
		binary.LittleEndian.PutUint64(record[3*textBytes+8*i:], size)
	}
	return record
}

var rocBLASHeader = slices.Concat([]byte(openingMark), make([]byte, 4*textBytes), []byte(closingMark))

func TestRocBLASSampleHasSmallQuickCasesOfEachFunction(t *testing.T) {
	axpy, gemm := rocBLASRecord("axpy", "quick", 9), rocBLASRecord("gemm", "quick", 6)
	data := slices.Concat(rocBLASHeader, rocBLASRecord("gemm_bad_arg", "quick", unusedSize), rocBLASRecord("gemm", "quick", 5), gemm,
		rocBLASRecord("gemm", "quick", 7), rocBLASRecord("dot", "nightly", 9), rocBLASRecord("trsm", "quick", 1000), axpy)
	if got, err := sampleRocBLAS(bytes.NewReader(data), 1); err != nil || !bytes.Equal(got, slices.Concat(rocBLASHeader, axpy, gemm)) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := sampleRocBLAS(bytes.NewReader(data[:len(data)-1]), 1); !errors.Is(err, errDataLayout) {
		t.Errorf("a file that is cut short gives %v", err)
	}
}

func TestTableFailsWithAnyCase(t *testing.T) {
	var results table
	results.add("one", "gfx1100", tally{passed: 2, skipped: 1})
	if err := results.err(); err != nil {
		t.Error(err)
	}
	results.add("two", "gfx90a", tally{failures: []string{"x"}})
	var text strings.Builder
	results.write(&text)
	want := "| Passed / failed / skipped | gfx90a | gfx1100 |\n|---|--:|--:|\n| one | | 2 / 0 / 1 |\n| two | 0 / 1 / 0 | |\n"
	if text.String() != want || results.err() == nil {
		t.Errorf("got the error %v and\n%s", results.err(), &text)
	}
}

func FuzzParsers(f *testing.F) {
	f.Add(googleOutput)
	f.Add(ggmlOutput)
	f.Add(string(slices.Concat(rocBLASHeader, rocBLASRecord("gemm", "quick", unusedSize))))
	f.Fuzz(func(t *testing.T, text string) {
		if got := parseGoogleTest(text); got.passed+got.skipped+len(got.failures) != strings.Count(text, "[ RUN      ] ") {
			t.Errorf("some case is not counted: %v", got)
		}
		listedCases(text)
		sampleGGML(parseGGML(text), 1)
		if sample, _ := sampleRocBLAS(strings.NewReader(text), 1); len(sample) > len(text) {
			t.Error("the sample is larger than the file")
		}
	})
}
