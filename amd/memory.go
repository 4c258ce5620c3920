package amd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

// MemoryConfig describes a [Memory].
type MemoryConfig struct {
	Size uint64
	// Region is where each device keeps its copy. In a host region there is one
	// copy for the CPU and all devices.
	Region hsa.Region
	// Host, unless nil, is Size bytes of ordinary memory that hold the first
	// contents and serve as the host copy. It is pinned where the kernel can, and
	// staged where not. If it is read-only, the object makes a host copy of its own
	// when it first has to write one. The caller leaves it alone until
	// [Memory.Free], except through [HostQueue.HostBytes].
	Host []byte
}

// A Memory is a linear memory object of a context, or a sub-buffer of one. Each
// device that uses it gets a copy, and the object knows for every range which
// copies are current, so that data moves only when it is stale. A device's writes
// reach another device through the host copy.
//
// Commands that name an object run in the order in which they were enqueued, on
// whatever queues. Its methods are safe for concurrent use.
type Memory struct {
	*owner
	parent *Memory
	extent
	views map[*Memory]struct{}
	freed bool
}

// extent is a range of an object's bytes.
type extent struct{ start, end uint64 }

func (e extent) size() uint64 { return e.end - e.start }

// owner is what an object and its sub-buffers have in common. The context's
// objects token guards it, and them.
type owner struct {
	context *Context
	region  hsa.Region
	whole   extent
	copies  map[*Device]*roc.Memory
	host    hostCopy
	buffers []roc.Backing // all that it has to free
	history history
	last    Event // of the commands that name it
	// contents is the last command that has changed any copy. If it fails, so do all that need
	// the object's bytes, until one replaces them all.
	contents Event
	maps     int
}

// hostCopy is an object's bytes in system memory, or nothing yet.
type hostCopy struct {
	bytes    []byte
	pinned   *roc.Memory // nil if copies must be staged
	examined bool        // pinning has been tried
	readOnly bool
}

// NewMemory returns an object, which takes no memory until it is used.
func (c *Context) NewMemory(config MemoryConfig) (*Memory, error) {
	switch {
	case c.Err() != nil:
		return nil, c.Err()
	case config.Size == 0 || config.Region >= hsa.Kernarg:
		return nil, fmt.Errorf("%w: no object has %d bytes in region %d", roc.ErrOutOfRange, config.Size, config.Region)
	case config.Host != nil && uint64(len(config.Host)) != config.Size:
		return nil, fmt.Errorf("%w: the host copy has %d bytes and the object %d", roc.ErrOutOfRange, len(config.Host), config.Size)
	case config.Host != nil && config.Region.IsHost():
		return nil, fmt.Errorf("%w: an object in a host region is its own host copy", roc.ErrOutOfRange)
	}
	m := c.newMemory(config.Region, config.Size)
	m.host.bytes = config.Host
	if config.Host != nil {
		m.history.write(m.whole, nil)
	}
	return m, nil
}

func (c *Context) newMemory(region hsa.Region, size uint64) *Memory {
	o := &owner{context: c, region: region, whole: extent{0, size}, copies: make(map[*Device]*roc.Memory)}
	o.history.init(size)
	return &Memory{owner: o, extent: o.whole}
}

// Adopt returns an object whose copy on the device, with its present contents, is
// memory of any kind. The caller frees that after the object.
func (d *Device) Adopt(memory *roc.Memory) (*Memory, error) {
	if err := d.context.Err(); err != nil {
		return nil, err
	}
	if !memory.ReachableFrom(d.gpu) {
		return nil, fmt.Errorf("memory at %#x: %w", uint64(memory.Addr()), roc.ErrOtherDevice)
	}
	m := d.context.newMemory(memory.Region(), memory.Size())
	m.copies[d] = memory
	if m.unified() {
		m.host = hostCopy{bytes: memory.Span().Bytes(), pinned: memory, examined: true}
	}
	m.history.write(m.whole, d)
	return m, nil
}

// unified reports whether the CPU and all devices use the same bytes.
func (o *owner) unified() bool { return o.region.IsHost() }

// locked runs body with the context's token, which may be held up by a full queue.
func (m *Memory) locked(ctx context.Context, body func() error) error {
	return m.context.withObjects(ctx, func() error {
		if m.freed {
			return roc.ErrFreed
		}
		return body()
	})
}

func (c *Context) withObjects(ctx context.Context, body func() error) error {
	select {
	case c.objects <- struct{}{}:
		defer func() { <-c.objects }()
		if err := c.Err(); err != nil {
			return err
		}
		return body()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Size returns the object's size in bytes.
func (m *Memory) Size() uint64 { return m.size() }

func (m *Memory) part(offset, size uint64) (extent, error) {
	if size == 0 || offset > m.size() || size > m.size()-offset {
		return extent{}, fmt.Errorf("%w: %d bytes at offset %d of %d", roc.ErrOutOfRange, size, offset, m.size())
	}
	return extent{m.start + offset, m.start + offset + size}, nil
}

// Sub returns a sub-buffer: a view of a range, which may overlap other views.
func (m *Memory) Sub(offset, size uint64) (view *Memory, err error) {
	err = m.locked(context.Background(), func() error {
		part, err := m.part(offset, size)
		if err == nil {
			view = &Memory{owner: m.owner, parent: m, extent: part}
			if m.views == nil {
				m.views = make(map[*Memory]struct{})
			}
			m.views[view] = struct{}{}
		}
		return err
	})
	return view, err
}

// On returns the object's place on a device, which never changes. Commands that
// use it go through [HostQueue.EnqueueUsing].
func (m *Memory) On(d *Device) (span roc.Span, err error) {
	err = m.locked(context.Background(), func() (err error) {
		span, err = m.spanOn(context.Background(), d, m.extent)
		return err
	})
	return span, err
}

func (o *owner) spanOn(ctx context.Context, d *Device, e extent) (roc.Span, error) {
	if d.context != o.context {
		return roc.Span{}, fmt.Errorf("the object: %w", roc.ErrOtherDevice)
	}
	memory := o.copies[d]
	switch {
	case memory != nil:
	case o.unified():
		if err := o.prepareHost(ctx, d, false); err != nil {
			return roc.Span{}, err
		}
		memory = o.host.pinned
	default:
		buffer, err := d.gpu.NewBufferContext(ctx, o.region, o.whole.end)
		if err != nil {
			return roc.Span{}, err
		}
		memory = o.keep(buffer)
		o.copies[d] = memory
	}
	return memory.Span().Slice(e.start, e.size())
}

func (o *owner) keep(b *roc.Buffer) *roc.Memory {
	o.buffers = append(o.buffers, b)
	return &b.Memory
}

// prepareHost makes sure that there is a host copy, which a device may have to write.
func (o *owner) prepareHost(ctx context.Context, d *Device, write bool) error {
	h := &o.host
	if h.bytes != nil && !h.examined {
		buffer, err := d.gpu.Pin(h.bytes, false)
		h.readOnly = errors.Is(err, hsa.ErrNotPinnable)
		if h.readOnly {
			buffer, err = d.gpu.Pin(h.bytes, true)
		}
		// Memory that cannot be pinned is staged, but an unexplained failure
		// leaves it unknown whether the CPU may write it.
		if err == nil {
			h.pinned = o.keep(buffer)
		} else if !h.readOnly {
			return err
		}
		h.examined = true
	}
	if h.bytes != nil && (!write || !h.readOnly) {
		return nil
	}
	region := hsa.HostCoherent
	if o.unified() {
		region = o.region
	}
	agent := d.agent()
	if err := agent.Enter(); err != nil {
		return err
	}
	defer agent.Leave()
	buffer, err := d.gpu.NewBufferContext(ctx, region, o.whole.end)
	if err != nil {
		return err
	}
	copy(buffer.Span().Bytes(), h.bytes)
	*h = hostCopy{bytes: buffer.Span().Bytes(), pinned: o.keep(buffer), examined: true}
	return nil
}

// Version returns a number that grows with each write to any of the object's bytes
// that has been enqueued, and who made the last: a device, or nil for the host.
// Bytes that nobody has written have version 0.
func (m *Memory) Version() (version uint64, lastWriter *Device, err error) {
	err = m.locked(context.Background(), func() error {
		version, lastWriter = m.latest()
		return nil
	})
	return version, lastWriter, err
}

func (m *Memory) latest() (version uint64, lastWriter *Device) {
	for _, s := range m.history.ranges(m.extent) {
		if s.version > version {
			version, lastWriter = s.version, s.writer
		}
	}
	return version, lastWriter
}

// ErrMapped is the freeing of an object that has open mappings.
var ErrMapped = errors.New("the object is still mapped")

// Free ends the object and its views. For one that is no view, it waits for the
// commands that name it and frees its copies; if ctx ends first, nothing changes.
func (m *Memory) Free(ctx context.Context) error {
	for {
		var pending Event
		err := m.locked(ctx, func() error {
			switch {
			case m.parent != nil:
			case m.maps > 0:
				return ErrMapped
			case !m.last.SeenComplete():
				pending = m.last
				return nil
			}
			return m.release()
		})
		if pending.IsZero() {
			return err
		}
		if err := pending.AwaitCompletion(ctx); err != nil {
			return err
		}
	}
}

func (m *Memory) release() (err error) {
	if m.parent != nil {
		delete(m.parent.views, m)
	} else {
		for _, b := range m.buffers {
			err = errors.Join(err, b.Free())
		}
	}
	for ended := []*Memory{m}; len(ended) > 0; ended = ended[1:] {
		ended[0].freed = true
		ended = slices.AppendSeq(ended, maps.Keys(ended[0].views))
	}
	return err
}
