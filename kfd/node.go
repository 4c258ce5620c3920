package kfd

import (
	"fmt"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

// A Node is a NUMA node of CPUs, a GPU, or one partition of a GPU. A property
// that the kernel does not list is 0, except that XCCs is then 1.
type Node struct {
	Index int    // the node's number, by which links name it
	GPUID GPUID  // 0 for CPUs
	Name  string // the kernel's name for the chip, often just "ip discovery"

	// Err says why the node could not be read, and then only Index is set. A GPU
	// that a device cgroup denies gives [io/fs.ErrPermission].
	Err error

	CPUCores uint32

	GFXVersion        uint32 // decimal major, minor and stepping: 90010 is gfx90a
	XCCs              uint32 // chiplets, each with its own share of the rest
	SIMDCount         uint32 // over all XCCs
	SIMDPerCU         uint32
	Arrays            uint32 // shader arrays, over all XCCs
	ArraysPerEngine   uint32
	MaxWavesPerSIMD   uint32
	WaveSize          uint32
	LDSBytes          uint32 // of one compute unit
	ScratchSlotsPerCU uint32
	GWS               uint32 // units of global wave synchronisation
	MaxClockMHz       uint32

	MemoryECC          bool // VRAM corrects errors
	SRAMECC            bool // so do registers and LDS; code objects must match
	SVM                bool // shared virtual memory works
	CoherentHostAccess bool // the CPU reaches VRAM coherently
	QueueExceptions    bool // the firmware reports a queue's errors to the driver

	ComputeQueues       uint32 // that run at once
	SDMAEngines         uint32
	SDMAXGMIEngines     uint32
	SDMAQueuesPerEngine uint32
	FirmwareVersion     uint32 // of the command processor
	SDMAFirmwareVersion uint32

	VendorID, DeviceID uint32
	Revision           uint32 // of the chip
	RenderMinor        uint32
	HiveID             uint64 // shared by the GPUs that xGMI joins, else 0
	UniqueID           uint64 // 0 if the GPU has none; shared by its partitions

	Banks []Bank
	Links []Link // from this node, to readable nodes only

	pciDomain, pciLocation     uint32
	saveAreaSize, ctlStackSize uint32
}

// A Bank is memory that belongs to a node.
type Bank struct {
	Type        BankType
	Size        uint64
	BusWidth    uint32 // in bits
	MaxClockMHz uint32
}

// BankType says what a bank is.
type BankType uint32

// The types of bank.
const (
	BankSystem      BankType = uapi.HSA_MEM_HEAP_TYPE_SYSTEM
	BankPublicVRAM  BankType = uapi.HSA_MEM_HEAP_TYPE_FB_PUBLIC  // the CPU can map all of it
	BankPrivateVRAM BankType = uapi.HSA_MEM_HEAP_TYPE_FB_PRIVATE // behind a small BAR
)

// A Link is a path from one node to another.
type Link struct {
	Type     LinkType
	From, To int    // the nodes' indices
	Weight   uint32 // a relative distance
	MaxMBps  uint32 // the bandwidth, or 0 if it is unknown
	Indirect bool   // the path leads through other nodes

	// What the kernel knows the link to lack.
	NonCoherent              bool
	NoAtomics32, NoAtomics64 bool
	NoPeerDMA                bool
}

// Hops counts the steps of the path, by the weight that the kernel gives each (kfd_crat.h).
func (l Link) Hops() int {
	step := uint32(20)
	if l.Type == LinkXGMI {
		step = 15
	}
	return int(max(l.Weight/step, 1))
}

// LinkType is the bus of a link.
type LinkType uint32

// The types of link that GPUs have.
const (
	LinkPCIe LinkType = uapi.HSA_IOLINK_TYPE_PCIEXPRESS
	LinkXGMI LinkType = uapi.HSA_IOLINK_TYPE_XGMI
)

// IsGPU reports whether the node is known to be a GPU. One with an Err is not.
func (n *Node) IsGPU() bool { return n.SIMDCount > 0 }

// usable says why the process cannot acquire the node.
func (n *Node) usable() error {
	switch {
	case n.Err != nil:
		return n.Err
	case !n.IsGPU() || n.GPUID == 0:
		return fmt.Errorf("kfd: node %d is not a GPU", n.Index)
	}
	return nil
}

// Target returns LLVM's name for the processor, such as "gfx90a", or "" if the
// kernel gives none.
func (n *Node) Target() string {
	v := n.GFXVersion
	if v == 0 {
		return ""
	}
	return fmt.Sprintf("gfx%d%x%x", v/10000, v/100%100, v%100)
}

// ComputeUnits returns the number of enabled compute units, over all XCCs.
func (n *Node) ComputeUnits() uint32 { return quotient(n.SIMDCount, n.SIMDPerCU) }

// ShaderEngines returns the number of shader engines, over all XCCs.
func (n *Node) ShaderEngines() uint32 { return quotient(n.Arrays, n.ArraysPerEngine) }

// quotient is 0 where the divisor is, as it is on the nodes of CPUs.
func quotient(a, b uint32) uint32 {
	if b == 0 {
		return 0
	}
	return a / b
}

// VRAM returns the size of the GPU's memory, and whether the CPU can map all of
// it.
func (n *Node) VRAM() (bytes uint64, cpuVisible bool) {
	private := false
	for _, b := range n.Banks {
		if b.Type == BankPublicVRAM || b.Type == BankPrivateVRAM {
			bytes += b.Size
			private = private || b.Type == BankPrivateVRAM
		}
	}
	return bytes, bytes > 0 && !private
}

// PCIAddress returns the GPU's address, such as "0000:c1:00.0". The kernel puts
// the number of a partition in place of the function.
func (n *Node) PCIAddress() string {
	l := n.pciLocation
	return fmt.Sprintf("%04x:%02x:%02x.%x", n.pciDomain, l>>8&0xff, l>>3&0x1f, l&7)
}

// UUID returns the GPU's serial number as ROCm spells it, or "" if it has none.
func (n *Node) UUID() string {
	if n.UniqueID == 0 {
		return ""
	}
	return fmt.Sprintf("GPU-%016x", n.UniqueID)
}

// RenderPath returns the path of the GPU's render node.
func (n *Node) RenderPath() string { return fmt.Sprintf("/dev/dri/renderD%d", n.RenderMinor) }
