package main

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const backendOps = "/usr/libexec/x86_64-linux-gnu/ggml/test-backend-ops"

// A ggmlCase is a row of what test-backend-ops prints as CSV.
type ggmlCase struct {
	operation, parameters string
	supported             bool
	message               string // why it failed
}

func (c ggmlCase) String() string { return c.operation + "(" + c.parameters + ")" }

// parseGGML passes over other text, some of which begins the line of a case that has failed.
func parseGGML(output string) (cases []ggmlCase) {
	for line := range strings.Lines(output) {
		_, line, _ = strings.Cut(line, `"ROCm0",`)
		if row, err := csv.NewReader(strings.NewReader(line)).Read(); err == nil && len(row) >= 5 {
			cases = append(cases, ggmlCase{row[0], row[1], row[3] == "1", row[4]})
		}
	}
	return cases
}

var wholeNumber = regexp.MustCompile(`[=\[,](\d+)\b`)

// bulk is a guess at the work of a case: the product of the sizes among its parameters.
func (c ggmlCase) bulk() float64 {
	product := 1.0
	for _, match := range wholeNumber.FindAllStringSubmatch(c.parameters, -1) {
		n, _ := strconv.ParseFloat(match[1], 64)
		product *= max(n, 1)
	}
	return product
}

// sampleGGML takes cases of every operation from the smaller two thirds, and more of those that a model spends its time in.
func sampleGGML(all []ggmlCase, scale int) (sample []ggmlCase) {
	byOperation := map[string][]ggmlCase{}
	for _, c := range all {
		if c.supported {
			byOperation[c.operation] = append(byOperation[c.operation], c)
		}
	}
	for _, operation := range slices.Sorted(maps.Keys(byOperation)) {
		cases := byOperation[operation]
		slices.SortStableFunc(cases, func(a, b ggmlCase) int { return cmp.Compare(a.bulk(), b.bulk()) })
		count := cmp.Or(map[string]int{"MUL_MAT": 60, "MUL_MAT_ID": 20, "FLASH_ATTN_EXT": 20}[operation], 2)
		sample = append(sample, evenly(cases[:(2*len(cases)+2)/3], count*scale)...)
	}
	return sample
}

func runGGML(ctx context.Context, r *runner) error {
	listing, err := r.output(ctx, backendOps, "support", "-b", "ROCm0", "--output", "csv")
	if err != nil {
		return fmt.Errorf("listing the cases: %w", err)
	}
	const perProcess = 300 // which keeps an argument short enough
	for cases := range slices.Chunk(sampleGGML(parseGGML(listing), r.scale), perProcess) {
		var names []string
		for _, c := range cases {
			names = append(names, c.String())
		}
		parse := func(output string) tally { return judgeGGML(names, parseGGML(output)) }
		r.count(ctx, parse, backendOps, "test", "-b", "ROCm0", "--output", "csv", "-o", strings.Join(names, ","))
	}
	return nil
}

// judgeGGML counts a case that was asked for and has no result as skipped.
func judgeGGML(names []string, results []ggmlCase) (t tally) {
	byName := map[string]ggmlCase{}
	for _, c := range results {
		if byName[c.String()].message == "" { // some are listed twice
			byName[c.String()] = c
		}
	}
	for _, name := range names {
		switch c := byName[name]; {
		case !c.supported:
			t.skipped++
		case c.message != "":
			t.fail(name + ": " + c.message)
		default:
			t.passed++
		}
	}
	return t
}
