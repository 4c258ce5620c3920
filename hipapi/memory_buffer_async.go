package hipapi

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/rocgo/rocgo/hipapi/graph"
	"github.com/rocgo/rocgo/roc"
)

// NewBufferAsync is [NewBuffer] by [Stream.MallocAsync].
func NewBufferAsync[T any](s *Stream, n int) (b *Buffer[T], err error) {
	err = s.call("NewBufferAsync", func() error {
		size, err := sizeOfElements[T](n)
		if err != nil {
			return err
		}
		e := extent{device: s.device, size: size}
		if size > 0 {
			p, err := s.allocate(s.device.defaultPool, uint64(size))
			if err != nil {
				return err
			}
			e.allocation, _ = s.device.runtime.find(p)
			e.offset = int(p - e.allocation.ptr())
		}
		b = &Buffer[T]{e}
		return nil
	})
	return b, err
}

// FreeAsync frees the buffer as [Stream.FreeAsync] does. A wrapped one needs [Buffer.Free].
func (b *Buffer[T]) FreeAsync(s *Stream) error {
	return b.onStream("Buffer.FreeAsync", s, needsNoGPU, func() error {
		if b.extent.isSlice || b.extent.wrapping != nil {
			return refuse(ErrInvalidValue, "the buffer is a slice or wraps other memory, and so does not own it")
		}
		return s.FreeAsync(b.Ptr())
	})
}

// onStream runs body if the buffer can be used.
func (b *Buffer[T]) onStream(op string, s *Stream, need need, body func() error) error {
	return s.do(op, need, func() error {
		if err := b.Err(); err != nil {
			return err
		}
		if b.extent.device.runtime != s.device.runtime {
			return refuse(ErrInvalidValue, "the buffer is of another runtime than the stream")
		}
		return body()
	})
}

func (b *Buffer[T]) checkLength(other string, length int) error {
	if length != b.Len() {
		return refuse(ErrInvalidValue, "the %s has %d elements and the buffer %d", other, length, b.Len())
	}
	return nil
}

// UploadAsync copies src, which has the buffer's length, as [Stream.MemcpyAsync] does.
func (b *Buffer[T]) UploadAsync(s *Stream, src []T) error {
	return b.copyAsync("Buffer.UploadAsync", s, b, Host(src), len(src))
}

// DownloadAsync is [Buffer.UploadAsync] in the other direction.
func (b *Buffer[T]) DownloadAsync(s *Stream, dst []T) error {
	return b.copyAsync("Buffer.DownloadAsync", s, Host(dst), b, len(dst))
}

// CopyAsync fills the buffer from another of its length, which may overlap it or be on any device.
func (b *Buffer[T]) CopyAsync(s *Stream, src *Buffer[T]) error {
	return src.onStream("Buffer.CopyAsync", s, needsGPU, func() error { return b.copyAsync("Buffer.CopyAsync", s, b, src, src.Len()) })
}

func (b *Buffer[T]) copyAsync(op string, s *Stream, dst, src Pointer, length int) error {
	return b.onStream(op, s, needsGPU, func() error {
		if err := b.checkLength("other side", length); err != nil {
			return err
		}
		return s.MemcpyAsync(dst, src, b.Size(), MemcpyDefault)
	})
}

// Fill is [Buffer.FillAsync] on the null stream of the buffer's device, and blocks until that is done.
func (b *Buffer[T]) Fill(value T) error {
	s := b.device().NullStream()
	if err := b.FillAsync(s, value); err != nil {
		return err
	}
	return s.Synchronize(context.Background())
}

// FillAsync sets every element.
func (b *Buffer[T]) FillAsync(s *Stream, value T) error {
	return b.onStream("Buffer.FillAsync", s, needsGPU, func() error { return s.fill(b, bytesOf([]T{value}), b.Len()) })
}

func (s *Stream) fill(dst Pointer, element []byte, count int) error {
	const patternSize = 16
	size, le := len(element), binary.LittleEndian
	repeated := slices.Repeat(element, max(patternSize/size, 1)+1)
	for _, width := range []int{1, 2, 4} {
		if size%width == 0 && slices.Equal(repeated[width:], repeated[:len(repeated)-width]) {
			return s.memset(dst, le.Uint64(repeated)&(1<<(8*width)-1), width, count*size/width)
		}
	}
	if count == 0 {
		return nil
	}
	// A graph's node has at most 4 bytes to repeat.
	if patternSize%size == 0 && !s.capture.InCapture() {
		place, err := s.device.resolve(destination, dst, count*size)
		if err != nil {
			return err
		}
		c, err := s.device.fillOf(place, roc.Pattern{le.Uint64(repeated), le.Uint64(repeated[8:])})
		if err != nil {
			return err
		}
		return s.add(graph.Memset, &c, nil)
	}
	width := min(size&-size, 4)
	for column := 0; column < size; column += width {
		var value [4]byte
		copy(value[:width], element[column:])
		if err := s.MemsetElements3DAsync(Pitched{Ptr: dst, Pitch: size, X: column}, le.Uint32(value[:]), width, Extent{width, count, 1}); err != nil {
			return err
		}
	}
	return nil
}
