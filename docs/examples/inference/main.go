// Inference serves a network of two layers from every GPU, to concurrent requests
// with deadlines, and checks the answers against Go's.
//
// Each GPU has a copy of the weights and a few workers. A worker has a stream and a
// graph of the whole step, and serves one request at a time. Without a GPU, run it
// with ROCGO_DRIVER='sim://?gpus=2'.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rocgo/rocgo/hipapi"
	_ "github.com/rocgo/rocgo/kfd/sim" // lets ROCGO_DRIVER choose the simulator
)

const (
	clients   = 4
	tolerance = 1e-4 // relative: the GPU works in float32, and the reference in float64

	hasty   = time.Millisecond // a request with this timeout may miss it
	patient = time.Minute      // and one with this must not
)

// timeouts has one entry for each request of a client.
var timeouts = []time.Duration{hasty, patient, hasty, patient, hasty, patient}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "inference")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "weights")
	if err := writeRandomWeights(path); err != nil {
		return err
	}
	file, err := mapFile(path)
	if err != nil {
		return err
	}
	defer file.Close()
	net, err := parseNetwork(file)
	if err != nil {
		return err
	}

	rt, err := hipapi.Open()
	if err != nil {
		return err
	}
	defer rt.Close()
	for _, dev := range rt.Devices() {
		defer dev.FreeAll(ctx, nil)
	}
	srv, err := newServer(rt.Devices(), net)
	if err != nil {
		return err
	}

	var (
		wg       sync.WaitGroup
		answered [clients]int
		errs     [clients]error
	)
	for i := range clients {
		wg.Go(func() { answered[i], errs[i] = runClient(ctx, srv, net) })
	}
	wg.Wait()
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	total := 0
	for _, n := range answered {
		total += n
	}
	fmt.Printf("%d of %d requests met their deadlines, and their answers are right\n", total, clients*len(timeouts))
	return nil
}

// runClient sends requests one after another, and counts those that are answered in time.
func runClient(ctx context.Context, srv *server, net network) (answered int, err error) {
	for _, timeout := range timeouts {
		switch err := request(ctx, srv, net, timeout); {
		case err == nil:
			answered++
		case timeout == patient || !errors.Is(err, context.DeadlineExceeded):
			return answered, err
		}
	}
	return answered, nil
}

// request has the server classify a random batch, and checks the answer.
func request(ctx context.Context, srv *server, net network, timeout time.Duration) error {
	input := randomFloats(batchRows * features)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	got, err := srv.infer(ctx, input)
	if err != nil {
		return err
	}
	for i, want := range inferOnHost(net, input) {
		// A NaN is not within the tolerance either.
		if within := math.Abs(float64(got[i])-want) <= tolerance*want; !within {
			return fmt.Errorf("row %d has the probability %v for class %d, want %v", i/classes, got[i], i%classes, want)
		}
	}
	return nil
}
