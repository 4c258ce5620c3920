package config

import (
	"cmp"
	"fmt"
	"io/fs"
	"regexp"
	"slices"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim/internal/capture"
)

const (
	firstRenderMinor = 128
	maxCapturedNodes = 256
)

// A Board is one GPU of a machine.
type Board struct {
	Model         *Model
	ID            uint32
	RenderMinor   int
	VRAM          uint64
	SmallBAR, APU bool
	// Peers has the IDs of the boards whose VRAM this one reaches.
	Peers []uint32
	// CoherentHost is set if the link to the CPU is xGMI, which has no HDP.
	CoherentHost bool
	NoGWS        bool
}

// Boards returns a machine's GPUs, and its topology if that is a captured one.
func (c Config) Boards() ([]Board, fs.FS, error) {
	if c.Topology != "" {
		boards, tree, err := loadBoards(c.Topology)
		if err != nil {
			return nil, nil, fmt.Errorf("sim: %w: option topology is %q: %w", kfd.ErrBadURI, c.Topology, err)
		}
		for i := range boards {
			boards[i].Model = c.asCounted(boards[i].Model)
		}
		return boards, tree, nil
	}
	var ids, peers []uint32
	for i := range c.GPUs {
		// Like the kernel's, the ids are 16-bit values in no useful order.
		ids = append(ids, uint32(0xb3a5+i*0x6c1d)&0xffff)
	}
	if c.Peer != PeerNone {
		peers = ids
	}
	var boards []Board
	for i, id := range ids {
		boards = append(boards, Board{Model: c.asCounted(c.Model), ID: id, RenderMinor: firstRenderMinor + i, VRAM: c.VRAM, SmallBAR: c.SmallBAR, APU: c.APU, Peers: peers})
	}
	return boards, nil, nil
}

// asCounted returns a model with the registers that the kernel takes it to have.
func (c Config) asCounted(m *Model) *Model {
	if !c.OldSaveArea || m.Version != 110501 {
		return m
	}
	undercounted := *m
	undercounted.VGPRBytesPerCU = 0x40000
	return &undercounted
}

func loadBoards(path string) ([]Board, fs.FS, error) {
	tree, err := capture.Load(path)
	if err != nil {
		return nil, nil, err
	}
	if nodes, _ := fs.ReadDir(tree, "nodes"); len(nodes) > maxCapturedNodes {
		return nil, nil, fmt.Errorf("it has more than the limit of %d nodes", maxCapturedNodes)
	}
	topology, err := kfd.ReadTopology(tree)
	if err != nil {
		return nil, nil, err
	}
	var boards []Board
	var nodes []*kfd.Node
	for i := range topology.Nodes {
		if n := &topology.Nodes[i]; n.IsGPU() {
			complete(tree, topology, n)
			nodes = append(nodes, n)
		}
	}
	for _, n := range nodes {
		vram, visible := n.VRAM()
		b := Board{Model: modelOf(n), ID: uint32(n.GPUID), RenderMinor: int(n.RenderMinor), VRAM: vram, SmallBAR: !visible, APU: isAPU(n)}
		b.NoGWS = n.GWS == 0
		for _, link := range n.Links {
			if peer := topology.Node(link.To); peer != nil && peer.IsGPU() {
				b.Peers = append(b.Peers, uint32(peer.GPUID))
			} else if link.Type == kfd.LinkXGMI {
				b.CoherentHost = true
			}
		}
		boards = append(boards, b)
	}
	if topology.Node(0) == nil {
		tree.Set("nodes/0/properties", "cpu_cores_count 1\nsimd_count 0\n")
		tree.Set("nodes/0/gpu_id", "0\n")
	}
	return boards, tree, nil
}

var renderMinorLine = regexp.MustCompile(`(?m)^drm_render_minor .*\n?`)

// complete supplies what a pruned capture lacks, and what a copied node shares with
// another, to both the node and its files.
func complete(tree *capture.Tree, topology *kfd.Topology, n *kfd.Node) {
	dir := fmt.Sprint("nodes/", n.Index)
	unused := func(first uint32, field func(*kfd.Node) uint32) uint32 {
		for slices.ContainsFunc(topology.Nodes, func(other kfd.Node) bool { return field(&other) == first }) {
			first++
		}
		return first
	}
	earlier := topology.Nodes[:slices.IndexFunc(topology.Nodes, func(other kfd.Node) bool { return other.Index == n.Index })]
	if n.GPUID == 0 || slices.ContainsFunc(earlier, func(other kfd.Node) bool { return other.GPUID == n.GPUID }) {
		n.GPUID = kfd.GPUID(unused(0x1000, func(n *kfd.Node) uint32 { return uint32(n.GPUID) }))
		tree.Set(dir+"/gpu_id", fmt.Sprintln(uint32(n.GPUID)))
	}
	if n.RenderMinor == 0 || slices.ContainsFunc(earlier, func(other kfd.Node) bool { return other.RenderMinor == n.RenderMinor }) {
		n.RenderMinor = unused(firstRenderMinor, func(n *kfd.Node) uint32 { return n.RenderMinor })
		rest := renderMinorLine.ReplaceAllString(tree.Text(dir+"/properties"), "")
		tree.Set(dir+"/properties", fmt.Sprintln("drm_render_minor", n.RenderMinor)+rest)
	}
	if len(n.Banks) == 0 {
		n.Banks = []kfd.Bank{{Type: kfd.BankPublicVRAM, Size: modelOf(n).VRAM}}
		tree.Set(dir+"/mem_banks/0/properties", fmt.Sprintf("heap_type %d\nsize_in_bytes %d\n", kfd.BankPublicVRAM, n.Banks[0].Size))
	}
}

// isAPU goes by the processor, since sysfs does not say.
func isAPU(n *kfd.Node) bool {
	const mi300a = 0x74a0
	return n.DeviceID == mi300a ||
		slices.Contains([]uint32{90002, 90012, 100103, 100303, 100305, 100306, 110003, 110500, 110501, 110502, 110503}, n.GFXVersion)
}

// modelOf is the simulated board of a node's generation, with the node's own sizes.
func modelOf(n *kfd.Node) *Model {
	v := n.GFXVersion
	i := slices.IndexFunc(models, func(m *Model) bool { return v/100 == m.Version/100 && (m.Generation != GFX9 || v == m.Version) })
	if i < 0 {
		i = slices.IndexFunc(models, func(m *Model) bool { return m.Generation != GFX9 && v/10000 == m.Version/10000 && v >= m.Version })
	}
	m := *models[max(i, 0)]
	// Sizes that no GPU has would overflow the sums of the save area.
	const mostUnits = 1024
	m.NoEngines = i < 0 || n.ComputeUnits() > mostUnits || n.ComputeUnits() < n.XCCs || n.ShaderEngines() > mostUnits
	m.DeviceID, m.Version = n.DeviceID, v
	m.Capability &^= uapi.HSA_CAP_SRAM_EDCSUPPORTED
	if n.SRAMECC {
		m.Capability |= uapi.HSA_CAP_SRAM_EDCSUPPORTED
	}
	if m.NoEngines {
		return &m
	}
	if !n.QueueExceptions {
		m.Capability &^= uapi.HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED
	}
	// Whatever a topology says, each XCC has a shader engine.
	m.CUs, m.XCCs, m.ShaderEngines = n.ComputeUnits(), n.XCCs, max(n.ShaderEngines()/n.XCCs, 1)*n.XCCs
	m.SDMAEngines, m.XGMIEngines, m.QueuesPerEngine = n.SDMAEngines, n.SDMAXGMIEngines, cmp.Or(n.SDMAQueuesPerEngine, m.QueuesPerEngine)
	// This is kfd_get_vgpr_size_per_cu.
	if m.Generation == GFX11 && !slices.Contains([]uint32{110000, 110001, 110501}, v) {
		m.VGPRBytesPerCU = 0x40000
	}
	return &m
}
