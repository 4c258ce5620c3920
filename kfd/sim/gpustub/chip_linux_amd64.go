package gpustub

// A register is an offset into the register BAR, in 32-bit words.
type register uint32

// A chip is what the driver expects of one processor, beyond the simulator's model. The
// numbers are those of the kernel's asic_reg headers, each added to its block's base.
type chip struct {
	name          string   // of its firmware files
	firmware      []string // the parts that have one
	moduleOptions string

	// These registers start with a value. The rest start at zero.
	initial map[register]uint32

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
		// The blocks are common, GMC, IH, GFX and SDMA.
		moduleOptions: "ip_block_mask=0x1f",
		frameBuffer:   []register{0x1acc0},
		invalidated:   []register{0x28b5, 0x1abf5},
		agpTop:        0x2982,
		gartTable:     0x28eb, gartStart: 0x290b, gartEnd: 0x292b,
		hive: 0x2978,
		hqd:  0x3245,
		sdma: []sdmaEngine{{0x12e0, 0x08}, {0x18e0, 0x09}, {0x1e080, 0x01}, {0x1e480, 0x04}, {0x1e880, 0x05}},
	},
}
