package hipapi

import (
	"context"
	"errors"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi/graph"
	"github.com/rocgo/rocgo/roc"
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
		p, err = s.allocate(pool, uint64(size))
		return err
	})
	return p, err
}

func (s *Stream) allocate(pool *Pool, size uint64) (DevicePtr, error) {
	if s.capture.InCapture() {
		b, err := s.captures().Allocate(&s.capture, pool.inGraphs, size, func(b *graph.Block) any { return specOfBlock(b) })
		if err != nil {
			return 0, err
		}
		return specOfBlock(b).Ptr, nil
	}
	var backing roc.Backing
	var err error
	if s.device.runtime.options.plainAllocs {
		backing, err = pool.pool.NewBuffer(size)
	} else {
		backing, err = pool.pool.Allocate(context.Background(), s.queue, size)
	}
	if err != nil {
		return 0, err
	}
	span, err := backing.Span().Slice(0, size)
	a := pool.device.newAllocation(AllocationAsync, backing, span)
	a.pool = pool
	return a.enter().ptr(), err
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
		case s.capture.InCapture() && s.device.gpu.Err() == nil:
			return s.captureFree(a)
		}
		after, err := s.join(amd.Event{})
		if err != nil {
			return err
		}
		if b := a.graphBlock(); b != nil {
			return b.FreeAfter(after)
		}
		if err := a.checkFreeable(); err != nil {
			return err
		}
		if err := a.claimAfter(after); err != nil {
			return err
		}
		if a.state.has(exported) {
			err = rt.exports.withdraw(a)
		}
		if rt.options.plainAllocs {
			err = errors.Join(err, after.AwaitGPU(context.Background()))
		}
		return errors.Join(err, a.device.device.FreeAfter(a.backing, after))
	})
}

func (s *Stream) captureFree(a *allocation) error {
	w, err := freeWork(a)
	if err != nil {
		return err
	}
	return s.captures().Free(&s.capture, w)
}
