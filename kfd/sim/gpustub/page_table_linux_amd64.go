package gpustub

import (
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// A busAddress is a physical address of the guest.
type busAddress uint64

// An entry is a word of a page table or directory, with the bits of amdgpu_vm.h.
type entry uint64

const (
	entryValid      entry = 1 << 0
	entrySystem     entry = 1 << 1
	entryExecutable entry = 1 << 4
	entryReadable   entry = 1 << 5
	entryWritable   entry = 1 << 6
	entryGivenUp    entry = 1 << 51    // AMDGPU_PTE_PRT, by which the driver ends the retries of a fault
	entryIsPage     entry = 1 << 54    // in a directory
	entryIsTable    entry = 1 << 56    // "translate further"
	entryBlockSize  entry = 0x1f << 59 // if set, the next level has pages unless it says entryIsTable

	entryAnyAccess = entryValid | entryExecutable | entryReadable | entryWritable

	entriesPerTable = 512
)

func (e entry) has(bits entry) bool { return e&bits == bits }

// isCoarse reports whether a page's memory type is MTYPE_NC, which the L2 keeps to itself.
func (e entry) isCoarse(g config.Generation) bool {
	if g == config.GFX9 {
		return e>>57&3 == 0
	}
	return e>>48&7 == 0
}

// table returns the physical address in a directory's entry.
func (e entry) table() uint64 { return uint64(e) & (1<<48 - 64) }

// page returns the physical address in a page's entry.
func (e entry) page() uint64 { return uint64(e) & (1<<48 - gpu.PageBytes) }

// physical returns size bytes of the memory that an entry is about, or nil. In a
// hive, each GPU's VRAM follows that of the one before.
func (b *board) physical(e entry, address, size uint64) ([]byte, gpu.Place) {
	if e.has(entrySystem) {
		return b.bus(busAddress(address), size), gpu.HostMemory
	}
	hive := b.boards[b.index:][:1]
	if b.isHive() {
		hive = b.boards
	}
	node, offset := address/vramBytes, address%vramBytes
	if node >= uint64(len(hive)) || size > vramBytes-offset {
		return nil, gpu.LocalVRAM
	}
	if hive[node] != b {
		return hive[node].vram[offset:][:size], gpu.PeerVRAM
	}
	return b.vram[offset:][:size], gpu.LocalVRAM
}

// bus returns size bytes of the guest's memory, or nil.
func (b *board) bus(a busAddress, size uint64) []byte {
	for base, ram := range b.ram {
		if offset := uint64(a - base); offset < uint64(len(ram)) && size <= uint64(len(ram))-offset {
			return ram[offset:][:size]
		}
	}
	return nil
}

// entryAt reads the table to which a directory's entry points.
func (b *board) entryAt(directory entry, index uint64) entry {
	bytes, _ := b.physical(directory, directory.table()+8*index, 8)
	if bytes == nil {
		return 0
	}
	return entry(hostmem.Of(bytes).Word64().Load())
}

// walk returns the last entry on the way from a root to an address, and the size of
// what it covers.
func (b *board) walk(root entry, a gpu.Address) (e entry, size uint64) {
	const levels = 4
	if high := int64(a) >> 48; high != 0 && high != -1 {
		return 0, gpu.PageBytes
	}
	parent := root
	for size = gpu.PageBytes << (9 * (levels - 1)); ; size /= entriesPerTable {
		e = b.entryAt(parent, uint64(a)/size%entriesPerTable)
		isPage := e.has(entryIsPage)
		if parent&entryBlockSize != 0 {
			isPage = !e.has(entryIsTable)
		}
		if isPage || size == gpu.PageBytes || !e.has(entryValid) {
			return e, size
		}
		parent = e
	}
}

// mapping returns the page of some size that an entry gives to an address, or nil.
func (b *board) mapping(a gpu.Address, e entry, size uint64) *gpu.Mapping {
	bytes, place := b.physical(e, e.page(), size)
	if !e.has(entryValid|entryReadable) || bytes == nil {
		return nil
	}
	start := a &^ gpu.Address(size-1)
	return new(gpu.NewMapping(start, start+gpu.Address(size), hostmem.Of(bytes), gpu.Pages{
		Place: place, Writable: e.has(entryWritable), Executable: e.has(entryExecutable), Fragment: true,
		Coarse: e.isCoarse(b.model.Generation),
	}))
}
