package uapi

// The fields of a request number, from asm-generic/ioctl.h.
const (
	IOC_NRMASK    = 0xff
	IOC_SIZESHIFT = 16
	IOC_SIZEMASK  = 0x3fff
	IOC_IN        = 1 << 30 // the kernel reads the struct
	IOC_OUT       = 1 << 31 // the kernel writes it back
)

// ArgumentSize returns the size of the struct that a request takes.
func ArgumentSize[R ~uint32](request R) int { return int(request >> IOC_SIZESHIFT & IOC_SIZEMASK) }

const (
	kfdR  = IOC_OUT | 'K'<<8
	kfdW  = IOC_IN | 'K'<<8
	kfdWR = kfdR | kfdW
	drmW  = IOC_IN | 'd'<<8

	sized = 1 << IOC_SIZESHIFT
)

// The requests of /dev/kfd: direction, size of the struct, and command.
const (
	AMDKFD_IOC_GET_VERSION                  = kfdR | 8*sized | 0x01
	AMDKFD_IOC_CREATE_QUEUE                 = kfdWR | 96*sized | 0x02
	AMDKFD_IOC_DESTROY_QUEUE                = kfdWR | 8*sized | 0x03
	AMDKFD_IOC_SET_MEMORY_POLICY            = kfdW | 32*sized | 0x04
	AMDKFD_IOC_GET_CLOCK_COUNTERS           = kfdWR | 40*sized | 0x05
	AMDKFD_IOC_GET_PROCESS_APERTURES        = kfdR | 400*sized | 0x06
	AMDKFD_IOC_UPDATE_QUEUE                 = kfdW | 24*sized | 0x07
	AMDKFD_IOC_CREATE_EVENT                 = kfdWR | 32*sized | 0x08
	AMDKFD_IOC_DESTROY_EVENT                = kfdW | 8*sized | 0x09
	AMDKFD_IOC_SET_EVENT                    = kfdW | 8*sized | 0x0a
	AMDKFD_IOC_RESET_EVENT                  = kfdW | 8*sized | 0x0b
	AMDKFD_IOC_WAIT_EVENTS                  = kfdWR | 24*sized | 0x0c
	AMDKFD_IOC_DBG_REGISTER_DEPRECATED      = kfdW | 8*sized | 0x0d
	AMDKFD_IOC_DBG_UNREGISTER_DEPRECATED    = kfdW | 8*sized | 0x0e
	AMDKFD_IOC_DBG_ADDRESS_WATCH_DEPRECATED = kfdW | 16*sized | 0x0f
	AMDKFD_IOC_DBG_WAVE_CONTROL_DEPRECATED  = kfdW | 16*sized | 0x10
	AMDKFD_IOC_SET_SCRATCH_BACKING_VA       = kfdWR | 16*sized | 0x11
	AMDKFD_IOC_GET_TILE_CONFIG              = kfdWR | 40*sized | 0x12
	AMDKFD_IOC_SET_TRAP_HANDLER             = kfdW | 24*sized | 0x13
	AMDKFD_IOC_GET_PROCESS_APERTURES_NEW    = kfdWR | 16*sized | 0x14
	AMDKFD_IOC_ACQUIRE_VM                   = kfdW | 8*sized | 0x15
	AMDKFD_IOC_ALLOC_MEMORY_OF_GPU          = kfdWR | 40*sized | 0x16
	AMDKFD_IOC_FREE_MEMORY_OF_GPU           = kfdW | 8*sized | 0x17
	AMDKFD_IOC_MAP_MEMORY_TO_GPU            = kfdWR | 24*sized | 0x18
	AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU        = kfdWR | 24*sized | 0x19
	AMDKFD_IOC_SET_CU_MASK                  = kfdW | 16*sized | 0x1a
	AMDKFD_IOC_GET_QUEUE_WAVE_STATE         = kfdWR | 24*sized | 0x1b
	AMDKFD_IOC_GET_DMABUF_INFO              = kfdWR | 32*sized | 0x1c
	AMDKFD_IOC_IMPORT_DMABUF                = kfdWR | 24*sized | 0x1d
	AMDKFD_IOC_ALLOC_QUEUE_GWS              = kfdWR | 16*sized | 0x1e
	AMDKFD_IOC_SMI_EVENTS                   = kfdWR | 8*sized | 0x1f
	AMDKFD_IOC_SVM                          = kfdWR | 24*sized | 0x20 // the size grows by 8 for each attribute
	AMDKFD_IOC_SET_XNACK_MODE               = kfdWR | 4*sized | 0x21
	AMDKFD_IOC_CRIU_OP                      = kfdWR | 56*sized | 0x22
	AMDKFD_IOC_AVAILABLE_MEMORY             = kfdWR | 16*sized | 0x23
	AMDKFD_IOC_EXPORT_DMABUF                = kfdWR | 16*sized | 0x24
	AMDKFD_IOC_RUNTIME_ENABLE               = kfdWR | 16*sized | 0x25
	AMDKFD_IOC_DBG_TRAP                     = kfdWR | 32*sized | 0x26
)

// The requests of a render node.
const (
	DRM_IOCTL_GEM_CLOSE           = drmW | 8*sized | 0x09
	DRM_IOCTL_PRIME_FD_TO_HANDLE  = drmW | IOC_OUT | 12*sized | 0x2e
	DRM_IOCTL_AMDGPU_INFO         = drmW | 32*sized | 0x45
	DRM_IOCTL_AMDGPU_GEM_METADATA = drmW | IOC_OUT | 288*sized | 0x46
	DRM_IOCTL_AMDGPU_GEM_VA       = drmW | 40*sized | 0x48
)
