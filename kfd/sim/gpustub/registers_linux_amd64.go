package gpustub

import (
	"fmt"
	"slices"

	"github.com/rocgo/rocgo/kfd/sim/internal/report"
)

// Some platforms fail on such a read (amdgpu_hdp_generic_flush).
const ruleWriteOnly report.Rule = "the remapped HDP flush register must not be read"

// The registers that all chips have in the same place. One that neither these nor the
// chip names is plain storage.
const (
	regVRAMIndex     register = 0x0 // MM_INDEX: the way to VRAM beyond a small BAR
	regVRAMData      register = 0x1
	regVRAMIndexHigh register = 0x6
	regBIOSStatus    register = 0x7
	regVRAMSize      register = 0xde3
	regPSPStatus     register = 0x16061
	regHDPFlush      register = 0x7f000 / 4 // in the page that the driver lets processes map
)

// frameBufferBase is where the driver's address space has the VRAM of a hive's first GPU.
const frameBufferBase = 0x80 << 32

func (b *board) resetRegisters() {
	const posted, ready, addressShift, invalidationEngines, allVMIDs = 1 << 9, 1 << 31, 24, 18, 0xffff
	b.registers = map[register]uint32{regBIOSStatus: posted, regVRAMSize: vramBytes >> 20, regPSPStatus: ready}
	for _, r := range b.chip.frameBuffer {
		b.registers[r], b.registers[r+1] = frameBufferBase>>addressShift, (frameBufferBase+vramBytes-1)>>addressShift
	}
	// There is no TLB, so every invalidation is complete.
	for _, first := range b.chip.invalidated {
		for engine := range register(invalidationEngines) {
			b.registers[first+engine] = allVMIDs
		}
	}
	if b.isHive() {
		b.registers[b.chip.hive] = uint32(b.index | (b.config.GPUs-1)<<4)
		b.registers[b.chip.hive+1] = vramBytes >> addressShift
	}
}

func (b *board) readRegister(r register) uint32 {
	if r == regVRAMData {
		return le.Uint32(b.indexedVRAM())
	}
	if r == regHDPFlush {
		b.recorder.Add(report.Violation{Rule: string(ruleWriteOnly), Detail: "it was", Queue: fmt.Sprint("GPU ", b.index)})
	}
	if c := b.chip; c.clockCapture == 0 && (r == c.clockLow || r == c.clockHigh) {
		b.captureClock()
	}
	return b.registers[r] | b.chip.alwaysSet[r]
}

func (b *board) captureClock() {
	now := b.engine.Clock()
	b.registers[b.chip.clockLow], b.registers[b.chip.clockHigh] = uint32(now), uint32(now>>32)
}

func (b *board) readRegisters(first register, count int) []uint32 {
	words := make([]uint32, count)
	for i := range words {
		words[i] = b.registers[first+register(i)]
	}
	return words
}

func (b *board) writeRegister(r register, value uint32) {
	enables := value&1 != 0
	engine := slices.IndexFunc(b.chip.sdma, func(e sdmaEngine) bool { return e.ring == r })
	switch {
	case r == regVRAMData:
		le.PutUint32(b.indexedVRAM(), value)
	case r == b.chip.clockCapture && r != 0:
		b.captureClock()
	case r == b.chip.hqd+hqdActive:
		// Only the KIQ starts this way. The register stays clear, since the driver
		// selects other queues' descriptors at the same place.
		if enables {
			b.startPM4Ring(b.readRegisters(b.chip.hqd, hqdWords), 0)
		}
	case engine >= 0 && enables:
		b.registers[r] = value
		b.startDriverSDMA(engine)
	default:
		b.registers[r] = value
	}
}

func (b *board) indexedVRAM() []byte {
	offset := uint64(b.registers[regVRAMIndexHigh])<<31 | uint64(b.registers[regVRAMIndex]&(1<<31-4))
	return b.vram[offset%vramBytes:]
}
