package roc

import (
	"encoding/binary"
	"fmt"

	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
)

// fit checks that a shape lies within both sides of a copy, given their sizes, and
// returns it. Nil stands for all of both.
func fit(shape *hsa.Rect, dst, src uint64) (hsa.Rect, error) {
	if shape == nil {
		if dst != src {
			return hsa.Rect{}, fmt.Errorf("%w: one side has %d bytes and the other %d", ErrOutOfRange, dst, src)
		}
		return hsa.Line(dst), nil
	}
	dstNeeds, dstOK := shape.Footprint(shape.Dst)
	srcNeeds, srcOK := shape.Footprint(shape.Src)
	if !dstOK || !srcOK || dstNeeds > dst || srcNeeds > src {
		return hsa.Rect{}, fmt.Errorf("%w: the shape %+v does not fit in %d and %d bytes", ErrOutOfRange, *shape, dst, src)
	}
	return *shape, nil
}

// overlap reports whether a copy may write a byte that it reads.
func overlap(dst, src Span, shape *hsa.Rect) bool {
	return rangesOverlap(dst.addr, src.addr, dst.size, src.size) && (shape == nil || !interleaved(dst.addr, src.addr, *shape))
}

func rangesOverlap(a, b kfd.Addr, aSize, bSize uint64) bool {
	return a < b+kfd.Addr(bSize) && b < a+kfd.Addr(aSize)
}

// interleaved finds two boxes that lie side by side in the rows of one array.
func interleaved(dst, src kfd.Addr, r hsa.Rect) bool {
	row := r.Dst.Row
	if r.Height == 1 || row == 0 || r.Src.Row != row || r.Depth > 1 && (r.Dst.Slice%row != 0 || r.Src.Slice%row != 0) {
		return false
	}
	apart := uint64(max(dst, src)-min(dst, src)) % row
	return r.Width <= apart && r.Width <= row-apart
}

// packed returns room for a rect without gaps, and its shapes into and out of there.
func packed(r hsa.Rect) (buffer []byte, inward, outward hsa.Rect) {
	tight := hsa.Pitch{Row: r.Width, Slice: r.Width * r.Height}
	inward, outward = r, r
	inward.Dst, outward.Src = tight, tight
	return make([]byte, tight.Slice*r.Depth), inward, outward
}

// moveRect is a copy by the CPU. The sides may overlap.
func moveRect(dst, src []byte, r hsa.Rect) {
	if r.IsEmpty() {
		return
	}
	r = r.Flatten()
	if r.IsLine() {
		copyInParallel(dst[:r.Width], src[:r.Width])
		return
	}
	dstSize, _ := r.Footprint(r.Dst)
	srcSize, _ := r.Footprint(r.Src)
	if rangesOverlap(kfd.Mapped(dst).Addr(), kfd.Mapped(src).Addr(), dstSize, srcSize) {
		buffer, inward, outward := packed(r)
		moveRect(buffer, src, inward)
		moveRect(dst, buffer, outward)
		return
	}
	for z := range r.Depth {
		for y := range r.Height {
			copy(dst[r.Dst.Offset(0, y, z):][:r.Width], src[r.Src.Offset(0, y, z):])
		}
	}
}

// A Pattern is the 16 bytes that a fill repeats, as two little-endian words.
type Pattern [2]uint64

// NewPattern repeats an element of 1, 2, 4, 8 or 16 bytes.
func NewPattern(element []byte) (Pattern, error) {
	var all [16]byte
	if len(element) == 0 || len(all)%len(element) != 0 {
		return Pattern{}, fmt.Errorf("%w: a fill repeats 1, 2, 4, 8 or 16 bytes, not %d", ErrOutOfRange, len(element))
	}
	for i := range all {
		all[i] = element[i%len(element)]
	}
	return Pattern{binary.LittleEndian.Uint64(all[:]), binary.LittleEndian.Uint64(all[8:])}, nil
}

// repeatsEvery reports whether the pattern starts again after n bytes.
func (p Pattern) repeatsEvery(n uint64) bool {
	for half := uint64(8); half > 0 && n%(2*half) != 0; half /= 2 {
		if half == 8 && p[0] != p[1] || half < 8 && p[0]>>(8*half) != p[0]<<(8*half)>>(8*half) {
			return false
		}
	}
	return true
}
