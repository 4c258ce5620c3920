// Pipeline sends data through the GPU in chunks, so that one chunk uploads while
// the one before it is computed and the one before that downloads.
//
// Each stage has a stream, and events pass a chunk from stage to stage. The host
// enqueues everything and waits once. Without a GPU, run it with ROCGO_DRIVER=sim://.
package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"

	"github.com/rocgo/rocgo/hipapi"
	_ "github.com/rocgo/rocgo/kfd/sim" // lets ROCGO_DRIVER choose the simulator
)

//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -zstd scramble.hip

//go:embed scramble.co
var bundle []byte

const (
	chunks     = 12
	chunkWords = 1 << 16
)

// A slot is device memory that carries one chunk through the stages.
type slot struct {
	words                          *hipapi.Buffer[uint32]
	uploaded, computed, downloaded *hipapi.Event
}

type pipeline struct {
	scramble                  *hipapi.Kernel
	upload, compute, download *hipapi.Stream
	slots                     [3]slot // one for each stage to work on
}

func newPipeline(dev *hipapi.Device) (*pipeline, error) {
	module, err := dev.LoadModule(bundle)
	if err != nil {
		return nil, err
	}
	p := new(pipeline)
	if p.scramble, err = module.Kernel("scramble"); err != nil {
		return nil, err
	}
	for _, stream := range []**hipapi.Stream{&p.upload, &p.compute, &p.download} {
		if *stream, err = dev.NewStream(hipapi.NonBlocking()); err != nil {
			return nil, err
		}
	}
	for i := range p.slots {
		s := &p.slots[i]
		if s.words, err = hipapi.NewBuffer[uint32](dev, chunkWords); err != nil {
			return nil, err
		}
		for _, event := range []**hipapi.Event{&s.uploaded, &s.computed, &s.downloaded} {
			if *event, err = dev.NewEvent(hipapi.EventDisableTiming); err != nil {
				return nil, err
			}
		}
	}
	return p, nil
}

// enqueue starts a chunk on its way from in to out, and does not wait for it.
func (p *pipeline) enqueue(s *slot, out, in []uint32) error {
	return errors.Join(
		// The slot's last chunk must have left. An event that was never recorded
		// counts as complete.
		p.upload.WaitEvent(s.downloaded),
		p.upload.MemcpyAsync(s.words.Ptr(), hipapi.Host(in), s.words.Size(), hipapi.MemcpyHostToDevice),
		s.uploaded.Record(p.upload),

		p.compute.WaitEvent(s.uploaded),
		p.compute.Launch(p.scramble, hipapi.Cover(chunkWords, 256), int32(chunkWords), s.words),
		s.computed.Record(p.compute),

		p.download.WaitEvent(s.computed),
		p.download.MemcpyAsync(hipapi.Host(out), s.words.Ptr(), s.words.Size(), hipapi.MemcpyDeviceToHost),
		s.downloaded.Record(p.download),
	)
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
	p, err := newPipeline(dev)
	if err != nil {
		return err
	}

	// Copies overlap only with pinned memory: with an ordinary slice they block.
	in, err := hipapi.HostSlice[uint32](dev, chunks*chunkWords, 0)
	if err != nil {
		return err
	}
	out, err := hipapi.HostSlice[uint32](dev, len(in), 0)
	if err != nil {
		return err
	}
	for i := range in {
		in[i] = uint32(i)
	}

	for chunk := range chunks {
		start, end := chunk*chunkWords, (chunk+1)*chunkWords
		if err := p.enqueue(&p.slots[chunk%len(p.slots)], out[start:end], in[start:end]); err != nil {
			return err
		}
	}
	if err := p.download.Synchronize(ctx); err != nil {
		return err
	}

	for i, word := range in {
		if want := (word ^ word>>15) * 0x9E3779B1; out[i] != want {
			return fmt.Errorf("word %d is %#x, want %#x", i, out[i], want)
		}
	}
	fmt.Printf("all %d words of %d chunks are right\n", len(out), chunks)
	return nil
}
