package rig

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rocgo/rocgo/kfd"
)

// What a test needs is asked of the driver and its topology, and not of the runtime
// under test, so that a broken feature cannot pass for a missing one.

func (r *Rig) process() *kfd.Process {
	r.t.Helper()
	p, err := kfd.Open(r.URI)
	Must(r.t, err)
	return p
}

// Has reports whether the driver's version has a feature.
func (r *Rig) Has(f kfd.Feature) bool { return r.process().Version().Has(f) }

// NeedsOfDriver is [Rig.Needs] for a test that opens a lower floor.
func NeedsOfDriver(t testing.TB, f kfd.Feature) {
	t.Helper()
	r := &Rig{t: t, URI: Driver()}
	if Simulated() {
		r.URI = NewMachine(t, "").URI()
	}
	r.Needs(f)
}

// Needs skips the test on a driver that is too old for a feature.
func (r *Rig) Needs(f kfd.Feature) {
	r.t.Helper()
	if !r.Has(f) {
		r.t.Skipf("KFD %v is too old for this test", r.process().Version())
	}
}

func (r *Rig) node() *kfd.Node {
	r.t.Helper()
	properties, err := r.Properties()
	Must(r.t, err)
	topology, err := r.process().Topology()
	Must(r.t, err)
	return &topology.Nodes[slices.IndexFunc(topology.Nodes, func(n kfd.Node) bool { return n.IsGPU() && n.RenderPath() == properties.RenderNode })]
}

// HasAtomics reports whether the device's kernels can make atomics on host memory.
func (r *Rig) HasAtomics() bool {
	return !slices.ContainsFunc(r.node().Links, func(l kfd.Link) bool { return !l.Indirect && (l.NoAtomics32 || l.NoAtomics64) })
}

// NeedsAtomics skips the test on a host without PCIe atomics.
func (r *Rig) NeedsAtomics() {
	r.t.Helper()
	if !r.HasAtomics() {
		r.t.Skip("the host has no PCIe atomics")
	}
}

// LinkedTo reports whether the topology has a link from the device to another.
func (r *Rig) LinkedTo(other *Rig) bool {
	to := other.node().Index
	return slices.ContainsFunc(r.node().Links, func(l kfd.Link) bool { return l.To == to && !l.NoPeerDMA })
}

// CopiesCanWait reports whether an SDMA queue may be made to wait for a kernel.
func (r *Rig) CopiesCanWait() bool {
	const gfx90a, gfx942 = 90010, 90402
	version := r.node().GFXVersion
	return version >= gfx942 || version == gfx90a && r.Has(kfd.FeatureSDMAEngine)
}

// WarnsOfPeerImports reports whether the device is in an xGMI hive, under a driver of
// Linux's own that cannot map virtual memory across one.
func (r *Rig) WarnsOfPeerImports() bool {
	_, notAMDs := os.Stat("/sys/module/amdgpu/version")
	return r.node().HiveID != 0 && r.process().Version().Minor >= 18 && (notAMDs != nil || r.Machine != nil)
}

// Second returns the same runtime with its second device, or skips.
func (r *Rig) Second() *Rig {
	r.t.Helper()
	if len(r.Runtime.Devices()) < 2 {
		r.t.Skip("this test needs two GPUs")
	}
	return r.On(1)
}

// NeedsNoChecks skips a test that measures what the simulator's checks change: the layout of
// allocations, and the use of Go's heap.
func NeedsNoChecks(t testing.TB) {
	t.Helper()
	if strings.Contains(Driver(), "check=") {
		t.Skip("the simulator's checks change what this test measures")
	}
}
