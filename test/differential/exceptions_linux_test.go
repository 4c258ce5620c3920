package differential

// An exception allows one difference. All but its heading are regular expressions.
type exception struct {
	heading                 string // in docs/internals/comparison.md
	targets, key, amd, ours string
}

const (
	every     = ".*"
	gfx9      = "gfx90a|gfx942"
	hexNumber = "0x[0-9a-f]+"
)

var exceptions = []exception{
	{"Control data is the driver's", every, ".* place", "userptr", "GTT"},
	{"Control data is the driver's", every, "compute queue: save area place", "SVM", "GTT"},
	{"Control data is the driver's", every, "compute queue: save area access", "", `writable\+executable\+coherent`},
	{"Pinned memory is uncached", every, `.*\(gate\): global_buffer at 0 access`, `writable\+executable\+coherent`, `writable\+executable\+coherent\+uncached`},
	{"Pinned memory is uncached", every, `managed memory .* access`, `writable\+executable`, `writable\+executable\+coherent\+uncached`},
	{"Registered memory is a user pointer", every, `registered memory .* place`, "SVM", "userptr"},
	{"Registered memory is a user pointer", every, `registered memory .* access`, `|writable\+executable\+coherent`, `writable\+coherent\+uncached`},
	{"Virtual memory holds no code", every, "DRM_AMDGPU_GEM_VA 0x1: Flags", "0xe", "0x6"},
	{"Rings are smaller", every, "(compute|SDMA) queue: RingSize", "0x100000", "0x40000"},
	{"Rings are smaller", every, "amd_queue_t: size", "16384", "4096"},

	{"Settings that the kernel ignores are left out", every, "SET_MEMORY_POLICY: AlternateApertureSize", hexNumber, "0x0"},
	{"Settings that the kernel ignores are left out", every, "SET_SCRATCH_BACKING_VA: called", "true", "absent"},
	{"Settings that the kernel ignores are left out", gfx9, "SDMA queue: (EOPBufferSize|CtxSaveRestoreSize|CtlStackSize)", hexNumber, "0x0"},
	{"Settings that the kernel ignores are left out", every, "DRM_AMDGPU_GEM_VA 0x2: Flags", "0xe", "0x0"},
	{"The trap handler has a data page", every, "SET_TRAP_HANDLER: data place", "none", "GTT"},

	{"Code is invalidated in the ring that runs it", every, "code invalidation: header", "0x0000", "0x0100"},
	{"Code is invalidated in the ring that runs it", every, "code invalidation: has a signal", "true", "false"},
	{"Dispatches acquire, and barriers release", every, `(launch store|launch with priority|upload, launch|wait for a busy|\w+ memory).*\): acquire`, "agent", "system"},
	{"Dispatches acquire, and barriers release", every, `upload, launch .*\(store\): release`, "system", "agent"},
	{"Dispatches acquire, and barriers release", every, "barrier after record on an idle stream: (acquire|release)", "system", "none"},
	{"Every gfx12 dispatch acquires at system scope", "gfx1201", `.*\): acquire`, "agent", "system"},
	{"Events use plain barriers", gfx9, "barrier after record .*: type", "barrier-value", "barrier-and"},

	{"Scratch is kept, and sized for the whole GPU", gfx9, "amd_queue_t: properties", `0x1a \| 0xa`, "0xa"},
	{"Scratch is kept, and sized for the whole GPU", "gfx942", `launch (more_)?scratch .*: (scratch_bytes|waves)`, hexNumber, hexNumber},
	{"Scratch is kept, and sized for the whole GPU", gfx9, `launch recurse .*: (scratch_bytes|waves)`, hexNumber, hexNumber},

	{"SDMA completes with a fence", every, "SDMA packet: atomic", `\[5e00000a .*`, "absent"},
	{"SDMA completes with a fence", every, "pinned .*: SDMA packets", "HDP flush, (gcr, copy, gcr|copy), atomic, fence, trap", "HDP flush, (gcr, copy, gcr|copy), fence, fence, trap"},
	{"Copies wait on the host before gfx90a", "gfx906", "SDMA packet: poll", `\[b0000008 .*`, "absent"},
	{"A gfx12 fence names system memory", "gfx1201", "SDMA packet: fence", `\[30005 0 0 0\]`, `\[130005 0 0 0\]`},
	{"The kernel picks the SDMA engine", "gfx90a", "SDMA queue: QueueType", "0x4", `0x1 \| 0x4`},
	{"The kernel picks the SDMA engine", every, "SDMA queue: SDMAEngineID", `0x0 \| 0x1|0xffffffff`, "0x0"},
}
