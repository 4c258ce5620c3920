// Search finds the nearest of 20,000 float16 vectors for a batch of queries, with no kernel of its own.
//
// Without a GPU, run it with ROCGO_DRIVER=sim://.
package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"slices"

	"github.com/x448/float16"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/hipapi/ops"
	_ "github.com/rocgo/rocgo/kfd/sim" // lets ROCGO_DRIVER choose the simulator
)

const count, dim, batch, k = 20_000, 64, 4, 3

func main() {
	rt := must(hipapi.Open())
	defer rt.Close()
	dev := rt.DefaultDevice()

	// All vectors have one length, so the nearest has the greatest dot product.
	catalogue := make([]float16.Float16, count*dim)
	for i := range catalogue {
		catalogue[i] = float16.Fromfloat32(float32(rand.IntN(2)) - 0.5)
	}
	// Each query is one of them with its first element changed.
	originals, asked := rand.Perm(count)[:batch], make([]float16.Float16, batch*dim)
	for i, original := range originals {
		copy(asked[i*dim+1:(i+1)*dim], catalogue[original*dim+1:])
	}

	vectors := ops.MatrixOf(must(hipapi.Upload(dev, catalogue)), count, dim)
	defer vectors.Data.Free()
	queries := ops.MatrixOf(must(hipapi.Upload(dev, asked)), batch, dim)
	defer queries.Data.Free()
	scores := ops.MatrixOf(must(hipapi.NewBuffer[float32](dev, batch*count)), batch, count)
	defer scores.Data.Free()
	nearest := must(hipapi.NewBuffer[int64](dev, batch*k))
	defer nearest.Free()

	stream, found := dev.NullStream(), make([]int64, batch*k)
	check(ops.MatMul(stream, scores, queries, vectors.T()))
	check(ops.TopK(stream, nil, nearest, scores.Data, k))
	check(nearest.Download(found))

	for i, best := range slices.Collect(slices.Chunk(found, k)) {
		fmt.Printf("query %d is nearest to %v\n", i, best)
		if best[0] != int64(originals[i]) {
			check(fmt.Errorf("it was made from %d", originals[i]))
		}
	}
	fmt.Printf("all %d answers are right\n", batch)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
