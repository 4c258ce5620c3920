package gpustub

// A register is an offset into the register BAR, in 32-bit words.
type register uint32

// A chip is what the driver expects of one processor, beyond the simulator's model. The
// numbers are those of the kernel's asic_reg headers, each added to its block's base.
type chip struct {
	name     string   // of its firmware files
	firmware []string // the parts that have one

	blocks []block // of its discovery table; none if the driver knows them by itself

	// These bits always read as set: a cache has been invalidated, a semaphore is granted.
	alwaysSet map[register]uint32

	// The clock's halves, which hold still from a write to clockCapture on, if there is one.
	clockLow, clockHigh, clockCapture register

	frameBuffer []register // MC_VM_FB_LOCATION_BASE of each hub; TOP follows it
	invalidated []register // VM_INVALIDATE_ENG0_ACK of each hub; one for each engine follows
	agpTop      register   // MC_VM_AGP_TOP; BOT follows it
	gartTable   register   // VM_CONTEXT0_PAGE_TABLE_BASE_ADDR_LO32
	gartStart   register   // VM_CONTEXT0_PAGE_TABLE_START_ADDR_LO32
	gartEnd     register   // VM_CONTEXT0_PAGE_TABLE_END_ADDR_LO32
	hive        register   // MC_VM_XGMI_LFB_CNTL, and SIZE follows it; zero if there is no xGMI
	hqd         register   // CP_MQD_BASE_ADDR, the first of a hardware queue descriptor

	sdma []sdmaEngine
}

type sdmaEngine struct {
	ring   register // SDMAn_GFX_RB_CNTL, the first of the driver's ring
	client clientID
}

var chips = map[string]*chip{
	"gfx90a": {
		name:     "aldebaran",
		firmware: []string{"mec", "mec2", "rlc", "sdma"},
		clockLow: 0xec24, clockHigh: 0xec25, clockCapture: 0xec26,
		frameBuffer: []register{0x1acc0},
		invalidated: []register{0x28b5, 0x1abf5},
		agpTop:      0x2982,
		gartTable:   0x28eb, gartStart: 0x290b, gartEnd: 0x292b,
		hive: 0x2978,
		hqd:  0x3245,
		sdma: []sdmaEngine{{0x12e0, 0x08}, {0x18e0, 0x09}, {0x1e080, 0x01}, {0x1e480, 0x04}, {0x1e880, 0x05}},
	},
	"gfx1030": {
		name:     "sienna_cichlid",
		firmware: []string{"pfp", "me", "ce", "mec", "mec2", "rlc", "sdma"},
		blocks: []block{
			{1, [3]uint8{11, 0, 7}, []uint32{0x16000}},                  // MP1
			{3, [3]uint8{11, 0, 5}, []uint32{0x16600}},                  // THM
			{4, [3]uint8{11, 0, 6}, []uint32{0x16800, 0x16a00}},         // SMUIO
			{11, [3]uint8{10, 3, 0}, []uint32{0x1260, 0xa000, 0x1c000}}, // GC
			{12, [3]uint8{3, 0, 0}, []uint32{0x7800, 0x7e00}},           // VCN
			{34, [3]uint8{2, 1, 0}, []uint32{0x1a000}},                  // MMHUB
			{35, [3]uint8{2, 1, 0}, []uint32{0xc00}},                    // ATHUB
			{40, [3]uint8{5, 0, 0}, []uint32{0x10a0}},                   // OSSSYS
			{41, [3]uint8{5, 0, 0}, []uint32{0xf20}},                    // HDP
			{42, [3]uint8{5, 2, 0}, []uint32{0x1260, 0xa000, 0x1c000}},  // SDMA0
			{43, [3]uint8{5, 2, 0}, []uint32{0x1260, 0xa000, 0x1c000}},  // SDMA1
			{108, [3]uint8{3, 3, 0}, []uint32{0, 0x14, 0xd20, 0x10400}}, // NBIO
			{255, [3]uint8{11, 0, 7}, []uint32{0x16000}},                // MP0
		},
		alwaysSet: map[register]uint32{
			0xf843: 2, 0xf847: 2, 0xf84b: 2, 0xf84f: 2, // CP_*_IC_OP_CNTL
			0x1a6e2: 1, // MMVM_INVALIDATE_ENG17_SEM
		},
		clockLow: 0x16b03, clockHigh: 0x16b02,
		frameBuffer: []register{0x295c},
		invalidated: []register{0x2891, 0x1a6f5},
		agpTop:      0x295e,
		gartTable:   0x28c7, gartStart: 0x28e7, gartEnd: 0x2907,
		hqd:  0x3209,
		sdma: []sdmaEngine{{0x12e0, 0x08}, {0x18e0, 0x09}},
	},
}
