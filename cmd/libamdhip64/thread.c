//go:build linux && (amd64 || arm64)

// Each thread's state, and the ways into Go and out of it.

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

#include "../internal/latestart/latestart.h"
#include "_cgo_export.h"

static __thread struct {
	thread shared;
	front_state front;
	bool adopted; // end_thread will run
} self;

static pthread_key_t ending;
static bool can_watch;

// Go may have let go of the thread already, so it is adopted again.
static void end_thread(void *unused) {
	if (self.shared.locals && go_is_running()) {
		go_adopt_thread();
		rocgoEndThread();
	}
	go_release_thread();
	self.adopted = false;
}

// Like Go's own, this constructor runs at the first call.
__attribute__((constructor)) static void watch_threads(void) { can_watch = pthread_key_create(&ending, end_thread) == 0; }

front_state *rocgo_front_state(void) { return &self.front; }

status rocgo_call(int32_t function, void *arguments, caller how) {
	if (!self.adopted && go_start()) {
		go_adopt_thread();
		self.adopted = true;
		if (can_watch) pthread_setspecific(ending, &self);
	}
	if (!start()) return note_result(&self.front, NOT_INITIALIZED);
	self.shared.caller = how;
	return note_result(&self.front, rocgoCall(function, &self.shared, arguments));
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
