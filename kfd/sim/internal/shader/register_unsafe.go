package shader

import (
	"unsafe"

	"github.com/rocgo/rocgo/kfd/internal/race"
)

// bytesOf returns lanes as memory holds them. All the machines that run the simulator are little-endian.
//
//go:nocheckptr
func bytesOf(lanes []uint32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(lanes))), 4*len(lanes))
}

// copyUnwatched is copy, which the race detector sees even from a function that is hidden from it.
//
//go:norace
func copyUnwatched(to, from []byte) {
	if !race.Enabled {
		copy(to, from)
		return
	}
	for i := range min(len(to), len(from)) / 4 {
		*(*[4]byte)(to[4*i:]) = [4]byte(from[4*i:])
	}
}
