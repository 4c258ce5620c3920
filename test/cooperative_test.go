package test

import (
	_ "embed"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

//go:generate go run github.com/rocgo/rocgo/cmd/gpucc -zstd -o testdata/cooperative.co testdata/cooperative.hip

//go:embed testdata/cooperative.co
var cooperativeKernels []byte

func cooperative(t *testing.T, r *rig.Rig, blocks int) hipapi.LaunchConfig {
	if !value(r.Properties()).CooperativeLaunch {
		t.Skip("the GPU has no cooperative launch")
	}
	config := hipapi.Cover(64*blocks, 64)
	config.Cooperative = true
	return config
}

func TestCooperativeBlocksMeet(t *testing.T) {
	eachTarget(t, func(t *testing.T, variant string) {
		r := rig.OpenVariant(t, variant)
		config, k := cooperative(t, r, 40), value(value(r.LoadModule(cooperativeKernels)).Kernel("meet"))
		s, other, arrived := r.Stream(), r.Stream(), r.Filled(make([]byte, 8))
		work := func() error {
			must(t, s.MemsetAsync(arrived, 0, 4))
			return s.Launch(k, config, arrived)
		}
		must(t, work(), other.Launch(k, config, arrived.Add(4)), value(value(s.Capture(work)).Instantiate()).Launch(s))
		rig.Equal(t, "the threads that have met", [2]int32{r.ReadInt(arrived), r.ReadInt(arrived.Add(4))}, [2]int32{40 * 64, 40 * 64})

		most := value(k.MaxActiveBlocks(64, 0)) * value(r.Properties()).Multiprocessors
		fails(t, s.Launch(k, cooperative(t, r, most+1), arrived), hipapi.ErrCooperativeLaunchTooLarge)
	})
}

func TestCooperativeLaunchKeepsItsStreamsOrder(t *testing.T) {
	r := rig.Open(t)
	s, word := r.Stream(), r.Pinned(4)
	config, gate := cooperative(t, r, 1), r.Busy(s)
	must(t, s.Launch(r.Kernel("store"), config, hipapi.Host(word), int32(1)))
	rig.Pause()
	rig.Equal(t, "the word, while earlier work runs", word[0], 0)
	gate.Open()
	must(t, s.Synchronize(r.Context()))
	rig.Equal(t, "the word", word[0], 1)
}

// checkRotation runs a kernel of grid_sync.hip on the words of some blocks.
func checkRotation(t *testing.T, r *rig.Rig, blocks int, run func(words hipapi.Pointer) error) {
	t.Helper()
	words := value(hipapi.HostSlice[uint32](r.Device, 64*blocks, hipapi.HostCoherent|hipapi.HostPortable))
	for i := range words {
		words[i] = uint32(i)
	}
	want := slices.Concat(words[3*64:], words[:3*64])
	must(t, run(hipapi.Host(words)))
	if !slices.Equal(words, want) {
		t.Errorf("the words are %v", words)
	}
}

func TestLongGridSync(t *testing.T) {
	eachTarget(t, func(t *testing.T, variant string) {
		r := rig.OpenVariant(t, variant)
		config, k := cooperative(t, r, 7), value(withDeviceLibrary(t, r, "grid_sync.hip").Kernel("rotate_grid"))
		checkRotation(t, r, 7, func(words hipapi.Pointer) error {
			must(t, r.NullStream().Launch(k, config, words))
			return r.Synchronize(r.Context())
		})
	})
}

func TestLongGridsOfTwoGPUsSync(t *testing.T) {
	first, second := rig.OpenTwo(t)
	first.NeedsAtomics()
	checkRotation(t, first, 5, func(words hipapi.Pointer) error {
		var grids []hipapi.GridLaunch
		for i, r := range []*rig.Rig{first, second} {
			k := value(withDeviceLibrary(t, r, "grid_sync.hip").Kernel("rotate_grids"))
			grids = append(grids, hipapi.GridLaunch{Stream: r.Stream(), Kernel: k, Config: cooperative(t, r, 2+i), Args: []any{words}})
		}
		fails(t, first.Runtime.LaunchGrids(grids[0], grids[0]), hipapi.ErrInvalidDevice)
		must(t, first.Runtime.LaunchGrids(grids...), first.Synchronize(first.Context()))
		return second.Synchronize(first.Context())
	})
}
