package gpustub

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd/sim/internal/vfiouser"
)

const (
	barVRAM      vfiouser.Region = 0
	barDoorbells vfiouser.Region = 2
	barRegisters vfiouser.Region = 5

	smallBARBytes = 256 << 20
)

func (b *board) resetConfigSpace() {
	const vendorAMD, prefetchable64, atomicRequester = 0x1002, 0xc, 1 << 6
	for offset, value := range map[int]uint32{
		0x00: b.model.DeviceID<<16 | vendorAMD,
		0x04: 0x0010_0000, // there are capabilities
		0x08: 0x0380_0002, // a display controller, not VGA
		0x10: prefetchable64,
		0x18: prefetchable64,
		0x2c: vendorAMD,
		0x34: 0x50,
		0x50: 0x0080_6005, // MSI with 64-bit addresses
		0x60: 0x0002_0010, // a PCI Express endpoint
		0x6c: 0x0000_0104, // capable of 16 GT/s x16
		0x70: 0x0104_0000, // and running so
		0x8c: 0x0000_001e, // the speeds that it has
	} {
		le.PutUint32(b.configSpace[offset:], value)
	}
	// Where it sees no root port, pci_enable_atomic_ops_to_root trusts this bit of
	// Device Control 2, as set by a hypervisor.
	if b.config.Atomics {
		b.configSpace[0x88] = atomicRequester
	}
}

// Region implements [vfiouser.Device], as do the rest of this file's methods.
func (b *board) Region(r vfiouser.Region) (uint64, *os.File) {
	switch {
	case r == barVRAM && b.config.SmallBAR:
		return smallBARBytes, b.vramFile
	case r == barVRAM:
		return vramBytes, b.vramFile
	case r == barDoorbells:
		return 2 << 20, nil
	case r == barRegisters:
		return 512 << 10, nil
	case r == vfiouser.ConfigSpace:
		return uint64(len(b.configSpace)), nil
	}
	return 0, nil
}

func (b *board) Read(r vfiouser.Region, offset uint64, data []byte) {
	b.engine.Lock()
	defer b.engine.Unlock()
	switch {
	case r == vfiouser.ConfigSpace:
		copy(data, b.configSpace[offset:])
	case r == barVRAM:
		copy(data, b.vram[offset:])
	case r == barRegisters && len(data) == 4:
		le.PutUint32(data, b.readRegister(register(offset/4)))
	}
}

func (b *board) Write(r vfiouser.Region, offset uint64, data []byte) {
	b.engine.Lock()
	defer b.engine.Unlock()
	const commandRegister = 4 // QEMU keeps the BARs and MSI itself.
	switch {
	case r == vfiouser.ConfigSpace && offset == commandRegister:
		copy(b.configSpace[commandRegister:][:2], data)
	case r == barVRAM:
		copy(b.vram[offset:], data)
	case r == barRegisters && len(data) == 4:
		b.writeRegister(register(offset/4), le.Uint32(data))
	case r == barDoorbells && len(data) == 8:
		b.ring(doorbell(offset/4), le.Uint64(data))
	}
}

func (b *board) MapDMA(address, size uint64, file *os.File, offset uint64) error {
	ram, err := mapFile(file, offset, size)
	if err != nil {
		return err
	}
	b.engine.Lock()
	defer b.engine.Unlock()
	b.ram[busAddress(address)] = ram
	return nil
}

func (b *board) UnmapDMA(address uint64) error {
	b.engine.Lock()
	defer b.engine.Unlock()
	ram := b.ram[busAddress(address)]
	if ram == nil {
		return nil
	}
	delete(b.ram, busAddress(address))
	return unix.Munmap(ram)
}

func (b *board) SetMSI(event *os.File) {
	b.engine.Lock()
	defer b.engine.Unlock()
	if b.msi != nil {
		b.msi.Close()
	}
	b.msi = event
}
