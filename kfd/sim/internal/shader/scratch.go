package shader

import (
	"math/bits"
	"slices"
)

// scratchSlots is the set of a queue's scratch slots that waves hold, numbered
// from the end of the buffer.
type scratchSlots struct {
	held  []uint64
	taken int
}

// take returns the lowest free number.
func (s *scratchSlots) take() int {
	word := slices.IndexFunc(s.held, func(held uint64) bool { return ^held != 0 })
	if word < 0 {
		word, s.held = len(s.held), append(s.held, 0)
	}
	free := bits.TrailingZeros64(^s.held[word])
	s.held[word] |= 1 << free
	s.taken++
	return 64*word + free
}

func (s *scratchSlots) give(slot int) {
	s.held[slot/64] &^= 1 << (slot % 64)
	s.taken--
}

// scratchOffset returns where the wave's slot lies in the queue's scratch.
func (w *wave) scratchOffset() Address {
	if w.scratchSlot < 0 {
		return 0
	}
	scratch := &w.dispatch.scratch
	return Address(scratch.Waves-1-uint32(w.scratchSlot)) * Address(scratch.WaveBytes)
}
