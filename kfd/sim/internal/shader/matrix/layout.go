package matrix

import "github.com/rocgo/rocgo/kfd/sim/internal/shader/alu"

// The layouts are those of "Matrix Arithmetic Instructions" in AMD's CDNA manuals and of "Wave
// Matrix Multiply Accumulate" in the RDNA ones. They number the elements that a lane holds of an
// operand as its items, from the low bits of the first register on. Only the order in which a
// lane holds its share of the depth is our own: it is the same for A and B, so no sum depends on it.

// source returns where element k of a row of A, or of a column of B, is. The operand stores depth
// elements, of a number of bits each.
func (p *Product) source(lanes, block, row, k, depth, bits int) (lane, item int) {
	switch p.hardware.Family {
	case CDNA:
		share := depth * p.size * p.blocks / lanes
		return row + p.size*(block+p.blocks*(k/share)), k % share
	case RDNA3: // the other lanes must repeat the first 16
		return row, k
	}
	if depth*bits/(lanes/p.size) < 32 { // a lane holds a whole register or nothing
		lanes /= 2
	}
	return dealt(lanes, row, k, depth)
}

// result returns where an element of C and D is.
func (p *Product) result(lanes, block, row, column int, highHalf bool) (lane, item int) {
	switch p.hardware.Family {
	case CDNA:
		run := 4 // consecutive rows in one lane
		if p.d.bits == 64 {
			run = 1
		}
		runs := lanes / p.size                          // side by side in the lanes
		sideBySide := max(1, lanes*run/(p.size*p.size)) // blocks
		lane = column + p.size*(block%sideBySide+sideBySide*(row/run%runs))
		return lane, block*(p.size*p.size/lanes) + row/(run*runs)*run + row%run
	case RDNA3: // an element takes a whole register
		lane, item = (row*p.size+column)%lanes, row*p.size/lanes*(32/p.d.bits)
		if highHalf && p.d.bits == 16 {
			item++
		}
		return lane, item
	}
	return dealt(lanes, column, row, p.size)
}

// dealt is how RDNA4 shares count elements among the groups of 16 lanes. A wave64 splits the
// share of each half of a wave32 between that half and the one 32 lanes further on.
func dealt(lanes, laneInGroup, i, count int) (lane, item int) {
	share := count * 16 / lanes
	group := i / share
	if lanes == alu.Lanes {
		group = [...]int{0, 2, 1, 3}[group]
	}
	return 16*group + laneInGroup, i % share
}

// rearranged returns the lane whose B a pattern gives to a lane.
func rearranged(pattern uint8, lane int) int {
	switch pattern {
	case 0:
		return lane
	case 1, 2: // one half to both
		return lane%32 + 32*int(pattern-1)
	case 3:
		return (lane + 16) % alu.Lanes
	}
	return lane%16 + 16*int(pattern-4) // one quarter to all
}
