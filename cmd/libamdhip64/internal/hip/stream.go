package hip

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/rocgo/rocgo/hipapi"
)

type stream struct {
	*hipapi.Stream
	device     *device
	flags      uint32
	cuMask     []uint32     // nil for all units
	syncPolicy atomic.Int32 // 0 until it is set
}

var streams = table[stream]{ifNull: errInvalidHandle, ifUnknown: hipapi.ErrContextIsDestroyed}

const (
	defaultStream handle = iota
	legacyStream
	perThreadStream
)

const streamNonBlocking = 1

func (t *thread) stream(h handle) (*stream, error) {
	switch {
	case h > perThreadStream:
		return streams.get(h)
	case h == perThreadStream || h == defaultStream && t.ownDefaultStream != 0:
		return t.ownStream()
	}
	return t.device().null, nil
}

// on calls use with a handle's stream.
func (t *thread) on(h handle, use func(*stream) error) error {
	s, err := t.stream(h)
	if err != nil {
		return err
	}
	return use(s)
}

// onValid is on for the calls to which HIP gives another code for an unknown stream.
func (t *thread) onValid(h handle, use func(*stream) error) error {
	if h <= perThreadStream {
		return t.on(h, use)
	}
	s, err := streams.get(h)
	if err != nil {
		return errInvalidHandle
	}
	return use(s)
}

// onSettled is on for a call that asks about the stream's progress. A capture of
// another stream forbids that, except of the null stream (StreamCaptureOngoing in HIP).
func (t *thread) onSettled(h handle, use func(*stream) error) error {
	return t.on(h, func(s *stream) error {
		if s != s.device.null && !s.isCaptured() {
			if err := t.refuseInCapture(); err != nil {
				return err
			}
		}
		return use(s)
	})
}

func (d *device) newStream(out *handle, flags uint32, priority hipapi.Priority, cuMask []uint32) error {
	if flags&^streamNonBlocking != 0 {
		return errInvalidValue
	}
	options := []hipapi.StreamOption{hipapi.WithPriority(priority)}
	if flags == streamNonBlocking {
		options = append(options, hipapi.NonBlocking())
	}
	if cuMask != nil {
		options = append(options, hipapi.WithCUMask(cuMask))
	}
	s, err := d.NewStream(options...)
	if err == nil {
		*out = streams.add(&stream{Stream: s, device: d, flags: flags, cuMask: cuMask})
	}
	return err
}

func (t *thread) hipStreamCreate(out *handle) error { return t.hipStreamCreateWithFlags(out, 0) }

func (t *thread) hipStreamCreateWithFlags(out *handle, flags uint32) error {
	return t.device().newStream(out, flags, hipapi.PriorityNormal, nil)
}

func (t *thread) hipStreamCreateWithPriority(out *handle, flags uint32, priority int32) error {
	return t.device().newStream(out, flags, hipapi.Priority(priority), nil)
}

// As in HIP, a mask without any unit stands for all.
func (t *thread) hipExtStreamCreateWithCUMask(out *handle, words uint32, cuMask list[uint32]) error {
	mask, err := cuMask.of(int(words))
	if err != nil || words == 0 {
		return errInvalidValue
	}
	if slices.Max(mask) == 0 {
		mask = nil
	}
	return t.device().newStream(out, 0, hipapi.PriorityNormal, slices.Clone(mask))
}

func (t *thread) hipExtStreamGetCUMask(h handle, words uint32, cuMask list[uint32]) error {
	return t.on(h, func(s *stream) error {
		return s.device.index.described(func(d *description) error {
			units := int(d.properties.units)
			mask, err := cuMask.of(int(words))
			if err != nil || 32*len(mask) < units {
				return errInvalidValue
			}
			clear(mask)
			for unit := range units {
				if word, flag := unit/32, uint32(1)<<(unit%32); s.cuMask == nil || word < len(s.cuMask) && s.cuMask[word]&flag != 0 {
					mask[word] |= flag
				}
			}
			return nil
		})
	})
}

func (*thread) hipStreamDestroy(h handle) error {
	if h <= perThreadStream {
		return errInvalidHandle
	}
	s, err := streams.take(h)
	if err != nil {
		return err
	}
	captured, _ := s.CaptureTail()
	return endingHandles(captured, s.Destroy)
}

func (*thread) hipDeviceGetStreamPriorityRange(least, greatest optional[int32]) {
	least.set(int32(hipapi.PriorityLow))
	greatest.set(int32(hipapi.PriorityHigh))
}

func (t *thread) hipStreamGetFlags(h handle, flags *uint32) error {
	if h == defaultStream && t.ownDefaultStream == 0 {
		return errInvalidValue
	}
	s, err := t.stream(h)
	if err == nil {
		*flags = s.flags
	}
	return err
}

func (t *thread) hipStreamGetPriority(h handle, priority *int32) error {
	s, err := t.stream(h)
	if err == nil {
		*priority = int32(s.Priority())
	}
	return err
}

func (t *thread) hipStreamGetDevice(h handle, index *ordinal) error {
	s, err := t.stream(h)
	if err == nil {
		*index = s.device.index
	}
	return err
}

func (t *thread) hipStreamGetId(h handle, id *uint64) error { //nolint:revive // HIP's spelling
	return t.onValid(h, func(s *stream) error {
		*id = s.ID()
		return nil
	})
}

// The values of hipSynchronizationPolicy.
const syncAuto, syncSpin, syncBlocking = 1, 2, 4

func (s *stream) waits() context.Context {
	switch s.syncPolicy.Load() {
	case syncSpin:
		return spinning
	case syncBlocking:
		return blocking
	}
	return s.device.waits()
}

func (t *thread) hipStreamGetAttribute(h handle, id uint32, value *int32) error {
	return t.onValid(h, func(s *stream) error {
		switch id {
		case attributeSyncPolicy:
			*value = cmp.Or(s.syncPolicy.Load(), syncAuto)
		case attributePriority:
			*value = int32(s.Priority())
		default:
			return errInvalidValue
		}
		return nil
	})
}

func (t *thread) hipStreamSetAttribute(h handle, id uint32, value *int32) error {
	return t.onValid(h, func(s *stream) error {
		if id != attributeSyncPolicy || *value < syncAuto || *value > syncBlocking {
			return errInvalidValue
		}
		s.syncPolicy.Store(*value)
		return nil
	})
}

func (t *thread) hipStreamCopyAttributes(to, from handle) error {
	var policy int32
	if err := t.hipStreamGetAttribute(from, attributeSyncPolicy, &policy); err != nil {
		return err
	}
	return t.hipStreamSetAttribute(to, attributeSyncPolicy, &policy)
}

func (t *thread) hipStreamQuery(h handle) error {
	return t.onSettled(h, func(s *stream) error { return ready(s.Query()) })
}

func (t *thread) hipStreamSynchronize(h handle) error {
	return t.onSettled(h, func(s *stream) error { return s.Synchronize(s.waits()) })
}

func (t *thread) hipLaunchHostFunc(h handle, function, data address) error {
	if function == 0 {
		return errInvalidValue
	}
	p := hostParams{function: function, data: data}
	return t.on(h, func(s *stream) error { return s.LaunchCallback(p) })
}

func (t *thread) hipStreamAddCallback(h handle, function, data address, flags uint32) error {
	if function == 0 || flags != 0 {
		return errInvalidValue
	}
	return t.on(h, func(s *stream) error {
		return s.LaunchHostFunc(func() { program.CallStreamCallback(uintptr(function), uintptr(h), uintptr(data)) })
	})
}
