package hipapi

import (
	"context"
	"errors"

	"github.com/rocgo/rocgo/amd"
)

// MallocAsync is [Stream.MallocFromPoolAsync] with the device's default pool.
func (s *Stream) MallocAsync(size int) (DevicePtr, error) {
	return s.MallocFromPoolAsync(size, s.Device().DefaultPool())
}

// MallocFromPoolAsync allocates memory for work that is enqueued on the stream
// from now on. Other streams and the host must wait for the stream before they use
// it. Size 0 gives the null pointer. In a capture the memory is the graph's:
// it is of the pool's kind, but the pool neither gives nor counts it.
func (s *Stream) MallocFromPoolAsync(size int, pool *Pool) (p DevicePtr, err error) {
	err = s.call("MallocAsync", func() error {
		if pool == nil || pool.device == nil || pool.device.runtime != s.device.runtime {
			return refuse(ErrInvalidValue, "the pool is nil or of another runtime")
		}
		if size <= 0 {
			return checkSize(size)
		}
		a, err := s.allocate(pool, size)
		if err == nil {
			p = a.ptr()
		}
		return err
	})
	return p, err
}

func (s *Stream) allocate(pool *Pool, size int) (*allocation, error) {
	rt := s.device.runtime
	if s.capture.Load() != nil {
		return rt.captures.allocate(s, pool, size)
	}
	if rt.options.plainAllocs {
		buffer, err := pool.pool.NewBuffer(uint64(size))
		if err != nil {
			return nil, err
		}
		a := &allocation{device: pool.device, span: buffer.Span(), kind: AllocationAsync, buffer: buffer}
		rt.allocations.add(a)
		return a, nil
	}
	block, err := pool.pool.Allocate(context.Background(), s.queue, uint64(size))
	if err != nil {
		return nil, err
	}
	span, err := block.Memory().Span().Slice(0, uint64(size))
	a := &allocation{device: pool.device, span: span, kind: AllocationAsync, block: block}
	rt.allocations.add(a)
	return a, err
}

// FreeAsync frees the allocation that contains p, as [Device.Free] would, once the stream's
// earlier work is complete. Work of other streams that uses it must be ordered
// before that. The null pointer does nothing.
func (s *Stream) FreeAsync(p DevicePtr) error {
	return s.callDespiteFault("FreeAsync", func() error {
		if p == 0 {
			return nil
		}
		rt := s.device.runtime
		a, _, _, err := rt.lookUp(p)
		switch {
		case err != nil:
			return err
		case s.capture.Load() != nil && s.device.gpu.Err() == nil:
			return rt.captures.free(s, a)
		}
		after, err := s.join(amd.Event{})
		if err != nil {
			return err
		}
		if a.graph != nil {
			return a.graph.free(after)
		}
		if err := a.checkFreeable(); err != nil {
			return err
		}
		if err := a.claim(); err != nil {
			return err
		}
		if a.block != nil {
			a.block.Free(after)
			return nil
		}
		err = rt.exports.withdraw(a)
		if rt.options.plainAllocs {
			err = errors.Join(err, after.AwaitGPU(context.Background()))
		}
		return errors.Join(err, a.device.device.FreeAfter(a.buffer, after))
	})
}
