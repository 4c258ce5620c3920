// Package blit holds the built-in kernels that copy and fill memory:
//
//	copy(u8 *dst, const u8 *src, u64 bytes, u32 items)
//	fill(u8 *dst, u64 bytes, u32 pattern, u32 items)
//	store(void *dst, u64 value, u32 bytes)
//	load(u64 *dst, void *src, u32 bytes)
//
// Copy and fill take any size and any alignment. The ranges of a copy must not
// overlap. A fill sets the byte at address a to byte a%4 of the little-endian pattern.
//
// Launch them in one dimension, in whole groups of [GroupSize], with items equal
// to the work-items in the grid. Any number of groups gives the right result:
// each work-item moves [ChunkSize] bytes at a time until the range is done.
//
// Store is launched as one work-item. It writes 4 or 8 bytes to an aligned address
// in one piece, visibly to the whole system. Load likewise reads them.
//
// Copy_rect and fill_rect do a box of rows and slices with any pitches, in groups
// of [GroupSize] over a grid of any size in three dimensions; blit.hip has their
// arguments. Fill_rect repeats 16 bytes from the start of each row.
//
// Start_grid is one work-item that prepares the barrier of a cooperative launch, on the queue that has
// the GPU's global wave sync.
//
// None of them needs hidden arguments, scratch or LDS.
package blit

import _ "embed"

const (
	// GroupSize is the number of work-items in a group.
	GroupSize = 256
	// ChunkSize is the number of bytes that a work-item moves in one step.
	ChunkSize = 16
)

//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -o blit.co blit.hip

// Bundle is an offload bundle with code for every supported processor, in any
// xnack and sramecc mode. It is not compressed, because start-up waits for it.
//
//go:embed blit.co
var Bundle []byte
