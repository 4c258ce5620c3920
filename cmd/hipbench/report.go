package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strconv"
)

// report prints each row as soon as it is measured.
func (b *bench) report(ctx context.Context, out io.Writer, comparisons []comparison, bounds []bound) error {
	if err := b.describeDevice(); err != nil {
		return err
	}
	if len(comparisons) > 0 {
		if err := b.buildC(ctx); err != nil {
			return err
		}
	}
	if err := b.buildGo(ctx); err != nil {
		return err
	}
	device := b.device.Name
	if b.simulated {
		device = "a simulated " + b.device.Processor + ", not a GPU's speeds"
	}
	fmt.Fprintf(out, "Host-side costs on %s. The best of %d processes, on %d CPUs with %s.\n", device, b.rounds, runtime.NumCPU(), runtime.Version())
	if err := b.compare(ctx, out, comparisons); err != nil {
		return err
	}
	return b.checkBounds(ctx, out, bounds)
}

func (b *bench) compare(ctx context.Context, out io.Writer, rows []comparison) error {
	for i, row := range rows {
		if i == 0 {
			fmt.Fprint(out, "\n| | AMD's HIP | Go API | Ratio (target) | C library | Ratio (target) |\n|---|--:|--:|--:|--:|--:|\n")
		}
		f, err := b.alternate(ctx, job{b.amd, row.operation}, job{b.goAPI, row.operation}, job{b.c, row.operation})
		if err != nil {
			return err
		}
		u := nanoseconds
		if row.operation == startMemory || row.operation == startDisk {
			u = bytesUnit
		}
		fmt.Fprintf(out, "| %s | %s | %s | %s | %s | %s |\n", row.title,
			f[0].in(u), f[1].in(u), verdict(f[1], f[0], row.goTarget), f[2].in(u), verdict(f[2], f[0], row.cTarget))
	}
	return nil
}

func (b *bench) checkBounds(ctx context.Context, out io.Writer, rows []bound) error {
	for i, row := range rows {
		if i == 0 {
			fmt.Fprint(out, "\n| Go API | Cost | Against | Ratio (target) |\n|---|--:|--:|--:|\n")
		}
		jobs := []job{{b.goAPI, row.operation}}
		for _, operation := range row.against {
			jobs = append(jobs, job{b.goAPI, operation})
		}
		f, err := b.alternate(ctx, jobs...)
		if err != nil {
			return err
		}
		base := slices.MaxFunc(f[1:], func(x, y figure) int { return cmp.Compare(x.best, y.best) })
		fmt.Fprintf(out, "| %s | %s | %s | %s |\n", row.title, f[0].in(row.unit), base.in(row.unit), verdict(f[0], base, row.target))
	}
	return nil
}

func (f figure) in(u unit) string {
	step, names := 1000.0, []string{"ns", "µs", "ms", "s"}
	if u == bytesUnit {
		step, names = 1024, []string{"B", "KiB", "MiB", "GiB"}
	}
	value := f.best
	for ; value >= step && len(names) > 1; names = names[1:] {
		value /= step
	}
	return fmt.Sprintf("%s %s +%.0f%%", rounded(value), names[0], 100*f.spread)
}

func verdict(cost, base figure, target float64) string {
	text := fmt.Sprintf("%s (%s)", ratio(cost.best/base.best), ratio(target))
	if cost.best > target*base.best {
		return text + " **missed**"
	}
	return text
}

// ratio writes a small one as a fraction, which is easier to compare.
func ratio(r float64) string {
	if r <= 0.5 {
		return "1/" + rounded(1/r)
	}
	return rounded(r)
}

// rounded has three digits at most, unless it needs more before the point.
func rounded(value float64) string {
	scale := math.Pow(10, max(2-math.Floor(math.Log10(max(value, 1))), 0))
	return strconv.FormatFloat(math.Round(value*scale)/scale, 'f', -1, 64)
}
