// Saxpy uploads two vectors, computes y = a*x + y on the GPU and checks the result.
//
// Without a GPU, run it with ROCGO_DRIVER=sim://.
package main

import (
	_ "embed"
	"fmt"
	"log"

	"github.com/rocgo/rocgo/hipapi"
	_ "github.com/rocgo/rocgo/kfd/sim" // lets ROCGO_DRIVER choose the simulator
)

//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -zstd saxpy.hip

// bundle has the kernel's machine code for every supported GPU.
//
//go:embed saxpy.co
var bundle []byte

const (
	n         = 100_000
	a float32 = 2
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	rt, err := hipapi.Open()
	if err != nil {
		return err
	}
	defer rt.Close() // unloads the module too
	dev := rt.DefaultDevice()

	module, err := dev.LoadModule(bundle)
	if err != nil {
		return err
	}
	saxpy, err := module.Kernel("saxpy")
	if err != nil {
		return err
	}

	xs, ys := make([]float32, n), make([]float32, n)
	for i := range n {
		xs[i], ys[i] = float32(i), 1
	}
	x, err := hipapi.Upload(dev, xs)
	if err != nil {
		return err
	}
	defer x.Free()
	y, err := hipapi.Upload(dev, ys)
	if err != nil {
		return err
	}
	defer y.Free()

	// Each argument has the size of its parameter: a C int takes an int32.
	if err := dev.NullStream().Launch(saxpy, hipapi.Cover(n, 256), int32(n), a, x, y); err != nil {
		return err
	}
	// Download is on the null stream too, so it waits for the kernel.
	if err := y.Download(ys); err != nil {
		return err
	}

	for i, got := range ys {
		if want := a*xs[i] + 1; got != want {
			return fmt.Errorf("y[%d] is %v, want %v", i, got, want)
		}
	}
	fmt.Printf("all %d results are right\n", n)
	return nil
}
