package gpu

import (
	"github.com/rocgo/rocgo/kfd/sim/internal/extent"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// A Table is the address space that the simulated driver fills. It sees every change,
// and so keeps its device's cache in step and notices memory that goes under queued work.
type Table struct {
	// Device is the one that uses the table.
	Device *Device
	// Supply reports whether the driver gives a page of ordinary memory after a fault.
	Supply func(page Address) bool

	mappings extent.Map[Address, Pages]
	queued   bool // some mapping may be
}

// Find implements [AddressSpace].
func (t *Table) Find(a Address) *Mapping { return t.mappings.Find(a) }

// Retry implements [AddressSpace]. The simulated driver answers at once.
func (t *Table) Retry(f *Fault) (*Mapping, bool) {
	page := f.Address &^ (PageBytes - 1)
	if f.Cause != NotPresent || page == 0 || page >= hostmem.Limit || !t.Supply(page) {
		return nil, false
	}
	return new(NewMapping(page, page+PageBytes, hostmem.Addr(page), Pages{Writable: true})), false
}

// Map makes a range of GPU addresses lead to the bytes at host.
func (t *Table) Map(start, end Address, host hostmem.Addr, p Pages) {
	e := t.Device.engine
	t.evict(start, end)
	p.Coarse, p.Cached, p.codeEpoch = p.Cached, p.Cached && e.config.Cache, t.Device.codeEpoch
	t.mappings.Set(start, end, NewMapping(start, end, host, p).Value)
	t.queued = t.queued || p.Queued
	e.borrows = e.borrows || p.Borrowed
}

// FinishMappings stands for the driver's wait for all page-table updates so far.
func (t *Table) FinishMappings() {
	if t.queued {
		all := t.mappings.All()
		for i := range all {
			all[i].Value.Queued = false
		}
		t.queued = false
	}
}

// Unmap removes a range.
func (t *Table) Unmap(start, end Address) {
	if !t.Overlaps(start, end) {
		return
	}
	for _, q := range t.Device.engine.queues {
		if q.device == t.Device && q.runnable() {
			q.unmapping(start, end)
		}
	}
	t.evict(start, end)
	t.mappings.Delete(start, end)
}

// Overlaps reports whether any address of a range is mapped.
func (t *Table) Overlaps(start, end Address) bool { return len(t.mappings.Overlapping(start, end)) > 0 }

// Covers reports whether every address of a range is mapped.
func (t *Table) Covers(start, end Address) bool { return start <= end && t.mappings.Covers(start, end) }

func (t *Table) evict(start, end Address) {
	for _, m := range t.mappings.Overlapping(start, end) {
		if m.Value.Cached {
			t.Device.l2.evict(m.Value.Host(max(start, m.Start)), m.Value.Host(min(end, m.End)), true)
		}
	}
}

// addressOf returns a GPU address that leads to host.
func (t *Table) addressOf(host hostmem.Addr) Address {
	for _, m := range t.mappings.All() {
		if a := Address(uint64(host) - m.Value.offset); m.Start <= a && a < m.End {
			return a
		}
	}
	return Address(host)
}
