package graph

import "sync/atomic"

// A UserObject is a resource of the program's, which graphs can keep alive.
type UserObject struct {
	refs    atomic.Int64
	destroy func()
}

// NewUserObject returns an object that calls destroy, with no lock held, when its last reference goes.
func NewUserObject(refs int, destroy func()) *UserObject {
	o := &UserObject{destroy: destroy}
	o.refs.Store(int64(refs))
	return o
}

// Destroyed reports whether the last reference has gone.
func (o *UserObject) Destroyed() bool { return o.refs.Load() == 0 }

// Add changes the number of references, unless that is 0 already or would become negative.
func (o *UserObject) Add(count int) error {
	for {
		refs := o.refs.Load()
		if refs == 0 || refs+int64(count) < 0 {
			return refuse(ErrInvalid, "the user object has only %d references", refs)
		}
		if !o.refs.CompareAndSwap(refs, refs+int64(count)) {
			continue
		}
		if refs+int64(count) == 0 {
			o.destroy()
		}
		return nil
	}
}

type reference struct {
	object *UserObject
	count  int
}

type references []reference

func (rs references) retain() references {
	for _, r := range rs {
		_ = r.object.Add(r.count) // it fails only if the program has released what is not its own
	}
	return rs
}

func (rs references) release() {
	for _, r := range rs {
		_ = r.object.Add(-r.count) // likewise
	}
}

// appendReferences appends the graph's own.
func (g *Graph) appendReferences(rs references) references {
	for object, count := range g.objects {
		rs = append(rs, reference{object, count})
	}
	return rs
}

// appendAllReferences also appends those of its children.
func (g *Graph) appendAllReferences(rs references) references {
	if !g.tree.hasObjects {
		return rs
	}
	for n := range g.nodes.all {
		if n.child != nil {
			rs = n.child.appendAllReferences(rs)
		}
	}
	return g.appendReferences(rs)
}

func (g *Graph) adopt(rs references) {
	for _, r := range rs {
		if g.objects == nil {
			g.objects, g.tree.hasObjects = make(map[*UserObject]int), true
		}
		g.objects[r.object] += r.count
	}
}

// Adopt takes over references from the caller.
func (g *Graph) Adopt(o *UserObject, count int) error {
	return g.locked(func() error {
		g.adopt(references{{o, count}})
		return nil
	})
}

// Release gives up references, as far as the graph has them.
func (g *Graph) Release(o *UserObject, count int) error {
	return g.locked(func() error {
		count = min(count, g.objects[o])
		if count == 0 {
			return nil
		}
		g.objects[o] -= count
		if g.objects[o] == 0 {
			delete(g.objects, o)
		}
		g.tree.dropped = append(g.tree.dropped, reference{o, count})
		return nil
	})
}

// releaseAfterLaunches is for references that the executable has given up. The caller holds no lock.
func (x *Exec) releaseAfterLaunches(rs references) {
	if len(rs) > 0 {
		x.afterLaunches(rs.release)
	}
}

func (x *Exec) afterLaunches(release func()) {
	x.launching.Lock()
	last := x.buffer.Last()
	x.launching.Unlock()
	whenComplete(last, release)
}
