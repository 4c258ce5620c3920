package alu

import "math"

// LaneFunctions work on the first lanes of a register, which are 32 or 64.
type LaneFunctions struct {
	// Broadcast sets them to a value.
	Broadcast func(to *Register, value uint32, lanes int)
	// Count sets them to first, first+1 and so on.
	Count func(to *Register, first uint32, lanes int)
	// Expand sets all bits of those that a mask has, and clears the rest.
	Expand func(to *Register, mask uint64, lanes int)
	// Survey returns the least and the greatest of the active values, the mask of those that are
	// their own number times step more than the first, and whether all active tags equal tag.
	Survey func(values, tags, active *Register, tag, step uint32, lanes int) (low, high uint32, onRamp uint64, agree bool)
	// Gather sets those that are active to the four bytes at their offsets, less first. The
	// caller has checked that memory has them, and is shorter than 2 GiB.
	Gather func(to *Register, memory []byte, offsets, active *Register, first uint32, lanes int)
}

// Host has the fastest functions that this processor allows.
var Host = hostLanes()

var plainLanes = LaneFunctions{Broadcast: broadcast, Count: count, Expand: expand, Survey: survey, Gather: gather}

//go:norace
func broadcast(to *Register, value uint32, lanes int) {
	for lane := range to[:lanes] {
		to[lane] = value
	}
}

//go:norace
func count(to *Register, first uint32, lanes int) {
	for lane := range to[:lanes] {
		to[lane] = first + uint32(lane)
	}
}

//go:norace
func expand(to *Register, mask uint64, lanes int) {
	for lane := range to[:lanes] {
		to[lane] = -uint32(mask >> lane & 1)
	}
}

//go:norace
func survey(values, tags, active *Register, tag, step uint32, lanes int) (low, high uint32, onRamp uint64, agree bool) {
	low, agree = math.MaxUint32, true
	for lane, value := range values[:lanes] {
		low, high = min(low, value|^active[lane]), max(high, value&active[lane])
		onRamp |= uint64(bit(value == values[0]+uint32(lane)*step)) << lane
		agree = agree && (tags[lane]^tag)&active[lane] == 0
	}
	return low, high, onRamp, agree
}

//go:norace
func gather(to *Register, memory []byte, offsets, active *Register, first uint32, lanes int) {
	for lane, offset := range offsets[:lanes] {
		if active[lane] != 0 {
			b := memory[offset-first:][:4]
			to[lane] = uint32(b[0]) | uint32(b[1])<<8 | uint32(b[2])<<16 | uint32(b[3])<<24
		}
	}
}
