package amd

import (
	"context"
	"fmt"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

// A window is where a box of texels lies, from its first byte to its last: in an
// object and its copy on one device, or else in ordinary memory.
type window struct {
	memory *Memory
	span   roc.Span
	host   []byte
	shape  hsa.Rect // with the window's pitches on both sides
	// solid is set if the window has no other bytes that anybody cares for.
	solid bool
}

func isSolid(shape hsa.Rect) bool { return shape.Flatten().IsLine() }

// use is what an access to the box means for the whole window.
func (w window) use(access roc.Access) Use {
	if access == roc.AccessWriteInvalidate && !w.solid {
		access = roc.AccessWrite
	}
	return Use{w.memory, access}
}

// window returns a view that lasts only while the caller holds the objects token.
func (m *Memory) window(ctx context.Context, d *Device, offset uint64, shape hsa.Rect) (window, error) {
	size, _ := shape.Footprint(shape.Src)
	part, err := m.part(offset, size)
	if err != nil {
		return window{}, err
	}
	span, err := m.spanOn(ctx, d, part)
	return window{memory: &Memory{owner: m.owner, extent: part}, span: span, shape: shape, solid: isSolid(shape)}, err
}

func (i *Image) window(ctx context.Context, d *Device, region hsa.ImageRegion) (window, error) {
	if err := i.check(d.context); err != nil {
		return window{}, err
	}
	offset, shape, err := i.shape.Locate(i.layout, region)
	if err != nil {
		return window{}, err
	}
	w, err := i.memory.window(ctx, d, offset, shape)
	whole, part := i.shape.Extent(), region.Extent
	w.solid = w.solid || i.padded && part[0] == whole[0] && (part[1] == whole[1] || part[2] == 1)
	return w, err
}

// Texels is one side of [HostQueue.EnqueueCopyTexels].
type Texels struct {
	image  *Image
	origin [3]uint32
	memory *Memory
	host   []byte
	layout hsa.Pitch
}

// At stands for the image's texels from an origin on. z counts slices or layers.
func (i *Image) At(x, y, z uint32) Texels { return Texels{image: i, origin: [3]uint32{x, y, z}} }

// Texels stands for texels that lie in the object, from its start. A pitch of 0 is
// the tightest.
func (m *Memory) Texels(layout hsa.Pitch) Texels { return Texels{memory: m, layout: layout} }

// HostTexels is like [Memory.Texels] for ordinary memory, which is in use until the
// copy is complete.
func HostTexels(bytes []byte, layout hsa.Pitch) Texels { return Texels{host: bytes, layout: layout} }

// locate finds a box of texels like those of an image.
func (t Texels) locate(ctx context.Context, q *HostQueue, like hsa.ImageShape, extent [3]uint32) (window, error) {
	if t.image != nil {
		if _, err := like.As(t.image.shape.Format); err != nil {
			return window{}, err
		}
		return t.image.window(ctx, q.device, hsa.ImageRegion{Origin: t.origin, Extent: extent})
	}
	like.Width, like.Height, like.Depth = extent[0], extent[1], extent[2]
	layout, size, err := like.Lay(t.layout)
	if err != nil {
		return window{}, err
	}
	_, shape, err := like.Locate(layout, like.Whole())
	switch {
	case err != nil:
		return window{}, err
	case t.memory != nil:
		if err := q.checkObject(t.memory); err != nil {
			return window{}, err
		}
		return t.memory.window(ctx, q.device, 0, shape)
	case size > uint64(len(t.host)):
		return window{}, fmt.Errorf("%w: the texels span %d bytes, and the slice has %d", roc.ErrOutOfRange, size, len(t.host))
	}
	return window{host: t.host[:size], shape: shape}, nil
}

// EnqueueCopyTexels copies a box of texels, of which at least one side is in an
// image. It converts nothing, so two images need texels of one size. The sides may
// overlap.
func (q *HostQueue) EnqueueCopyTexels(ctx context.Context, dst, src Texels, extent [3]uint32, after ...Event) (event Event, err error) {
	err = q.device.context.withObjects(ctx, func() (err error) {
		event, err = q.copyTexels(ctx, dst, src, extent, after)
		return err
	})
	return event, err
}

func (q *HostQueue) copyTexels(ctx context.Context, dst, src Texels, extent [3]uint32, after []Event) (Event, error) {
	image := dst.image
	if image == nil {
		image = src.image
	}
	if image == nil {
		return Event{}, fmt.Errorf("%w: neither side of the copy is an image", hsa.ErrInvalidImage)
	}
	to, err := dst.locate(ctx, q, image.shape, extent)
	if err != nil {
		return Event{}, fmt.Errorf("destination: %w", err)
	}
	from, err := src.locate(ctx, q, image.shape, extent)
	if err != nil {
		return Event{}, fmt.Errorf("source: %w", err)
	}
	c, uses := Copy(to.span, from.span), []Use{from.use(roc.AccessRead), to.use(roc.AccessWriteInvalidate)}
	switch {
	case to.memory == nil:
		c, uses = Read(to.host, from.span), uses[:1]
	case from.memory == nil:
		c, uses = Write(to.span, from.host), uses[1:]
	}
	to.shape.Src = from.shape.Src
	return q.enqueueUsing(ctx, c.Over(to.shape), uses, after)
}

// EnqueueFillImage sets a region to a colour, as [hsa.ImageFormat.Texel] converts it.
func (q *HostQueue) EnqueueFillImage(ctx context.Context, i *Image, region hsa.ImageRegion, color hsa.Color, after ...Event) (event Event, err error) {
	err = q.device.context.withObjects(ctx, func() error {
		w, err := i.window(ctx, q.device, region)
		if err != nil {
			return err
		}
		texel, err := i.shape.Format.Texel(color)
		if err != nil {
			return err
		}
		pattern, err := roc.NewPattern(texel)
		if err == nil {
			event, err = q.enqueueUsing(ctx, Fill(w.span, pattern).Over(w.shape), []Use{w.use(roc.AccessWriteInvalidate)}, after)
		}
		return err
	})
	return event, err
}
