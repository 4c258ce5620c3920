package gpucc

// Processors lists every processor that rocgo supports.
var Processors = []string{
	"gfx900", "gfx902", "gfx904", "gfx906", "gfx908", "gfx909", "gfx90a", "gfx90c", "gfx942", "gfx950",
	"gfx1010", "gfx1011", "gfx1012", "gfx1013",
	"gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036",
	"gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153",
	"gfx1200", "gfx1201",
}

// Portable lists the fewest targets whose code runs on all of [Processors].
// gfx908 and gfx90a belong to no generic target. gfx9-generic knows no SRAM ECC, with which
// a gfx906's 16-bit loads clear the half of a register that such code expects them to keep.
var Portable = []string{
	"gfx9-generic", "gfx906", "gfx908", "gfx90a", "gfx9-4-generic",
	"gfx10-1-generic", "gfx10-3-generic", "gfx11-generic", "gfx12-generic",
}

// Simulated lists the processors that the simulator runs.
var Simulated = []string{"gfx906", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201"}
