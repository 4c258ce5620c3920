package kernel

import (
	"fmt"
	"io/fs"
	"runtime"
	"testing/fstest"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim/internal/config"
)

// A property is one line of a sysfs properties file.
type property struct {
	name  string
	value uint64
}

func prop[T int | uint32 | uint64](name string, value T) property {
	return property{name, uint64(value)}
}

type tree struct{ fstest.MapFS }

func (t tree) text(path, text string) {
	t.MapFS[path] = &fstest.MapFile{Data: []byte(text), Mode: 0o444}
}

func (t tree) properties(path string, list ...property) {
	var text []byte
	for _, p := range list {
		text = fmt.Appendf(text, "%s %d\n", p.name, p.value)
	}
	t.text(path, string(text))
}

// node adds a node's directory and returns its path.
func (t tree) node(number int, id uint32, name string) string {
	dir := fmt.Sprint("nodes/", number)
	t.text(dir+"/gpu_id", fmt.Sprintln(id))
	t.text(dir+"/name", name+"\n")
	for _, sub := range []string{"mem_banks", "caches", "io_links", "p2p_links"} {
		t.MapFS[dir+"/"+sub] = &fstest.MapFile{Mode: fs.ModeDir | 0o555}
	}
	return dir
}

type link struct {
	kind, weight, flags uint32
	to                  int
}

func (t tree) links(dir string, from int, links []link) {
	for i, l := range links {
		bandwidth, engines := 32000, 3
		if l.kind == uapi.HSA_IOLINK_TYPE_XGMI {
			bandwidth, engines = 50000, 28
		}
		t.properties(fmt.Sprintf("%s/%d/properties", dir, i),
			prop("type", l.kind), prop("version_major", 0), prop("version_minor", 0), prop("node_from", from), prop("node_to", l.to),
			prop("weight", l.weight), prop("min_latency", 0), prop("max_latency", 0), prop("min_bandwidth", 0),
			prop("max_bandwidth", bandwidth), prop("recommended_transfer_size", 0),
			prop("recommended_sdma_engine_id_mask", engines), prop("flags", l.flags))
	}
}

func (t tree) bank(dir string, heap uint32, size uint64, width, clock uint32) {
	t.properties(dir+"/mem_banks/0/properties",
		prop("heap_type", heap), prop("size_in_bytes", size), prop("flags", 0), prop("width", width), prop("mem_clk_max", clock))
}

// buildTopology writes what kfd_topology.c shows: node 0 is the CPU, and the GPUs follow.
func (p *Process) buildTopology() fs.FS {
	t := tree{fstest.MapFS{}}
	t.text("generation_id", fmt.Sprintln(1+len(p.devices)))
	t.properties("system_properties", prop("platform_oem", 0), prop("platform_id", 0), prop("platform_rev", 1))

	hostFlags := uint32(uapi.HSA_IOLINK_FLAGS_ENABLED)
	if !p.config.Atomics {
		hostFlags |= uapi.HSA_IOLINK_FLAGS_NO_ATOMICS_32_BIT | uapi.HSA_IOLINK_FLAGS_NO_ATOMICS_64_BIT
	}
	var fromCPU []link
	for _, d := range p.devices {
		p.describeGPU(t, d, hostFlags)
		// The CPU has a link only to a GPU whose memory it can reach.
		if !p.config.SmallBAR {
			fromCPU = append(fromCPU, link{uapi.HSA_IOLINK_TYPE_PCIEXPRESS, 20, hostFlags | uapi.HSA_IOLINK_FLAGS_NON_COHERENT, d.Index + 1})
		}
	}
	dir := t.node(0, 0, "")
	t.bank(dir, uapi.HSA_MEM_HEAP_TYPE_SYSTEM, 2*p.config.GTT, 64, 3200)
	t.links(dir+"/io_links", 0, fromCPU)
	cpu := node{cores: runtime.NumCPU(), ioLinks: len(fromCPU), model: new(config.Model)}
	t.properties(dir+"/properties", append(p.nodeProperties(cpu), prop("max_engine_clk_ccompute", 2400))...)
	return t.MapFS
}

// node holds the properties that the model does not.
type node struct {
	model                             *config.Model
	cores, caches, ioLinks, peerLinks int
	firstSIMD, vendor, location       uint32
	renderMinor                       int
	hive                              uint64
	ldsKiB, gws, scratchSlots         uint32
	sdma, xgmi, sdmaQueues            uint32
	saveArea                          config.SaveArea
}

func (p *Process) describeGPU(t tree, d *device, hostFlags uint32) {
	m, number := d.board.Model, d.Index+1
	n := node{
		model: m, firstSIMD: 1<<31 + 0x1000 + uint32(d.Index)*m.CUs*2, vendor: 0x1002, location: uint32(3+d.Index) << 8,
		renderMinor: d.board.RenderMinor, ldsKiB: m.LDSBytes() >> 10, gws: 64, scratchSlots: config.ScratchSlotsPerCU, saveArea: m.SaveArea(),
	}
	n.sdma, n.xgmi, n.sdmaQueues = d.sdmaEngines()
	dir := t.node(number, d.id, "ip discovery")

	heap := uint32(uapi.HSA_MEM_HEAP_TYPE_FB_PUBLIC)
	if p.config.SmallBAR {
		heap = uapi.HSA_MEM_HEAP_TYPE_FB_PRIVATE
	}
	t.bank(dir, heap, p.config.VRAM, m.MemoryBusBits, m.MemoryClockMHz)

	// One cache of each level stands for the hundreds that a real node lists.
	for level, kib := range m.CacheKiB {
		if kib > 0 {
			path := fmt.Sprintf("%s/caches/%d/properties", dir, n.caches)
			t.properties(path, prop("processor_id_low", n.firstSIMD), prop("level", level+1), prop("size", kib),
				prop("cache_line_size", 128), prop("cache_lines_per_tag", 0), prop("association", 0), prop("latency", 0),
				prop("type", uapi.HSA_CACHE_TYPE_DATA|uapi.HSA_CACHE_TYPE_HSACU), prop("sibling_map", 1))
			n.caches++
		}
	}

	direct, indirect := []link{{uapi.HSA_IOLINK_TYPE_PCIEXPRESS, 20, hostFlags, 0}}, []link(nil)
	for _, peer := range p.devices {
		switch {
		case peer == d:
		case p.config.Peer == config.PeerXGMI:
			n.hive = 0xae0d_5e7c_0000_0001
			direct = append(direct, link{uapi.HSA_IOLINK_TYPE_XGMI, 15, uapi.HSA_IOLINK_FLAGS_ENABLED, peer.Index + 1})
		case p.config.Peer == config.PeerPCIe:
			indirect = append(indirect, link{uapi.HSA_IOLINK_TYPE_PCIEXPRESS, 40, hostFlags | uapi.HSA_IOLINK_FLAGS_NON_COHERENT, peer.Index + 1})
		}
	}
	n.ioLinks, n.peerLinks = len(direct), len(indirect)
	t.links(dir+"/io_links", number, direct)
	t.links(dir+"/p2p_links", number, indirect)

	capability := m.Capability
	if !p.config.SVM {
		capability &^= uapi.HSA_CAP_SVMAPI_SUPPORTED
	}
	if !p.reportsExceptions(d) {
		capability &^= uapi.HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED
	}
	list := append(p.nodeProperties(n),
		prop("max_engine_clk_fcompute", m.ClockMHz), prop("local_mem_size", 0), prop("fw_version", m.Firmware),
		prop("capability", capability), prop("sdma_fw_version", m.SDMAFirmware),
		prop("unique_id", 0xd3c0_5151_0000_0000|uint64(d.id)))
	if p.config.Minor >= minorDebugger {
		list = append(list, prop("debug_prop", m.DebugProperties))
	}
	if p.config.Minor >= minorEventAge || m.XCCs > 1 {
		list = append(list, prop("num_xcc", m.XCCs))
	}
	t.properties(dir+"/properties", append(list, prop("max_engine_clk_ccompute", 2400))...)
}

// nodeProperties returns the lines that every kind of node has, in node_show's order.
func (p *Process) nodeProperties(n node) []property {
	m := n.model
	list := []property{
		prop("cpu_cores_count", n.cores), prop("simd_count", m.CUs*m.SIMDsPerCU), prop("mem_banks_count", 1),
		prop("caches_count", n.caches), prop("io_links_count", n.ioLinks), prop("p2p_links_count", n.peerLinks),
		prop("cpu_core_id_base", 0), prop("simd_id_base", n.firstSIMD), prop("max_waves_per_simd", m.WavesPerSIMD),
		prop("lds_size_in_kb", n.ldsKiB), prop("gds_size_in_kb", 0), prop("num_gws", n.gws), prop("wave_front_size", m.WaveLanes),
		prop("array_count", m.ShaderEngines*m.ArraysPerEngine), prop("simd_arrays_per_engine", m.ArraysPerEngine),
		prop("cu_per_simd_array", m.CUsPerArray), prop("simd_per_cu", m.SIMDsPerCU), prop("max_slots_scratch_cu", n.scratchSlots),
		prop("gfx_target_version", m.Version), prop("vendor_id", n.vendor), prop("device_id", m.DeviceID),
		prop("location_id", n.location), prop("domain", 0), prop("drm_render_minor", n.renderMinor), prop("hive_id", n.hive),
		prop("num_sdma_engines", n.sdma), prop("num_sdma_xgmi_engines", n.xgmi),
		prop("num_sdma_queues_per_engine", n.sdmaQueues), prop("num_cp_queues", m.HardwareQueues),
	}
	if p.config.Minor >= minorQueueBuffers {
		list = append(list, prop("cwsr_size", n.saveArea.Context), prop("ctl_stack_size", n.saveArea.ControlStack))
	}
	return list
}
