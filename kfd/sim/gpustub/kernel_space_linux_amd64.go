package gpustub

import (
	"fmt"
	"sync/atomic"

	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// kernelSpace is the driver's own address space, VMID 0. It implements [gpu.AddressSpace].
type kernelSpace struct {
	board  *board
	device *gpu.Device
}

func newKernelSpace(b *board) (*kernelSpace, error) {
	k := &kernelSpace{board: b}
	var err error
	k.device, err = b.engine.NewDevice(gpu.DeviceConfig{Index: b.index, Model: b.model, Space: k, Driver: interrupts{board: b}})
	return k, err
}

// Find looks in three windows: VRAM, the GART's table of one level, and the AGP
// aperture, which leads straight to the guest's RAM.
func (k *kernelSpace) Find(a gpu.Address) *gpu.Mapping {
	const agpShift, hugePage = 24, 2 << 20
	b, c := k.board, k.board.chip
	long := func(r register) uint64 { return uint64(b.registers[r]) | uint64(b.registers[r+1])<<32 }
	agpTop, agpBottom := gpu.Address(b.registers[c.agpTop]), gpu.Address(b.registers[c.agpTop+1])
	switch page := uint64(a) / gpu.PageBytes; {
	case frameBufferBase <= a && a < frameBufferBase+MaxGPUs*vramBytes:
		return b.mapping(a, entry(a-frameBufferBase)&^(hugePage-1)|entryAnyAccess, hugePage)
	case long(c.gartStart) <= page && page <= long(c.gartEnd):
		return b.mapping(a, b.entryAt(entry(long(c.gartTable)), page-long(c.gartStart)), gpu.PageBytes)
	case agpBottom <= a>>agpShift && a>>agpShift <= agpTop:
		e := entry(a-agpBottom<<agpShift) &^ (gpu.PageBytes - 1)
		return b.mapping(a, e|entrySystem|entryAnyAccess, gpu.PageBytes)
	}
	return nil
}

// Retry has nothing to wait for, since the driver maps its buffers before it uses them.
func (k *kernelSpace) Retry(*gpu.Fault) (*gpu.Mapping, bool) { return nil, false }

func wordAt(space gpu.AddressSpace, a gpu.Address) (hostmem.Addr, error) {
	m := space.Find(a)
	if m == nil || a%4 != 0 {
		return 0, fmt.Errorf("there is no word at %#x", a)
	}
	return m.Value.Host(a), nil
}

func readWords(space gpu.AddressSpace, a gpu.Address, count uint32) ([]uint32, error) {
	var words []uint32
	for i := range gpu.Address(count) {
		host, err := wordAt(space, a+4*i)
		if err != nil {
			return nil, err
		}
		words = append(words, host.Word32().Load())
	}
	return words, nil
}

func writeWords(space gpu.AddressSpace, a gpu.Address, words ...uint32) error {
	for i, word := range words {
		host, err := wordAt(space, a+gpu.Address(4*i))
		if err != nil {
			return err
		}
		host.Word32().Store(word)
	}
	return nil
}

// startDriverSDMA starts the ring that the driver has on an engine, unless it runs.
func (b *board) startDriverSDMA(engine int) {
	const doorbellRegister = 0x2b // SDMAn_GFX_DOORBELL_OFFSET
	first := b.chip.sdma[engine].ring
	d := doorbell(b.registers[first+doorbellRegister] >> 2)
	if b.queues[d] != nil {
		return
	}
	c := sdmaRing(b.readRegisters(first, sdmaWords)).config()
	c.ID, c.Kind, c.Engine, c.Doorbell = uint32(engine), gpu.DriverSDMA, engine, new(atomic.Uint64)
	b.queues[d] = b.kernel.device.NewQueue(c)
	b.queues[d].Start()
}
