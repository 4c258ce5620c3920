package main

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"
)

// googleTest returns a suite's run for a command that uses GoogleTest.
func googleTest(command ...string) func(context.Context, *runner) error {
	return func(ctx context.Context, r *runner) error {
		r.count(ctx, parseGoogleTest, command...)
		return nil
	}
}

var (
	verdict = regexp.MustCompile(`\[ +(OK|FAILED|SKIPPED) +\] `)
	// ranNothing is what a case says that passes by its program's count, and not by ours.
	ranNothing = regexp.MustCompile(`(?i)\bskipp|Total executed cases: 0\b`)
)

func parseGoogleTest(output string) (t tally) {
	for _, text := range strings.Split(output, "[ RUN      ] ")[1:] {
		name, text, _ := strings.Cut(text, "\n")
		switch at := verdict.FindStringSubmatchIndex(text); {
		case at == nil:
			t.fail(name + " did not end")
		case text[at[2]:at[3]] == "FAILED":
			t.fail(name)
		case text[at[2]:at[3]] == "SKIPPED" || ranNothing.MatchString(text[:at[0]]):
			t.skipped++
		default:
			t.passed++
		}
	}
	return t
}

// listedCases returns the names that --gtest_list_tests has printed.
func listedCases(listing string) (names []string) {
	var group string
	for line := range strings.Lines(listing) {
		switch words := strings.Fields(line); {
		case len(words) == 0:
		case !strings.HasPrefix(line, " "):
			group = words[0]
		case strings.HasSuffix(group, "."):
			names = append(names, group+words[0])
		}
	}
	return names
}

// runRocWMMA samples each of the validation programs, which between them have every type and layout.
func runRocWMMA(ctx context.Context, r *runner) error {
	for _, program := range []struct {
		name  string
		cases int
	}{
		{"gemm_PGR0_LB0_MP0_SB_NC", 23}, {"gemm_PGR0_LB0_MP0_MB_NC", 5}, {"gemm_PGR1_LB2_MP0_MB_CP_BLK", 5},
		{"gemm_PGR1_LB2_MP0_MB_CP_WV", 5}, {"gemm_PGR1_LB2_MP0_MB_CP_WG", 5}, {"dlrm_dot_test", 3}, {"dlrm_dot_lds_test", 3},
	} {
		file := path.Join(rocmTests, "librocwmma-tests", program.name+"-validate")
		listing, err := r.output(ctx, file, "--gtest_list_tests")
		if err != nil {
			return fmt.Errorf("listing the cases of %s: %w", program.name, err)
		}
		r.count(ctx, parseGoogleTest, file, "--gtest_filter="+strings.Join(evenly(listedCases(listing), program.cases*r.scale), ":"))
	}
	return nil
}
