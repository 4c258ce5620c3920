package gpustub

import "github.com/rocgo/rocgo/kfd/sim/internal/config"

// discoveryOffset is where the driver looks for the table, from the end of VRAM.
const discoveryOffset = 64 << 10

// A block is a part of a chip, as its discovery table lists it.
type block struct {
	id      uint16 // from soc15_hw_ip.h
	version [3]uint8
	bases   []uint32 // of its registers
}

// discoveryTable returns the table by which a GPU from gfx10 on describes itself, laid
// out as in the kernel's discovery.h.
func discoveryTable(m *config.Model, blocks []block) []byte {
	const blocksAt, dieAt, graphicsAt, graphicsBytes = 0x40, 0x90, 0x300, 88
	image := make([]byte, graphicsAt+graphicsBytes)

	copy(image[blocksAt:], "IPDS")
	put[uint16](image, blocksAt+4, 1, graphicsAt-blocksAt)
	put[uint16](image, blocksAt+12, 1, 0, dieAt) // one die
	put(image, dieAt, 0, uint16(len(blocks)))
	at := dieAt + 4
	for _, b := range blocks {
		put(image, at, b.id)
		put(image, at+3, uint8(len(b.bases)), b.version[0], b.version[1], b.version[2])
		put(image, at+8, b.bases...)
		at += 8 + 4*len(b.bases)
	}

	// The figures that are not the model's concern graphics.
	const ldsKiB = 64
	copy(image[graphicsAt:], "GC")
	put(image, graphicsAt+4, 1, graphicsBytes, m.ShaderEngines, unitsPerArray(m)/2, 0, 4, 16, 1024, 32, 32, 1792, 1024, 1,
		m.WaveLanes, m.WavesPerSIMD, config.ScratchSlotsPerCU, ldsKiB, 2, m.ArraysPerEngine, 2, 4)

	put[uint32](image, 0, 0x28211407, 1)
	put(image, 10, uint16(len(image)),
		blocksAt, checksum(image[blocksAt:graphicsAt]), graphicsAt-blocksAt, 0,
		graphicsAt, checksum(image[graphicsAt:]), graphicsBytes, 0)
	put(image, 8, checksum(image[10:]))
	return image
}

func checksum(bytes []byte) (sum uint16) {
	for _, b := range bytes {
		sum += uint16(b)
	}
	return sum
}
