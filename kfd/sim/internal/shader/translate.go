package shader

import "errors"

// spanCache remembers the last few spans for each kind of access.
type spanCache struct {
	spans  [System << 1][4]Span
	filled [System << 1]uint // how many spans have been entered since forget
}

func (c *spanCache) forget() { clear(c.filled[:]) }

var errBadSpan = errors.New("the translation does not contain the address")

//go:norace
func (c *spanCache) translate(memory Memory, addr Address, access Access) (Span, error) {
	spans, filled := &c.spans[access], c.filled[access]
	for i := range min(filled, uint(len(spans))) {
		if spans[i].contains(addr) {
			return spans[i], nil
		}
	}
	span, err := memory.Translate(addr, access)
	if err == nil && !span.contains(addr) {
		err = errBadSpan
	}
	if err != nil {
		return Span{}, &FaultError{Address: addr, Access: access, Err: err}
	}
	spans[filled%uint(len(spans))], c.filled[access] = span, filled+1
	return span, nil
}

func (s Span) contains(addr Address) bool { return uint64(addr-s.Base) < uint64(len(s.Bytes)) }

// copy moves bytes to or from memory, as access says, across any number of spans.
//
//go:norace
func (c *spanCache) copy(memory Memory, addr Address, bytes []byte, access Access) error {
	for len(bytes) > 0 {
		span, err := c.translate(memory, addr, access)
		if err != nil {
			return err
		}
		to, from := bytes, span.Bytes[addr-span.Base:]
		if access&Write != 0 {
			to, from = from, to
		}
		n := copy(to, from)
		addr, bytes = addr+Address(n), bytes[n:]
	}
	return nil
}

// addressable reports whether addr is a 48-bit virtual address. Any other never
// reaches the page table: the wave takes a memory violation instead.
func (w *wave) addressable(addr Address) bool {
	if high := int64(addr) >> 48; high != 0 && high != -1 {
		w.raise(w.core.target.traps.memoryViolation)
		return false
	}
	return true
}

// translate returns the span around addr, or stops the wave.
//
//go:norace
func (w *wave) translate(addr Address, access Access) (Span, bool) {
	if !w.addressable(addr) {
		return Span{}, false
	}
	span, err := w.core.spans.translate(w.dispatch.queue.Memory, addr, access)
	if err != nil {
		w.fail(err)
	}
	return span, err == nil
}

// probe reports whether size bytes at addr can be reached now, or stops the wave.
func (w *wave) probe(addr Address, size int, access Access) bool {
	_, ok := w.translate(addr, access)
	if ok {
		_, ok = w.translate(addr+Address(size-1), access)
	}
	return ok
}

// copy moves bytes to or from memory, as access says, or stops the wave.
//
//go:norace
func (w *wave) copy(addr Address, bytes []byte, access Access) bool {
	if !w.addressable(addr) {
		return false
	}
	err := w.core.spans.copy(w.dispatch.queue.Memory, addr, bytes, access)
	if err != nil {
		w.fail(err)
	}
	return err == nil
}

// cacheOperation binds a cache instruction.
func cacheOperation(op CacheOp) operation {
	return func(w *wave) {
		w.core.spans.forget()
		w.dispatch.queue.Memory.Cache(op)
		w.poll()
	}
}
