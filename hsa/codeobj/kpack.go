package codeobj

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"
)

// From ROCm 7 on, a host binary may have only a note in place of its bundles. That names archives,
// which hold the code objects of many binaries for a few targets. The format is that of ROCm's kpack.
const (
	kpackMagic      = "KPAK\x01\x00\x00\x00"
	kpackHeaderSize = 16
	maxKpackIndex   = 1 << 28 // bytes
	maxKpackObjects = 1 << 20

	// MaxKpackNote is the most bytes of a note.
	MaxKpackNote = 64 << 10
)

// A KpackNote says where a host binary's code is.
type KpackNote struct {
	// Name is the binary's in the archives.
	Name string
	// Paths start at the binary's folder, and may have a place for the target.
	Paths []string
}

// ParseKpackNote reads no further than the note's end.
func ParseKpackNote(data []byte) (note KpackNote, err error) {
	d := decoder{rest: data}
	for key := range d.keys() {
		switch string(key) {
		case "kernel_name":
			note.Name = string(d.text())
		case "kpack_search_paths":
			for range d.elements() {
				note.Paths = append(note.Paths, string(d.text()))
			}
		default:
			d.skip(maxNesting)
		}
	}
	if d.err == nil && (note.Name == "" || len(note.Paths) == 0) {
		d.err = errors.New("it names no binary or no archive")
	}
	if d.err != nil {
		return KpackNote{}, invalid("the kpack note: %w", d.err)
	}
	return note, nil
}

// KpackTargets returns the names of the targets whose code a device runs, the best first.
func KpackTargets(device string) (names []string) {
	t := parseTargetID(device)
	p, _ := processorNamed(t.Processor)
	for _, processor := range []string{t.Processor, p.generic} {
		for _, modes := range [][2]Feature{{t.SRAMECC, t.XNACK}, {t.SRAMECC, Any}, {Any, t.XNACK}, {Any, Any}} {
			name := Target{Processor: processor, SRAMECC: modes[0], XNACK: modes[1]}.String()
			if processor != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// KpackPath puts a target in its place in one of a note's paths.
func KpackPath(path, target string) string { return strings.Replace(path, "@GFXARCH@", target, 1) }

// A Kpack is the index of an archive. It is safe for concurrent use.
type Kpack struct {
	compressed bool
	blobs      []kpackBlob
	objects    map[kpackKey]kpackObject
}

type (
	kpackBlob   struct{ offset, size uint64 }
	kpackKey    struct{ unit, target string }
	kpackObject struct{ blob, size uint64 }
)

// ReadKpack reads the index of an archive of some size.
func ReadKpack(archive io.ReaderAt, size int64) (*Kpack, error) {
	k, err := readKpack(archive, uint64(size))
	if err != nil {
		return nil, invalid("the kpack archive: %w", err)
	}
	return k, nil
}

func readKpack(archive io.ReaderAt, size uint64) (*Kpack, error) {
	header, err := kpackBlob{0, kpackHeaderSize}.read(archive)
	if err != nil || !strings.HasPrefix(string(header), kpackMagic) {
		return nil, errors.New("it has no header of version 1")
	}
	start := le.Uint64(header[len(kpackMagic):])
	if start >= size || size-start > maxKpackIndex {
		return nil, fmt.Errorf("its index is missing, or past the limit of %d bytes", maxKpackIndex)
	}
	index, err := kpackBlob{start, size - start}.read(archive)
	if err != nil {
		return nil, err
	}
	k := &Kpack{objects: make(map[kpackKey]kpackObject)}
	frames, err := k.decodeIndex(index)
	if err == nil && k.compressed {
		err = k.findFrames(archive, frames)
	}
	if err == nil && slices.ContainsFunc(k.blobs, func(b kpackBlob) bool { return !within(b.offset, b.size, size) }) {
		err = truncated("a code object")
	}
	return k, err
}

func (b kpackBlob) read(archive io.ReaderAt) ([]byte, error) {
	data := make([]byte, b.size)
	_, err := io.ReadFull(io.NewSectionReader(archive, int64(b.offset), int64(b.size)), data)
	return data, err
}

// decodeIndex returns where the frames of a compressed archive start.
func (k *Kpack) decodeIndex(index []byte) (frames uint64, err error) {
	d := decoder{rest: index}
	for key := range d.keys() {
		switch string(key) {
		case "compression_scheme":
			k.compressed = string(d.text()) != "none"
		case "zstd_offset":
			frames = read(&d, msgp.ReadUint64Bytes)
		case "blobs":
			for range d.elements() {
				offset, size := d.numbers("offset", "size")
				k.blobs = append(k.blobs, kpackBlob{offset, size})
			}
		case "toc":
			for unit := range d.keys() {
				name := string(unit)
				for target := range d.keys() {
					blob, size := d.numbers("ordinal", "original_size")
					k.objects[kpackKey{name, string(target)}] = kpackObject{blob, size}
				}
			}
		default:
			d.skip(maxNesting)
		}
	}
	return frames, d.err
}

// numbers returns two values of a map.
func (d *decoder) numbers(firstKey, secondKey string) (first, second uint64) {
	for key := range d.keys() {
		switch string(key) {
		case firstKey:
			first = read(d, msgp.ReadUint64Bytes)
		case secondKey:
			second = read(d, msgp.ReadUint64Bytes)
		default:
			d.skip(maxNesting)
		}
	}
	return first, second
}

// findFrames walks a count, and then frames that each follow their size.
func (k *Kpack) findFrames(archive io.ReaderAt, offset uint64) error {
	next := func() (uint64, error) {
		word, err := kpackBlob{offset, 4}.read(archive)
		offset += 4
		return uint64(le.Uint32(word)), err
	}
	count, err := next()
	if count > maxKpackObjects {
		return fmt.Errorf("its %d code objects are past the limit of %d", count, maxKpackObjects)
	}
	for k.blobs = nil; err == nil && count > 0; count-- {
		var size uint64
		size, err = next()
		k.blobs = append(k.blobs, kpackBlob{offset, size})
		offset += size
	}
	return err
}

// Object returns the code of a binary's translation unit for a target, or nil if the archive has none.
func (k *Kpack) Object(archive io.ReaderAt, name string, unit uint64, target string) ([]byte, error) {
	o, found := k.objects[kpackKey{fmt.Sprintf("%s#%d", name, unit), target}]
	if !found {
		return nil, nil
	}
	if o.blob >= uint64(len(k.blobs)) || o.size == 0 || max(o.size, k.blobs[o.blob].size) > maxExpandedSize {
		return nil, invalid("the kpack archive's entry for %q is missing, or past the limit of %d bytes", name, uint64(maxExpandedSize))
	}
	data, err := k.blobs[o.blob].read(archive)
	if err == nil && k.compressed {
		data, err = compressed{method: methodZstd, size: o.size, stream: data}.expand()
	}
	if err != nil {
		return nil, invalid("the kpack archive's entry for %q: %w", name, err)
	}
	return data, nil
}
