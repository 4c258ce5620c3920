package amd

import (
	"slices"

	"github.com/rocgo/rocgo/internal/ordered"
)

// history knows, for each range of an object, its last write and who has that.
// A place is a device, or nil for the host.
type history struct {
	byStart ordered.Map[uint64, writtenRange]
	version uint64
}

// A writtenRange is a range with one last write. They tile the object.
type writtenRange struct {
	extent
	version uint64 // 0: never written, and so current everywhere
	writer  *Device
	copied  []*Device // the places besides the writer that have this version
}

func (s *writtenRange) currentOn(place *Device) bool {
	return s.version == 0 || s.writer == place || slices.Contains(s.copied, place)
}

func (h *history) init(size uint64) {
	h.byStart = ordered.NewMap[uint64, writtenRange]()
	h.byStart.Set(0, &writtenRange{extent: extent{0, size}})
}

// split makes at the start of a range, unless it is the object's end.
func (h *history) split(at uint64) {
	if s := h.byStart.AtOrBelow(at); s.start < at && at < s.end {
		h.byStart.Set(at, &writtenRange{extent{at, s.end}, s.version, s.writer, slices.Clone(s.copied)})
		s.end = at
	}
}

// ranges returns the ranges that make up e exactly, in order.
func (h *history) ranges(e extent) (found []*writtenRange) {
	h.split(e.start)
	h.split(e.end)
	for at := e.start; at < e.end; at = found[len(found)-1].end {
		found = append(found, h.byStart.Get(at))
	}
	return found
}

func (h *history) write(e extent, writer *Device) {
	for _, s := range h.ranges(e) {
		h.byStart.Delete(s.start)
	}
	h.version++
	h.byStart.Set(e.start, &writtenRange{extent: e, version: h.version, writer: writer})
}

// refresh calls move for each longest run of e that a place lacks, with the writer
// that they share if byWriter is set, and notes that the place then has it.
func (h *history) refresh(e extent, place *Device, byWriter bool, move func(extent, *Device) error) error {
	stale := slices.DeleteFunc(h.ranges(e), func(s *writtenRange) bool { return s.currentOn(place) })
	for len(stale) > 0 {
		n := 1
		for n < len(stale) && stale[n].start == stale[n-1].end && (!byWriter || stale[n].writer == stale[0].writer) {
			n++
		}
		if err := move(extent{stale[0].start, stale[n-1].end}, stale[0].writer); err != nil {
			return err
		}
		for _, s := range stale[:n] {
			s.copied = append(s.copied, place)
		}
		stale = stale[n:]
	}
	return nil
}
