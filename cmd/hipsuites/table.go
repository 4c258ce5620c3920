package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rocgo/rocgo/internal/gpucc"
)

// A tally counts cases. One that runs nothing is skipped, whatever its program calls it.
type tally struct {
	passed, skipped int
	failures        []string
}

func (t *tally) fail(name string) { t.failures = append(t.failures, name) }

func (t *tally) add(other tally) {
	t.passed, t.skipped, t.failures = t.passed+other.passed, t.skipped+other.skipped, append(t.failures, other.failures...)
}

func (t tally) String() string {
	return fmt.Sprintf("%d passed, %d failed, %d skipped", t.passed, len(t.failures), t.skipped)
}

// A table has a row for each suite, and a column for each target.
type table struct {
	suites []string
	cells  map[cell]tally
}

type cell struct{ suite, target string }

func (t *table) add(suite, target string, result tally) {
	if t.cells == nil {
		t.cells = map[cell]tally{}
	}
	if !slices.Contains(t.suites, suite) {
		t.suites = append(t.suites, suite)
	}
	t.cells[cell{suite, target}] = result
}

// write prints Markdown.
func (t *table) write(w io.Writer) {
	targets := slices.DeleteFunc(slices.Clone(gpucc.Simulated), func(target string) bool {
		return !slices.ContainsFunc(t.suites, func(suite string) bool {
			_, ran := t.cells[cell{suite, target}]
			return ran
		})
	})
	fmt.Fprintf(w, "| Passed / failed / skipped | %s |\n|---|%s\n", strings.Join(targets, " | "), strings.Repeat("--:|", len(targets)))
	for _, suite := range t.suites {
		row := "| " + suite + " |"
		for _, target := range targets {
			if result, ran := t.cells[cell{suite, target}]; ran {
				row += fmt.Sprintf(" %d / %d / %d", result.passed, len(result.failures), result.skipped)
			}
			row += " |"
		}
		fmt.Fprintln(w, row)
	}
}

func (t *table) err() error {
	var all tally
	for _, result := range t.cells {
		all.add(result)
	}
	if len(all.failures) > 0 {
		return fmt.Errorf("%v; -logs keeps the programs' output", all)
	}
	return nil
}
