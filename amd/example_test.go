//go:build linux && (amd64 || arm64)

package amd_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hsa"
	_ "github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/roc"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A slice becomes a memory object, an image is laid over it and filled, and a map shows the texels.
func Example() {
	ctx := context.Background()
	gpus, err := amd.Open(amd.Config{Platform: roc.Config{Driver: "sim://gfx1100"}}) // with "", a real GPU
	check(err)
	defer gpus.Close()
	queue, err := gpus.Devices()[0].NewQueueGroup().NewQueue(roc.QueueConfig{})
	check(err)

	memory, err := gpus.NewMemory(amd.MemoryConfig{Size: 6, Host: []byte("abcdef")})
	check(err)
	shape := hsa.ImageShape{Format: hsa.ImageFormat{Channels: 1, Type: hsa.Uint8}, Width: 3}
	image, err := memory.NewImage(amd.ImageConfig{Shape: shape})
	check(err)
	_, err = queue.EnqueueFillImage(ctx, image, shape.Whole(), hsa.Color{'x'})
	check(err)

	mapping, err := queue.Map(ctx, memory, 0, 6, roc.AccessRead)
	check(err)
	fmt.Printf("%s\n", mapping.Bytes())
	check(queue.Unmap(ctx, mapping))
	// Output: xxxdef
}
