//go:build linux && (amd64 || arm64)

// Finding the library's functions by name.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "library.h"

static void *own_function(const char *name) {
	Dl_info library;
	if (strncmp(name, "hip", 3) != 0 || !dladdr((void *)own_function, &library)) return NULL;
	void *handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	if (!handle) return NULL;
	void *function = dlsym(handle, name);
	dlclose(handle);
	return function;
}

static status look_up(const char *name, void **function, bool has_new_names, uint64_t flags, int32_t *missing) {
	enum { THREAD_STREAM_FLAG = 2 };
	if (!name || !*name || !function || flags > THREAD_STREAM_FLAG) return note_result(rocgo_front_state(), INVALID_VALUE);
	if (has_new_names && strcmp(name, "hipGetDeviceProperties") == 0) name = "hipGetDevicePropertiesR0600";
	if (has_new_names && strcmp(name, "hipChooseDevice") == 0) name = "hipChooseDeviceR0600";
	char variant[128];
	snprintf(variant, sizeof variant, "%s_spt", name);
	*function = flags == THREAD_STREAM_FLAG ? own_function(variant) : NULL;
	if (!*function) *function = own_function(name);
	if (missing) *missing = !*function;
	return note_result(rocgo_front_state(), *function ? SUCCESS : INVALID_VALUE);
}

// The release is as 603 for 6.3. From 6.0 on, the headers give two names to other functions.
status hipGetProcAddress(const char *name, void **function, int32_t release, uint64_t flags, int32_t *missing) {
	return look_up(name, function, release >= 600, HIP_MAJOR >= 7 ? flags : 0, missing);
}

status hipGetDriverEntryPoint(const char *name, void **function, uint64_t flags, int32_t *missing) {
	return look_up(name, function, false, flags, missing);
}

status hipGetDriverEntryPoint_spt(const char *name, void **function, uint64_t flags, int32_t *missing) {
	return look_up(name, function, false, flags ? flags : 2, missing);
}
