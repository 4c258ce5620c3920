// What the library's C files share. The types have the layout of HIP's.
//
// The files are of two kinds. A front (entries.c, errors.c, front.c, lookup.c, rtc.c) has HIP's
// functions, for one major version. The core (the rest, and all Go) has the state, and is reached
// through the rocgo_ functions. "go build" makes one file of both, for HIP 6. cmd/hiplib makes a file of
// each front and one of the core, so that a process which loads both versions has one runtime.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HIDDEN __attribute__((visibility("hidden")))

#ifndef HIP_MAJOR
#define HIP_MAJOR 6
#endif

typedef int32_t status;

enum {
	SUCCESS = 0,
	INVALID_VALUE = 1,
	OUT_OF_MEMORY = 2,
	NOT_INITIALIZED = 3,
	MISSING_CONFIGURATION = 52,
	NOT_READY = 600,
	NOT_SUPPORTED = 801,
	UNKNOWN = 999,
};

typedef struct { uint32_t x, y, z; } dim3;
typedef struct { size_t width, height, depth; } extent;
typedef struct { uintptr_t address; size_t pitch, width, height; } pitched_pointer;
typedef struct { uint32_t kind; int32_t index; } location;
typedef struct { char bytes[64]; } ipc_handle;

// How a function has been called.
typedef struct {
	uint16_t major;
	uint16_t own_default_stream; // a null handle stands for the thread's stream
} caller;

#define NULL_STREAM ((caller){HIP_MAJOR, false})
#define THREAD_STREAM ((caller){HIP_MAJOR, true})

// A thread is the state of one of the program's threads. Go's twin is hip.thread.
typedef struct {
	uintptr_t locals;
	int32_t device;
	uint32_t capture_mode;
	caller caller;
} thread;

typedef struct {
	dim3 grid, block;
	size_t shared_bytes;
	uintptr_t stream;
} configuration;

// The arguments of <<<>>> are evaluated after its configuration is pushed, and
// may launch kernels themselves. The limit is low because a Go library's thread-local
// storage must fit in the little that the C library keeps spare for dlopen.
enum { MAX_NESTED_LAUNCHES = 4 };

// The part of a thread's state that needs no Go.
typedef struct {
	status last_result, last_error;
	size_t depth;
	configuration pushed[MAX_NESTED_LAUNCHES];
} front_state;

static inline status note_result(front_state *state, status result) {
	if (result != SUCCESS && result != NOT_READY) state->last_error = result;
	return state->last_result = result;
}

// A wrapper is what clang puts in the section .hipFatBinSegment.
typedef struct {
	char magic[4];
	uint32_t version;
	uintptr_t image;
} wrapper;

front_state *rocgo_front_state(void);

// rocgo_call runs a function of the table, and notes its result for the thread.
status rocgo_call(int32_t function, void *arguments, caller how);

// rocgo_call_later is rocgo_call for a function whose first argument is a fat binary. If Go has not
// started, it only notes the call.
status rocgo_call_later(int32_t function, void *arguments, size_t size);

uintptr_t rocgo_register_fat_binary(const wrapper *w, bool is_packed);
void rocgo_unregister_fat_binary(uintptr_t handle);

// Within the core: start starts Go if need be, and makes the calls that have been noted. It gives
// false in the child of a process that had done so.
HIDDEN bool start(void);

// Within a front: refuse is the body of a function that is not built.
HIDDEN status refuse(const char *name, bool *told);

// The table's functions that only this library calls.
HIDDEN status rocgoRegisterFatBinary(uintptr_t handle, uintptr_t wrapper, uint32_t is_packed);
HIDDEN status rocgoRegisterManagedVar(uintptr_t handle, uintptr_t memory, void *name, size_t size);
HIDDEN status rocgoUnregisterFatBinary(uintptr_t handle);
HIDDEN status rocgoLaunchConfigured(uintptr_t stub, dim3 grid, dim3 block, size_t shared_bytes, uintptr_t stream);
HIDDEN status rocgoKernelName(void *name, uintptr_t function);
HIDDEN status rocgoEndThread(void);

status hipStreamGetDevice(uintptr_t stream, void *device);

// What Go cannot do for itself.
HIDDEN void call_host_function(uintptr_t function, uintptr_t data);
HIDDEN void call_stream_callback(uintptr_t function, uintptr_t stream, uintptr_t data);
HIDDEN size_t print_text(int is_error, const void *text, size_t size);
HIDDEN const char *environment_entry(size_t index);
