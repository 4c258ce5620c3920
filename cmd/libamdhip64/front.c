//go:build linux && (amd64 || arm64)

// The functions that need no Go, or that return something other than an error.

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "library.h"

status refuse(const char *name, bool *told) {
	if (!__atomic_exchange_n(told, true, __ATOMIC_RELAXED)) fprintf(stderr, "libamdhip64: %s is not supported by rocgo\n", name);
	return note_result(rocgo_front_state(), NOT_SUPPORTED);
}

// From HIP 7 on, an error outlasts later successes.
static status *last_error(void) { return HIP_MAJOR >= 7 ? &rocgo_front_state()->last_error : &rocgo_front_state()->last_result; }

static status take(status *place) {
	status taken = *place;
	*place = SUCCESS;
	return taken;
}

status hipPeekAtLastError(void) { return rocgo_front_state()->last_result = *last_error(); }

status hipGetLastError(void) { return take(last_error()); }

status hipExtGetLastError(void) { return take(&rocgo_front_state()->last_result); }

status __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, uintptr_t stream) {
	front_state *state = rocgo_front_state();
	if (state->depth == MAX_NESTED_LAUNCHES) return note_result(state, OUT_OF_MEMORY);
	state->pushed[state->depth++] = (configuration){grid, block, shared_bytes, stream};
	return note_result(state, SUCCESS);
}

// A kernel's stub ignores the result, so a failure gives it a launch that is refused.
status __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, uintptr_t *stream) {
	front_state *state = rocgo_front_state();
	status result = state->depth ? SUCCESS : MISSING_CONFIGURATION;
	configuration top = state->depth ? state->pushed[--state->depth] : (configuration){0};
	*grid = top.grid;
	*block = top.block;
	*shared_bytes = top.shared_bytes;
	*stream = top.stream;
	return note_result(state, result);
}

status hipConfigureCall(dim3 grid, dim3 block, size_t shared_bytes, uintptr_t stream) {
	return __hipPushCallConfiguration(grid, block, shared_bytes, stream);
}

status hipLaunchByPtr(uintptr_t stub) {
	configuration c;
	status result = __hipPopCallConfiguration(&c.grid, &c.block, &c.shared_bytes, &c.stream);
	return result == SUCCESS ? rocgoLaunchConfigured(stub, c.grid, c.block, c.shared_bytes, c.stream) : result;
}

uintptr_t __hipRegisterFatBinary(const wrapper *w) {
	if (!w || w->version != 1) return 0;
	bool is_packed = HIP_MAJOR >= 7 && memcmp(w->magic, "HIPK", 4) == 0;
	return is_packed || memcmp(w->magic, "FPIH", 4) == 0 ? rocgo_register_fat_binary(w, is_packed) : 0;
}

void __hipUnregisterFatBinary(uintptr_t handle) { rocgo_unregister_fat_binary(handle); }

// Host and device code each reach a managed variable through a pointer of their own. The host may
// use it before any call, so it gets ordinary pages, which are registered when the runtime opens.
void __hipRegisterManagedVar(uintptr_t handle, void **pointer, const void *initial, char *name, size_t size) {
	void *pages = mmap(NULL, size ? size : 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pages == MAP_FAILED) {
		fprintf(stderr, "libamdhip64: no memory for the %zu bytes of the managed variable %s\n", size, name);
		return;
	}
	*pointer = memcpy(pages, initial, size);
	rocgoRegisterManagedVar(handle, (uintptr_t)pages, name, size);
}

int32_t hipGetStreamDeviceId(uintptr_t stream) {
	int32_t device = -1;
	hipStreamGetDevice(stream, &device);
	return device;
}

const char *hipKernelNameRef(uintptr_t function) {
	const char *name = NULL;
	if (function) rocgoKernelName(&name, function);
	return name;
}

const char *hipKernelNameRefByPtr(uintptr_t stub, uintptr_t stream) { return hipKernelNameRef(stub); }

typedef struct { int32_t x, y, z, w, kind; } channel_format;

channel_format hipCreateChannelDesc(int32_t x, int32_t y, int32_t z, int32_t w, int32_t kind) {
	return (channel_format){x, y, z, w, kind};
}

// AMD's tracers and debugger ask these. No call is traced, so no number names one.
const char *hipApiName(uint32_t id) { return "unknown"; }
const char *hipGetCmdName(uint32_t id) { return "unknown"; }
const char *amd_dbgapi_get_build_name(void) { return "rocgo"; }
const char *amd_dbgapi_get_git_hash(void) { return ""; }
size_t amd_dbgapi_get_build_id(void) { return 0; }

// The library holds no precompiled header.
void __hipGetPCH(const char **header, uint32_t *size) {
	*header = NULL;
	*size = 0;
}

// Older compilers call these two for a half on the host.
typedef union { float value; uint32_t bits; } single;

float __gnu_h2f_ieee(uint16_t half) {
	single s = {.bits = (half & 0x7fffu) << 13};
	s.value *= 0x1p112f;
	if (s.value >= 0x1p16f) s.bits |= 0x7f800000;
	s.bits |= (half & 0x8000u) << 16;
	return s.value;
}

uint16_t __gnu_f2h_ieee(float value) {
	single s = {value};
	uint32_t sign = s.bits >> 16 & 0x8000;
	s.bits &= 0x7fffffff;
	if (s.bits > 0x7f800000) return sign | 0x7e00;
	if (s.value >= 0x1p16f) return sign | 0x7c00;
	if (s.value < 0x1p-14f) { // the sum has the spacing of small halves, and so does the rounding
		s.value += 0.5f;
		return sign | (s.bits & 0x7ff);
	}
	return sign | (s.bits - (112u << 23) + 0xfff + (s.bits >> 13 & 1)) >> 13;
}
