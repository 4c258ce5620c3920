package roc

import (
	"github.com/rocgo/rocgo/hsa"
	"github.com/rocgo/rocgo/kfd"
)

// A Description is what is known of a device beyond its [Device.Node].
type Description struct {
	NUMANode int
	kfd.DeviceInfo
	// Target is what code must suit, and Version its generation.
	Target  string
	Version hsa.Version
	L2Size  uint64
	// MaxGroupSize is the most work-items in a workgroup, and Registers those of a compute unit.
	MaxGroupSize, Registers uint32

	Cooperative, Hostcalls, Images, VirtualMemory, ReachesAllHostMemory bool
}

// Node returns the device's entry in the driver's topology.
func (d *Device) Node() *kfd.Node { return d.agent.Node() }

// Describe does not start the device.
func (d *Device) Describe() (Description, error) {
	a := d.agent
	target, err := a.Target()
	if err != nil {
		return Description{}, err
	}
	about := Description{
		Target: target.String(), Version: a.Version(), MaxGroupSize: a.MaxGroupSize(), Registers: a.Registers(), NUMANode: a.NUMANode(),
		Cooperative: a.HasCooperativeLaunch(), Hostcalls: a.HasHostcalls(), Images: a.HasImages(), VirtualMemory: a.DriverVersion().Has(kfd.FeatureGEM),
	}
	if about.DeviceInfo, err = a.Describe(); err != nil {
		return Description{}, err
	}
	if about.L2Size, err = a.L2Size(); err != nil {
		return Description{}, err
	}
	about.ReachesAllHostMemory, err = a.ReachesAllHostMemory()
	return about, err
}

// MaxStackSize returns the most private memory of a work-item.
func (d *Device) MaxStackSize() uint32 { return d.agent.MaxStackSize() }

// CanReach reports whether the device has a link by which it can map a peer's VRAM.
func (d *Device) CanReach(peer *Device) bool { return d.agent.CanReach(peer.agent) }
