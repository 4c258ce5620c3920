package test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// machines has both BAR sizes with both interface versions.
var machines = []string{"", "?bar=small", "?kfd=1.11", "?bar=small&kfd=1.11"}

// Each size is at an edge: of a kernel's step, a page, the choice of engine, a
// staging slot, an SDMA packet and the staging pipeline.
var copySizes = []int{0, 1, 3, 15, 16, 17, 255, 4095, 4097, 16*kib + 1, mib - 1, mib + 1, 4*mib - 31, 5*mib + 3}

// roundTrip sends data up, across and down at odd offsets, between guard bytes.
func roundTrip(t *testing.T, r *rig.Rig, data, back []byte) {
	t.Helper()
	const guard, first, second = 64, 13, 7
	size := len(data)
	a, b := r.Alloc(size+guard), r.Alloc(size+guard)
	edges := func(p hipapi.DevicePtr, offset int) []byte {
		return append(r.Read(p, offset), r.Read(p.Add(offset+size), guard-offset)...)
	}
	for p, offset := range map[hipapi.DevicePtr]int{a: first, b: second} {
		must(t, r.Memset(p, 0xEE, offset), r.Memset(p.Add(offset+size), 0xEE, guard-offset))
	}
	must(t,
		r.Memcpy(a.Add(first), hipapi.Host(data), size, toDevice),
		r.Memcpy(b.Add(second), a.Add(first), size, onDevice),
		r.Memcpy(hipapi.Host(back), b.Add(second), size, toHost))
	rig.SameBytes(t, fmt.Sprint("a copy of ", size), back[:size], data)
	guards := bytes.Repeat([]byte{0xEE}, guard)
	rig.SameBytes(t, "the bytes around the upload", edges(a, first), guards)
	rig.SameBytes(t, "the bytes around the device copy", edges(b, second), guards)
	must(t, r.Free(a), r.Free(b))
}

func TestCopySizes(t *testing.T) {
	noise := rig.Noise(1, slices.Max(copySizes)+len(copySizes))
	variants := []string{"", "gfx1100?bar=small&kfd=1.11"}
	switch {
	case testing.Short():
		variants = variants[:1]
	case testenv.Exhaustive():
		variants = append([]string{"gfx90a", "gfx1030", "gfx1100", "gfx1201"}, machines...)
	case raceDetector():
		variants = append(variants, "gfx1201?bar=small", "gfx90a?kfd=1.11")
	}
	for _, machine := range variants {
		t.Run(machine, func(t *testing.T) {
			eachEngine(t, func(t *testing.T, engine hipapi.Option) {
				r := rig.OpenVariant(t, machine, engine)
				for i, size := range copySizes {
					back := make([]byte, size+2)
					roundTrip(t, r, noise[i:][:size], back[1:])
					rig.Equal(t, "the bytes around the download", [2]byte{back[0], back[size+1]}, [2]byte{})
				}
			})
		})
	}
}

func TestCopy256MiB(t *testing.T) {
	skipIfShort(t, "moves a gigabyte")
	copy256MiB(t, "", hipapi.CopyEngineSDMA)
}

func TestLongCopy256MiB(t *testing.T) {
	testenv.Long(t)
	const other = "?bar=small&kfd=1.11"
	t.Run("kernel", func(t *testing.T) { copy256MiB(t, other, hipapi.CopyEngineKernel) })
	if testenv.Exhaustive() {
		t.Run("sdma", func(t *testing.T) { copy256MiB(t, other, hipapi.CopyEngineSDMA) })
		t.Run("kernel on the usual machine", func(t *testing.T) { copy256MiB(t, "", hipapi.CopyEngineKernel) })
	}
}

func copy256MiB(t *testing.T, machine string, engine hipapi.CopyEngine) {
	const size = 256 * mib
	// The period is prime, so a chunk in the wrong place shows.
	data := bytes.Repeat(rig.Noise(2, 1_000_003), size/1_000_003+1)[1:][:size]
	roundTrip(t, rig.OpenVariant(t, machine, hipapi.WithCopyEngine(engine)), data, make([]byte, size+3)[3:])
}

func TestPinnedCopies(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine hipapi.Option) {
		for _, flags := range []hipapi.HostFlags{hipapi.HostCoherent, hipapi.HostNonCoherent} {
			r := rig.Open(t, engine)
			const size = 70_001
			from, to := value(r.HostMalloc(size+5, flags))[5:], value(r.HostMalloc(size+1, flags))[1:]
			// A second round would see what the first left in a cache.
			for seed := range byte(2) {
				copy(from, rig.Noise(seed, size))
				roundTrip(t, r, from, to)
				clear(to)
				must(t, r.Memcpy(hipapi.Host(to), hipapi.Host(from), size, hipapi.MemcpyHostToHost))
				rig.SameBytes(t, "pinned to pinned", to, from)
			}
			ordinary := make([]byte, size)
			must(t, r.Memcpy(hipapi.Host(ordinary), hipapi.Host(from), size, anyWay))
			rig.SameBytes(t, "pinned to ordinary", ordinary, from)
		}
	})
}

func TestFills(t *testing.T) {
	eachTarget(t, func(t *testing.T, target string) {
		eachEngine(t, func(t *testing.T, engine hipapi.Option) {
			r := rig.OpenVariant(t, target, engine)
			want := rig.Noise(3, 4*mib+100)
			p := r.Filled(want)
			for i, size := range []int{4*mib + 3, 70_000, 4097, 33, 16, 7, 4, 3, 2, 1, 0} {
				offset := 1 + i*3
				must(t, r.Memset(p.Add(offset), byte(i+1), size))
				copy(want[offset:], bytes.Repeat([]byte{byte(i + 1)}, size))
			}
			rig.SameBytes(t, "the fills", r.Read(p, len(want)), want)
		})
	})
}

func TestEachEngineWorksAlone(t *testing.T) {
	data := rig.Noise(4, 3*mib)
	r := rig.OpenSim(t, "", hipapi.WithCopyEngine(hipapi.CopyEngineSDMA))
	roundTrip(t, r, data, make([]byte, len(data)))
	rig.Equal(t, "the number of AQL packets", r.Machine.Stats().AQLPackets, 0)

	r = rig.OpenSim(t, "?bar=small", hipapi.WithCopyEngine(hipapi.CopyEngineKernel))
	roundTrip(t, r, data, make([]byte, len(data)))
	must(t, r.NullStream().Launch(r.Kernel("empty"), one))
	r.Sync()
	rig.Equal(t, "the number of SDMA packets", r.Machine.Stats().SDMAPackets, 0)
}

func TestEngineChoice(t *testing.T) {
	r := rig.OpenSim(t, "")
	a, b, pinned := r.Alloc(2*mib), r.Alloc(2*mib), hipapi.Host(r.Pinned(2*mib))
	empty := r.Kernel("empty")
	for _, c := range []struct {
		name        string
		afterKernel bool
		dst, src    hipapi.Pointer
		size        int
		wantKernel  bool
	}{
		{"small upload", false, a, pinned, 64, false},
		{"small download after a kernel", true, pinned, a, 64, true},
		{"large download after a kernel", true, pinned, a, mib, false},
		{"small device copy on a stream without kernels", false, a, b, 64, false},
		{"large device copy", false, a, b, 2 * mib, true},
		{"small device copy after a kernel", true, a, b, 64, true},
	} {
		s, want := r.Stream(), r.Machine.Stats().Dispatches
		if c.afterKernel {
			must(t, s.Launch(empty, one))
			want++
		}
		if c.wantKernel {
			want++
		}
		must(t, s.MemcpyAsync(c.dst, c.src, c.size, anyWay), s.Synchronize(r.Context()))
		rig.Equal(t, c.name+": the number of dispatches", r.Machine.Stats().Dispatches, want)
	}
}

func TestOverlappingCopyMoves(t *testing.T) {
	r := rig.Open(t)
	want := rig.Noise(5, 9*mib)
	p := r.Filled(want)
	for _, c := range []struct{ to, from, size int }{{0, 0, 64}, {8, 0, 32}, {0, 8, 32}, {5, 0, 9*mib - 5}, {1, 4000, 8 * mib}} {
		must(t, r.Memcpy(p.Add(c.to), p.Add(c.from), c.size, onDevice))
		copy(want[c.to:], want[c.from:][:c.size])
		rig.SameBytes(t, fmt.Sprint(c), r.Read(p, len(want)), want)
	}
}

func TestCopyBetweenDevices(t *testing.T) {
	first, second := rig.OpenTwo(t)
	data := rig.Noise(6, 5*mib+1)
	a, b := first.Filled(data), second.Alloc(len(data))
	must(t, first.Memcpy(b, a, len(data), onDevice))
	rig.SameBytes(t, "read by its own device", second.Read(b, len(data)), data)
	rig.SameBytes(t, "read by the other device", first.Read(b, len(data)), data)
}

// Enough transfers to take the SDMA ring round its end several times, while a
// kernel holds it up so that it also fills.
func TestSDMARingWrapsAndFills(t *testing.T) {
	eachTarget(t, func(t *testing.T, target string) {
		r := rig.OpenVariant(t, target, hipapi.WithCopyEngine(hipapi.CopyEngineSDMA))
		const count = 7000
		src, p, s := r.Pinned(count), r.Alloc(count), r.Stream()
		copy(src, rig.Noise(7, count))
		r.Busy(s).Waits(t, func() error {
			if !r.CopiesCanWait() {
				defer r.Sync() // the host holds the copies, and the ring fills only afterwards
			}
			for i := range count {
				if err := s.MemcpyAsync(p.Add(i), hipapi.Host(src[i:]), 1, toDevice); err != nil {
					return err
				}
			}
			return nil
		})
		rig.SameBytes(t, "the bytes", r.Read(p, count), src)
	})
}

// Small staged uploads from several goroutines must not share a slot or a cache line.
func TestConcurrentSmallUploads(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine hipapi.Option) {
		r := rig.Open(t, engine)
		const workers, uploads, size = 8, 100, 37
		want := rig.Noise(8, workers*uploads*size)
		p, ctx := r.Alloc(len(want)), r.Context()
		var wg sync.WaitGroup
		for w := range workers {
			s := r.Stream(hipapi.NonBlocking())
			wg.Go(func() {
				for i := range uploads {
					offset := (i*workers + w) * size
					if err := s.Memcpy(ctx, p.Add(offset), hipapi.Host(want[offset:]), size, toDevice); err != nil {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		rig.SameBytes(t, "the uploads", r.Read(p, len(want)), want)
	})
}

func TestCancelledDownloadLeavesTheSliceAlone(t *testing.T) {
	r := rig.Open(t)
	data := rig.Noise(9, 6*mib)
	p, s := r.Filled(data), r.Stream()
	gate := r.Busy(s)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	back := make([]byte, len(data))
	fails(t, s.Memcpy(ctx, hipapi.Host(back), p, len(back), toHost), hipapi.ErrNotReady, "deadline")
	gate.Open()
	r.Sync()
	rig.SameBytes(t, "the slice", back, make([]byte, len(data)))
	rig.SameBytes(t, "a later download", r.Read(p, len(data)), data)
}

func TestCopyRefusals(t *testing.T) {
	r := rig.Open(t)
	p, small, host := r.Alloc(4096), r.Alloc(100), hipapi.Host(make([]byte, 8192))
	freed := r.Alloc(64 * mib)
	must(t, r.Free(freed))
	const invalid = hipapi.ErrInvalidValue

	must(t, r.Memcpy(nil, nil, 0, toDevice), r.Memset(nil, 0, 0))
	fails(t, r.Memcpy(hipapi.DevicePtr(0), host, 16, toDevice), invalid, "destination")
	fails(t, r.Memcpy(p, nil, 16, toDevice), invalid, "source")
	fails(t, r.Memcpy(p, hipapi.Host([]byte(nil)), 16, toDevice), invalid, "source", "empty")
	fails(t, r.Memcpy(small, host, 101, toDevice), invalid, "past the end", "100")
	fails(t, r.Memcpy(host, p.Add(4000), 97, toHost), invalid, "past the end")
	fails(t, r.Memcpy(small, p, 4096, onDevice), invalid, "past the end")
	fails(t, r.Memcpy(small.Add(-1), host, 2, toDevice), invalid)
	fails(t, r.Memcpy(hipapi.Host(make([]byte, 10)), p, 11, toHost), invalid, "slice of 10")
	fails(t, r.Memcpy(p, host, -1, toDevice), invalid, "negative")
	fails(t, r.Memcpy(p, host, 64, 77), hipapi.ErrInvalidMemcpyDirection)
	fails(t, r.Memcpy(host, host, 64, toDevice), invalid, "both sides")
	fails(t, r.Memcpy(freed, host, 64, anyWay), invalid, "no live allocation")
	fails(t, r.Memcpy(p, hipapi.Host([]*int{nil}), 8, toDevice), invalid, "Go pointers")
	fails(t, r.Memset(nil, 0, 16), invalid)
	fails(t, r.Memset(small, 0, 101), invalid, "past the end")
	fails(t, r.Memset(host, 7, 16), invalid, "ordinary")
}

func TestCopyKindIsOnlyAHint(t *testing.T) {
	r := rig.Open(t)
	p := r.Alloc(64)
	for kind := hipapi.MemcpyHostToHost; kind <= anyWay; kind++ {
		from, to := rig.Noise(byte(kind), 64), make([]byte, 64)
		must(t, r.Memcpy(p, hipapi.Host(from), 64, kind), r.Memcpy(hipapi.Host(to), p, 64, kind))
		rig.SameBytes(t, fmt.Sprint("kind ", kind), to, from)
	}
	from, to := rig.Noise(9, 64), make([]byte, 64)
	must(t, r.Memcpy(hipapi.Host(to), hipapi.Host(from), 64, anyWay))
	rig.SameBytes(t, "host to host", to, from)
}

func TestWhichCopiesWait(t *testing.T) {
	r := rig.Open(t)
	p, pinned := r.Alloc(64), r.Pinned(64)
	host, other := hipapi.Host(make([]byte, 64)), hipapi.Host(make([]byte, 64))
	s := r.Stream()
	r.Busy(s).Waits(t, func() error { return s.MemcpyAsync(host, p, 64, toHost) })
	r.Busy(s).Waits(t, func() error { return s.MemcpyAsync(other, host, 64, hipapi.MemcpyHostToHost) })
	r.Busy(s).Waits(t, func() error { return r.Memcpy(p, host, 64, toDevice) })
	r.Busy(r.NullStream()).Waits(t, func() error { return r.Memset(hipapi.Host(pinned), 7, 64) })
	rig.Equal(t, "the pinned byte", pinned[63], 7)

	// These would hang if they waited.
	gate := r.Busy(s)
	must(t, s.MemcpyAsync(p, hipapi.Host(pinned), 64, toDevice), r.Memset(p, 0, 64))
	gate.Open()
	r.Sync()
	gate = r.Busy(r.Stream(hipapi.NonBlocking()))
	must(t, r.Memcpy(p, host, 64, toDevice))
	gate.Open()
}
