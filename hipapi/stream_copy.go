package hipapi

import (
	"context"
	"math"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi/graph"
	"github.com/rocgo/rocgo/roc"
)

// A MemcpyKind states the direction of a copy. As in HIP it is only a hint: the
// pointers decide, and [MemcpyDefault] always fits. The values are HIP's.
type MemcpyKind uint32

// The kinds of copy.
const (
	MemcpyHostToHost MemcpyKind = iota
	MemcpyHostToDevice
	MemcpyDeviceToHost
	MemcpyDeviceToDevice
	MemcpyDefault
	// MemcpyDeviceToDeviceNoCU leaves the compute units to kernels, if a copy engine can do the work.
	MemcpyDeviceToDeviceNoCU MemcpyKind = 1024
)

// Memcpy is [Stream.Memcpy] on the null stream.
func (d *Device) Memcpy(dst, src Pointer, size int, kind MemcpyKind) error {
	return d.NullStream().Memcpy(context.Background(), dst, src, size, kind)
}

// Memcpy copies size bytes after the stream's earlier work, and blocks until that
// is done. The pointers may be anywhere in an allocation of any device, and the
// ranges may overlap, but neither may run past the end of its allocation or slice.
// On the null stream it also follows the null and blocking streams of each other
// device whose memory it uses.
//
// If ctx ends before the earlier work does, nothing has changed. If it ends during the copy, any
// part of that may happen, but ordinary slices are not touched after the call returns.
func (s *Stream) Memcpy(ctx context.Context, dst, src Pointer, size int, kind MemcpyKind) error {
	return s.call("Memcpy", func() error {
		c, err := s.device.copyCommand(dst, src, size, kind)
		if err != nil || size == 0 {
			return err
		}
		return s.complete(ctx, c)
	})
}

// MemcpyAsHIP is [Stream.Memcpy], but as in HIP it only enqueues a copy within the VRAM of the stream's device.
func (s *Stream) MemcpyAsHIP(ctx context.Context, dst, src Pointer, size int, kind MemcpyKind) error {
	return s.call("Memcpy", func() error {
		c, err := s.device.copyCommand(dst, src, size, kind)
		if err != nil || size == 0 {
			return err
		}
		if to, from := c.Spans(); !s.device.ownsVRAM(to) || !s.device.ownsVRAM(from) {
			return s.complete(ctx, c)
		}
		if err := s.captures().CheckWait(&s.capture); err != nil {
			return err
		}
		return s.enqueue(&c)
	})
}

func (d *Device) ownsVRAM(s roc.Span) bool {
	m := s.Memory()
	return m != nil && m.Device() == d.gpu && m.Kind() == roc.KindNormal && !m.Region().IsHost()
}

// MemcpyAsync enqueues a copy as [Stream.Memcpy] describes it. Pinned memory must
// be left alone until the copy is complete.
//
// An ordinary slice can be touched as soon as the call returns. A download to one blocks until it
// is done, as in HIP. An upload from one waits for earlier host functions, but not for the GPU's
// earlier work: the stream keeps a copy of the bytes, up to 64 MiB for each device. While the stream is being captured
// the call never blocks: the graph keeps the slice alive and uses it at every launch.
func (s *Stream) MemcpyAsync(dst, src Pointer, size int, kind MemcpyKind) error {
	return s.call("MemcpyAsync", func() error {
		c, err := s.device.copyCommand(dst, src, size, kind)
		if err != nil || size == 0 {
			return err
		}
		return s.add(graph.Memcpy, &c, func() NodeSpec { return linearCopySpec(dst, src, size, kind) })
	})
}

// MemcpyDetached is [Stream.MemcpyAsync], but an upload of up to 64 KiB from an ordinary slice does not
// even wait for the stream's host functions. It takes the bytes as they are now, as in HIP 7.
func (s *Stream) MemcpyDetached(dst, src Pointer, size int, kind MemcpyKind) error {
	const most = 64 << 10
	return s.call("MemcpyAsync", func() error {
		c, err := s.device.copyCommand(dst, src, size, kind)
		if err != nil || size == 0 {
			return err
		}
		if size <= most && s.queue.Last().IsHeld() && !s.capture.InCapture() {
			c.Detach()
		}
		return s.add(graph.Memcpy, &c, func() NodeSpec { return linearCopySpec(dst, src, size, kind) })
	})
}

func (d *Device) copyCommand(dst, src Pointer, size int, kind MemcpyKind) (c amd.Command, err error) {
	if size <= 0 {
		return c, checkSize(size)
	}
	to, err := d.resolve(destination, dst, size)
	if err != nil {
		return c, err
	}
	from, err := d.resolve(source, src, size)
	if err != nil {
		return c, err
	}
	return copyBetween(to, from, kind)
}

func copyBetween(to, from place, kind MemcpyKind) (c amd.Command, err error) {
	switch {
	case kind > MemcpyDefault && kind != MemcpyDeviceToDeviceNoCU:
		return c, refuse(ErrInvalidMemcpyDirection, "unknown kind of copy %d", kind)
	case to.ordinary == nil && from.ordinary == nil && kind == MemcpyDeviceToDeviceNoCU:
		return amd.Copy(to.span, from.span).BySDMA(), nil
	case to.ordinary == nil && from.ordinary == nil:
		return amd.Copy(to.span, from.span), nil
	case to.ordinary == nil:
		return amd.Write(to.span, from.ordinary), nil
	case from.ordinary == nil:
		return amd.Read(to.ordinary, from.span), nil
	case kind != MemcpyHostToHost && kind != MemcpyDefault:
		return c, refuse(ErrInvalidValue, "the kind of copy names a device, but both sides are ordinary host memory")
	}
	return amd.HostCopy(to.ordinary, from.ordinary), nil
}

// Memset sets size bytes of device or pinned memory on the null stream. As in
// HIP, it does not wait if dst is the start of a device allocation.
func (d *Device) Memset(dst Pointer, value byte, size int) error {
	s := d.NullStream()
	return s.call("Memset", func() error {
		c, err := d.fillCommand(dst, uint64(value), 1, size)
		if err != nil || size == 0 {
			return err
		}
		if a, addr, _, _ := d.runtime.lookUp(dst); a != nil && addr == a.ptr() && !a.isHost() {
			return s.enqueue(&c)
		}
		return s.complete(context.Background(), c)
	})
}

// MemsetAsync enqueues the setting of size bytes of device or pinned memory.
func (s *Stream) MemsetAsync(dst Pointer, value byte, size int) error {
	return s.memset(dst, uint64(value), 1, size)
}

// MemsetD16Async is [Stream.MemsetAsync] for count values of 16 bits, at any alignment.
func (s *Stream) MemsetD16Async(dst Pointer, value uint16, count int) error {
	return s.memset(dst, uint64(value), 2, count)
}

// MemsetD32Async is [Stream.MemsetAsync] for count values of 32 bits, at any alignment.
func (s *Stream) MemsetD32Async(dst Pointer, value uint32, count int) error {
	return s.memset(dst, uint64(value), 4, count)
}

func (s *Stream) memset(dst Pointer, value uint64, width, count int) error {
	return s.call("MemsetAsync", func() error {
		c, err := s.device.fillCommand(dst, value, width, count)
		if err != nil || count == 0 {
			return err
		}
		return s.add(graph.Memset, &c, func() NodeSpec { return linearFillSpec(dst, uint32(value), width, count) })
	})
}

// fillCommand sets count values of width bytes.
func (d *Device) fillCommand(dst Pointer, value uint64, width, count int) (amd.Command, error) {
	if count <= 0 {
		return amd.Command{}, checkSize(count)
	}
	place, err := d.resolve(destination, dst, min(count, math.MaxInt/width)*width)
	if err != nil {
		return amd.Command{}, err
	}
	return d.fillOf(place, repeat(value, width))
}

func (d *Device) fillOf(dst place, pattern roc.Pattern) (amd.Command, error) {
	span, err := dst.onGPU(destination)
	if err == nil {
		err = d.gpu.CheckWritable(span)
	}
	return amd.Fill(span, pattern), err
}

// repeat makes a pattern of a value of 1, 2 or 4 bytes.
func repeat(value uint64, width int) roc.Pattern {
	for ; width < 8; width *= 2 {
		value |= value << (8 * width)
	}
	return roc.Pattern{value, value}
}
