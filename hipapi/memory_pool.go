package hipapi

import (
	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi/graph"
	"github.com/rocgo/rocgo/hsa"
)

// PoolLimits says how much memory a pool holds on to, in reserved bytes.
type PoolLimits struct {
	// MinCapacity is what [Device.Trim] leaves.
	MinCapacity int
	// ReleaseThreshold is what a synchronisation leaves. [math.MaxInt] keeps all,
	// which suits a loop. With 0, as in HIP, each one hands the idle blocks to the
	// device's cache (see [WithCacheSize]).
	ReleaseThreshold int
	// MaxSize, unless 0, is the most that the pool reserves. Beyond it an allocation is [ErrOutOfMemory].
	MaxSize int
}

func (l PoolLimits) check() error {
	if l.MinCapacity < 0 || l.ReleaseThreshold < 0 || l.MaxSize < 0 {
		return refuse(ErrInvalidValue, "a pool's limits cannot be negative: %+v", l)
	}
	return nil
}

// PoolReuse says when a pool may give one stream a block that another has freed.
// A stream can always have its own back.
type PoolReuse uint8

// The reuse policies. A new pool has all.
const (
	// ReuseFollowEventDependencies allows it once the stream has waited for an
	// event recorded after the free.
	ReuseFollowEventDependencies = PoolReuse(amd.ReuseFollowed)
	// ReuseOpportunistic allows it once the free is seen to be complete.
	ReuseOpportunistic = PoolReuse(amd.ReuseCompleted)
	// ReuseInternalDependencies makes the stream wait for the free, where there is
	// no other memory.
	ReuseInternalDependencies = PoolReuse(amd.ReuseByWaiting)

	reuseAll = ReuseFollowEventDependencies | ReuseOpportunistic | ReuseInternalDependencies
)

// PoolSettings is what can be changed about a pool.
type PoolSettings struct {
	PoolLimits
	Reuse PoolReuse
}

// PoolUsage counts the bytes of a pool's blocks, and the most there have been.
// Reserved bytes are used or idle. A block may be up to twice what was asked for.
type PoolUsage struct {
	Reserved, ReservedHigh int
	Used, UsedHigh         int
}

// A Pool serves [Stream.MallocFromPoolAsync]. Before any allocation on the device
// reports [ErrOutOfMemory], all pools give back their idle blocks.
type Pool struct {
	device   *Device
	pool     *amd.Pool
	inGraphs *graph.Pool
}

func (d *Device) newPool(region hsa.Region, limits PoolLimits, shareable bool) *Pool {
	config := PoolSettings{limits, reuseAll}.config()
	config.Region, config.Shareable = region, shareable
	pool := d.device.NewPool(config)
	return &Pool{d, pool, &graph.Pool{Pool: pool, Device: d.inGraphs, Directory: (*graphDirectory)(d.runtime)}}
}

func (s PoolSettings) config() amd.PoolConfig {
	return amd.PoolConfig{MinCapacity: uint64(s.MinCapacity), ReleaseThreshold: uint64(s.ReleaseThreshold), MaxSize: uint64(s.MaxSize), Reuse: amd.Reuse(s.Reuse)}
}

// NewPool returns an empty pool of device memory.
func (d *Device) NewPool(limits PoolLimits) (*Pool, error) { return d.newDevicePool(limits, false) }

// NewShareablePool is like [Device.NewPool], but the blocks are as those of [MallocShareable].
func (d *Device) NewShareablePool(limits PoolLimits) (*Pool, error) {
	return d.newDevicePool(limits, true)
}

func (d *Device) newDevicePool(limits PoolLimits, shareable bool) (p *Pool, err error) {
	err = d.call("NewPool", func() error {
		err := limits.check()
		if err == nil {
			p = d.newPool(hsa.VRAM, limits, shareable)
		}
		return err
	})
	return p, err
}

// DefaultPool returns the pool of device memory behind [Stream.MallocAsync].
func (d *Device) DefaultPool() *Pool {
	if d == nil {
		return nil
	}
	return d.defaultPool
}

// HostPool returns the device's pool of pinned, coherent host memory. The CPU
// reaches its blocks through [Device.HostBytes].
func (d *Device) HostPool() *Pool {
	if d == nil {
		return nil
	}
	return d.hostPool
}

func (p *Pool) call(op string, body func() error) error {
	if p == nil {
		return (*Device)(nil).call(op, nil)
	}
	return p.device.callDespiteFault(op, func() error {
		if err := p.pool.Err(); err != nil {
			return err
		}
		return body()
	})
}

// Destroy gives up a pool from [Device.NewPool]. Blocks in use stay good until
// they are freed.
func (p *Pool) Destroy() error {
	return p.call("Pool.Destroy", func() error {
		if p == p.device.defaultPool || p == p.device.hostPool {
			return refuse(ErrInvalidValue, "the device's own pools cannot be destroyed")
		}
		return p.pool.Close()
	})
}

// Settings returns the pool's settings.
func (p *Pool) Settings() (s PoolSettings, err error) {
	err = p.call("Pool.Settings", func() error {
		c := p.pool.Config()
		s = PoolSettings{PoolLimits{int(c.MinCapacity), int(c.ReleaseThreshold), int(c.MaxSize)}, PoolReuse(c.Reuse)}
		return nil
	})
	return s, err
}

// SetSettings replaces the pool's settings.
func (p *Pool) SetSettings(s PoolSettings) error {
	return p.call("Pool.SetSettings", func() error {
		if s.Reuse&^reuseAll != 0 {
			return refuse(ErrInvalidValue, "unknown reuse policies %#x", uint8(s.Reuse&^reuseAll))
		}
		if err := s.check(); err != nil {
			return err
		}
		return p.pool.Configure(s.config())
	})
}

// Usage returns the pool's counts.
func (p *Pool) Usage() (u PoolUsage, err error) {
	err = p.call("Pool.Usage", func() error {
		v := p.pool.Usage()
		u = PoolUsage{int(v.Reserved), int(v.ReservedHigh), int(v.Used), int(v.UsedHigh)}
		return nil
	})
	return u, err
}

// ResetHighMarks lowers both high-water marks to the present counts.
func (p *Pool) ResetHighMarks() error {
	return p.call("Pool.ResetHighMarks", func() error {
		p.pool.ResetHighMarks()
		return nil
	})
}

// TrimTo frees idle blocks for as long as at least keep bytes stay reserved. It
// leaves those whose free the host has not seen complete.
func (p *Pool) TrimTo(keep int) error {
	return p.call("Pool.TrimTo", func() error {
		if err := checkSize(keep); err != nil {
			return err
		}
		return p.pool.TrimTo(uint64(keep))
	})
}

// SetAccess says whether another device's kernels may use the pool's blocks, old
// and new. Where the machine has no path between the two, the error is
// [ErrPeerAccessUnsupported]. Taking access away leaves existing blocks mapped.
func (p *Pool) SetAccess(peer *Device, allow bool) error {
	return p.call("Pool.SetAccess", func() error {
		if err := p.device.checkPeer(peer); err != nil {
			return err
		}
		if peer == p.device && !allow {
			return refuse(ErrInvalidDevice, "a device always has access to its own pools")
		}
		return p.pool.SetAccess(peer.device, allow)
	})
}

// Access reports whether a device's kernels may use the pool's blocks.
func (p *Pool) Access(peer *Device) (allowed bool, err error) {
	err = p.call("Pool.Access", func() error {
		err := p.device.checkPeer(peer)
		allowed = err == nil && p.pool.Access(peer.device)
		return err
	})
	return allowed, err
}
