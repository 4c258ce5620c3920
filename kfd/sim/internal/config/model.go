package config

import "github.com/rocgo/rocgo/kfd/internal/uapi"

// Generation is the major version of a GPU's instruction set.
type Generation int

// The generations that are simulated.
const (
	GFX9 Generation = 9 + iota
	GFX10
	GFX11
	GFX12
)

// Model is everything that differs between the simulated boards. The figures
// are those that Linux shows for a real one, or for gfx906 and gfx1151 follow from
// its source and from what public reports show.
type Model struct {
	Target     string
	Generation Generation
	Version    uint32 // gfx_target_version
	DeviceID   uint32
	Family     uint32 // AMDGPU_FAMILY_*
	Revision   uint32 // external_rev
	AddrConfig uint32 // the GB_ADDR_CONFIG register

	CUs, XCCs         uint32
	ShaderEngines     uint32 // over all XCCs
	ArraysPerEngine   uint32
	CUsPerArray       uint32 // disabled ones included
	SIMDsPerCU        uint32
	WavesPerSIMD      uint32
	WaveLanes         uint32
	VGPRBytesPerCU    uint32
	ExtraLDSBytes     uint32 // beyond 64 KiB
	ClockMHz          uint32
	CacheKiB          [3]uint32 // by level; zero where there is none
	Capability        uint32
	DebugProperties   uint32
	Firmware          uint32
	SDMAFirmware      uint32
	MaxQueues         int // for one process
	HardwareQueues    uint32
	SDMAEngines       uint32
	XGMIEngines       uint32
	QueuesPerEngine   uint32
	CopyCountBits     uint // of an SDMA linear copy
	VRAM              uint64
	MemoryBusBits     uint32
	MemoryClockMHz    uint32
	NeedsEOP          bool   // an AQL queue must have an end-of-pipe buffer
	SDMA0Inbound      bool   // the first SDMA engine must not write to the host, or reach a peer
	ScratchGranule    uint32 // the unit of COMPUTE_TMPRING_SIZE.WAVESIZE
	WaveSizeBits      uint   // and its width
	ScratchSwizzle    uint32 // the bit in the second word of the scratch descriptor
	ScratchFormat     uint32 // the descriptor's last word
	HostAlwaysDirect  bool   // host memory bypasses L2 whatever its flags say
	PollsEndEarly     bool   // an SDMA poll may end before its memory has changed
	DropsFloatAtomics bool   // they do nothing on host memory that bypasses L2
	ReclaimsScratch   bool   // the firmware lets a runtime take scratch back from a queue that goes on
	Integrated        bool   // it is an APU unless an option says otherwise
	NoEngines         bool   // a captured GPU of a generation that is not simulated
}

// ScratchSlotsPerCU is max_slots_scratch_cu, which is alike on all models.
const ScratchSlotsPerCU = 32

// HasSRAMECC reports whether the registers and caches have error correction.
func (m *Model) HasSRAMECC() bool { return m.Capability&uapi.HSA_CAP_SRAM_EDCSUPPORTED != 0 }

// LDSBytes returns the LDS of a compute unit, all of which one group may have.
func (m *Model) LDSBytes() uint32 { return 64<<10 + m.ExtraLDSBytes }

// models are an MI50, an MI210, an MI300X, an MI350X, a Radeon RX 6900 XT, a 7900 XTX, an 8060S and a 9070 XT.
var models = []*Model{{
	Target: "gfx906", Generation: GFX9, Version: 90006, DeviceID: 0x66a1, Family: 141, Revision: 0x29, AddrConfig: 0x2a114042,
	CUs: 60, XCCs: 1, ShaderEngines: 4, ArraysPerEngine: 1, CUsPerArray: 16, SIMDsPerCU: 4, WavesPerSIMD: 10, WaveLanes: 64,
	VGPRBytesPerCU: 0x40000, ClockMHz: 1725, CacheKiB: [3]uint32{16, 4096, 0},
	Capability: 0x2c73a280, DebugProperties: 470, Firmware: 472, SDMAFirmware: 145,
	MaxQueues: 127, HardwareQueues: 24, SDMAEngines: 2, QueuesPerEngine: 8, CopyCountBits: 22,
	VRAM: 17163091968, MemoryBusBits: 4096, MemoryClockMHz: 1000, NeedsEOP: true, PollsEndEarly: true,
	ScratchGranule: 1024, WaveSizeBits: 13, ScratchSwizzle: 1 << 31, ScratchFormat: 0x00ea4fac,
}, {
	Target: "gfx90a", Generation: GFX9, Version: 90010, DeviceID: 0x740f, Family: 141, Revision: 0x3d, AddrConfig: 0x2a114042,
	CUs: 104, XCCs: 1, ShaderEngines: 8, ArraysPerEngine: 1, CUsPerArray: 14, SIMDsPerCU: 4, WavesPerSIMD: 8, WaveLanes: 64,
	VGPRBytesPerCU: 0x80000, ClockMHz: 1700, CacheKiB: [3]uint32{16, 8192, 0},
	Capability: 746037888, DebugProperties: 470, Firmware: 92, SDMAFirmware: 9,
	MaxQueues: 127, HardwareQueues: 24, SDMAEngines: 2, XGMIEngines: 3, QueuesPerEngine: 8, CopyCountBits: 30,
	VRAM: 68702699520, MemoryBusBits: 4096, MemoryClockMHz: 1600, NeedsEOP: true, SDMA0Inbound: true, DropsFloatAtomics: true,
	ScratchGranule: 1024, WaveSizeBits: 13, ScratchSwizzle: 1 << 31, ScratchFormat: 0x00ea4fac,
}, {
	Target: "gfx942", Generation: GFX9, Version: 90402, DeviceID: 0x74a1, Family: 141, Revision: 0x47, AddrConfig: 0x2a114042,
	CUs: 304, XCCs: 8, ShaderEngines: 32, ArraysPerEngine: 1, CUsPerArray: 10, SIMDsPerCU: 4, WavesPerSIMD: 8, WaveLanes: 64,
	VGPRBytesPerCU: 0x80000, ClockMHz: 2100, CacheKiB: [3]uint32{32, 4096, 262144},
	Capability: 2893521536, DebugProperties: 1511, Firmware: 192, SDMAFirmware: 25,
	MaxQueues: 255, HardwareQueues: 24, SDMAEngines: 2, XGMIEngines: 14, QueuesPerEngine: 8, CopyCountBits: 22,
	VRAM: 206141652992, MemoryBusBits: 8192, MemoryClockMHz: 1300, HostAlwaysDirect: true, ReclaimsScratch: true,
	ScratchGranule: 1024, WaveSizeBits: 13, ScratchSwizzle: 1 << 31, ScratchFormat: 0x00ea4fac,
}, {
	Target: "gfx950", Generation: GFX9, Version: 90500, DeviceID: 0x75a0, Family: 141, Revision: 0x47, AddrConfig: 0x2a114042,
	CUs: 256, XCCs: 8, ShaderEngines: 32, ArraysPerEngine: 1, CUsPerArray: 9, SIMDsPerCU: 4, WavesPerSIMD: 8, WaveLanes: 64,
	VGPRBytesPerCU: 0x80000, ExtraLDSBytes: 96 << 10, ClockMHz: 2200, CacheKiB: [3]uint32{32, 4096, 262144},
	Capability: 2889327232, DebugProperties: 1494, Firmware: 36, SDMAFirmware: 12,
	MaxQueues: 255, HardwareQueues: 24, SDMAEngines: 2, XGMIEngines: 14, QueuesPerEngine: 8, CopyCountBits: 22,
	VRAM: 309220868096, MemoryBusBits: 8192, MemoryClockMHz: 1900, NeedsEOP: true, HostAlwaysDirect: true, ReclaimsScratch: true,
	ScratchGranule: 1024, WaveSizeBits: 13, ScratchSwizzle: 1 << 31, ScratchFormat: 0x00ea4fac,
}, {
	Target: "gfx1030", Generation: GFX10, Version: 100300, DeviceID: 0x73bf, Family: 143, Revision: 0x29, AddrConfig: 0x444,
	CUs: 80, XCCs: 1, ShaderEngines: 4, ArraysPerEngine: 2, CUsPerArray: 10, SIMDsPerCU: 2, WavesPerSIMD: 16, WaveLanes: 32,
	VGPRBytesPerCU: 0x40000, ClockMHz: 2660, CacheKiB: [3]uint32{16, 4096, 131072},
	Capability: 671326848, DebugProperties: 1495, Firmware: 122, SDMAFirmware: 76,
	MaxQueues: 127, HardwareQueues: 8, SDMAEngines: 2, QueuesPerEngine: 8, CopyCountBits: 30,
	VRAM: 17163091968, MemoryBusBits: 256, MemoryClockMHz: 1000, NeedsEOP: true,
	ScratchGranule: 1024, WaveSizeBits: 13, ScratchSwizzle: 1 << 31, ScratchFormat: 0x21814fac,
}, {
	Target: "gfx1100", Generation: GFX11, Version: 110000, DeviceID: 0x744c, Family: 145, Revision: 0x01, AddrConfig: 0x545,
	CUs: 96, XCCs: 1, ShaderEngines: 6, ArraysPerEngine: 2, CUsPerArray: 8, SIMDsPerCU: 2, WavesPerSIMD: 16, WaveLanes: 32,
	VGPRBytesPerCU: 0x60000, ClockMHz: 2482, CacheKiB: [3]uint32{32, 6144, 98304},
	Capability: 671588992, DebugProperties: 1495, Firmware: 2140, SDMAFirmware: 20,
	MaxQueues: 127, HardwareQueues: 8, SDMAEngines: 2, QueuesPerEngine: 6, CopyCountBits: 30,
	VRAM: 25753026560, MemoryBusBits: 384, MemoryClockMHz: 1249, NeedsEOP: true,
	ScratchGranule: 256, WaveSizeBits: 15, ScratchSwizzle: 1 << 30, ScratchFormat: 0x20814fac,
}, {
	Target: "gfx1151", Generation: GFX11, Version: 110501, DeviceID: 0x1586, Family: 150, Revision: 0xc1, AddrConfig: 0x343,
	CUs: 40, XCCs: 1, ShaderEngines: 2, ArraysPerEngine: 2, CUsPerArray: 10, SIMDsPerCU: 2, WavesPerSIMD: 16, WaveLanes: 32,
	VGPRBytesPerCU: 0x60000, ClockMHz: 2900, CacheKiB: [3]uint32{32, 2048, 32768},
	Capability: 671326848, DebugProperties: 1495, Firmware: 35, SDMAFirmware: 18,
	MaxQueues: 127, HardwareQueues: 8, SDMAEngines: 1, QueuesPerEngine: 6, CopyCountBits: 30,
	VRAM: 64 << 30, MemoryBusBits: 256, MemoryClockMHz: 1000, NeedsEOP: true, Integrated: true,
	ScratchGranule: 256, WaveSizeBits: 15, ScratchSwizzle: 1 << 30, ScratchFormat: 0x20814fac,
}, {
	Target: "gfx1201", Generation: GFX12, Version: 120001, DeviceID: 0x7550, Family: 152, Revision: 0x51, AddrConfig: 0x545,
	CUs: 64, XCCs: 1, ShaderEngines: 4, ArraysPerEngine: 2, CUsPerArray: 8, SIMDsPerCU: 2, WavesPerSIMD: 16, WaveLanes: 32,
	VGPRBytesPerCU: 0x60000, ClockMHz: 2400, CacheKiB: [3]uint32{32, 8192, 65536},
	Capability: 1745068672, DebugProperties: 1495, Firmware: 3250, SDMAFirmware: 36502,
	MaxQueues: 127, HardwareQueues: 4, SDMAEngines: 2, QueuesPerEngine: 6, CopyCountBits: 30,
	VRAM: 17095983104, MemoryBusBits: 256, MemoryClockMHz: 1258, NeedsEOP: true,
	ScratchGranule: 256, WaveSizeBits: 18, ScratchSwizzle: 1 << 30, ScratchFormat: 0x20814fac,
}}

// SaveArea holds the sizes of one XCC's context save area.
type SaveArea struct {
	ControlStack uint32
	Context      uint32 // cwsr_size: the control stack and the waves' state
	Debug        uint32
}

// SaveArea follows the kernel's kfd_queue_ctx_save_restore_size.
func (m *Model) SaveArea() SaveArea {
	const page, header, sgprLDSAndRegisters = 4096, 40, 0x4000 + 0x10000 + 0x1000
	cus := m.CUs / m.XCCs
	waves, bytesPerWave := 32*cus, uint32(12)
	if m.Generation == GFX9 {
		waves, bytesPerWave = min(40*cus, 512*m.ShaderEngines), 8
	}
	stack := AlignUp(header+waves*bytesPerWave+8, page)
	if m.Generation == GFX10 {
		stack = min(stack, 0x7000)
	}
	return SaveArea{
		ControlStack: stack,
		Context:      stack + AlignUp(cus*(m.VGPRBytesPerCU+m.ExtraLDSBytes+sgprLDSAndRegisters), page),
		Debug:        AlignUp(32*waves, 64),
	}
}

// AlignUp rounds n up to a multiple of unit.
func AlignUp[T ~uint32 | ~uint64](n, unit T) T { return (n + unit - 1) / unit * unit }
