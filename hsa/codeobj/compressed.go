package codeobj

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const compressedMagic = "CCOB"

// A method is a value of llvm::compression::Format.
type method uint16

const (
	methodZlib method = 0
	methodZstd method = 1
)

// maxRatio is the most that a byte of each format can expand to. Deflate spends
// two bits on its longest match, and zstd four bytes on a full block of one value.
var maxRatio = [...]uint64{methodZlib: 1032, methodZstd: 32768}

// compressedHeaderSize is indexed by the version of the header.
var compressedHeaderSize = [...]int{1: 20, 2: 24, 3: 32}

// A compressed is a bundle that has not been expanded yet. The header's hash
// names the contents for caches. LLVM's reader does not enforce it, nor does this.
type compressed struct {
	method method
	stream []byte
	size   uint64 // once expanded
}

func isCompressed(data []byte) bool { return bytes.HasPrefix(data, []byte(compressedMagic)) }

// cutCompressed splits off the compressed bundle that data starts with, provided
// that it claims to expand to no more than room.
func cutCompressed(data []byte, room uint64) (c compressed, rest []byte, err error) {
	if len(data) < 8 {
		return c, nil, truncated("the compressed bundle's header")
	}
	version := int(le.Uint16(data[4:]))
	if version < 1 || version >= len(compressedHeaderSize) {
		return c, nil, fmt.Errorf("compressed bundles of version %d are not supported, only 1 to 3", version)
	}
	c.method = method(le.Uint16(data[6:]))
	if c.method > methodZstd {
		return c, nil, fmt.Errorf("compression method %d is not supported, only zlib and zstd", c.method)
	}
	header := uint64(compressedHeaderSize[version])
	if uint64(len(data)) < header {
		return c, nil, truncated("the compressed bundle's header")
	}
	var total uint64
	switch version {
	case 1:
		c.size = uint64(le.Uint32(data[8:]))
	case 2:
		total, c.size = uint64(le.Uint32(data[8:])), uint64(le.Uint32(data[12:]))
	case 3:
		total, c.size = le.Uint64(data[8:]), le.Uint64(data[16:])
	}
	if c.size > room {
		return c, nil, fmt.Errorf("a bundle that expands to %d bytes takes the file past the limit of %d", c.size, uint64(maxExpandedSize))
	}
	if version == 1 {
		length, err := c.measure(data[header:])
		if err != nil {
			return c, nil, err
		}
		total = header + length
	}
	if total <= header || total > uint64(len(data)) {
		return c, nil, truncated("the compressed bundle")
	}
	c.stream = data[header:total]
	if c.size > uint64(len(c.stream))*maxRatio[c.method] {
		return c, nil, fmt.Errorf("%d compressed bytes cannot expand to %d", len(c.stream), c.size)
	}
	return c, data[total:], nil
}

// measure finds the length of the stream that data starts with, which version 1
// of the header does not record.
func (c compressed) measure(data []byte) (uint64, error) {
	if c.method == methodZstd {
		return zstdFrameLength(data)
	}
	// Given an io.ByteReader, zlib reads not a byte past its stream.
	source := bytes.NewReader(data)
	if err := c.inflate(io.Discard, source); err != nil {
		return 0, fmt.Errorf("expanding a bundle: %w", err)
	}
	return uint64(len(data) - source.Len()), nil
}

// zstdFrameLength walks the block headers of a frame (RFC 8878, section 3.1.1).
func zstdFrameLength(data []byte) (uint64, error) {
	const blockHeaderSize, runLengthBlock, checksumSize = 3, 1, 4
	var frame zstd.Header
	if err := frame.Decode(data); err != nil {
		return 0, fmt.Errorf("expanding a bundle: %w", err)
	}
	length := uint64(frame.HeaderSize)
	for last := false; !last; {
		b, ok := slice(data, length, blockHeaderSize)
		if !ok {
			return 0, truncated("the compressed bundle")
		}
		block := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16
		size := block >> 3
		if block>>1&3 == runLengthBlock {
			size = 1
		}
		length, last = length+blockHeaderSize+size, block&1 != 0
	}
	if frame.HasCheckSum {
		length += checksumSize
	}
	return length, nil
}

var errWrongSize = errors.New("its size is not the one in its header")

// usualRatio is more than code expands by. A larger claim gets its memory only as it proves true.
const usualRatio = 32

func (c compressed) trustedSize() uint64 { return min(c.size, usualRatio*uint64(len(c.stream))+1<<20) }

// expand returns exactly c.size bytes.
func (c compressed) expand() (plain []byte, err error) {
	if c.method == methodZstd {
		plain, err = c.unzstd()
	} else {
		buffer := bytes.NewBuffer(make([]byte, 0, c.trustedSize()+bytes.MinRead))
		err = c.inflate(buffer, bytes.NewReader(c.stream))
		plain = buffer.Bytes()
	}
	if err != nil {
		return nil, fmt.Errorf("expanding a bundle: %w", err)
	}
	return plain, nil
}

func (c compressed) inflate(dst io.Writer, src *bytes.Reader) error {
	stream, err := zlib.NewReader(src)
	if err != nil {
		return err
	}
	// Asking for a byte too many makes zlib verify its checksum.
	n, err := io.Copy(dst, io.LimitReader(stream, int64(c.size)+1))
	if err == nil && uint64(n) != c.size {
		return errWrongSize
	}
	return err
}

// zstdDecoder is shared because its tables are costly to set up. Without a
// stream to read, it starts no goroutine.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(maxExpandedSize))
})

func (c compressed) unzstd() ([]byte, error) {
	var frame zstd.Header
	if err := frame.Decode(c.stream); err != nil {
		return nil, err
	}
	if frame.HasFCS && frame.FrameContentSize > c.size {
		return nil, errWrongSize
	}
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	stream, room := c.stream, c.trustedSize()
	if room < c.size {
		stream = c.withoutContentSize(frame)
	}
	for {
		const slack = 16 // lets the decoder copy in whole vectors
		plain, err := decoder.DecodeAll(stream, make([]byte, 0, room+slack))
		switch {
		case err != nil && room < c.size && uint64(len(plain)) > room/2:
			room = min(4*room, c.size)
		case errors.Is(err, zstd.ErrDecoderSizeExceeded) || err == nil && uint64(len(plain)) != c.size:
			return nil, errWrongSize
		default:
			return plain, err
		}
	}
}

// withoutContentSize returns the stream with a frame header that states no size, for which the
// decoder would demand room at once (RFC 8878, section 3.1.1.1).
func (c compressed) withoutContentSize(frame zstd.Header) []byte {
	const magicSize, checksumFlag, minWindowLog = 4, 1 << 2, 10
	header := append(make([]byte, 0, len(c.stream)), c.stream[:magicSize]...)
	window := byte(bits.Len64(c.size-1)-minWindowLog) << 3
	header = append(header, c.stream[magicSize]&checksumFlag, window)
	return append(header, c.stream[frame.HeaderSize:]...)
}
