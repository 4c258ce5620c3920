package amd

import (
	"context"
	"fmt"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

// An ImageMapping is the CPU's view of a region of an image. While it is open,
// commands may not write the region, nor read it if it is for writing.
//
// Whole rows of an image's own memory, any other run of bytes, and any region of
// host memory are a [Mapping] of the image's memory. Any other region is copied out
// and back without gaps, so that the texels and bytes beside it stay free for use.
type ImageMapping struct {
	image  *Image
	device *Device
	region hsa.ImageRegion
	access roc.Access
	bytes  []byte // if they are a copy
	layout hsa.Pitch
	linear *Mapping // nil if the bytes are a copy
	ended  bool     // guarded like the image
}

// Bytes returns the region from its first texel on. The bytes are good from when
// the map is complete, and the slice dies when the unmap is enqueued.
func (m *ImageMapping) Bytes() []byte {
	if m.linear != nil {
		return m.linear.Bytes()
	}
	return m.bytes
}

// Layout returns how far apart rows, and slices or layers, lie in the bytes.
func (m *ImageMapping) Layout() hsa.Pitch { return m.layout }

// Direct reports whether the bytes are the device's memory itself.
func (m *ImageMapping) Direct() bool { return m.linear != nil && m.linear.Direct() }

func (m *ImageMapping) sides() (image, host Texels) {
	return Texels{image: m.image, origin: m.region.Origin}, HostTexels(m.bytes, m.layout)
}

// EnqueueMapImage maps a region, such as one of [hsa.ImageShape.Layers], once the
// event is complete.
func (q *HostQueue) EnqueueMapImage(ctx context.Context, i *Image, region hsa.ImageRegion, access roc.Access, after ...Event) (mapping *ImageMapping, event Event, err error) {
	err = q.device.context.withObjects(ctx, func() error {
		w, err := i.window(ctx, q.device, region)
		if err != nil {
			return err
		}
		m := &ImageMapping{image: i, device: q.device, region: region, access: access, layout: i.layout}
		if w.solid || i.memory.unified() {
			m.linear, event, err = q.mapObject(ctx, w.memory, 0, w.memory.size(), access, after)
		} else {
			event, err = q.copyOut(ctx, m, w, after)
		}
		if err == nil {
			mapping = m
			i.maps++
		}
		return err
	})
	return mapping, event, err
}

func (q *HostQueue) copyOut(ctx context.Context, m *ImageMapping, w window, after []Event) (event Event, err error) {
	if m.access > roc.AccessWriteInvalidate {
		return Event{}, fmt.Errorf("%w: a map with access %d", roc.ErrOutOfRange, m.access)
	}
	m.layout = hsa.Pitch{Row: w.shape.Width, Slice: w.shape.Width * w.shape.Height}
	m.bytes = make([]byte, m.layout.Slice*w.shape.Depth)
	if image, host := m.sides(); m.access == roc.AccessWriteInvalidate {
		event, err = q.Join(ctx, after...)
	} else {
		event, err = q.copyTexels(ctx, host, image, m.region.Extent, after)
	}
	if err == nil {
		m.image.memory.maps++
	}
	return event, err
}

// EnqueueUnmapImage ends a mapping on a queue of its device. Only a mapping for
// writing is written back.
func (q *HostQueue) EnqueueUnmapImage(ctx context.Context, m *ImageMapping, after ...Event) (Event, error) {
	if m == nil || m.device != q.device {
		return Event{}, fmt.Errorf("the mapping is nil, or %w", roc.ErrOtherDevice)
	}
	return q.unmapImage(ctx, m, true, after)
}

func (q *HostQueue) unmapImage(ctx context.Context, m *ImageMapping, writeBack bool, after []Event) (event Event, err error) {
	err = q.device.context.withObjects(ctx, func() (err error) {
		switch image, host := m.sides(); {
		case m.ended:
			return roc.ErrUnmapped
		case m.linear != nil:
			event, err = q.unmapObject(ctx, m.linear, writeBack, after)
		case writeBack && m.access != roc.AccessRead && !m.image.memory.freed:
			event, err = q.copyTexels(ctx, image, host, m.region.Extent, after)
		default:
			event, err = q.Join(ctx, after...)
		}
		if err != nil && q.device.gpu.Err() == nil {
			return err
		}
		if m.linear == nil {
			m.image.memory.maps--
		}
		m.image.maps--
		m.ended = true
		return err
	})
	return event, err
}

// MapImage is [HostQueue.EnqueueMapImage] with a wait for its event. After an error
// nothing is mapped.
func (q *HostQueue) MapImage(ctx context.Context, i *Image, region hsa.ImageRegion, access roc.Access) (*ImageMapping, error) {
	mapping, event, err := q.EnqueueMapImage(ctx, i, region, access)
	if err != nil {
		return nil, err
	}
	if err := event.Finish(ctx); err != nil {
		undo(func(ctx context.Context) { _, _ = q.unmapImage(ctx, mapping, false, nil) })
		return nil, err
	}
	return mapping, nil
}

// UnmapImage is [HostQueue.EnqueueUnmapImage] with a wait for its event.
func (q *HostQueue) UnmapImage(ctx context.Context, m *ImageMapping) error {
	event, err := q.EnqueueUnmapImage(ctx, m)
	if err != nil {
		return err
	}
	return event.Finish(ctx)
}
