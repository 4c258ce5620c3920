package shader

import "errors"

// spanCache remembers translations. An address is looked for by its page, and then by its line,
// since memory may give several spans in one page.
type spanCache struct {
	byPage [256]cachedSpan
	byLine [512]cachedSpan
	era    uint64 // goes up by more than any Access when all is forgotten
}

type cachedSpan struct {
	tag uint64 // the era and the access
	Span
}

func (c *spanCache) forget() { c.era += 1 << 8 }

// hash spreads pages or lines over the high bits. Reads and writes of one do not meet.
func hash(unit Address, access Access) uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	return (uint64(unit)<<8 | uint64(access)) * goldenRatio
}

//go:norace
func (c *spanCache) page(addr Address, access Access) *cachedSpan {
	return &c.byPage[hash(addr>>12, access)>>56]
}

var (
	errBadSpan    = errors.New("the translation does not contain the address")
	errNeedsOrder = errors.New("the access cannot be made in parallel")
)

//go:norace
func (s *simd) translate(d *Dispatch, addr Address, access Access) (*Span, error) {
	tag := s.spans.era | uint64(access)
	page, line := s.spans.page(addr, access), &s.spans.byLine[hash(addr>>7, access)>>55]
	switch {
	case page.tag == tag && page.contains(addr):
		return &page.Span, nil
	case line.tag == tag && line.contains(addr):
		return &line.Span, nil
	}
	span, err := s.lookUp(d, addr, access)
	if err == nil && !span.contains(addr) {
		err = errBadSpan
	}
	if err != nil {
		return nil, &FaultError{Address: addr, Access: access, Err: err}
	}
	*page, *line = cachedSpan{tag, span}, cachedSpan{tag, span}
	return &page.Span, nil
}

func (s *simd) lookUp(d *Dispatch, addr Address, access Access) (Span, error) {
	shared := access&(Atomic|System) != 0
	if s.unit == nil {
		d.ordered = d.ordered || shared
		return d.queue.Memory.Translate(addr, access)
	}
	if shared {
		return Span{}, errNeedsOrder
	}
	span, ok := d.peek(addr, access)
	if !ok {
		return Span{}, errNeedsOrder
	}
	if access == Read {
		s.unit.accesses.reads = append(s.unit.accesses.reads, addr)
	}
	return span, nil
}

func (d *Dispatch) peek(addr Address, access Access) (Span, bool) {
	d.core.peeking.Lock()
	defer d.core.peeking.Unlock()
	return d.queue.Memory.Peek(addr, access)
}

func (s *Span) contains(addr Address) bool { return uint64(addr-s.Base) < uint64(len(s.Bytes)) }

// reach returns the place to read or write size bytes at addr, which lie in a span. It gives
// nil if they cannot be read before the unit's stores have been made.
//
//go:norace
func (s *simd) reach(span *Span, addr Address, size int, access Access) []byte {
	switch u := s.unit; {
	case u == nil:
	case access&Write != 0:
		return u.accesses.store(addr, size)
	case access&Read != 0 && u.accesses.mayHold(addr, size):
		u.accesses.awaitsCommit = true
		return nil
	}
	return span.Bytes[addr-span.Base:][:size]
}

// copy moves bytes to or from memory, as access says, across any number of spans.
//
//go:norace
func (s *simd) copy(d *Dispatch, addr Address, bytes []byte, access Access) error {
	for len(bytes) > 0 {
		span, err := s.translate(d, addr, access)
		if err != nil {
			return err
		}
		memory := s.reach(span, addr, min(len(bytes), len(span.Bytes)-int(addr-span.Base)), access)
		switch {
		case memory == nil:
			return errUncommitted
		case access&Write != 0:
			copy(memory, bytes)
		default:
			copy(bytes, memory)
		}
		addr, bytes = addr+Address(len(memory)), bytes[len(memory):]
	}
	return nil
}

// addressable reports whether addr is a 48-bit virtual address. Any other never
// reaches the page table: the wave takes a memory violation instead.
func (w *wave) addressable(addr Address) bool {
	if high := int64(addr) >> 48; high != 0 && high != -1 {
		w.raise(w.target.traps.memoryViolation)
		return false
	}
	return true
}

// translate returns the span around addr, which is valid until the next translation. Or it
// stops the wave, and returns nil.
//
//go:norace
func (w *wave) translate(addr Address, access Access) *Span {
	spans := &w.simd.spans
	if page := spans.page(addr, access); page.tag == spans.era|uint64(access) && page.contains(addr) {
		return &page.Span
	}
	if !w.addressable(addr) {
		return nil
	}
	span, err := w.simd.translate(w.dispatch, addr, access)
	if err != nil {
		w.fail(err)
	}
	return span
}

// probe reports whether size bytes at addr can be reached now, or stops the wave.
func (w *wave) probe(addr Address, size int, access Access) bool {
	return w.translate(addr, access) != nil && w.translate(addr+Address(size-1), access) != nil
}

// copy moves bytes to or from memory, as access says, or stops the wave.
//
//go:norace
func (w *wave) copy(addr Address, bytes []byte, access Access) bool {
	if !w.addressable(addr) {
		return false
	}
	err := w.simd.copy(w.dispatch, addr, bytes, access)
	if err != nil {
		w.fail(err)
	}
	return err == nil
}

// cacheOperation binds a cache instruction.
func cacheOperation(op CacheOp) operation {
	return func(w *wave) {
		if op != 0 && !w.inOrder() {
			return
		}
		if w.dispatch.ordered { // and so it may have a span that was fresh only when it was made
			w.simd.spans.forget()
		}
		if op != 0 {
			w.dispatch.queue.Memory.Cache(op)
		}
		w.poll()
	}
}
