package hip

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"structs"

	"github.com/rocgo/rocgo/hipapi"
)

// deviceProperties is hipDeviceProp_tR0600. A blank field is 0: a feature that is
// not built or that AMD's GPUs lack.
type deviceProperties struct {
	_                              structs.HostLayout
	name                           [256]byte
	uuid                           [16]byte
	_                              [3]uint32 // Windows' ID
	totalMemory, sharedPerBlock    int
	registersPerBlock, warpSize    int32
	maxPitch                       int
	maxThreadsPerBlock             int32
	maxBlock, maxGrid              [3]int32
	clockKHz                       int32
	constantMemory                 int
	major, minor                   int32
	imageAlignment, pitchAlignment int
	overlapsCopies, units          int32
	_                              int32 // kernels time out
	integrated, mapsHostMemory     int32
	_                              int32 // compute mode
	maxArray1D                     int32 // HIP's names for these three speak of textures
	_                              int32 // mipmaps
	maxLinear1D                    int32
	maxArray2D                     [2]int32
	_                              [2]int32 // mipmaps
	maxLinear2D                    [3]int32
	_                              [2]int32 // gathers
	maxArray3D                     [3]int32
	_                              [4]int32 // cube maps
	maxArrayLayered1D              [2]int32
	maxArrayLayered2D              [3]int32
	_                              [2]int32 // cube maps
	maxSurface1D                   int32
	maxSurface2D                   [2]int32
	maxSurface3D                   [3]int32
	maxLayered1D                   [2]int32
	maxLayered2D                   [3]int32
	_                              [3]int32 // limits of cube maps
	surfaceAlignment               int
	concurrentKernels              int32
	ecc                            int32
	pciBus, pciDevice, pciDomain   int32
	_                              int32 // Windows' driver model
	asyncEngines, unifiedAddresses int32
	memoryClockKHz, memoryBusWidth int32
	l2Size                         int32
	_                              int32 // the part of it that can be set aside
	maxThreadsPerUnit, priorities  int32
	globalL1, localL1              int32
	sharedPerUnit                  int
	registersPerUnit, managed      int32
	_                              int32 // boards of several GPUs
	board, hostAtomics             int32
	_                              int32 // speed of doubles
	pageable                       int32
	concurrentManaged              int32
	_                              int32 // preemption
	registersInPlace               int32
	cooperative, multiGrid         int32
	sharedPerBlockOptIn            int
	_                              int32 // the host's page tables
	directManaged                  int32
	maxBlocksPerUnit               int32
	_                              int32 // access policies
	_                              int   // reserved shared memory
	registersHostMemory            int32
	_                              [3]int32 // sparse arrays, read-only registration, semaphores
	pools                          int32
	_                              [3]int32 // RDMA
	poolHandleTypes                int32
	_                              int32 // deferred arrays
	sharedEvents                   int32
	_                              [2]int32 // clusters, function pointers
	_                              [95]int32
	arch                           [256]byte
	maxSharedPerUnit               int
	instructionClockKHz            int32
	instructions                   uint32
	_                              [2]uintptr // HDP registers
	unlikeGrids                    [4]int32   // whether the grids of one launch may differ in kernel, blocks, threads and shared memory
	largeBAR                       int32
	revision                       int32
}

// legacyProperties is hipDeviceProp_tR0000, which IREE asks for.
type legacyProperties struct {
	_                                        structs.HostLayout
	name                                     [256]byte
	totalMemory, sharedPerBlock              int
	registersPerBlock, warpSize              int32
	maxThreadsPerBlock                       int32
	maxBlock, maxGrid                        [3]int32
	clockKHz, memoryClockKHz, memoryBusWidth int32
	constantMemory                           int
	major, minor, units                      int32
	l2Size                                   int32
	maxThreadsPerUnit                        int32
	_                                        int32 // compute mode
	instructionClockKHz                      int32
	instructions                             uint32
	concurrentKernels                        int32
	pciDomain, pciBus, pciDevice             int32
	maxSharedPerUnit                         int
	_                                        int32 // boards
	mapsHostMemory                           int32
	_                                        int32 // the architecture as a number
	arch                                     [256]byte
	integrated                               int32
	cooperative, multiGrid, maxLinear1D      int32
	maxArray1D                               int32
	maxArray2D                               [2]int32
	maxArray3D                               [3]int32
	_                                        [2]uintptr // HDP registers
	maxPitch, imageAlignment, pitchAlignment int
	_                                        int32 // kernels time out
	ecc                                      int32
	_                                        int32 // driver model
	unlikeGrids                              [4]int32
	largeBAR                                 int32
	revision                                 int32
	managed                                  int32
	directManaged                            int32
	concurrentManaged                        int32
	pageable                                 int32
	_                                        int32 // the host's page tables
}

// A description is all that never changes about a device.
type description struct {
	hipapi.Properties
	properties deviceProperties
	attributes map[int32]int32
}

// describe follows ihipGetDeviceProperties of HIP.
func describe(d *hipapi.Device) (*description, error) {
	const (
		// The bits of hipDeviceArch_t: all but funnel shifts, extended barriers, surface
		// functions and launches by kernels.
		instructions = 0b0_1001_0111_1111_1111
		alignment    = 256
		// AMD's numbers for every GPU.
		asyncEngines, instructionClockKHz = 8, 1_000_000
	)
	from, err := d.Properties()
	if err != nil {
		return nil, err
	}
	threads, registers := int32(from.MaxThreadsPerBlock), int32(from.RegistersPerUnit*(from.ComputeUnits/from.Multiprocessors))
	p := deviceProperties{
		totalMemory: from.TotalMemory, constantMemory: min(from.TotalMemory, math.MaxInt32), maxPitch: min(from.TotalMemory, math.MaxInt32),
		sharedPerBlock: from.SharedMemPerBlock, sharedPerBlockOptIn: from.SharedMemPerBlock,
		sharedPerUnit: from.SharedMemPerBlock, maxSharedPerUnit: from.SharedMemPerBlock,
		registersPerBlock: registers, registersPerUnit: registers, warpSize: int32(from.WarpSize),
		maxThreadsPerBlock: threads, maxBlock: [3]int32{threads, threads, threads}, maxGrid: [3]int32{math.MaxInt32, 1 << 16, 1 << 16},
		units: int32(from.Multiprocessors), maxThreadsPerUnit: int32(from.MaxThreadsPerUnit * from.ComputeUnits / from.Multiprocessors),
		major: int32(from.Major), minor: int32(from.Minor), instructions: instructions,
		clockKHz: int32(from.ClockMHz * 1000), instructionClockKHz: instructionClockKHz,
		memoryClockKHz: int32(from.MemoryClockMHz * 1000), memoryBusWidth: int32(from.MemoryBusWidth),
		imageAlignment: alignment, pitchAlignment: alignment, surfaceAlignment: alignment, asyncEngines: asyncEngines,
		integrated: bit(from.Integrated), largeBAR: bit(from.LargeBAR),
		overlapsCopies: 1, mapsHostMemory: 1, concurrentKernels: 1, unifiedAddresses: 1, priorities: 1,
		globalL1: 1, localL1: 1, managed: 1, concurrentManaged: 1, registersHostMemory: 1, registersInPlace: 1, pools: 1,
		l2Size: int32(min(from.L2CacheSize, math.MaxInt32)), ecc: bit(from.ECC), revision: int32(from.Revision),
		hostAtomics: bit(from.HostAtomics), pageable: bit(from.PageableMemoryAccess), directManaged: bit(from.DirectManagedAccess),
	}
	p.maxBlocksPerUnit = p.maxThreadsPerUnit / p.warpSize
	p.poolHandleTypes, p.sharedEvents = handleDescriptor, 1
	p.cooperative, p.multiGrid = bit(from.CooperativeLaunch), bit(from.CooperativeLaunch && from.HostAtomics)
	p.unlikeGrids = [4]int32{p.multiGrid, p.multiGrid, p.multiGrid, p.multiGrid}
	if width, height, depth := int32(from.MaxArray[0]), int32(from.MaxArray[1]), int32(from.MaxArray[2]); width > 0 {
		p.maxSurface1D, p.maxSurface2D, p.maxSurface3D = width, [2]int32{width, height}, [3]int32{width, height, depth}
		p.maxArray1D, p.maxArray2D, p.maxArray3D = p.maxSurface1D, p.maxSurface2D, p.maxSurface3D
		p.maxLayered1D, p.maxLayered2D = [2]int32{width, depth}, p.maxSurface3D
		p.maxArrayLayered1D, p.maxArrayLayered2D = p.maxLayered1D, p.maxLayered2D
		p.maxLinear1D, p.maxLinear2D = math.MaxInt32, [3]int32{width, height, 16 * width}
	}
	putString(p.name[:], from.Name)
	putString(p.arch[:], from.Arch)
	copy(p.uuid[:], strings.TrimPrefix(from.UUID, "GPU-"))
	if _, err := fmt.Sscanf(from.PCIAddress, "%x:%x:%x.", &p.pciDomain, &p.pciBus, &p.pciDevice); err != nil {
		return nil, fmt.Errorf("the PCI address %q: %w", from.PCIAddress, err)
	}
	p.board = p.pciDevice
	return &description{from, p, attributesOf(&p, from)}, nil
}

const attributeRegistersPerBlock = 71

// attributesOf returns the values by hipDeviceAttribute_t, for those that HIP answers.
func attributesOf(p *deviceProperties, from hipapi.Properties) map[int32]int32 {
	clamp := func(n int) int32 { return int32(min(n, math.MaxInt32)) }
	attributes := map[int32]int32{
		2: p.asyncEngines, 3: p.mapsHostMemory, 5: p.clockKHz, 8: p.concurrentKernels, 9: p.concurrentManaged,
		12: p.overlapsCopies, 14: p.globalL1, 16: p.integrated, 20: p.localL1, 23: p.major, 24: p.managed, 25: p.maxBlocksPerUnit,
		26: p.maxBlock[0], 27: p.maxBlock[1], 28: p.maxBlock[2], 29: p.maxGrid[0], 30: p.maxGrid[1], 31: p.maxGrid[2],
		39: p.maxArray1D, 43: p.maxArray2D[0], 44: p.maxArray2D[1], 49: p.maxArray3D[0], 50: p.maxArray3D[1], 51: p.maxArray3D[2],
		32: p.maxSurface1D, 56: p.maxThreadsPerBlock, 57: p.maxThreadsPerUnit, 58: clamp(p.maxPitch),
		59: p.memoryBusWidth, 60: p.memoryClockKHz, 61: p.minor, 63: p.units, 67: p.pciBus, 68: p.pciDevice, 69: p.pciDomain,
		attributeRegistersPerBlock: p.registersPerBlock, 72: p.registersPerUnit,
		74: clamp(p.sharedPerBlock), 75: clamp(p.sharedPerBlockOptIn), 76: clamp(p.sharedPerUnit), 78: p.priorities,
		79: clamp(p.surfaceAlignment), 81: clamp(p.imageAlignment), 82: clamp(p.pitchAlignment),
		83: clamp(p.constantMemory), 84: clamp(p.totalMemory), 85: p.unifiedAddresses, 87: p.warpSize,
		88: p.pools, 90: p.registersHostMemory, 10002: clamp(p.maxSharedPerUnit), 10011: p.largeBAR,

		0: p.ecc, 4: p.registersInPlace, 13: p.directManaged, 15: p.hostAtomics, 19: p.l2Size, 62: p.board, 65: p.pageable, 10012: p.revision,

		10: p.cooperative, 11: p.multiGrid, 41: p.maxLinear1D, 91: p.poolHandleTypes,
		10007: p.multiGrid, 10008: p.multiGrid, 10009: p.multiGrid, 10010: p.multiGrid,
		10018: int32(from.Chiplets), 10020: int32(from.DeviceID), 92: int32(max(from.NUMANode, 0)), 10019: vectorRegistersOfThread(from.Processor),

		89:    bit(from.VirtualMemory),
		10013: 1,                       // waits for values
		10014: bit(p.maxSurface1D > 0), // arrays
		10015: p.units,
		10016: 1, // fine-grained memory
		10017: clamp(from.CounterHz / 1000),
	}
	// Those of blank fields.
	for _, attribute := range []int32{1, 6, 7, 17, 18, 22, 42, 53, 66, 70, 73} {
		attributes[attribute] = 0
	}
	return attributes
}

// Those with matrix cores count their accumulators too.
func vectorRegistersOfThread(processor string) int32 {
	if slices.Contains([]string{"gfx90a", "gfx940", "gfx941", "gfx942", "gfx950"}, processor) {
		return 512
	}
	return 256
}

// registersPerBlock is the same for every GPU in HIP 6.
func (t *thread) registersPerBlock(p *deviceProperties) int32 {
	if t.is7() {
		return p.registersPerBlock
	}
	return 64 << 10
}

func (o ordinal) described(use func(*description) error) error {
	d, err := o.device()
	if err != nil {
		return err
	}
	description, err := d.describe()
	if err != nil {
		return err
	}
	return use(description)
}

// tell is described for a use that cannot fail.
func (o ordinal) tell(use func(*deviceProperties)) error {
	return o.described(func(d *description) error {
		use(&d.properties)
		return nil
	})
}

func (t *thread) hipGetDevicePropertiesR0600(out *deviceProperties, index ordinal) error {
	return index.tell(func(p *deviceProperties) {
		*out = *p
		out.registersPerBlock = t.registersPerBlock(p)
	})
}

func (t *thread) hipGetDevicePropertiesR0000(out *legacyProperties, index ordinal) error {
	return index.tell(func(p *deviceProperties) {
		*out = legacyProperties{
			name: p.name, arch: p.arch, major: p.major, minor: p.minor, instructions: p.instructions,
			totalMemory: p.totalMemory, constantMemory: p.constantMemory, sharedPerBlock: p.sharedPerBlock, maxSharedPerUnit: p.maxSharedPerUnit,
			registersPerBlock: t.registersPerBlock(p), warpSize: p.warpSize, units: p.units, maxThreadsPerUnit: p.maxThreadsPerUnit,
			maxThreadsPerBlock: p.maxThreadsPerBlock, maxBlock: p.maxBlock, maxGrid: p.maxGrid,
			clockKHz: p.clockKHz, instructionClockKHz: p.instructionClockKHz, memoryClockKHz: p.memoryClockKHz, memoryBusWidth: p.memoryBusWidth,
			maxArray1D: p.maxArray1D, maxArray2D: p.maxArray2D, maxArray3D: p.maxArray3D,
			pciDomain: p.pciDomain, pciBus: p.pciBus, pciDevice: p.pciDevice,
			maxPitch: p.maxPitch, imageAlignment: p.imageAlignment, pitchAlignment: p.pitchAlignment,
			concurrentKernels: p.concurrentKernels, mapsHostMemory: p.mapsHostMemory, integrated: p.integrated, largeBAR: p.largeBAR,
			managed: p.managed, concurrentManaged: p.concurrentManaged, directManaged: p.directManaged, pageable: p.pageable,
			cooperative: p.cooperative, multiGrid: p.multiGrid, unlikeGrids: p.unlikeGrids, maxLinear1D: p.maxLinear1D,
			l2Size: p.l2Size, ecc: p.ecc, revision: p.revision,
		}
	})
}

func (t *thread) hipDeviceGetAttribute(out *int32, attribute int32, index ordinal) error {
	return index.described(func(d *description) error {
		value, known := d.attributes[attribute]
		if attribute == attributeRegistersPerBlock {
			value = t.registersPerBlock(&d.properties)
		}
		if known {
			*out = value
		}
		return require(known)
	})
}

func (*thread) hipDeviceComputeCapability(major, minor *int32, index ordinal) error {
	return index.tell(func(p *deviceProperties) { *major, *minor = p.major, p.minor })
}

func (*thread) hipDeviceTotalMem(bytes *int, index ordinal) error {
	return index.tell(func(p *deviceProperties) { *bytes = p.totalMemory })
}

func (*thread) hipDeviceGetUuid(uuid *[16]byte, index ordinal) error { //nolint:revive // HIP's spelling
	return index.tell(func(p *deviceProperties) { *uuid = p.uuid })
}

func (*thread) hipDeviceGetName(name list[byte], size int32, index ordinal) error {
	return index.described(func(d *description) error { return putText(name, size, d.Name) })
}

func (*thread) hipDeviceGetPCIBusId(id list[byte], size int32, index ordinal) error { //nolint:revive // HIP's spelling
	return index.described(func(d *description) error {
		if err := putText(id, size, d.PCIAddress); err != nil {
			return err
		}
		return require(int(size) > len(d.PCIAddress))
	})
}

func putText(dst list[byte], size int32, text string) error {
	b, err := dst.of(min(int(size), len(text)+1))
	if err != nil || size == 0 {
		return errInvalidValue
	}
	putString(b, text)
	return nil
}
