// What the library's C files share. The types have the layout of HIP's.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HIDDEN __attribute__((visibility("hidden")))

typedef int32_t status;

enum {
	SUCCESS = 0,
	INVALID_VALUE = 1,
	OUT_OF_MEMORY = 2,
	NOT_INITIALIZED = 3,
	MISSING_CONFIGURATION = 52,
	UNKNOWN = 999,
};

typedef struct { uint32_t x, y, z; } dim3;
typedef struct { size_t width, height, depth; } extent;
typedef struct { uintptr_t address; size_t pitch, width, height; } pitched_pointer;
typedef struct { char bytes[64]; } ipc_handle;

// A thread is the state of one of the program's threads. Go's twin is hip.thread.
typedef struct {
	uintptr_t locals;
	int32_t device;
	uint32_t capture_mode;
	uint32_t own_default_stream;
} thread;

// The stream that a null handle stands for.
enum default_stream { NULL_STREAM, THREAD_STREAM };

// call runs a function of the table, and makes its result the thread's last error.
HIDDEN status call(int32_t function, void *arguments, enum default_stream stream);

// call_later is call for a function whose first argument is a fat binary. If Go has not
// started, it only notes the call.
HIDDEN status call_later(int32_t function, void *arguments, size_t size);

// start starts Go if need be, and makes the calls that have been noted. It gives false in the
// child of a process that had done so.
HIDDEN bool start(void);

// The table's functions that only this library calls.
HIDDEN status rocgoRegisterFatBinary(uintptr_t handle, uintptr_t image);
HIDDEN status rocgoUnregisterFatBinary(uintptr_t handle);
HIDDEN status rocgoEndThread(void);

status hipStreamGetDevice(uintptr_t stream, void *device);

// What Go cannot do for itself.
HIDDEN void call_host_function(uintptr_t function, uintptr_t data);
HIDDEN void call_stream_callback(uintptr_t function, uintptr_t stream, uintptr_t data);
HIDDEN size_t print_text(int is_error, const void *text, size_t size);
HIDDEN const char *environment_entry(size_t index);
