package clib

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/test/internal/cprogram"
)

// A row is a line of C, to be run in a process of its own.
type row struct {
	name, calls string
	uri         string
	variables   []string
	// free has the expressions whose values are an accident of the implementation. A
	// star stands for the result too: AMD's library then uses freed memory, and is not run.
	free cell
	// deviation is our output, if it is not AMD's.
	deviation cell
}

// A cell that starts with "6: " or "7: " is for that version alone.
type cell string

func (c cell) in(major int) string {
	version, text, _ := strings.Cut(string(c), ": ")
	switch only, err := strconv.Atoi(version); {
	case err != nil:
		return strings.TrimPrefix(string(c), "-")
	case only == major:
		return text
	}
	return ""
}

func readRows(t *testing.T) (rows []row) {
	t.Helper()
	for _, table := range []string{"behaviour", "more"} {
		for i, line := range strings.Split(strings.TrimSpace(read(t, "testdata/"+table+".tsv")), "\n")[1:] {
			cells := strings.Split(line, "\t")
			if len(cells) != 5 {
				t.Fatalf("line %d of %s.tsv has %d cells", i+2, table, len(cells))
			}
			r := row{name: fmt.Sprintf("%s/%d-%s", table, i+2, cells[0]), calls: cells[2], free: cell(cells[3]), deviation: cell(cells[4])}
			target, options := "gfx90a", ""
			for _, word := range strings.Fields(strings.TrimPrefix(cells[1], "-")) {
				switch name, value, _ := strings.Cut(word, "="); {
				case name == "target":
					target = value
				case name == strings.ToLower(name):
					options += "&" + word
				default:
					r.variables = append(r.variables, word)
				}
			}
			r.uri = "sim://" + target + "?lag=0" + options
			rows = append(rows, r)
		}
	}
	return rows
}

// writeKernels puts the code objects that C programs load beside them.
func writeKernels(t *testing.T) {
	t.Helper()
	gpucc.Require(t)
	source := gpucc.Source{Name: "kernels.hip", Text: []byte(read(t, "testdata/kernels.hip"))}
	for name, target := range map[string]string{"own": "gfx90a", "foreign": "gfx1030"} {
		flags := []string{"-mcode-object-version=5", "-fno-offload-uniform-block"}
		object, err1 := gpucc.Object(t.Context(), source, target, flags...)
		bundle, err2 := gpucc.Bundle(t.Context(), source, []string{target}, gpucc.Plain, flags...)
		if err1 != nil || err2 != nil {
			t.Fatal(err1, err2)
		}
		write(t, filepath.Join(cprogram.Dir(), name+".co"), object)
		write(t, filepath.Join(cprogram.Dir(), name+".bundle"), bundle)
	}
}

// writeRows makes what testdata/rows.c includes.
func writeRows(t *testing.T, rows []row) {
	t.Helper()
	var text []byte
	for _, match := range regexp.MustCompile(`(?m)^int (hip\w+)\(`).FindAllStringSubmatch(read(t, "testdata/hip.h"), -1) {
		text = fmt.Appendf(text, "#define %s(...) traced(%[1]q, %[1]s(__VA_ARGS__))\n", match[1])
	}
	for i, r := range rows {
		text = fmt.Appendf(text, "case %d: { %s; } break;\n", i, r.calls)
	}
	write(t, filepath.Join(cprogram.Dir(), "rows.inc"), text)
}

// summary puts a run on one line, with only the values that count.
func (r row) summary(run cprogram.Result, major int) string {
	var lines []string
	for line := range strings.Lines(run.Stdout) {
		if !slices.ContainsFunc(strings.Split(r.free.in(major), "; "), func(free string) bool { return strings.HasPrefix(line, free+"=") }) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	if run.Status != 0 {
		lines = append(lines, "exit status "+strconv.Itoa(run.Status))
	}
	return strings.Join(lines, "; ")
}

// without returns the parts of a summary that another lacks.
func without(summary, other string) string {
	others := strings.Split(other, "; ")
	return strings.Join(slices.DeleteFunc(strings.Split(summary, "; "), func(part string) bool { return slices.Contains(others, part) }), "; ")
}

func TestLongRowsAgreeWithAMD(t *testing.T) {
	rows := readRows(t)
	writeKernels(t)
	writeRows(t, rows)
	eachVersion(t, func(t *testing.T, major int) { compareRows(t, rows, major) })
}

func compareRows(t *testing.T, rows []row, major int) {
	amd, program, ours, preload := amdRuntimeOf(t, major), compile(t, "rows", major), ourDir(t), cprogram.Library(t, "libkfdsim")
	for i, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			variables, command := append([]string{"ROCGO_DRIVER=" + r.uri}, r.variables...), []string{program, strconv.Itoa(i), cprogram.Dir()}
			ourRun := run(t, append(variables, "LD_LIBRARY_PATH="+ours), command...)
			var amdRun cprogram.Result
			if r.free.in(major) != "*" {
				amdRun = run(t, slices.Concat(variables, amd.variables, []string{"LD_PRELOAD=" + preload}), slices.Concat(amd.loader, command)...)
			}
			got, want, deviation := r.summary(ourRun, major), r.summary(amdRun, major), r.deviation.in(major)
			switch {
			case ourRun.Status != 0 || got == "":
				t.Errorf("%s\nours did not end well: %s\n%s", r.calls, got, ourRun.Stderr)
			case r.free.in(major) == "*" && deviation == "":
			case deviation == "" && got != want:
				t.Errorf("%s\nours alone:  %s\nAMD's alone: %s\n%s", r.calls, without(got, want), without(want, got), amdRun.Stderr)
			case deviation != "" && (got != deviation || got == want):
				t.Errorf("%s\nours:     %s\nexpected: %s\nAMD's, which should differ: %s", r.calls, got, deviation, want)
			}
		})
	}
}

func TestManualListsTheDeviations(t *testing.T) {
	var want, got []string
	for _, r := range readRows(t) {
		if r.deviation != "-" {
			want = append(want, r.calls)
		}
	}
	for _, match := range regexp.MustCompile("(?m)^\\| \\d+ \\| `(.*?)` \\|").FindAllStringSubmatch(manual(t), -1) {
		got = append(got, strings.ReplaceAll(match[1], `\|`, "|"))
	}
	if !slices.EqualFunc(want, got, strings.HasPrefix) {
		t.Errorf("the manual lists\n%s\nand the tables have\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
