package main

import (
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rocgo/rocgo/internal/testenv"
)

func TestFigures(t *testing.T) {
	f := figureOf([]float64{1500, 1100, 9000, 1000, 1250})
	for got, want := range map[string]string{
		f.in(nanoseconds):                    "1 µs +25%",
		figure{best: 3 << 20}.in(bytesUnit):  "3 MiB +0%",
		verdict(figure{best: 200}, f, 1./3):  "1/5 (1/3)",
		verdict(figure{best: 900}, f, 0.8):   "0.9 (0.8) **missed**",
		verdict(figure{best: 2000}, f, 2):    "2 (2)",
		verdict(figure{best: 0.4}, f, 1./20): "1/2500 (1/20)",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestBatches(t *testing.T) {
	if got, err := lowestDecile("9 8 7 6 5 4 3 2.5 1 10 900\n"); got != 2.5 || err != nil {
		t.Errorf("the lowest decile is %v (%v), want 2.5", got, err)
	}
	for batches, want := range map[string]string{
		"500 -422.7 600": "cost -422.7",
		"500 0.0":        "cost 0.0",
		"\n":             "printed nothing",
	} {
		if _, err := lowestDecile(batches); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", batches, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	all, sim := regexp.MustCompile(""), "sim://"
	for want, o := range map[string]options{
		"-rounds is 0":   {driver: sim, rows: all},
		"no row's title": {driver: sim, rows: regexp.MustCompile("tea"), rounds: 1},
		"leave -amd out": {driver: sim, rows: all, rounds: 1, amd: t.TempDir()},
	} {
		if err := run(t.Context(), o, nil, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Every worker checks its own results and the simulator's silence. No time is judged.
func TestLongRowsRun(t *testing.T) {
	testenv.Debian(t)
	o := options{driver: "sim://gfx1100?lag=0", rows: regexp.MustCompile(""), rounds: 1, duration: time.Millisecond}
	if !testenv.Exhaustive() {
		o.rows = regexp.MustCompile(`^[^P1]|^Process|^Peak`) // not the large copies and the growth
	}
	comparisons, bounds := selectRows(o.rows)
	var out strings.Builder
	if err := run(t.Context(), o, nil, &out); err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile(`(?m)^\| [^|]+ \| [1-9].* \+0% \| .*\) (\*\*missed\*\* )?\|$`).FindAllString(out.String(), -1)
	if len(rows) != len(comparisons)+len(bounds) || !strings.Contains(out.String(), "not a GPU's speeds") {
		t.Errorf("the report has %d rows:\n%s", len(rows), &out)
	}
}
