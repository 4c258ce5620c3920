package gpu

import (
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
	"github.com/rocgo/rocgo/kfd/sim/internal/shader"
)

// fences follows the queue's last complete dispatch until it has been released and
// then acquired. The caches in front of L2 hold no data here; this stands in for them.
type fences struct {
	serial   uint64 // zero once it has been
	released bool
}

func (a *aql) acquire(s scope) {
	if s != scopeNone && a.fences.released {
		a.fences = fences{}
	}
	if s == scopeSystem {
		a.engine.counters.SystemFences++
		a.device.l2.invalidate()
	}
}

func (a *aql) release(s scope) {
	a.fences.released = a.fences.released || s != scopeNone
	if s == scopeSystem {
		a.engine.counters.SystemFences++
		a.device.l2.writeBack()
	}
}

// Translate gives the waves of the active dispatch their view of memory.
func (a *aql) Translate(address Address, access shader.Access) (shader.Span, error) {
	// The ring slot may have a new packet by now, so the kernel reads the copy.
	if slot := a.slotAddress(a.active); address-slot < packetBytes && access&shader.Read != 0 {
		return shader.Span{Base: slot, Bytes: a.active.raw[:]}, nil
	}
	m, err := a.find(address, access)
	if err != nil {
		return shader.Span{}, err
	}
	pages := &m.Value
	overLink := pages.Place == HostMemory && !pages.Coarse
	if access&shader.Atomic != 0 && overLink && !a.engine.config.Atomics {
		a.violate(ruleAtomics, "a kernel made one at %#x", address)
	}
	if access&shader.Float != 0 && overLink && a.device.model.DropsFloatAtomics {
		a.violate(ruleFloatAtomics, "a kernel made one at %#x", address)
	}
	if pages.Cached {
		return a.translateCached(address, pages, access), nil
	}
	return wholeSpan(m), nil
}

func (a *aql) translateCached(address Address, pages *Pages, access shader.Access) shader.Span {
	l2, host := &a.device.l2, pages.Host(address)
	offset := uint64(address % PageBytes)
	base := address - Address(offset)
	system := access&shader.System != 0
	reads := access&shader.Write == 0 || access&shader.Atomic != 0
	if reads && !system && l2.isForeign(host) {
		a.violate(ruleAcquire, "there has been none since an SDMA engine wrote %#x, which a kernel had used", address)
	}

	p := l2.page(host, a.active.serial)
	// Only memory itself can keep an atomic in step with the CPU and the peers.
	if p == nil || system && access&shader.Atomic != 0 && pages.Place != LocalVRAM {
		if p != nil {
			p.writeBack()
			p.epoch = l2.epoch - 1
		}
		return shader.Span{Base: base, Bytes: (host - hostmem.Addr(offset)).Bytes(PageBytes)}
	}
	switch {
	case system:
		p.refresh()
	case reads && p.stale(offset):
		a.violate(ruleAcquire, "the kernel read %#x from L2, and memory has changed since", address)
	case access&shader.Read != 0 && p.writtenBy(offset, a.active.unfenced):
		a.violate(ruleAgentFence, "the kernel read %#x, which the one before it wrote", address)
	}
	if access&shader.Write != 0 {
		l2.willWrite(p, a.active.serial)
		p.through = p.through || system
	}
	start, end := p.lines(offset)
	return shader.Span{Base: base + Address(start), Bytes: p.data[start:end]}
}

// Peek is Translate with no check, and no change that depends on the order of its calls. It
// brings nothing into the cache, and so gives memory itself wherever that has no line.
func (a *aql) Peek(address Address, access shader.Access) (shader.Span, bool) {
	slot := a.slotAddress(a.active)
	if address-slot < packetBytes && access&shader.Read != 0 {
		return shader.Span{Base: slot, Bytes: a.active.raw[:]}, true
	}
	m := a.device.space.Find(address)
	if refusal(m, access) != "" {
		return shader.Span{}, false
	}
	if !m.Value.Cached || access&shader.Write != 0 {
		return wholeSpan(m), true
	}
	host, offset := m.Value.Host(address), uint64(address%PageBytes)
	bytes, start, end := (host - hostmem.Addr(offset)).Bytes(PageBytes), uint64(0), uint64(PageBytes)
	if p := a.device.l2.resident(host, a.active.serial); p != nil {
		start, end = p.run(offset)
		if p.has(offset) {
			bytes = p.data[:]
		}
	}
	return shader.Span{Base: address - Address(offset-start), Bytes: bytes[start:end]}, true
}

func wholeSpan(m *Mapping) shader.Span {
	return shader.Span{Base: m.Start, Bytes: m.Value.Host(m.Start).Bytes(uint64(m.End - m.Start))}
}

// Cache executes a wave's write-back or invalidate instruction.
func (a *aql) Cache(op shader.CacheOp) {
	if op&shader.WriteBack != 0 {
		a.device.l2.writeBack()
	}
	if op&shader.Invalidate != 0 {
		a.device.l2.invalidate()
	}
}
