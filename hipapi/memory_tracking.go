package hipapi

import (
	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/roc"
)

// tracker returns nil unless the driver wants to know of the allocation. A variable is part of its module.
func (a *allocation) tracker() kfd.Tracker {
	t := a.device.runtime.tracker
	if t == nil {
		return nil
	}
	if _, isBorrowed := a.backing.(roc.Borrowed); isBorrowed {
		return nil
	}
	return t
}

func (a *allocation) trackNew() {
	t := a.tracker()
	if t == nil {
		return
	}
	about := kfd.TrackedAllocation{Range: a.Span.Range(), Owned: a.graphBlock() == nil && a.checkFreeable() == nil}
	if about.Owned && a.ownBuffer() != nil {
		about.Room, about.Blank = a.backing.Span().Range(), !a.isHost()
	}
	t.Allocate(about)
}

// trackFreed takes the event that the free follows, or the zero one.
func (a *allocation) trackFreed(after amd.Event) {
	if t := a.tracker(); t != nil {
		t.Free(a.Span.Addr(), after.Command())
	}
}
