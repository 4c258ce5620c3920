package hipapi

import (
	"maps"
	"slices"
	"sync"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi/graph"
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/roc"
)

// MallocManaged allocates zeroed memory that the CPU and every device use at the
// same address. Where the kernel has SVM, its pages move to where they are wanted.
// Elsewhere, as in Debian's kernels, they stay in host memory, and prefetches and
// advice on their place change nothing.
//
// The slice dies at [Device.HostFree], [Device.Free] or [Runtime.Close].
func (d *Device) MallocManaged(size int) (b []byte, err error) {
	err = d.call("MallocManaged", func() error {
		if size == 0 {
			return refuse(ErrInvalidValue, "managed memory cannot have size 0")
		}
		a, err := d.allocate(size, &allocation{kind: AllocationDevice, managed: new(managedState), grain: new(grain)}, func() (*roc.Buffer, error) {
			return d.gpu.NewManagedBuffer(uint64(size))
		})
		if err == nil {
			b = a.Span.Bytes()
		}
		return err
	})
	return b, err
}

// ManagedSlice is [Device.MallocManaged] for n elements of a type without Go pointers.
// The slice dies at d.HostFree(Host(slice)) or [Runtime.Close].
func ManagedSlice[T any](d *Device, n int) ([]T, error) {
	return sliceOf[T](d, "MallocManaged", n, d.MallocManaged)
}

// A Location is the index of a device, or one of the constants, which are HIP's.
type Location int

// The locations that are no device.
const (
	LocationHost Location = -1
	LocationNone Location = -2
)

// Advice is a hint about managed memory. The values are HIP's.
type Advice uint32

// The kinds of advice.
const (
	// AdviseSetReadMostly says that devices mostly read the pages.
	AdviseSetReadMostly Advice = iota + 1
	AdviseUnsetReadMostly
	// AdviseSetPreferredLocation says where the pages should stay.
	AdviseSetPreferredLocation
	AdviseUnsetPreferredLocation
	// AdviseSetAccessedBy lets a device use the pages wherever they are.
	AdviseSetAccessedBy
	AdviseUnsetAccessedBy

	// AdviseSetCoarseGrain lets GPUs cache the pages, of registered memory too, as they do
	// [HostNonCoherent] memory. On gfx90a, floating-point atomic instructions need that.
	// Unless the pages are SVM, the call waits as [Device.Free] does, and nothing else may
	// use their allocation until it returns.
	AdviseSetCoarseGrain   Advice = 100
	AdviseUnsetCoarseGrain Advice = 101
)

var adviceHints = [...]hsa.Hint{
	AdviseSetReadMostly: hsa.HintReadMostly, AdviseUnsetReadMostly: hsa.HintNotReadMostly,
	AdviseSetPreferredLocation: hsa.HintPrefer, AdviseUnsetPreferredLocation: hsa.HintNoPreference,
	AdviseSetAccessedBy: hsa.HintAccessInPlace, AdviseUnsetAccessedBy: hsa.HintAccessByMoving,
}

// RangeAttributes is what holds for every page of a range of managed memory. A
// location on which they differ is [LocationNone].
type RangeAttributes struct {
	ReadMostly           bool
	PreferredLocation    Location
	LastPrefetchLocation Location
	AccessedBy           []Location
}

// managedState remembers the hints for each page, so that they read the same with
// and without SVM.
type managedState struct {
	mu         sync.Mutex
	pages      []managedPage // nil until the first hint
	accessedBy map[Location][]bool
}

// managedPage has locations as their distance from LocationNone.
type managedPage struct {
	readMostly            bool
	preferred, prefetched int16
}

// managedRange is the pages that a call names.
type managedRange struct {
	*managedState
	span               roc.Span
	first, last, total int
}

// managedRangeOf gives no state for memory that is not managed.
func (d *Device) managedRangeOf(p Pointer, size int) (managedRange, error) {
	a, found, err := d.rangeOf(p, size)
	if err != nil || a == nil || a.managed == nil {
		return managedRange{}, err
	}
	first, end := a.pagesOf(DevicePtr(found.span.Addr()), size)
	_, total := a.pagesOf(a.ptr(), int(a.Span.Size()))
	return managedRange{a.managed, found.span, first, end - 1, total}, nil
}

func (rt *Runtime) locate(location Location) (*roc.Device, error) {
	switch {
	case location == LocationHost:
		return nil, nil
	case location < 0 || int(location) >= len(rt.devices):
		return nil, refuse(ErrInvalidDevice, "the location %d is neither the host nor a device from 0 to %d", location, len(rt.devices)-1)
	}
	return rt.devices[location].gpu, nil
}

func (r managedRange) remember(hint hsa.Hint, location Location) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pages == nil {
		r.pages, r.accessedBy = make([]managedPage, r.total), make(map[Location][]bool)
	}
	if hint == hsa.HintAccessInPlace && r.accessedBy[location] == nil {
		r.accessedBy[location] = make([]bool, r.total)
	}
	accessed := r.accessedBy[location]
	for i := r.first; i <= r.last; i++ {
		switch page := &r.pages[i]; hint {
		case hsa.HintPrefetch:
			page.prefetched = int16(location - LocationNone)
		case hsa.HintPrefer:
			page.preferred = int16(location - LocationNone)
		case hsa.HintNoPreference:
			page.preferred = 0
		case hsa.HintReadMostly, hsa.HintNotReadMostly:
			page.readMostly = hint == hsa.HintReadMostly
		default:
			if accessed != nil {
				accessed[i] = hint == hsa.HintAccessInPlace
			}
		}
	}
}

// MemAdvise gives advice for the pages that a range touches. Only advice that
// names a location looks at it. For memory that it does not apply to, it does nothing.
func (d *Device) MemAdvise(p Pointer, size int, advice Advice, location Location) error {
	return d.call("MemAdvise", func() error {
		switch advice {
		case AdviseSetCoarseGrain, AdviseUnsetCoarseGrain:
			return d.setGrain(p, size, advice == AdviseSetCoarseGrain)
		case AdviseSetReadMostly, AdviseUnsetReadMostly, AdviseUnsetPreferredLocation:
			location = LocationHost
		case AdviseSetPreferredLocation, AdviseSetAccessedBy, AdviseUnsetAccessedBy:
		default:
			return refuse(ErrInvalidValue, "unknown advice %d", advice)
		}
		place, err := d.runtime.locate(location)
		if err != nil {
			return err
		}
		r, err := d.managedRangeOf(p, size)
		if r.managedState == nil {
			return err
		}
		if err = r.span.Hint(adviceHints[advice], place); err == nil {
			r.remember(adviceHints[advice], location)
		}
		return err
	})
}

// MemPrefetchAsync moves the pages that a range touches, in the stream's order. For
// memory that is not managed it does nothing.
func (s *Stream) MemPrefetchAsync(p Pointer, size int, location Location) error {
	return s.call("MemPrefetchAsync", func() error {
		place, err := s.device.runtime.locate(location)
		if err != nil {
			return err
		}
		r, err := s.device.managedRangeOf(p, size)
		if r.managedState == nil {
			return err
		}
		c := amd.HostFunc(func() error { return r.span.Hint(hsa.HintPrefetch, place) })
		if err = s.add(graph.Host, &c, nil); err == nil {
			r.remember(hsa.HintPrefetch, location) // as in HIP, the request counts
		}
		return err
	})
}

// MemRangeGetAttributes returns the hints that a range of managed memory has had.
func (d *Device) MemRangeGetAttributes(p Pointer, size int) (attributes RangeAttributes, err error) {
	err = d.call("MemRangeGetAttributes", func() error {
		r, err := d.managedRangeOf(p, size)
		if err == nil && r.managedState == nil {
			err = refuse(ErrInvalidValue, "the memory is not managed")
		}
		if err == nil {
			attributes = r.attributes()
		}
		return err
	})
	return attributes, err
}

func (r managedRange) attributes() RangeAttributes {
	r.mu.Lock()
	defer r.mu.Unlock()
	var common managedPage
	if r.pages != nil {
		common = r.pages[r.first]
		for _, page := range r.pages[r.first : r.last+1] {
			common.readMostly = common.readMostly && page.readMostly
			if page.preferred != common.preferred {
				common.preferred = 0
			}
			if page.prefetched != common.prefetched {
				common.prefetched = 0
			}
		}
	}
	a := RangeAttributes{common.readMostly, LocationNone + Location(common.preferred), LocationNone + Location(common.prefetched), nil}
	for _, location := range slices.Sorted(maps.Keys(r.accessedBy)) {
		if !slices.Contains(r.accessedBy[location][r.first:r.last+1], false) {
			a.AccessedBy = append(a.AccessedBy, location)
		}
	}
	return a
}
