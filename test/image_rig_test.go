package test

import (
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/roc"
	"github.com/rocgo/rocgo/test/internal/rig"
)

//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -zstd -targets gfx9-generic,gfx906,gfx908,gfx90a,gfx10-1-generic,gfx10-3-generic,gfx11-generic,gfx12-generic -o testdata/images.co testdata/images.hip

//go:embed testdata/images.co
var imageKernels []byte

var (
	rgba8     = hsa.ImageFormat{Channels: 4, Type: hsa.UNorm8}
	rgba8Uint = hsa.ImageFormat{Channels: 4, Type: hsa.Uint8}
	r32Uint   = hsa.ImageFormat{Channels: 1, Type: hsa.Uint32}

	// geometryKernels has the endings of the names in images.hip.
	geometryKernels = map[hsa.Geometry]string{
		hsa.Geometry1D: "1d", hsa.Geometry2D: "2d", hsa.Geometry3D: "3d",
		hsa.Geometry1DLayered: "1d_layered", hsa.Geometry2DLayered: "2d_layered", hsa.Geometry1DBuffer: "1d_buffer",
	}
)

// shapeOf leaves out the axes that a geometry lacks.
func shapeOf(g hsa.Geometry, format hsa.ImageFormat, width, height, depth uint32) hsa.ImageShape {
	s := hsa.ImageShape{Geometry: g, Format: format, Width: width}
	if g == hsa.Geometry2D || g == hsa.Geometry3D || g == hsa.Geometry2DLayered {
		s.Height = height
	}
	if g == hsa.Geometry3D || g == hsa.Geometry1DLayered || g == hsa.Geometry2DLayered {
		s.Depth = depth
	}
	return s
}

// eachImageMachine runs a test on the four generations with image hardware, which
// between them have each BAR with and without SVM, or once on a real GPU.
func eachImageMachine(t *testing.T, test func(t *testing.T, variant string)) {
	if !rig.Simulated() {
		test(t, "")
		return
	}
	for _, variant := range []string{
		"gfx90a?bar=large&svm=on", "gfx1030?bar=small&svm=on", "gfx1100?bar=small&svm=off", "gfx1201?bar=large&svm=off",
	} {
		t.Run(variant, func(t *testing.T) { test(t, variant) })
	}
}

// An imageRig is a queue on one device of a context, with images.hip loaded.
type imageRig struct {
	*amd.HostQueue
	t       *testing.T
	ctx     context.Context
	context *amd.Context
	device  *amd.Device
	machine *sim.Machine // nil on a real GPU
	program *roc.Program
}

// openImages returns a rig for each device, or skips without image hardware.
func openImages(t *testing.T, variant string) (rigs []*imageRig) {
	t.Helper()
	uri, machine := rig.Driver(), (*sim.Machine)(nil)
	if rig.Simulated() {
		machine = rig.NewMachine(t, variant)
		uri = machine.URI()
	}
	c, err := amd.Open(amd.Config{Platform: roc.Config{Driver: uri}})
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	for _, d := range c.Devices() {
		if !d.GPU().Agent().HasImages() {
			t.Skip("the GPU has no image hardware")
		}
		queue := value(d.NewQueueGroup().NewQueue(roc.QueueConfig{}))
		rigs = append(rigs, &imageRig{queue, t, t.Context(), c, d, machine, value(d.GPU().Load(t.Context(), imageKernels))})
	}
	return rigs
}

// await waits for a command that has been enqueued.
func (r *imageRig) await(event amd.Event, err error) {
	r.t.Helper()
	must(r.t, err)
	must(r.t, event.Await(r.ctx))
}

func (r *imageRig) newImage(shape hsa.ImageShape) *amd.Image {
	return value(r.context.NewImage(amd.ImageConfig{Shape: shape}))
}

// newBuffer returns an object that holds a copy of data.
func (r *imageRig) newBuffer(region hsa.Region, data []byte) *amd.Memory {
	m := value(r.context.NewMemory(amd.MemoryConfig{Size: uint64(len(data)), Region: region}))
	copy(value(r.HostBytes(r.ctx, m, roc.AccessWriteInvalidate)), data)
	return m
}

func (r *imageRig) bytesOf(m *amd.Memory) []byte {
	return append([]byte(nil), value(r.HostBytes(r.ctx, m, roc.AccessRead))...)
}

func texelsIn(extent [3]uint32) int { return int(extent[0] * extent[1] * extent[2]) }

func (r *imageRig) write(image *amd.Image, texels []byte) {
	r.t.Helper()
	r.await(r.EnqueueCopyTexels(r.ctx, image.At(0, 0, 0), amd.HostTexels(texels, hsa.Pitch{}), image.Shape().Extent()))
}

func (r *imageRig) read(image *amd.Image) []byte {
	r.t.Helper()
	s := image.Shape()
	texels := make([]byte, texelsIn(s.Extent())*int(s.Format.TexelSize()))
	r.await(r.EnqueueCopyTexels(r.ctx, amd.HostTexels(texels, hsa.Pitch{}), image.At(0, 0, 0), s.Extent()))
	return texels
}

// launch runs a kernel with one thread for each texel of an extent.
func (r *imageRig) launch(name string, extent [3]uint32, images []amd.ImageUse, uses ...amd.Use) (amd.Event, error) {
	var d hsa.Dispatch
	must(r.t, d.Set(value(r.program.Kernel(name)), hsa.Shape{Groups: [3]uint32{1, extent[1], extent[2]}, GroupSize: [3]uint32{extent[0], 1, 1}}))
	var args []kfd.Addr
	for _, use := range images {
		args = append(args, value(use.Image.On(r.device)))
	}
	for _, use := range uses {
		args = append(args, value(use.Memory.On(r.device)).Addr())
	}
	for i, arg := range args {
		binary.LittleEndian.PutUint64(d.Args()[8*i:], uint64(arg))
	}
	return r.EnqueueUsingImages(r.ctx, amd.Launch(&d), images, uses)
}

// load returns the four registers that a kernel gets for each texel of an extent.
func (r *imageRig) load(image *amd.Image, extent [3]uint32) []byte {
	r.t.Helper()
	registers := r.newBuffer(hsa.HostCoherent, rig.Noise(9, 16*texelsIn(extent)))
	r.await(r.launch("load_"+geometryKernels[image.Shape().Geometry], extent,
		[]amd.ImageUse{{Image: image}}, amd.Use{Memory: registers, Access: roc.AccessWrite}))
	loaded := r.bytesOf(registers)
	must(r.t, registers.Free(r.ctx))
	return loaded
}

// store is the reverse of load.
func (r *imageRig) store(image *amd.Image, extent [3]uint32, registers []byte) {
	r.t.Helper()
	source := r.newBuffer(hsa.HostCoherent, registers)
	r.await(r.launch("store_"+geometryKernels[image.Shape().Geometry], extent,
		[]amd.ImageUse{{Image: image, Access: roc.AccessWrite}}, amd.Use{Memory: source}))
	must(r.t, source.Free(r.ctx))
}

// asRegisters is what a kernel loads from texels of rgba8Uint.
func asRegisters(texels []byte) (registers []byte) {
	for _, channel := range texels {
		registers = append(registers, channel, 0, 0, 0)
	}
	return registers
}

// refusedWith checks an error of a floor below hipapi.
func refusedWith(t *testing.T, err, want error, part string) {
	t.Helper()
	if !errors.Is(err, want) || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want %q with %q", err, want, part)
	}
}
