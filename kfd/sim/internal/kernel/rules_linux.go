package kernel

import "github.com/rocgo/rocgo/kfd/sim/internal/report"

// Rules whose breach the kernel accepts, and that it or the hardware punishes later.
const (
	// amdgpu_seq64_map and amdgpu_vm_make_compute.
	ruleSettled report.Rule = "a render node's page tables must have had time to be written before ACQUIRE_VM"
	// restore_process_queues_cpsch, svm_range_unmap_from_gpus and runtime_enable. The first
	// two follow a null pointer, and the last waits seconds for a GPU that sleeps.
	ruleAcquiredForRestore report.Rule = "before KFD 1.13, a process with memory that can be evicted must have acquired every GPU"
	ruleAcquiredForSVM     report.Rule = "shared virtual memory may reach only acquired GPUs, and with XNACK it reaches all"
	ruleAcquiredForMES     report.Rule = "RUNTIME_ENABLE needs every gfx11 or later GPU acquired, and so awake"
	// libhsakmt's hsaKmtCheckRuntimeDebugSupport.
	ruleExceptions report.Rule = "RUNTIME_ENABLE needs the capability 0x20000000 on every GPU"
	// libhsakmt's hsakmt_fmm_register_graphics_handle. Another GPU gets a stand-in in GTT, which
	// the driver may satisfy by moving the memory out of VRAM (amdgpu_dma_buf_map).
	ruleImportOnOwner report.Rule = "a dma-buf must be imported on the GPU that owns it"
	// amdgpu_gem_object_open leads to the WARN_ON in amdgpu_dma_buf_map.
	ruleHiveImport report.Rule = "from KFD 1.18 on, an acquired render node must not open the VRAM of an xGMI peer"
	// The history in kfd_ioctl.h, and ROCr's CheckVirtualMemApiSupport.
	ruleGEMVersion report.Rule = "GEM_VA on a compute process's addresses needs KFD 1.15"
	// kfd_dev_is_large_bar.
	ruleSmallBAR report.Rule = "with a small BAR the CPU must not map VRAM"
	// libhsakmt's fmm_register_user_memory.
	ruleUserPages report.Rule = "registered host memory must be whole pages"
	// amdgpu_amdkfd_evict_userptr stops every queue of the process.
	ruleUserLifetime report.Rule = "registered host memory must keep its pages until it is freed"
	// libhsakmt's mmap_aperture_allocate_aligned and __fmm_release.
	ruleReserved report.Rule = "a buffer's addresses must stay reserved in the process while a GPU has it mapped"
	ruleAligned  report.Rule = "a buffer must be aligned to the largest power of two within its size, up to 2 MiB"
	// libhsakmt's fmm_map_to_cpu and hsaKmtExportDMABufHandle. A child keeps buffers alive,
	// and copy-on-write of a registered page stops every queue of its parent.
	ruleFork report.Rule = "memory that a GPU uses must be kept from child processes, unless it is ordinary shared memory"
	// Anything else may be Go's heap, on which a forked child runs until its exec.
	ruleOwnMapping report.Rule = "MAP_FIXED and MADV_DONTFORK are for the runtime's own mappings only"
	// The kernel halves such a buffer, for gfx7 and gfx8.
	ruleQueueMemory report.Rule = "the flag AQL_QUEUE_MEM must not be used from gfx9 on"
	// kfd_queue_acquire_buffers, and libhsakmt's handle_concrete_asic and fill_cwsr_header.
	ruleQueueBuffers report.Rule = "a queue's ring, pointers, end-of-pipe buffer and save area must be mapped and large enough while it lives"
	ruleEOP          report.Rule = "an end-of-pipe buffer must be 4096 bytes of VRAM"
	ruleSaveHeader   report.Rule = "each XCC's save area must begin with a header that locates the debug area"
	// send_exception_work_handler.
	ruleErrorWord report.Rule = "the error word in a save area's header must be memory that the CPU can write"
)
