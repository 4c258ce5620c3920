package roc

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
)

// Errors that callers can match with [errors.Is].
var (
	ErrOutOfRange = errors.New("out of range")
	ErrFreed      = errors.New("the memory has been freed")
	ErrReadOnly   = errors.New("the memory is read-only")
)

// A Kind says where a [Memory] came from.
type Kind uint8

// The kinds of memory.
const (
	// KindNormal is VRAM that the device allocated.
	KindNormal Kind = iota
	// KindHost is system memory that the device allocated.
	KindHost
	// KindInterop is imported from a dma-buf.
	KindInterop
	// KindPointerGiven is the caller's: pinned pages, or an address that the GPU
	// already has.
	KindPointerGiven
	// KindArena is ordinary host memory that the GPU reaches with no preparation.
	KindArena
)

// Memory is a range of addresses that a device can use. It owns nothing unless it is
// part of a [Buffer]. Its methods, and those of a [Span], are safe for concurrent use.
type Memory struct {
	device      *Device
	block       *hsa.Block   // nil unless it is a buffer's
	reservation *Reservation // nil unless it is one's
	cpu         kfd.Mapped   // nil unless it is host memory
	addr        kfd.Addr
	size        uint64
	region      hsa.Region
	kind        Kind
	readOnly    bool
	foreign     bool // some of it may be a peer's or the host's, although it counts as the device's VRAM
	freed       atomic.Bool
	exposed     atomic.Bool               // it counts in Platform.exposed
	target      atomic.Pointer[mapTarget] // made by the first indirect map
}

// Given returns memory at an address that the device has mapped already, by
// whatever means. The caller keeps it mapped for as long as commands use it. host
// is the CPU's view if it is system memory, and else nil.
func (d *Device) Given(addr kfd.Addr, size uint64, host []byte, readOnly bool) *Memory {
	m := &Memory{device: d, addr: addr, size: size, kind: KindPointerGiven, readOnly: readOnly, foreign: host == nil}
	if host != nil {
		m.region, m.cpu, m.size = hsa.HostCoherent, host, min(size, uint64(len(host)))
	}
	return m
}

// Arena returns the part of the process's ordinary memory that host is, for the
// GPU to use in place. That needs SVM and XNACK, and is unsupported elsewhere.
func (d *Device) Arena(host []byte) (*Memory, error) {
	switch reaches, err := d.agent.ReachesAllHostMemory(); {
	case err != nil:
		return nil, err
	case !reaches:
		return nil, fmt.Errorf("%w: the GPU reaches ordinary memory only with SVM in the kernel and HSA_XNACK=1", errors.ErrUnsupported)
	}
	m := d.Given(kfd.Mapped(host).Addr(), uint64(len(host)), host, false)
	m.kind = KindArena
	return m, nil
}

// Device returns the device that the memory was made for.
func (m *Memory) Device() *Device { return m.device }

// Kind returns where the memory came from.
func (m *Memory) Kind() Kind { return m.kind }

// Region returns where the memory lives. Imported memory counts as VRAM.
func (m *Memory) Region() hsa.Region { return m.region }

// Addr returns the memory's address on the GPU.
func (m *Memory) Addr() kfd.Addr { return m.addr }

// Size returns the memory's size in bytes.
func (m *Memory) Size() uint64 { return m.size }

// Share lets a peer's kernels and engines reach the memory, and with it the rest
// of the block that it was carved from.
func (m *Memory) Share(peer *Device) error {
	if m.ReachableFrom(peer) {
		return nil
	}
	if m.reservation != nil {
		return m.reservation.Share(peer)
	}
	if m.block == nil {
		return fmt.Errorf("%w: the runtime did not map %#x", hsa.ErrNoPeerAccess, uint64(m.addr))
	}
	if err := m.block.Share(peer.agent); err != nil {
		return err
	}
	peer.noteSharing()
	return nil
}

func (m *Memory) setExposed(exposed bool) {
	switch was := m.exposed.Swap(exposed); {
	case exposed && !was:
		m.device.platform.exposed.Add(1)
	case was && !exposed:
		m.device.platform.exposed.Add(-1)
	}
}

// isCoherentHost reports whether the CPU sees a kernel's stores with no fence.
func (m *Memory) isCoherentHost() bool { return m.region.IsHost() && !m.exposed.Load() }

// noteSharing says that the device has mapped a peer's VRAM, which its kernels can
// then write behind that one's L2.
func (d *Device) noteSharing() {
	d.sharing.Store(true)
	d.platform.shared.Store(true)
}

// ReachableFrom reports whether a device can use the memory directly.
func (m *Memory) ReachableFrom(d *Device) bool {
	switch {
	case d == m.device || m.region.IsHost():
		return true
	case m.reservation != nil:
		return m.reservation.isSharedWith(d)
	}
	return m.block != nil && m.block.MappedOn(d.agent)
}

// reach shares a peer's memory with the device where they have a link, and reports
// whether the device can use it.
func (d *Device) reach(m *Memory) bool {
	return m == nil || m.ReachableFrom(d) || d.CanReach(m.device) && m.Share(d) == nil
}

// Span returns all of the memory.
func (m *Memory) Span() Span { return Span{m, m.addr, m.size} }

// A Span is a part of a [Memory], known to lie within it: a sub-buffer.
type Span struct {
	memory *Memory
	addr   kfd.Addr
	size   uint64
}

// Memory returns what the span is a part of.
func (s Span) Memory() *Memory { return s.memory }

// Addr returns the span's address.
func (s Span) Addr() kfd.Addr { return s.addr }

// Size returns the span's size in bytes.
func (s Span) Size() uint64 { return s.size }

// Slice returns a part of the span.
func (s Span) Slice(offset, size uint64) (Span, error) {
	if offset > s.size || size > s.size-offset {
		return Span{}, fmt.Errorf("%w: %d bytes at offset %d of %d", ErrOutOfRange, size, offset, s.size)
	}
	return s.part(offset, size), nil
}

// Bytes returns the CPU's view of host memory, which dies with it, or nil.
func (s Span) Bytes() kfd.Mapped {
	if !s.isHost() {
		return nil
	}
	return s.memory.cpu[s.offset():][:s.size:s.size]
}

// Hint tells the kernel where a span of managed memory should be: on a device, or
// for nil on the host. It does nothing to other memory.
func (s Span) Hint(hint hsa.Hint, place *Device) error {
	if err := s.check(); err != nil || s.memory.block == nil {
		return err
	}
	var agent *hsa.Agent
	if place != nil {
		agent = place.agent
	}
	return s.memory.block.Hint(s.addr, s.size, hint, agent)
}

// SetGrain is [hsa.Block.SetGrain] for a span of managed or pinned memory. If the memory is
// no SVM it first calls idle, after which no work may use any of the memory.
func (s Span) SetGrain(fine bool, idle func() error) error {
	if err := s.check(); err != nil {
		return err
	}
	m := s.memory
	if m.block == nil {
		return fmt.Errorf("%w: the runtime did not map %#x", errors.ErrUnsupported, uint64(m.addr))
	}
	if !m.block.IsSVM() {
		if err := idle(); err != nil {
			return err
		}
	}
	if !fine {
		m.setExposed(true)
	}
	return m.block.SetGrain(s.addr, s.size, fine)
}

func (s Span) offset() uint64 { return uint64(s.addr - s.memory.addr) }

func (s Span) isHost() bool { return s.memory.region.IsHost() }

func (s Span) isVRAMOf(d *Device) bool {
	return !s.isHost() && s.memory.device == d && !s.memory.foreign
}

// part returns up to size bytes from offset on.
func (s Span) part(offset, size uint64) Span {
	return Span{s.memory, s.addr + kfd.Addr(offset), min(size, s.size-offset)}
}

// check refuses a span whose memory is freed, or lost with its GPU.
func (s Span) check() error {
	if s.memory == nil || s.memory.freed.Load() {
		return fmt.Errorf("%w: %#x", ErrFreed, uint64(s.addr))
	}
	d := s.memory.device
	if err := d.platform.Err(); err != nil || s.isHost() {
		return err
	}
	return d.agent.MemoryErr()
}

func (s Span) checkWritable() error {
	if s.memory != nil && s.memory.readOnly {
		return fmt.Errorf("%w: %#x", ErrReadOnly, uint64(s.addr))
	}
	return s.check()
}

// CheckWritable refuses a span that the device's kernels and engines cannot write.
func (d *Device) CheckWritable(s Span) error {
	if err := s.checkWritable(); err != nil {
		return err
	}
	if !d.reach(s.memory) {
		return fmt.Errorf("memory at %#x: %w", uint64(s.addr), ErrOtherDevice)
	}
	return nil
}
