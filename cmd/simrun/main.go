// Simrun runs a program on the simulator, and shows it that machine's topology in /sys/class/kfd:
//
//	simrun [-driver URI] PROGRAM [ARG...]
//
// It is for programs such as RCCL, which use the C library and also read sysfs themselves.
// docs/reference/simulator.md is the manual.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/rocgo/rocgo/internal/mountview"
	"github.com/rocgo/rocgo/internal/setting"
)

// The statuses that are not the program's own. They are a shell's.
const (
	exitUsage     = 2
	exitCannotRun = 126
	exitSignal    = 128
)

func main() {
	mountview.EnterIfAsked()
	driver := flag.String("driver", "", "the simulated machine's `URI` (default $ROCGO_DRIVER, or else sim://gfx942)")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: simrun [-driver URI] PROGRAM [ARG...]")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() == 0 {
		flag.Usage()
		os.Exit(exitUsage)
	}
	os.Exit(run(cmp.Or(setting.Clean(*driver), setting.Clean(os.Getenv("ROCGO_DRIVER")), "sim://gfx942"), flag.Args()))
}

func run(driver string, args []string) int {
	cmd := mountview.View{Driver: driver}.Command(context.Background(), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	if err := cmd.Start(); err != nil {
		fmt.Fprintf(os.Stderr, "simrun: a mount namespace needs root or user namespaces: %v\n", cmp.Or(errors.Unwrap(err), err))
		return exitCannotRun
	}
	go func() {
		for s := range signals {
			_ = cmd.Process.Signal(s) // It may have ended.
		}
	}()
	_ = cmd.Wait() // The status says all.
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return exitSignal + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}
