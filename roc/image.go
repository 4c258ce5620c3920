package roc

import (
	"errors"
	"fmt"
	"sync"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
)

// An Image is texels in linear memory, with the descriptor through which one
// device's kernels load and store them. Its methods are safe for concurrent use.
//
// Copies and fills need no descriptor: they work on [Image.Window].
type Image struct {
	*imageStorage
	format hsa.ImageFormat
	handle kfd.Addr
}

// imageStorage is what an image shares with its views.
type imageStorage struct {
	device *Device
	shape  hsa.ImageShape // in the first format
	texels Span
	layout hsa.Pitch

	// private is the memory that the image allocated: its texels, or their shadow.
	// Where there is any, it is what descriptors point at.
	private       *Buffer
	privateLayout hsa.Pitch
	descriptors   *Buffer

	mu    sync.Mutex
	views map[hsa.ImageFormat]*Image // nil once freed
}

const (
	descriptorSlot = 64
	// maxViews is the most formats that have one size of texel, which is 4 bytes.
	maxViews = 12
)

// NewImage allocates an image in VRAM, not cleared, in the GPU's own layout.
func (d *Device) NewImage(shape hsa.ImageShape) (*Image, error) {
	s := &imageStorage{device: d, shape: shape}
	if err := s.allocate(); err != nil {
		return nil, err
	}
	s.texels, s.layout = s.private.Span(), s.privateLayout
	return s.open()
}

// NewImageOver makes an image of texels that lie in memory, from its start. A
// pitch of 0 is the tightest. The memory must outlive the image.
//
// If the GPU cannot take the address or the pitches, kernels get a shadow copy in
// their place, which the caller keeps current: see [Image.Shadow].
func (d *Device) NewImageOver(memory Span, shape hsa.ImageShape, layout hsa.Pitch) (*Image, error) {
	layout, size, err := shape.Lay(layout)
	if err != nil {
		return nil, err
	}
	s := &imageStorage{device: d, shape: shape, layout: layout}
	if s.texels, err = memory.Slice(0, size); err != nil {
		return nil, fmt.Errorf("the image does not fit in its memory: %w", err)
	}
	if err := s.texels.check(); err != nil {
		return nil, err
	}
	if !d.reach(memory.memory) {
		return nil, fmt.Errorf("memory at %#x: %w", uint64(memory.addr), ErrOtherDevice)
	}
	if _, err = s.describe(shape.Format); errors.Is(err, hsa.ErrImageLayout) {
		err = s.allocate()
	}
	if err != nil {
		return nil, err
	}
	return s.open()
}

func (s *imageStorage) allocate() error {
	layout, size, err := s.device.agent.ImageLayout(s.shape)
	if err != nil {
		return err
	}
	s.privateLayout = layout
	s.private, err = s.device.NewBuffer(hsa.VRAM, size)
	return err
}

// open makes the first view, or else frees the storage. Like ROCr, it keeps
// descriptors in system memory, where the CPU can write them on any machine.
func (s *imageStorage) open() (image *Image, err error) {
	s.views = make(map[hsa.ImageFormat]*Image)
	if s.descriptors, err = s.device.NewBuffer(hsa.HostControl, maxViews*descriptorSlot); err == nil {
		image, err = s.view(s.shape.Format)
	}
	if err != nil {
		return nil, errors.Join(err, s.free())
	}
	return image, nil
}

func (s *imageStorage) describe(format hsa.ImageFormat) ([]byte, error) {
	shape := s.shape
	shape.Format = format
	if s.private != nil {
		return s.device.agent.ImageDescriptor(shape, s.privateLayout, s.private.Addr())
	}
	return s.device.agent.ImageDescriptor(shape, s.layout, s.texels.Addr())
}

func (s *imageStorage) view(format hsa.ImageFormat) (*Image, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.views == nil {
		return nil, errImageFreed
	}
	if view := s.views[format]; view != nil {
		return view, nil
	}
	if _, err := s.shape.As(format); err != nil {
		return nil, err
	}
	descriptor, err := s.describe(format)
	if err != nil {
		return nil, err
	}
	if err := s.device.agent.Enter(); err != nil {
		return nil, err
	}
	defer s.device.agent.Leave()
	slot := s.descriptors.Span().part(uint64(len(s.views))*descriptorSlot, descriptorSlot)
	copy(slot.Bytes(), descriptor)
	s.views[format] = &Image{s, format, slot.Addr()}
	return s.views[format], nil
}

var errImageFreed = fmt.Errorf("the image: %w", ErrFreed)

func (s *imageStorage) free() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.views == nil {
		return errImageFreed
	}
	s.views = nil
	var err error
	for _, b := range []*Buffer{s.private, s.descriptors} {
		if b != nil {
			err = errors.Join(err, b.Free())
		}
	}
	return err
}

// View returns the same bytes as texels of another format of the same size. Each
// view is made once, and lives as long as the image.
func (i *Image) View(format hsa.ImageFormat) (*Image, error) { return i.view(format) }

// Free gives up the image and all its views. No queued work may use them any more.
func (i *Image) Free() error { return i.free() }

// Span returns the image's texels.
func (i *Image) Span() Span { return i.texels }

// Resolve returns a part of the texels as it is.
func (i *Image) Resolve(_ *Device, part Span) (Span, error) { return part, nil }

// Share lets a peer's commands reach the texels.
func (i *Image) Share(peer *Device) error { return i.texels.memory.Share(peer) }

// Shape returns what the image holds.
func (i *Image) Shape() hsa.ImageShape {
	shape := i.shape
	shape.Format = i.format
	return shape
}

// Handle returns the argument that a kernel takes for the image.
func (i *Image) Handle() (kfd.Addr, error) {
	if i.descriptors.freed.Load() {
		return 0, errImageFreed
	}
	return i.handle, i.texels.check()
}

// Window returns a region's bytes from its first texel to its last, and its shape
// with the image's pitches on both sides.
func (i *Image) Window(region hsa.ImageRegion) (Span, hsa.Rect, error) {
	if _, err := i.Handle(); err != nil {
		return Span{}, hsa.Rect{}, err
	}
	return i.window(i.texels, i.layout, region)
}

func (s *imageStorage) window(texels Span, layout hsa.Pitch, region hsa.ImageRegion) (Span, hsa.Rect, error) {
	offset, rect, err := s.shape.Locate(layout, region)
	if err != nil {
		return Span{}, hsa.Rect{}, err
	}
	size, _ := rect.Footprint(layout)
	return texels.part(offset, size), rect, nil
}

// Shadow returns the copy that kernels see in place of the texels, if there is
// one, and the shape of a copy from all texels to it. That copy must come before a
// kernel if the texels have changed, and the reverse one after a kernel that stores.
func (i *Image) Shadow() (shadow Span, fromTexels hsa.Rect, exists bool) {
	if i.private == nil || i.texels.memory == &i.private.Memory {
		return Span{}, hsa.Rect{}, false
	}
	shadow, fromTexels, _ = i.window(i.private.Span(), i.privateLayout, i.shape.Whole())
	fromTexels.Src = i.layout
	return shadow, fromTexels, true
}
