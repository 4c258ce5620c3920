package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/rocgo/rocgo/cmd/hipinfo/internal/ioctltrace"
	"github.com/rocgo/rocgo/kfd"
)

var traceCommand = command{
	name:    "trace",
	rest:    "[COMMAND...]",
	summary: "count and time the KFD ioctls of a command or a process",
	help: `Counts and times the KFD ioctls of a command, or with -pid of a running process,
and of the processes that it starts. It works with any runtime, AMD's too.

It reports when the process ends, after -time, or on an interrupt. The command's
output goes to standard error if -json is given. Tracing needs root, or the
capabilities CAP_BPF and CAP_PERFMON.`,
	define: func(flags *flag.FlagSet) action {
		pid := flags.Int("pid", 0, "trace the running process with this `ID`")
		limit := flags.Duration("time", 0, "with -pid, stop after this `time` (default: no limit)")
		return func(ctx context.Context, words []string) (report, error) {
			switch {
			case (*pid > 0) == (len(words) > 0) || *pid < 0:
				return nil, usageError("give either a command or a positive -pid")
			case *limit < 0:
				return nil, usageError(fmt.Sprintf("-time is %v, and cannot be negative", *limit))
			case *limit != 0 && *pid == 0:
				return nil, usageError("-time goes with -pid")
			}
			// An interrupt from the terminal reaches a command too, which decides whether to end.
			ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
			defer stop()
			if *pid > 0 {
				return trace(*pid, func(t *ioctltrace.Tracer) error { return awaitEnd(ctx, t, *limit) })
			}
			// Following this process, which makes no such ioctl, catches the command's first.
			return trace(os.Getpid(), func(*ioctltrace.Tracer) error { return runCommand(words, wantsJSON(flags)) })
		}
	},
}

type traceReport struct {
	Elapsed time.Duration `json:"elapsed_ns"`
	Calls   uint64        `json:"calls"`
	Ioctls  []ioctlReport `json:"ioctls"`
}

type ioctlReport struct {
	Name       string        `json:"name"`
	Calls      uint64        `json:"calls"`
	Errors     uint64        `json:"errors"`
	Unfinished uint64        `json:"unfinished"`
	Total      time.Duration `json:"total_ns"`
	Mean       time.Duration `json:"mean_ns"`
}

func trace(pid int, wait func(*ioctltrace.Tracer) error) (report, error) {
	tracer, err := ioctltrace.Start(pid)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	failure := wait(tracer)
	result := &traceReport{Elapsed: time.Since(start)}
	counts, err := tracer.Counts()
	result.Ioctls = convert(counts, func(c ioctltrace.Count) ioctlReport {
		result.Calls += c.Calls
		return ioctlReport{
			Name:  cmp.Or(kfd.Request(c.Command).Name(), fmt.Sprintf("%#02x", c.Command)),
			Calls: c.Calls, Errors: c.Errors, Unfinished: c.Calls - min(c.Timed, c.Calls),
			Total: c.Time, Mean: c.Time / time.Duration(max(c.Timed, 1)),
		}
	})
	slices.SortStableFunc(result.Ioctls, func(a, b ioctlReport) int { return cmp.Compare(b.Calls, a.Calls) })
	return result, errors.Join(failure, err, tracer.Close())
}

func awaitEnd(ctx context.Context, tracer *ioctltrace.Tracer, limit time.Duration) error {
	const pollInterval = 50 * time.Millisecond
	fmt.Fprintln(os.Stderr, "Tracing; interrupt to stop.")
	for start := time.Now(); ctx.Err() == nil && tracer.Running() && (limit == 0 || time.Since(start) < limit); {
		time.Sleep(pollInterval)
	}
	return nil
}

func runCommand(words []string, quietly bool) error {
	// Being told to end is passed on, so that the command is not left behind.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	child := exec.CommandContext(ctx, words[0], words[1:]...)
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	if quietly {
		child.Stdout = os.Stderr
	}
	if err := child.Run(); err != nil {
		return fmt.Errorf("%s: %w", words[0], err)
	}
	return nil
}

func (r *traceReport) writeText(p *page) {
	if len(r.Ioctls) > 0 {
		rows := convert(r.Ioctls, func(i ioctlReport) []string {
			return cells(i.Calls, i.Errors, i.Unfinished, fmt.Sprintf("%.3f", i.Total.Seconds()*1e3), fmt.Sprintf("%.1f", i.Mean.Seconds()*1e6), i.Name)
		})
		p.table(slices.Insert(rows, 0, []string{"CALLS", "ERRORS", "UNFINISHED", "TOTAL ms", "MEAN µs", "IOCTL"}), 0, 1, 2, 3, 4)
		p.blank()
	}
	p.line("%s in %v", count(int(r.Calls), "KFD ioctl"), r.Elapsed.Round(time.Millisecond))
}
