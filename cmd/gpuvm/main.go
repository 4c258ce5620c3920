// Gpuvm runs a program in a virtual machine, in which Linux's own amdgpu driver drives
// simulated GPUs.
//
//	gpuvm [flags] PROGRAM [ARGUMENT...]
//	go test -exec "gpuvm -gpus 2" ./...
//
// The program sees this machine's files and environment, and can write to the working
// and the temporary folder. Its input, output and exit status are gpuvm's. The status
// is 125 if the guest does not start, its kernel warns or crashes, or a GPU's rules are
// broken, and 124 after -timeout.
//
// It needs Debian on amd64, and fetches a kernel and QEMU on first use. docs/reference/gpuvm.md
// says what a run there proves.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

const (
	exitUsage   = 2
	exitTimeout = 124
	exitFailure = 125
)

// streams are the program's standard input and outputs.
type streams struct {
	in       io.Reader
	out, err io.Writer
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP)
	status := run(ctx, os.Args[1:], streams{os.Stdin, os.Stdout, os.Stderr})
	stop()
	os.Exit(status)
}

func run(ctx context.Context, args []string, std streams) int {
	o, err := parseOptions(args, std.err)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return exitUsage
	}
	status, err := runGuest(ctx, o, std)
	if err == nil {
		return status
	}
	fmt.Fprintln(std.err, "gpuvm:", err)
	if errors.Is(err, context.DeadlineExceeded) {
		return exitTimeout
	}
	return exitFailure
}
