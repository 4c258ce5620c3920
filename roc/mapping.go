package roc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
)

// Access is what is done with a range of memory.
type Access uint8

// The kinds of access.
const (
	// AccessRead leaves the bytes as they are.
	AccessRead Access = iota
	// AccessWrite may read and change any of them.
	AccessWrite
	// AccessWriteInvalidate replaces all of them, and so needs none of the old.
	AccessWriteInvalidate
)

// ErrUnmapped is the second end of one [Mapping].
var ErrUnmapped = errors.New("the mapping has ended")

// A Mapping is the CPU's view of a span. It is direct where the CPU can see the
// memory: the bytes are then the memory itself, at an address that lasts as long as
// it does. Otherwise they are in a map target.
type Mapping struct {
	span   Span
	access Access
	bytes  kfd.Mapped
	window kfd.Mapped // the block's, if the bytes are in VRAM
	target *mapTarget // nil if direct
	ended  atomic.Bool
}

// mapTarget is the host's stand-in for one Memory, shared by its open mappings.
// It is ordinary memory, so only the pages that are mapped cost anything.
type mapTarget struct {
	mu      sync.Mutex
	users   int
	block   *hsa.Block // nil without users
	fetched []*Mapping // those whose bytes the program may be using
}

// Map opens a mapping. Its bytes are good once [VirtualGPU.Fetch] is complete, and
// until [VirtualGPU.Unmap] or [Mapping.Abandon].
func (s Span) Map(access Access) (*Mapping, error) {
	check := s.checkWritable
	switch {
	case access > AccessWriteInvalidate || s.size == 0:
		return nil, fmt.Errorf("%w: a map of %d bytes with access %d", ErrOutOfRange, s.size, access)
	case access == AccessRead:
		check = s.check
	}
	err := check()
	if err != nil {
		return nil, err
	}
	m := &Mapping{span: s, access: access, bytes: s.Bytes()}
	if block := s.memory.block; m.bytes == nil && block != nil {
		m.window, err = block.Window()
		if m.window != nil {
			m.bytes = m.window[s.addr-block.Addr():][:s.size:s.size]
		}
	}
	if m.bytes == nil && err == nil {
		err = m.joinTarget()
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Mapping) joinTarget() (err error) {
	memory := m.span.memory
	memory.target.CompareAndSwap(nil, new(mapTarget))
	t := memory.target.Load()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.users == 0 {
		if t.block, err = memory.device.agent.AllocateOrdinary(memory.size); err != nil {
			return err
		}
	}
	t.users++
	m.target, m.bytes = t, t.block.Bytes()[m.span.offset():][:m.span.size:m.span.size]
	return nil
}

// Bytes returns the mapped bytes, or nil once the mapping has ended or the platform is closed.
// The slice dies then.
func (m *Mapping) Bytes() []byte {
	if m.ended.Load() || m.span.memory.device.platform.Err() != nil {
		return nil
	}
	return m.bytes
}

// Direct reports whether the bytes are the memory itself. Reading VRAM that way is
// far slower than a download.
func (m *Mapping) Direct() bool { return m.target == nil }

// Access returns what the mapping was opened for.
func (m *Mapping) Access() Access { return m.access }

// Fetch makes a mapping show the results of earlier work. Unless the mapping is
// direct, it blocks until that is so.
func (v *VirtualGPU) Fetch(ctx context.Context, m *Mapping) error {
	if m.Direct() {
		return v.Mark(ctx, nil)
	}
	// Earlier write-backs, and so all that the target holds, are done after this.
	if err := v.Drain(ctx); err != nil {
		return err
	}
	for _, gap := range m.claimGaps() {
		if err := v.Read(ctx, m.bytes[gap.addr-m.span.addr:][:gap.size], gap, nil); err != nil {
			return err
		}
	}
	return nil
}

// claimGaps returns what has to be read for m. That leaves out the ranges of other
// open mappings, which are there already and may hold the program's stores.
func (m *Mapping) claimGaps() (gaps []Span) {
	t := m.target
	t.mu.Lock()
	defer t.mu.Unlock()
	rest := m.span
	for _, open := range t.fetched {
		other := open.span
		if !rangesOverlap(rest.addr, other.addr, rest.size, other.size) {
			continue
		}
		if other.addr > rest.addr {
			gaps = append(gaps, rest.part(0, uint64(other.addr-rest.addr)))
		}
		rest = rest.part(min(uint64(other.addr-rest.addr)+other.size, rest.size), rest.size)
	}
	at, _ := slices.BinarySearchFunc(t.fetched, m, func(a, b *Mapping) int { return cmp.Compare(a.span.addr, b.span.addr) })
	t.fetched = slices.Insert(t.fetched, at, m)
	if m.access == AccessWriteInvalidate {
		return nil
	}
	return append(gaps, rest)
}

// Unmap ends a mapping, and makes later work see what the program wrote to it.
// Unless the mapping is direct or only for reading, it blocks until that is so.
func (v *VirtualGPU) Unmap(ctx context.Context, m *Mapping) error {
	if m.ended.Swap(true) {
		return ErrUnmapped
	}
	switch {
	case !m.Direct() && m.access == AccessRead:
		return m.leaveTarget()
	case !m.Direct():
		return errors.Join(v.Write(ctx, m.span, m.bytes, nil), m.leaveTarget())
	case m.access == AccessRead:
		return nil
	}
	owner := m.span.memory.device.agent
	if err := m.span.check(); err != nil {
		return err
	}
	if m.window != nil {
		if err := owner.Enter(); err != nil {
			return err
		}
		block := m.span.memory.block
		err := block.FlushWindow(uint64(m.span.addr-block.Addr()), m.span.size)
		owner.Leave()
		if err != nil {
			return err
		}
	}
	v.device.platform.NoteForeignWrites() // the CPU's stores passed every L2 by
	return nil
}

// Abandon ends a mapping without writing it back.
func (m *Mapping) Abandon() error {
	if m.ended.Swap(true) || m.Direct() {
		return nil
	}
	return m.leaveTarget()
}

func (m *Mapping) leaveTarget() error {
	t := m.target
	t.mu.Lock()
	defer t.mu.Unlock()
	t.fetched = slices.DeleteFunc(t.fetched, func(open *Mapping) bool { return open == m })
	t.users--
	if t.users > 0 {
		return nil
	}
	return t.block.Free()
}

// OpenWindow lets the CPU use the span's addresses for as long as its block lasts.
// It does nothing where the CPU cannot reach the memory, as VRAM behind a small BAR.
func (s Span) OpenWindow() error {
	if err := s.check(); err != nil || s.Bytes() != nil || s.memory.block == nil {
		return err
	}
	_, err := s.memory.block.Window()
	return err
}
