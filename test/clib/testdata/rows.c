// Runs one row of the tables: rows NUMBER DIRECTORY. The directory has the code
// objects. It prints what the row shows, each call that fails, and the last result.

#include "helpers.h"

#define show(x) printf("%s=%ld\n", #x, (long)(x))
#define show_at(i, x) printf("%s@%d=%ld\n", #x, i, (long)(x))
#define show_text(x) printf("%s=\"%s\"\n", #x, x)
#define show_attributes(a) \
	show(a.type), show(a.device), show(a.isManaged), show(a.allocationFlags), show(!!a.devicePointer), show(!!a.hostPointer)
#define error_name hipGetErrorName
#define error_string hipGetErrorString
#define attribute(out, number) (hipDeviceGetAttribute)(out, number, 0)

static _Alignas(4096) char host[8 * MiB];
static char text[64], *bundle, *foreign_elf, *foreign_fatbin;
static void *p, *q, *s, *s2, *e, *e2, *g, *g2, *x, *a, *b, *m, *f, *f2, *h, *ctx, *pool, *array;
static size_t n, n2;
static uint64_t u64, id;
static int i, j, status;
static uint u;
static float ms;
static hipExtent extent;
static hipPitchedPtr pitched;
static hipPointerAttribute_t at;
static hipIpcMemHandle_t mem_handle, event_handle;
static device_properties prop;
static hipChannelFormatDesc format, float1 = {32, 0, 0, 0, 2};
static hipMemsetParams fill_node = {.value = 7, .elementSize = 1, .width = 64, .height = 1};
static hipKernelNodeParams launch = {.block = {1, 1, 1}, .grid = {1, 1, 1}};
// Pinned memory of device 0, and leave for that device to read and write.
static hipMemPoolProps pool_props = {1, 0, 1, 0}, vmm_props = {1, 0, 1, 0};
static int vmm_access[3] = {1, 0, 3};

// The first is for a call that should wait, and the second for one that should not.
// So a slow machine cannot make either fail.
static void release_later(void) { release_after(300); }

static void release_much_later(void) { release_after(40000); }

static atomic_int callbacks;

static void count_call(void *data) { callbacks++; }

static void count_callback(void *stream, int result, void *data) { callbacks++; }

static uint64_t pool_attr(int which) {
	void *standard;
	uint64_t value = 0;
	must(hipDeviceGetDefaultMemPool(&standard, 0));
	must(hipMemPoolGetAttribute(standard, which, &value));
	return value;
}

static uint64_t reserved(void) { return pool_attr(hipMemPoolAttrReservedMemCurrent); }

static uint64_t used(void) { return pool_attr(hipMemPoolAttrUsedMemCurrent); }

static void fill(size_t size) {
	for (size_t k = 0; k < size; k++) host[k] = k % 251;
}

// sum returns a checksum of device memory, which depends on each byte's place.
static uint sum(void *memory, size_t size) {
	unsigned char *copy = malloc(size);
	uint total = 0;
	must(hipMemcpy(copy, memory, size, D2H));
	for (size_t k = 0; k < size; k++) total = 31 * total + copy[k];
	return total;
}

// sampled returns a checksum of what a kernel reads from a texture of 8 by 4 floats. They are in
// ordinary memory, since the simulator lacks the tiling of AMD's arrays.
static uint sampled(int address, int linear, int normalized) {
	float texels[4][64], width = normalized ? 1 : 8;
	void *texture, *out;
	for (int k = 0; k < 32; k++) texels[k / 8][k % 8] = k * k;
	must(hipMalloc(&p, sizeof texels));
	must(hipMemcpy(p, texels, sizeof texels, H2D));
	hipTextureDesc sampling = {{address, address, address}, linear, .normalized = normalized};
	must(hipCreateTextureObject(&texture, &(hipResourceDesc){3, p, float1, 8, 4, sizeof *texels}, &sampling, NULL));
	must(hipMalloc(&out, 256));
	must(hipModuleLaunchKernel(kernel("rig_sample"), 1, 1, 1, 64, 1, 1, 0, NULL, (void *[]){&texture, &out, &width}, NULL));
	uint total = sum(out, 256);
	must(hipDestroyTextureObject(texture));
	return total;
}

static int among(int value, const int *list) {
	for (; *list >= 0; list++)
		if (*list == value) return 1;
	return 0;
}

// These have the attributes, and the offsets in the two structs of properties, that the
// manual lists as different.
static int attribute_differs(int number) {
	return among(number, (int[]){0, 4, 42, 70, 10005, 10006, 10016, -1}) || (HIP_MAJOR == 6 && among(number, (int[]){25, 72, 76, 92, 10018, 10019, -1}));
}

static int property_differs(int offset) {
	return among(offset, (int[]){412, 580, 604, 620, 684, 1432, 1436, 1440, 1444, -1}) || (HIP_MAJOR == 6 && among(offset, (int[]){436, 440, 444, 640, 648, 712, -1}));
}

static int legacy_property_differs(int offset) { return among(offset, (int[]){392, 696, 700, 704, 708, 740, -1}); }

static const char *last_call;
static int last_result;

static int traced(const char *call, int result) {
	if (last_result) printf("%s: %s\n", last_call, hipGetErrorName(last_result));
	last_call = call;
	return last_result = result;
}

int main(int argc, char **argv) {
	setvbuf(stdout, NULL, _IOLBF, 0);
	image = load(argv[2], "own.co"), bundle = load(argv[2], "own.bundle");
	foreign_elf = load(argv[2], "foreign.co"), foreign_fatbin = load(argv[2], "foreign.bundle");
	switch (atoi(argv[1])) {
// The test writes this: a macro for each function that traces it, and a case for each row.
#include "rows.inc"
	default:
		return 2;
	}
	if (last_call) puts(hipGetErrorName(last_result));
	// A kernel may still be running.
	_exit(0);
}
