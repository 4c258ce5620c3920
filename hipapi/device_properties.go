package hipapi

import "fmt"

// Properties describes a device.
type Properties struct {
	// Name has the processor and the PCI device ID. The driver knows no product names.
	Name string
	// Arch is the target that code must suit, such as "gfx90a:sramecc+:xnack-".
	Arch         string
	Major, Minor int
	// Processor is what the GPU is, such as "gfx1032". HSA_OVERRIDE_GFX_VERSION
	// changes Arch, Major and Minor, and not this.
	Processor string
	// Integrated is whether the GPU shares the CPU's memory.
	Integrated bool
	// UUID is as ROCm spells it, and empty if the GPU has no serial number.
	UUID       string
	PCIAddress string
	RenderNode string

	// TotalMemory is the bytes that [Device.Malloc] draws on, and LargeBAR whether
	// the CPU can reach all.
	TotalMemory int
	LargeBAR    bool
	// VRAM is the bytes of the board's own memory, or those that the firmware has set
	// aside for an integrated GPU. GTT is the bytes of system memory that it may use.
	VRAM, GTT int

	MemoryClockMHz int
	MemoryBusWidth int // in bits
	// L2CacheSize is in bytes, and for one chiplet where there are several.
	L2CacheSize int
	ECC         bool // VRAM corrects errors
	// DeviceID and Revision are those of the chip, and Chiplets counts its XCCs.
	DeviceID, Revision, Chiplets int
	// NUMANode is the nearest, or -1.
	NUMANode int

	// HostAtomics is whether kernels can make atomics on host memory, which printf needs.
	HostAtomics bool
	// PageableMemoryAccess is whether kernels can use any memory of the process, with XNACK.
	PageableMemoryAccess bool
	// DirectManagedAccess is whether the CPU uses managed memory in VRAM without moving it.
	DirectManagedAccess bool
	// CooperativeLaunch is whether [LaunchConfig.Cooperative] works.
	CooperativeLaunch bool
	// VirtualMemory is whether [Device.MemCreate] works.
	VirtualMemory bool

	ComputeUnits int
	// Multiprocessors is what HIP counts: compute units, or from gfx10 on their pairs.
	Multiprocessors int
	ClockMHz        int
	// CounterHz is the rate of the clock that kernels read as real time.
	CounterHz          int
	WarpSize           int
	MaxThreadsPerBlock int
	MaxThreadsPerUnit  int // of a compute unit
	RegistersPerUnit   int // likewise, of 32 bits
	SharedMemPerBlock  int
	CopyEngines        int
	// ImageSupport is whether [Device.MallocArray] works.
	ImageSupport bool
	// MaxArray is the greatest width, height and depth of an [Array], or zeros.
	MaxArray [3]int
}

// Properties describes the device, without starting it.
func (d *Device) Properties() (p Properties, err error) {
	err = d.callDespiteFault("Properties", func() error {
		about, err := d.gpu.Describe()
		if err != nil {
			return err
		}
		node, version := d.gpu.Node(), about.Version
		total, visible := node.VRAM()
		p = Properties{
			Name:  fmt.Sprintf("AMD %s (%#04x)", node.Target(), node.DeviceID),
			Arch:  about.Target,
			Major: version.Major, Minor: version.Minor,
			Processor: node.Target(), Integrated: about.Integrated,
			UUID: node.UUID(), PCIAddress: node.PCIAddress(), RenderNode: node.RenderPath(),
			TotalMemory: int(total), LargeBAR: visible, VRAM: int(about.VRAM), GTT: int(about.GTT),
			MemoryClockMHz: int(about.MaxMemoryHz / 1e6), MemoryBusWidth: int(about.MemoryBusWidth),
			L2CacheSize: int(about.L2Size), ECC: node.MemoryECC, Revision: int(node.Revision),
			DeviceID: int(node.DeviceID), Chiplets: int(node.XCCs), NUMANode: about.NUMANode,
			HostAtomics: about.Hostcalls, PageableMemoryAccess: about.ReachesAllHostMemory, DirectManagedAccess: node.CoherentHostAccess,
			VirtualMemory: about.VirtualMemory, CooperativeLaunch: about.Cooperative,

			ComputeUnits:       int(node.ComputeUnits()),
			Multiprocessors:    int(node.ComputeUnits()),
			CounterHz:          int(about.CounterHz),
			ClockMHz:           int(node.MaxClockMHz),
			WarpSize:           int(node.WaveSize),
			MaxThreadsPerBlock: int(about.MaxGroupSize),
			MaxThreadsPerUnit:  int(node.MaxWavesPerSIMD * node.SIMDPerCU * node.WaveSize),
			RegistersPerUnit:   int(about.Registers),
			SharedMemPerBlock:  int(node.LDSBytes),
			CopyEngines:        int(node.SDMAEngines),
			ImageSupport:       about.Images,
		}
		if version.Major >= 10 {
			p.Multiprocessors = max(p.ComputeUnits/2, 1)
		}
		if p.ImageSupport {
			p.MaxArray = [3]int{16384, 16384, 8192}
		}
		return nil
	})
	return p, err
}
