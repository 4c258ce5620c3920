package roc

import (
	"math/bits"
	"sync"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
)

const (
	granuleSize = 4096
	// slabSize is one huge page, so that small buffers share a TLB entry.
	slabSize     = 2 << 20
	slabGranules = slabSize / granuleSize
	// maxCarvedSize is the largest buffer that shares its block.
	maxCarvedSize = slabSize / 2

	// Go's allocator would take longer than the carving, so runs are reused, and buffers
	// are made in batches. Commands may still point at a freed buffer.
	maxSpareRuns = 64
	bufferBatch  = 16
)

// heap allocates the buffers of one region. Small ones are carved from slabs, by
// best fit and in constant time. Large ones have a block of their own.
type heap struct {
	agent   *hsa.Agent
	region  hsa.Region
	tracker kfd.Tracker // may be nil
	gap     uint64      // on each side of a buffer, unless that is aligned as a block

	mu       sync.Mutex
	cache    blockCache
	spare    []*run
	unused   []Buffer
	freeRuns [slabGranules]*run        // lists of free runs, by length
	lengths  [slabGranules / 64]uint64 // bit n: freeRuns[n] is not empty
	// newest is freed and not yet merged, since a loop often asks for just what it has
	// freed. A neighbour of it is in use, so it keeps no slab from being given back.
	newest *run
}

// A run is consecutive granules of a slab, all free or all of one buffer. Two
// free runs are never neighbours.
type run struct {
	slab          *hsa.Block
	start, length int
	free          bool
	before, after *run // neighbours in the slab
	prev, next    *run // neighbours in the list of free runs
}

func (r *run) inUse() bool { return r != nil && !r.free }

// allocate returns a buffer that has its place, and nothing else. That is a block of
// its own if blockSize is not 0, or if it is large.
func (h *heap) allocate(size, blockSize uint64) (*Buffer, error) {
	if h.gap == 0 || blockSize != 0 || size+2*h.gap < size {
		return h.place(size, blockSize)
	}
	b, err := h.place(size+2*h.gap, 0)
	if err == nil {
		b.addr += kfd.Addr(h.gap)
	}
	return b, err
}

func (h *heap) place(size, blockSize uint64) (*Buffer, error) {
	if size > maxCarvedSize || blockSize != 0 {
		block, err := h.block(max(size, blockSize))
		if err != nil {
			return nil, err
		}
		return &Buffer{Memory: Memory{block: block, addr: block.Addr()}}, nil
	}
	length := int((size + granuleSize - 1) / granuleSize)
	if b := h.carve(length, nil); b != nil {
		return b, nil
	}
	slab, err := h.newBlock(slabSize)
	if err != nil {
		return nil, err
	}
	return h.carve(length, slab), nil
}

func (h *heap) block(size uint64) (*hsa.Block, error) {
	h.mu.Lock()
	b := h.cache.take(size)
	h.mu.Unlock()
	if b != nil {
		return b, nil
	}
	return h.newBlock(size)
}

func (h *heap) newBlock(size uint64) (*hsa.Block, error) {
	b, err := h.agent.Allocate(h.region, size)
	if err == nil {
		trackBlock(h.tracker, b)
	}
	return b, err
}

func (h *heap) free(b *Buffer) error {
	var evicted []*hsa.Block
	h.mu.Lock()
	h.mergeNewest()
	switch r := b.run; {
	case r != nil && (r.before.inUse() || r.after.inUse()):
		h.newest = r
	case r == nil || h.merge(r):
		evicted = h.cache.put(b.block)
	}
	h.mu.Unlock()
	return freeBlocks(evicted)
}

func (h *heap) trim() error {
	h.mu.Lock()
	evicted := h.cache.shrinkTo(0)
	h.mu.Unlock()
	return freeBlocks(evicted)
}

func (h *heap) cachedBytes() uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.cache.bytes
}

// carve returns a buffer of length granules, from a new slab unless that is nil. It
// returns nil if it needs one.
func (h *heap) carve(length int, slab *hsa.Block) *Buffer {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.newest
	if r != nil && r.length == length && slab == nil {
		h.newest = nil
	} else {
		r = h.cut(length, slab)
	}
	if r == nil {
		return nil
	}
	if len(h.unused) == 0 {
		h.unused = make([]Buffer, bufferBatch)
	}
	b := &h.unused[0]
	h.unused = h.unused[1:]
	b.run, b.block, b.addr = r, r.slab, r.slab.Addr()+kfd.Addr(r.start*granuleSize)
	return b
}

// cut takes length granules from a new slab. If that is nil, it takes them from the
// shortest free run that has them or else from a cached slab, or returns nil.
func (h *heap) cut(length int, slab *hsa.Block) (r *run) {
	h.mergeNewest()
	if slab == nil {
		r = h.bestFit(length)
	}
	if slab == nil && r == nil {
		slab = h.cache.take(slabSize)
	}
	switch {
	case r != nil:
		h.unlist(r)
	case slab != nil:
		r = h.newRun(slab, 0, slabGranules)
	default:
		return nil
	}
	if r.length > length {
		rest := h.newRun(r.slab, r.start+length, r.length-length)
		rest.before, rest.after = r, r.after
		if r.after != nil {
			r.after.before = rest
		}
		r.length, r.after = length, rest
		h.list(rest)
	}
	return r
}

func (h *heap) mergeNewest() {
	if h.newest != nil {
		h.merge(h.newest)
		h.newest = nil
	}
}

func (h *heap) newRun(slab *hsa.Block, start, length int) (r *run) {
	if last := len(h.spare) - 1; last >= 0 {
		r, h.spare = h.spare[last], h.spare[:last]
	} else {
		r = new(run)
	}
	r.slab, r.start, r.length = slab, start, length
	return r
}

// dropRun takes a run that is in no list.
func (h *heap) dropRun(r *run) {
	if len(h.spare) < maxSpareRuns {
		r.slab, r.before, r.after = nil, nil, nil
		h.spare = append(h.spare, r)
	}
}

func (h *heap) bestFit(length int) *run {
	mask := ^uint64(0) << (length % 64)
	for word := length / 64; word < len(h.lengths); word++ {
		if fits := h.lengths[word] & mask; fits != 0 {
			return h.freeRuns[word*64+bits.TrailingZeros64(fits)]
		}
		mask = ^uint64(0)
	}
	return nil
}

// merge frees r, and reports whether that left its slab empty.
func (h *heap) merge(r *run) bool {
	if r.after != nil && r.after.free {
		h.unlist(r.after)
		h.absorbAfter(r)
	}
	if r.before != nil && r.before.free {
		r = r.before
		h.unlist(r)
		h.absorbAfter(r)
	}
	if r.length == slabGranules {
		h.dropRun(r)
		return true
	}
	h.list(r)
	return false
}

func (h *heap) absorbAfter(r *run) {
	absorbed := r.after
	r.length += absorbed.length
	r.after = absorbed.after
	if r.after != nil {
		r.after.before = r
	}
	h.dropRun(absorbed)
}

func (h *heap) list(r *run) {
	r.free, r.prev, r.next = true, nil, h.freeRuns[r.length]
	if r.next != nil {
		r.next.prev = r
	}
	h.freeRuns[r.length] = r
	h.lengths[r.length/64] |= 1 << (r.length % 64)
}

func (h *heap) unlist(r *run) {
	if r.next != nil {
		r.next.prev = r.prev
	}
	if r.prev != nil {
		r.prev.next = r.next
	} else {
		h.freeRuns[r.length] = r.next
	}
	if h.freeRuns[r.length] == nil {
		h.lengths[r.length/64] &^= 1 << (r.length % 64)
	}
	r.free, r.prev, r.next = false, nil, nil
}
