package amd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc"
)

// A Permission says what kernels may do with an image. It does not bind copies,
// fills and maps.
type Permission uint8

// The permissions.
const (
	ReadWrite Permission = iota
	ReadOnly
	WriteOnly
)

// ImageConfig describes an [Image].
type ImageConfig struct {
	Shape      hsa.ImageShape
	Permission Permission
	// Layout is how the texels lie in a buffer or a dma-buf. A pitch of 0 is the
	// tightest. An image with memory of its own takes none.
	Layout hsa.Pitch
}

// An Image is a layout of texels over a [Memory], or a view of one in another
// format. It shares that object's copies, versions and order of commands. Its
// methods are safe for concurrent use.
type Image struct {
	*imageState
	shape hsa.ImageShape
}

// imageState is what an image and its views have in common. The context's objects
// token guards what changes.
type imageState struct {
	memory     *Memory
	layout     hsa.Pitch
	permission Permission
	padded     bool        // the bytes between rows and slices are nobody's
	imported   *roc.Buffer // nil unless the memory is a dma-buf's

	views   map[hsa.ImageFormat]*Image
	devices map[*Device]*deviceImage
	maps    int
	freed   bool
}

// deviceImage is an image as one device's kernels see it.
type deviceImage struct {
	*roc.Image
	shadowVersion uint64 // of the memory, when the shadow last equalled it
}

// NewImage returns an image with memory of its own, not cleared, in the layout of
// the first device that has image hardware.
func (c *Context) NewImage(config ImageConfig) (*Image, error) {
	if config.Layout != (hsa.Pitch{}) {
		return nil, fmt.Errorf("%w: the GPU chooses the layout of an image that has its own memory", hsa.ErrInvalidImage)
	}
	var size uint64
	var err error
	if config.Layout, size, err = c.imageLayout(config); err != nil {
		return nil, err
	}
	image := newImage(c.newMemory(hsa.VRAM, size), config)
	image.padded = true
	return image, nil
}

// NewImage returns an image whose texels are the object's bytes, from its start.
// It counts as one of the object's views. A device that cannot take the layout
// works on a shadow copy, which [HostQueue.EnqueueUsingImages] keeps current.
func (m *Memory) NewImage(config ImageConfig) (*Image, error) {
	size, err := m.context.layImage(&config)
	if err != nil {
		return nil, err
	}
	view, err := m.Sub(0, size)
	if err != nil {
		return nil, fmt.Errorf("the image's memory: %w", err)
	}
	return newImage(view, config), nil
}

// ImportImage is like [Memory.NewImage] for the bytes of a dma-buf from offset on.
// The caller may then close the file. The exporter must have chosen a linear
// layout, which nothing here can check.
func (d *Device) ImportImage(file *os.File, offset uint64, config ImageConfig) (*Image, error) {
	size, err := d.context.layImage(&config)
	if err != nil {
		return nil, err
	}
	buffer, err := d.gpu.Import(file, offset, size)
	if err != nil {
		return nil, err
	}
	memory, err := d.Adopt(&buffer.Memory)
	if err != nil {
		return nil, errors.Join(err, buffer.Free())
	}
	image := newImage(memory, config)
	image.imported = buffer
	return image, nil
}

// imageLayout checks a configuration, and asks the first device that has image
// hardware how it would lay the image out.
func (c *Context) imageLayout(config ImageConfig) (layout hsa.Pitch, size uint64, err error) {
	if err := c.Err(); err != nil {
		return layout, 0, err
	}
	if config.Permission > WriteOnly {
		return layout, 0, fmt.Errorf("%w: unknown permission %d", hsa.ErrInvalidImage, config.Permission)
	}
	first := slices.IndexFunc(c.devices, func(d *Device) bool { return d.agent().HasImages() })
	return c.devices[max(first, 0)].agent().ImageLayout(config.Shape)
}

// layImage completes the caller's layout, and returns the bytes that it spans.
func (c *Context) layImage(config *ImageConfig) (size uint64, err error) {
	if _, _, err = c.imageLayout(*config); err == nil {
		config.Layout, size, err = config.Shape.Lay(config.Layout)
	}
	return size, err
}

func newImage(m *Memory, config ImageConfig) *Image {
	state := &imageState{memory: m, layout: config.Layout, permission: config.Permission, devices: make(map[*Device]*deviceImage)}
	image := &Image{state, config.Shape}
	state.views = map[hsa.ImageFormat]*Image{config.Shape.Format: image}
	return image
}

// Shape returns what the image holds.
func (i *Image) Shape() hsa.ImageShape { return i.shape }

// Layout returns how the texels lie in [Image.Memory].
func (i *Image) Layout() hsa.Pitch { return i.layout }

// Memory returns the object that holds the texels, which goes with the image. If
// that is the image's own, the bytes between rows and slices are undefined.
func (i *Image) Memory() *Memory { return i.memory }

func (i *Image) check(c *Context) error {
	switch {
	case i == nil || i.memory.context != c:
		return fmt.Errorf("the image is nil, or %w", roc.ErrOtherDevice)
	case i.freed || i.memory.freed:
		return fmt.Errorf("the image: %w", roc.ErrFreed)
	}
	return nil
}

func (i *Image) locked(ctx context.Context, body func() error) error {
	c := i.memory.context
	return c.withObjects(ctx, func() error {
		if err := i.check(c); err != nil {
			return err
		}
		return body()
	})
}

// View returns the same bytes as texels of another format of the same size. Each
// view is made once, and lives as long as the image.
func (i *Image) View(format hsa.ImageFormat) (view *Image, err error) {
	err = i.locked(context.Background(), func() error {
		shape, err := i.shape.As(format)
		view = i.views[format]
		if view == nil && err == nil {
			view = &Image{i.imageState, shape}
			i.views[format] = view
		}
		return err
	})
	return view, err
}

// On returns the argument that a device's kernels take for the image, which never
// changes. Launches that use it go through [HostQueue.EnqueueUsingImages].
func (i *Image) On(d *Device) (handle kfd.Addr, err error) {
	err = i.locked(context.Background(), func() error {
		image, err := i.on(context.Background(), d)
		if err != nil {
			return err
		}
		view, err := image.View(i.shape.Format)
		if err == nil {
			handle, err = view.Handle()
		}
		return err
	})
	return handle, err
}

func (i *Image) on(ctx context.Context, d *Device) (*deviceImage, error) {
	if image := i.devices[d]; image != nil {
		return image, nil
	}
	span, err := i.memory.spanOn(ctx, d, i.memory.extent)
	if err != nil {
		return nil, err
	}
	image, err := d.gpu.NewImageOver(span, i.shape, i.layout)
	if err != nil {
		return nil, err
	}
	i.devices[d] = &deviceImage{Image: image}
	return i.devices[d], nil
}

// Free waits for the commands that name the image or its memory, and ends it and
// all its views. A buffer under it stays. If ctx ends first, nothing changes.
func (i *Image) Free(ctx context.Context) error {
	for {
		var pending Event
		err := i.memory.context.withObjects(ctx, func() error {
			switch {
			case i.freed:
				return fmt.Errorf("the image: %w", roc.ErrFreed)
			case i.maps > 0 || i.memory.parent == nil && i.memory.maps > 0:
				return ErrMapped
			case !i.memory.last.SeenComplete():
				pending = i.memory.last
				return nil
			}
			return i.release()
		})
		if pending.IsZero() {
			return err
		}
		if err := pending.AwaitCompletion(ctx); err != nil {
			return err
		}
	}
}

func (i *Image) release() (err error) {
	i.freed = true
	if !i.memory.freed { // or it went with the buffer
		err = i.memory.release()
	}
	for _, image := range i.devices {
		err = errors.Join(err, image.Free())
	}
	if i.imported != nil {
		err = errors.Join(err, i.imported.Free())
	}
	return err
}
