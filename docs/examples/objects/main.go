// Objects lets the runtime move a picture between the host and every GPU. Each GPU in turn makes
// the negative of its lower half, and the program copies nothing itself.
//
// Without a GPU, run it with ROCGO_DRIVER=sim://.
package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi"
	_ "github.com/rocgo/rocgo/kfd/sim" // lets ROCGO_DRIVER choose the simulator
	"github.com/rocgo/rocgo/roc"
)

//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -zstd negate.hip

//go:embed negate.co
var bundle []byte

const size, half = 64 * 64, 32 * 64

// negate returns at once. The object brings its bytes to the device, from wherever they are.
func negate(dev *hipapi.Device, pixels *amd.Memory) error {
	module, err := dev.LoadModule(bundle)
	if err != nil {
		return err
	}
	kernel, err := module.Kernel("negate")
	if err != nil {
		return err
	}
	use := amd.Use{Memory: pixels, Access: roc.AccessWrite}
	return dev.NullStream().LaunchUsing(kernel, hipapi.Cover(half, 256), uint32(half), use)
}

func run(ctx context.Context) error {
	rt, err := hipapi.Open()
	if err != nil {
		return err
	}
	defer rt.Close()

	// The slice is pinned, and serves as the object's copy on the host.
	want := bytes.Repeat([]byte{10}, size)
	picture, err := rt.Context().NewMemory(amd.MemoryConfig{Size: size, Host: bytes.Clone(want)})
	if err != nil {
		return err
	}
	lower, err := picture.Sub(half, half)
	if err != nil {
		return err
	}
	for _, dev := range rt.Devices() {
		if err := negate(dev, lower); err != nil {
			return err
		}
		copy(want[half:], bytes.Repeat([]byte{255 - want[half]}, half))
	}

	// A map waits for the commands that name the object.
	queue := rt.DefaultDevice().NullStream().Queue()
	mapping, err := queue.Map(ctx, picture, 0, size, roc.AccessRead)
	if err != nil {
		return err
	}
	if !bytes.Equal(mapping.Bytes(), want) {
		return errors.New("the picture is wrong")
	}
	fmt.Printf("all %d pixels are right\n", size)
	return errors.Join(queue.Unmap(ctx, mapping), picture.Free(ctx))
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
