package gpu

import (
	"bytes"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

const (
	lineBytes  = 128
	cachePages = 256
	maxForeign = 16
)

// cache is a GPU's L2: a write-back cache of real copies, so that a missing
// fence shows as stale data even to the CPU, whose accesses nobody sees.
//
// Lines are filled one at a time and never ahead of use, which AMD's runtime
// relies on for kernel arguments. They are grouped by page so that the
// interpreter gets long spans. A full cache passes further pages by, because the
// interpreter may hold a span of any resident one; room is made between runs.
type cache struct {
	pages map[hostmem.Addr]*cachePage
	order []*cachePage // oldest first
	dirty []*cachePage
	spare []*cachePage
	epoch uint64 // counts invalidations

	// spilled has the pages that kernels have used since the last invalidation, and that a cache
	// as large as the hardware's might hold although this one does not.
	spilled map[hostmem.Addr]struct{}

	// foreign holds the latest ranges that an SDMA engine has written while the cache may have
	// held them. On hardware a stale line of these shows only by chance.
	foreign []hostRange
}

type hostRange struct{ start, end hostmem.Addr }

type cachePage struct {
	data  [PageBytes]byte
	clean [PageBytes]byte // memory as it was read; a byte of data that differs is dirty
	host  hostmem.Addr
	epoch uint64

	present uint32 // a bit for each line
	older   uint32 // the lines that were there before dispatch touched the page
	touched uint64 // the latest dispatch that used the page
	written uint64 // and the latest that wrote to it
	dirtied uint64 // and the first that did since the last write-back

	dirty   bool
	through bool // a system-scope store is waiting to reach memory
}

// page makes the page that holds a resident, or returns nil if the cache is full.
func (c *cache) page(a hostmem.Addr, dispatch uint64) *cachePage {
	p := c.resident(a, dispatch)
	a &^= PageBytes - 1
	switch {
	case p != nil:
	case len(c.order) < cachePages:
		p = c.admit(a)
		p.touched = dispatch
	default:
		c.spill(a)
	}
	return p
}

func (c *cache) spill(page hostmem.Addr) {
	if c.spilled == nil {
		c.spilled = map[hostmem.Addr]struct{}{}
	}
	c.spilled[page] = struct{}{}
}

// resident returns the page that holds a, ready for a dispatch, or nil.
func (c *cache) resident(a hostmem.Addr, dispatch uint64) *cachePage {
	p := c.pages[a&^(PageBytes-1)]
	if p == nil {
		return nil
	}
	if p.epoch != c.epoch {
		// An invalidation keeps dirty bytes: only a write-back publishes them.
		if p.dirty {
			p.refresh()
		} else {
			p.present = 0
		}
		p.epoch, p.older = c.epoch, 0
		p.touched = max(p.touched, dispatch)
	}
	if p.touched < dispatch {
		p.touched, p.older = dispatch, p.present
	}
	return p
}

func (c *cache) admit(a hostmem.Addr) *cachePage {
	if c.pages == nil {
		c.pages = make(map[hostmem.Addr]*cachePage, 2*cachePages)
	}
	var p *cachePage
	if n := len(c.spare); n > 0 {
		p, c.spare = c.spare[n-1], c.spare[:n-1]
	} else {
		p = new(cachePage)
	}
	p.host, p.epoch, p.present, p.older, p.touched, p.written = a, c.epoch, 0, 0, 0, 0
	c.pages[a] = p
	c.order = append(c.order, p)
	return p
}

// lines brings in the line at an offset, and returns the run of present lines
// around it. A line holds more than the kernel asked for, so the race detector must not
// see this, as it would a call of copy.
//
//go:norace
func (p *cachePage) lines(offset uint64) (start, end uint64) {
	line := offset / lineBytes
	if p.present>>line&1 == 0 {
		at := line * lineBytes
		*(*[lineBytes]byte)(p.clean[at:]) = [lineBytes]byte((p.host + hostmem.Addr(at)).Bytes(lineBytes))
		copy(p.data[at:at+lineBytes], p.clean[at:])
		p.present |= 1 << line
	}
	return p.run(offset)
}

func (p *cachePage) has(offset uint64) bool { return p.present>>(offset/lineBytes)&1 != 0 }

// run returns the lines around an offset that are all present, or all absent.
func (p *cachePage) run(offset uint64) (start, end uint64) {
	line, alike := offset/lineBytes, p.present
	if !p.has(offset) {
		alike = ^alike
	}
	below := uint64(bits.LeadingZeros32(^(alike << (31 - line))))
	above := uint64(bits.TrailingZeros32(^(alike >> line)))
	return (line + 1 - below) * lineBytes, (line + above) * lineBytes
}

// stale reports whether an earlier dispatch left the word at an offset in the
// cache, and memory has changed since.
func (p *cachePage) stale(offset uint64) bool {
	if p.older>>(offset/lineBytes)&1 == 0 {
		return false
	}
	end := offset&^3 + 4
	return !bytes.Equal(p.clean[offset:end], p.host.Bytes(PageBytes)[offset:end]) &&
		bytes.Equal(p.clean[offset:end], p.data[offset:end])
}

// writtenBy reports whether the word at an offset is dirty, and certainly from one dispatch.
func (p *cachePage) writtenBy(offset, dispatch uint64) bool {
	end := offset&^3 + 4
	return p.dirty && p.dirtied == dispatch && p.written == dispatch && p.has(offset) &&
		!bytes.Equal(p.clean[offset:end], p.data[offset:end])
}

// refresh takes what has changed in memory into the bytes that are not dirty.
//
//go:norace
func (p *cachePage) refresh() {
	memory := p.host.Bytes(PageBytes)
	for rest := p.present; rest != 0; rest &= rest - 1 {
		at := bits.TrailingZeros32(rest) * lineBytes
		if *(*[lineBytes]byte)(p.clean[at:]) == *(*[lineBytes]byte)(memory[at:]) {
			continue
		}
		// One copy, so that a word that the CPU is storing is not torn.
		for i, b := range [lineBytes]byte(memory[at:]) {
			if p.data[at+i] == p.clean[at+i] {
				p.data[at+i], p.clean[at+i] = b, b
			}
		}
	}
}

// writeBack stores the dirty bytes and no others, since the CPU may be using their
// neighbours, and a word at a time, since it may be polling them.
func (p *cachePage) writeBack() {
	for rest := p.present; rest != 0; rest &= rest - 1 {
		at := bits.TrailingZeros32(rest) * lineBytes
		if bytes.Equal(p.data[at:at+lineBytes], p.clean[at:at+lineBytes]) {
			continue
		}
		for offset := at; offset < at+lineBytes; offset += 8 {
			data, word := le.Uint64(p.data[offset:]), (p.host + hostmem.Addr(offset)).Word64()
			dirty := nonzeroBytes(data ^ le.Uint64(p.clean[offset:]))
			for stored := dirty == 0; !stored; {
				old := word.Load()
				stored = word.CompareAndSwap(old, old&^dirty|data&dirty)
			}
		}
		copy(p.clean[at:at+lineBytes], p.data[at:])
	}
}

// nonzeroBytes returns 0xff in each byte of x that is not zero.
func nonzeroBytes(x uint64) uint64 {
	x |= x >> 4
	x |= x >> 2
	x |= x >> 1
	return x & 0x0101010101010101 * 0xff
}

// willWrite prepares a page for the stores of a dispatch.
func (c *cache) willWrite(p *cachePage, dispatch uint64) {
	// Hardware has a dirty bit for each byte. Here a store of the value that a
	// stale line holds would look like no store, so the page is brought up to date.
	if p.written != dispatch {
		p.written = dispatch
		p.refresh()
	}
	if !p.dirty {
		p.dirty, p.dirtied = true, dispatch
		c.dirty = append(c.dirty, p)
	}
}

// writeBack makes the GPU's stores visible to the rest of the machine.
func (c *cache) writeBack() {
	for len(c.dirty) > 0 {
		p := c.dirty[len(c.dirty)-1]
		c.dirty = c.dirty[:len(c.dirty)-1]
		p.dirty, p.through = false, false
		p.writeBack()
	}
}

// writeThrough completes the system-scope stores of a run.
func (c *cache) writeThrough() {
	for _, p := range c.dirty {
		if p.through {
			p.through = false
			p.writeBack()
		}
	}
}

// invalidate makes the stores of the rest of the machine visible to the GPU.
func (c *cache) invalidate() {
	c.epoch++
	c.foreign, c.spilled = c.foreign[:0], nil
}

// makeRoom evicts the older half of a cache that is nearly full.
func (c *cache) makeRoom() {
	if len(c.order) > cachePages*3/4 {
		excess := len(c.order) - cachePages/2
		for _, p := range c.order[:excess] {
			if p.epoch == c.epoch {
				c.spill(p.host)
			}
		}
		c.evictIf(true, func(*cachePage) bool { excess--; return excess >= 0 })
	}
}

func (c *cache) evict(start, end hostmem.Addr, writeBack bool) {
	c.evictIf(writeBack, func(p *cachePage) bool { return start < p.host+PageBytes && p.host < end })
	c.foreign = slices.DeleteFunc(c.foreign, func(r hostRange) bool { return start < r.end && r.start < end })
	maps.DeleteFunc(c.spilled, func(page hostmem.Addr, _ struct{}) bool { return start < page+PageBytes && page < end })
}

func (c *cache) evictIf(writeBack bool, chosen func(*cachePage) bool) {
	c.order = slices.DeleteFunc(c.order, func(p *cachePage) bool {
		if !chosen(p) {
			return false
		}
		if p.dirty && writeBack {
			hostmem.Try(p.writeBack) // Stores to memory that is gone are lost.
		}
		p.dirty, p.through = false, false
		delete(c.pages, p.host)
		c.spare = append(c.spare, p)
		return true
	})
	c.dirty = slices.DeleteFunc(c.dirty, func(p *cachePage) bool { return !p.dirty })
}

// firstDirty returns a byte in a range that memory does not have yet.
func (c *cache) firstDirty(start, end hostmem.Addr) (hostmem.Addr, bool) {
	for _, p := range c.dirty {
		for a := max(start, p.host); a < min(end, p.host+PageBytes); {
			next := min(a|(lineBytes-1)+1, end)
			from, to := a-p.host, next-p.host
			if p.present>>(from/lineBytes)&1 != 0 && !bytes.Equal(p.data[from:to], p.clean[from:to]) {
				return a, true
			}
			a = next
		}
	}
	return 0, false
}

// noteForeign is told of a range that an SDMA engine has written. A line that no kernel has
// used since the last invalidation cannot be stale, and AMD's runtime relies on that.
func (c *cache) noteForeign(start, end hostmem.Addr) {
	for page := start &^ (PageBytes - 1); page < end; page += PageBytes {
		var held uint32
		if _, ok := c.spilled[page]; ok {
			held = math.MaxUint32
		} else if p := c.pages[page]; p != nil && (p.epoch == c.epoch || p.dirty) {
			held = p.present
		}
		for ; held != 0; held &= held - 1 {
			line := page + hostmem.Addr(bits.TrailingZeros32(held))*lineBytes
			if from, to := max(start, line), min(end, line+lineBytes); from < to {
				c.addForeign(from, to)
			}
		}
	}
}

func (c *cache) addForeign(start, end hostmem.Addr) {
	for i := range c.foreign {
		if r := &c.foreign[i]; start <= r.end && r.start <= end {
			r.start, r.end = min(r.start, start), max(r.end, end)
			return
		}
	}
	if len(c.foreign) == maxForeign {
		c.foreign = slices.Delete(c.foreign, 0, 1)
	}
	c.foreign = append(c.foreign, hostRange{start, end})
}

func (c *cache) isForeign(a hostmem.Addr) bool {
	for _, r := range c.foreign {
		if r.start <= a && a < r.end {
			return true
		}
	}
	return false
}
