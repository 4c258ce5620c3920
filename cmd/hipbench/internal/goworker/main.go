// Goworker runs one of the benchmark's operations through the Go API:
//
//	goworker OPERATION CODE_OBJECT MILLISECONDS
//
// It prints the cost of one operation, once for each batch: nanoseconds, or for a
// trace bytes.
package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/rocgo/rocgo/hipapi"
	_ "github.com/rocgo/rocgo/kfd/sim"
)

const (
	batchSize    = 200
	minBatches   = 8
	graphKernels = 1000
	small        = 4 << 10
)

// A worker is what every operation starts with.
type worker struct {
	device        *hipapi.Device
	image         []byte
	kernel        *hipapi.Kernel
	stream, other *hipapi.Stream
	event         *hipapi.Event
	buffer        hipapi.DevicePtr
	launches      int32
}

// A batch runs some operations, and returns the cost of one.
type batch func() float64

var ctx = context.Background()

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: goworker OPERATION CODE_OBJECT MILLISECONDS")
	}
	w := &worker{device: value(hipapi.Open()).DefaultDevice()}
	w.buffer = value(w.device.Malloc(small))
	if os.Args[1] == "start" {
		w.start()
	} else {
		w.prepare(os.Args[2])
		w.repeat(w.operation(os.Args[1]), time.Duration(value(strconv.Atoi(os.Args[3])))*time.Millisecond)
	}
}

// start tells of the first finished copy, and holds still while its memory is looked at.
func (w *worker) start() {
	sent, received := bytes.Repeat([]byte{7}, small), make([]byte, small)
	check(w.device.Memcpy(w.buffer, hipapi.Host(sent), small, hipapi.MemcpyHostToDevice))
	fmt.Println("copied")
	_, _ = os.Stdin.Read(received[:1])
	check(w.device.Memcpy(hipapi.Host(received), w.buffer, small, hipapi.MemcpyDeviceToHost))
	checkEqual(sent, received)
}

func (w *worker) prepare(path string) {
	w.image = value(os.ReadFile(path))
	_, w.kernel = w.load()
	w.stream, w.other = value(w.device.NewStream()), value(w.device.NewStream())
	w.event = value(w.device.NewEvent(0))
}

func (w *worker) repeat(run batch, duration time.Duration) {
	out := bufio.NewWriter(os.Stdout)
	for batches, end := 0, now()+duration; batches < minBatches || now() < end; batches++ {
		cost := run()
		check(w.stream.Synchronize(ctx))
		check(w.other.Synchronize(ctx))
		fmt.Fprintf(out, "%.1f\n", cost)
	}
	check(out.Flush())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func value[T any](v T, err error) T {
	check(err)
	return v
}

func checkEqual(sent, received []byte) {
	if !bytes.Equal(sent, received) {
		check(errors.New("a copy gave other bytes than were sent"))
	}
}
