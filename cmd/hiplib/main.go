// Hiplib writes rocgo's C library to a folder, under the names of AMD's HIP 6 and 7:
//
//	go run ./cmd/hiplib -o DIR
//	LD_LIBRARY_PATH=DIR program
//
// It needs a C compiler. docs/guide/hip-programs.md is the manual.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"

	"github.com/rocgo/rocgo/internal/hiplib"
)

func main() {
	dir := flag.String("o", "", "the `folder` to write to")
	flag.Parse()
	if *dir == "" || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "usage: hiplib -o DIR")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := hiplib.Build(ctx, *dir)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "hiplib:", err)
		os.Exit(1)
	}
}
