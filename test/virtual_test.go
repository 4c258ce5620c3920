package test

import (
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func TestVirtualMemoryGrowsAndMoves(t *testing.T) {
	eachMemoryMachine(t, func(t *testing.T, variant string) {
		r := rig.OpenVariant(t, variant)
		r.Needs(kfd.FeatureGEM)
		const chunk = 2 * mib
		p, s := value(r.MemAddressReserve(4*chunk, 8*mib)), r.Stream(hipapi.NonBlocking())
		rig.Equal(t, "the alignment", p%(8*mib), 0)
		first, second := value(r.MemCreate(chunk)), value(r.MemCreate(chunk))
		must(t, r.MemMap(p, chunk, first, 0))
		fails(t, r.Memset(p, 0, 4), hipapi.ErrInvalidValue, "MemSetAccess")
		must(t, r.MemSetAccess(p, chunk, hipapi.MemAccessReadWrite), first.Release())

		// Growing does not wait for running kernels.
		gate := r.Busy(s)
		must(t, r.MemMap(p.Add(chunk), chunk, second, 0), r.MemSetAccess(p, 2*chunk, hipapi.MemAccessReadWrite))
		data := rig.Noise(1, 2*chunk)
		must(t, r.Memcpy(p, hipapi.Host(data), 2*chunk, toDevice), s.Launch(r.Kernel("store"), one, p.Add(chunk+mib), int32(0)))
		fails(t, r.Memset(p.Add(chunk), 0, chunk+1), hipapi.ErrInvalidValue, "nothing is mapped")
		gate.Waits(t, func() error { return r.MemUnmap(p.Add(chunk), chunk) })
		clear(data[chunk+mib:][:4])

		// The second half of the same memory, elsewhere and read-only.
		moved := p.Add(3 * chunk)
		must(t, r.MemMap(moved, mib, second, mib), r.MemSetAccess(moved, mib, hipapi.MemAccessRead), second.Release())
		rig.Equal(t, "the access", value(r.MemGetAccess(moved.Add(5))), hipapi.MemAccessRead)
		rig.SameBytes(t, "the moved half", r.Read(moved, mib), data[chunk+mib:])
		rig.SameBytes(t, "the first chunk", r.Read(p, chunk), data[:chunk])
		fails(t, r.Memset(moved, 0, 4), hipapi.ErrInvalidValue, "read-only")

		fails(t, r.MemAddressFree(p), hipapi.ErrInvalidValue, "still mapped")
		before := freeMemory(t, r)
		must(t, r.MemUnmap(p, chunk), r.MemUnmap(moved, mib), r.MemAddressFree(p))
		if r.Machine != nil {
			rig.Equal(t, "the memory that the last unmaps freed", freeMemory(t, r)-before, 2*chunk)
		}
	})
}

func TestVirtualMemoryRefusals(t *testing.T) {
	r := rig.Open(t)
	r.Needs(kfd.FeatureGEM)
	page := hipapi.MemGranularity()
	const invalid = hipapi.ErrInvalidValue
	fails(t, errOf(r.MemAddressReserve(0, 0)), hipapi.ErrOutOfMemory)
	fails(t, errOf(r.MemAddressReserve(100, 0)), hipapi.ErrOutOfMemory, "multiple")
	fails(t, errOf(r.MemAddressReserve(page, 3)), invalid)
	fails(t, errOf(r.MemCreate(100)), invalid)
	fails(t, errOf(r.MemCreate(1<<44)), hipapi.ErrOutOfMemory)

	p, memory := value(r.MemAddressReserve(4*page, 0)), value(r.MemCreate(2*page))
	fails(t, r.MemMap(r.Alloc(page), page, memory, 0), invalid, "MemAddressReserve")
	fails(t, r.MemMap(p.Add(1), page, memory, 0), invalid)
	fails(t, r.MemMap(p.Add(3*page), 2*page, memory, 0), invalid)
	fails(t, r.MemMap(p, 2*page, memory, page), invalid)
	fails(t, r.MemMap(p, page, nil, 0), invalid)
	must(t, r.MemMap(p.Add(page), 2*page, memory, 0))
	fails(t, r.MemMap(p, 2*page, memory, 0), invalid, "already")
	fails(t, r.MemUnmap(p.Add(page), page), invalid, "inside a mapping")
	fails(t, r.MemSetAccess(p, 3*page, hipapi.MemAccessRead), invalid, "nothing is mapped")
	fails(t, r.MemSetAccess(p.Add(page), 2*page, hipapi.MemAccessWrite), invalid)
	fails(t, r.Free(p), invalid, "MemAddressFree")
	must(t, memory.Release())
	fails(t, memory.Release(), invalid)
	fails(t, r.MemMap(p, page, memory, 0), invalid, "released")
	// Close has to end what is still mapped.
	must(t, r.MemSetAccess(p.Add(page), 2*page, hipapi.MemAccessReadWrite))
}

func TestKernelsCannotWriteReadOnlyMappings(t *testing.T) {
	if !testenv.InChild(t) {
		return
	}
	r := rig.Open(t)
	r.Needs(kfd.FeatureGEM)
	page := hipapi.MemGranularity()
	p := value(r.MemAddressReserve(page, 0))
	must(t, r.MemMap(p, page, value(r.MemCreate(page)), 0), r.MemSetAccess(p, page, hipapi.MemAccessRead),
		r.NullStream().Launch(r.Kernel("store"), one, p, int32(1)))
	fails(t, r.Synchronize(r.Context()), hipapi.ErrIllegalAddress, "read-only")
}

func TestVirtualMemoryOnAPeer(t *testing.T) {
	eachPeerMachine(t, func(t *testing.T, variant string, linked bool) {
		owner := rig.OpenVariant(t, variant)
		owner.Needs(kfd.FeatureGEM)
		peer, page := owner.On(1), hipapi.MemGranularity()
		p := value(owner.MemAddressReserve(page, 0))
		must(t, owner.MemMap(p, page, value(owner.MemCreate(page)), 0), owner.MemSetAccess(p, page, hipapi.MemAccessReadWrite), owner.Memset(p, 1, 4))
		owner.Sync()
		rig.Equal(t, "the word, copied without access", peer.ReadInt(p), 0x01010101)
		if err := peer.MemSetAccess(p, page, hipapi.MemAccessReadWrite); !linked || owner.WarnsOfPeerImports() {
			fails(t, err, hipapi.ErrPeerAccessUnsupported)
			return
		}
		must(t, peer.NullStream().Launch(peer.Kernel("store"), one, p, int32(3)))
		peer.Sync()
		rig.Equal(t, "the word that the peer stored", owner.ReadInt(p), 3)
	})
}

func TestVirtualMemoryStaysOffAHiveWhereTheKernelWouldWarn(t *testing.T) {
	owner, page := rig.OpenSim(t, "gfx942?gpus=2&kfd=1.18"), hipapi.MemGranularity()
	p := value(owner.MemAddressReserve(page, 0))
	must(t, owner.MemMap(p, page, value(owner.MemCreate(page)), 0))
	fails(t, owner.On(1).MemSetAccess(p, page, hipapi.MemAccessReadWrite), hipapi.ErrPeerAccessUnsupported, "xGMI")
}

func TestPhysicalMemoryThroughADescriptor(t *testing.T) {
	r := rig.Open(t)
	r.Needs(kfd.FeatureGEM)
	const size = 2 * mib
	original := value(r.MemCreate(size))
	file := value(original.Export())
	imported, p := value(r.ImportPhysical(file)), value(r.MemAddressReserve(2*size, 0))
	must(t, file.Close(), r.MemMap(p, size, original, 0), r.MemMap(p.Add(size), size, imported, 0), r.MemSetAccess(p, 2*size, hipapi.MemAccessReadWrite))
	must(t, original.Release(), imported.Release(), r.NullStream().Launch(r.Kernel("store"), one, p, int32(7)))
	rig.Equal(t, "the word through the import", r.ReadInt(p.Add(size)), 7)
}
