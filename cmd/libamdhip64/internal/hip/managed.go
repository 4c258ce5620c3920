package hip

import (
	"cmp"

	"github.com/rocgo/rocgo/hipapi"
)

func (t *thread) hipMemPrefetchAsync(p address, size int, location int32, h handle) error {
	if p == 0 || size == 0 {
		return errInvalidValue
	}
	return t.on(h, func(s *stream) error {
		return s.MemPrefetchAsync(s.device.pointer(p, size), size, hipapi.Location(location))
	})
}

func (t *thread) hipMemAdvise(p address, size int, advice uint32, location int32) error {
	if err := t.refuseInCaptureFrom7(); err != nil {
		return err
	}
	d := t.device()
	return d.MemAdvise(d.pointer(p, size), size, hipapi.Advice(advice), hipapi.Location(location))
}

// managedPlace takes every NUMA node for the host.
func (l location) managedPlace() (int32, error) {
	const lastHostKind = 4
	if l.kind == locationDevice {
		return int32(l.index), checkDevices(l.index)
	}
	return int32(hipapi.LocationHost), require(locationDevice < l.kind && l.kind <= lastHostKind)
}

//nolint:revive // HIP's spelling
func (t *thread) hipMemAdvise_v2(p address, size int, advice uint32, l location) error {
	place, err := l.managedPlace()
	if err != nil {
		return err
	}
	return t.hipMemAdvise(p, size, advice, place)
}

//nolint:revive // HIP's spelling
func (t *thread) hipMemPrefetchAsync_v2(p address, size int, l location, flags uint32, h handle) error {
	place, err := l.managedPlace()
	if err != nil || flags != 0 {
		return cmp.Or(err, error(errInvalidValue))
	}
	return t.hipMemPrefetchAsync(p, size, place, h)
}

// Every stream can use managed memory at any time, so there is only something to check.
func (t *thread) hipStreamAttachMemAsync(h handle, p address, size int, flags uint32) error {
	return t.on(h, func(s *stream) error {
		known := flags == attachGlobal || flags == attachHost || flags == attachSingle && h != defaultStream
		base, whole, err := s.device.MemGetAddressRange(p.onDevice())
		return require(known && err == nil && s.device.attributes(p).Managed && (size == 0 || size == whole && base == p.onDevice()))
	})
}

func (t *thread) hipMemRangeGetAttribute(data address, dataSize int, attribute uint32, p address, size int) error {
	const readMostly, preferredLocation, accessedBy, lastPrefetchLocation, coherency = 1, 2, 3, 4, 100
	if data == 0 || dataSize == 0 || dataSize%4 != 0 || attribute != accessedBy && dataSize != 4 {
		return errInvalidValue
	}
	values, err := list[int32]{at[int32](data)}.of(dataSize / 4)
	if err != nil {
		return err
	}
	if attribute == coherency {
		grain, err := t.device().MemRangeGetCoherence(p.onDevice(), size)
		values[0] = int32(grain)
		return err
	}
	hints, err := t.device().MemRangeGetAttributes(p.onDevice(), size)
	if err != nil {
		return err
	}
	switch attribute {
	case readMostly:
		values[0] = bit(hints.ReadMostly)
	case preferredLocation:
		values[0] = int32(hints.PreferredLocation)
	case lastPrefetchLocation:
		values[0] = int32(hints.LastPrefetchLocation)
	case accessedBy:
		for i := range values {
			values[i] = int32(hipapi.LocationNone)
			if i < len(hints.AccessedBy) {
				values[i] = int32(hints.AccessedBy[i])
			}
		}
	default:
		return errInvalidValue
	}
	return nil
}

func (t *thread) hipMemRangeGetAttributes(data list[address], dataSizes list[int], attributes list[uint32], count int, p address, size int) error {
	outputs, err1 := data.of(count)
	sizes, err2 := dataSizes.of(count)
	kinds, err3 := attributes.of(count)
	if count == 0 || err1 != nil || err2 != nil || err3 != nil {
		return errInvalidValue
	}
	for i, kind := range kinds {
		if err := t.hipMemRangeGetAttribute(outputs[i], sizes[i], kind, p, size); err != nil {
			return err
		}
	}
	return nil
}
