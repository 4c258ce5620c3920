//go:build linux && (amd64 || arm64)

// Each thread's state, the way into Go, and the functions that need no more than
// that state or that return something other than an error.

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

#include "_cgo_export.h"

// The arguments of <<<>>> are evaluated after its configuration is pushed, and
// may launch kernels themselves. The limit is low because a Go library's thread-local
// storage must fit in the little that the C library keeps spare for dlopen.
enum { MAX_NESTED_LAUNCHES = 4 };

typedef struct {
	dim3 grid, block;
	size_t shared_bytes;
	uintptr_t stream;
} configuration;

static __thread struct {
	thread shared;
	status last_error;
	bool watched; // whether end_thread will run
	size_t depth;
	configuration pushed[MAX_NESTED_LAUNCHES];
} self;

static pthread_key_t ending;
static bool can_watch;

static void end_thread(void *unused) {
	rocgoEndThread();
	self.watched = false;
}

// Like Go's own, this constructor runs at the first call.
__attribute__((constructor)) static void watch_threads(void) { can_watch = pthread_key_create(&ending, end_thread) == 0; }

status call(int32_t function, void *arguments, enum default_stream stream) {
	if (!start()) return self.last_error = NOT_INITIALIZED;
	self.shared.own_default_stream = stream == THREAD_STREAM;
	status result = rocgoCall(function, &self.shared, arguments);
	if (self.shared.locals && !self.watched && can_watch) self.watched = pthread_setspecific(ending, &self) == 0;
	return self.last_error = result;
}

status hipPeekAtLastError(void) { return self.last_error; }

status hipGetLastError(void) {
	status last = self.last_error;
	self.last_error = SUCCESS;
	return last;
}

status hipExtGetLastError(void) { return hipGetLastError(); }

status __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, uintptr_t stream) {
	if (self.depth == MAX_NESTED_LAUNCHES) return self.last_error = OUT_OF_MEMORY;
	self.pushed[self.depth++] = (configuration){grid, block, shared_bytes, stream};
	return self.last_error = SUCCESS;
}

// A kernel's stub ignores the result, so a failure gives it a launch that is refused.
status __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, uintptr_t *stream) {
	self.last_error = self.depth ? SUCCESS : MISSING_CONFIGURATION;
	configuration top = self.depth ? self.pushed[--self.depth] : (configuration){0};
	*grid = top.grid;
	*block = top.block;
	*shared_bytes = top.shared_bytes;
	*stream = top.stream;
	return self.last_error;
}

int32_t hipGetStreamDeviceId(uintptr_t stream) {
	int32_t device = -1;
	hipStreamGetDevice(stream, &device);
	return device;
}

typedef struct { int32_t x, y, z, w, kind; } channel_format;

channel_format hipCreateChannelDesc(int32_t x, int32_t y, int32_t z, int32_t w, int32_t kind) {
	return (channel_format){x, y, z, w, kind};
}

void call_host_function(uintptr_t function, uintptr_t data) { ((void (*)(void *))function)((void *)data); }

void call_stream_callback(uintptr_t function, uintptr_t stream, uintptr_t data) {
	((void (*)(void *, status, void *))function)((void *)stream, SUCCESS, (void *)data);
}

size_t print_text(int is_error, const void *text, size_t size) {
	FILE *file = is_error ? stderr : stdout;
	size_t written = fwrite(text, 1, size, file);
	return fflush(file) == 0 ? written : 0;
}

const char *environment_entry(size_t index) {
	extern char **environ;
	return environ ? environ[index] : NULL;
}
