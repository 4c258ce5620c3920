package kfd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

// Topology is the machine as the driver describes it in sysfs. It is a snapshot
// that belongs to the caller.
type Topology struct {
	Nodes []Node // in the order of their indices
}

// Node returns the node with an index, or nil.
func (t *Topology) Node(index int) *Node {
	i, ok := slices.BinarySearchFunc(t.Nodes, index, func(n Node, index int) int { return cmp.Compare(n.Index, index) })
	if !ok {
		return nil
	}
	return &t.Nodes[i]
}

// ReadTopology parses a tree like /sys/class/kfd/kfd/topology. A node that
// cannot be read is listed with its Err, and does not hide the others. Files are
// limited to 64 KiB and directories to 16384 entries.
func ReadTopology(fsys fs.FS) (*Topology, error) {
	// The generation changes when a GPU comes, goes or is repartitioned.
	const attempts = 8
	for range attempts {
		before, err := readOptional(fsys, "generation_id")
		if err != nil {
			return nil, topologyError(err)
		}
		t, readErr := readNodes(fsys)
		after, err := readOptional(fsys, "generation_id")
		if err != nil {
			return nil, topologyError(err)
		}
		if before == after {
			return t, topologyError(readErr)
		}
	}
	return nil, topologyError(fmt.Errorf("it changed during each of %d readings", attempts))
}

func topologyError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("kfd: read the topology: %w", err)
}

func readNodes(fsys fs.FS) (*Topology, error) {
	indices, err := readIndices(fsys, "nodes")
	if err != nil {
		return nil, err
	}
	t := &Topology{Nodes: make([]Node, len(indices))}
	for i, index := range indices {
		if t.Nodes[i], err = readNode(fsys, index); err != nil {
			if errors.Is(err, fs.ErrPermission) {
				err = fmt.Errorf("%w (a device cgroup, such as a container's, denies this GPU)", err)
			}
			t.Nodes[i] = Node{Index: index, Err: topologyError(err)}
		}
	}
	for i := range t.Nodes {
		n := &t.Nodes[i]
		n.Links = slices.DeleteFunc(n.Links, func(l Link) bool {
			to := t.Node(l.To)
			return to != nil && to.Err != nil
		})
	}
	return t, nil
}

func nodeDir(index int) string { return "nodes/" + strconv.Itoa(index) }

func readNode(fsys fs.FS, index int) (Node, error) {
	dir := nodeDir(index)
	n := Node{Index: index}
	p, err := readProperties(fsys, dir)
	if err != nil {
		return n, err
	}
	n.setProperties(p)
	if p.err != nil {
		return n, p.err
	}
	if n.Name, err = readOptional(fsys, dir+"/name"); err != nil {
		return n, err
	}
	if n.GPUID, err = readGPUID(fsys, dir+"/gpu_id"); err != nil {
		return n, err
	}
	if n.Banks, err = readList(fsys, dir+"/mem_banks", newBank); err != nil {
		return n, err
	}
	if n.Links, err = readList(fsys, dir+"/io_links", newLink); err != nil {
		return n, err
	}
	indirect, err := readList(fsys, dir+"/p2p_links", newLink)
	for _, l := range indirect {
		l.Indirect = true
		n.Links = append(n.Links, l)
	}
	return n, err
}

func readGPUID(fsys fs.FS, name string) (GPUID, error) {
	text, err := readOptional(fsys, name)
	if err != nil || text == "" {
		return 0, err
	}
	id, err := parseNumber(text, math.MaxUint32)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	return GPUID(id), nil
}

func (n *Node) setProperties(p *properties) {
	const kib = 1024
	n.CPUCores = p.uint32("cpu_cores_count")
	n.GFXVersion = p.uint32("gfx_target_version")
	n.XCCs = max(p.uint32("num_xcc"), 1)
	n.SIMDCount = p.uint32("simd_count")
	n.SIMDPerCU = p.uint32("simd_per_cu")
	n.Arrays = p.uint32("array_count")
	n.ArraysPerEngine = p.uint32("simd_arrays_per_engine")
	n.MaxWavesPerSIMD = p.uint32("max_waves_per_simd")
	n.WaveSize = p.uint32("wave_front_size")
	n.LDSBytes = uint32(p.number("lds_size_in_kb", math.MaxUint32/kib)) * kib
	n.ScratchSlotsPerCU = p.uint32("max_slots_scratch_cu")
	n.GWS = p.uint32("num_gws")
	n.MaxClockMHz = p.uint32("max_engine_clk_ccompute")
	if n.IsGPU() {
		n.MaxClockMHz = p.uint32("max_engine_clk_fcompute")
	}
	capability := p.uint32("capability")
	n.MemoryECC = capability&uapi.HSA_CAP_MEM_EDCSUPPORTED != 0
	n.SRAMECC = capability&uapi.HSA_CAP_SRAM_EDCSUPPORTED != 0
	n.SVM = capability&uapi.HSA_CAP_SVMAPI_SUPPORTED != 0
	n.CoherentHostAccess = capability&uapi.HSA_CAP_FLAGS_COHERENTHOSTACCESS != 0
	n.QueueExceptions = capability&uapi.HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED != 0
	n.Revision = capability & uapi.HSA_CAP_ASIC_REVISION_MASK >> uapi.HSA_CAP_ASIC_REVISION_SHIFT
	n.ComputeQueues = p.uint32("num_cp_queues")
	n.SDMAEngines = p.uint32("num_sdma_engines")
	n.SDMAXGMIEngines = p.uint32("num_sdma_xgmi_engines")
	n.SDMAQueuesPerEngine = p.uint32("num_sdma_queues_per_engine")
	n.FirmwareVersion = p.uint32("fw_version")
	n.SDMAFirmwareVersion = p.uint32("sdma_fw_version")
	n.VendorID = p.uint32("vendor_id")
	n.DeviceID = p.uint32("device_id")
	n.RenderMinor = p.uint32("drm_render_minor")
	n.HiveID = p.uint64("hive_id")
	n.UniqueID = p.uint64("unique_id")
	n.pciDomain = p.uint32("domain")
	n.pciLocation = p.uint32("location_id")
	n.saveAreaSize = p.uint32("cwsr_size")
	n.ctlStackSize = p.uint32("ctl_stack_size")
}

func newBank(p *properties) Bank {
	return Bank{
		Type:        BankType(p.uint32("heap_type")),
		Size:        p.uint64("size_in_bytes"),
		BusWidth:    p.uint32("width"),
		MaxClockMHz: p.uint32("mem_clk_max"),
	}
}

func newLink(p *properties) Link {
	flags := p.uint32("flags")
	if flags&uapi.HSA_IOLINK_FLAGS_ENABLED == 0 {
		flags = 0 // the others count only beside this one
	}
	return Link{
		Type:    LinkType(p.uint32("type")),
		From:    int(p.number("node_from", math.MaxInt32)),
		To:      int(p.number("node_to", math.MaxInt32)),
		Weight:  p.uint32("weight"),
		MaxMBps: p.uint32("max_bandwidth"),

		NonCoherent: flags&uapi.HSA_IOLINK_FLAGS_NON_COHERENT != 0,
		NoAtomics32: flags&uapi.HSA_IOLINK_FLAGS_NO_ATOMICS_32_BIT != 0,
		NoAtomics64: flags&uapi.HSA_IOLINK_FLAGS_NO_ATOMICS_64_BIT != 0,
		NoPeerDMA:   flags&uapi.HSA_IOLINK_FLAGS_NO_PEER_TO_PEER_DMA != 0,
	}
}

// readL2Size starts at the end, since the kernel lists caches by level.
func readL2Size(fsys fs.FS, n *Node) (uint64, error) {
	dir := nodeDir(n.Index) + "/caches"
	indices, err := readIndices(fsys, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	for _, index := range slices.Backward(indices) {
		p, err := readProperties(fsys, path.Join(dir, strconv.Itoa(index)))
		if err != nil {
			return 0, err
		}
		if p.uint32("level") == 2 {
			return uint64(p.uint32("size")) << 10, p.err
		}
	}
	return 0, err
}

// readList parses the numbered directories in dir, if that exists.
func readList[T any](fsys fs.FS, dir string, parse func(*properties) T) ([]T, error) {
	indices, err := readIndices(fsys, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var list []T
	for _, index := range indices {
		p, err := readProperties(fsys, path.Join(dir, strconv.Itoa(index)))
		if errors.Is(err, fs.ErrPermission) {
			continue // a link to a GPU that the device cgroup denies (iolink_show)
		} else if err != nil {
			return nil, err
		}
		list = append(list, parse(p))
		if p.err != nil {
			return nil, p.err
		}
	}
	return list, nil
}

// readOptional returns the one line of a file, or "" if there is no such file.
func readOptional(fsys fs.FS, name string) (string, error) {
	text, err := readFile(fsys, name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(text), err
}
