package uapi

import "structs"

// AMDGPUInfo is struct drm_amdgpu_info.
type AMDGPUInfo struct {
	_             structs.HostLayout
	ReturnPointer uint64
	ReturnSize    uint32
	Query         uint32
	_             [4]uint32 // the parameters of other queries
}

// AMDGPUHeapInfo is struct drm_amdgpu_heap_info.
type AMDGPUHeapInfo struct {
	_              structs.HostLayout
	TotalHeapSize  uint64
	UsableHeapSize uint64
	HeapUsage      uint64
	MaxAllocation  uint64
}

// AMDGPUMemoryInfo is struct drm_amdgpu_memory_info.
type AMDGPUMemoryInfo struct {
	_                 structs.HostLayout
	VRAM              AMDGPUHeapInfo
	CPUAccessibleVRAM AMDGPUHeapInfo
	GTT               AMDGPUHeapInfo
}

// AMDGPUInfoDevice is the start of struct drm_amdgpu_info_device. The
// kernel copies out no more than the caller has room for.
type AMDGPUInfoDevice struct {
	_                        structs.HostLayout
	DeviceID                 uint32
	ChipRev                  uint32
	ExternalRev              uint32
	PCIRev                   uint32
	Family                   uint32
	NumShaderEngines         uint32
	NumShaderArraysPerEngine uint32
	GPUCounterFreq           uint32 // kHz
	MaxEngineClock           uint64 // kHz
	MaxMemoryClock           uint64 // kHz
	CUActiveNumber           uint32
	CUAOMask                 uint32
	CUBitmap                 [4][4]uint32
	EnabledRBPipesMask       uint32
	NumRBPipes               uint32
	NumHWGFXContexts         uint32
	_                        uint32
	IDsFlags                 uint64
	VirtualAddressOffset     uint64
	VirtualAddressMax        uint64
	VirtualAddressAlignment  uint32
	PTEFragmentSize          uint32
	GARTPageSize             uint32
	CERAMSize                uint32
	VRAMType                 uint32
	VRAMBitWidth             uint32
}

// PrimeHandle is struct drm_prime_handle.
type PrimeHandle struct {
	_      structs.HostLayout
	Handle uint32
	Flags  uint32
	FD     int32
}

// GEMClose is struct drm_gem_close.
type GEMClose struct {
	_      structs.HostLayout
	Handle uint32
	_      uint32
}

// AMDGPUGEMVA is struct drm_amdgpu_gem_va.
type AMDGPUGEMVA struct {
	_          structs.HostLayout
	Handle     uint32
	_          uint32
	Operation  uint32
	Flags      uint32
	VAAddress  uint64
	OffsetInBO uint64
	MapSize    uint64
}

// AMDGPUGEMMetadata is struct drm_amdgpu_gem_metadata.
type AMDGPUGEMMetadata struct {
	_      structs.HostLayout
	Handle uint32
	Op     uint32
	Data   struct {
		_             structs.HostLayout
		Flags         uint64
		TilingInfo    uint64
		DataSizeBytes uint32
		Data          [64]uint32
		_             uint32
	}
}
