package hipapi

import (
	"context"
	"slices"

	"github.com/rocgo/rocgo/amd"
)

// Context returns the runtime as package amd knows it, to make memory objects and images
// for [Stream.LaunchUsing]. They go with [Runtime.Close], which also closes the context.
func (rt *Runtime) Context() *amd.Context {
	if rt == nil {
		return nil
	}
	return rt.context
}

// Queue returns the stream as package amd knows it, to map, copy and fill memory objects in the
// stream's order. What it is given is never captured. [Stream.Destroy] closes it.
func (s *Stream) Queue() *amd.HostQueue {
	if s == nil {
		return nil
	}
	return s.queue
}

// LaunchUsing is like [Stream.Launch], but an argument can also be an [amd.Use] for a pointer, or an
// [amd.ImageUse] for an image. The stream first brings those objects up to date on its device,
// wherever they were last written. It cannot be captured.
func (s *Stream) LaunchUsing(k *Kernel, config LaunchConfig, args ...any) error {
	return s.call("LaunchUsing", func() error {
		if s.capture.InCapture() {
			return s.captures().Invalidate(&s.capture, refuse(ErrStreamCaptureUnsupported, "a graph cannot keep track of memory objects"))
		}
		var objects objectArgs
		args, err := objects.resolve(s.device.device, args)
		if err != nil {
			return err
		}
		var c amd.Command
		defer c.Recycle()
		if err := s.device.prepare(&c, k, &config, args); err != nil {
			return err
		}
		if err := s.checkOrder(); err != nil {
			return err
		}
		_, err = s.queue.EnqueueUsingImages(context.Background(), c, objects.images, objects.uses)
		return s.launched(err)
	})
}

// objectArgs is the objects among a launch's arguments.
type objectArgs struct {
	uses   []amd.Use
	images []amd.ImageUse
}

// resolve returns the arguments with each object's address on a device in its place.
func (o *objectArgs) resolve(d *amd.Device, args []any) ([]any, error) {
	args = slices.Clone(args)
	for i, arg := range args {
		switch use := arg.(type) {
		case amd.Use:
			if use.Memory == nil {
				return nil, refuse(ErrInvalidValue, "argument %d: the memory object is nil", i)
			}
			span, err := use.Memory.On(d)
			if err != nil {
				return nil, err
			}
			args[i], o.uses = DevicePtr(span.Addr()), append(o.uses, use)
		case amd.ImageUse:
			if use.Image == nil {
				return nil, refuse(ErrInvalidValue, "argument %d: the image is nil", i)
			}
			handle, err := use.Image.On(d)
			if err != nil {
				return nil, err
			}
			args[i], o.images = DevicePtr(handle), append(o.images, use)
		}
	}
	return args, nil
}
