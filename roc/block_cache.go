package roc

import (
	"errors"
	"slices"

	"github.com/rocgo/rocgo/hsa"
)

// maxCachedBlocks bounds the search for a block, whatever the limit in bytes.
const maxCachedBlocks = 256

// blockCache keeps a heap's freed blocks, under its lock, because a new one costs
// several system calls and has to be cleared by the driver.
type blockCache struct {
	limit  uint64
	blocks []*hsa.Block // oldest first
	bytes  uint64
}

// take returns the smallest cached block that has size bytes and wastes at most
// an eighth more, or nil. Among equals it is the newest.
func (c *blockCache) take(size uint64) *hsa.Block {
	best := -1
	for i, b := range slices.Backward(c.blocks) {
		if b.Size() >= size && b.Size()-size <= size/8 && (best < 0 || b.Size() < c.blocks[best].Size()) {
			best = i
			if b.Size() == size {
				break
			}
		}
	}
	if best < 0 {
		return nil
	}
	b := c.blocks[best]
	c.blocks = slices.Delete(c.blocks, best, best+1)
	c.bytes -= b.Size()
	return b
}

// put returns the blocks that the caller must free, once it has let go of the lock.
func (c *blockCache) put(b *hsa.Block) []*hsa.Block {
	if b.Size() > c.limit || b.Exported() {
		return []*hsa.Block{b}
	}
	c.blocks = append(c.blocks, b)
	c.bytes += b.Size()
	return c.shrinkTo(c.limit)
}

func (c *blockCache) shrinkTo(limit uint64) (evicted []*hsa.Block) {
	n := 0
	for ; c.bytes > limit || len(c.blocks)-n > maxCachedBlocks; n++ {
		c.bytes -= c.blocks[n].Size()
	}
	if n > 0 {
		evicted = slices.Clone(c.blocks[:n])
		c.blocks = slices.Delete(c.blocks, 0, n)
	}
	return evicted
}

func freeBlocks(blocks []*hsa.Block) (err error) {
	for _, b := range blocks {
		err = errors.Join(err, b.Free())
	}
	return err
}
