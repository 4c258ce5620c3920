package test

import (
	"bytes"
	"context"
	"math"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func TestMapImageLayers(t *testing.T) {
	eachImageMachine(t, func(t *testing.T, variant string) {
		r := openImages(t, variant)[0]
		for _, geometry := range []hsa.Geometry{hsa.Geometry1DLayered, hsa.Geometry2DLayered} {
			s := shapeOf(geometry, rgba8, 70, 3, 5)
			image, layers := r.newImage(s), s.Layers(1, 3)
			layer := 4 * texelsIn(s.Extent()) / 5
			want := rig.Noise(1, 5*layer)
			r.write(image, want)

			mapping, event, err := r.EnqueueMapImage(r.ctx, image, layers, roc.AccessWrite)
			r.await(event, err)
			rig.Equal(t, "the mapping's pitches", mapping.Layout(), image.Layout())
			rig.Equal(t, "the slice pitch", mapping.Layout().Slice, 512*uint64(s.Extent()[1]))
			if variant != "" {
				rig.Equal(t, "whether it is direct", mapping.Direct(), strings.Contains(variant, "bar=large"))
			}
			mapped := texelBox{mapping.Bytes(), mapping.Layout()}
			rig.SameBytes(t, "the layers", mapped.get(layers.Extent), want[layer:4*layer])
			copy(want[layer:], rig.Noise(2, 3*layer))
			mapped.set(layers.Extent, want[layer:])

			refusedWith(t, image.Free(r.ctx), amd.ErrMapped, "")
			must(t, r.UnmapImage(r.ctx, mapping))
			refusedWith(t, r.UnmapImage(r.ctx, mapping), roc.ErrUnmapped, "")
			rig.SameBytes(t, "the image", r.read(image), want)
			must(t, image.Free(r.ctx))
		}
	})
}

func TestMappedRegionLeavesItsNeighboursAlone(t *testing.T) {
	eachImageMachine(t, func(t *testing.T, variant string) {
		r := openImages(t, variant)[0]
		s := shapeOf(hsa.Geometry2D, r32Uint, 3, 2, 0)
		image := r.newImage(s)
		column := func(x uint32) hsa.ImageRegion {
			return hsa.ImageRegion{Origin: [3]uint32{x}, Extent: [3]uint32{1, 2, 1}}
		}
		r.write(image, make([]byte, 24))

		left := value(r.MapImage(r.ctx, image, column(0), roc.AccessWrite))
		r.await(r.EnqueueFillImage(r.ctx, image, column(1), hsa.Color{0x07070707}))
		middle := value(r.MapImage(r.ctx, image, column(1), roc.AccessRead))
		rig.SameBytes(t, "the filled column", texelBox{middle.Bytes(), middle.Layout()}.get(column(1).Extent), bytes.Repeat([]byte{7}, 8))
		refusedWith(t, image.Memory().Free(r.ctx), amd.ErrMapped, "")

		clear(middle.Bytes()) // which is not written back
		texelBox{left.Bytes(), left.Layout()}.set(column(0).Extent, bytes.Repeat([]byte{5}, 8))
		must(t, r.UnmapImage(r.ctx, middle), r.UnmapImage(r.ctx, left))
		rig.SameBytes(t, "the image", r.read(image), bytes.Repeat([]byte{5, 5, 5, 5, 7, 7, 7, 7, 0, 0, 0, 0}, 2))
	})
}

func TestImportImage(t *testing.T) {
	rig.NeedsOfDriver(t, kfd.FeatureExportDMABuf)
	eachImageMachine(t, func(t *testing.T, variant string) {
		r := openImages(t, variant)[0]
		const size, offset = 8 * kib, 512
		s := shapeOf(hsa.Geometry2D, rgba8Uint, 10, 4, 0)
		exported := value(r.device.GPU().NewSoleBuffer(hsa.VRAM, size, 0))
		file, _, err := exported.Export(false)
		must(t, err)
		defer file.Close()

		for _, pitch := range []uint64{512, 44} { // the second needs a shadow
			config := amd.ImageConfig{Shape: s, Layout: hsa.Pitch{Row: pitch}}
			image := value(r.device.ImportImage(file, offset, config))
			rig.Equal(t, "the kind of memory", value(image.Memory().On(r.device)).Memory().Kind(), roc.KindInterop)
			for seed := range byte(2) {
				want, got := rig.Noise(seed, size), make([]byte, size)
				texels := texelBox{want[offset:], image.Layout()}
				r.await(r.Enqueue(r.ctx, amd.Write(exported.Span(), want)))
				rig.SameBytes(t, "what the exporter wrote", r.load(image, s.Extent()), asRegisters(texels.get(s.Extent())))

				texels.set(s.Extent(), rig.Noise(7, 160))
				r.store(image, s.Extent(), asRegisters(rig.Noise(7, 160)))
				r.await(r.Enqueue(r.ctx, amd.Read(got, exported.Span())))
				rig.SameBytes(t, "what the exporter reads", got, want)
			}
			must(t, image.Free(r.ctx))
			refusedWith(t, errOf(r.device.ImportImage(file, 1<<30, config)), roc.ErrOutOfRange, "offset")
		}
	})
}

func TestImageSizeAndAlignment(t *testing.T) {
	eachImageMachine(t, func(t *testing.T, variant string) {
		r := openImages(t, variant)[0]
		s := shapeOf(hsa.Geometry2D, rgba8, 65, 3, 0)
		image := r.newImage(s)
		rig.Equal(t, "the layout", image.Layout(), hsa.Pitch{Row: 512, Slice: 1536})
		rig.Equal(t, "the size", image.Memory().Size(), 1536)
		rig.Equal(t, "the misalignment", value(image.Memory().On(r.device)).Addr()%256, 0)

		// A buffer need not pad its last row.
		config := amd.ImageConfig{Shape: s, Layout: hsa.Pitch{Row: 512}}
		must(t, errOf(r.newBuffer(hsa.VRAM, make([]byte, 1284)).NewImage(config)))
		refusedWith(t, errOf(r.newBuffer(hsa.VRAM, make([]byte, 1283)).NewImage(config)), roc.ErrOutOfRange, "1284")
	})
}

func TestImageRefusals(t *testing.T) {
	r := openImages(t, "gfx1100")[0]
	s := shapeOf(hsa.Geometry3D, rgba8, 4, 4, 4)
	buffer := r.newBuffer(hsa.VRAM, make([]byte, 256))
	for part, change := range map[string]func(*amd.ImageConfig){
		"unknown geometry":               func(c *amd.ImageConfig) { c.Shape.Geometry = 6 },
		"unknown channel type":           func(c *amd.ImageConfig) { c.Shape.Format.Type = 13 },
		"channels, and not 3":            func(c *amd.ImageConfig) { c.Shape.Format.Channels = 3 },
		"width of a 3D image":            func(c *amd.ImageConfig) { c.Shape.Width = 16385 },
		"height of a 3D image":           func(c *amd.ImageConfig) { c.Shape.Height = 0 },
		"to 8192, and not 8193":          func(c *amd.ImageConfig) { c.Shape.Depth = 8193 },
		"depth of a 2D image":            func(c *amd.ImageConfig) { c.Shape.Geometry = hsa.Geometry2D },
		"to 1073741823,":                 func(c *amd.ImageConfig) { c.Shape = shapeOf(hsa.Geometry1DBuffer, rgba8, 1<<30, 0, 0) },
		"unknown permission":             func(c *amd.ImageConfig) { c.Permission = 3 },
		"row pitch of 15":                func(c *amd.ImageConfig) { c.Layout.Row = 15 },
		"row pitch of 46116860184273879": func(c *amd.ImageConfig) { c.Layout.Row = 1 << 62 },
		"slice pitch of 63":              func(c *amd.ImageConfig) { c.Layout.Slice = 63 },
	} {
		config := amd.ImageConfig{Shape: s}
		change(&config)
		refusedWith(t, errOf(buffer.NewImage(config)), hsa.ErrInvalidImage, part)
		refusedWith(t, errOf(r.context.NewImage(config)), hsa.ErrInvalidImage, "")
	}

	image, host := value(buffer.NewImage(amd.ImageConfig{Shape: s})), amd.HostTexels(make([]byte, 255), hsa.Pitch{})
	narrow := r.newImage(shapeOf(hsa.Geometry3D, hsa.ImageFormat{Channels: 1, Type: hsa.Uint8}, 4, 4, 4))
	copied := func(dst, src amd.Texels, extent ...uint32) error {
		return errOf(r.EnqueueCopyTexels(r.ctx, dst, src, [3]uint32(extent)))
	}
	refusedWith(t, copied(image.At(math.MaxUint32, 0, 0), host, 2, 1, 1), hsa.ErrInvalidImage, "no region")
	refusedWith(t, copied(image.At(0, 0, 0), host, 1, 0, 1), hsa.ErrInvalidImage, "no region")
	refusedWith(t, copied(image.At(0, 0, 0), host, 4, 4, 4), roc.ErrOutOfRange, "source: ")
	refusedWith(t, copied(buffer.Texels(hsa.Pitch{Row: 17}), image.At(0, 0, 0), 4, 4, 4), roc.ErrOutOfRange, "destination: ")
	refusedWith(t, copied(image.At(0, 0, 0), narrow.At(0, 0, 0), 1, 1, 1), hsa.ErrInvalidImage, "a texel of")
	refusedWith(t, copied(host, buffer.Texels(hsa.Pitch{}), 1, 1, 1), hsa.ErrInvalidImage, "neither")
	refusedWith(t, errOf(r.MapImage(r.ctx, image, s.Layers(2, 3), roc.AccessRead)), hsa.ErrInvalidImage, "no region")
	refusedWith(t, errOf(r.EnqueueFillImage(r.ctx, nil, s.Whole(), hsa.Color{})), roc.ErrOtherDevice, "nil")

	must(t, buffer.Free(r.ctx))
	refusedWith(t, copied(image.At(0, 0, 0), host, 1, 1, 1), roc.ErrFreed, "image")
	must(t, image.Free(r.ctx))
}

func TestFreeOfAnImageWaitsForItsCommands(t *testing.T) {
	r := openImages(t, "gfx1100")[0]
	s := shapeOf(hsa.Geometry2D, rgba8, 4, 4, 0)
	buffer := r.newBuffer(hsa.VRAM, make([]byte, 64))
	image, gate := value(buffer.NewImage(amd.ImageConfig{Shape: s})), make(chan struct{})
	must(t, errOf(r.Enqueue(r.ctx, amd.HostFunc(func() error {
		<-gate
		return nil
	}))), errOf(r.launch("invert", s.Extent(), []amd.ImageUse{{Image: image, Access: roc.AccessWrite}})))

	ctx, cancel := context.WithCancel(r.ctx)
	go func() {
		rig.Pause()
		cancel()
	}()
	refusedWith(t, image.Free(ctx), context.Canceled, "")
	close(gate)
	must(t, image.Free(r.ctx))
	rig.SameBytes(t, "the buffer", r.bytesOf(buffer), bytes.Repeat([]byte{255}, 64))
}
