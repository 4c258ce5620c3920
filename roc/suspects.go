package roc

import (
	"cmp"
	"slices"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc/timeline"
)

// maxSuspects bounds the work that a fault names.
const maxSuspects = 8

// A launch is what a ring remembers of a dispatch, until its slot is used again.
type launch struct {
	index   uint64 // of its packet
	kernel  *hsa.Kernel
	command timeline.Ref
	// stored takes the place of kernel for count packets from that launch on. index is the last one's.
	stored *storedLaunch
	count  int
}

// A suspect has its distance from where the command processor has come to.
type suspect struct {
	kernel   *hsa.Kernel // nil for a transfer
	stream   timeline.Name
	distance uint64
}

// suspects returns the unfinished work that may have caused a fault, the likeliest first.
// Kernels carry no signal, so some may in fact have finished.
func (d *Device) suspects(fault *hsa.Fault) (named []hsa.Suspect) {
	var all []suspect
	for _, t := range d.allTimelines() {
		if t.IsCopying() && fault.MayBeOf(nil) { // which also finds out what is complete
			all = append(all, suspect{stream: t.Name(), distance: 1})
		}
	}
	for _, r := range d.domain.Load().rings.all() {
		if fault.MayBeOf(r.queue) {
			all = r.appendUnfinished(all)
		}
	}
	isElsewhere := func(s suspect) bool { return s.kernel == nil || !s.kernel.Contains(fault.Addr) }
	if fault.Kind != hsa.PageFault && slices.ContainsFunc(all, func(s suspect) bool { return !isElsewhere(s) }) {
		all = slices.DeleteFunc(all, isElsewhere)
	}
	slices.SortStableFunc(all, func(a, b suspect) int { return cmp.Compare(a.distance, b.distance) })
	for _, s := range all {
		next := hsa.Suspect{Stream: s.stream.ID, Label: s.stream.Label}
		if s.kernel != nil {
			next.Kernel = s.kernel.Info().Name
		}
		isNext := func(known hsa.Suspect) bool { return known.Kernel == next.Kernel && known.Stream == next.Stream }
		if len(named) == maxSuspects || slices.ContainsFunc(named, isNext) {
			continue
		}
		if s.kernel != nil {
			next.Source = s.kernel.SourceAt(fault.Instruction())
		}
		named = append(named, next)
	}
	return named
}

// appendUnfinished goes back to the last kernel that is known to be complete, as are all before it.
func (r *computeRing) appendUnfinished(all []suspect) []suspect {
	r.mu.Lock()
	defer r.mu.Unlock()
	read, written := r.queue.ReadIndex(), r.queue.Written()
	for back := range min(written, hsa.ComputeRingPackets) {
		index := written - 1 - back
		l := &r.launches[index%hsa.ComputeRingPackets]
		if l.index != index || l.kernel == nil && l.stored == nil {
			continue // it is no dispatch
		}
		if l.command.SeenComplete() {
			break
		}
		kernels := []*hsa.Kernel{l.kernel}
		if l.stored != nil {
			kernels = l.stored.all.kernels[l.stored.index:][:l.count]
		}
		for _, kernel := range slices.Backward(kernels) {
			all = append(all, suspect{kernel, l.command.Name(), max(read, index) - min(read, index)})
			index--
		}
	}
	return all
}
