package hip

import (
	"math"

	"github.com/rocgo/rocgo/hipapi"
)

var userObjects = table[hipapi.UserObject]{ifNull: errInvalidValue, ifUnknown: errInvalidValue}

func (*thread) hipUserObjectCreate(out *handle, data, destroy address, references, flags uint32) error {
	const noDestructorSync = 1
	if destroy == 0 || references == 0 || references > math.MaxInt32 || flags != noDestructorSync {
		return errInvalidValue
	}
	h := newHandle()
	o := hipapi.NewUserObject(func() {
		userObjects.drop(h)
		program.CallHostFunction(uintptr(destroy), uintptr(data))
	})
	userObjects.put(h, o)
	*out = h
	if references == 1 {
		return nil
	}
	return o.Retain(int(references - 1))
}

// As in HIP, it is no error that an object is gone or has too few references.
func countReferences(h handle, count uint32, change func(*hipapi.UserObject, int) error) error {
	if o, err := userObjects.get(h); err == nil && count <= math.MaxInt32 {
		_ = change(o, int(count))
	}
	return require(h != 0 && 0 < count && count <= math.MaxInt32)
}

func (*thread) hipUserObjectRetain(h handle, count uint32) error {
	return countReferences(h, count, (*hipapi.UserObject).Retain)
}

func (*thread) hipUserObjectRelease(h handle, count uint32) error {
	return countReferences(h, count, (*hipapi.UserObject).Release)
}

func (*thread) hipGraphRetainUserObject(owner, h handle, count, flags uint32) error {
	const move = 1
	g, err := graphs.get(owner)
	if err != nil || flags > move {
		return errInvalidValue
	}
	return countReferences(h, count, func(o *hipapi.UserObject, count int) error {
		if flags != move {
			if err := o.Retain(count); err != nil {
				return err
			}
		}
		return g.Adopt(o, count)
	})
}

func (*thread) hipGraphReleaseUserObject(owner, h handle, count uint32) error {
	return graphs.with(owner, func(g *hipapi.Graph) error { return countReferences(h, count, g.Release) })
}

// The values of hipGraphMemAttributeType.
const graphUsed, graphUsedHigh, graphReserved, graphReservedHigh = 0, 1, 2, 3

func (*thread) hipDeviceGetGraphMemAttribute(index ordinal, attribute uint32, value optional[int]) error {
	d, err := index.device()
	if err != nil {
		return err
	}
	if value.p == nil || attribute > graphReservedHigh {
		return errInvalidValue
	}
	u, err := d.GraphMemoryUsage()
	value.set([...]int{graphUsed: u.Used, graphUsedHigh: u.UsedHigh, graphReserved: u.Reserved, graphReservedHigh: u.ReservedHigh}[attribute])
	return err
}

func (*thread) hipDeviceSetGraphMemAttribute(index ordinal, attribute uint32, value optional[int]) error {
	d, err := index.device()
	if err != nil {
		return err
	}
	if value.p == nil || *value.p != 0 || attribute != graphUsedHigh && attribute != graphReservedHigh {
		return errInvalidValue
	}
	return d.ResetGraphMemoryHighMarks()
}

// A graph's memory goes to the device's cache with its last user, and this empties that.
func (*thread) hipDeviceGraphMemTrim(index ordinal) error {
	d, err := index.device()
	if err != nil {
		return err
	}
	return d.Trim()
}
