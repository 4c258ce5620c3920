package test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// A step allocates and frees in a capture. Each allocation gets a word at both of its ends, and
// those are added up just before it is freed.
type step struct {
	t           *testing.T
	r           *rig.Rig
	s           *hipapi.Stream
	sum         hipapi.DevicePtr
	want        []uint32
	live        []temporary
	bytes, peak int
	count       uint32
}

type temporary struct {
	ends [2]hipapi.DevicePtr
	size int
	mark uint32
}

func (c *step) malloc(size int) {
	p := value(c.s.MallocAsync(size))
	c.count++
	a := temporary{[2]hipapi.DevicePtr{p, p.Add(size - 4)}, size, c.count}
	for _, end := range a.ends {
		must(c.t, c.s.Launch(c.r.Kernel("store"), one, end, a.mark))
	}
	c.live, c.bytes = append(c.live, a), c.bytes+size
	c.peak = max(c.peak, c.bytes)
}

func (c *step) free(i int) {
	a := c.live[i]
	for _, end := range a.ends {
		must(c.t, c.s.Launch(c.r.Kernel("mix"), one, c.sum, end, uint32(0), uint32(1)))
		mixModel(c.want, []uint32{a.mark}, 0)
	}
	must(c.t, c.s.FreeAsync(a.ends[0]))
	c.live, c.bytes = slices.Delete(c.live, i, i+1), c.bytes-a.size
}

func (c *step) freeAll() {
	for len(c.live) > 0 {
		c.free(0)
	}
}

// moveTo goes on in another stream, which comes after all that the present one has done.
func (c *step) moveTo(s *hipapi.Stream) {
	e := c.r.Event()
	must(c.t, e.Record(c.s), s.WaitEvent(e))
	c.s = s
}

var allocationPatterns = map[string]func(*step){
	"growing": func(c *step) {
		for size := mib; size <= 40*mib; size += mib + 4 {
			c.malloc(size)
			c.freeAll()
		}
	},
	"growing in turns": func(c *step) {
		c.malloc(mib)
		for size := 2 * mib; size <= 30*mib; size += size / 16 * 4 {
			c.malloc(size)
			c.free(0)
		}
	},
	"small and then large": func(c *step) {
		for range 100 {
			c.malloc(400 * kib)
		}
		c.freeAll()
		c.malloc(40 * mib)
	},
	"small ones that pin holes": func(c *step) {
		for i := range 12 {
			c.malloc((20 + 2*i) * mib)
			c.malloc(8 * kib)
			c.free(i)
		}
	},
	"random": func(c *step) {
		for random := rand.New(rand.NewPCG(1, 2)); c.count < 150; {
			if len(c.live) > random.IntN(8) {
				c.free(random.IntN(len(c.live)))
			} else {
				c.malloc(8 + 4*random.IntN(1<<(12+random.IntN(12))))
			}
		}
	},
	"across streams": func(c *step) {
		origin := c.s
		for i := range 12 {
			c.moveTo(c.r.Stream())
			c.malloc((30 + i) * mib)
			c.freeAll()
			c.moveTo(origin)
		}
	},
}

func TestCapturedStepsReserveLittleMoreThanTheirPeak(t *testing.T) {
	for name, pattern := range allocationPatterns {
		t.Run(name, func(t *testing.T) {
			r := rig.Open(t, hipapi.WithCacheSize(0))
			c := &step{t: t, r: r, s: r.Stream(), sum: r.Filled(make([]byte, 4)), want: []uint32{0}}
			r.Module()
			before := freeMemory(t, r)
			g := value(c.s.Capture(func() error {
				pattern(c)
				c.freeAll()
				return nil
			}))
			exec := value(g.Instantiate())
			if r.Has(kfd.FeatureGEM) {
				atMost(t, "the memory reserved", int64(before-freeMemory(t, r)), int64(c.peak+c.peak/4))
			}
			must(t, g.Destroy(), exec.Launch(c.s))
			rig.Equal(t, "the sum", uint32(r.ReadInt(c.sum)), c.want[0])
			must(t, exec.Destroy(), r.Trim())
			atMost(t, "the memory that is left", int64(before-freeMemory(t, r)), 2*mib)
		})
	}
}

func TestCapturedMemoryOnAnOldDriver(t *testing.T) {
	rig.NeedsNoChecks(t)
	r := rig.OpenSim(t, "gfx90a?kfd=1.11")
	c := &step{t: t, r: r, s: r.Stream(), sum: r.Filled(make([]byte, 4)), want: []uint32{0}}
	r.Module()
	before := freeMemory(t, r)
	g := value(c.s.Capture(func() error {
		for _, size := range []int{32 * mib, 5 * mib, 20 * mib, 4 * kib} {
			c.malloc(size)
			if size > 30*mib {
				c.freeAll()
			}
		}
		c.freeAll()
		return nil
	}))
	rig.Equal(t, "the memory reserved", before-freeMemory(t, r), 32*mib)
	must(t, value(g.Instantiate()).Launch(c.s))
	rig.Equal(t, "the sum", uint32(r.ReadInt(c.sum)), c.want[0])
}

func TestParallelBranchesShareNoMemory(t *testing.T) {
	r := rig.Open(t)
	s, branch, e := r.Stream(), r.Stream(), r.Event()
	value(s.Capture(func() error {
		must(t, e.Record(s), branch.WaitEvent(e))
		first := cycle(t, s, 4*mib)
		if second := cycle(t, branch, 4*mib); first < second.Add(4*mib) && second < first.Add(4*mib) {
			t.Errorf("the branches have %v and %v", first, second)
		}
		return errors.Join(e.Record(branch), s.WaitEvent(e))
	}))
}

// Taking out a node that has nothing to do with them must not let two users of one address overlap.
func TestEditsKeepTheOrderOfSharedMemory(t *testing.T) {
	r := rig.Open(t)
	f, s, out := newFlags(r, 1), r.Stream(), r.Filled(make([]byte, 4))
	var first hipapi.DevicePtr
	g := value(s.Capture(func() error {
		first = value(s.MallocAsync(64))
		must(t, s.Launch(r.Kernel("store"), one, first, int32(1)), s.Launch(r.Kernel("gate"), one, f.at(0)),
			s.MemcpyAsync(out, first, 4, onDevice), s.FreeAsync(first), s.Launch(r.Kernel("empty"), one))
		second := value(s.MallocAsync(64))
		rig.Equal(t, "the second address", second, first)
		return errors.Join(s.Launch(r.Kernel("store"), one, second, int32(2)), s.FreeAsync(second))
	}))
	nodes := value(g.Nodes())
	must(t, nodes[5].Destroy(), nodes[3].SetParams(hipapi.MemcpyNode(out.Add(1), first, 1, onDevice)), value(g.Instantiate()).Launch(s))
	rig.Pause()
	atomic.StoreInt32(&f[0], 1)
	rig.Equal(t, "the first user's value", r.ReadInt(out), 1<<8)
}

func TestAutoFreeTouchesOnlyTheGraphsMemory(t *testing.T) {
	r := rig.Open(t, hipapi.WithCacheSize(0))
	s := r.Stream()
	allocating := func() (*hipapi.Graph, hipapi.DevicePtr) {
		g, nodes := sequence(t, r, hipapi.MemAllocNode(64))
		return g, nodes[0].Ptr()
	}
	isKnown := func(p hipapi.DevicePtr) bool { return value(r.PointerGetAttributes(p)).Type != hipapi.AllocationNone }
	first, p := allocating()
	second, q := allocating()
	third, _ := allocating()
	exec := value(first.InstantiateWithFlags(hipapi.AutoFreeOnLaunch))
	must(t, exec.Launch(s), exec.Launch(s), r.Free(p), exec.Update(second), first.Destroy())
	own := r.Alloc(64)
	rig.Equal(t, "the address of the program's own memory", own, p)
	must(t, exec.Launch(s), exec.Launch(s), s.Synchronize(r.Context()))
	rig.Equal(t, "whether the program still has it", isKnown(own), true)

	must(t, exec.Update(third), second.Destroy())
	rig.Equal(t, "whether the last launch's memory outlasts an update", isKnown(q), true)
	must(t, exec.Launch(s), s.Synchronize(r.Context()))
	for ctx := r.Context(); isKnown(q); rig.Pause() {
		must(t, ctx.Err())
	}
}

func TestGraphMemoryOutlivesALaunch(t *testing.T) {
	r := rig.Open(t, hipapi.WithCacheSize(0))
	s := r.Stream()
	g, nodes := sequence(t, r, hipapi.MemAllocNode(8*mib))
	p := nodes[0].Ptr()
	must(t, errOf(g.Add(hipapi.MemsetNode(p, 1, 4), nodes[0])))
	exec := value(g.Instantiate())
	freeing, _ := sequence(t, r, hipapi.MemFreeNode(p))
	freer := value(freeing.Instantiate())

	fails(t, r.Free(p), hipapi.ErrInvalidValue, "no launch")
	fails(t, freer.Launch(s), hipapi.ErrInvalidValue, "not allocated")
	fails(t, errOf(g.Add(hipapi.MemFreeNode(r.Alloc(1)))), hipapi.ErrInvalidValue)
	fails(t, errOf(freeing.Add(hipapi.ChildGraphNode(g))), hipapi.ErrNotSupported)
	for _, free := range []func() error{
		func() error { return r.Free(p) },
		func() error { return s.FreeAsync(p) },
		func() error { return freer.Launch(s) },
	} {
		must(t, exec.Launch(s))
		fails(t, exec.Launch(s), hipapi.ErrInvalidValue, "free it first")
		must(t, free())
	}
	r.Sync()
	must(t, exec.Launch(s))
	r.Sync()
	must(t, exec.Destroy(), g.Destroy(), freer.Destroy(), freeing.Destroy())
	rig.Equal(t, "the memory after its graphs are gone", r.ReadInt(p), 0x01010101)
	must(t, r.Free(p))
}
