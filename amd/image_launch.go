package amd

import (
	"context"
	"fmt"
	"slices"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

// An ImageUse says what a kernel does with an image.
type ImageUse struct {
	Image  *Image
	Access roc.Access
}

func (u ImageUse) check(c *Context) error {
	switch err := u.Image.check(c); {
	case err != nil:
		return err
	case u.Access != roc.AccessRead && u.Image.permission == ReadOnly:
		return fmt.Errorf("%w: kernels may only read it", hsa.ErrInvalidImage)
	case u.Access == roc.AccessRead && u.Image.permission == WriteOnly:
		return fmt.Errorf("%w: kernels may only write it", hsa.ErrInvalidImage)
	}
	return nil
}

// EnqueueUsingImages is [HostQueue.EnqueueUsing] for a launch that also reaches
// images through [Image.On].
//
// A shadow copy is brought up to date first if its buffer has been written, and
// is copied back after a kernel that stores to it. So one kernel must not write
// both such an image and its buffer.
func (q *HostQueue) EnqueueUsingImages(ctx context.Context, c Command, images []ImageUse, uses []Use, after ...Event) (event Event, err error) {
	err = q.device.context.withObjects(ctx, func() error {
		uses := slices.Clone(uses)
		var stored []*shadow
		for _, image := range images {
			use, shadow, err := q.validate(ctx, image, after)
			if err != nil {
				return err
			}
			uses = append(uses, use)
			if shadow != nil && image.Access != roc.AccessRead && !slices.ContainsFunc(stored, shadow.same) {
				stored = append(stored, shadow)
			}
		}
		event, err = q.enqueueUsing(ctx, c, uses, after)
		for _, s := range stored {
			if err == nil { // the kernel is on its way, and so must its results be
				event, err = s.copyBack(context.WithoutCancel(ctx), q)
			}
		}
		return err
	})
	return event, err
}

// validate makes an image ready for a kernel, and returns what that kernel does to
// its memory, and its shadow if it has one.
func (q *HostQueue) validate(ctx context.Context, use ImageUse, after []Event) (Use, *shadow, error) {
	if err := use.check(q.device.context); err != nil {
		return Use{}, nil, err
	}
	onDevice, err := use.Image.on(ctx, q.device)
	if err != nil {
		return Use{}, nil, err
	}
	whole, err := use.Image.window(ctx, q.device, use.Image.shape.Whole())
	if err == nil && use.Access != roc.AccessRead {
		err = q.device.gpu.CheckWritable(whole.span)
	}
	if err != nil {
		return Use{}, nil, err
	}
	span, shape, exists := onDevice.Shadow()
	if !exists {
		return whole.use(use.Access), nil, nil
	}
	s := &shadow{onDevice, span, shape, whole}
	if use.Access != roc.AccessWriteInvalidate && !s.current() {
		err = s.copyIn(ctx, q, after)
	}
	return whole.use(roc.AccessRead), s, err
}

// A shadow is one device's stand-in for the texels of an image.
type shadow struct {
	image  *deviceImage
	span   roc.Span
	inward hsa.Rect
	texels window
}

func (s *shadow) same(other *shadow) bool { return s.image == other.image }

// current is never true of adopted memory, which others write unannounced.
func (s *shadow) current() bool {
	m := s.texels.memory
	allocated := slices.ContainsFunc(m.buffers, func(b roc.Backing) bool { return b.Span().Memory() == s.texels.span.Memory() })
	version, _ := m.latest()
	return allocated && version == s.image.shadowVersion
}

func (s *shadow) copyIn(ctx context.Context, q *HostQueue, after []Event) error {
	_, err := s.synchronize(ctx, q, Copy(s.span, s.texels.span).Over(s.inward), roc.AccessRead, after)
	return err
}

func (s *shadow) copyBack(ctx context.Context, q *HostQueue) (Event, error) {
	outward := s.inward
	outward.Dst, outward.Src = outward.Src, outward.Dst
	return s.synchronize(ctx, q, Copy(s.texels.span, s.span).Over(outward), roc.AccessWriteInvalidate, nil)
}

func (s *shadow) synchronize(ctx context.Context, q *HostQueue, c Command, access roc.Access, after []Event) (Event, error) {
	event, err := q.enqueueUsing(ctx, c, []Use{s.texels.use(access)}, after)
	if err == nil {
		s.image.shadowVersion, _ = s.texels.memory.latest()
	}
	return event, err
}
