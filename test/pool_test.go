package test

import (
	"errors"
	"math"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

const everyReuse = hipapi.ReuseFollowEventDependencies | hipapi.ReuseOpportunistic | hipapi.ReuseInternalDependencies

var keepAll = hipapi.PoolLimits{ReleaseThreshold: math.MaxInt}

func checkUsage(t *testing.T, pool *hipapi.Pool, reserved, used int) {
	t.Helper()
	u := value(pool.Usage())
	rig.Equal(t, "the reserved and used bytes", [2]int{u.Reserved, u.Used}, [2]int{reserved, used})
}

// cycle allocates and frees in stream order, and returns the address.
func cycle(t *testing.T, s *hipapi.Stream, size int) hipapi.DevicePtr {
	t.Helper()
	p, err := s.MallocAsync(size)
	must(t, err, s.FreeAsync(p))
	return p
}

func TestPoolCounts(t *testing.T) {
	r := rig.Open(t)
	pool, s := r.DefaultPool(), r.Stream()
	rig.Equal(t, "the settings", value(pool.Settings()), hipapi.PoolSettings{Reuse: everyReuse})
	rig.Equal(t, "the pointer of size 0", value(s.MallocAsync(0)), 0)

	p := value(s.MallocAsync(1000))
	must(t, pool.TrimTo(0))
	checkUsage(t, pool, 1000, 1000)
	fails(t, s.MemsetAsync(p, 0, 1001), hipapi.ErrInvalidValue)
	must(t, r.Free(p))
	checkUsage(t, pool, 1000, 0)
	r.Sync()

	gate := r.Busy(s)
	cycle(t, s, mib)
	must(t, pool.TrimTo(0))
	checkUsage(t, pool, mib, 0)
	gate.Open()
	must(t, s.Synchronize(r.Context()))
	rig.Equal(t, "the usage", value(pool.Usage()), hipapi.PoolUsage{ReservedHigh: mib, UsedHigh: mib})
	must(t, pool.ResetHighMarks())
	rig.Equal(t, "the usage after the reset", value(pool.Usage()), hipapi.PoolUsage{})
}

func TestPoolRefusals(t *testing.T) {
	r := rig.Open(t)
	s := r.NullStream()
	fails(t, s.FreeAsync(0x10000), hipapi.ErrInvalidValue)
	fails(t, s.FreeAsync(cycle(t, s, 64)), hipapi.ErrInvalidValue)
	fails(t, r.DefaultPool().Destroy(), hipapi.ErrInvalidValue)
	fails(t, errOf(s.MallocFromPoolAsync(1, nil)), hipapi.ErrInvalidValue)
	fails(t, errOf(s.MallocAsync(1<<44)), hipapi.ErrOutOfMemory)
	fails(t, r.DefaultPool().SetSettings(hipapi.PoolSettings{Reuse: 0x80}), hipapi.ErrInvalidValue)

	pool := value(r.NewPool(keepAll))
	p := value(s.MallocFromPoolAsync(4096, pool))
	must(t, pool.Destroy(), s.MemsetAsync(p, 1, 4096), s.FreeAsync(p))
	fails(t, errOf(s.MallocFromPoolAsync(1, pool)), hipapi.ErrInvalidValue, "closed")
	fails(t, pool.Destroy(), hipapi.ErrInvalidValue)
}

func TestReuseNeedsProof(t *testing.T) {
	for name, c := range map[string]struct {
		reuse  hipapi.PoolReuse
		prove  func(r *rig.Rig, freer, taker *hipapi.Stream, gate *rig.Gate) error
		reused bool
	}{
		"no proof":               {everyReuse, nil, false},
		"event":                  {hipapi.ReuseFollowEventDependencies, waitForEvent, true},
		"event, not allowed":     {hipapi.ReuseOpportunistic, waitForEvent, false},
		"completed":              {hipapi.ReuseOpportunistic, waitForStream, true},
		"completed, not allowed": {hipapi.ReuseFollowEventDependencies, waitForStream, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.Open(t)
			must(t, r.DefaultPool().SetSettings(hipapi.PoolSettings{PoolLimits: keepAll, Reuse: c.reuse}))
			freer, taker := r.Stream(), r.Stream()
			gate := r.Busy(freer)
			p := cycle(t, freer, mib)
			rig.Equal(t, "the stream's own block", [2]hipapi.DevicePtr{cycle(t, freer, mib), cycle(t, freer, mib/2)}, [2]hipapi.DevicePtr{p, p})
			if c.prove != nil {
				must(t, c.prove(r, freer, taker, gate))
			}
			rig.Equal(t, "whether the other stream gets it", value(taker.MallocAsync(mib)) == p, c.reused)
		})
	}
}

func waitForEvent(r *rig.Rig, freer, taker *hipapi.Stream, _ *rig.Gate) error {
	e := r.Event()
	return errors.Join(e.Record(freer), taker.WaitEvent(e))
}

func waitForStream(r *rig.Rig, freer, _ *hipapi.Stream, gate *rig.Gate) error {
	gate.Open()
	return freer.Synchronize(r.Context())
}

// The free is ordered after a blocking stream's work only by the null stream's rule.
func TestFreeAsyncKeepsTheNullStreamsOrder(t *testing.T) {
	r := rig.Open(t)
	p := value(r.NullStream().MallocAsync(mib))
	gate := r.Busy(r.Stream())
	must(t, r.NullStream().FreeAsync(p))
	rig.Equal(t, "whether an unordered stream gets the block", value(r.Stream(hipapi.NonBlocking()).MallocAsync(mib)) == p, false)
	gate.Open()
}

func TestPoolLimits(t *testing.T) {
	limits := hipapi.PoolLimits{MinCapacity: 64 * mib, ReleaseThreshold: math.MaxInt}
	r := rig.Open(t, hipapi.WithDevicePool(limits), hipapi.WithHostPool(limits))
	s := r.Stream()
	for _, pool := range []*hipapi.Pool{r.DefaultPool(), r.HostPool()} {
		var blocks [3]hipapi.DevicePtr
		for i := range blocks {
			blocks[i] = value(s.MallocFromPoolAsync(64*mib, pool))
		}
		must(t, s.FreeAsync(blocks[0]), s.FreeAsync(blocks[1]), s.FreeAsync(blocks[2]))
		r.Sync()
		checkUsage(t, pool, 192*mib, 0)

		must(t, pool.SetSettings(hipapi.PoolSettings{PoolLimits: hipapi.PoolLimits{MinCapacity: 64 * mib, ReleaseThreshold: 150 * mib}}))
		must(t, s.Synchronize(r.Context()))
		checkUsage(t, pool, 128*mib, 0)
		must(t, r.Trim())
		checkUsage(t, pool, 64*mib, 0)
		must(t, pool.TrimTo(0))
		checkUsage(t, pool, 0, 0)
	}
}

func TestHostPoolIsVisibleToTheCPU(t *testing.T) {
	r := rig.Open(t)
	s := r.Stream()
	p := value(s.MallocFromPoolAsync(64, r.HostPool()))
	must(t, s.Launch(r.Kernel("store"), one, p, int32(6)), s.Synchronize(r.Context()))
	rig.Equal(t, "the byte", value(r.HostBytes(p, 64))[0], 6)
	fails(t, errOf(r.HostBytes(r.Alloc(64), 64)), hipapi.ErrInvalidValue, "device memory")
}

func TestIdleBlocksGoBeforeOutOfMemory(t *testing.T) {
	r := rig.OpenSim(t, "?vram=256MiB", hipapi.WithDevicePool(keepAll))
	s, other := r.Stream(), r.Stream()
	gate := r.Busy(s)
	cycle(t, s, 150*mib)
	var p hipapi.DevicePtr
	gate.Waits(t, func() (err error) {
		p, err = r.Malloc(200 * mib)
		return err
	})
	must(t, s.FreeAsync(p))

	// A free behind a host function cannot be waited for, but it can be followed.
	release := make(chan struct{})
	must(t, s.LaunchHostFunc(func() { <-release }))
	held := cycle(t, s, 150*mib)
	fails(t, errOf(r.Malloc(150*mib)), hipapi.ErrOutOfMemory)
	rig.Equal(t, "the block", value(other.MallocAsync(150*mib)), held)
	rig.Equal(t, "whether its new stream is done", value(other.Query()), false)
	close(release)
	r.Sync()
}

func TestPlainAllocationsInPlaceOfAsyncOnes(t *testing.T) {
	r := rig.Open(t, hipapi.WithAsyncAllocations(false))
	s := r.Stream()
	p := value(s.MallocAsync(mib))
	checkUsage(t, r.DefaultPool(), 0, 0)
	r.Busy(s).Waits(t, func() error { return s.FreeAsync(p) })
	rig.Equal(t, "the next allocation", r.Alloc(mib), p)
}

func TestPoolAccessFromAPeer(t *testing.T) {
	owner, peer := rig.OpenTwo(t)
	pool, s := owner.DefaultPool(), peer.Stream()
	old := value(owner.NullStream().MallocAsync(4 * mib))
	rig.Equal(t, "the access at first", value(pool.Access(peer.Device)), false)
	if err := pool.SetAccess(peer.Device, true); errors.Is(err, hipapi.ErrPeerAccessUnsupported) && !rig.Simulated() {
		t.Skip(err)
	} else {
		must(t, err)
	}
	for _, p := range []hipapi.DevicePtr{old, value(s.MallocFromPoolAsync(4*mib, pool))} {
		must(t, s.Launch(peer.Kernel("store"), one, p, int32(4)), s.Synchronize(peer.Context()))
		rig.Equal(t, "the value", owner.ReadInt(p), 4)
	}
	must(t, pool.SetAccess(peer.Device, false))
	rig.Equal(t, "the access at last", value(pool.Access(peer.Device)), false)
}

func TestPoolWithAMaximumSize(t *testing.T) {
	r := rig.Open(t)
	s, pool := r.Stream(), value(r.NewPool(hipapi.PoolLimits{MaxSize: 8 * mib}))
	first := value(s.MallocFromPoolAsync(6*mib, pool))
	fails(t, errOf(s.MallocFromPoolAsync(4*mib, pool)), hipapi.ErrOutOfMemory)
	must(t, s.FreeAsync(first), s.Synchronize(r.Context()), errOf(s.MallocFromPoolAsync(7*mib, pool)))
	rig.Equal(t, "whether it has kept its limit", value(pool.Usage()).ReservedHigh <= 8*mib, true)
}
