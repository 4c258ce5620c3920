package test

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/kfd/sim"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// These tests are about what a service would meet after hours: growth, and waits for others' work.

func heapBytes() int64 {
	runtime.GC()
	runtime.GC()
	var s runtime.MemStats
	runtime.ReadMemStats(&s)
	return int64(s.HeapAlloc)
}

func atMost(t *testing.T, what string, got, most int64) {
	t.Helper()
	if got > most {
		t.Errorf("%s is %d, and the most is %d", what, got, most)
	}
}

func TestDestroyedStreamsLeaveNothing(t *testing.T) {
	rig.NeedsNoChecks(t)
	skipIfShort(t, "makes many streams")
	r := rig.OpenSim(t, "?lag=0")
	before, ctx, p := heapBytes(), r.Context(), r.Alloc(4)
	for i := range 20_000 {
		s := r.Stream([]hipapi.StreamOption{nil, hipapi.NonBlocking()}[i%2])
		must(t, s.MemsetAsync(p, 0, 4), s.Synchronize(ctx), s.Destroy())
	}
	atMost(t, "the heap's growth", heapBytes()-before, 2*mib)
}

func TestModuleKeepsNoImage(t *testing.T) {
	const zstdMagic = "\x28\xb5\x2f\xfd"
	r := rig.Open(t)
	before := heapBytes()
	image := make([]byte, 64*mib)
	_, frame, _ := bytes.Cut(rig.Kernels, []byte(zstdMagic))
	decoder := value(zstd.NewReader(nil))
	defer decoder.Close()
	copy(image, value(decoder.DecodeAll(append([]byte(zstdMagic), frame...), nil)))
	module := value(r.LoadModule(image))
	atMost(t, "the heap's growth", heapBytes()-before, 8*mib)
	must(t, errOf(module.Kernel("empty")))
}

func TestTimeoutsPinNoMemory(t *testing.T) {
	r := rig.OpenSim(t, "")
	s, p, out := r.Stream(), r.Alloc(8*mib), hipapi.Host(make([]byte, 8*mib))
	gate := r.Busy(s)
	before := r.Machine.Stats().AllocatedBytes
	for range 10 {
		fails(t, s.Memcpy(soon(t), out, p, 8*mib, anyWay), hipapi.ErrNotReady)
	}
	atMost(t, "the driver's growth", int64(r.Machine.Stats().AllocatedBytes-before), 0)
	gate.Open()
}

func TestFreeAsyncNeedsNoSynchronisation(t *testing.T) {
	r := rig.OpenSim(t, "?lag=0", hipapi.WithCacheSize(0), hipapi.WithDevicePool(keepAll))
	s, allocator, empty, ctx := r.Stream(hipapi.NonBlocking()), r.Stream(hipapi.NonBlocking()), r.Kernel("empty"), r.Context()
	must(t, s.Launch(empty, one), s.Synchronize(ctx))
	for name, malloc := range map[string]func(int) (hipapi.DevicePtr, error){"plain": r.Malloc, "pooled": allocator.MallocAsync} {
		before := r.Machine.Stats()
		for i := range uint64(100) {
			must(t, s.Launch(empty, one), s.FreeAsync(value(malloc(4*mib))))
			for r.Machine.Stats().Dispatches <= before.Dispatches+i {
				must(t, ctx.Err())
				runtime.Gosched()
			}
		}
		atMost(t, name+": the driver's growth", int64(r.Machine.Stats().AllocatedBytes-before.AllocatedBytes), 200*mib)
	}
}

func TestSlowStreamsDoNotStopReuse(t *testing.T) {
	r := rig.OpenSim(t, "?lag=0", hipapi.WithDevicePool(keepAll))
	release, ctx := make(chan struct{}), r.Context()
	defer close(release)
	const slowStreams = 100
	for range slowStreams {
		slow := r.Stream(hipapi.NonBlocking())
		must(t, slow.LaunchHostFunc(func() { <-release }))
		cycle(t, slow, 64*kib)
	}
	for range 50 {
		s := r.Stream(hipapi.NonBlocking())
		p := value(s.MallocAsync(64 * kib))
		must(t, s.MemsetAsync(p, 0, 4), s.FreeAsync(p), s.Synchronize(ctx), s.Destroy())
	}
	checkUsage(t, r.DefaultPool(), (slowStreams+1)*64*kib, 0)
}

func TestStreamsPerRequestMakeFewQueues(t *testing.T) {
	r := rig.OpenSim(t, "?lag=0")
	empty, ctx := r.Kernel("empty"), r.Context()
	for i := range 100 {
		streams := []*hipapi.Stream{r.Stream(hipapi.WithPriority(hipapi.Priority(i%3 - 1))), r.Stream()}
		for _, s := range streams {
			must(t, s.Launch(empty, one), s.Synchronize(ctx))
		}
		must(t, streams[0].Destroy(), streams[1].Destroy())
	}
	atMost(t, "the number of queues made", int64(r.Machine.Stats().QueuesCreated), 12)
}

func TestHopelessAllocationWaitsForNothing(t *testing.T) {
	r := rig.OpenSim(t, "?vram=256MiB", hipapi.WithDevicePool(keepAll))
	s := r.Stream()
	r.Alloc(128 * mib)
	gate := r.Busy(s)
	cycle(t, s, 4*mib)
	for _, size := range []int{1 << 50, 512 * mib, 200 * mib} {
		fails(t, errOf(r.Malloc(size)), hipapi.ErrOutOfMemory)
	}
	gate.Open()
}

func TestCopyThatIsShortOfMemoryHeedsItsContext(t *testing.T) {
	r := rig.OpenSim(t, "")
	s, other, p := r.Stream(hipapi.NonBlocking()), r.Stream(hipapi.NonBlocking()), r.Alloc(8*mib)
	gate := r.Busy(s)
	must(t, s.FreeAsync(value(s.MallocFromPoolAsync(8*mib, r.HostPool()))))
	r.Machine.Inject(sim.Faults{FailCall: 1, Only: "ALLOC_MEMORY_OF_GPU", Errno: syscall.ENOMEM, Lasting: true})
	fails(t, other.Memcpy(soon(t), p, hipapi.Host(make([]byte, 8*mib)), 8*mib, anyWay), hipapi.ErrNotReady)
	gate.Open()
}

func TestMallocAsyncLeavesTheWaitToItsStream(t *testing.T) {
	r := rig.OpenSim(t, "?vram=256MiB", hipapi.WithDevicePool(keepAll))
	s, other := r.Stream(), r.Stream()
	gate := r.Busy(s)
	freed := cycle(t, s, 150*mib)
	rig.Equal(t, "the block", value(other.MallocAsync(150*mib)), freed)
	gate.Waits(t, func() error { return other.Synchronize(r.Context()) })
}

func TestFreeWorksWithMemoryFull(t *testing.T) {
	r := rig.OpenSim(t, "?lag=0")
	s, p, empty := r.Stream(), r.Alloc(4), r.Kernel("empty")
	gate := r.Busy(s)
	r.Machine.Inject(sim.Faults{FailCall: 1, Only: "ALLOC_MEMORY_OF_GPU", Errno: syscall.ENOMEM, Lasting: true})
	var err error
	for err == nil { // until the events have every signal that they can get
		err = errors.Join(s.Launch(empty, one), r.Event().Record(s))
	}
	fails(t, err, hipapi.ErrOutOfMemory)
	gate.Waits(t, func() error { return r.Free(p) })
	must(t, s.Destroy())
}

func TestPassingShortageOfCopyQueuesPasses(t *testing.T) {
	skipIfShort(t, "waits for a second")
	r := rig.OpenSim(t, "?lag=0")
	r.Machine.Inject(sim.Faults{FailCall: 1, Only: "CREATE_QUEUE", Errno: syscall.ENOMEM})
	p := r.Filled(make([]byte, mib))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for data := hipapi.Host(make([]byte, mib)); r.Machine.Stats().SDMAPackets == 0; rig.Pause() {
		must(t, r.NullStream().Memcpy(ctx, p, data, mib, anyWay))
	}
}

// Work shows in what it allocates, which unlike time is the same on every machine.
func TestCostDoesNotGrowWithUnrelatedObjects(t *testing.T) {
	skipIfShort(t, "makes many objects")
	allocated := func(run func()) int64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		run()
		runtime.ReadMemStats(&after)
		return int64(after.TotalAlloc - before.TotalAlloc)
	}
	for name, prepare := range map[string]func(r *rig.Rig, n int) func(){
		"a pool among pools": func(r *rig.Rig, n int) func() {
			for range n {
				value(r.NewPool(keepAll))
			}
			return func() { must(t, value(r.NewPool(keepAll)).Destroy(), r.Synchronize(t.Context())) }
		},
		"a synchronisation beside idle blocks": func(r *rig.Rig, n int) func() {
			s, blocks := r.Stream(), make([]hipapi.DevicePtr, n)
			must(t, r.DefaultPool().SetSettings(hipapi.PoolSettings{PoolLimits: hipapi.PoolLimits{ReleaseThreshold: n * 4096}}))
			for i := range blocks {
				blocks[i] = value(s.MallocAsync(4096))
			}
			for _, p := range blocks {
				must(t, s.FreeAsync(p))
			}
			return func() { must(t, s.FreeAsync(value(s.MallocAsync(mib))), s.Synchronize(t.Context())) }
		},
		"a launch on the null stream beside held streams": func(r *rig.Rig, n int) func() {
			release, empty := make(chan struct{}), r.Kernel("empty")
			t.Cleanup(func() { must(t, r.Runtime.Close()) })
			t.Cleanup(func() { close(release) })
			for range n {
				must(t, r.Stream().LaunchHostFunc(func() { <-release }))
			}
			return func() { must(t, r.NullStream().Launch(empty, one)) }
		},
	} {
		var costs []int64
		for _, n := range []int{30, 3000} {
			op := prepare(rig.OpenSim(t, "?lag=0"), n)
			op()
			costs = append(costs, allocated(func() {
				for range 200 {
					op()
				}
			}))
		}
		atMost(t, name+": the bytes allocated", costs[1], 3*costs[0]+mib)
	}
}
