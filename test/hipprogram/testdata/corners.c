// Corners of HIP that programs rely on. It prints each check that fails, and AMD's
// library, which runs it too, is the judge of the checks.
#include <stdio.h>

typedef void *ptr;
typedef struct { size_t width, height, depth; } extent;

int hipChooseDeviceR0600(ptr, ptr), hipDeviceGetAttribute(ptr, int, int), hipDeviceSynchronize(void), hipEventCreate(ptr);
int hipFree(ptr), hipFreeArray(ptr), hipFreeMipmappedArray(ptr), hipGetDevicePropertiesR0600(ptr, int);
int hipExtMallocWithFlags(ptr, size_t, unsigned), hipMalloc(ptr, size_t);
int hipMallocArray(ptr, ptr, size_t, size_t, unsigned), hipMallocAsync(ptr, size_t, ptr), hipMallocManaged(ptr, size_t, unsigned);
int hipMemPrefetchAsync(ptr, size_t, int, ptr);
int hipMemRangeGetAttribute(ptr, size_t, int, ptr, size_t), hipMemset(ptr, int, size_t), hipPointerGetAttribute(ptr, int, ptr);
int hipStreamBeginCapture(ptr, int), hipStreamCreate(ptr), hipStreamEndCapture(ptr, ptr), hipStreamQuery(ptr);
int hipStreamSynchronize(ptr), hipStreamWaitEvent(ptr, ptr, unsigned);
int hipGraphGetNodes(ptr, ptr, ptr), hipGraphInstantiate(ptr, ptr, ptr, ptr, size_t), hipStreamIsCapturing(ptr, ptr);
int hipGraphLaunch_spt(ptr, ptr), hipMemcpy_spt(ptr, ptr, size_t, int), hipMemsetAsync_spt(ptr, int, size_t, ptr);
int hipStreamBeginCapture_spt(ptr, int), hipStreamEndCapture_spt(ptr, ptr), hipStreamSynchronize_spt(ptr);

enum { INVALID_VALUE = 1, INVALID_HANDLE = 400, NOT_SUPPORTED = 801, CAPTURE_UNSUPPORTED = 900, CAPTURE_INVALIDATED = 901 };

#define IS(want, value) ({ long got = (value); if (got != (want)) printf("line %d: %s is %ld\n", __LINE__, #value, got); })
#define OK(call) IS(0, call)

static int attribute(int number) {
  int value = -1;
  OK(hipDeviceGetAttribute(&value, number, 0));
  return value;
}

static int range_attribute(int number, ptr p) {
  int value = -7;
  OK(hipMemRangeGetAttribute(&value, sizeof value, number, p, 64));
  return value;
}

static void device_memory_is_readable_through_a_large_bar(void) {
  enum { LARGE_BAR = 10011 };
  char *p;
  IS(1, attribute(LARGE_BAR));
  OK(hipMalloc(&p, 64) || hipMemset(p, 42, 64) || hipDeviceSynchronize());
  IS(42, p[63]);
}

static void each_allocation_has_its_own_id(void) {
  enum { BUFFER_ID = 7 };
  unsigned first = 0, second = 0;
  ptr p;
  OK(hipMalloc(&p, 64) || hipPointerGetAttribute(&first, BUFFER_ID, p) || hipFree(p));
  OK(hipMalloc(&p, 64) || hipPointerGetAttribute(&second, BUFFER_ID, p));
  IS(1, first != second);
  IS(INVALID_VALUE, hipPointerGetAttribute(&first, BUFFER_ID, &second));
}

static void ranges_tell_their_grain_and_the_last_request(void) {
  enum { LAST_PREFETCH = 4, COHERENCY = 100, FINE = 0, COARSE = 1, HOST = -1 };
  ptr plain, fine, managed;
  OK(hipMalloc(&plain, 64) || hipExtMallocWithFlags(&fine, 64, 1) || hipMallocManaged(&managed, 64, 1));
  IS(COARSE, range_attribute(COHERENCY, plain));
  IS(FINE, range_attribute(COHERENCY, fine));
  OK(hipMemPrefetchAsync(managed, 64, HOST, NULL));
  IS(HOST, range_attribute(LAST_PREFETCH, managed));
  OK(hipDeviceSynchronize());
}

static void arrays_reach_the_limits_for_textures(void) {
  enum { IMAGES = 10014, MAX_TEXTURE_1D = 39, MAX_TEXTURE_2D_HEIGHT = 44, CUBEMAP = 4 };
  int format[5] = {32, 0, 0, 0, 2};
  ptr array;
  if (!attribute(IMAGES)) return;
  OK(hipMallocArray(&array, format, attribute(MAX_TEXTURE_1D), 0, 0) || hipFreeArray(array));
  IS(INVALID_VALUE, hipMallocArray(&array, format, attribute(MAX_TEXTURE_1D) + 1, 0, 0));
  IS(INVALID_VALUE, hipMallocArray(&array, format, 64, attribute(MAX_TEXTURE_2D_HEIGHT) + 1, 0));
  IS(INVALID_VALUE, hipMallocArray(&array, format, 64, 64, CUBEMAP));
  IS(INVALID_VALUE, hipFreeMipmappedArray(NULL));
}

static void unknown_streams_are_invalid_handles(void) {
  ptr event, p, unknown = (ptr)0xffff;
  OK(hipEventCreate(&event));
  IS(INVALID_HANDLE, hipStreamWaitEvent(unknown, event, 0));
  IS(INVALID_HANDLE, hipMallocAsync(&p, 64, unknown));
}

static void a_capture_forbids_waiting_for_other_streams(void) {
  enum { GLOBAL = 0, RELAXED = 2 };
  ptr captured, other, graph;
  OK(hipStreamCreate(&captured) || hipStreamCreate(&other));
  OK(hipStreamBeginCapture(captured, RELAXED) || hipStreamSynchronize(other) || hipStreamEndCapture(captured, &graph));
  OK(hipStreamBeginCapture(captured, GLOBAL));
  IS(CAPTURE_UNSUPPORTED, hipStreamSynchronize(other));
  IS(CAPTURE_UNSUPPORTED, hipStreamQuery(other));
  IS(CAPTURE_INVALIDATED, hipStreamEndCapture(captured, &graph));
}

static void the_first_device_that_suffices_is_chosen(void) {
  static long properties[1472 / sizeof(long)];
  int chosen = -1;
  OK(hipGetDevicePropertiesR0600(properties, 1) || hipChooseDeviceR0600(&chosen, properties));
  IS(0, chosen);
  IS(INVALID_VALUE, hipChooseDeviceR0600(&chosen, NULL));
}

// The null stream cannot be captured, so a capture shows which stream a call took.
static void null_is_the_threads_stream_in_calls_that_end_in_spt(void) {
  enum { TO_HOST = 2, RELAXED = 2, ACTIVE = 1 };
  ptr p, graph, executable, per_thread = (ptr)2;
  size_t nodes = 0;
  int status = -1;
  char last = 0;
  OK(hipMalloc(&p, 64) || hipStreamBeginCapture_spt(NULL, RELAXED) || hipStreamIsCapturing(per_thread, &status));
  IS(ACTIVE, status);
  OK(hipMemsetAsync_spt(p, 9, 64, NULL) || hipStreamEndCapture_spt(NULL, &graph) || hipGraphGetNodes(graph, NULL, &nodes));
  IS(1, nodes);
  OK(hipGraphInstantiate(&executable, graph, NULL, NULL, 0) || hipGraphLaunch_spt(executable, NULL));
  OK(hipStreamSynchronize_spt(NULL) || hipMemcpy_spt(&last, (char *)p + 63, 1, TO_HOST));
  IS(9, last);
  IS(CAPTURE_UNSUPPORTED, hipStreamBeginCapture(NULL, RELAXED));
}

int main(void) {
  device_memory_is_readable_through_a_large_bar();
  each_allocation_has_its_own_id();
  ranges_tell_their_grain_and_the_last_request();
  arrays_reach_the_limits_for_textures();
  unknown_streams_are_invalid_handles();
  the_first_device_that_suffices_is_chosen();
  null_is_the_threads_stream_in_calls_that_end_in_spt();
  a_capture_forbids_waiting_for_other_streams();
  puts("done");
}
