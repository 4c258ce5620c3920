package test

import (
	_ "embed"
	"encoding/binary"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -zstd -o testdata/partial.co testdata/partial.hip -fno-offload-uniform-block

//go:embed testdata/partial.co
var partialKernels []byte

func TestGridEndsInPartialBlocks(t *testing.T) {
	const width, height, row, rows = 100, 7, 128, 8
	config := hipapi.LaunchConfig{Grid: hipapi.Dim3{X: 2, Y: 2, Z: 1}, Block: hipapi.Dim3{X: 64, Y: 4, Z: 1}, LastBlock: hipapi.Dim3{X: 36, Y: 3}}
	want := make([]byte, 4*row*rows)
	for y := range uint32(height) {
		for x := range uint32(width) {
			binary.LittleEndian.PutUint32(want[4*(y*row+x):], 2<<24|2<<16|min(64, width-x&^63)<<8|min(4, height-y&^3))
		}
	}
	eachTarget(t, func(t *testing.T, target string) {
		r := rig.OpenVariant(t, target)
		s, kernel, out := r.Stream(), value(value(r.LoadModule(partialKernels)).Kernel("note_shape")), r.Alloc(len(want))
		work := func() error {
			must(t, s.MemsetAsync(out, 0, len(want)))
			return s.Launch(kernel, config, out, uint32(row), uint32(64), uint32(4))
		}
		must(t, work())
		rig.SameBytes(t, "what a launch wrote", r.Read(out, len(want)), want)
		must(t, value(value(s.Capture(work)).Instantiate()).Launch(s))
		rig.SameBytes(t, "what a graph wrote", r.Read(out, len(want)), want)
	})
}

func TestPartialBlocksThatAreRefused(t *testing.T) {
	r := rig.Open(t)
	kernel := value(value(r.LoadModule(partialKernels)).Kernel("note_shape"))
	config := hipapi.Cover(100, 64)
	for _, config.LastBlock.X = range []int{-1, 64, 1<<16 + 1} {
		fails(t, r.NullStream().Launch(kernel, config, nil, uint32(0), uint32(0), uint32(0)), hipapi.ErrInvalidValue, "block")
	}
	config.LastBlock.X = 36
	fails(t, r.NullStream().Launch(r.Kernel("empty"), config), hipapi.ErrInvalidValue, "compiled for whole blocks")
}
