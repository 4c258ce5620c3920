package test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// peekAt returns once a kernel on s has read a word, with no fence behind it.
func peekAt(t *testing.T, r *rig.Rig, s *hipapi.Stream, word hipapi.Pointer, seen []uint32) {
	t.Helper()
	atomic.StoreUint32(&seen[0], 0)
	must(t, s.Launch(r.Kernel("peek"), one, word, hipapi.Host(seen)))
	for ctx := r.Context(); atomic.LoadUint32(&seen[0]) == 0; time.Sleep(time.Millisecond) {
		must(t, ctx.Err())
	}
}

// cachedMemories makes host memory that GPUs cache, in each way that there is.
var cachedMemories = map[string]func(t *testing.T, r *rig.Rig, words int) []uint32{
	"non-coherent": func(_ *testing.T, r *rig.Rig, words int) []uint32 {
		return value(hipapi.HostSlice[uint32](r.Device, words, hipapi.HostNonCoherent))
	},
	"managed": func(t *testing.T, r *rig.Rig, words int) []uint32 {
		s := value(hipapi.ManagedSlice[uint32](r.Device, words))
		must(t, r.MemAdvise(hipapi.Host(s), 4*words, hipapi.AdviseSetCoarseGrain, 0))
		return s
	},
	"registered": func(t *testing.T, r *rig.Rig, words int) []uint32 {
		s := make([]uint32, words+1)[1:]
		must(t, r.HostRegister(hipapi.Host(s), hipapi.HostRegisterCoarseGrained))
		return s
	},
	"registered and advised": func(t *testing.T, r *rig.Rig, words int) []uint32 {
		s := make([]uint32, words+1)[1:]
		must(t, r.HostRegister(hipapi.Host(s), 0), r.MemAdvise(hipapi.Host(s), 4*words, hipapi.AdviseSetCoarseGrain, 0))
		return s
	},
}

func eachCachedMemory(t *testing.T, test func(t *testing.T, r *rig.Rig, words []uint32)) {
	for name, create := range cachedMemories {
		for _, variant := range []string{"gfx90a", "gfx90a?svm=off", "gfx1100"} {
			t.Run(name+"/"+variant, func(t *testing.T) {
				r := rig.OpenLike(t, variant)
				words := create(t, r, 3000)
				clear(words)
				test(t, r, words)
			})
			if !rig.Simulated() {
				break
			}
		}
	}
}

// A kernel has read a word's neighbour, and so L2 has the line when the CPU writes the word.
func TestWorkSeesWhatTheCPUWroteToCachedMemory(t *testing.T) {
	eachCachedMemory(t, func(t *testing.T, r *rig.Rig, words []uint32) {
		s, seen, out := r.Stream(), value(hipapi.HostSlice[uint32](r.Device, 1, 0)), r.Alloc(4)
		for i, read := range []func(word hipapi.Pointer) error{
			func(word hipapi.Pointer) error { return s.MemcpyAsync(out, word, 4, toDevice) },
			func(word hipapi.Pointer) error {
				return s.Launch(r.Kernel("mix"), one, out, word, uint32(0), uint32(1))
			},
		} {
			// The first round loads the built-in kernels, which empties the caches.
			for round := range 2 {
				want := uint32(10*i + round + 1)
				must(t, s.MemsetAsync(out, 0, 4), s.Synchronize(r.Context()))
				peekAt(t, r, s, hipapi.Host(words), seen)
				words[1] = want
				must(t, read(hipapi.Host(words[1:])))
				rig.Equal(t, "the word", r.ReadInt(out), int32(want))
			}
		}
	})
}

// Another stream's kernel has read a word's neighbour, and so L2 has the line when SDMA writes the word.
func TestKernelSeesAnUploadToALineThatIsCached(t *testing.T) {
	r := rig.OpenLike(t, "gfx90a", hipapi.WithCopyEngine(hipapi.CopyEngineSDMA))
	s, other, seen := r.Stream(), r.Stream(), value(hipapi.HostSlice[uint32](r.Device, 1, 0))
	words, source := r.Filled(make([]byte, 8)), r.Pinned(4)
	// The first round loads the kernels, which empties the caches.
	for round := range 3 {
		out := r.Filled(make([]byte, 4))
		must(t, s.Launch(r.Kernel("empty"), one), s.Synchronize(r.Context()))
		peekAt(t, r, other, words, seen)
		copy(source, []byte{byte(round + 1), 0, 0, 0})
		must(t, s.MemcpyAsync(words.Add(4), hipapi.Host(source), 4, anyWay), s.Launch(r.Kernel("mix"), one, out, words.Add(4), uint32(0), uint32(1)))
		must(t, s.Synchronize(r.Context())) // a read on the null stream would have the other stream empty L2
		rig.Equal(t, "the word", r.ReadInt(out), int32(round+1))
	}
}

func TestFloatAtomicsWorkOnCoarseGrainedMemory(t *testing.T) {
	eachCachedMemory(t, func(t *testing.T, r *rig.Rig, words []uint32) {
		const sixtyFour = 0x42800000
		rig.Equal(t, "the coherence", value(r.MemRangeGetCoherence(hipapi.Host(words), 4*len(words))), hipapi.CoarseGrained)
		for _, i := range []int{0, len(words) / 2, len(words) - 1} {
			must(t, r.NullStream().Launch(r.Kernel("add_float"), hipapi.Cover(64, 64), hipapi.Host(words[i:])))
			r.Sync()
			rig.Equal(t, "the bits of the sum", words[i], sixtyFour)
		}
	})
}

func TestGrainChangesByPages(t *testing.T) {
	eachMemoryMachine(t, func(t *testing.T, variant string) {
		r, page := rig.OpenVariant(t, variant), hipapi.MemGranularity()
		managed := value(r.MallocManaged(3 * page))
		copy(managed, rig.Noise(1, 3*page))
		p := value(r.HostGetDevicePointer(hipapi.Host(managed)))
		coherence := func(first, pages int) hipapi.Coherence {
			return value(r.MemRangeGetCoherence(p.Add(first*page), pages*page))
		}
		must(t, r.MemAdvise(p.Add(page+8), 8, hipapi.AdviseSetCoarseGrain, 0))
		rig.Equal(t, "the pages", [...]hipapi.Coherence{coherence(0, 1), coherence(1, 1), coherence(2, 1), coherence(0, 3)},
			[...]hipapi.Coherence{hipapi.FineGrained, hipapi.CoarseGrained, hipapi.FineGrained, hipapi.MixedGrain})
		copied := r.Alloc(3 * page)
		must(t, r.Memcpy(copied, p, 3*page, anyWay))
		rig.SameBytes(t, "the contents", r.Read(copied, 3*page), rig.Noise(1, 3*page))

		must(t, r.MemAdvise(p, 3*page, hipapi.AdviseUnsetCoarseGrain, 0))
		rig.Equal(t, "all pages", coherence(0, 3), hipapi.FineGrained)
		must(t, r.Free(p))
		fails(t, errOf(r.MemRangeGetCoherence(hipapi.Host(make([]byte, 4)), 4)), hipapi.ErrInvalidValue, "ordinary")
		rig.Equal(t, "device memory", value(r.MemRangeGetCoherence(copied, 4)), hipapi.CoarseGrained)
	})
}
