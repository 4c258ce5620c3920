package hipapi

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/kfd"
)

// peerings says which devices have enabled access to which.
type peerings struct {
	everEnabled atomic.Bool // until then an allocation takes no lock here

	mu      sync.RWMutex
	readers map[*Device]map[*Device]struct{} // by the memory's owner
}

func (d *Device) checkPeer(peer *Device) error {
	if peer == nil || peer.runtime != d.runtime {
		return refuse(ErrInvalidDevice, "the peer is nil or of another runtime")
	}
	return nil
}

// CanAccessPeer reports whether the machine has a link by which this device's
// kernels can use a peer's memory. Copies between devices work in any case, through
// the host where there is none.
func (d *Device) CanAccessPeer(peer *Device) (can bool, err error) {
	err = d.call("CanAccessPeer", func() error {
		err := d.checkPeer(peer)
		can = err == nil && peer != d && d.gpu.CanReach(peer.gpu)
		return err
	})
	return can, err
}

// EnablePeerAccess lets this device's kernels use a peer's plain allocations, old
// and new. Pools have [Pool.SetAccess].
func (d *Device) EnablePeerAccess(peer *Device) error {
	return d.call("EnablePeerAccess", func() error {
		switch err := d.checkPeer(peer); {
		case err != nil:
			return err
		case peer == d:
			return refuse(ErrInvalidDevice, "a device is not its own peer")
		case !d.gpu.CanReach(peer.gpu):
			return refuse(ErrPeerAccessUnsupported, "device %d has no xGMI link to device %d, and no PCIe path to a large BAR", d.index, peer.index)
		}
		if !d.runtime.peers.set(peer, d, true) {
			return refuse(ErrPeerAccessAlreadyEnabled, "device %d has access to device %d already", d.index, peer.index)
		}
		for entry := range d.runtime.allocations.All {
			a := entry.Owner
			if a.device != peer || a.kind != AllocationDevice {
				continue
			}
			if err := a.backing.Share(d.gpu); err != nil {
				d.runtime.peers.set(peer, d, false)
				return err
			}
		}
		return nil
	})
}

// DisablePeerAccess undoes [Device.EnablePeerAccess]. Kernels must then keep off
// the peer's memory, though what is mapped stays so until it is freed.
func (d *Device) DisablePeerAccess(peer *Device) error {
	return d.callDespiteFault("DisablePeerAccess", func() error {
		if err := d.checkPeer(peer); err != nil {
			return err
		}
		if !d.runtime.peers.set(peer, d, false) {
			return refuse(ErrPeerAccessNotEnabled, "device %d has no access to device %d", d.index, peer.index)
		}
		return nil
	})
}

// set reports whether that was a change.
func (p *peerings) set(owner, reader *Device, enabled bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, was := p.readers[owner][reader]; was == enabled {
		return false
	}
	if !enabled {
		delete(p.readers[owner], reader)
		return true
	}
	p.everEnabled.Store(true)
	if p.readers == nil {
		p.readers = make(map[*Device]map[*Device]struct{})
	}
	if p.readers[owner] == nil {
		p.readers[owner] = make(map[*Device]struct{})
	}
	p.readers[owner][reader] = struct{}{}
	return true
}

func (p *peerings) readersOf(owner *Device) []*Device {
	if !p.everEnabled.Load() {
		return nil
	}
	p.mu.RLock()
	defer p.mu.RUnlock()
	if len(p.readers[owner]) == 0 {
		return nil
	}
	return slices.Collect(maps.Keys(p.readers[owner]))
}

func (d *Device) shareWithPeers(a *allocation) error {
	for _, reader := range d.runtime.peers.readersOf(d) {
		if err := a.backing.Share(reader.gpu); err != nil {
			return err
		}
	}
	return nil
}

// A Link is the path from one device to another.
type Link struct {
	// XGMI is AMD's own fabric. Otherwise it is PCIe.
	XGMI bool
	// Hops is 1 for a direct link, and more for one through other GPUs or the CPU.
	Hops int
	// Atomics is whether kernels can make them on the other device's memory.
	Atomics bool
}

// LinkTo describes the path to a peer. Without one it gives [ErrPeerAccessUnsupported].
func (d *Device) LinkTo(peer *Device) (link Link, err error) {
	err = d.callDespiteFault("LinkTo", func() error {
		if err := d.checkPeer(peer); err != nil {
			return err
		}
		for _, l := range d.gpu.Node().Links {
			if l.To == peer.gpu.Node().Index {
				link = Link{l.Type == kfd.LinkXGMI, l.Hops(), !l.NoAtomics32 && !l.NoAtomics64}
				return nil
			}
		}
		return refuse(ErrPeerAccessUnsupported, "device %d has no link to device %d", d.index, peer.index)
	})
	return link, err
}
