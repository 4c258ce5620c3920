// Hipbench measures the host's costs of AMD's HIP, rocgo's C library and rocgo's Go
// API, in alternating processes on one device, and prints them as Markdown tables.
//
// It runs inside the repository, and builds all that it measures. It needs gcc and
// clang-22, and fetches AMD's HIP 7 from Debian. docs/reference/performance.md describes the rows.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"time"
)

type options struct {
	driver   string
	amd      string
	rows     *regexp.Regexp
	rounds   int
	duration time.Duration
}

func main() {
	o := options{rows: regexp.MustCompile("")}
	flag.StringVar(&o.driver, "driver", cmp.Or(os.Getenv("ROCGO_DRIVER"), "kfd"), "`URI` of the device: kfd, or such as sim://gfx942?lag=0")
	flag.StringVar(&o.amd, "amd", "", "`directory` that has AMD's lib/libamdhip64.so.7, such as /opt/rocm (default: fetch Debian's)")
	flag.Func("rows", "measure only the rows whose titles match this `regexp`", func(text string) (err error) {
		o.rows, err = regexp.Compile(text)
		return err
	})
	flag.IntVar(&o.rounds, "rounds", 7, "`number` of processes for each figure")
	flag.DurationVar(&o.duration, "duration", 200*time.Millisecond, "how long each process repeats its operation")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o, flag.Args(), os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "hipbench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, args []string, out io.Writer) error {
	comparisons, bounds := selectRows(o.rows)
	switch {
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q; see -h", args[0])
	case o.rounds < 1:
		return fmt.Errorf("-rounds is %d, and must be at least 1", o.rounds)
	case len(comparisons)+len(bounds) == 0:
		return fmt.Errorf("no row's title matches %q", o.rows)
	}
	root, err := findRoot(ctx)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "hipbench")
	if err != nil {
		return err
	}
	b := &bench{options: o, root: root, dir: dir}
	return errors.Join(b.report(ctx, out, comparisons, bounds), os.RemoveAll(dir))
}
