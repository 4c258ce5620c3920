package kfd

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expectError demands an error that mentions all the words.
func expectError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("the error %q does not mention %q", err, word)
		}
	}
}

func file(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }

func workstation(t testing.TB) fstest.MapFS {
	archive, err := txtar.ParseFile("testdata/workstation.txtar")
	must(t, err)
	fsys := fstest.MapFS{}
	for _, f := range archive.Files {
		fsys[f.Name] = &fstest.MapFile{Data: f.Data}
	}
	return fsys
}

// hookFS calls a function before each Open, which fails if that does.
type hookFS struct {
	fsys fs.FS
	hook func(name string) error
}

func (h hookFS) Open(name string) (fs.File, error) {
	if err := h.hook(name); err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return h.fsys.Open(name)
}

func TestReadTopology(t *testing.T) {
	got, err := ReadTopology(hookFS{workstation(t), func(name string) error {
		if strings.Contains(name, "caches") {
			t.Errorf("read %s", name)
		}
		return nil
	}})
	must(t, err)
	want := []Node{{
		CPUCores: 16, XCCs: 1, MaxClockMHz: 3500,
		Banks: []Bank{{Type: BankSystem, Size: 64 << 30}},
		Links: []Link{{Type: LinkPCIe, To: 10, Weight: 20, NonCoherent: true}},
	}, {
		Index: 2, GPUID: 51234, Name: "ip discovery",
		GFXVersion: 90402, XCCs: 2, SIMDCount: 304, SIMDPerCU: 4, Arrays: 8, ArraysPerEngine: 1, MaxWavesPerSIMD: 8,
		WaveSize: 64, LDSBytes: 65536, ScratchSlotsPerCU: 32, GWS: 63, MaxClockMHz: 2100, SRAMECC: true, SVM: true, QueueExceptions: true,
		ComputeQueues: 24, SDMAEngines: 2, SDMAXGMIEngines: 6, SDMAQueuesPerEngine: 7, FirmwareVersion: 177, SDMAFirmwareVersion: 19,
		VendorID: 0x1002, DeviceID: 0x74a1, RenderMinor: 130, HiveID: 1<<64 - 1, UniqueID: 1<<63 + 1,
		Banks: []Bank{{Type: BankPublicVRAM, Size: 48 << 30, BusWidth: 8192, MaxClockMHz: 1300}},
		Links: []Link{
			{Type: LinkXGMI, From: 2, Weight: 15, MaxMBps: 64000},
			{Type: LinkPCIe, From: 2, To: 10, Weight: 40, NoPeerDMA: true, Indirect: true},
		},
		pciDomain: 1, pciLocation: 0xc102, saveAreaSize: 23207936, ctlStackSize: 16384,
	}, {
		Index: 10, GPUID: 777, QueueExceptions: true,
		GFXVersion: 90010, XCCs: 1, SIMDCount: 416, SIMDPerCU: 4, Arrays: 8, ArraysPerEngine: 1, RenderMinor: 128,
		Banks: []Bank{{Type: BankPrivateVRAM, Size: 16 << 30}},
		Links: []Link{{Type: LinkPCIe, From: 10, Weight: 20, NoAtomics32: true, NoAtomics64: true}},

		pciLocation: 0x308,
	}}
	if diff := cmp.Diff(want, got.Nodes, cmp.AllowUnexported(Node{})); diff != "" {
		t.Errorf("nodes (-want +got):\n%s", diff)
	}
	if got.Node(10) != &got.Nodes[2] || got.Node(1) != nil {
		t.Error("Node does not go by the index")
	}
}

func TestNodeMethods(t *testing.T) {
	type summary struct {
		GPU            bool
		Target, PCI    string
		Units, Engines uint32
		VRAM           uint64
		Visible        bool
	}
	topology, err := ReadTopology(workstation(t))
	must(t, err)
	for i, want := range []summary{
		{PCI: "0000:00:00.0"},
		{true, "gfx942", "0001:c1:00.2", 76, 8, 48 << 30, true},
		{true, "gfx90a", "0000:03:01.0", 104, 8, 16 << 30, false},
	} {
		n := &topology.Nodes[i]
		got := summary{GPU: n.IsGPU(), Target: n.Target(), PCI: n.PCIAddress(), Units: n.ComputeUnits(), Engines: n.ShaderEngines()}
		if got.VRAM, got.Visible = n.VRAM(); got != want {
			t.Errorf("node %d: %+v, want %+v", n.Index, got, want)
		}
	}
}

func TestTopologyWithDeniedGPU(t *testing.T) {
	topology, err := ReadTopology(hookFS{workstation(t), func(name string) error {
		if strings.HasPrefix(name, "nodes/10/") || name == "nodes/0/io_links/0/properties" {
			return syscall.EPERM
		}
		return nil
	}})
	must(t, err)
	denied := topology.Node(10)
	if !errors.Is(denied.Err, fs.ErrPermission) || denied.IsGPU() {
		t.Errorf("the denied node is %+v", denied)
	}
	expectError(t, denied.Err, "nodes/10", "cgroup")
	if cpu, gpu := topology.Node(0), topology.Node(2); cpu.Err != nil || len(cpu.Links) != 0 || len(gpu.Links) != 1 {
		t.Errorf("the other nodes are %+v and %+v", cpu, gpu)
	}
}

func TestTopologyThatChanges(t *testing.T) {
	for changes, succeeds := range map[int]bool{1: true, 1000: false} {
		fsys, generation := workstation(t), 0
		topology, err := ReadTopology(hookFS{fsys, func(name string) error {
			if name == "nodes/10/properties" && generation < changes {
				generation++
				fsys["generation_id"] = file(strconv.Itoa(100 + generation))
				fsys["nodes/2/gpu_id"] = file("4242\n")
			}
			return nil
		}})
		if !succeeds {
			expectError(t, err, "changed")
		} else if err != nil || topology.Node(2).GPUID != 4242 {
			t.Errorf("after one change: %+v, %v", topology, err)
		}
	}
}

func TestTopologyWithBadNode(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"properties", "simd_count many\n", `simd_count: "many" is not a number`},
		{"properties", "simd_count 4294967296\n", "from 0 to 4294967295"},
		{"properties", "lds_size_in_kb 4194304\n", "lds_size_in_kb"},
		{"properties", strings.Repeat("a 1\n", 20000), "limit of 65536 bytes"},
		{"gpu_id", "-1\n", "nodes/2/gpu_id"},
		{"mem_banks/0/properties", "size_in_bytes\n", "mem_banks/0/properties: size_in_bytes"},
		{"p2p_links/0/properties", "node_to \x1b[2J\n", `"\x1b[2J"`},
	} {
		fsys := workstation(t)
		fsys["nodes/2/"+c.name] = file(c.text)
		topology, err := ReadTopology(fsys)
		must(t, err)
		expectError(t, topology.Node(2).Err, c.want)
		if !topology.Node(10).IsGPU() {
			t.Errorf("a bad %s hid another GPU", c.name)
		}
	}
}

func TestTopologyRefusals(t *testing.T) {
	if _, err := ReadTopology(fstest.MapFS{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an empty tree: %v", err)
	}
	crowd := fstest.MapFS{}
	for i := range maxDirEntries + 1 {
		crowd["nodes/"+strconv.Itoa(i)] = file("")
	}
	_, err := ReadTopology(crowd)
	expectError(t, err, "limit of 16384 entries")
}

func FuzzReadTopology(f *testing.F) {
	seed := workstation(f)
	f.Add(seed["nodes/2/properties"].Data, seed["nodes/2/io_links/0/properties"].Data, seed["nodes/2/gpu_id"].Data)
	f.Add([]byte("simd_count 1\nsimd_per_cu 0\nnum_xcc 0\ngfx_target_version 110501"), []byte("node_to 1"), []byte(""))
	f.Fuzz(func(t *testing.T, node, entry, id []byte) {
		fsys := fstest.MapFS{"nodes/1/properties": {Data: node}, "nodes/1/gpu_id": {Data: id}}
		for _, list := range []string{"mem_banks", "io_links", "caches"} {
			fsys["nodes/1/"+list+"/0/properties"] = &fstest.MapFile{Data: entry}
		}
		topology, err := ReadTopology(fsys)
		must(t, err)
		n := topology.Node(1)
		if n.Err != nil && n.IsGPU() || n.Err == nil && n.XCCs == 0 {
			t.Errorf("inconsistent node %+v", n)
		}
		legacy, _ := n.LegacySaveArea()
		if s := n.SaveArea(); s.Size()%pageSize != 0 || legacy.perXCC > s.perXCC {
			t.Errorf("save areas %+v and %+v", s, legacy)
		}
		if size, err := readL2Size(fsys, n); err == nil && size%1024 != 0 {
			t.Errorf("an L2 of %d bytes", size)
		}
	})
}
