package hipapi

import (
	"context"
	"sync"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/roc"
)

// graphMemory is the memory of an allocation node. Its address is part of other
// nodes' arguments, so it exists for as long as a graph or an executable names it,
// or a launch has left it allocated. Launches only change who may use it.
type graphMemory struct {
	allocation *allocation
	buffer     *roc.Buffer
	pool       *Pool // whose kind of memory it is

	mu   sync.Mutex
	refs int
	// allocated is whether a launch has handed it to the program, which then
	// holds a reference.
	allocated bool
	lastUse   amd.Event // what the next launch that allocates it has to follow
}

// newGraphMemory returns memory with one reference.
func newGraphMemory(pool *Pool, size int) (*graphMemory, error) {
	buffer, err := pool.pool.NewBuffer(uint64(size))
	if err != nil {
		return nil, err
	}
	m := &graphMemory{buffer: buffer, pool: pool, refs: 1}
	m.allocation = &allocation{device: pool.device, span: buffer.Span(), kind: AllocationAsync, graph: m}
	pool.device.runtime.allocations.add(m.allocation)
	return m, nil
}

// retain fails if the memory is gone.
func (m *graphMemory) retain() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.refs > 0 {
		m.refs++
	}
	return m.refs > 0
}

// release drops a reference once after is complete. It does nothing on nil.
func (m *graphMemory) release(after amd.Event) {
	if m == nil {
		return
	}
	if status, _ := after.Status(); status != amd.Complete {
		go func() {
			_ = after.Settle(context.Background()) // only a context ends it
			m.release(amd.Event{})
		}()
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.refs--; m.refs == 0 {
		m.allocation.device.runtime.allocations.remove(m.allocation)
		_ = m.buffer.Free() // what resists is freed, or reported, by Close
	}
}

// free takes the memory back from the program.
func (m *graphMemory) free(after amd.Event) error {
	if allocated, _ := m.state(); !allocated || !m.setAllocated(false, after) {
		return refuse(ErrInvalidValue, "%v is a graph's memory, and no launch has left it allocated", m.allocation.ptr())
	}
	return nil
}

// setAllocated reports whether that was a change.
func (m *graphMemory) setAllocated(allocated bool, lastUse amd.Event) bool {
	m.mu.Lock()
	changed := m.allocated != allocated
	m.allocated, m.lastUse = allocated, lastUse.OrderOnly()
	if changed && allocated {
		m.refs++
	}
	m.mu.Unlock()
	if changed && !allocated {
		m.release(lastUse)
	}
	return changed
}

func (m *graphMemory) state() (allocated bool, lastUse amd.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.allocated, m.lastUse
}
