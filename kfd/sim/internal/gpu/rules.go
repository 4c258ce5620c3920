package gpu

import "github.com/rocgo/rocgo/kfd/sim/internal/report"

// The rules that the engines hold a runtime to. Each names the source that
// states it; ROCr and ROCclr are AMD's user-mode runtimes.
const (
	// ROCr's AqlQueue constructor and StoreRelaxed; ROCclr's dispatchGenericAqlPacket.
	ruleDescriptor   report.Rule = "the amd_queue_t must describe its queue and GPU before the queue is created"
	ruleInvalidSlots report.Rule = "every slot of a new AQL ring must have the type INVALID"
	ruleAQLDoorbell  report.Rule = "an AQL doorbell takes the index of the last packet, after the write index has passed it"
	ruleRingFull     report.Rule = "a ring must not be written past what the read index has freed"
	ruleHeaderLast   report.Rule = "a packet's header must be stored after its body"
	rulePacket       report.Rule = "an AQL packet must be well formed"
	ruleSegments     report.Rule = "a dispatch must ask for at least the LDS and private memory that its kernel declares"
	ruleSignal       report.Rule = "a signal must be 64 aligned bytes of kind 1"

	// The kernel's gmc_v9_0_get_coherence_flags and gmc_v1x_0_get_vm_pte;
	// ROCclr's releaseGpuMemoryFence and addSystemScope; ROCr's InvalidateCodeCaches.
	ruleUncached     report.Rule = "signals, mailboxes, rings and queue descriptors must be in memory that bypasses the GPU's L2 cache"
	ruleRelease      report.Rule = "what a kernel wrote needs a system-scope release before another engine uses it"
	ruleAcquire      report.Rule = "what the CPU or another engine wrote needs a system-scope acquire before a kernel reads it"
	ruleAgentFence   report.Rule = "a kernel needs a release and an acquire between it and the kernel whose output it reads"
	ruleEveryAcquire report.Rule = "every dispatch must acquire at system scope"
	ruleCodeCache    report.Rule = "loaded code needs an instruction-cache invalidation before it runs"
	ruleAtomics      report.Rule = "atomics on host memory need a host with PCIe atomics"
	// LLVM's AMDGPUUsage, under "amdgpu.no.fine.grained.memory".
	ruleFloatAtomics report.Rule = "floating-point atomic instructions do nothing on fine-grained host memory"

	// ROCr's Isa::IsCompatible, and LLVM's AMDHSAKernelDescriptor.h.
	ruleTarget report.Rule = "a kernel must be built for its GPU's processor and modes"
	ruleEntry  report.Rule = "a kernel's code must begin at a multiple of 256"

	// The kernel's amdgpu_amdkfd_evict_userptr: Go's scavenger discards pages of its heap.
	ruleBorrowed report.Rule = "signals, rings, queue descriptors and kernel arguments must be in the runtime's own memory"

	// The kernel's amdgpu_gem_va_update_vm and kfd_ioctl_map_memory_to_gpu.
	ruleQueuedMapping report.Rule = "a mapping made with GEM_VA needs a MAP_MEMORY_TO_GPU, which waits for page tables and the TLB, before its use"

	// ROCclr's allocKernArg and HwQueueTracker.
	ruleKernarg report.Rule = "kernel arguments must be 16-byte aligned and stay unchanged until their dispatch completes"
	ruleRearm   report.Rule = "a signal must not be rearmed while a queued packet waits for it"
	ruleFreed   report.Rule = "memory must stay mapped until the work that names it completes"
	ruleSource  report.Rule = "the source of a copy must stay unchanged until the copy completes"

	// ROCr's HandleInsufficientScratch, InitScratchSRD and AsyncReclaimMainScratch.
	ruleScratch       report.Rule = "scratch must be large enough for its dispatch and as large as the queue describes it"
	ruleScratchOwn    report.Rule = "a queue's scratch must be VRAM that no other queue uses"
	ruleScratchChange report.Rule = "a queue's scratch may change only while the queue is stalled or switched off"

	// ROCr's BlitSdma.
	ruleSDMADoorbell report.Rule = "an SDMA doorbell takes the write pointer in bytes, at the end of a packet, after the pointer is stored"
	ruleSDMAPadding  report.Rule = "an SDMA ring must hold whole packets, with NOPs up to its end"
	ruleSDMAPacket   report.Rule = "an SDMA packet must be well formed"
	ruleHDP          report.Rule = "SDMA needs an HDP flush before it reads VRAM to which the CPU can store"
	ruleSDMACache    report.Rule = "SDMA transfers need a cache request before and after them from gfx10 on, and none on gfx9"

	// ROCr's BlitSdma::SubmitCommand, in releases after 6.3.
	ruleEarlyPoll report.Rule = "SDMA must not wait for memory on gfx900 to gfx90c, gfx90a apart, where a poll can end early"

	// ROCr's DmaCopyOnEngine and DmaCopyStatus.
	ruleInbound report.Rule = "the first SDMA engine of gfx90a may copy only from the host or within its GPU"

	// The kernel's pqm_set_gws.
	ruleGWS report.Rule = "a kernel may use global wave sync only on the queue that has it"

	ruleImplemented report.Rule = "this is a gap in the simulator, and no fault of the program"
)
