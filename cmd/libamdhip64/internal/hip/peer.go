package hip

import (
	"github.com/rocgo/rocgo/hipapi"
)

func (*thread) hipDeviceCanAccessPeer(can *int32, index, peerIndex ordinal) error {
	d, err := index.device()
	peer, peerErr := peerIndex.device()
	if err != nil || peerErr != nil {
		return errInvalidDevice
	}
	reaches, err := d.CanAccessPeer(peer.Device)
	*can = bit(reaches)
	return err
}

func (t *thread) hipDeviceEnablePeerAccess(index ordinal, flags uint32) error {
	if flags != 0 {
		return errInvalidValue
	}
	peer, err := index.device()
	if err != nil {
		return err
	}
	return t.device().EnablePeerAccess(peer.Device)
}

func (t *thread) hipDeviceDisablePeerAccess(index ordinal) error {
	peer, err := index.device()
	if err != nil {
		return err
	}
	return t.device().DisablePeerAccess(peer.Device)
}

func linkBetween(from, to ordinal) (hipapi.Link, error) {
	if err := checkDevices(from, to); err != nil {
		return hipapi.Link{}, err
	}
	return devices[from].LinkTo(devices[to].Device)
}

// linkType returns a value of hsa_amd_link_info_type_t.
func linkType(l hipapi.Link) int32 {
	const pcie, xgmi = 2, 4
	if l.XGMI {
		return xgmi
	}
	return pcie
}

func (*thread) hipExtGetLinkTypeAndHopCount(from, to ordinal, kind, hops *int32) error {
	if from == to || min(from, to) < 0 {
		return errInvalidValue
	}
	link, err := linkBetween(from, to)
	if err == nil {
		*kind, *hops = linkType(link), int32(link.Hops)
	}
	return err
}

func (t *thread) hipDeviceGetP2PAttribute(value *int32, attribute uint32, from, to ordinal) error {
	const rank, access, atomics, arrayAccess = 0, 1, 2, 3
	if from == to || checkDevices(from, to) != nil {
		return errInvalidDevice
	}
	link, _ := linkBetween(from, to) // without one, copies cross PCIe and there are no atomics
	switch attribute {
	case rank:
		*value = linkType(link)
	case atomics:
		*value = bit(link.Atomics)
	case access, arrayAccess:
		return t.hipDeviceCanAccessPeer(value, from, to)
	default:
		return errInvalidValue
	}
	return nil
}
