package hip

import (
	"encoding/binary"

	"github.com/rocgo/rocgo/hipapi"
)

// imageAt returns the code object or offload bundle at an address. C gives no
// length, so it has to come from the headers.
func imageAt(p address) ([]byte, error) {
	if p == 0 {
		return nil, errInvalidValue
	}
	size, ok := imageSize(func(offset, size uint64) []byte {
		if b := (p + address(offset)).bytes(int(size)); readable(b) {
			return b
		}
		return nil
	})
	if image := p.bytes(int(size)); ok && readable(image) {
		return image, nil
	}
	return nil, hipapi.ErrInvalidImage
}

// An imageReader reads an image's headers, and notes how far the image reaches.
type imageReader struct {
	read func(offset, size uint64) []byte // nil where there is nothing to read
	end  uint64
	bad  bool
}

const maxImageSize = 1 << 36

func (r *imageReader) include(offset, size uint64) {
	r.bad = r.bad || offset > maxImageSize || size > maxImageSize
	if !r.bad {
		r.end = max(r.end, offset+size)
	}
}

func (r *imageReader) number(offset, size uint64) uint64 {
	var word [8]byte
	r.include(offset, size)
	if !r.bad {
		r.bad = copy(word[:], r.read(offset, size)) == 0
	}
	return binary.LittleEndian.Uint64(word[:])
}

func (r *imageReader) startsWith(magic string) bool {
	return string(r.read(0, uint64(len(magic)))) == magic
}

// imageSize finds where an image ends. Its validity is for the loader to judge.
func imageSize(read func(offset, size uint64) []byte) (size uint64, ok bool) {
	r := imageReader{read: read}
	switch {
	case r.startsWith("\x7fELF"):
		r.elf()
	case r.startsWith("CCOB"):
		r.compressedBundle()
	case r.startsWith(bundleMagic):
		r.bundle()
	default:
		return 0, false
	}
	return r.end, !r.bad
}

// elf reads the tables of segments and sections of ELF64.
func (r *imageReader) elf() {
	const segmentSize, sectionSize, noBits = 56, 64, 8
	segments, sections := r.number(32, 8), r.number(40, 8)
	for i := range r.number(56, 2) {
		header := segments + i*segmentSize
		r.include(header, segmentSize)
		r.include(r.number(header+8, 8), r.number(header+32, 8))
	}
	for i := range r.number(60, 2) {
		header := sections + i*sectionSize
		r.include(header, sectionSize)
		if r.number(header+4, 4) != noBits {
			r.include(r.number(header+24, 8), r.number(header+32, 8))
		}
	}
}

const bundleMagic = "__CLANG_OFFLOAD_BUNDLE__"

// maxBundleEntries is far more than any compiler writes.
const maxBundleEntries = 1 << 16

// bundle reads entries of an offset, a size, and a name with its length.
func (r *imageReader) bundle() {
	count, entry := r.number(uint64(len(bundleMagic)), 8), uint64(len(bundleMagic))+8
	for r.bad = r.bad || count > maxBundleEntries; count > 0 && !r.bad; count-- {
		r.include(r.number(entry, 8), r.number(entry+8, 8))
		name := r.number(entry+16, 8)
		r.include(entry+24, name)
		entry += 24 + name
	}
}

// compressedBundle reads the total size, which version 1 does not have.
func (r *imageReader) compressedBundle() {
	switch r.number(4, 2) {
	case 2:
		r.include(0, r.number(8, 4))
	case 3:
		r.include(0, r.number(8, 8))
	default:
		r.bad = true
	}
}
