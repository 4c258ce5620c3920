package hip

import (
	"cmp"
	"math"
	"structs"
	"sync"

	"github.com/rocgo/rocgo/hipapi"
)

type pool struct {
	*hipapi.Pool
	handle handle
	device *device
	// changing makes the change of one setting atomic.
	changing sync.Mutex
	// threshold is the release threshold as it was set, with all 64 bits.
	threshold uint64
	// name is zero unless the pool can be shared. An imported one has that of another process's.
	name     poolName
	imported bool
}

var (
	pools       = table[pool]{ifNull: errInvalidValue, ifUnknown: errInvalidValue}
	poolHandles reverseTable[hipapi.Pool]
)

func (d *device) adoptPool(p *pool) handle {
	p.handle, p.device = newHandle(), d
	pools.put(p.handle, p)
	poolHandles.set(p.Pool, p.handle)
	return p.handle
}

// location is hipMemLocation.
type location struct {
	_     structs.HostLayout
	kind  uint32
	index ordinal
}

const (
	locationDevice   = 1
	allocationPinned = 1
)

func (l location) device() (*device, error) {
	if l.kind != locationDevice {
		return nil, errInvalidValue
	}
	return l.index.device()
}

// accessDescriptor is hipMemAccessDesc.
type accessDescriptor struct {
	_        structs.HostLayout
	location location
	flags    uint32
}

// poolProperties is hipMemPoolProps.
type poolProperties struct {
	_                 structs.HostLayout
	kind, handleTypes uint32
	location          location
	_                 uintptr // Windows' security attributes
	maxSize           int
	_                 [56]byte
}

func (p *poolProperties) device() (*device, error) {
	d, err := p.location.device()
	switch {
	case err != nil || p.kind != allocationPinned:
		return nil, errInvalidValue
	case p.handleTypes > handleDescriptor:
		return nil, errInvalidValue
	}
	return d, nil
}

func (t *thread) hipMemPoolCreate(out *handle, properties *poolProperties) error {
	d, err := properties.device()
	if err := cmp.Or(err, t.refuseInCaptureFrom7()); err != nil {
		return err
	}
	create, name := d.NewPool, poolName{}
	if properties.handleTypes == handleDescriptor {
		create, name = d.NewShareablePool, newPoolName()
	}
	p, err := create(hipapi.PoolLimits{MaxSize: max(properties.maxSize, 0)}) // an absurd size is no limit
	if err == nil {
		*out = d.adoptPool(&pool{Pool: p, name: name})
	}
	return err
}

func (t *thread) hipMemPoolDestroy(h handle) error {
	return pools.with(h, func(p *pool) error {
		if err := t.refuseInCaptureFrom7(); err != nil {
			return err
		}
		if err := p.Destroy(); err != nil {
			return err
		}
		pools.drop(h)
		poolHandles.drop(p.Pool)
		standard, err := pools.get(p.device.defaultPool)
		p.device.currentPool.CompareAndSwap(p, standard)
		return err
	})
}

func (*thread) hipDeviceGetDefaultMemPool(out *handle, index ordinal) error {
	d, err := index.device()
	if err == nil {
		*out = d.defaultPool
	}
	return err
}

func (*thread) hipDeviceGetMemPool(out *handle, index ordinal) error {
	d, err := index.device()
	if err != nil {
		return errInvalidValue
	}
	*out = d.currentPool.Load().handle
	return nil
}

func (t *thread) hipDeviceSetMemPool(index ordinal, h handle) error {
	return pools.with(h, func(p *pool) error {
		d, err := index.device()
		if err != nil {
			return errInvalidValue
		}
		if p.device != d {
			return errInvalidDevice
		}
		if err := cmp.Or(require(!p.imported), t.refuseInCaptureFrom7()); err != nil {
			return err
		}
		d.currentPool.Store(p)
		return nil
	})
}

func (s *stream) mallocFrom(p *pool, out *address, size int) (err error) {
	*out = 0
	switch {
	case size < 0:
		return hipapi.ErrOutOfMemory
	case p.imported:
		return errInvalidValue
	}
	*out, err = fromDevice(s.MallocFromPoolAsync(size, p.Pool))
	return err
}

func (t *thread) hipMallocAsync(out *address, size int, h handle) error {
	return t.onValid(h, func(s *stream) error { return s.mallocFrom(s.device.currentPool.Load(), out, size) })
}

func (t *thread) hipMallocFromPoolAsync(out *address, size int, from, h handle) error {
	return pools.with(from, func(p *pool) error {
		return t.onValid(h, func(s *stream) error { return s.mallocFrom(p, out, size) })
	})
}

func (t *thread) hipFreeAsync(p address, h handle) error {
	if p == 0 {
		return t.byVersion(errInvalidValue, nil)
	}
	return t.on(h, func(s *stream) error { return t.freed(p, s.FreeAsync(p.onDevice())) })
}

func (*thread) hipMemPoolTrimTo(h handle, keep uint64) error {
	return pools.with(h, func(p *pool) error { return p.TrimTo(int(min(keep, math.MaxInt))) })
}

// The values of hipMemPoolAttr. Those of reuse are an int, and the rest have 64 bits.
const (
	poolReleaseThreshold = 4 + iota
	poolReserved
	poolReservedHigh
	poolUsed
	poolUsedHigh
)

var poolReuse = map[uint32]hipapi.PoolReuse{
	1: hipapi.ReuseFollowEventDependencies, 2: hipapi.ReuseOpportunistic, 3: hipapi.ReuseInternalDependencies,
}

// withSettings calls use with a pool's settings, which nobody else changes meanwhile.
func withSettings(h handle, value address, use func(*pool, hipapi.PoolSettings) error) error {
	return pools.with(h, func(p *pool) error {
		if value == 0 {
			return errInvalidValue
		}
		p.changing.Lock()
		defer p.changing.Unlock()
		settings, err := p.Settings()
		if err != nil {
			return err
		}
		return use(p, settings)
	})
}

func (*thread) hipMemPoolGetAttribute(h handle, attribute uint32, value address) error {
	return withSettings(h, value, func(p *pool, settings hipapi.PoolSettings) error {
		if reuse, ok := poolReuse[attribute]; ok {
			*at[int32](value) = bit(settings.Reuse&reuse != 0)
			return nil
		}
		if attribute < poolReleaseThreshold || attribute > poolUsedHigh {
			return errInvalidValue
		}
		usage, err := p.Usage()
		*at[int](value) = [...]int{
			poolReleaseThreshold: int(p.threshold),
			poolReserved:         usage.Reserved, poolReservedHigh: usage.ReservedHigh,
			poolUsed: usage.Used, poolUsedHigh: usage.UsedHigh,
		}[attribute]
		return err
	})
}

func (*thread) hipMemPoolSetAttribute(h handle, attribute uint32, value address) error {
	return withSettings(h, value, func(p *pool, settings hipapi.PoolSettings) error {
		switch reuse, isReuse := poolReuse[attribute]; {
		case isReuse && *at[int32](value) != 0:
			settings.Reuse |= reuse
		case isReuse:
			settings.Reuse &^= reuse
		case attribute == poolReleaseThreshold:
			p.threshold = *at[uint64](value)
			settings.ReleaseThreshold = int(min(p.threshold, math.MaxInt))
		case (attribute == poolReservedHigh || attribute == poolUsedHigh) && *at[uint64](value) == 0:
			return p.ResetHighMarks()
		default:
			return errInvalidValue
		}
		return p.SetSettings(settings)
	})
}

// eachAccess calls grant for each of a list of descriptors.
func eachAccess(descriptors list[accessDescriptor], count int, grant func(*device, hipapi.MemAccess) error) error {
	all, err := descriptors.of(count)
	if err != nil {
		return err
	}
	for _, descriptor := range all {
		d, err := descriptor.location.device()
		if err != nil {
			return err
		}
		if descriptor.flags > uint32(hipapi.MemAccessReadWrite) {
			return errInvalidValue
		}
		if err := grant(d, hipapi.MemAccess(descriptor.flags)); err != nil {
			return err
		}
	}
	return nil
}

func (*thread) hipMemPoolSetAccess(h handle, descriptors list[accessDescriptor], count int) error {
	return pools.with(h, func(p *pool) error {
		return eachAccess(descriptors, count, func(d *device, access hipapi.MemAccess) error {
			return p.SetAccess(d.Device, access != hipapi.MemAccessNone)
		})
	})
}

func (*thread) hipMemPoolGetAccess(flags *uint32, h handle, l *location) error {
	return pools.with(h, func(p *pool) error {
		d, err := l.device()
		if err != nil {
			return errInvalidValue
		}
		allowed, err := p.Access(d.Device)
		*flags = uint32(bit(allowed)) * uint32(hipapi.MemAccessReadWrite)
		return err
	})
}
