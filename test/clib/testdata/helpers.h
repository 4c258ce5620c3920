// What the test programs share.

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hip.h"

#define MiB (1ul << 20)

// image is the code object of kernels.hip.
static char *image;

// must ends the program unless a call has succeeded.
static void must(int result) {
	if (result == 0) return;
	printf("a call gave %s\n", hipGetErrorName(result));
	_exit(1);
}

static void *kernel(char *name) {
	static void *module;
	void *function;
	if (!module) must(hipModuleLoadData(&module, image));
	must(hipModuleGetFunction(&function, module, name));
	return function;
}

static atomic_int *gate, released;

// busy launches a kernel that runs until it is released.
static void busy(void *stream) {
	must(hipHostMalloc(&gate, sizeof *gate, hipHostMallocCoherent));
	*gate = 0;
	must(hipModuleLaunchKernel(kernel("rig_gate"), 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&gate}, NULL));
}

static void release(void) {
	released = 1;
	*gate = 1;
}

static int waited(void) { return released; }

static void *sleep_and_release(void *milliseconds) {
	usleep((size_t)milliseconds * 1000);
	release();
	return NULL;
}

static void release_after(size_t milliseconds) {
	pthread_t thread;
	must(pthread_create(&thread, NULL, sleep_and_release, (void *)milliseconds));
}

static char *load(const char *directory, const char *name) {
	char path[4096], *bytes = calloc(1, MiB);
	snprintf(path, sizeof path, "%s/%s", directory, name);
	FILE *file = fopen(path, "rb");
	must(!file || fread(bytes, 1, MiB, file) == 0 || fclose(file));
	return bytes;
}
