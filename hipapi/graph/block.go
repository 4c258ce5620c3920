package graph

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/roc"
)

// A Directory lets the program's pointers find graph memory.
type Directory interface {
	// List enters a block until unlist is called. An enclosing one is found only where no other is.
	List(b *Block, enclosing bool) (unlist func())
}

// A Pool is the kind of memory that an allocation node has.
type Pool struct {
	Pool      *amd.Pool
	Device    *Device
	Directory Directory
}

// A region is the memory that one block or several lie in.
type region struct {
	backing roc.Backing
	refs    atomic.Int32
	unlist  func() // nil unless it is listed
	meter   *meter
	counted int // the bytes that are its own, and not mapped a second time
}

func newRegion(p *Pool, backing roc.Backing) *region {
	r := &region{backing: backing, meter: &p.Device.memory}
	r.refs.Store(1)
	return r
}

func (r *region) count(bytes uint64) *region {
	r.counted = int(bytes)
	r.meter.add(r.counted, 0, 0)
	return r
}

func (r *region) release() {
	if r.refs.Add(-1) > 0 {
		return
	}
	if r.unlist != nil {
		r.unlist()
	}
	r.meter.add(-r.counted, 0, 0)
	_ = r.backing.Free() // what resists is freed, or reported, when the runtime closes
}

// A Block is the memory of an allocation node, and a [roc.Backing]. Its address is part of other
// nodes' arguments, so it exists for as long as a graph or an executable names it, or a launch has
// left it allocated. Launches only change who may use it.
type Block struct {
	pool   *Pool
	region *region
	span   roc.Span

	mu     sync.Mutex
	refs   int
	unlist func()
	// temporary is for one that its capture has freed, and whose memory others may have.
	temporary bool
	// allocatedBy is set while a launch has handed it to the program, which then holds a reference.
	allocatedBy *memoryPlan
	lastUse     amd.Event // what the next launch that names it has to follow
}

// NewBlock returns a block with memory of its own, and one reference.
func NewBlock(p *Pool, size uint64) (*Block, error) {
	buffer, err := p.Pool.NewBuffer(size)
	if err != nil {
		return nil, err
	}
	return newBlock(p, newRegion(p, buffer).count(size), buffer.Span()), nil
}

// newBlock takes over a reference to the region.
func newBlock(p *Pool, r *region, span roc.Span) *Block {
	b := &Block{pool: p, region: r, span: span, refs: 1}
	b.unlist = p.Directory.List(b, false)
	return b
}

// Device returns the device whose memory the block is.
func (b *Block) Device() *Device { return b.pool.Device }

// Span returns the block's memory.
func (b *Block) Span() roc.Span { return b.span }

// Resolve returns a part of the block as it is.
func (b *Block) Resolve(_ *roc.Device, part roc.Span) (roc.Span, error) { return part, nil }

// Share lets a peer reach the block, and the rest of its region.
func (b *Block) Share(peer *roc.Device) error { return b.span.Memory().Share(peer) }

// Free takes the block back from the program.
func (b *Block) Free() error { return b.FreeAfter(amd.Event{}) }

// FreeAfter is like Free, but commands up to after may still use the block.
func (b *Block) FreeAfter(after amd.Event) error {
	if !b.deallocate(nil, after) {
		return refuse(ErrInvalid, "%#x is a graph's memory, and no launch has left it allocated", uint64(b.span.Addr()))
	}
	return nil
}

// Retain adds a reference, for a node that is to free the block.
func (b *Block) Retain() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.refs == 0 || b.temporary {
		return refuse(ErrInvalid, "%#x has been freed", uint64(b.span.Addr()))
	}
	b.refs++
	return nil
}

// share adds a reference for one who knows that there is another.
func (b *Block) share() (temporary bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refs++
	return b.temporary
}

func (b *Block) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refs--
	if b.refs > 0 {
		return
	}
	if !b.temporary {
		b.unlist()
	}
	b.region.release()
}

// makeTemporary fails if anything refers to the block besides its two nodes.
func (b *Block) makeTemporary() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.refs != 2 {
		return false
	}
	b.temporary = true
	b.unlist()
	return true
}

func (b *Block) state() (allocated bool, lastUse amd.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.allocatedBy != nil, b.lastUse
}

// use notes a launch, which has a reference of its own, and whether that leaves the block allocated.
func (b *Block) use(by *memoryPlan, allocatedAfter bool, launch amd.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	size, used := int(b.span.Size()), 0
	if b.allocatedBy != nil {
		b.refs--
		used = -size
	}
	b.allocatedBy, b.lastUse = nil, launch.OrderOnly()
	if allocatedAfter {
		b.allocatedBy = by
		b.refs++
		used, size = used+size, 0
	}
	b.region.meter.add(0, used, size)
}

// deallocate reports whether the block was allocated, by a certain plan unless that is nil.
func (b *Block) deallocate(by *memoryPlan, after amd.Event) bool {
	b.mu.Lock()
	found := b.allocatedBy != nil && (by == nil || by == b.allocatedBy)
	if found {
		b.allocatedBy, b.lastUse = nil, after.OrderOnly()
		b.region.meter.add(0, -int(b.span.Size()), 0)
	}
	b.mu.Unlock()
	if found {
		whenComplete(after, b.release)
	}
	return found
}

func whenComplete(e amd.Event, f func()) {
	if status, _ := e.Status(); status == amd.Complete {
		f()
		return
	}
	go func() {
		_ = e.AwaitCompletion(context.Background()) // only a context ends it
		f()
	}()
}
