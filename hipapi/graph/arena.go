package graph

import (
	"errors"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc"
)

const (
	granule = 4096
	// chunkSize is one huge page, and also how far kernels may read past an allocation.
	chunkSize = 2 << 20
	// maxCarved is how much an arena takes in small buffers, before it takes whole chunks.
	maxCarved = 256 << 10
)

func roundUp(n, unit uint64) uint64 { return (n + unit - 1) / unit * unit }

// An arena is the memory of one pool's allocations in one capture.
//
// An allocation takes the free extent that fits it best. With none, the arena grows, as long as it
// stays within an eighth of the peak of live bytes. Beyond that, several free extents are mapped side
// by side at new addresses, so that no pattern of sizes can waste memory. Where the driver cannot do
// so, it just grows. The lock of [Captures] guards it.
type arena struct {
	free   freeExtents
	chunks []*chunk
	// live has the pieces of each block that has not been freed.
	live                      map[*Block][]piece
	reserved, liveBytes, peak uint64
}

// A chunk is memory that an arena has taken in one go.
type chunk struct {
	region   *region
	span     roc.Span
	physical *roc.Physical // nil if it cannot be mapped again
}

// A piece is a part of a chunk.
type piece struct {
	chunk        *chunk
	offset, size uint64
}

// A claim is an allocation on its way. It takes pieces under the lock, gets what it lacks from
// the driver without the lock, and is then entered.
type claim struct {
	size   uint64 // as asked for
	pieces []piece
	freed  []*Node // the nodes that have freed them
	lacks  uint64
	small  bool
	grown  *chunk // made for what it lacks
}

func (a *arena) claim(size uint64, usable func(*extent) bool) *claim {
	c := &claim{size: size, lacks: roundUp(size, granule)}
	found := a.free.fit(c.lacks, usable)
	peak, growth := max(a.peak, a.liveBytes+c.lacks), roundUp(c.lacks, chunkSize)
	if found == nil && a.reserved+growth > peak+peak/8 {
		scattered, total := a.free.largest(c.lacks, usable)
		if roundUp(c.lacks-min(total, c.lacks), chunkSize) < growth {
			found = scattered
		}
	}
	for _, e := range found {
		if e.freedBy != nil {
			c.freed = append(c.freed, e.freedBy)
		}
		p := a.free.take(e, min(e.size, c.lacks))
		p.chunk.region.refs.Add(1)
		c.pieces, c.lacks = append(c.pieces, p), c.lacks-p.size
	}
	c.small = a.reserved+c.lacks <= maxCarved
	return c
}

// fill returns the claim's block. It may wait for the GPU if memory is short.
func (c *claim) fill(p *Pool) (b *Block, err error) {
	defer func(taken []piece) {
		for _, piece := range taken {
			piece.chunk.region.release()
		}
	}(c.pieces)
	pieces := c.pieces
	if c.lacks > 0 {
		if c.grown, err = newChunk(p, c.lacks, c.small, len(pieces) > 0); err != nil {
			return nil, err
		}
		pieces = append(pieces, piece{c.grown, 0, c.lacks})
	}
	first := pieces[0]
	r, span := first.chunk.region, first.chunk.span
	if isContiguous(pieces) {
		r.refs.Add(1)
	} else {
		if r, span, err = mapPieces(p, pieces); err != nil {
			return nil, err
		}
		first.offset = 0
	}
	span, err = span.Slice(first.offset, c.size)
	c.pieces = pieces
	return newBlock(p, r, span), err
}

func isContiguous(pieces []piece) bool {
	for i, p := range pieces[1:] {
		if before := pieces[i]; p.chunk != before.chunk || p.offset != before.offset+before.size {
			return false
		}
	}
	return true
}

func newChunk(p *Pool, size uint64, small, mustMap bool) (*chunk, error) {
	if err := p.Pool.Err(); err != nil {
		return nil, err
	}
	if mustMap || !small && p.Pool.HasPlainVRAM() {
		c, err := newPhysicalChunk(p, roundUp(size, chunkSize))
		if !errors.Is(err, errors.ErrUnsupported) {
			return c, err
		}
	}
	buffer, err := p.Pool.NewBuffer(size)
	if err != nil {
		return nil, err
	}
	return &chunk{region: listRegion(p, buffer, buffer.Span()).count(size), span: buffer.Span()}, nil
}

func newPhysicalChunk(p *Pool, size uint64) (*chunk, error) {
	physical, err := p.Device.Queues.GPU().NewPhysical(size)
	if err != nil {
		return nil, err
	}
	c := &chunk{physical: physical}
	if c.region, c.span, err = mapPieces(p, []piece{{c, 0, size}}); err != nil {
		return nil, errors.Join(err, physical.Release())
	}
	c.region.count(size)
	return c, nil
}

// mapPieces puts pieces side by side, and after them the start of a chunk again, as slack.
func mapPieces(p *Pool, pieces []piece) (*region, roc.Span, error) {
	var size uint64
	for _, piece := range pieces {
		size += piece.size
	}
	gpu := p.Device.Queues.GPU()
	r, err := gpu.Reserve(size+chunkSize, chunkSize)
	if err != nil {
		return nil, roc.Span{}, err
	}
	span, err := r.Span().Slice(0, size)
	addr := span.Addr()
	for _, piece := range append(pieces[:len(pieces):len(pieces)], piece{pieces[0].chunk, 0, chunkSize}) {
		err = errors.Join(err, r.Map(addr, piece.size, piece.chunk.physical, piece.offset))
		addr += kfd.Addr(piece.size)
	}
	if err == nil {
		err = p.Pool.Admit(r)
	}
	if err != nil {
		return nil, roc.Span{}, errors.Join(err, r.Free())
	}
	return listRegion(p, r, span), span, nil
}

// listRegion keeps the addresses of temporaries known, for later edits of the nodes that use them.
func listRegion(p *Pool, backing roc.Backing, span roc.Span) *region {
	r := newRegion(p, backing)
	r.unlist = p.Directory.List(&Block{pool: p, region: r, span: span, temporary: true}, true)
	return r
}

// enter ends a claim. Its block is nil if it has failed.
func (a *arena) enter(c *claim, b *Block, by *lineage) {
	if c.grown != nil {
		a.chunks = append(a.chunks, c.grown)
		size, used := c.grown.span.Size(), c.lacks
		if b == nil {
			used = 0
		}
		a.reserved += size
		if used < size {
			a.free.add(piece{c.grown, used, size - used}, owner{})
		}
	}
	if b == nil {
		for _, p := range c.pieces {
			a.free.add(p, by.owner())
		}
		return
	}
	a.live[b] = c.pieces
	a.liveBytes += roundUp(c.size, granule)
	a.peak = max(a.peak, a.liveBytes)
}

// drop ends a claim whose arena has been closed.
func (c *claim) drop(b *Block) {
	if c.grown != nil {
		c.grown.release()
	}
	if b != nil {
		b.release()
	}
}

// recycle lets later allocations have the memory of a block, if it is the arena's.
func (a *arena) recycle(b *Block, by *lineage) {
	pieces, own := a.live[b]
	if !own || !b.makeTemporary() {
		return
	}
	delete(a.live, b)
	for _, p := range pieces {
		a.liveBytes -= p.size
		a.free.add(p, by.owner())
	}
}

// close leaves the memory to the blocks.
func (a *arena) close() {
	for _, c := range a.chunks {
		c.release()
	}
}

func (c *chunk) release() {
	if c.physical != nil {
		_ = c.physical.Release() // what resists is freed, or reported, when the runtime closes
	}
	c.region.release()
}
