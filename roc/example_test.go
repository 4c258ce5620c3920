//go:build linux && (amd64 || arm64)

package roc_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rocgo/rocgo/hsa"
	_ "github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/roc"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A slice is pinned where it is, and then moved to memory of the runtime's.
func Example() {
	platform, err := roc.Open(roc.Config{Driver: "sim://gfx1100"}) // with "", a real GPU
	check(err)
	defer platform.Close() // and with it every buffer
	device := platform.Devices()[0]

	pinned, err := device.Pin([]byte("pinned, then moved"), false)
	check(err)
	moved, err := pinned.Recreate(context.Background(), pinned.Size(), 0, true)
	check(err)
	fmt.Printf("%s: %t\n", moved.Span().Bytes(), moved.Region() == hsa.HostCoherent)
	check(moved.Free())
	// Output: pinned, then moved: true
}
