package hsa

// traits holds all that this package does differently from one GPU to another.
// The values are those of ROCr's amd_aql_queue.cpp, amd_blit_sdma.cpp and
// amd_gpu_agent.cpp, and of ROCclr's rocdevice.cpp for the registers.
type traits struct {
	// Compute queues.
	noEOP               bool     // the firmware keeps no end-of-pipe buffer for AQL
	alwaysAcquireSystem bool     // agent scope does not make a dispatch's inputs visible
	invalidateCode      []uint32 // PM4 ACQUIRE_MEM over instruction, scalar and L2 caches
	argsInVRAM          bool     // L2 holds no host memory
	barFlushUnsafe      bool     // ROCclr knows no way to publish stores through the BAR (setKernelArgImpl)
	pairedCUs           bool     // a CU mask selects whole workgroup processors

	// Scratch.
	scratchGranule    uint64 // the unit of a wave's size, in bytes
	scratchPerEngine  bool   // the wave count is per shader engine, not per XCC
	scratchSwizzle    uint32 // in word 1 of the buffer descriptor
	scratchDescriptor uint32 // word 3 of the buffer descriptor

	// SDMA.
	noSDMA            bool
	sdmaFence         uint32 // the header of a fence that bypasses the caches
	sdmaThroughL2     bool   // copies need cache requests around them
	sdmaNoHDPFlush    bool
	sdmaPollsEndEarly bool // so the host must do the waiting (BlitSdma::SubmitCommand)
	sdma0Inbound      bool // a RAS erratum confines engine 0 to Inbound (DmaCopyOnEngine)
	sdmaReversed      bool // engine 1 is the faster inbound, and engine 0 outbound (InitDma)
	sdmaPitchBit      uint // where a sub-window's pitch starts; it ends with the word
	sdmaMinSubmission int  // bytes

	images        *imageUnit // nil without image hardware
	noSliceFilter bool       // as HIP's ihipCreateTextureObject has it

	// Occupancy, per SIMD. VGPRs count for the native wave size.
	wavesPerSIMD, vgprs, vgprGranule uint32
	sgprs                            uint32 // 0 where waves do not share them
}

var (
	gfx9InvalidateCode  = []uint32{0xC0055800, 0x28840000, 0xFFFFFFFF, 0xFF, 0, 0, 0}
	gfx10InvalidateCode = []uint32{0xC0065800, 0, 0xFFFFFFFF, 0xFF, 0, 0, 0, 0x4381}
)

// Each generation is the one before it, and what changed.

func gfx9() traits {
	return traits{
		invalidateCode: gfx9InvalidateCode,
		scratchGranule: 1024, scratchSwizzle: 1 << 31, scratchDescriptor: 0x00EA4FAC,
		sdmaFence: sdmaOpFence, sdmaPitchBit: 13,
		images:       &gfx9Images,
		wavesPerSIMD: 8, vgprs: 256, vgprGranule: 4, sgprs: 800,
	}
}

func gfx906() traits {
	t := gfx9()
	t.sdmaPollsEndEarly, t.barFlushUnsafe = true, true
	return t
}

func gfx908() traits {
	t := gfx906()
	t.barFlushUnsafe = false
	return t
}

func gfx900() traits {
	t := gfx906()
	t.sdmaMinSubmission = 256
	return t
}

func gfx90a() traits {
	t := gfx9()
	t.vgprs, t.vgprGranule = 512, 8
	t.sdma0Inbound, t.noSliceFilter = true, true
	return t
}

func gfx942() traits {
	t := gfx90a()
	t.noEOP, t.images, t.argsInVRAM = true, nil, true
	t.sdma0Inbound, t.sdmaReversed = false, true
	return t
}

func gfx950() traits {
	t := gfx942()
	t.noEOP = false // libhsakmt leaves it out on gfx9.4 alone
	return t
}

func gfx103() traits {
	t := gfx9()
	t.invalidateCode, t.pairedCUs = gfx10InvalidateCode, true
	t.scratchDescriptor = 0x21814FAC
	t.sdmaFence, t.sdmaThroughL2 = sdmaOpFence|sdmaFenceUncached, true
	t.images = &gfx103Images
	t.wavesPerSIMD, t.vgprs, t.vgprGranule, t.sgprs = 16, 1024, 16, 0
	return t
}

func gfx101() traits {
	t := gfx103()
	t.sdmaNoHDPFlush, t.barFlushUnsafe, t.vgprGranule = true, true, 8
	t.images = &gfx101Images
	return t
}

func gfx1013() traits {
	t := gfx101()
	t.noSDMA = true
	return t
}

func gfx11() traits {
	t := gfx103()
	t.scratchGranule, t.scratchPerEngine = 256, true
	t.scratchSwizzle, t.scratchDescriptor = 1<<30, 0x20814FAC
	t.images = &gfx11Images
	return t
}

func gfx1100() traits {
	t := gfx11()
	t.vgprs, t.vgprGranule = 1536, 24
	return t
}

func gfx12() traits {
	t := gfx1100()
	t.alwaysAcquireSystem, t.images = true, &gfx12Images
	t.sdmaFence, t.sdmaPitchBit = t.sdmaFence|sdmaFenceSystem, 16
	return t
}

// targets lists every processor that the runtime drives.
var targets = []struct {
	traits     func() traits
	processors []string
}{
	{gfx900, []string{"gfx900", "gfx902", "gfx904", "gfx90c"}},
	{gfx906, []string{"gfx906"}},
	{gfx908, []string{"gfx908"}},
	{gfx90a, []string{"gfx90a"}},
	{gfx942, []string{"gfx942"}},
	{gfx950, []string{"gfx950"}},
	{gfx101, []string{"gfx1010", "gfx1011", "gfx1012"}},
	{gfx1013, []string{"gfx1013"}},
	{gfx103, []string{"gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"}},
	{gfx1100, []string{"gfx1100", "gfx1101", "gfx1151"}},
	{gfx11, []string{"gfx1102", "gfx1103", "gfx1150", "gfx1152", "gfx1153"}},
	{gfx12, []string{"gfx1200", "gfx1201"}},
}

// Processors lists the GPUs that the runtime drives, by their names in LLVM.
func Processors() []string {
	var names []string
	for _, row := range targets {
		names = append(names, row.processors...)
	}
	return names
}

func traitsOf(processor string) (traits, bool) {
	for _, row := range targets {
		for _, name := range row.processors {
			if name == processor {
				return row.traits(), true
			}
		}
	}
	return traits{}, false
}
