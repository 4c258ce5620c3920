//go:build linux && (amd64 || arm64)

// A compiled program registers its kernels before main. That must not start Go, or the program
// could never fork, so those calls are noted here and made at the first real one.

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "../internal/latestart/latestart.h"
#include "_cgo_export.h"

typedef struct note {
	struct note *next;
	int32_t function;
	uintptr_t arguments[];
} note;

typedef struct binary {
	struct binary *earlier;
	uintptr_t handle;
	note *first, **end;
} binary;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static binary *latest;
static bool started; // and nothing is noted any more

static bool has_started(void) { return __atomic_load_n(&started, __ATOMIC_ACQUIRE); }

// Programs work on the latest, which is found at once.
static binary **link_to(uintptr_t handle) {
	binary **link = &latest;
	while (*link && (*link)->handle != handle) link = &(*link)->earlier;
	return link;
}

static bool add_note(int32_t function, const uintptr_t *arguments, size_t size) {
	binary *b = *link_to(arguments[0]);
	note *n = b ? malloc(sizeof *n + size) : NULL;
	if (!n) return false;
	*n = (note){.function = function};
	memcpy(n->arguments, arguments, size);
	*b->end = n;
	b->end = &n->next;
	return true;
}

static void free_binary(binary *b, bool make_calls) {
	for (note *n = b->first, *next; n; n = next) {
		if (make_calls) rocgoCall(n->function, &(thread){0}, n->arguments);
		next = n->next;
		free(n);
	}
	free(b);
}

// The calls keep their order, since of two instances of a template the first counts.
static void make_noted_calls(void) {
	binary *first = NULL;
	while (latest) {
		binary *b = latest;
		latest = b->earlier;
		b->earlier = first;
		first = b;
	}
	for (binary *b = first, *next; b; b = next) {
		next = b->earlier;
		free_binary(b, true);
	}
}

bool start(void) {
	if (has_started()) return go_is_running();
	if (!go_start()) return false;
	pthread_mutex_lock(&lock);
	make_noted_calls();
	__atomic_store_n(&started, true, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&lock);
	return true;
}

// lock_notes takes the lock and returns true, unless Go has started.
static bool lock_notes(void) {
	if (has_started()) return false;
	pthread_mutex_lock(&lock);
	if (!started) return true;
	pthread_mutex_unlock(&lock);
	return false;
}

status rocgo_call_later(int32_t function, void *arguments, size_t size) {
	if (lock_notes()) {
		bool noted = add_note(function, arguments, size);
		pthread_mutex_unlock(&lock);
		if (noted) return SUCCESS;
	}
	return rocgo_call(function, arguments, NULL_STREAM);
}

uintptr_t rocgo_register_fat_binary(const wrapper *w, bool is_packed) {
	static uintptr_t last_handle;
	uintptr_t handle = __atomic_add_fetch(&last_handle, sizeof(max_align_t), __ATOMIC_RELAXED);
	if (lock_notes()) {
		binary *b = malloc(sizeof *b);
		if (b) {
			*b = (binary){.earlier = latest, .handle = handle, .end = &b->first};
			latest = b;
		}
		pthread_mutex_unlock(&lock);
	}
	return rocgoRegisterFatBinary(handle, (uintptr_t)w, is_packed) == SUCCESS ? handle : 0;
}

// The notes of a library that is being unloaded point into it, and so must go.
void rocgo_unregister_fat_binary(uintptr_t handle) {
	if (!lock_notes()) {
		rocgoUnregisterFatBinary(handle);
		return;
	}
	binary **link = link_to(handle), *b = *link;
	if (b) {
		*link = b->earlier;
		free_binary(b, false);
	}
	pthread_mutex_unlock(&lock);
}
