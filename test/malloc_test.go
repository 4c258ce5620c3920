package test

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/rig"
)

func freeMemory(t *testing.T, r *rig.Rig) int {
	t.Helper()
	free, _, err := r.MemGetInfo()
	must(t, err)
	return free
}

func TestMallocEdges(t *testing.T) {
	rig.NeedsNoChecks(t)
	r := rig.Open(t)
	rig.Equal(t, "the pointer of size 0", r.Alloc(0), 0)
	fails(t, errOf(r.Malloc(-1)), hipapi.ErrInvalidValue, "negative")
	fails(t, errOf(r.Malloc(1<<44)), hipapi.ErrOutOfMemory)
	fails(t, errOf(r.Malloc(math.MaxInt)), hipapi.ErrOutOfMemory)

	p, q := r.Alloc(1), r.Alloc(1)
	rig.Equal(t, "the offset in the page", p%4096, 0)
	rig.Equal(t, "the distance between two bytes", q-p, 4096)
	must(t, r.Free(p))
	rig.Equal(t, "the next allocation", r.Alloc(4096), p)

	must(t, r.Free(0), r.Free(p.Add(16)))
	fails(t, r.Free(p), hipapi.ErrInvalidValue, "no live allocation")
	fails(t, r.Free(0x10000), hipapi.ErrInvalidValue)

	most := freeMemory(t, r) / 4 * 3
	r.Alloc(most)
	fails(t, errOf(r.Malloc(most)), hipapi.ErrOutOfMemory)
}

func TestHostMallocEdges(t *testing.T) {
	r := rig.Open(t)
	rig.Equal(t, "a nil slice for size 0", value(r.HostMalloc(0, 0)) == nil, true)
	fails(t, errOf(r.HostMalloc(math.MaxInt, 0)), hipapi.ErrOutOfMemory)
	fails(t, errOf(r.HostMalloc(4096, hipapi.HostCoherent|hipapi.HostNonCoherent)), hipapi.ErrInvalidValue)
	fails(t, errOf(hipapi.HostSlice[string](r.Device, 1, 0)), hipapi.ErrInvalidValue, "Go pointers")

	b := value(r.HostMalloc(4096, 0x100))
	rig.Equal(t, "the capacity", cap(b), 4096)
	p := value(r.HostGetDevicePointer(hipapi.Host(b)))
	rig.Equal(t, "the address of byte 8", value(r.HostGetDevicePointer(hipapi.Host(b[8:]))), p.Add(8))
	ordinary := hipapi.Host(make([]byte, 8))
	fails(t, errOf(r.HostGetDevicePointer(ordinary)), hipapi.ErrInvalidValue)
	fails(t, r.HostFree(ordinary), hipapi.ErrInvalidValue)
	must(t, r.HostFree(hipapi.Host([]byte(nil))), r.HostFree(hipapi.Host(b[16:])))
	fails(t, r.HostFree(hipapi.Host(b)), hipapi.ErrInvalidValue)
	must(t, r.Free(value(r.HostGetDevicePointer(hipapi.Host(r.Pinned(64))))))
}

func TestFreeWaits(t *testing.T) {
	r := rig.Open(t)
	s := r.Stream(hipapi.NonBlocking())
	p, pinned := r.Alloc(4096), r.Pinned(64)
	r.Busy(s).Waits(t, func() error { return r.Free(p) })
	r.Busy(s).Waits(t, func() error { return r.HostFree(hipapi.Host(pinned)) })

	gate := r.Busy(s)
	p = r.Alloc(64 * mib)
	must(t, r.Free(0))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	fails(t, r.FreeContext(ctx, p), hipapi.ErrNotReady)
	gate.Open()
	must(t, r.Free(p))
}

func TestHostFreeWaitsForEveryDevice(t *testing.T) {
	first, second := rig.OpenTwo(t)
	pinned := first.Pinned(4)
	s := second.Stream()
	must(t, s.Launch(second.Kernel("store"), one, hipapi.Host(pinned), int32(9)), s.Synchronize(first.Context()))
	rig.Equal(t, "the byte that the second device stored", pinned[0], 9)
	second.Busy(s).Waits(t, func() error { return first.HostFree(hipapi.Host(pinned)) })
}

func TestCachedMemoryCountsAsFree(t *testing.T) {
	r := rig.OpenSim(t, "?vram=512MiB")
	before := freeMemory(t, r)
	small := r.Alloc(4096)
	rig.Equal(t, "the cost of the first small block", before-freeMemory(t, r), 2*mib)
	large := r.Alloc(200 * mib)
	must(t, r.Free(small), r.Free(large))
	rig.Equal(t, "free memory after the frees", freeMemory(t, r), before)
	// This fits only if the cache gives its blocks back.
	must(t, r.Free(r.Alloc(before-4*mib)))
}

func TestCacheIsBounded(t *testing.T) {
	rig.NeedsNoChecks(t)
	for _, limit := range []int{0, 8 * mib} {
		r := rig.OpenSim(t, "", hipapi.WithCacheSize(limit))
		must(t, r.Free(r.Alloc(4*mib)), r.Trim())
		before := r.Machine.Stats().AllocatedBytes
		var blocks []hipapi.DevicePtr
		for range 5 {
			blocks = append(blocks, r.Alloc(4*mib))
		}
		for _, p := range blocks {
			must(t, r.Free(p))
		}
		rig.Equal(t, "the cached bytes", int(r.Machine.Stats().AllocatedBytes-before), limit)
		must(t, r.Trim())
		rig.Equal(t, "the bytes after Trim", r.Machine.Stats().AllocatedBytes, before)
	}
}

func TestAllocationsNeverOverlap(t *testing.T) {
	r := rig.Open(t, hipapi.WithCacheSize(0))
	before := freeMemory(t, r)
	type block struct {
		p    hipapi.DevicePtr
		size int
	}
	testenv.SeedRapid(t)
	rapid.Check(t, func(rt *rapid.T) {
		var live []block
		for range rapid.IntRange(1, 60).Draw(rt, "steps") {
			if len(live) > 0 && rapid.IntRange(0, 2).Draw(rt, "free") == 0 {
				i := rapid.IntRange(0, len(live)-1).Draw(rt, "which")
				must(t, r.Free(live[i].p))
				live = slices.Delete(live, i, i+1)
				continue
			}
			// The few small sizes often ask for just what has been freed.
			size := rapid.OneOf(rapid.IntRange(4096, 4097), rapid.IntRange(1, mib+mib/8)).Draw(rt, "size")
			p := r.Alloc(size)
			for _, b := range live {
				if p < b.p.Add(b.size) && b.p < p.Add(size) {
					rt.Fatalf("%d bytes at %v overlap %d at %v", size, p, b.size, b.p)
				}
			}
			live = append(live, block{p, size})
		}
		for _, b := range live {
			must(t, r.Free(b.p))
		}
		if free := freeMemory(t, r); r.Machine != nil && free != before {
			rt.Fatalf("%d bytes did not come back", before-free)
		}
	})
}

func TestBuffers(t *testing.T) {
	r := rig.Open(t)
	type pair struct {
		A float32
		P hipapi.DevicePtr
	}
	data := []pair{{1, 2}, {3, 4}}
	b := value(hipapi.Upload(r.Device, data))
	rig.Equal(t, "the length and size", [2]int{b.Len(), b.Size()}, [2]int{2, 32})
	back := make([]pair, 2)
	must(t, b.Download(back))
	rig.Equal(t, "the elements", [2]pair(back), [2]pair(data))
	fails(t, b.Download(back[:1]), hipapi.ErrInvalidValue, "1 elements", "2")

	must(t, b.Free())
	r.Alloc(32) // takes the buffer's address
	fails(t, b.Free(), hipapi.ErrInvalidValue, "freed")
	fails(t, b.Upload(data), hipapi.ErrInvalidValue, "freed")
	fails(t, r.NullStream().Launch(r.Kernel("store"), one, b, int32(1)), hipapi.ErrInvalidValue, "freed")

	empty := value(hipapi.Upload(r.Device, []float32{}))
	must(t, empty.Download(nil), empty.Free())
	fails(t, errOf(hipapi.NewBuffer[struct{ S []byte }](r.Device, 1)), hipapi.ErrInvalidValue, "Go pointers")
	fails(t, errOf(hipapi.NewBuffer[[2]*int](r.Device, 1)), hipapi.ErrInvalidValue, "Go pointers")
	fails(t, errOf(hipapi.NewBuffer[int64](r.Device, math.MaxInt/4)), hipapi.ErrOutOfMemory)
	fails(t, errOf(hipapi.NewBuffer[int64](r.Device, -1)), hipapi.ErrInvalidValue)
}

// Kernels of AMD's libraries read past the ends of large matrices.
func TestLargeAllocationsHaveSlack(t *testing.T) {
	rig.NeedsNoChecks(t)
	r := rig.Open(t)
	s, out := r.Stream(), r.Alloc(4)
	for _, size := range []int{mib + 4, 4_004_000, 16*mib + 4} {
		for _, p := range []hipapi.DevicePtr{r.Alloc(size), value(s.MallocAsync(size)), value(r.MallocWithFlags(size, hipapi.MallocFineGrained))} {
			last := p.Add((size+2*mib-1)/(2*mib)*2*mib - 4)
			args := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(last)), uint64(out))
			must(t, s.Launch(r.Kernel("peek"), one, hipapi.Packed(args)), s.Synchronize(r.Context()))
		}
	}
}
