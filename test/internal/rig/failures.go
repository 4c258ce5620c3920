package rig

import "github.com/rocgo/rocgo/hipapi"

// BrokenGraph returns an executable that fails, because it fills memory that has been freed.
func (r *Rig) BrokenGraph() *hipapi.GraphExec {
	r.t.Helper()
	p := r.Alloc(4)
	g, err := r.NewGraph()
	Must(r.t, err)
	_, err = g.Add(hipapi.MemsetNode(p, 0, 4))
	Must(r.t, err)
	exec, err := g.Instantiate()
	Must(r.t, err, r.Free(p))
	return exec
}

// FailLater launches a broken graph behind a host function, which waits for release.
func (r *Rig) FailLater(s *hipapi.Stream, broken *hipapi.GraphExec) (release func()) {
	r.t.Helper()
	gate := make(chan struct{})
	Must(r.t, s.LaunchHostFunc(func() { <-gate }), broken.Launch(s))
	return func() { close(gate) }
}
