package hipapi

import (
	"errors"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/hipapi/graph"
)

// A GraphExec is a graph with its packets made, ready to launch.
type GraphExec graph.Exec

func (x *GraphExec) model() *graph.Exec { return (*graph.Exec)(x) }

// InstantiateFlags changes the defaults of an executable. The values are HIP's.
type InstantiateFlags uint32

// The flags of an executable.
const (
	// AutoFreeOnLaunch lets each launch free the memory that an earlier one has left allocated.
	AutoFreeOnLaunch InstantiateFlags = 1
	// UseNodePriority has no effect, as in HIP: see [KernelHints].
	UseNodePriority InstantiateFlags = 8
)

// Instantiate makes an executable of the graph as it is now, which lives until
// [GraphExec.Destroy], even if the graph does not. Executables of one graph share the
// memory of its allocation nodes, and then take turns: to overlap, each needs a graph.
func (g *Graph) Instantiate() (*GraphExec, error) { return g.InstantiateWithFlags(0) }

// InstantiateWithFlags is [Graph.Instantiate] with other defaults.
func (g *Graph) InstantiateWithFlags(flags InstantiateFlags) (x *GraphExec, err error) {
	err = g.call("Graph.Instantiate", func() error {
		if unknown := flags &^ (AutoFreeOnLaunch | UseNodePriority); unknown != 0 {
			return refuse(ErrInvalidValue, "unknown flags %#x", uint32(unknown))
		}
		mode := amd.BufferMode(g.Device().runtime.options.graphMode)
		made, err := g.model().Instantiate(graph.Options{Mode: mode, AutoFree: flags&AutoFreeOnLaunch != 0, Flags: uint32(flags)})
		x = (*GraphExec)(made)
		return err
	})
	return x, err
}

func (x *GraphExec) device() *Device {
	if x == nil {
		return nil
	}
	return ownerOf(x.model().Device())
}

// Flags returns those that the executable was made with.
func (x *GraphExec) Flags() (flags InstantiateFlags, err error) {
	err = x.device().callOnGraph("GraphExec.Flags", func() error {
		options, err := x.model().Options()
		flags = InstantiateFlags(options.Flags)
		return err
	})
	return flags, err
}

// SetNodeEnabled says whether later launches run a kernel, a copy or a fill. A disabled node still
// passes order on, and stays disabled when it gets other parameters.
func (x *GraphExec) SetNodeEnabled(n *Node, enabled bool) error {
	return x.device().callOnGraph("GraphExec.SetNodeEnabled", func() error { return x.model().SetEnabled(n.model(), enabled) })
}

// NodeEnabled returns what [GraphExec.SetNodeEnabled] has set.
func (x *GraphExec) NodeEnabled(n *Node) (enabled bool, err error) {
	err = x.device().callOnGraph("GraphExec.NodeEnabled", func() (err error) {
		enabled, err = x.model().Enabled(n.model())
		return err
	})
	return enabled, err
}

// Destroy gives up the executable. It does not wait: launches still run.
func (x *GraphExec) Destroy() error {
	return x.device().callOnGraph("GraphExec.Destroy", x.model().Destroy)
}

// Launch enqueues the graph on a stream of any device, after the stream's earlier work and the
// executable's previous launch. Each node runs on its own device, and independent nodes overlap.
// After an error some of them may still run.
func (x *GraphExec) Launch(s *Stream) error {
	d := x.device()
	err := d.callOnGraph("GraphExec.Launch", func() error {
		switch err := s.check(); {
		case err != nil:
			return err
		case s.device.runtime != d.runtime:
			return refuse(ErrInvalidDevice, "the graph and the stream are of different runtimes")
		case s.capture.InCapture():
			return x.launchInCapture(s)
		}
		if err := s.checkOrder(); err != nil {
			return err
		}
		return s.launched(x.model().Launch(s.queue))
	})
	if err != nil && s.Device() != nil {
		return s.failed(err)
	}
	return err
}

func (x *GraphExec) launchInCapture(s *Stream) error {
	if err := s.device.gpu.Err(); err != nil {
		return err
	}
	w, err := x.model().Work()
	if err != nil {
		return err
	}
	return s.captureWork(w)
}

// SetNodeParams changes one node of the instantiated graph, or of a child graph in it, for later
// launches. It takes no device memory, and time only for that node. The node must stay on its
// device, and a child graph must keep its shape: see [GraphExec.Update].
func (x *GraphExec) SetNodeParams(n *Node, params NodeParams) error {
	return x.device().callOnGraph("GraphExec.SetNodeParams", func() error {
		d, err := x.model().DeviceOf(n.model())
		if err != nil {
			return err
		}
		w, err := n.replacement(params, ownerOf(d))
		if err != nil {
			return err
		}
		return updateResult(x.model().SetWork(n.model(), w))
	})
}

// Update takes the parameters of all nodes from a graph with the same kinds of node, for the same
// devices and added in the same order, and with the same dependencies. Otherwise it changes
// nothing, and fails with [ErrGraphExecUpdateFailure] and an [*UpdateError].
//
// Given the graph that it last took parameters from, it takes time only for the nodes that have changed.
func (x *GraphExec) Update(g *Graph) error {
	d := x.device()
	return d.callOnGraph("GraphExec.Update", func() error {
		if g.Device() == nil || g.Device().runtime != d.runtime {
			return refuse(ErrInvalidValue, "the graph is nil or of another runtime")
		}
		return updateResult(x.model().Update(g.model()))
	})
}

// An UpdateReason is why an executable could not be updated.
type UpdateReason uint8

// The reasons.
const (
	// UpdateTopologyChanged is another number of nodes, or other dependencies.
	UpdateTopologyChanged = UpdateReason(graph.OtherTopology)
	UpdateKindChanged     = UpdateReason(graph.OtherKind)
	UpdateDeviceChanged   = UpdateReason(graph.OtherDevice)
)

// An UpdateError tells what does not fit an executable.
type UpdateError struct {
	// Node is the first of the given graph that does not, and may be in a child graph. It is nil
	// if the graph itself has another number of nodes.
	Node   *Node
	Reason UpdateReason

	text string
}

func (e *UpdateError) Error() string { return e.text }

func updateResult(err error) error {
	if e, ok := errors.AsType[*graph.UpdateError](err); ok {
		return &Error{Code: ErrGraphExecUpdateFailure, Err: &UpdateError{(*Node)(e.Node), UpdateReason(e.Mismatch), e.Error()}}
	}
	return err
}
