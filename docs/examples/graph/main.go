// Graph captures a run of small kernels once and replays it, which costs the host
// far less than launching each. The kernels advance the cellular automaton Rule 90.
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

	"github.com/rocgo/rocgo/hipapi"
	_ "github.com/rocgo/rocgo/kfd/sim" // lets ROCGO_DRIVER choose the simulator
)

//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -zstd rule90.hip

//go:embed rule90.co
var bundle []byte

const (
	n       = 1000 // cells
	steps   = 20   // generations in the graph
	replays = 10
)

// capture returns a graph that advances cells, which is pinned memory.
func capture(s *hipapi.Stream, cells []byte) (*hipapi.Graph, error) {
	dev := s.Device()
	module, err := dev.LoadModule(bundle)
	if err != nil {
		return nil, err
	}
	step, err := module.Kernel("step")
	if err != nil {
		return nil, err
	}
	both, err := dev.Malloc(2 * n)
	if err != nil {
		return nil, err
	}
	now, next := both, both.Add(n)

	// Nothing in here runs yet: each call on the stream becomes a node.
	return s.Capture(func() error {
		if err := s.MemcpyAsync(now, hipapi.Host(cells), n, hipapi.MemcpyHostToDevice); err != nil {
			return err
		}
		for range steps {
			if err := s.Launch(step, hipapi.Cover(n, 256), int32(n), next, now); err != nil {
				return err
			}
			now, next = next, now
		}
		return s.MemcpyAsync(hipapi.Host(cells), now, n, hipapi.MemcpyDeviceToHost)
	})
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	rt, err := hipapi.Open()
	if err != nil {
		return err
	}
	defer rt.Close()
	dev := rt.DefaultDevice()
	defer dev.FreeAll(ctx, nil)

	stream, err := dev.NewStream()
	if err != nil {
		return err
	}
	cells, err := dev.HostMalloc(n, 0)
	if err != nil {
		return err
	}
	graph, err := capture(stream, cells)
	if err != nil {
		return err
	}
	exec, err := graph.Instantiate()
	if err != nil {
		return err
	}

	// A graph holds addresses, so each replay finds what the memory has then.
	clear(cells)
	cells[n/2] = 1
	want := bytes.Clone(cells)
	for range replays {
		if err := exec.Launch(stream); err != nil {
			return err
		}
	}
	if err := stream.Synchronize(ctx); err != nil {
		return err
	}

	for range replays * steps {
		want = stepOnHost(want)
	}
	if !bytes.Equal(cells, want) {
		return errors.New("the GPU's cells differ from the host's")
	}
	fmt.Printf("after %d replays of %d kernels, all %d cells are right\n", replays, steps, n)
	return nil
}

func stepOnHost(cells []byte) []byte {
	next := make([]byte, n)
	for i := range next {
		next[i] = cells[(i+n-1)%n] ^ cells[(i+1)%n]
	}
	return next
}
