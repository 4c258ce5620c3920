package gpustub

import (
	"encoding/binary"

	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
)

// put lays out numbers from an offset of an image on.
func put[T uint8 | uint16 | uint32](image []byte, offset int, values ...T) {
	_, _ = binary.Encode(image[offset:], le, values) // The images are made with room for all.
}

// vbios returns an ATOM image, laid out as in the kernel's atomfirmware.h, that has
// three data tables and no code.
func vbios(m *config.Model) []byte {
	const header, commands, tables, firmwareInfo, smuInfo, gfxInfo = 0x100, 0x180, 0x200, 0x300, 0x400, 0x500
	const unitsPerMHz = 100
	image := make([]byte, 0x1000)
	addTable := func(index, offset int, major, minor uint8) {
		put(image, tables+4+2*index, uint16(offset))
		put[uint16](image, offset, 0x100)
		put(image, offset+2, major, minor)
	}
	put(image, 0, 0x55, 0xaa, uint8(len(image)/512))
	copy(image[0x30:], " 761295520")
	put[uint16](image, 0x48, header)
	copy(image[0x80:], "GPUSTUB")
	copy(image[header+4:], "ATOM")
	put[uint16](image, header+0x1e, commands, tables)

	addTable(4, firmwareInfo, 3, 1)
	put(image, firmwareInfo+8, m.ClockMHz*unitsPerMHz, m.MemoryClockMHz*unitsPerMHz)
	addTable(8, smuInfo, 3, 1)
	put[uint32](image, smuInfo+16, gpu.ClockKHz/1000*unitsPerMHz)

	const renderBackends, cacheChannels, vgprs, ldsKiB = 1, 16, 256, 64
	addTable(14, gfxInfo, 2, 4)
	put(image, gfxInfo+6, uint8(m.ShaderEngines), 0, uint8(unitsPerArray(m)), uint8(m.ArraysPerEngine), renderBackends, cacheChannels)
	put(image, gfxInfo+48, vgprs, 0, 0, uint16(m.WaveLanes), uint16(m.WavesPerSIMD), ldsKiB)
	put[uint8](image, gfxInfo+63, config.ScratchSlotsPerCU)
	return image
}

// unitsPerArray leaves out disabled compute units, of which the stub has none.
func unitsPerArray(m *config.Model) uint32 { return m.CUs / m.ShaderEngines / m.ArraysPerEngine }

// firmwareFiles returns files with the kernel's common_firmware_header and a payload of zeros.
func (c *chip) firmwareFiles(m *config.Model) map[string][]byte {
	const headerBytes, payloadBytes = 256, 256
	files := map[string][]byte{}
	for _, part := range c.firmware {
		format, version := uint16(1), m.Firmware
		switch part {
		case "rlc":
			format = 2
		case "sdma":
			version = m.SDMAFirmware
		}
		file := make([]byte, headerBytes+payloadBytes)
		put(file, 0, uint32(len(file)), headerBytes)
		put(file, 8, format)
		put(file, 16, version, payloadBytes, headerBytes)
		files[c.name+"_"+part+".bin"] = file
	}
	return files
}
