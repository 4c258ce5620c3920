package hipapi

import "github.com/rocgo/rocgo/hipapi/graph"

// A UserObject is a resource of the program's, such as memory that nodes use, with a count of
// references. Graphs that have some give them to their copies and executables, and an executable
// keeps them until its launches are complete.
type UserObject graph.UserObject

// NewUserObject returns an object with one reference, the caller's. When the last one goes, any
// goroutine may call destroy, which must not wait for a GPU.
func NewUserObject(destroy func()) *UserObject {
	if destroy == nil {
		destroy = func() {}
	}
	return (*UserObject)(graph.NewUserObject(1, destroy))
}

func (o *UserObject) check(count int) error {
	if o == nil || (*graph.UserObject)(o).Destroyed() || count < 1 {
		return refuse(ErrInvalidValue, "the user object is nil or destroyed, or the count %d is not positive", count)
	}
	return nil
}

func (o *UserObject) add(op string, count, sign int) error {
	err := o.check(count)
	if err == nil {
		err = (*graph.UserObject)(o).Add(sign * count)
	}
	if err != nil {
		return (*Runtime)(nil).wrap(op, err)
	}
	return nil
}

// Retain adds references of the caller's.
func (o *UserObject) Retain(count int) error { return o.add("UserObject.Retain", count, 1) }

// Release gives up references of the caller's.
func (o *UserObject) Release(count int) error { return o.add("UserObject.Release", count, -1) }

// Adopt moves references from the caller to the graph.
func (g *Graph) Adopt(o *UserObject, count int) error {
	return g.call("Graph.Adopt", func() error {
		if err := o.check(count); err != nil {
			return err
		}
		return g.model().Adopt((*graph.UserObject)(o), count)
	})
}

// Release gives up references of the graph's, as far as it has them.
func (g *Graph) Release(o *UserObject, count int) error {
	return g.call("Graph.Release", func() error {
		if err := o.check(count); err != nil {
			return err
		}
		return g.model().Release((*graph.UserObject)(o), count)
	})
}
