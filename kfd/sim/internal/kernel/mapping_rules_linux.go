package kernel

import (
	"math/bits"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// A cpuMapping is a range that was made through Mmap.
type cpuMapping struct {
	device   bool // it is not ordinary memory
	buffer   bool // nor a page of /dev/kfd, which the kernel itself keeps from children
	shared   bool // it is ordinary memory that a child does not copy
	dontFork bool
}

// checkReserved objects to GPU addresses that the CPU is free to hand out again.
func (p *Process) checkReserved(b *buffer) {
	if rangeCall(unix.SYS_MSYNC, hostmem.Addr(b.address), b.size, unix.MS_ASYNC) != nil {
		p.violate(ruleReserved, nil, "the process has no mapping of the %d bytes at %#x", b.size, b.address)
	}
}

// checkVacated objects to giving back addresses at which a GPU still has a buffer.
func (p *Process) checkVacated(start hostmem.Addr, length uint64) {
	for _, d := range p.devices {
		for _, m := range d.mapped.Overlapping(gpu.Address(start), gpu.Address(start)+gpu.Address(length)) {
			if m.Value.buffer != nil {
				p.violate(ruleReserved, nil, "%#x was given back while GPU %d has a buffer there", m.Start, d.Index)
			}
		}
	}
}

// The checks below belong to the option mappings=strict. They hold only for a
// program that makes all its mappings for the GPU through this driver.

func (p *Process) checkAligned(b *buffer) {
	const hugePage = 2 << 20
	want := min(gpu.Address(1)<<(bits.Len64(b.size)-1), hugePage)
	if p.config.StrictMappings && b.flags.any(flagVRAM|flagGTT) && b.address%want != 0 {
		p.violate(ruleAligned, nil, "%d bytes are at %#x", b.size, b.address)
	}
}

// checkFixed objects to a mapping that may replace somebody else's.
func (p *Process) checkFixed(start hostmem.Addr, length uint64, flags kfd.MapFlags) {
	if p.config.StrictMappings && flags&unix.MAP_FIXED != 0 && !p.mappings.Covers(start, start+hostmem.Addr(length)) {
		p.violate(ruleOwnMapping, nil, "%d bytes at %#x were mapped with MAP_FIXED", length, start)
	}
}

// noteFork records MADV_DONTFORK or MADV_DOFORK.
func (p *Process) noteFork(start, end hostmem.Addr, dontFork bool) {
	if p.config.StrictMappings && dontFork && !p.mappings.Covers(start, end) {
		p.violate(ruleOwnMapping, nil, "%d bytes at %#x were kept from children", end-start, start)
	}
	for start < end {
		rest := p.mappings.Overlapping(start, end)
		if len(rest) == 0 {
			return
		}
		m := rest[0]
		m.Value.dontFork = dontFork
		p.mappings.Set(max(start, m.Start), min(end, m.End), m.Value)
		start = m.End
	}
}

// checkKeptFromChildren looks at the mappings of buffers in a range, or with
// registering at all. The advice comes in a call after the mmap, so only the end of
// a buffer's mapping shows for sure that it never came.
func (p *Process) checkKeptFromChildren(start, end hostmem.Addr, registering bool) {
	if !p.config.StrictMappings {
		return
	}
	for _, m := range p.mappings.Overlapping(start, end) {
		if !m.Value.dontFork && (m.Value.buffer || registering && !m.Value.shared) {
			p.violate(ruleFork, nil, "the mapping at %#x has no MADV_DONTFORK", m.Start)
		}
	}
}

// isBorrowed reports whether a buffer is registered memory that belongs to some
// other allocator, such as Go's.
func (p *Process) isBorrowed(b *buffer) bool {
	return b.backing == nil && !p.mappings.Covers(b.host, b.host+hostmem.Addr(b.size))
}
